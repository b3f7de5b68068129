//! The meanings of ops that are graphs of other ops: bodies, fused ops, pieces and calls.

use std::sync::Arc;

use tuck_ir::{
    Body, BodyOperand, Diagnostic, Graph, Invocation, Limit, Op, Piece, Type, Value, ValueMap,
    counted, listed,
};

use crate::body::{body_of, parameter_types, result_of, with_parameters};
use crate::calls::check_nesting;
use crate::{Chain, Checked, Definition, Derivation, IndexMap, Kernel, Meaning, Oracle};

/// The meaning of an op that is defined by `body`.
pub(crate) fn of_body(
    oracle: &dyn Oracle,
    op: Op,
    operands: &[Type],
    body: Graph,
) -> Checked<Meaning> {
    let inner = oracle.meanings(&body)?;
    let size = inner.iter().skip(operands.len()).map(|meaning| meaning.size).sum();
    Limit::BODY_OPS.check(size, format_args!("`{}`", op.label()))?;
    if let Some(node) = body.nodes.iter().find(|node| oracle.library().has_effects(&node.op)) {
        let callee = node.op.label();
        let message =
            format!("the body of `{}` calls `{callee}`, which has side effects", op.label());
        return Err(Diagnostic::error("type", message).help("call that op from the program itself"));
    }

    let result = body[result_of(&body)].ty.clone();
    let kernel = Kernel::of_body(oracle, &body, operands)?;
    let index_map = match &kernel {
        Some(kernel) => kernel.index_map(operands, &result),
        None => IndexMap::opaque(operands, &result),
    };
    let plain = Meaning::plain(op, operands, result, Definition::Body(Arc::new(body)));
    Ok(Meaning { kernel, index_map, flops: total_flops(&inner), size, ..plain }.with_fixed_cuts())
}

fn total_flops(meanings: &ValueMap<Arc<Meaning>>) -> u64 {
    meanings.iter().map(|meaning| meaning.flops).fold(0, u64::saturating_add)
}

pub(super) fn of_fused(
    oracle: &dyn Oracle,
    op: &Op,
    body: &Body,
    operands: &[Type],
) -> Checked<Meaning> {
    if operands.len() != body.arity() {
        return Err(Diagnostic::bug("a fused op has the wrong number of operands"));
    }
    let (mut builder, parameters) = with_parameters(oracle, operands);
    let mut steps: Vec<Value> = Vec::new();
    for step in body.steps() {
        let mut reads = Vec::with_capacity(step.operands.len());
        for operand in &step.operands {
            reads.push(match operand {
                BodyOperand::Outer(position) => parameters[*position],
                BodyOperand::Step(earlier) => steps[*earlier],
                BodyOperand::Literal(tensor) => builder.add(&tensor.clone().into(), &[])?,
            });
        }
        steps.push(builder.add(&step.op, &reads)?);
    }
    let result = steps[steps.len() - 1];
    of_fused_body(oracle, op, operands, body_of(builder, result))
}

/// The meaning of ops that were put together on purpose, and so may be a chain. The body of a
/// declared op is written out instead, which leaves that choice to the passes.
fn of_fused_body(oracle: &dyn Oracle, op: &Op, operands: &[Type], body: Graph) -> Checked<Meaning> {
    let meaning = of_body(oracle, op.clone(), operands, body)?;
    let Some(body) = meaning.inlined() else { return Ok(meaning) };
    let Some(chain) = Chain::of_body(oracle, op, body, operands)? else { return Ok(meaning) };
    let index_map = chain.index_map(operands, &meaning.result);
    Ok(Meaning { chain: Some(Arc::new(chain)), index_map, ..meaning }.with_fixed_cuts())
}

pub(super) fn of_call(
    oracle: &dyn Oracle,
    op: &Op,
    invocation: &Invocation,
    operands: &[Type],
) -> Checked<Meaning> {
    check_call(invocation, operands)?;
    let name = &invocation.function.name;
    let graph = invocation.function.graph();

    let inner = oracle.meanings(graph)?;
    let size = inner.iter().map(|meaning| meaning.size).sum();
    Limit::OPS.check(size, format_args!("a call of `{name}`"))?;

    // The results of one call share its arithmetic.
    let outputs = graph.outputs.len();
    let flops = total_flops(&inner) / outputs as u64;
    let result = graph[graph.outputs[invocation.result].value].ty.clone();
    let plain = Meaning::plain(op.clone(), operands, result, Definition::Call);
    Ok(Meaning { flops, size, outputs, ..plain })
}

/// Refuses a call that doesn't match its function, and a function that can't be called.
fn check_call(invocation: &Invocation, operands: &[Type]) -> Checked<()> {
    let name = &invocation.function.name;
    let graph = invocation.function.graph();

    let wanted = parameter_types(graph);
    if wanted != operands {
        let message = format!("`{name}` can't take ({})", listed(operands));
        let help = format!("give it what it declares: ({})", listed(wanted));
        return Err(Diagnostic::error("type", message).help(help));
    }
    if let Some(weight) = graph.outputs.iter().find_map(|output| output.into.as_ref()) {
        let message = format!("`{name}` updates `{weight}`, so it can't be called");
        let help = "let it return the new value, and write `into` in the graph that is compiled";
        return Err(Diagnostic::error("update", message).help(help));
    }
    if invocation.result >= graph.outputs.len() {
        let message = format!("`{name}` has only {}", counted(graph.outputs.len(), "result"));
        return Err(Diagnostic::error("arity", message).help("name one value for each"));
    }
    check_nesting(graph)
}

pub(super) fn of_piece(
    oracle: &dyn Oracle,
    op: &Op,
    piece: &Piece,
    operands: &[Type],
) -> Checked<Meaning> {
    let (derivation, local) = Derivation::of(oracle, piece, operands.len())?;
    if local.operands != operands {
        let message =
            format!("this piece of `{}` can't take ({})", piece.whole.name, listed(operands));
        let help = format!("give it what its region reads: ({})", listed(&local.operands));
        return Err(Diagnostic::error("type", message).help(help));
    }
    // Only `fit` cuts a piece again, by its `second_index_map`.
    let index_map = IndexMap::opaque(operands, &local.result);
    let op_of_piece = Some(local.op.clone());
    let derivation = Some(Arc::new(derivation));
    Ok(Meaning { op: op.clone(), op_of_piece, derivation, index_map, ..local })
}

/// The meaning of a part of `op`, given the body that computes the part.
pub(crate) fn of_part(oracle: &dyn Oracle, op: &Op, body: Graph) -> Checked<Meaning> {
    let operands = parameter_types(&body);
    // A part that is just one op keeps that op's definition, so a piece of a view is a view.
    let result = result_of(&body);
    let parameters = body.values().take(operands.len());
    let is_one_op =
        result.index() == operands.len() && body[result].operands.iter().copied().eq(parameters);
    if is_one_op {
        Ok(Meaning::clone(&*oracle.meaning(&body, result)?))
    } else {
        of_fused_body(oracle, op, &operands, body)
    }
}
