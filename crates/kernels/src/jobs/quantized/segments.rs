//! Cutting the outputs of a tile into the segments that one vector computes.

use std::mem::MaybeUninit;
use std::ops::Range;

use crate::simd::Segment;

/// The most outputs of a tile.
pub(super) const MAX_OUTPUTS: usize = 1024;

/// The segments of a tile, whose results go to blocks of columns.
pub(super) struct SegmentList {
    /// Only the first `count` have been written.
    segments: [MaybeUninit<Segment>; MAX_OUTPUTS],
    count: usize,
    /// The most outputs of a segment.
    lanes: usize,
    block_cols: usize,
    block_stride: usize,
    /// The column after the last block that has a segment.
    block_end: usize,
    /// How much further than its column a result in that block lies.
    block_shift: usize,
}

impl SegmentList {
    #[inline(always)]
    pub(super) fn new(lanes: usize, block_cols: usize, block_stride: usize) -> Self {
        Self {
            segments: [const { MaybeUninit::uninit() }; _],
            count: 0,
            lanes,
            block_cols,
            block_stride,
            block_end: block_cols,
            block_shift: 0,
        }
    }

    /// The list for results that lie side by side.
    #[inline(always)]
    pub(super) fn contiguous(lanes: usize) -> Self {
        Self::new(lanes, MAX_OUTPUTS, MAX_OUTPUTS)
    }

    /// Adds the next columns, whose bytes are adjacent and start at `from`.
    #[inline]
    pub(super) fn push_run(&mut self, from: usize, cols: Range<usize>) {
        let mut col = cols.start;
        while col < cols.end {
            if col == self.block_end {
                self.block_end += self.block_cols;
                self.block_shift += self.block_stride - self.block_cols;
            }
            let from = (from + col - cols.start) as u32;
            self.segments[self.count].write(Segment { from, to: (col + self.block_shift) as u32 });
            self.count += 1;
            col = (col + self.lanes).min(cols.end).min(self.block_end);
        }
    }

    pub(super) fn as_slice(&self) -> &[Segment] {
        // SAFETY: `push_run` has written these.
        unsafe { self.segments[..self.count].assume_init_ref() }
    }
}
