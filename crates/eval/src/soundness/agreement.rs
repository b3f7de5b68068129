//! What it means for the two sides of a rule to agree.
//!
//! A rule that admits to rounding may give slightly different floats, but no tolerance separates
//! rounding from a wrong rule. So a difference is tried again in a wider arithmetic: one that
//! vanishes there was rounding.

use tuck_ir::{DType, Scalar, Tensor};

use super::arithmetic::Arithmetic;
use super::instance::Instance;
use super::sides::{Obstacle, Results, SideGraphs, Sides};
use crate::compare::tolerance;
use crate::float::{largest, least_normal};

/// What f64 results may differ by. It leaves room for constants that were written to an f32's
/// precision.
const TIGHT: f64 = 1e-5;
/// A relative difference that rounding doesn't explain, unless terms have cancelled.
const LOOSE: f64 = 1e-2;
/// The greatest magnitude of a float that counts as near zero.
const NEAR_ZERO: f64 = 1e-3;
/// The most that a sum in f64 leaves of terms that cancel, as a share of the largest operand.
const RESIDUE: f64 = 1e-12;

/// How closely two sides must agree.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Agreement {
    /// In every element, where all NaNs are equal and so are the two zeros.
    Exact,
    /// Within a tolerance.
    Rounded,
    /// Within a tolerance on large operands too, wherever the pattern itself is accurate on them.
    RoundedWhenLarge,
    /// The replacement overflows or underflows only where the pattern does.
    InRange,
}

impl Agreement {
    /// Evaluates both sides on a case, and gives their results if they disagree.
    pub(super) fn disagreement(
        self,
        sides: Sides<'_>,
        case: &[Instance],
    ) -> Result<Option<Results>, Obstacle> {
        let graphs = sides.build(case)?;
        let arithmetic = if self == Self::InRange { Arithmetic::Stored } else { Arithmetic::Fused };
        let results = graphs.results(arithmetic)?;
        let agrees = match self {
            _ if sides.rule.steps > 0 && graphs.ty().dtype.is_integer() => {
                results.are_within_steps(sides.rule.steps)
            }
            Self::Exact => results.are_within(0.0),
            Self::Rounded => {
                results.are_within(TIGHT) || is_rounding(sides, case, &graphs, &results)
            }
            Self::RoundedWhenLarge => {
                results.are_within(TIGHT) || !is_substantial(&graphs, &results)
            }
            Self::InRange => {
                !leaves_range(&graphs, &results) && !vanishes_near_zero(case, &graphs, &results)
            }
        };
        Ok(if agrees { None } else { Some(results) })
    }
}

impl Results {
    /// Whether the replacement gives an infinity or a NaN, though the pattern gives neither.
    pub(super) fn only_the_pattern_is_finite(&self) -> bool {
        let is_finite = |side: &[Tensor]| elements(side).all(|x| x.as_f64().is_finite());
        is_finite(&self.matched) && self.replaced.as_ref().is_ok_and(|side| !is_finite(side))
    }

