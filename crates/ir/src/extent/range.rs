//! The least and the greatest that an extent can be, and the comparisons that follow from those.
//!
//! A range may be wider than the truth, but never narrower. So a comparison may have no answer, but
//! never has a wrong one.

use std::ops::RangeInclusive;

use super::{Extent, Factor, Term};
use crate::Sizes;

/// The most choices of sizes that are tried one by one to find an exact range.
pub(super) const MAX_TRIED_SIZES: usize = 1 << 13;

impl Extent {
    /// Whether it is plain from its form that it never shrinks as a dimension grows.
    pub fn is_monotone(&self) -> bool {
        self.terms.iter().all(|term| term.coefficient > 0 || term.factors.is_empty())
    }

    /// A range that holds its value at every size. It is exact if the extent is monotone, or has few
    /// choices of sizes.
    pub fn range(&self) -> RangeInclusive<i64> {
        if self.is_monotone() {
            return self.lower_bound()..=self.at_bound();
        }
        if let Some(exact) = self.range_by_trying() {
            return exact;
        }
        self.lower_bound()..=(-self).lower_bound().saturating_neg()
    }

    /// The better of two numbers that it is never below.
    pub(super) fn lower_bound(&self) -> i64 {
        let least_of = |term: &Term| {
            term.evaluate(&|dimension| dimension.low)
                .min(term.evaluate(&|dimension| dimension.high))
        };
        let by_terms = self.terms.iter().map(least_of).fold(0, i64::saturating_add);
        if self.is_monotone() {
            return by_terms;
        }
        self.relaxed_bound().map_or(by_terms, |relaxed| relaxed.max(by_terms))
    }

    /// A lower bound from putting, in the place of a quotient or a clamp, something linear that it
    /// never passes. That lets terms cancel. Each level of this recursion removes one such factor.
    fn relaxed_bound(&self) -> Option<i64> {
        let is_relaxable =
            |term: &&Term| matches!(&term.factors[..], [only] if only.inner().is_some());
        let term = self.terms.iter().find(is_relaxable)?;
        let others = self - &Self::sum_of([term.clone()]);
        let is_subtracted = term.coefficient < 0;

        // The factor is replaced by `stand_in / scale`.
        let (stand_in, scale) = match &term.factors[0] {
            Factor::Quotient { dividend, divisor } if is_subtracted => {
                (Self::clone(dividend), *divisor)
            }
            Factor::Quotient { dividend, divisor } => (&**dividend - (divisor - 1), *divisor),
            // A clamp raises or lowers its value by no more than it does at an end of its range.
            Factor::Clamped { value, .. } if is_subtracted => (&**value - value.least().min(0), 1),
            Factor::Clamped { value, most } => (&**value - (value.at_bound() - most), 1),
            Factor::Dimension(_) => return None,
        };
        let scaled = [&others * scale, &stand_in * term.coefficient];
        if scaled.iter().any(Self::is_too_large) {
            return None;
        }
        let least = scaled.iter().sum::<Self>().lower_bound();
        // The extent is whole, so the bound may be rounded up.
        Some(least.saturating_add(scale - 1).div_euclid(scale))
    }

    /// The range of an extent whose terms may cancel, as they do in `n - int(n / 2)`.
    fn range_by_trying(&self) -> Option<RangeInclusive<i64>> {
        let is_linear = |term: &Term| matches!(term.factors[..], [] | [Factor::Dimension(_)]);
        if self.terms.iter().all(is_linear) {
            return None;
        }
        if let Some(range) = self.range_by_period() {
            return Some(range);
        }
        let dimensions = Vec::from_iter(self.dimensions());
        let values = Sizes::every(&dimensions, MAX_TRIED_SIZES)?.map(|sizes| self.at(&sizes));
        let values: Vec<_> = values.collect();
        Some(*values.iter().min()?..=*values.iter().max()?)
    }

    /// A number that it is never below.
    pub fn least(&self) -> i64 {
        *self.range().start()
    }

    /// Whether it is known to be at most `other` at every size.
    pub fn is_at_most(&self, other: &Self) -> bool {
        (other - self).least() >= 0
    }

    /// Whether it is less than `other` at every size, or at none. There is no answer if that
    /// depends on the sizes, or is not known.
    pub fn is_less_than(&self, other: &Self) -> Option<bool> {
        let difference = (other - self).range();
        if *difference.start() > 0 {
            return Some(true);
        }
        (*difference.end() <= 0).then_some(false)
    }

    /// Whether it equals `other` at every size, or at none. There is no answer if that depends on
    /// the sizes, or is not known.
    pub fn equals(&self, other: &Self) -> Option<bool> {
        let difference = (self - other).range();
        if difference == (0..=0) {
            return Some(true);
        }
        (!difference.contains(&0)).then_some(false)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dimension, Extent};

    #[test]
    fn a_length_that_is_rounded_up_to_even_is_its_own_whole_part() {
        let n = Extent::from(Dimension { name: "n".into(), low: 1, high: 20 });
        let even = &(&n + 1).floor_div(2) * 2;
        assert_eq!(even.range(), 2..=20);
        assert_eq!(even.part(&(0..20)), Some(even));
    }

    #[test]
    fn terms_cancel_over_a_range_too_long_to_try() {
        let n = Extent::from(Dimension { name: "n".into(), low: 1, high: 1 << 30 });
        let first_five = n.part(&(0..5)).unwrap();
        assert!(first_five.is_at_most(&n) && n.floor_div(2).is_at_most(&n));
        assert!(n.is_at_most(&(&(&n + 1).floor_div(2) * 2)));
        assert!(!n.is_at_most(&first_five) && !n.is_at_most(&(&n.floor_div(2) * 2)));
    }
}
