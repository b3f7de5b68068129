//! How far an update is from what was expected, measured by the change that it makes.
//!
//! A step of training moves a weight by so little that the new value would agree whatever its
//! gradient was.

use fastrand::Rng;
use tuck_ir::{DType, Scalar, Tensor};

use crate::{Difference, tolerance};

/// How many roundings a rough sum is off by, at most. It must tip nearly every `relu` that a
/// kernel's rounding might.
const ROUGHNESS: f64 = 128.0;
/// How many times the effect of rough sums an error may be.
const NOISE_FACTOR: f64 = 3.0;
/// How many times the effect of jitter an element's error may be, where terms cancel.
const JITTER_FACTOR: f64 = 8.0;
/// Terms are taken to cancel only if jitter moves an element by this many roundings of the largest
/// change. Any other change is held to the tolerance.
const LEAST_MAGNIFICATION: f64 = 64.0;
/// A change shows only if it is this many times what its error may be.
const LEAST_SIGNAL: f64 = 4.0;

/// The gap between 1 and the next number of a float type.
pub(crate) fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1.0 / 1024.0,
        DType::F32 => f32::EPSILON.into(),
        DType::F64 => f64::EPSILON,
        _ => 0.0,
    }
}

/// The change that an update should make, and the error in the one that it made. Sizes are
/// Euclidean norms.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    size: f64,
    /// What storing the new values may round away, or else what the step's own rounding may come
    /// to.
    allowed: f64,
    /// The error beyond the rounding of the stored values.
    error: f64,
    /// The largest change of an element.
    largest: f64,
    /// The largest error of an element, beyond that rounding.
    largest_error: f64,
    /// The largest such error, over the largest change.
    pub worst: f64,
    /// The element with that error, unless it is within the tolerance.
    pub wrong: Option<Difference>,
}

impl Change {
    /// Compares two new values of a tensor. All three have one type.
    pub fn of(before: &Tensor, expected: &Tensor, actual: &Tensor) -> Self {
        let dtype = before.ty().dtype;
        let (mut squares, mut largest, mut worst) = ([0.0; 3], 0f64, (0.0, None));
        for (position, (old, (expected, actual))) in
            before.iter().zip(expected.iter().zip(actual.iter())).enumerate()
        {
            let (old, new) = (old.as_f64(), expected.as_f64());
            let finite = |size: f64| if size.is_finite() { size } else { 0.0 };
            let (change, rounding) = (
                finite((new - old).abs()),
                finite(2.0 * epsilon(dtype) * new.abs().max(old.abs())),
            );
            let error = match (new - actual.as_f64()).abs() {
                _ if expected == actual => 0.0,
                error if error.is_finite() && dtype.is_float() => (error - rounding).max(0.0),
                _ => f64::INFINITY,
            };
            squares
                .iter_mut()
                .zip([change, rounding, error])
                .for_each(|(sum, term)| *sum += term * term);
            largest = largest.max(change);
            if error > worst.0 {
                worst = (error, Some(Difference { position, expected, actual }));
            }
        }
        let [size, allowed, error] = squares.map(f64::sqrt);
        let relative = if worst.0 > 0.0 { worst.0 / largest } else { 0.0 };
        Self {
            size,
            allowed,
            error,
            largest,
            largest_error: worst.0,
            worst: relative,
            wrong: worst.1.filter(|_| relative > tolerance(dtype)),
        }
    }

    /// The same change, excused if rounding alone can move it as far as its error.
    ///
    /// That is so where a gradient is what is left of terms that cancel, or where a `relu`'s
    /// operand is nearly zero. `rough` is what [`evaluate_roughly`](crate::evaluate_roughly) gives
    /// in place of `expected`.
    pub fn within_noise(self, expected: &Tensor, rough: &Tensor) -> Self {
        let shifts =
            expected.iter().zip(rough.iter()).map(|(exact, rough)| exact.as_f64() - rough.as_f64());
        let noise =
            shifts.filter(|shift| shift.is_finite()).map(|shift| shift * shift).sum::<f64>().sqrt();
        let allowed = self.allowed.max(NOISE_FACTOR * noise);
        Self { allowed, wrong: self.wrong.filter(|_| self.error > NOISE_FACTOR * noise), ..self }
    }

