//! Recognising a softmax along the last axis among the steps of a body.
//!
//! It is matched as primitives, so it makes no difference which op it was written with. Casts
//! between f16 and f32 are looked through, since that is how a softmax of f16 is computed.

use tuck_ir::DType;

use crate::primitive::{Binary, Reduction, Unary};
use crate::{KernelStep, Primitive, Work};

/// Which rows of a softmax are zeros, where the formula alone would give NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SoftmaxGuard {
    /// None are.
    Unguarded,
    /// Those in which every score is `-inf`.
    HiddenRows,
    /// All of them, which takes in the rows with a score of `inf` or NaN.
    NanRows,
}

pub(super) struct FoundSoftmax {
    /// The step that it takes.
    pub(super) scores: usize,
    pub(super) guard: SoftmaxGuard,
}

/// The softmax that gives the step `weights`, if there is one.
pub(super) fn find_softmax(steps: &[KernelStep], weights: usize) -> Option<FoundSoftmax> {
    let steps = Steps(steps);
    let unguarded = steps.inside_nan_guard(weights);
    let [powers, divisor] = steps.binary(unguarded.unwrap_or(weights), Binary::Div)?;
    let [shifted] = steps.unary(powers, Unary::Exp)?;
    let [scores, shift] = steps.binary(shifted, Binary::Sub)?;

    let hiding = steps.inside_hidden_row_guard(shift, divisor);
    let [greatest, total] = hiding.unwrap_or([shift, divisor]);
    let scores = steps.before_widening(scores);
    let is_softmax = steps.before_widening(steps.row_reduction(greatest, Reduction::Max)?)
        == scores
        && steps.row_reduction(total, Reduction::Sum)? == powers;

    let guard = match (unguarded, hiding) {
        (Some(_), _) => SoftmaxGuard::NanRows,
        (None, Some(_)) => SoftmaxGuard::HiddenRows,
        (None, None) => SoftmaxGuard::Unguarded,
    };
    is_softmax.then_some(FoundSoftmax { scores, guard })
}

/// Each method gives the operands of a step, if the step has the form that it asks for.
struct Steps<'a>(&'a [KernelStep]);

impl Steps<'_> {
    /// `x`, of `where(is_nan(x), 0, x)`.
    fn inside_nan_guard(&self, step: usize) -> Option<usize> {
        let [condition, unguarded] = self.replacing(step, 0.0)?;
        let [tested] = self.unary(condition, Unary::IsNan)?;
        (self.before_casts(tested) == self.before_casts(unguarded)).then_some(unguarded)
    }

    /// `greatest` and `total`, of `where(c, 0, greatest)` and `where(c, 1, total)`, where `c` is
    /// `equal(greatest, -inf)`.
    fn inside_hidden_row_guard(&self, shift: usize, divisor: usize) -> Option<[usize; 2]> {
        let [condition, greatest] = self.replacing(shift, 0.0)?;
        let [same_condition, total] = self.replacing(divisor, 1.0)?;
        let [tested, bound] = self.binary(condition, Binary::Equal)?;
        let is_guard = same_condition == condition
            && self.before_casts(tested) == self.before_casts(greatest)
            && self.is_literal(bound, f64::NEG_INFINITY);
        is_guard.then_some([greatest, total])
    }

    /// `c` and `x`, of `where(c, literal, x)`.
    fn replacing(&self, step: usize, literal: f64) -> Option<[usize; 2]> {
        let [condition, chosen, other] =
            self.applied(step, |primitive| matches!(primitive, Primitive::Where(_)))?;
        self.is_literal(chosen, literal).then_some([condition, other])
    }

    fn row_reduction(&self, step: usize, by: Reduction) -> Option<usize> {
        let last_axis = self.0[step].ty.rank().checked_sub(1)?;
        let [operand] = self.applied(step, |primitive| match primitive {
            Primitive::Reduce(reduce) => reduce.by == by && reduce.axes == [last_axis],
            _ => false,
        })?;
        Some(operand)
    }

    fn unary(&self, step: usize, op: Unary) -> Option<[usize; 1]> {
        self.applied(step, |primitive| *primitive == Primitive::Unary(op))
    }

    fn binary(&self, step: usize, op: Binary) -> Option<[usize; 2]> {
        self.applied(step, |primitive| *primitive == Primitive::Binary(op))
    }

    fn applied<const N: usize>(
        &self,
        step: usize,
        is_wanted: impl Fn(&Primitive) -> bool,
    ) -> Option<[usize; N]> {
        let step = &self.0[self.before_casts(step)];
        let Work::Apply(primitive) = &step.work else { return None };
        step.operands[..].try_into().ok().filter(|_| is_wanted(primitive))
    }

    fn is_literal(&self, step: usize, wanted: f64) -> bool {
        matches!(self.0[self.before_casts(step)].work, Work::Literal(it) if it.as_f64() == wanted)
    }

    fn before_casts(&self, mut step: usize) -> usize {
        while let Some(source) = self.cast_from(step) {
            step = source;
        }
        step
    }

    /// A cast to f16 may turn a masked score into `-inf`, so it stays a part of the scores.
    fn before_widening(&self, mut step: usize) -> usize {
        while self.0[step].ty.dtype == DType::F32
            && let Some(source) = self.cast_from(step)
        {
            step = source;
        }
        step
    }

    /// What a cast between f16 and f32 takes.
    fn cast_from(&self, step: usize) -> Option<usize> {
        let is_short_float =
            |step: usize| matches!(self.0[step].ty.dtype, DType::F16 | DType::BF16 | DType::F32);
        let Work::Apply(Primitive::Cast(_)) = self.0[step].work else { return None };
        let source = self.0[step].operands[0];
        (is_short_float(step) && is_short_float(source)).then_some(source)
    }
}
