//! How far a quantized model's outputs may move by rounding alone.
//!
//! The least difference can tip a value over to the next integer. That moves the next layer by far
//! more than a float's rounding, which tips more of its values, until two correct runs differ by
//! about the quantization's own error.

use fastrand::Rng;
use tuck_ir::{Graph, Node, Scalar, Tensor};
use tuck_ops::{Checked, Meaning, Oracle, inline_calls};

use crate::replicas::{evaluate_flat, flatten};

/// One in so many elements is moved by a step. That is about the error of one more rounding, whose
/// variance is 1/12.
const SPACING: usize = 16;
/// An error may be this many times the shift that those moves cause.
const NOISE_FACTOR: f64 = 2.0;

/// As [`evaluate_replicas`](crate::evaluate_replicas), except that each quantization gives a few of
/// its integers one step off.
///
/// It gives nothing for a graph that quantizes nothing.
pub fn evaluate_nudged(
    oracle: &dyn Oracle,
    graph: &Graph,
    parameter: &mut dyn FnMut(usize, &Node) -> Checked<Tensor>,
) -> Checked<Option<Vec<Vec<Tensor>>>> {
    let meanings = oracle.meanings(&inline_calls(oracle, graph, &|_| false)?)?;
    if !meanings.iter().any(|meaning| quantizes(meaning)) {
        return Ok(None);
    }
    let graph = flatten(oracle, graph)?;
    let outputs = evaluate_flat(oracle, &graph, parameter, &|_, meaning, result| {
        if quantizes(meaning) { result.iter().map(nudged).collect() } else { result }
    })?;
    Ok(Some(outputs))
}

/// Whether the op rounds a tensor of floats to 8 bits.
fn quantizes(meaning: &Meaning) -> bool {
    let result = &meaning.result;
    result.dtype.is_byte()
        && result.elements() > 1
        && meaning.operands.iter().any(|ty| ty.dtype.is_float())
}

/// Moves a few of the integers up or down by one. The same tensor always moves in the same way.
fn nudged(integers: &Tensor) -> Tensor {
    let ty = integers.ty();
    let (least, greatest) = ty.dtype.integer_range().unwrap_or_default();
    let mut rng = Rng::with_seed(ty.elements() as u64);
    let mut unsaturated = 0;
    Tensor::from_fn(ty.clone(), |position| {
        let value = integers.get(position).as_int();
        let direction = if rng.bool() { 1 } else { -1 };
        // A saturated value may lie far outside the range, where no rounding would change it.
        let is_unsaturated = least < value && value < greatest;
        let is_moved = is_unsaturated && unsaturated % SPACING == 0;
        unsaturated += usize::from(is_unsaturated);
        Scalar::Int(if is_moved { value + direction } else { value })
    })
}

/// Whether an output's error is no more than rounding explains.
///
/// `nudged` is what [`evaluate_nudged`](crate::evaluate_nudged) gives in place of `expected`.
pub fn is_within_steps(expected: &Tensor, nudged: &Tensor, actual: &Tensor) -> bool {
    let distance = |other: &Tensor| {
        let pairs = expected.iter().zip(other.iter()).filter(|(a, b)| a != b);
        pairs.map(|(a, b)| (a.as_f64() - b.as_f64()).powi(2)).sum::<f64>().sqrt()
    };
    let noise = distance(nudged);
    noise.is_finite() && distance(actual) <= NOISE_FACTOR * noise
}

#[cfg(test)]
mod tests {
    use tuck_ir::{DType, Type};

    use super::*;

    #[test]
    fn a_few_steps_are_excused_and_a_shift_is_not() {
        let with = |change: fn(usize) -> i128| {
            Tensor::from_fn(Type::new(DType::U8, [160]), |position| {
                Scalar::Int(position as i128 + 1 + change(position))
            })
        };
        let expected = with(|_| 0);
        let excuses = |actual: Tensor| is_within_steps(&expected, &nudged(&expected), &actual);
        assert!(excuses(with(|position| (position % 10 == 0).into())));
        assert!(!excuses(with(|_| 1)));
        assert!(!excuses(with(|position| if position == 7 { 9 } else { 0 })));
    }
}
