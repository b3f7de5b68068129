//! Asking for memory ahead of its use, a little at a time while some arithmetic runs.
//!
//! A processor can wait for only a dozen cache lines at once. So a burst of requests would stall
//! it, just as the reads themselves would.
//!
//! Each kind of inner loop has its own pace, and few registers to spare for keeping it. So there is
//! one prefetcher for turns of many terms, one for single terms, and one for quads of bytes.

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

/// Asks for the cache lines of a patch with contiguous rows, one at a time, while the arithmetic
/// runs.
pub(super) struct LinePrefetcher {
    lines_left: usize,
    next: *const f32,
    row_end: *const f32,
    /// The elements of a row, in whole lines.
    row_length: usize,
    row_stride: isize,
}

impl LinePrefetcher {
    #[inline(always)]
    pub(super) fn new(patch: &Patch) -> Self {
        // A row that is not aligned reaches into one more line.
        let lines_per_row = patch.cols.div_ceil(CACHE_LINE) + 1;
        let row_length = lines_per_row * CACHE_LINE;
        let start = patch.row(0);
        Self {
            lines_left: patch.rows * lines_per_row,
            next: start,
            row_end: start.wrapping_add(row_length),
            row_length,
            row_stride: patch.row_stride,
        }
    }

    #[inline(always)]
    pub(super) unsafe fn fetch_line<V: Vector>(&mut self) {
        if self.lines_left > 0 {
            V::prefetch(self.next);
            self.lines_left -= 1;
            self.next = self.next.wrapping_add(CACHE_LINE);
            if self.next == self.row_end {
                cold_path();
                self.row_end = self.row_end.wrapping_offset(self.row_stride);
                self.next = self.row_end.wrapping_sub(self.row_length);
            }
        }
    }
}

/// Marks a branch as rare. Rust 1.94, which builds the Arm tests, has no `std::hint::cold_path`.
#[cold]
#[inline(always)]
fn cold_path() {}

/// Asks for some rows of bytes, a little at each quad, at a pace that ends with their arithmetic.
#[derive(Clone, Copy)]
pub(super) struct QuadPrefetcher {
    start: *const u8,
    row_stride: isize,
    /// How many bytes further each round over the rows lies.
    step: usize,
    requests: usize,
}

impl QuadPrefetcher {
    /// It starts at this row of the patch.
    #[inline(always)]
    pub(super) fn new(patch: &Patch, row: usize, step: usize) -> Self {
        Self { start: patch.at(row, 0).address, row_stride: patch.row_stride, step, requests: 0 }
    }

    #[inline(always)]
    pub(super) unsafe fn fetch<V: Vector, const ROWS: usize>(&mut self) {
        let row = self.start.wrapping_offset((self.requests % ROWS) as isize * self.row_stride);
        V::prefetch(row.wrapping_add(self.requests / ROWS * self.step).cast());
        self.requests += 1;
    }
}
