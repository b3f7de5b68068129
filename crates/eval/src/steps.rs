//! How far a quantized model's outputs may move by rounding alone.
//!
//! The least difference can tip a value over to the next integer. That moves the next layer by far
//! more than a float's rounding, which tips more of its values, until two correct runs differ by
//! about the quantization's own error.

use fastrand::Rng;
use tuck_ir::{Scalar, Tensor};
use tuck_ops::Meaning;

/// One in so many elements is moved by a step. That is about the error of one more rounding, whose
/// variance is 1/12.
const SPACING: usize = 16;
/// How many times the effect of those moves an error may be.
const NOISE_FACTOR: f64 = 2.0;

/// Whether the op rounds a tensor of floats to 8 bits.
pub(crate) fn quantizes(meaning: &Meaning) -> bool {
    let result = &meaning.result;
    result.dtype.is_byte()
        && result.elements() > 1
        && meaning.operands.iter().any(|ty| ty.dtype.is_float())
}

/// The integers, with a few moved by a step, always in the same way. Those that are saturated stay.
pub(crate) fn nudged(integers: &Tensor) -> Tensor {
    let (ty, mut rng) = (integers.ty(), Rng::with_seed(integers.ty().elements() as u64));
    let ((least, greatest), mut unsaturated) = (ty.dtype.integer_range().unwrap_or_default(), 0);
    Tensor::from_fn(ty.clone(), |position| {
        let value = integers.get(position).as_int();
        let is_free = least < value && value < greatest;
        let is_moved = is_free && unsaturated % SPACING == 0;
        unsaturated += usize::from(is_free);
        Scalar::Int(value + i128::from(is_moved) * if rng.bool() { 1 } else { -1 })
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
