//! Checking an update of a weight by the change that it makes.
//!
//! A training step moves a weight very little. Comparing the new weights would therefore pass
//! whatever the gradient was, so the error is measured against the change instead.

use tuck_ir::{DType, Scalar, Tensor};

use crate::compare::{Difference, tolerance};
use crate::float::epsilon;

/// An error may be this many times the shift that rough sums cause.
const NOISE_FACTOR: f64 = 3.0;
/// Where terms cancel, an element's error may be this many times the shift that jitter causes.
const JITTER_FACTOR: f64 = 8.0;
/// Terms are taken to cancel only if jitter moves an element by this many roundings of the largest
/// change. Any other change is held to the tolerance.
const LEAST_MAGNIFICATION: f64 = 64.0;
/// A change can be checked only if it is this many times its allowed error.
const LEAST_SIGNAL: f64 = 4.0;

/// The change that an update should make, and the error in the change that it made.
///
/// Errors leave out what is lost by rounding the new values to their type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Change {
    /// The Euclidean norm of the expected change.
    size: f64,
    /// The norm of the error that rounding alone explains.
    allowed: f64,
    /// The norm of the error.
    error: f64,
    /// The largest change of an element.
    largest: f64,
    /// The largest error of an element.
    largest_error: f64,
    /// The largest error of an element, divided by the largest change.
    pub worst: f64,
    /// The element with that error, unless it is within the tolerance.
    pub wrong: Option<Difference>,
}

impl Change {
    /// Compares two new values of a tensor. All three have one type.
    pub fn of(before: &Tensor, expected: &Tensor, actual: &Tensor) -> Self {
        let dtype = before.ty().dtype;
        let mut change_squares = 0.0_f64;
        let mut rounding_squares = 0.0_f64;
        let mut error_squares = 0.0_f64;
        let mut largest = 0.0_f64;
        let mut largest_error = 0.0;
        let mut worst_element = None;

        let elements = before.iter().zip(expected.iter()).zip(actual.iter());
        for (position, ((before, expected), actual)) in elements.enumerate() {
            let old = before.as_f64();
            let new = expected.as_f64();
            let change = finite_or_zero((new - old).abs());
            let rounding = finite_or_zero(2.0 * epsilon(dtype) * new.abs().max(old.abs()));
            let error = error_beyond(rounding, dtype, expected, actual);

            change_squares += change * change;
            rounding_squares += rounding * rounding;
            error_squares += error * error;
            largest = largest.max(change);
            if error > largest_error {
                largest_error = error;
                worst_element = Some(Difference { position, expected, actual });
            }
        }

        let worst = if largest_error > 0.0 { largest_error / largest } else { 0.0 };
        Self {
            size: change_squares.sqrt(),
            allowed: rounding_squares.sqrt(),
            error: error_squares.sqrt(),
            largest,
            largest_error,
            worst,
            wrong: if worst > tolerance(dtype) { worst_element } else { None },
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
        let squares = shifts.filter(|shift| shift.is_finite()).map(|shift| shift * shift);
        let excused = NOISE_FACTOR * squares.sum::<f64>().sqrt();
        let wrong = if self.error > excused { self.wrong } else { None };
        Self { allowed: self.allowed.max(excused), wrong, ..self }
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

fn finite_or_zero(size: f64) -> f64 {
    if size.is_finite() { size } else { 0.0 }
}

/// The part of an element's error that `rounding` doesn't explain.
fn error_beyond(rounding: f64, dtype: DType, expected: Scalar, actual: Scalar) -> f64 {
    if expected == actual {
        return 0.0;
    }
    let error = (expected.as_f64() - actual.as_f64()).abs();
    // No rounding explains a wrong integer, or a wrong infinity or NaN.
    if error.is_finite() && dtype.is_float() { (error - rounding).max(0.0) } else { f64::INFINITY }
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
        assert!(change.wrong.is_some());
        assert_eq!(excused.wrong, None);
        assert!(!excused.shows());
    }
}
