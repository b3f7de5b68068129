//! The exact range of a remainder, such as the padding that fills the last stride of a long signal.
//!
//! A sum of quotients of one dimension has a **period**: adding that to the dimension always changes
//! the sum by the same amount. So its least and greatest values lie in the first period or the last.

use std::ops::RangeInclusive;

use super::arithmetic::gcd;
use super::range::MAX_TRIED_SIZES;
use super::{Extent, Factor};

impl Extent {
    /// The exact range of an extent of one dimension, if it has a short period.
    pub(super) fn range_by_period(&self) -> Option<RangeInclusive<i64>> {
        let [dimension] = &Vec::from_iter(self.dimensions())[..] else { return None };
        let period = self.period()? as usize;
        let sizes = dimension.low..=dimension.high;
        let tried = sizes.clone().take(period).chain(sizes.rev().take(period));
        let values: Vec<i64> = tried.map(|size| self.evaluate(&|_| size)).collect();
        Some(*values.iter().min()?..=*values.iter().max()?)
    }

    fn period(&self) -> Option<i64> {
        let mut period: i64 = 1;
        for term in &self.terms {
            let own = match &term.factors[..] {
                [] | [Factor::Dimension(_)] => 1,
                [Factor::Quotient { dividend, divisor }] => {
                    dividend.period()?.checked_mul(*divisor)?
                }
                _ => return None,
            };
            period = period.checked_mul(own / gcd(period, own))?;
        }
        (period <= MAX_TRIED_SIZES as i64).then_some(period)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dimension, Extent};

    #[test]
    fn a_remainder_of_a_long_signal_has_its_exact_range() {
        let n = Extent::from(Dimension { name: "n".into(), low: 5, high: 480_000 });
        assert_eq!((&n - &(&n.floor_div(160) * 160)).range(), 0..=159);
        assert_eq!((&n - &n.floor_div(2)).range(), 3..=240_000);
    }
}
