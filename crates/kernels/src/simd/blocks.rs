//! Dot products with columns of codes, which are decoded in registers.
//!
//! The lanes run along the terms. A vector of weights is decoded once, and multiplied by a few rows
//! of the left factor. With one row, as when a language model decodes a token, the loop does so
//! little for each byte that it waits on memory.

use super::codes::{CodePanel, load_codes};
use super::strip::WriteMode;
use super::vector::Vector;
use crate::patch::Patch;

/// How many bytes ahead of the loop codes are asked for. The processor's own prefetcher stops at
/// the end of each page.
const CODES_AHEAD: usize = 4096;
/// The same for scales, in elements.
const SCALES_AHEAD: usize = 256;

/// The product of a strip of the left factor and some columns of codes.
#[derive(Clone, Copy)]
pub(crate) struct BlockStrip {
    /// Its rows are contiguous f32.
    pub(crate) left: Patch,
    pub(crate) right: CodePanel,
    pub(crate) sums: Patch,
    pub(crate) mode: WriteMode,
}

#[inline(always)]
pub(super) unsafe fn block_products<V: Vector>(strip: &BlockStrip) {
    match (strip.right.bits, strip.right.is_signed()) {
        (4, false) => all_columns::<V, 4, false>(strip),
        (4, true) => all_columns::<V, 4, true>(strip),
        (_, false) => all_columns::<V, 8, false>(strip),
        (_, true) => all_columns::<V, 8, true>(strip),
    }
}

#[inline(always)]
unsafe fn all_columns<V: Vector, const BITS: usize, const IS_SIGNED: bool>(strip: &BlockStrip) {
    let strip = *strip;
    let mut col = 0;
    while col < strip.sums.cols {
        col += match strip.sums.cols - col {
            4.. if V::HAS_MANY_REGISTERS => all_rows::<V, BITS, IS_SIGNED, 4>(&strip, col),
            2.. if !V::HAS_MANY_REGISTERS => all_rows::<V, BITS, IS_SIGNED, 2>(&strip, col),
            _ => all_rows::<V, BITS, IS_SIGNED, 1>(&strip, col),
        };
    }
}

/// Computes all the rows of `COLS` columns, and gives that number.
#[inline(always)]
unsafe fn all_rows<V: Vector, const BITS: usize, const IS_SIGNED: bool, const COLS: usize>(
    strip: &BlockStrip,
    col: usize,
) -> usize {
    let in_fours = strip.sums.rows / 4 * 4;
    for row in (0..in_fours).step_by(4) {
        sum_block::<V, BITS, IS_SIGNED, 4, COLS>(strip, row, col);
    }
    for row in in_fours..strip.sums.rows {
        sum_block::<V, BITS, IS_SIGNED, 1, COLS>(strip, row, col);
    }
    COLS
}

/// The sums of `ROWS` rows and `COLS` columns. Each has a vector of partial sums.
#[inline(always)]
unsafe fn sum_block<
    V: Vector,
    const BITS: usize,
    const IS_SIGNED: bool,
    const ROWS: usize,
    const COLS: usize,
>(
    strip: &BlockStrip,
    row: usize,
    col: usize,
) {
    let BlockStrip { left, right, sums, mode } = *strip;
    let mut columns = [right.column(col); COLS];
    unrolled!(n < COLS => { columns[n] = right.column(col + n) });

    let mut totals = [[V::zero(); COLS]; ROWS];
    let in_vectors = left.cols / V::LANES * V::LANES;
    let mut term = 0;
    let mut block = 0;
    while term < in_vectors {
        let mut zero = [V::zero(); COLS];
        let mut scale = [V::zero(); COLS];
        unrolled!(n < COLS => {
            zero[n] = V::splat(right.zero_point(col + n, block));
            scale[n] = V::splat(right.scale(col + n, block));
        });
        // Columns mostly lie one after another, so these requests sweep all of the later ones.
        V::prefetch(right.scales.row(col).wrapping_add(SCALES_AHEAD + COLS * block));

        let block_end = in_vectors.min(term + right.block_size);
        while term < block_end {
            let byte = term / (8 / BITS);
            V::prefetch(columns[0].wrapping_add(CODES_AHEAD + COLS * byte).cast());
            let mut weights = [V::zero(); COLS];
            unrolled!(n < COLS => {
                let from = columns[n].add(byte);
                weights[n] = match BITS {
                    4 => V::decode_nibbles::<IS_SIGNED>(from, zero[n], scale[n]),
                    _ => load_codes::<V, 8, IS_SIGNED>(from).sub(zero[n]).mul(scale[n]),
                };
            });
            unrolled!(m < ROWS => {
                let line = V::load(left.row(row + m).add(term));
                let line = if BITS == 4 { line.in_order_of_nibbles() } else { line };
                unrolled!(n < COLS => { totals[m][n] = line.mul_add(weights[n], totals[m][n]) });
            });
            term += V::LANES;
        }
        block += 1;
    }

    unrolled!(m < ROWS => {
        unrolled!(n < COLS => {
            let mut sum = totals[m][n].sum();
            if in_vectors < left.cols {
                sum += sum_of_last_terms(strip, row + m, col + n, in_vectors);
            }
            let to = sums.row(row + m).add(col + n);
            *to = if mode == WriteMode::Accumulate { *to + sum } else { sum };
        });
    });
}

/// The terms from `first` on, which fill no vector.
#[inline(never)]
unsafe fn sum_of_last_terms(strip: &BlockStrip, row: usize, col: usize, first: usize) -> f32 {
    let product = |term| strip.left.at(row, term).read::<f32>() * strip.right.weight(col, term);
    (first..strip.left.cols).map(product).sum()
}
