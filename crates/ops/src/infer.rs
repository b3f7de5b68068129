//! From an op and its operands' types to its meaning.

use std::sync::Arc;

use tuck_config::{Arity, Code, OpDeclaration, OpDefinition, OpHeader, Opaque};
use tuck_ir::syntax::Block;
use tuck_ir::{
    Attr, Body, BodyOperand, DType, Diagnostic, Graph, Invocation, Limit, Op, OpKind, Piece, Type,
    Value, listed,
};

use crate::attributes::{check_arity, complete};
use crate::declared::Applied;
use crate::language::{Datum, Scope};
use crate::{
    Builder, Checked, Declaration, Definition, IndexMap, Kernel, Meaning, Oracle, Primitive, half,
    prune,
};

/// Works out what `op` means on operands of these types. It asks `oracle` about the ops of a body.
pub fn infer(oracle: &dyn Oracle, op: &Op, operands: &[Type]) -> Checked<Meaning> {
    let meaning = match op.kind() {
        OpKind::Input | OpKind::Weight => {
            Err(Diagnostic::bug("a parameter has no type but the one it is given"))
        }
        OpKind::Constant(tensor) => Ok(Meaning::source(op, tensor.ty())),
        OpKind::Named { name, .. } => named(oracle, oracle.library().get(name)?, op, operands),
        OpKind::Fused(body) => fused(oracle, op, body, operands),
        OpKind::Piece(piece) => self::piece(oracle, op, piece, operands),
        OpKind::Call(invocation) => call(oracle, op, invocation, operands),
    }?;
    meaning.result.check_size()?;
    crate::shards::carry(meaning)
}

/// A builder whose parameters have these types.
pub(crate) fn with_parameters<'a>(
    oracle: &'a dyn Oracle,
    operands: &[Type],
) -> (Builder<'a>, Vec<Value>) {
    let mut builder = Builder::new(oracle);
    let parameter = |(position, ty): (usize, &Type)| {
        builder.parameter(&format!("x{position}").into(), ty.clone(), false)
    };
    let values = operands.iter().enumerate().map(parameter).collect();
    (builder, values)
}

/// The graph of `builder` that computes just `result`.
pub(crate) fn body_of(builder: Builder<'_>, result: Value) -> Graph {
    prune(builder.oracle(), &builder.finish([("result".into(), result)])).graph
}

/// The scope in which an op's inputs are these values.
pub(crate) fn bind_inputs(header: &OpHeader, values: &[Value]) -> Scope {
    let mut scope = Scope::default();
    for (position, input) in header.inputs.iter().enumerate() {
        let datum = match input.arity {
            Arity::Many => Datum::Tensors(values[position..].into()),
            _ => values.get(position).map_or(Datum::Absent, |&value| Datum::Tensor(value)),
        };
        scope.bind(&input.name, datum);
    }
    scope
}

fn named(
    oracle: &dyn Oracle,
    declaration: &Declaration,
    op: &Op,
    operands: &[Type],
) -> Checked<Meaning> {
    let header = declaration.header();
    check_arity(header, operands.len())?;
    let (mut builder, values) = with_parameters(oracle, operands);
    let mut scope = bind_inputs(header, &values);
    let op = complete(header, op, operands.first(), &mut builder, &mut scope)?;
    let cannot = |why: &str| format!("`{}` can't take ({}): {why}", header.name, listed(operands));
    match declaration {
        Declaration::Primitive(declaration) => {
            let mut primitive = (declaration.decode)(&op)
                .ok_or_else(|| Diagnostic::bug(cannot("its attributes don't decode")))?;
            if let Some(collective) = primitive.semantics().collective() {
                collective.grouping.check(oracle.library().replicas())?;
            }
            let result = primitive.semantics_mut().check(operands).map_err(|misfit| {
                Diagnostic::error("type", cannot(&misfit.why)).help(misfit.fix)
            })?;
            result.check_size()?;
            let op = complete(header, &primitive.op(), operands.first(), &mut builder, &mut scope)?;
            Ok(of_primitive(op, primitive, operands, result))
        }
        Declaration::Yaml(declaration) => {
            for requirement in &declaration.require {
                if !scope.truth(&mut builder, &requirement.that)? {
                    return Err(Diagnostic::error("type", cannot(&requirement.otherwise))
                        .at(requirement.that.site.clone(), "the op requires this")
                        .help("change the operands or the attributes"));
                }
            }
            declared(declaration, op, operands, builder, scope)
        }
    }
}

fn of_primitive(op: Op, primitive: Primitive, operands: &[Type], result: Type) -> Meaning {
    let kernel = Kernel::of_primitive(&primitive, operands, &result);
    let index_map = match &kernel {
        Some(kernel) => kernel.index_map(operands, &result),
        None => primitive.semantics().index_map(operands, &result),
    };
    let flops = primitive.semantics().flops(operands, &result);
    let outputs = usize::from(!primitive.has_effects() || result != Type::new(DType::Bool, [0]));
    Meaning {
        kernel,
        index_map,
        flops,
        outputs,
        held: primitive.semantics().held(operands),
        ..Meaning::plain(op, operands, result, Definition::Primitive(primitive))
    }
}