    fn are_within_steps(&self, steps: u32) -> bool {
        let is_near = |(a, b): (Scalar, Scalar)| a.as_int().abs_diff(b.as_int()) <= steps.into();
        let Ok(replaced) = &self.replaced else { return false };
        elements(&self.matched).zip(elements(replaced)).all(is_near)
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

/// Whether a difference is only rounding. Cancellation can magnify a rounding without limit, so
/// the test is whether the sides agree on the same case in f64.
fn is_rounding(
    sides: Sides<'_>,
    case: &[Instance],
    graphs: &SideGraphs<'_>,
    results: &Results,
) -> bool {
    let widened: Vec<_> = case.iter().map(Instance::widened).collect();
    match sides.build(&widened).and_then(|wide| wide.results(Arithmetic::Fused)) {
        Ok(wide) => wide.are_within(TIGHT),
        // The rule doesn't apply to f64 operands, so keep the types and widen the arithmetic.
        Err(_) => {
            results.are_within(tolerance(graphs.ty().dtype))
                || graphs.results(Arithmetic::Precise).is_ok_and(|it| it.are_within(TIGHT))
        }
    }
}

/// Whether the sides differ in f64 too, on a case where the pattern is accurate without f64.
fn is_substantial(graphs: &SideGraphs<'_>, results: &Results) -> bool {
    let Ok(precise) = graphs.results(Arithmetic::Precise) else { return false };
    let is_pattern_accurate = elements(&results.matched).all(|x| x.as_f64().is_finite())
        && are_within(&precise.matched, &results.matched, LOOSE / 10.0);
    is_pattern_accurate && !precise.are_within(LOOSE)
}

/// Whether the replacement loses an element to overflow or underflow that the pattern gets right.
fn leaves_range(graphs: &SideGraphs<'_>, stored: &Results) -> bool {
    let Ok(replaced) = &stored.replaced else { return false };
    let dtype = if graphs.ty().dtype.is_float() { graphs.ty().dtype } else { DType::F64 };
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

    let Ok(unbounded) = graphs.results(Arithmetic::Unbounded) else { return false };
    let Ok(true_replaced) = &unbounded.replaced else { return false };
    let true_matched = numbers(&unbounded.matched);
    let true_replaced = numbers(true_replaced);
    // The evaluator sums in f64, and so gets results that a machine would lose to overflow.
    let Ok(any_order) = graphs.results(Arithmetic::AnyOrder) else { return false };
    let sure_matched = numbers(&any_order.matched);
    lost.into_iter().filter(|&at| !sure_matched[at].is_nan()).any(|at| {
        let is_right = |x: f64| (x - matched[at]).abs() <= LOOSE * matched[at].abs();
        // If more exponents don't mend a finite result, cancellation lost it, which is rounding.
        is_right(true_matched[at]) && (!replaced[at].is_finite() || is_right(true_replaced[at]))
    })
}

/// Whether, on operands near zero, the replacement gives 0 for an element that the pattern gets
/// right. `exp(x) - 1` does so in place of `expm1(x)`, however many exponents it has.
///
/// Larger operands don't count, since they may swallow a small term in one order of a sum and not
/// in another.
fn vanishes_near_zero(case: &[Instance], graphs: &SideGraphs<'_>, stored: &Results) -> bool {
    let Ok(replaced) = &stored.replaced else { return false };
    let dtype = graphs.ty().dtype;
    let largest_operand = case.iter().map(largest_float).fold(0.0, f64::max);
    // Nothing wider could tell an f64 result from the residue of terms that have cancelled.
    if !matches!(dtype, DType::F16 | DType::BF16 | DType::F32) || largest_operand > NEAR_ZERO {
        return false;
    }
    let matched = numbers(&stored.matched);
    let replaced = numbers(replaced);
    // Reductions sum in f64 in every arithmetic, so their residue would look accurate below.
    let negligible = (RESIDUE * largest_operand).max(2.0 * least_normal(dtype));
    let has_vanished = |&at: &usize| replaced[at] == 0.0 && matched[at].abs() > negligible;
    let vanished: Vec<usize> = (0..matched.len()).filter(has_vanished).collect();
    if vanished.is_empty() {
        return false;
    }

    let Ok(precise) = graphs.results(Arithmetic::Precise) else { return false };
    let true_matched = numbers(&precise.matched);
    let is_right =
        |at: usize| (matched[at] - true_matched[at]).abs() <= LOOSE * true_matched[at].abs();
    vanished.into_iter().any(is_right)
}

/// The greatest magnitude among the floats of an instance.
fn largest_float(instance: &Instance) -> f64 {
    let tensors = instance.operands().map(|operand| &operand.tensor);
    let floats = tensors.filter(|tensor| tensor.ty().dtype.is_float());
    floats.flat_map(Tensor::iter).map(|x| x.as_f64().abs()).fold(0.0, f64::max)
}