    /// The same change, excused if it is what is left of terms that cancel, and its error is within
    /// the rounding of those terms. `jittered` is what
    /// [`evaluate_jittered`](crate::evaluate_jittered) gives in place of `expected`.
    pub fn within_jitter(self, before: &Tensor, expected: &Tensor, jittered: &Tensor) -> Self {
        let shift = Self::of(before, expected, jittered);
        let rounding = epsilon(before.ty().dtype) * self.largest;
        let cancels = shift.largest_error > LEAST_MAGNIFICATION * rounding;
        let is_within = self.largest_error <= JITTER_FACTOR * shift.largest_error;
        // Jitter that ends in an overflow bounds nothing.
        if !(cancels && is_within && shift.largest_error.is_finite()) {
            return self;
        }
        Self { allowed: self.allowed.max(JITTER_FACTOR * shift.error), wrong: None, ..self }
    }

    /// Whether the change is large enough that a wrong one would have shown.
    pub fn shows(&self) -> bool {
        self.size > LEAST_SIGNAL * self.allowed
    }

    /// The size of the error over that of the change.
    pub fn relative_error(&self) -> f64 {
        if self.error > 0.0 { self.error / self.size } else { 0.0 }
    }
}

/// The sums, each moved by many roundings of a typical one, always in the same way. A zero has no
/// terms, and stays.
pub(crate) fn roughened(sums: &Tensor) -> Tensor {
    let (ty, mut rng) = (sums.ty(), Rng::with_seed(sums.ty().elements() as u64));
    let squares: f64 =
        sums.iter().map(|sum| sum.as_f64().powi(2)).filter(|square| square.is_finite()).sum();
    // Kernels add up `f16` in `f32`, and round it once.
    let roundings = if ty.dtype == DType::F16 { 2.0 } else { ROUGHNESS };
    let reach = roundings * epsilon(ty.dtype) * (squares / ty.elements() as f64).sqrt();
    let moved = |position| match sums.get(position).as_f64() {
        0.0 => sums.get(position),
        sum => Scalar::Float(sum + reach * (2.0 * rng.f64() - 1.0)),
    };
    if ty.dtype.is_float() { Tensor::from_fn(ty.clone(), moved) } else { sums.clone() }
}

#[cfg(test)]
mod tests {
    use tuck_ir::Type;

    use super::*;

    fn floats(elements: [f64; 2]) -> Tensor {
        Tensor::from_fn(Type::new(DType::F32, [2]), |position| Scalar::Float(elements[position]))
    }

    #[test]
    fn a_small_step_the_wrong_way_is_wrong() {
        let (before, expected) = (floats([1.0, 2.0]), floats([1.00001, 2.00002]));
        let change = Change::of(&before, &expected, &floats([1.00001, 1.99998]));
        assert_eq!(change.wrong.map(|wrong| wrong.position), Some(1));
        assert!(change.within_noise(&expected, &floats([1.0000101, 2.00002])).wrong.is_some());
        assert_eq!(Change::of(&before, &expected, &floats([1.0000101, 2.00002])).wrong, None);
    }

    #[test]
    fn jitter_excuses_only_an_error_of_its_own_size_where_terms_cancel() {
        let before = floats([0.0, 0.0]);
        let is_excused = |expected, actual, jittered| {
            let expected = floats(expected);
            let change = Change::of(&before, &expected, &floats(actual));
            assert!(change.wrong.is_some());
            change.within_jitter(&before, &expected, &floats(jittered)).wrong.is_none()
        };
        assert!(is_excused([1e-8, 0.0], [0.0, -2e-8], [3e-8, 1e-8]));
        assert!(!is_excused([1e-8, 0.0], [1e-5, 0.0], [3e-8, 1e-8]));
        assert!(!is_excused([1.0, 2.0], [1.01, 2.0], [1.000001, 2.0]));
        assert!(!is_excused([1.0, 2.0], [1.01, 2.0], [f64::INFINITY, 2.0]));
    }

    #[test]
    fn a_change_that_is_all_noise_is_excused_but_shows_nothing() {
        let (before, expected) = (floats([0.0, 0.0]), floats([1e-9, -2e-9]));
        let change = Change::of(&before, &expected, &floats([-1e-9, 1e-9]));
        let excused = change.within_noise(&expected, &floats([2e-9, 1e-9]));
        assert_eq!((change.wrong.is_some(), excused.wrong, excused.shows()), (true, None, false));
    }
}