fn declared(
    declaration: &OpDeclaration,
    op: Op,
    operands: &[Type],
    mut builder: Builder<'_>,
    mut scope: Scope,
) -> Checked<Meaning> {
    let name = &declaration.header.name;
    let result = op
        .attribute("result")
        .and_then(Attr::as_int)
        .filter(|_| declaration.outputs.is_some())
        .unwrap_or(0) as usize;
    let outputs =
        declaration.outputs.as_ref().map_or(Ok(1), |code| scope.size(&mut builder, code))?;
    if result >= outputs {
        return Err(Diagnostic::error(
            "arity",
            format!("`{name}` has only {outputs} results here"),
        )
        .help("name one value for each"));
    }
    // The body's own names are not for the other keys to read.
    let (oracle, mut declared_scope) = (builder.oracle(), scope.clone());
    let mut meaning = match &declaration.definition {
        OpDefinition::Body(body) => {
            let value = scope.tensor(&mut builder, body).map_err(|mut error| {
                error.message = format!("in the body of `{name}`: {}", error.message);
                error
            })?;
            let graph = body_of(
                std::mem::replace(&mut builder, with_parameters(oracle, operands).0),
                value,
            );
            let graph = in_f32(oracle, &scope, body, operands, &graph).unwrap_or(graph);
            let meaning = Meaning { outputs, ..of_body(oracle, op, operands, graph)? };
            if !declaration.is_pinned {
                return Ok(meaning);
            }
            if meaning.kernel.is_none() {
                return Err(Diagnostic::misuse("bad-op", format!("`{name}` is pinned, but its body is not one kernel"))
                    .at(body.site.clone(), "this would take several steps")
                    .help("use elementwise ops, with reductions or after one matmul or conv, or pin the parts"));
            }
            Meaning {
                is_pinned: true,
                index_map: IndexMap::opaque(operands, &meaning.result),
                ..meaning
            }
        }
        OpDefinition::Opaque(opaque) => {
            of_opaque(opaque, result, op, operands, &mut builder, &mut scope)?
        }
    };
    let mut applied =
        Applied { meaning: &meaning, builder: &mut builder, scope: &mut declared_scope };
    let variants =
        declaration.variants.as_ref().map(|variants| applied.variants(variants)).transpose()?;
    let layouts =
        declaration.layouts.as_ref().map(|layouts| applied.layouts(layouts)).transpose()?;
    // A result that is written over an operand would keep that operand's layout.
    let lays_out = layouts.as_ref().is_some_and(|layouts| layouts.result.is_some());
    meaning.variants = variants.or_else(|| lays_out.then(Vec::new));
    meaning.layouts = layouts.map(Box::new);
    Ok(meaning)
}

/// The body of an op on f16, computed in f32. `written` is the body on the operands as they are,
/// which decides the result's type. There is none for a body that insists on f16.
fn in_f32(
    oracle: &dyn Oracle,
    scope: &Scope,
    body: &Code<Block>,
    operands: &[Type],
    written: &Graph,
) -> Option<Graph> {
    if !half::has_half(operands) || !half::may_widen(oracle, written).ok()? {
        return None;
    }
    // The scope knows the operands by position, so it serves for these parameters too.
    let (mut wide, _) = with_parameters(oracle, &half::widened(operands));
    let wide_result = scope.clone().tensor(&mut wide, body).ok()?;
    let wide = body_of(wide, wide_result);
    let ty = &written[written.outputs[0].value].ty;
    let (mut builder, parameters) = with_parameters(oracle, operands);
    let result = half::add_widened(&mut builder, &wide, &parameters, ty.dtype).ok()?;
    let is_typed_alike = builder[result].ty == *ty;
    let rebuilt = body_of(builder, result);
    // One kernel must stay one, as a pinned op needs. It holds its intermediates in f32 as it is.
    let is_kernel =
        |body: &Graph| Kernel::of_body(oracle, body, operands).is_ok_and(|it| it.is_some());
    (is_typed_alike && (is_kernel(&rebuilt) || !is_kernel(written))).then_some(rebuilt)
}

fn of_opaque(
    opaque: &Opaque,
    result: usize,
    op: Op,
    operands: &[Type],
    builder: &mut Builder<'_>,
    scope: &mut Scope,
) -> Checked<Meaning> {
    let ty = match opaque.results.get(result) {
        Some([dtype, shape]) => {
            Type::new(scope.dtype(builder, dtype)?, scope.shape(builder, shape)?)
        }
        None => Type::new(DType::Bool, [0]),
    };
    ty.check_size()?;
    let flops =
        opaque.flops.as_ref().map_or(Ok(ty.elements() as u64), |code| scope.cost(builder, code))?;
    Ok(Meaning {
        flops,
        outputs: opaque.results.len(),
        ..Meaning::plain(op, operands, ty, Definition::Opaque)
    })
}

