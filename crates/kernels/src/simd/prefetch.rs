//! Asking for memory ahead of its use, a little at a time while some arithmetic runs.
//!
//! A processor can wait for only a dozen cache lines at once. So a burst of requests would stall
//! it, just as the reads themselves would.

use super::vector::Vector;
use crate::patch::Patch;

/// The elements of f32 in a cache line.
pub(super) const CACHE_LINE: usize = 16;
/// About how many requests can be under way.
const MAX_LINES_PER_TURN: usize = 12;

/// Goes through the cache lines of some patches with contiguous rows.
pub(super) struct Prefetcher<'a> {
    /// The first is the one that is being fetched.
    patches: &'a [Patch],
    /// The next row of that patch.
    row: usize,
    /// What is left of the row before.
    next: *const f32,
    row_end: *const f32,
    lines_per_turn: usize,
}

impl<'a> Prefetcher<'a> {
    /// It spreads the patches over about this many turns.
    #[inline(always)]
    pub(super) fn new(patches: &'a [Patch], turns: usize) -> Self {
        // A row that is not aligned reaches into one more line.
        let lines_of = |patch: &Patch| patch.rows * (patch.cols.div_ceil(CACHE_LINE) + 1);
        let lines: usize = patches.iter().map(lines_of).sum();
        let lines_per_turn = lines.div_ceil(turns.max(1)).min(MAX_LINES_PER_TURN);
        let nowhere = std::ptr::null();
        Self { patches, row: 0, next: nowhere, row_end: nowhere, lines_per_turn }
    }

    #[inline(always)]
    pub(super) unsafe fn take_turn<V: Vector>(&mut self) {
        let mut lines = self.lines_per_turn;
        while lines > 0 {
            if self.next >= self.row_end && !self.start_row() {
                self.lines_per_turn = 0;
                return;
            }
            let mut next = self.next;
            while lines > 0 && next < self.row_end {
                V::prefetch(next);
                next = next.wrapping_add(CACHE_LINE);
                lines -= 1;
            }
            self.next = next;
        }
    }

    /// Goes on to the next row, and gives whether there was one.
    #[inline(always)]
    fn start_row(&mut self) -> bool {
        while let [patch, later @ ..] = self.patches {
            if self.row < patch.rows {
                let start = patch.row(self.row).cast_const();
                // Back to the start of its cache line, so that the row's last line is reached too.
                self.next = start.map_addr(|address| address & !(4 * CACHE_LINE - 1));
                self.row_end = start.wrapping_add(patch.cols);
                self.row += 1;
                return true;
            }
            self.patches = later;
            self.row = 0;
        }
        false
    }
}
