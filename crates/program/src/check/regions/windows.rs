//! Whether the windows of a piece fall on the elements that they fall on in its whole.

use std::ops::Range;

/// The taps of a sliding window, along one axis of an operand.
#[derive(Clone, Copy)]
pub(super) struct AxisTaps {
    pub(super) axis: usize,
    stride: i64,
    /// From the first tap to just past the last.
    span: i64,
}

/// An attribute of a whole op, and what a piece has for it.
#[derive(Clone, Copy)]
pub(super) struct WholeAndLocal {
    pub(super) whole: i64,
    pub(super) local: i64,
}

impl AxisTaps {
    /// The window of a conv or a pool, whose lists start at axis 2.
    pub(super) fn new(axis: usize, taps: &[usize], strides: &[usize], dilations: &[usize]) -> Self {
        let entry = axis - 2;
        let span = (taps[entry] - 1) * dilations[entry] + 1;
        Self { axis, stride: strides[entry] as i64, span: span as i64 }
    }

    /// A window of one element, which is how a pad reads.
    pub(super) fn single(axis: usize) -> Self {
        Self { axis, stride: 1, span: 1 }
    }

    /// Whether a piece that gives `results` from `read`, of an axis of this `extent`, sees the same
    /// elements and the same padding as the whole does.
    pub(super) fn slides_alike(
        self,
        results: &Range<usize>,
        read: &Range<usize>,
        extent: usize,
        before: WholeAndLocal,
        after: WholeAndLocal,
    ) -> bool {
        // Positions count from the whole operand's first element.
        let first = results.start as i64 * self.stride - before.whole;
        let end = (results.end as i64 - 1) * self.stride - before.whole + self.span;
        let needed = first.max(0)..end.min(extent as i64);
        if needed.is_empty() && read.is_empty() {
            return true;
        }
        // A last window may overhang the padding, which a mean doesn't count.
        let padded_end = end.min(extent as i64 + after.whole);
        read.start as i64 - before.local == first
            && end.min(read.end as i64 + after.local) == padded_end
            && covers(read, &needed)
    }

    /// The same for a transposed conv, in which each element that is read spreads over a window of
    /// the result, and `crop` is what is dropped from the start of that.
    pub(super) fn spreads_alike(
        self,
        results: &Range<usize>,
        read: &Range<usize>,
        extent: usize,
        crop: WholeAndLocal,
    ) -> bool {
        // Positions count from the start of the whole result, before it is cropped.
        let first = results.start as i64 + crop.whole;
        let last = results.end as i64 - 1 + crop.whole;
        let first_source = (first - self.span).div_euclid(self.stride) + 1;
        let last_source = last.div_euclid(self.stride);
        let needed = first_source.max(0)..(last_source + 1).min(extent as i64);
        read.start as i64 * self.stride + crop.local == first && covers(read, &needed)
    }
}

fn covers(read: &Range<usize>, needed: &Range<i64>) -> bool {
    needed.is_empty() || read.start as i64 <= needed.start && needed.end <= read.end as i64
}
