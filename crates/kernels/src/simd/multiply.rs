//! Matrix products on patches of f32.
//!
//! The left operand has contiguous rows, and needs no packing. The sums are scratch, with rows
//! padded to whole vectors. Each product starts from zero and is added to the sums at its end,
//! which keeps long sums accurate.

use super::vector::{Vector, bits};
use crate::patch::Patch;

/// Products are fastest on multiples of this many rows.
pub(crate) const STRIP_ROWS: usize = 8;
/// Products are fastest on multiples of this many columns.
pub(crate) const STRIP_COLS: usize = 48;

/// The elements of a cache line.
const LINE: usize = 16;

/// Asks for the cache lines of a patch with contiguous rows, one at a time, while the arithmetic
/// runs.
struct Prefetcher {
    /// The lines that are yet to be asked for.
    left: usize,
    next: *const f32,
    row_end: *const f32,
    row_length: usize,
    row_stride: isize,
}

impl Prefetcher {
    #[inline(always)]
    fn new(patch: &Patch) -> Self {
        // A row that is not aligned reaches into one more line.
        let (lines, next) = (patch.cols.div_ceil(LINE) + 1, patch.row(0));
        let row_end = next.wrapping_add(lines * LINE);
        Self {
            left: patch.rows * lines,
            next,
            row_end,
            row_length: lines * LINE,
            row_stride: patch.row_stride,
        }
    }

    #[inline(always)]
    unsafe fn step<V: Vector>(&mut self) {
        if self.left > 0 {
            V::prefetch(self.next);
            (self.left, self.next) = (self.left - 1, self.next.wrapping_add(LINE));
            if self.next == self.row_end {
                std::hint::cold_path();
                self.row_end = self.row_end.wrapping_offset(self.row_stride);
                self.next = self.row_end.wrapping_sub(self.row_length);
            }
        }
    }
}

/// One multiplication in progress.
struct Factors {
    left: Patch,
    right: Patch,
    sums: Patch,
    resumes: bool,
    ahead: Prefetcher,
}

/// Sets the sums to `left × right`, or adds that if it `resumes`, and fetches `ahead` into the
/// cache meanwhile.
///
/// The right operand has contiguous rows. Each element of the left is broadcast against one of
/// them.
#[inline(always)]
pub(super) unsafe fn outer_products<V: Vector>(
    left: &Patch,
    right: &Patch,
    sums: &Patch,
    resumes: bool,
    ahead: &Patch,
) {
    let ahead = Prefetcher::new(ahead);
    let (mut factors, mut col) =
        (Factors { left: *left, right: *right, sums: *sums, resumes, ahead }, 0);
    while col < sums.cols {
        // Two blocks of two vectors are faster than one of three and one of one.
        let width = match (sums.cols - col).div_ceil(V::LANES) {
            4 => 2,
            vectors => vectors.min(3),
        };
        // The rows are the inner loop, so that all but the first find these columns in the first
        // cache.
        let mut row = 0;
        while row < sums.rows {
            row += match sums.rows - row {
                8.. if V::HAS_MANY_REGISTERS => outer_rows::<V, 8>(&mut factors, row, col, width),
                4.. => outer_rows::<V, 4>(&mut factors, row, col, width),
                _ => outer_rows::<V, 1>(&mut factors, row, col, width),
            };
        }
        col += width * V::LANES;
    }
}

#[inline(always)]
unsafe fn outer_rows<V: Vector, const ROWS: usize>(
    factors: &mut Factors,
    row: usize,
    col: usize,
    width: usize,
) -> usize {
    match width {
        1 => outer_block::<V, ROWS, 1, true>(factors, row, col),
        2 => outer_block::<V, ROWS, 2, true>(factors, row, col),
        _ if col + 3 * V::LANES > factors.sums.cols => {
            outer_block::<V, ROWS, 3, true>(factors, row, col)
        }
        _ => outer_block::<V, ROWS, 3, false>(factors, row, col),
    }
    ROWS
}

