//! The senses in which two sides may agree.

use tuck_ir::{DType, Scalar, Tensor};

use super::arithmetic::{Arithmetic, largest, least_normal};
use super::counterexample::Counterexample;
use super::instance::Instance;
use super::sides::{Built, Obstacle, Results, Sides};
use crate::tolerance;

/// What f64 results may differ by. It leaves room for constants that were written to an f32's
/// precision.
const TIGHT: f64 = 1e-5;
/// A relative difference that rounding doesn't explain, unless terms have cancelled.
const LOOSE: f64 = 1e-2;

/// How closely two sides must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Agreement {
    /// In every element, where all NaNs are equal and so are the two zeros.
    Exact,
    /// Within a tolerance.
    Rounded,
    /// The same on large operands, unless they cost the pattern its own accuracy.
    RoundedWhenLarge,
    /// The replacement overflows or underflows only where the pattern does.
    InRange,
}

impl Agreement {
    /// Compares the sides on a case, and gives the case back if they differ on it.
    pub(super) fn judge(
        self,
        sides: Sides<'_>,
        case: &[Instance],
    ) -> Result<Option<Counterexample>, Obstacle> {
        let built = sides.build(case)?;
        let arithmetic = if self == Self::InRange { Arithmetic::Stored } else { Arithmetic::Fused };
        let results = built.results(arithmetic)?;
        let agrees = match self {
            Self::Exact => results.are_within(0.0),
            Self::Rounded => {
                results.are_within(TIGHT) || is_rounding(sides, case, &built, &results)
            }
            Self::RoundedWhenLarge => {
                results.are_within(TIGHT) || !is_substantial(&built, &results)
            }
            Self::InRange => !leaves_range(&built, &results),
        };
        Ok((!agrees).then(|| Counterexample { agreement: self, case: case.to_vec(), results }))
    }
}

impl Results {
    /// Whether the replacement gives an infinity or a NaN, though the pattern gives neither.
    pub(super) fn only_the_pattern_is_finite(&self) -> bool {
        let is_finite = |side: &[Tensor]| elements(side).all(|x| x.as_f64().is_finite());
        is_finite(&self.matched) && self.replaced.as_ref().is_ok_and(|side| !is_finite(side))
    }

    fn are_within(&self, tolerance: f64) -> bool {
        self.replaced.as_ref().is_ok_and(|replaced| are_within(&self.matched, replaced, tolerance))
    }
}

fn elements(replicated: &[Tensor]) -> impl Iterator<Item = Scalar> {
    replicated.iter().flat_map(Tensor::iter)
}

fn numbers(replicated: &[Tensor]) -> Vec<f64> {
    elements(replicated).map(Scalar::as_f64).collect()
}

/// Whether two values agree within `tolerance` of the largest finite magnitude in the first, or of
/// 1 if that is greater.
fn are_within(expected: &[Tensor], actual: &[Tensor], tolerance: f64) -> bool {
    let magnitudes = elements(expected).map(|x| x.as_f64().abs());
    let allowed = tolerance * magnitudes.filter(|x| x.is_finite()).fold(1.0, f64::max);
    elements(expected).zip(elements(actual)).all(|pair| match pair {
        (Scalar::Float(a), Scalar::Float(b)) if (a - b).abs() <= allowed => true,
        (a, b) => a == b,
    })
}

/// Cancellation can magnify a rounding without limit, so the judge of a difference is the same case
/// in f64.
fn is_rounding(sides: Sides<'_>, case: &[Instance], built: &Built<'_>, results: &Results) -> bool {
    let widened: Vec<_> = case.iter().map(Instance::widened).collect();
    match sides.build(&widened).and_then(|wide| wide.results(Arithmetic::Fused)) {
        Ok(wide) => wide.are_within(TIGHT),
        // The rule takes only the types that it has, so those are computed in f64 instead.
        Err(_) => {
            results.are_within(tolerance(built.ty().dtype))
                || built.results(Arithmetic::Precise).is_ok_and(|it| it.are_within(TIGHT))
        }
    }
}

/// Whether the sides differ in f64 too, on a case where the pattern is accurate without f64.
fn is_substantial(built: &Built<'_>, results: &Results) -> bool {
    built.results(Arithmetic::Precise).is_ok_and(|precise| {
        elements(&results.matched).all(|x| x.as_f64().is_finite())
            && are_within(&precise.matched, &results.matched, LOOSE / 10.0)
            && !precise.are_within(LOOSE)
    })
}

/// Whether some element is right in the pattern, and lost in the replacement for want of exponents.
fn leaves_range(built: &Built<'_>, stored: &Results) -> bool {
    let Ok(replaced) = &stored.replaced else { return false };
    let dtype = Some(built.ty().dtype).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64);
    let matched = numbers(&stored.matched);
    let replaced = numbers(replaced);
    // At either end of the range, one rounding decides whether a result is lost.
    let is_lost = |&at: &usize| {
        let allowed = matched[at].abs() / 2.0 + least_normal(dtype);
        let is_kept = (replaced[at] - matched[at]).abs() <= allowed;
        !is_kept && matched[at].abs() < (1.0 - LOOSE) * largest(dtype)
    };
    let lost: Vec<usize> = (0..matched.len()).filter(is_lost).collect();
    if lost.is_empty() {
        return false;
    }
    let Ok(Results { matched: true_matched, replaced: Ok(true_replaced) }) =
        built.results(Arithmetic::Unbounded)
    else {
        return false;
    };
    let true_matched = numbers(&true_matched);
    let true_replaced = numbers(&true_replaced);
    lost.into_iter().any(|at| {
        let is_right = |x: f64| (x - matched[at]).abs() <= LOOSE * matched[at].abs();
        // A finite result that more exponents don't mend was lost to cancellation, a rounding.
        is_right(true_matched[at]) && (!replaced[at].is_finite() || is_right(true_replaced[at]))
    })
}
