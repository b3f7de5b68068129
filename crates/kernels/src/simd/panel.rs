//! The product of many rows of f32 with a panel that stays in the first cache.
//!
//! The rows go by in strips. Each **block** of a strip's sums takes nearly all the registers, gets
//! every term of the panel, and is finished from there. It starts from zero and joins the earlier
//! sums only at its end, which keeps long sums accurate.
//!
//! In the blocks, `m` counts rows and `n` counts vectors of columns.

use super::finish::{Finish, FinishOp, FinishStep, RegisterBlock, activate};
use super::multiply::dot_products;
use super::prefetch::{CACHE_LINE, Prefetcher};
use super::strip::StripProduct;
use super::vector::Vector;
use crate::patch::Patch;

/// The rows of a strip. Products are fastest on multiples of this.
pub(crate) const PANEL_STRIP_ROWS: usize = 6;
/// The columns of the widest block, and of a panel that has the most terms. Products are fastest on
/// multiples of this.
pub(crate) const PANEL_COLS: usize = 64;

/// `finish(left × right + earlier)`.
pub(crate) struct PanelProduct<'a> {
    /// Its rows are contiguous.
    pub(crate) left: Patch,
    /// Its rows are contiguous, and can be read in whole vectors.
    pub(crate) right: Patch,
    /// The sums of earlier panels, in contiguous rows.
    pub(crate) earlier: Option<Patch>,
    /// Its target has the size of the product.
    pub(crate) finish: &'a Finish,
    /// A few more columns of the same rows. Each strip does those as dot products, while it is in
    /// the first cache.
    pub(crate) dots: Option<StripProduct>,
    /// Contiguous rows that will be used next, and may be fetched into the cache meanwhile.
    pub(crate) prefetch: &'a [Patch],
}

#[inline(always)]
pub(super) unsafe fn panel_products<V: Vector>(product: &PanelProduct<'_>) {
    let Patch { rows, cols, .. } = product.finish.target;
    let max_width = if V::HAS_MANY_REGISTERS { 4 } else { 2 };
    let blocks = rows.div_ceil(PANEL_STRIP_ROWS) * cols.div_ceil(max_width * V::LANES);
    let turns = blocks * (product.left.cols / CACHE_LINE);
    let prefetcher = &mut Prefetcher::new(product.prefetch, turns);

    let mut row = 0;
    while row < rows {
        let height = match rows - row {
            // Two strips of four are faster than one of six and one of two.
            4 | 5 | 8 => 4,
            PANEL_STRIP_ROWS.. => PANEL_STRIP_ROWS,
            2.. => 2,
            _ => 1,
        };
        let mut col = 0;
        while col < cols {
            let width = match (cols - col).div_ceil(V::LANES) {
                // A block of one vector waits on its own sums, so it takes one from its neighbour.
                5 => max_width.min(3),
                vectors => max_width.min(vectors),
            };
            match height {
                PANEL_STRIP_ROWS => {
                    of_width::<V, PANEL_STRIP_ROWS>(product, prefetcher, row, col, width)
                }
                4 => of_width::<V, 4>(product, prefetcher, row, col, width),
                2 => of_width::<V, 2>(product, prefetcher, row, col, width),
                _ => of_width::<V, 1>(product, prefetcher, row, col, width),
            }
            col += width * V::LANES;
        }
        let strip = product.finish.target.part(row..row + height, 0..cols);
        activate::<V>(product.finish.activation, &strip);
        if let Some(dots) = &product.dots {
            let left = dots.left.part(row..row + height, 0..dots.left.cols);
            let sums = dots.sums.part(row..row + height, 0..dots.sums.cols);
            dot_products::<V>(&StripProduct { left, sums, ..*dots });
        }
        row += height;
    }
}

#[inline(always)]
unsafe fn of_width<V: Vector, const ROWS: usize>(
    product: &PanelProduct<'_>,
    prefetcher: &mut Prefetcher<'_>,
    row: usize,
    col: usize,
    width: usize,
) {
    macro_rules! block {
        ($width:literal) => {
            V::out_of_line(
                #[inline(always)]
                move || block::<V, ROWS, $width>(product, prefetcher, row, col),
            )
        };
    }
    match width {
        4 if V::HAS_MANY_REGISTERS => block!(4),
        3 if V::HAS_MANY_REGISTERS => block!(3),
        2 => block!(2),
        _ => block!(1),
    }
}

#[inline(always)]
unsafe fn block<V: Vector, const ROWS: usize, const WIDTH: usize>(
    product: &PanelProduct<'_>,
    prefetcher: &mut Prefetcher<'_>,
    row: usize,
    col: usize,
) {
    /// The terms of one round of the inner loop, which share its counting.
    const UNROLLED_TERMS: usize = 4;
    let PanelProduct { left, right, .. } = *product;
    let mut totals = [[V::zero(); WIDTH]; ROWS];

    // Hiding how the rows are spaced makes the compiler keep a register for each, and not add up
    // strides.
    let mut left_rows = [left.row(row); ROWS];
    unrolled!(m < ROWS => { left_rows[m] = left.row(row + m) });
    let left_rows = std::hint::black_box(left_rows);
    let to_next_strip = ROWS as isize * left.row_stride;

    let mut right_row = right.row(0).wrapping_add(col);
    macro_rules! add_term {
        ($term:expr) => {
            let mut line = [V::zero(); WIDTH];
            unrolled!(n < WIDTH => { line[n] = V::load(right_row.add(n * V::LANES)) });
            unrolled!(m < ROWS => {
                let factor = V::splat(left_rows[m].add($term).read_unaligned());
                unrolled!(n < WIDTH => {
                    totals[m][n] = factor.add_product(line[n], totals[m][n]);
                });
            });
            right_row = right_row.wrapping_offset(right.row_stride);
        };
    }

    let mut term = 0;
    while term + UNROLLED_TERMS <= left.cols {
        // Each line of this strip that is begun asks for the one below it.
        if term % CACHE_LINE == 0 {
            unrolled!(m < ROWS => {
                V::prefetch(left_rows[m].wrapping_offset(to_next_strip + term as isize));
            });
            prefetcher.take_turn::<V>();
        }
        unrolled!(step < UNROLLED_TERMS => { add_term!(term + step); });
        term += UNROLLED_TERMS;
    }
    for term in term..left.cols {
        add_term!(term);
    }

    let mut block = RegisterBlock::new(totals, row, col, product.finish.target.cols);
    if let Some(earlier) = product.earlier {
        block.apply(&FinishStep { op: FinishOp::Add, operand: Patch { col_stride: 1, ..earlier } });
    }
    block.finish(product.finish);
}
