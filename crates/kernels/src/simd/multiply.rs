//! Matrix products on patches of f32.
//!
//! Each works on a **block** of sums that is as large as the registers can hold, and adds every
//! term to it before it goes on. A block starts from zero and joins the earlier sums only at its
//! end, which keeps long sums accurate.
//!
//! In the blocks, `m` counts rows and `n` counts columns, or vectors of them.

use super::prefetch::LinePrefetcher;
use super::strip::{StripProduct, WriteMode};
use super::vector::{Vector, lane_mask};
use crate::patch::Patch;

/// A [`StripProduct`] in progress.
struct Multiplication {
    left: Patch,
    /// For dot products it is transposed, so that its rows are always contiguous.
    right: Patch,
    sums: Patch,
    mode: WriteMode,
    prefetcher: LinePrefetcher,
}

impl Multiplication {
    #[inline(always)]
    fn new(product: &StripProduct) -> Self {
        let StripProduct { left, right, sums, mode, prefetch } = *product;
        Self { left, right, sums, mode, prefetcher: LinePrefetcher::new(&prefetch) }
    }
}

/// Multiplies by a right factor that has contiguous rows. Each element of the left factor is
/// broadcast against one of them.
#[inline(always)]
pub(super) unsafe fn outer_products<V: Vector>(product: &StripProduct) {
    let Patch { rows, cols, .. } = product.sums;
    let mut work = Multiplication::new(product);

    let mut col = 0;
    while col < cols {
        // Two blocks of two vectors are faster than one of three and one of one.
        let width = match (cols - col).div_ceil(V::LANES) {
            4 => 2,
            vectors => vectors.min(3),
        };

        // The rows are the inner loop, so that all but the first find these columns in the first
        // cache.
        let mut row = 0;
        while row < rows {
            row += match rows - row {
                8.. if V::HAS_MANY_REGISTERS => outer_rows::<V, 8>(&mut work, row, col, width),
                4.. => outer_rows::<V, 4>(&mut work, row, col, width),
                _ => outer_rows::<V, 1>(&mut work, row, col, width),
            };
        }
        col += width * V::LANES;
    }
}

/// Computes a block that is `width` vectors wide, and gives its number of rows.
#[inline(always)]
unsafe fn outer_rows<V: Vector, const ROWS: usize>(
    work: &mut Multiplication,
    row: usize,
    col: usize,
    width: usize,
) -> usize {
    // Only the widest block, which does most of the work, has a copy that needs no mask.
    const MASKED: bool = true;
    const WHOLE: bool = false;
    match width {
        1 => outer_block::<V, ROWS, 1, MASKED>(work, row, col),
        2 => outer_block::<V, ROWS, 2, MASKED>(work, row, col),
        _ if col + 3 * V::LANES > work.sums.cols => {
            outer_block::<V, ROWS, 3, MASKED>(work, row, col)
        }
        _ => outer_block::<V, ROWS, 3, WHOLE>(work, row, col),
    }
    ROWS
}

