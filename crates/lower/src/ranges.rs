//! Ranges of bytes, elements or time.

use std::ops::Range;

/// Whether two ranges have something in common. An empty range has nothing.
pub(crate) fn intersect(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}

/// The smallest range that contains both.
pub(crate) fn hull<T: Ord>(a: Range<T>, b: Range<T>) -> Range<T> {
    a.start.min(b.start)..a.end.max(b.end)
}
