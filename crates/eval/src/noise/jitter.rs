//! How far rounding alone moves a result whose terms cancel.
//!
//! The graph is evaluated with each inexact result off by a few roundings. A result that is well
//! conditioned then moves by a few roundings too, and one that is what is left of larger terms
//! moves by a few roundings of those terms.

use fastrand::Rng;
use tuck_ir::{Graph, Node, Op, Scalar, Tensor, Value};
use tuck_ops::primitive::{Binary, Reduction, Unary};
use tuck_ops::{Builder, Checked, Editor, Meaning, Oracle, Primitive, inline_calls};

use crate::float::epsilon;
use crate::replicas::{evaluate_flat, flatten};

/// As [`evaluate_replicas`](crate::evaluate_replicas), except that each inexact op is off by a few
/// roundings, which `seed` chooses. An update stays exact, since it is judged by its change.
pub fn evaluate_jittered(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
    seed: u64,
) -> Checked<Vec<Vec<Tensor>>> {
    let graph = inline_calls(oracle, graph, &|_| false)?;
    let graph = flatten(oracle, &expand_bodies(oracle, &graph)?)?;
    let mut is_update = graph.table(false);
    for output in &graph.outputs {
        is_update[output.value] |= output.into.is_some();
    }
    evaluate_flat(oracle, &graph, parameter, &|value, meaning, result| {
        if graph[value].ty.dtype.is_float() && is_inexact(meaning) && !is_update[value] {
            result.iter().map(|tensor| jittered(tensor, seed)).collect()
        } else {
            result
        }
    })
}

/// The graph with every op replaced by its body, since terms cancel within bodies too.
fn expand_bodies(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let mut editor = Editor::new(oracle, graph);
    for value in graph.values() {
        if let Some(body) = oracle.meaning(graph, value)?.body() {
            let operands = editor.operands(value);
            let results = editor.builder().splice(body, &operands, add_expanded)?;
            editor.redirect(value, results[0]);
        } else {
            editor.keep(value);
        }
    }
    Ok(editor.finish().graph)
}

/// Adds an op as primitives. It recurses only as deep as ops are defined.
fn add_expanded(builder: &mut Builder<'_>, op: &Op, operands: &[Value]) -> Checked<Value> {
    if op.is_source() {
        return builder.add(op, operands);
    }
    let meaning = builder.oracle().shape(op, &builder.types(operands))?;
    match meaning.body() {
        Some(body) => Ok(builder.splice(body, operands, add_expanded)?[0]),
        None => builder.add(op, operands),
    }
}

/// Whether two correct kernels may give different results. An op that only picks among its operands
/// must stay exact, since its gradient finds the one that was picked by comparing.
fn is_inexact(meaning: &Meaning) -> bool {
    use Unary::{Abs, Ceil, Floor, Neg, Relu, Round, Sign};
    match meaning.primitive() {
        Some(Primitive::Unary(op)) => !matches!(op, Abs | Neg | Sign | Relu | Floor | Ceil | Round),
        Some(Primitive::Binary(op)) => {
            matches!(op, Binary::Add | Binary::Sub | Binary::Mul | Binary::Div | Binary::Pow)
        }
        Some(Primitive::Reduce(reduce)) => !matches!(reduce.by, Reduction::Max | Reduction::Min),
        Some(Primitive::CumSum(_) | Primitive::AveragePool(_)) => true,
        _ => meaning.accumulates(),
    }
}

/// Each element is moved by an amount that depends only on its value. So equal values stay equal,
/// and a value that the backward pass computes again is the same again.
fn jittered(tensor: &Tensor, seed: u64) -> Tensor {
    let dtype = tensor.ty().dtype;
    // Kernels compute `f16` in `f32`, and round it once.
    let roundings = if dtype.is_half() { 1.0 } else { 4.0 };
    let reach = epsilon(dtype) * roundings;
    Tensor::from_fn(tensor.ty().clone(), |position| {
        let exact = tensor.get(position).as_f64();
        // Counts and masks are whole numbers, which every kernel gets right.
        if !exact.is_finite() || exact.fract() == 0.0 {
            return tensor.get(position);
        }
        let draw = Rng::with_seed(exact.to_bits() ^ seed).f64();
        Scalar::Float(exact * (1.0 + reach * (2.0 * draw - 1.0)))
    })
}
