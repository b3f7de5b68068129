//! How far the order of a long sum can move a result.

use fastrand::Rng;
use tuck_ir::{Graph, Node, Scalar, Tensor};
use tuck_ops::{Checked, Oracle};

use crate::float::epsilon;
use crate::replicas::{evaluate_flat, flatten};

/// How many roundings a rough sum is off by, at most. It must tip nearly every `relu` that a
/// kernel's rounding might.
const ROUGHNESS: f64 = 128.0;

/// As [`evaluate_replicas`](crate::evaluate_replicas), except that each sum of products is rounded
/// far worse than any kernel rounds it.
///
/// How far that moves an output bounds what rounding alone can do to it.
pub fn evaluate_roughly(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
) -> Checked<Vec<Vec<Tensor>>> {
    evaluate_flat(oracle, &flatten(oracle, graph)?, parameter, &|_, meaning, result| {
        if meaning.accumulates() { result.iter().map(roughened).collect() } else { result }
    })
}

/// Moves each sum by many roundings of a typical sum. The same tensor always moves in the same way.
fn roughened(sums: &Tensor) -> Tensor {
    let ty = sums.ty();
    if !ty.dtype.is_float() {
        return sums.clone();
    }
    let squares = sums.iter().map(|sum| sum.as_f64().powi(2)).filter(|square| square.is_finite());
    let typical = (squares.sum::<f64>() / ty.elements() as f64).sqrt();
    // Kernels add up `f16` in `f32`, and round it once.
    let roundings = if ty.dtype.is_half() { 2.0 } else { ROUGHNESS };
    let reach = roundings * epsilon(ty.dtype) * typical;

    let mut rng = Rng::with_seed(ty.elements() as u64);
    Tensor::from_fn(ty.clone(), |position| match sums.get(position).as_f64() {
        // A sum of exactly zero is taken to have had no terms.
        0.0 => sums.get(position),
        sum => Scalar::Float(sum + reach * (2.0 * rng.f64() - 1.0)),
    })
}
