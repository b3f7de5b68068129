//! Matrix products on patches of f32.
//!
//! The left operand has contiguous rows, and needs no packing. The sums are scratch, with rows padded to whole
//! vectors. Each product starts from zero and is added to the sums at its end, which keeps long sums accurate.

use super::vector::{Vector, bits};
use crate::patch::Patch;

/// Products are fastest on multiples of this many rows.
pub(crate) const STRIP_ROWS: usize = 8;
/// Products are fastest on multiples of this many columns.
pub(crate) const STRIP_COLS: usize = 48;

/// The elements of a cache line.
const LINE: usize = 16;

/// Asks for the cache lines of a patch with contiguous rows, a few at a time, while the arithmetic runs.
struct Prefetcher {
    patch: Patch,
    row: usize,
    col: usize,
}

impl Prefetcher {
    #[inline(always)]
    unsafe fn step<V: Vector>(&mut self) {
        if self.row < self.patch.rows {
            V::prefetch(self.patch.row(self.row).wrapping_add(self.col));
            self.col += LINE;
            if self.col >= self.patch.cols + LINE {
                (self.row, self.col) = (self.row + 1, 0);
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

impl Factors {
    #[inline(always)]
    fn new(left: &Patch, right: &Patch, sums: &Patch, resumes: bool, ahead: &Patch) -> Self {
        Self { left: *left, right: *right, sums: *sums, resumes, ahead: Prefetcher { patch: *ahead, row: 0, col: 0 } }
    }
}

/// Sets the sums to `left × right`, or adds that if it `resumes`, and fetches `ahead` into the cache meanwhile.
///
/// The right operand has contiguous rows. Each element of the left is broadcast against one of them.
#[inline(always)]
pub(super) unsafe fn outer_products<V: Vector>(
    left: &Patch,
    right: &Patch,
    sums: &Patch,
    resumes: bool,
    ahead: &Patch,
) {
    let (mut factors, mut row) = (Factors::new(left, right, sums, resumes, ahead), 0);
    while row < sums.rows {
        row += match sums.rows - row {
            8.. if V::HAS_MANY_REGISTERS => outer_rows::<V, 8>(&mut factors, row),
            4.. => outer_rows::<V, 4>(&mut factors, row),
            _ => outer_rows::<V, 1>(&mut factors, row),
        };
    }
}

#[inline(always)]
unsafe fn outer_rows<V: Vector, const ROWS: usize>(factors: &mut Factors, row: usize) -> usize {
    let (mut col, cols) = (0, factors.sums.cols);
    while col + 3 * V::LANES <= cols {
        outer_block::<V, ROWS, 3, false>(factors, row, col);
        col += 3 * V::LANES;
    }
    match (cols - col).div_ceil(V::LANES) {
        0 => {}
        1 => outer_block::<V, ROWS, 1, true>(factors, row, col),
        2 => outer_block::<V, ROWS, 2, true>(factors, row, col),
        _ => outer_block::<V, ROWS, 3, true>(factors, row, col),
    }
    ROWS
}

/// The sums of `ROWS` rows and `WIDTH` vectors, all in registers. The `LAST` block may end within a vector.
#[inline(always)]
unsafe fn outer_block<V: Vector, const ROWS: usize, const WIDTH: usize, const LAST: bool>(
    factors: &mut Factors,
    row: usize,
    col: usize,
) {
    let Factors { left, right, sums, resumes, .. } = *factors;
    let lanes = bits(0..V::LANES.min(sums.cols - col - (WIDTH - 1) * V::LANES));
    let mut totals = [[V::zero(); WIDTH]; ROWS];
    let (mut from_left, mut from_right) = (left.row(row), right.row(0).wrapping_add(col));
    for _ in 0..left.cols {
        factors.ahead.step::<V>();
        let mut line = [V::zero(); WIDTH];
        unrolled!(n < WIDTH => {
            let from = from_right.add(n * V::LANES);
            line[n] = if LAST && n + 1 == WIDTH { V::load_some(from, lanes, V::zero()) } else { V::load(from) };
        });
        unrolled!(m < ROWS => {
            let factor = V::splat(from_left.offset(m as isize * left.row_stride).read_unaligned());
            unrolled!(n < WIDTH => { totals[m][n] = factor.mul_add(line[n], totals[m][n]) });
        });
        (from_left, from_right) = (from_left.wrapping_add(1), from_right.wrapping_offset(right.row_stride));
    }
    unrolled!(m < ROWS => {
        unrolled!(n < WIDTH => {
            let to = sums.row(row + m).add(col + n * V::LANES);
            if resumes { totals[m][n].add(V::load(to)) } else { totals[m][n] }.store(to);
        });
    });
}

/// As [`outer_products`], for a right operand with contiguous columns. No lane is idle, however few they are.
#[inline(always)]
pub(super) unsafe fn dot_products<V: Vector>(left: &Patch, right: &Patch, sums: &Patch, resumes: bool, ahead: &Patch) {
    let (mut factors, mut col) = (Factors::new(left, &right.transposed(), sums, resumes, ahead), 0);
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
unsafe fn dot_block<V: Vector, const ROWS: usize, const COLS: usize>(factors: &mut Factors, row: usize, col: usize) {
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
                unrolled!(n < COLS => { totals[m][n] = line.mul_add(columns[n], totals[m][n]) });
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