/// The sums of `ROWS` rows and `WIDTH` vectors, all in registers. It may end within a vector if it
/// is `MASKED`.
#[inline(always)]
unsafe fn outer_block<V: Vector, const ROWS: usize, const WIDTH: usize, const MASKED: bool>(
    factors: &mut Factors,
    row: usize,
    col: usize,
) {
    let Factors { left, right, sums, resumes, .. } = *factors;
    let lanes = bits(0..V::LANES.min(sums.cols - col - (WIDTH - 1) * V::LANES));
    let mut totals = [[V::zero(); WIDTH]; ROWS];
    let mut lefts = [left.row(row); ROWS];
    // Hiding how the rows are spaced makes the compiler keep a register for each, and not add up
    // strides.
    unrolled!(m < ROWS => { lefts[m] = left.row(row + m) });
    let (lefts, mut from_right) = (std::hint::black_box(lefts), right.row(0).wrapping_add(col));
    for term in 0..left.cols {
        factors.ahead.step::<V>();
        let mut line = [V::zero(); WIDTH];
        unrolled!(n < WIDTH => {
            let from = from_right.add(n * V::LANES);
            line[n] = if MASKED && n + 1 == WIDTH { V::load_some(from, lanes, V::zero()) } else { V::load(from) };
        });
        unrolled!(m < ROWS => {
            let factor = V::splat(lefts[m].add(term).read_unaligned());
            unrolled!(n < WIDTH => { totals[m][n] = factor.add_product(line[n], totals[m][n]) });
        });
        from_right = from_right.wrapping_offset(right.row_stride);
    }
    unrolled!(m < ROWS => {
        unrolled!(n < WIDTH => {
            let to = sums.row(row + m).add(col + n * V::LANES);
            if resumes { totals[m][n].add(V::load(to)) } else { totals[m][n] }.store(to);
        });
    });
}

/// As [`outer_products`], for a right operand with contiguous columns. No lane is idle, however few
/// they are.
#[inline(always)]
pub(super) unsafe fn dot_products<V: Vector>(
    left: &Patch,
    right: &Patch,
    sums: &Patch,
    resumes: bool,
    ahead: &Patch,
) {
    let ahead = Prefetcher::new(ahead);
    let (mut factors, mut col) =
        (Factors { left: *left, right: right.transposed(), sums: *sums, resumes, ahead }, 0);
    while col < sums.cols {
        col += match sums.cols - col {
            4.. if V::HAS_MANY_REGISTERS => dot_cols::<V, 4>(&mut factors, col),
            3.. => dot_cols::<V, 3>(&mut factors, col),
            _ => dot_cols::<V, 1>(&mut factors, col),
        };
    }
}

#[inline(always)]
unsafe fn dot_cols<V: Vector, const COLS: usize>(factors: &mut Factors, col: usize) -> usize {
    let whole = factors.sums.rows / 4 * 4;
    for row in (0..whole).step_by(4) {
        dot_block::<V, 4, COLS>(factors, row, col);
    }
    for row in whole..factors.sums.rows {
        dot_block::<V, 1, COLS>(factors, row, col);
    }
    COLS
}

#[inline(always)]
unsafe fn dot_block<V: Vector, const ROWS: usize, const COLS: usize>(
    factors: &mut Factors,
    row: usize,
    col: usize,
) {
    let Factors { left, right, sums, resumes, .. } = *factors;
    let mut totals = [[V::zero(); COLS]; ROWS];
    macro_rules! accumulate {
        ($at:expr, |$from:ident| $load:expr) => {
            let mut columns = [V::zero(); COLS];
            unrolled!(n < COLS => {
                let $from = right.row(col + n).add($at);
                columns[n] = $load;
            });
            unrolled!(m < ROWS => {
                let $from = left.row(row + m).add($at);
                let line = $load;
                unrolled!(n < COLS => { totals[m][n] = line.add_product(columns[n], totals[m][n]) });
            });
        };
    }
    let mut at = 0;
    while at + V::LANES <= left.cols {
        factors.ahead.step::<V>();
        accumulate!(at, |from| V::load(from));
        at += V::LANES;
    }
    if at < left.cols {
        accumulate!(at, |from| V::load_some(from, bits(0..left.cols - at), V::zero()));
    }
    unrolled!(m < ROWS => {
        unrolled!(n < COLS => {
            let to = sums.row(row + m).add(col + n);
            *to = if resumes { *to + totals[m][n].sum() } else { totals[m][n].sum() };
        });
    });
}