/// The sums of `ROWS` rows and `WIDTH` vectors. It may end within a vector if it `IS_MASKED`.
#[inline(always)]
unsafe fn outer_block<V: Vector, const ROWS: usize, const WIDTH: usize, const IS_MASKED: bool>(
    work: &mut Multiplication,
    row: usize,
    col: usize,
) {
    let Multiplication { left, right, sums, mode, .. } = *work;
    let last_lanes = lane_mask(0..V::LANES.min(sums.cols - col - (WIDTH - 1) * V::LANES));
    let mut totals = [[V::zero(); WIDTH]; ROWS];

    // Hiding how the rows are spaced makes the compiler keep a register for each, and not add up
    // strides.
    let mut left_rows = [left.row(row); ROWS];
    unrolled!(m < ROWS => { left_rows[m] = left.row(row + m) });
    let left_rows = std::hint::black_box(left_rows);

    let mut right_row = right.row(0).wrapping_add(col);
    for term in 0..left.cols {
        work.prefetcher.fetch_line::<V>();
        let mut line = [V::zero(); WIDTH];
        unrolled!(n < WIDTH => {
            let from = right_row.add(n * V::LANES);
            line[n] = if IS_MASKED && n + 1 == WIDTH {
                V::load_masked(from, last_lanes, V::zero())
            } else {
                V::load(from)
            };
        });
        unrolled!(m < ROWS => {
            let factor = V::splat(left_rows[m].add(term).read_unaligned());
            unrolled!(n < WIDTH => { totals[m][n] = factor.add_product(line[n], totals[m][n]) });
        });
        right_row = right_row.wrapping_offset(right.row_stride);
    }

    // The sums are padded, so they need no mask.
    unrolled!(m < ROWS => {
        unrolled!(n < WIDTH => {
            let to = sums.row(row + m).add(col + n * V::LANES);
            let sum = match mode {
                WriteMode::Overwrite => totals[m][n],
                WriteMode::Accumulate => totals[m][n].add(V::load(to)),
            };
            sum.store(to);
        });
    });
}

/// Multiplies by a right factor that has contiguous columns. The lanes run along the terms, so none
/// is idle however few the columns are.
#[inline(always)]
pub(super) unsafe fn dot_products<V: Vector>(product: &StripProduct) {
    let cols = product.sums.cols;
    let mut work = Multiplication::new(product);
    work.right = work.right.transposed();

    let mut col = 0;
    while col < cols {
        col += match cols - col {
            4.. if V::HAS_MANY_REGISTERS => dot_cols::<V, 4>(&mut work, col),
            3.. => dot_cols::<V, 3>(&mut work, col),
            _ => dot_cols::<V, 1>(&mut work, col),
        };
    }
}

/// Computes all the rows of `COLS` columns, and gives that number.
#[inline(always)]
unsafe fn dot_cols<V: Vector, const COLS: usize>(work: &mut Multiplication, col: usize) -> usize {
    let in_fours = work.sums.rows / 4 * 4;
    for row in (0..in_fours).step_by(4) {
        dot_block::<V, 4, COLS>(work, row, col);
    }
    for row in in_fours..work.sums.rows {
        dot_block::<V, 1, COLS>(work, row, col);
    }
    COLS
}

/// The sums of `ROWS` rows and `COLS` columns. Each has a vector of partial sums.
#[inline(always)]
unsafe fn dot_block<V: Vector, const ROWS: usize, const COLS: usize>(
    work: &mut Multiplication,
    row: usize,
    col: usize,
) {
    let Multiplication { left, right, sums, mode, .. } = *work;
    let mut totals = [[V::zero(); COLS]; ROWS];

    // Adds the vector of terms that starts at `$term`. `$load` reads it from the pointer `$from`.
    macro_rules! add_terms {
        ($term:expr, |$from:ident| $load:expr) => {
            let mut columns = [V::zero(); COLS];
            unrolled!(n < COLS => {
                let $from = right.row(col + n).add($term);
                columns[n] = $load;
            });
            unrolled!(m < ROWS => {
                let $from = left.row(row + m).add($term);
                let line = $load;
                unrolled!(n < COLS => {
                    totals[m][n] = line.add_product(columns[n], totals[m][n]);
                });
            });
        };
    }

    let mut term = 0;
    while term + V::LANES <= left.cols {
        work.prefetcher.fetch_line::<V>();
        add_terms!(term, |from| V::load(from));
        term += V::LANES;
    }
    if term < left.cols {
        let rest = lane_mask(0..left.cols - term);
        add_terms!(term, |from| V::load_masked(from, rest, V::zero()));
    }

    unrolled!(m < ROWS => {
        unrolled!(n < COLS => {
            let to = sums.row(row + m).add(col + n);
            let sum = totals[m][n].sum();
            *to = if mode == WriteMode::Accumulate { *to + sum } else { sum };
        });
    });
}
