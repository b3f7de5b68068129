//! The meaning of an op that is declared in YAML, by a body or as opaque.

use tuck_config::{Code, DeclaredResult, OpDeclaration, OpDefinition, Opaque};
use tuck_ir::syntax::Block;
use tuck_ir::{Attr, Diagnostic, Graph, Op, Type, counted};

use super::OpInstance;
use super::composite::of_body;
use super::declared::DeclaredRules;
use crate::body::{body_of, result_of, with_parameters};
use crate::primitive::no_result;
use crate::{Checked, Definition, IndexMap, Kernel, Meaning, bounds, half};

impl OpInstance<'_> {
    pub(super) fn into_yaml_op(mut self, declaration: &OpDeclaration, op: Op) -> Checked<Meaning> {
        let is_opaque = matches!(declaration.definition, OpDefinition::Opaque(_));
        if (is_opaque || declaration.kernel.is_some()) && bounds::is_bounded(&op, self.operands) {
            return Err(bounds::refusal(&op, self.operands, "its own code takes static shapes"));
        }
        self.check_requirements(declaration)?;
        let outputs = match &declaration.outputs {
            Some(code) => self.scope.size(&mut self.builder, code)?,
            None => 1,
        };
        let result = result_position(declaration, &op);
        if result >= outputs {
            let message =
                format!("`{}` has only {} here", self.header.name, counted(outputs, "result"));
            return Err(Diagnostic::error("arity", message).help("name one value for each"));
        }

        let mut meaning = match &declaration.definition {
            OpDefinition::Body(body) => {
                let graph = self.body_graph(body)?;
                let plain = of_body(self.builder.oracle(), op, self.operands, graph)?;
                let meaning = Meaning { outputs, ..plain };
                match (&declaration.kernel, declaration.is_pinned) {
                    (Some(_), is_pinned) => Meaning { is_pinned, ..meaning },
                    (None, true) => self.pinned(meaning, body)?,
                    (None, false) => return Ok(meaning),
                }
            }
            OpDefinition::Opaque(opaque) => self.of_opaque(opaque, result, op)?,
        };
        if let Some(kernel) = &declaration.kernel {
            meaning = self.with_target_kernel(meaning, kernel)?;
        }

        let mut rules =
            DeclaredRules { meaning: &meaning, builder: &mut self.builder, scope: &mut self.scope };
        let mut variants =
            declaration.variants.as_ref().map(|it| rules.variants(it)).transpose()?;
        let layouts = declaration.layouts.as_ref().map(|it| rules.layouts(it)).transpose()?;
        // A result that is written over an operand would keep that operand's layout. So an op that
        // lays out its result offers no variant unless it lists one.
        if layouts.as_ref().is_some_and(|layouts| layouts.result.is_some()) {
            variants.get_or_insert_default();
        }
        meaning.variants = variants;
        meaning.layouts = layouts.map(Box::new);
        Ok(meaning)
    }

    pub(super) fn check_requirements(&mut self, declaration: &OpDeclaration) -> Checked<()> {
        for requirement in &declaration.require {
            let holds =
                self.scope.truth(&mut self.builder, &requirement.that).map_err(|error| {
                    // The usual cause is a comparison that is true at only some sizes.
                    let is_undecided = self.operands.iter().any(Type::is_bounded);
                    let message = format!("{} ({})", requirement.otherwise, error.message);
                    if is_undecided { Diagnostic { message, ..error } } else { error }
                })?;
            if !holds {
                return Err(Diagnostic::error("type", self.cannot_take(&requirement.otherwise))
                    .at(requirement.that.site.clone(), "the op requires this")
                    .help("change the operands or the attributes"));
            }
        }
        Ok(())
    }

    /// The graph that a body gives on these operands.
    pub(super) fn body_graph(&mut self, body: &Code<Block>) -> Checked<Graph> {
        let result = self.scope.tensor(&mut self.builder, body).map_err(|error| {
            let message = format!("in the body of `{}`: {}", self.header.name, error.message);
            Diagnostic { message, ..error }
        })?;
        // The graph takes the builder with it, and the other keys of the declaration need one.
        let (fresh, _) = with_parameters(self.builder.oracle(), self.operands);
        let written = body_of(std::mem::replace(&mut self.builder, fresh), result);
        Ok(self.in_f32(body, &written).unwrap_or(written))
    }

    /// The body of an op on f16, computed in f32. `written` is the body on the operands as they
    /// are, which decides the result's type. There is none for a body that insists on f16.
    fn in_f32(&self, body: &Code<Block>, written: &Graph) -> Option<Graph> {
        let oracle = self.builder.oracle();
        if !half::has_half(self.operands) || !half::may_widen(oracle, written).ok()? {
            return None;
        }
        // The scope knows the operands by position, so it serves for these parameters too.
        let (mut wide, _) = with_parameters(oracle, &half::widened(self.operands));
        let wide_result = self.scope.clone().tensor(&mut wide, body).ok()?;
        let wide = body_of(wide, wide_result);

        let ty = &written[result_of(written)].ty;
        let (mut builder, parameters) = with_parameters(oracle, self.operands);
        let result = half::add_widened(&mut builder, &wide, &parameters, ty.dtype).ok()?;
        if builder[result].ty != *ty {
            return None;
        }
        let mixed = body_of(builder, result);

        // One kernel must stay one, as a pinned op needs. Nothing is lost by leaving it as written,
        // since a kernel holds its intermediates in f32 anyway.
        let is_kernel =
            |body: &Graph| matches!(Kernel::of_body(oracle, body, self.operands), Ok(Some(_)));
        let breaks_kernel = !is_kernel(&mixed) && is_kernel(written);
        if breaks_kernel { None } else { Some(mixed) }
    }

    /// The meaning of an op that must stay one whole step.
    fn pinned(&self, meaning: Meaning, body: &Code<Block>) -> Checked<Meaning> {
        if meaning.kernel.is_none() {
            let name = &self.header.name;
            let message = format!("`{name}` is pinned, but its body is not one kernel");
            let help = "use elementwise ops, with reductions or after one matmul or conv, \
                        pin the parts, or declare a `kernel`";
            return Err(Diagnostic::misuse("bad-op", message)
                .at(body.site.clone(), "this would take several steps")
                .help(help));
        }
        let index_map = IndexMap::opaque(self.operands, &meaning.result);
        Ok(Meaning { is_pinned: true, index_map, ..meaning })
    }

    fn of_opaque(&mut self, opaque: &Opaque, result: usize, op: Op) -> Checked<Meaning> {
        let Self { builder, scope, operands, .. } = self;
        let ty = match opaque.results.get(result) {
            Some(DeclaredResult { dtype, shape }) => {
                Type::new(scope.dtype(builder, dtype)?, scope.shape(builder, shape)?)
            }
            None => no_result(),
        };
        ty.check_size()?;
        let flops = match &opaque.flops {
            Some(code) => scope.cost(builder, code)?,
            None => ty.elements() as u64,
        };
        let plain = Meaning::plain(op, operands, ty, Definition::Opaque);
        Ok(Meaning { flops, outputs: opaque.results.len(), ..plain })
    }
}

/// Which of its declaration's results an op gives.
fn result_position(declaration: &OpDeclaration, op: &Op) -> usize {
    // An op with one result is free to have an attribute of this name for another purpose.
    if declaration.outputs.is_none() {
        return 0;
    }
    op.attribute("result").and_then(Attr::as_int).unwrap_or(0) as usize
}
