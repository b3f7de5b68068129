//! Outer products of f32, [by lane](super::by_lane).

use std::arch::aarch64::vaddq_f32;

use super::Neon;
use super::by_lane::{BlockFactors, Floats};
use super::register::{self, LANES};
use crate::simd::prefetch::LinePrefetcher;
use crate::simd::strip::{StripProduct, WriteMode};
use crate::simd::vector::lane_mask;

const WHOLE: bool = false;
/// The block's one register has fewer columns than lanes.
const PARTIAL: bool = true;

/// Multiplies by a right factor that has contiguous rows.
pub(in crate::simd) unsafe fn outer_products(product: &StripProduct) {
    let prefetcher = &mut LinePrefetcher::new(&product.prefetch);
    let mut col = 0;
    while col < product.sums.cols {
        col += match (product.sums.cols - col) / LANES {
            6.. => all_rows::<6, WHOLE>(product, col, prefetcher),
            4.. => all_rows::<4, WHOLE>(product, col, prefetcher),
            2.. => all_rows::<2, WHOLE>(product, col, prefetcher),
            1 => all_rows::<1, WHOLE>(product, col, prefetcher),
            0 => all_rows::<1, PARTIAL>(product, col, prefetcher),
        };
    }
}

/// Computes all the rows of `WIDTH` registers, and gives their number of columns.
#[inline(always)]
unsafe fn all_rows<const WIDTH: usize, const IS_PARTIAL: bool>(
    product: &StripProduct,
    col: usize,
    prefetcher: &mut LinePrefetcher,
) -> usize {
    let mut row = 0;
    while row < product.sums.rows {
        row += match product.sums.rows - row {
            8.. if WIDTH <= 2 => block::<8, WIDTH, IS_PARTIAL>(product, row, col, prefetcher),
            4.. => block::<4, WIDTH, IS_PARTIAL>(product, row, col, prefetcher),
            _ => block::<1, WIDTH, IS_PARTIAL>(product, row, col, prefetcher),
        };
    }
    WIDTH * LANES
}

/// The sums of `ROWS` rows and `WIDTH` registers. It gives the number of rows.
#[inline(never)]
unsafe fn block<const ROWS: usize, const WIDTH: usize, const IS_PARTIAL: bool>(
    product: &StripProduct,
    row: usize,
    col: usize,
    prefetcher: &mut LinePrefetcher,
) -> usize {
    let StripProduct { left, right, sums, mode, .. } = *product;
    let lanes = lane_mask(0..LANES.min(sums.cols - col));
    let mut totals = [[register::zero(); WIDTH]; ROWS];
    let load = |from| match IS_PARTIAL {
        PARTIAL => register::load_lanes(from, 1, lanes, register::zero()),
        WHOLE => register::load(from),
    };
    let factors = BlockFactors {
        left: left.part(row..row + ROWS, 0..left.cols),
        right: right.row(0).wrapping_add(col),
        right_stride: right.row_stride,
    };
    factors.add_to::<Floats, ROWS, WIDTH>(&mut totals, load, || prefetcher.fetch_line::<Neon>());

    // The sums are padded, so they need no mask.
    unrolled!(m < ROWS => {
        unrolled!(n < WIDTH => {
            let to = sums.row(row + m).add(col + n * LANES);
            let sum = match mode {
                WriteMode::Overwrite => totals[m][n],
                WriteMode::Accumulate => vaddq_f32(totals[m][n], register::load(to)),
            };
            register::store(sum, to);
        });
    });
    ROWS
}