fn of_body(oracle: &dyn Oracle, op: Op, operands: &[Type], body: Graph) -> Checked<Meaning> {
    let inner = oracle.meanings(&body)?;
    let size = inner.iter().skip(operands.len()).map(|meaning| meaning.size).sum();
    Limit::BODY_OPS.check(size, format_args!("`{}`", op.label()))?;
    if let Some(node) = body.nodes.iter().find(|node| oracle.library().has_effects(&node.op)) {
        return Err(Diagnostic::error(
            "type",
            format!(
                "the body of `{}` calls `{}`, which has side effects",
                op.label(),
                node.op.label()
            ),
        )
        .help("call that op from the program itself"));
    }
    let result = body[body.outputs[0].value].ty.clone();
    let kernel = Kernel::of_body(oracle, &body, operands)?;
    let index_map = kernel.as_ref().map_or_else(
        || IndexMap::opaque(operands, &result),
        |kernel| kernel.index_map(operands, &result),
    );
    let flops = inner.iter().fold(0, |sum: u64, meaning| sum.saturating_add(meaning.flops));
    Ok(Meaning {
        kernel,
        index_map,
        flops,
        size,
        ..Meaning::plain(op, operands, result, Definition::Body(Arc::new(body)))
    })
}

fn fused(oracle: &dyn Oracle, op: &Op, body: &Body, operands: &[Type]) -> Checked<Meaning> {
    if operands.len() != body.arity() {
        return Err(Diagnostic::bug("a fused op has the wrong number of operands"));
    }
    let (mut builder, outer) = with_parameters(oracle, operands);
    let mut steps: Vec<Value> = Vec::new();
    for step in body.steps() {
        let mut read = |operand: &BodyOperand| match operand {
            BodyOperand::Outer(position) => Ok(outer[*position]),
            BodyOperand::Step(earlier) => Ok(steps[*earlier]),
            BodyOperand::Literal(tensor) => builder.add(&tensor.clone().into(), &[]),
        };
        let reads = step.operands.iter().map(&mut read).collect::<Checked<Vec<_>>>()?;
        steps.push(builder.add(&step.op, &reads)?);
    }
    of_body(oracle, op.clone(), operands, body_of(builder, steps[steps.len() - 1]))
}

fn call(
    oracle: &dyn Oracle,
    op: &Op,
    invocation: &Invocation,
    operands: &[Type],
) -> Checked<Meaning> {
    let (name, graph) = (&invocation.function.name, invocation.function.graph());
    let wanted: Vec<_> = graph.inputs().map(|(_, node)| node.ty.clone()).collect();
    if wanted != operands {
        return Err(Diagnostic::error(
            "type",
            format!("`{name}` can't take ({})", listed(operands)),
        )
        .help(format!("give it what it declares: ({})", listed(wanted))));
    }
    if let Some(weight) = graph.outputs.iter().find_map(|output| output.into.as_ref()) {
        return Err(Diagnostic::error(
            "update",
            format!("`{name}` updates `{weight}`, so it can't be called"),
        )
        .help("let it return the new value, and write `into` in the graph that is compiled"));
    }
    let outputs = graph.outputs.len();
    let output = graph.outputs.get(invocation.result).ok_or_else(|| {
        Diagnostic::error(
            "arity",
            format!("`{name}` has only {}", tuck_ir::counted(outputs, "result")),
        )
        .help("name one value for each")
    })?;
    crate::calls::check_nesting(graph)?;
    let inner = oracle.meanings(graph)?;
    let size = inner.iter().map(|meaning| meaning.size).sum();
    Limit::OPS.check(size, format_args!("a call of `{name}`"))?;
    // The results of one call share its arithmetic.
    let flops = inner.iter().fold(0, |sum: u64, meaning| sum.saturating_add(meaning.flops))
        / outputs as u64;
    let result = graph[output.value].ty.clone();
    Ok(Meaning {
        flops,
        size,
        outputs,
        ..Meaning::plain(op.clone(), operands, result, Definition::Call)
    })
}

fn piece(oracle: &dyn Oracle, op: &Op, piece: &Piece, operands: &[Type]) -> Checked<Meaning> {
    let (_, restriction) = crate::Restriction::of_piece(oracle, piece)?;
    let body = restriction.body;
    let wanted: Vec<_> = body.inputs().map(|(_, node)| node.ty.clone()).collect();
    if wanted != operands {
        return Err(Diagnostic::error(
            "type",
            format!("this piece of `{}` can't take ({})", piece.whole.name, listed(operands)),
        )
        .help(format!("give it what its region reads: ({})", listed(wanted))));
    }
    let result = body.outputs[0].value;
    let is_one_op = result.index() == operands.len()
        && body[result].operands.iter().copied().eq((0..operands.len()).map(Value::at));
    let local = if is_one_op {
        Meaning::clone(&*oracle.meaning(&body, result)?)
    } else {
        of_body(oracle, op.clone(), operands, body)?
    };
    Ok(Meaning { op: op.clone(), index_map: IndexMap::opaque(operands, &local.result), ..local })
}
