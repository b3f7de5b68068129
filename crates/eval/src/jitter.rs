//! How far rounding alone moves a result whose terms cancel.
//!
//! The graph is evaluated with each inexact result off by a few roundings. A result that is well
//! conditioned then moves by a few roundings too, and one that is what is left of larger terms
//! moves by a few roundings of those terms.

use std::collections::BTreeSet;

use fastrand::Rng;
use tuck_ir::{DType, Graph, Name, Node, Op, Scalar, Tensor, Value};
use tuck_ops::primitive::{Binary, Reduction, Unary};
use tuck_ops::{Builder, Checked, Meaning, Oracle, Primitive, inline_calls};

use crate::change::epsilon;
use crate::replicas::evaluate_with;

/// As [`evaluate_replicas`](crate::evaluate_replicas), but that each inexact op is off by a few
/// roundings, which `seed` chooses. An update stays exact, since it is judged by its change.
pub fn evaluate_jittered(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
    seed: u64,
) -> Checked<Vec<Vec<Tensor>>> {
    let graph = as_primitives(oracle, &inline_calls(oracle, graph, &|_| false)?)?;
    let updates = graph.outputs.iter().filter(|output| output.into.is_some());
    let updates: BTreeSet<&Name> = updates.map(|output| &graph[output.value].name).collect();
    evaluate_with(oracle, &graph, parameter, &|node, meaning, result| {
        if node.ty.dtype.is_float() && rounds(meaning) && !updates.contains(&node.name) {
            result.iter().map(|tensor| jittered(tensor, seed)).collect()
        } else {
            result
        }
    })
}

/// The graph with every body written out, since terms cancel within bodies too.
fn as_primitives(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    /// It recurses only as deep as ops are defined.
    fn add(builder: &mut Builder<'_>, op: &Op, operands: &[Value]) -> Checked<Value> {
        if op.is_source() {
            return builder.add(op, operands);
        }
        let meaning = builder.oracle().shape(op, &builder.types(operands))?;
        match meaning.body() {
            Some(body) => Ok(builder.splice(body, operands, add)?[0]),
            None => builder.add(op, operands),
        }
    }
    let mut builder = Builder::rebuilding(oracle, graph);
    let mut moved: Vec<Value> = Vec::new();
    for (value, node) in graph.iter() {
        let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        moved.push(match oracle.meaning(graph, value)?.body() {
            Some(body) => builder.splice(body, &operands, add)?[0],
            None => builder.copy(node, &operands),
        });
    }
    Ok(builder.finish_like(graph, &moved))
}

/// Whether two right kernels may give different results. An op that only picks among its operands
/// must stay exact, since its gradient finds the one that was picked by comparing.
fn rounds(meaning: &Meaning) -> bool {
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
    let reach = epsilon(dtype) * if dtype == DType::F16 { 1.0 } else { 4.0 };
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
