//! From an op and its operands' types to its meaning.
//!
//! A primitive answers for itself. An op with a body is run on parameters of the operands' types,
//! and takes its answers from the graph that this gives. Fused ops and pieces are such graphs too.

mod attributes;
mod bounded;
mod composite;
mod declared;
mod kernel_overlap;
mod kernel_pieces;
mod target_kernel;
mod yaml;

use std::sync::Arc;

pub(crate) use composite::of_body;
use tuck_config::OpHeader;
use tuck_ir::{Diagnostic, Op, OpKind, Type, listed};

pub(crate) use self::composite::of_part;
pub(crate) use self::kernel_pieces::restrict_target_kernel;
use crate::body::with_parameters;
use crate::header::check_arity;
use crate::language::Scope;
use crate::primitive::{PrimitiveDeclaration, no_result};
use crate::{
    Builder, Checked, Declaration, Definition, Kernel, Library, Meaning, Oracle, Primitive, bounds,
    shards,
};

/// An oracle that works out each answer anew.
pub struct Uncached<'a>(pub &'a Library);

impl Oracle for Uncached<'_> {
    fn library(&self) -> &Library {
        self.0
    }

    fn shape(&self, op: &Op, operands: &[Type]) -> Checked<Arc<Meaning>> {
        infer(self, op, operands).map(Arc::new)
    }
}

/// Works out what `op` means on operands of these types. It asks `oracle` about the ops of a body.
pub fn infer(oracle: &dyn Oracle, op: &Op, operands: &[Type]) -> Checked<Meaning> {
    let meaning = match op.kind() {
        OpKind::Input | OpKind::Weight => {
            return Err(Diagnostic::bug("a parameter has no type but the one it is given"));
        }
        OpKind::Constant(tensor) => Meaning::source(op, tensor.ty()),
        OpKind::Named { name, .. } => {
            of_named(oracle, oracle.library().get(name)?, op, operands)
                .map_err(|error| bounded::blame_dimension(oracle, op, operands, error))?
        }
        OpKind::Fused(body) => composite::of_fused(oracle, op, body, operands)?,
        OpKind::Piece(piece) => composite::of_piece(oracle, op, piece, operands)?,
        OpKind::Call(invocation) => composite::of_call(oracle, op, invocation, operands)?,
    };
    meaning.result.check_size()?;
    shards::carry_meta_shapes(meaning)
}

fn of_named(
    oracle: &dyn Oracle,
    declaration: &Declaration,
    op: &Op,
    operands: &[Type],
) -> Checked<Meaning> {
    let header = declaration.header();
    check_arity(header, operands.len())?;
    let mut instance = OpInstance::new(oracle, header, operands);

    let op = instance.complete(op)?;
    match declaration {
        Declaration::Primitive(declaration) if bounds::is_bounded(&op, operands) => {
            instance.into_bounded_primitive(declaration, &op)
        }
        Declaration::Primitive(declaration) => instance.into_primitive(declaration, &op),
        Declaration::Yaml(declaration) => instance.into_yaml_op(declaration, op),
    }
}

/// A declared op on operands of known types, with what its expressions need to be evaluated.
struct OpInstance<'a> {
    header: &'a OpHeader,
    operands: &'a [Type],
    /// Its parameters stand for the operands.
    builder: Builder<'a>,
    /// It names the inputs, and the attributes once they are complete.
    scope: Scope,
}

impl<'a> OpInstance<'a> {
    fn new(oracle: &'a dyn Oracle, header: &'a OpHeader, operands: &'a [Type]) -> Self {
        let (builder, parameters) = with_parameters(oracle, operands);
        Self { header, operands, builder, scope: Scope::of_inputs(header, &parameters) }
    }

    fn complete(&mut self, op: &Op) -> Checked<Op> {
        let rank = self.operands.first().map_or(0, Type::rank);
        attributes::complete(self.header, op, rank, &mut self.builder, &mut self.scope)
    }

    /// The message that refuses these operands.
    fn cannot_take(&self, why: &str) -> String {
        format!("`{}` can't take ({}): {why}", self.header.name, listed(self.operands))
    }

    fn into_primitive(mut self, declaration: &PrimitiveDeclaration, op: &Op) -> Checked<Meaning> {
        let Some(mut primitive) = (declaration.decode)(op) else {
            return Err(Diagnostic::bug(self.cannot_take("its attributes don't decode")));
        };
        if let Some(collective) = primitive.semantics().collective() {
            collective.grouping.check(self.builder.oracle().library().replicas())?;
        }
        let result = primitive.semantics_mut().check(self.operands).map_err(|misfit| {
            Diagnostic::error("type", self.cannot_take(&misfit.why)).help(misfit.fix)
        })?;
        result.check_size()?;

        // The check may have changed attributes, and with that which of them are implied.
        let op = self.complete(&primitive.op())?;
        Ok(of_primitive(op, primitive, self.operands, result))
    }
}

fn of_primitive(op: Op, primitive: Primitive, operands: &[Type], result: Type) -> Meaning {
    let kernel = Kernel::of_primitive(&primitive, operands, &result);
    let index_map = match &kernel {
        Some(kernel) => kernel.index_map(operands, &result),
        None => primitive.semantics().index_map(operands, &result),
    };
    let is_only_effect = primitive.has_effects() && result == no_result();
    Meaning {
        kernel,
        index_map,
        flops: primitive.semantics().flops(operands, &result),
        outputs: if is_only_effect { 0 } else { 1 },
        held: primitive.semantics().held(operands),
        ..Meaning::plain(op, operands, result, Definition::Primitive(primitive))
    }
    .with_fixed_cuts()
}
