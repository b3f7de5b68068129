//! Cutting and moving ranges of indices.

use std::ops::Range;

/// A range in parts of at most `size`. An empty range has one part, so that an empty sum still has
/// a result.
#[inline(always)]
pub(crate) fn chunks(range: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let chunk = move |start: usize| start..range.end.min(start + size);
    let next = move |last: &Range<usize>| {
        if last.end < range.end { Some(chunk(last.end)) } else { None }
    };
    std::iter::successors(Some(chunk(range.start)), next)
}

/// The range, moved along by `by`.
#[inline(always)]
pub(crate) fn shifted(range: &Range<usize>, by: usize) -> Range<usize> {
    range.start + by..range.end + by
}

/// A size that cuts `length` into about equal parts of at most `max`, rounded up to a multiple of
/// `grain`.
pub(crate) fn even_part(length: usize, max: usize, grain: usize) -> usize {
    let parts = length.div_ceil(max).max(1);
    length.div_ceil(parts).max(1).next_multiple_of(grain)
}

/// A part of a range, counted from its start.
#[inline(always)]
pub(crate) fn within(part: &Range<usize>, whole: &Range<usize>) -> Range<usize> {
    part.start - whole.start..part.end - whole.start
}
