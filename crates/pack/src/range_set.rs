//! Sets of bytes, or of times.

use std::ops::Range;

/// A set of numbers, held as ascending ranges that don't touch.
#[derive(Clone, Default)]
pub(crate) struct RangeSet {
    ranges: Vec<Range<usize>>,
}

impl RangeSet {
    pub(crate) fn ranges(&self) -> &[Range<usize>] {
        &self.ranges
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    /// Adds a range, and says whether any of it was new.
    pub(crate) fn insert(&mut self, added: &Range<usize>) -> bool {
        let first = self.ranges.partition_point(|range| range.end < added.start);
        let touched = self.ranges[first..].iter().take_while(|it| it.start <= added.end).count();
        if touched == 0 {
            self.ranges.insert(first, added.clone());
            return true;
        }

        let last = first + touched - 1;
        let start = added.start.min(self.ranges[first].start);
        let end = added.end.max(self.ranges[last].end);
        let has_grown = self.ranges[first] != (start..end);
        self.ranges[first] = start..end;
        self.ranges.drain(first + 1..last + 1);
        has_grown
    }

    /// Takes away a range, all of which is in the set.
    pub(crate) fn remove(&mut self, removed: &Range<usize>) {
        let position = self.ranges.partition_point(|range| range.end < removed.end);
        let below = self.ranges[position].start..removed.start;
        let above = removed.end..self.ranges[position].end;
        let rest = [below, above].into_iter().filter(|range| !range.is_empty());
        self.ranges.splice(position..=position, rest);
    }
}
