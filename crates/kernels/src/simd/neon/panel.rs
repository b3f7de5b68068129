//! The product of many rows of f32 with a panel, [by lane](super::by_lane).
//!
//! It is the generic [`panel_products`](crate::simd::panel::panel_products) with blocks of another
//! shape, and the blocks are finished in the same way.

use super::Neon;
use super::by_lane::{BlockFactors, Floats};
use super::register;
use crate::patch::Patch;
use crate::simd::finish::{FinishOp, FinishStep, RegisterBlock, activate};
use crate::simd::multiply::dot_products;
use crate::simd::panel::PanelProduct;
use crate::simd::prefetch::{CACHE_LINE, Prefetcher};
use crate::simd::strip::StripProduct;
use crate::simd::vector::Vector;

const MAX_ROWS: usize = 4;
const MAX_COLS: usize = 3 * Neon::LANES;

pub(in crate::simd) unsafe fn panel_products(product: &PanelProduct<'_>) {
    let Patch { rows, cols, .. } = product.finish.target;
    let blocks = rows.div_ceil(MAX_ROWS) * cols.div_ceil(MAX_COLS);
    let prefetcher = &mut Prefetcher::new(product.prefetch, blocks);

    let mut row = 0;
    while row < rows {
        let height = match rows - row {
            MAX_ROWS.. => all_cols::<MAX_ROWS>(product, prefetcher, row),
            2.. => all_cols::<2>(product, prefetcher, row),
            _ => all_cols::<1>(product, prefetcher, row),
        };
        let strip = row..row + height;
        let finished = product.finish.target.part(strip.clone(), 0..cols);
        activate::<Neon>(product.finish.activation, &finished);
        if let Some(dots) = &product.dots {
            let left = dots.left.part(strip.clone(), 0..dots.left.cols);
            let sums = dots.sums.part(strip, 0..dots.sums.cols);
            dot_products::<Neon>(&StripProduct { left, sums, ..*dots });
        }
        row += height;
    }
}

/// Computes all the columns of `ROWS` rows, and gives that number.
#[inline(always)]
unsafe fn all_cols<const ROWS: usize>(
    product: &PanelProduct<'_>,
    prefetcher: &mut Prefetcher<'_>,
    row: usize,
) -> usize {
    // The rows that will take the place of these.
    let left = product.left;
    for term in (0..left.cols).step_by(CACHE_LINE) {
        unrolled!(m < ROWS => { Neon::prefetch(left.row(row + ROWS + m).wrapping_add(term)) });
    }

    let cols = product.finish.target.cols;
    for col in (0..cols).step_by(MAX_COLS) {
        prefetcher.take_turn::<Neon>();
        match (cols - col).div_ceil(Neon::LANES) {
            1 => block::<ROWS, 1, 2>(product, row, col),
            2 => block::<ROWS, 2, 4>(product, row, col),
            _ => block::<ROWS, 3, 6>(product, row, col),
        }
    }
    ROWS
}

/// Computes `ROWS` rows of `VECTORS` vectors, which are `WIDTH` registers.
#[inline(never)]
unsafe fn block<const ROWS: usize, const VECTORS: usize, const WIDTH: usize>(
    product: &PanelProduct<'_>,
    row: usize,
    col: usize,
) {
    const { assert!(WIDTH == 2 * VECTORS) };
    let PanelProduct { left, right, .. } = *product;

    let mut totals = [[register::zero(); WIDTH]; ROWS];
    let factors = BlockFactors {
        left: left.part(row..row + ROWS, 0..left.cols),
        right: right.row(0).wrapping_add(col),
        right_stride: right.row_stride,
    };
    factors.add_to::<Floats, ROWS, WIDTH>(&mut totals, |from| register::load(from), || {});

    let mut vectors = [[Neon::zero(); VECTORS]; ROWS];
    unrolled!(m < ROWS => {
        unrolled!(n < VECTORS => {
            vectors[m][n] = Neon { low: totals[m][2 * n], high: totals[m][2 * n + 1] };
        });
    });
    let mut block = RegisterBlock::new(vectors, row, col, product.finish.target.cols);
    if let Some(earlier) = product.earlier {
        block.apply(&FinishStep { op: FinishOp::Add, operand: Patch { col_stride: 1, ..earlier } });
    }
    block.finish(product.finish);
}
