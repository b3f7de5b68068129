//! Extents that are clamped: the lesser or the greater of two, and the parts of a cut axis.

use std::ops::Range;
use std::sync::Arc;

use super::{Extent, Factor};

impl Extent {
    /// The value brought within `0..=most`. It must be [monotone](Extent::is_monotone), or else lie
    /// wholly below, within or above that range.
    fn clamped(&self, most: i64) -> Option<Self> {
        let range = self.range();
        let most = most.min(*range.end()).max(0);
        if *range.start() >= most || most == 0 {
            return Some(most.into());
        }
        // Two clamps are one, unless something is added in between. For k >= 0,
        // clamp(clamp(x, 0, a) - k, 0, b) is clamp(x - k, 0, min(b, a - k)).
        // This comes first, so that a part of a part is written as that part of the whole is.
        let lowered_by = -self.constant_term();
        if lowered_by >= 0
            && let Some(Factor::Clamped { value, most: first }) = (self + lowered_by).as_factor()
        {
            return (&**value - lowered_by).clamped(most.min(first - lowered_by));
        }
        if *range.start() >= 0 && *range.end() <= most {
            return Some(self.clone());
        }
        let factor = Factor::Clamped { value: Arc::new(self.clone()), most };
        self.is_monotone().then(|| Self::of_factor(factor))
    }

    /// The greater of two extents, if an extent can say that.
    pub fn greater(&self, other: &Self) -> Option<Self> {
        // max(a, b) is a + max(b - a, 0), in whichever order makes that difference monotone.
        let raised = |base: &Self, by: &Self| Some(base + &(by - base).clamped(i64::MAX)?);
        raised(other, self).or_else(|| raised(self, other))
    }

    /// The lesser of two extents, if an extent can say that.
    pub fn lesser(&self, other: &Self) -> Option<Self> {
        for (value, limit) in [(self, other), (other, self)] {
            if value.is_at_most(limit) {
                return Some(value.clone());
            }
        }
        let capped = |value: &Self, limit: &Self| {
            // A clamp also raises what is negative, so the value is lifted clear of 0 meanwhile.
            let lift = value.least().min(0).saturating_neg();
            let lifted_limit = limit.constant()?.checked_add(lift)?;
            Some(&(value + lift).clamped(lifted_limit)? - lift)
        };
        capped(self, other).or_else(|| capped(other, self))
    }

    /// How many of the indices in `range` an axis of this extent has.
    pub fn part(&self, range: &Range<usize>) -> Option<Self> {
        (self - range.start as i64).clamped(range.len() as i64)
    }

    /// The extent whose [parts](Extent::part) these are, one after another from index 0.
    ///
    /// A part then has elements only where those before it are full, so each starts at the same
    /// index at every size.
    pub fn of_parts(parts: &[Self]) -> Option<Self> {
        let lengths = parts.iter().map(|part| usize::try_from(part.at_bound()).ok());
        let mut ranges: Vec<Range<usize>> = Vec::with_capacity(parts.len());
        for length in lengths {
            let start = ranges.last().map_or(0, |range| range.end);
            ranges.push(start..start + length?);
        }
        let total = ranges.last()?.end;
        let Some(first_bounded) = parts.iter().position(Self::is_bounded) else {
            return Some(total.into());
        };

        // The first part that isn't always full shows what the whole is.
        let part = &parts[first_bounded];
        let start = ranges[first_bounded].start as i64;
        let unclamped = match part.as_factor() {
            Some(Factor::Clamped { value, .. }) => value,
            _ => part,
        };
        let whole = (unclamped + start).part(&(0..total))?;
        let is_part = |(part, range): (&Self, _)| whole.part(range).as_ref() == Some(part);
        parts.iter().zip(&ranges).all(is_part).then_some(whole)
    }
}

#[cfg(test)]
mod tests {
    use crate::{Dimension, Extent};

    #[test]
    fn parts_join_to_their_whole_only_in_order() {
        let n = Extent::from(Dimension { name: "n".into(), low: 1, high: 100 });
        let parts = [0..1, 1..40, 40..99, 99..100].map(|range| n.part(&range).unwrap());
        assert_eq!(Extent::of_parts(&parts), Some(n.clone()));
        assert_eq!(Extent::of_parts(&parts[1..3]), n.part(&(1..99)));
        assert_eq!(Extent::of_parts(&[parts[2].clone(), parts[1].clone()]), None);
        assert_eq!(Extent::of_parts(&[n.clone(), n]), None);
    }

    #[test]
    fn a_part_of_a_part_joins_the_next_part_of_the_whole() {
        let n = Extent::from(Dimension { name: "n".into(), low: 4, high: 60 });
        let inner = n.part(&(0..7)).unwrap().part(&(4..7)).unwrap();
        assert_eq!(Extent::of_parts(&[inner, n.part(&(7..8)).unwrap()]), n.part(&(4..8)));
    }
}
