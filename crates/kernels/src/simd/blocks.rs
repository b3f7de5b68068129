//! Dot products with columns of codes, which are decoded in registers.
//!
//! The lanes run along the terms, so the codes are read in the order in which they lie. With one
//! row, as when a language model decodes a token, the loop does so little for each byte that it
//! waits on memory.

use tuck_ir::DType;

use super::codes::code_at;
use super::strip::WriteMode;
use super::vector::Vector;
use crate::patch::Patch;

/// How many bytes ahead of the loop codes are asked for. The processor's own prefetcher stops at
/// the end of each page.
const CODES_AHEAD: usize = 4096;
/// The same for scales, in elements.
const SCALES_AHEAD: usize = 256;

/// Some terms of some columns of a right factor. The first term starts a block, or all lie in one.
#[derive(Clone, Copy)]
pub(crate) struct CodePanel {
    /// A contiguous row of bytes for each column.
    pub(crate) codes: Patch,
    /// A contiguous row of f32 for each column, with an element for each block.
    pub(crate) scales: Patch,
    /// As `scales`, or else one element that is broadcast.
    pub(crate) zero_points: Patch,
    pub(crate) bits: usize,
    pub(crate) block_size: usize,
}

impl CodePanel {
    #[inline(always)]
    pub(crate) fn is_signed(&self) -> bool {
        self.codes.dtype() == DType::I8
    }

    #[inline(always)]
    pub(super) fn column(&self, col: usize) -> *const u8 {
        self.codes.origin.address.wrapping_offset(col as isize * self.codes.row_stride)
    }

    #[inline(always)]
    pub(super) unsafe fn scale(&self, col: usize, block: usize) -> f32 {
        self.scales.row(col).add(block).read_unaligned()
    }

    #[inline(always)]
    pub(super) unsafe fn zero_point(&self, col: usize, block: usize) -> f32 {
        let offset = block as isize * self.zero_points.col_stride;
        self.zero_points.row(col).offset(offset).read_unaligned()
    }

    /// What one code stands for. This is for the last terms, which fill no vector.
    unsafe fn weight(&self, col: usize, term: usize) -> f32 {
        let block = term / self.block_size;
        let code = code_at(self.column(col), term, self.bits, self.is_signed());
        (code - self.zero_point(col, block)) * self.scale(col, block)
    }
}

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
        (4, false) => all_columns::<V, 4, false>(*strip),
        (4, true) => all_columns::<V, 4, true>(*strip),
        (_, false) => all_columns::<V, 8, false>(*strip),
        (_, true) => all_columns::<V, 8, true>(*strip),
    }
}

#[inline(always)]
unsafe fn all_columns<V: Vector, const BITS: usize, const IS_SIGNED: bool>(strip: BlockStrip) {
    let zero_points = strip.right.zero_points;
    let has_one_zero = zero_points.row_stride == 0 && zero_points.col_stride == 0;
    let in_fours = strip.sums.cols / 4 * 4;
    for col in (0..in_fours).step_by(4) {
        for row in 0..strip.sums.rows {
            // Most models have one zero point. Their loop is worth a copy that reads it only once.
            if has_one_zero {
                let zero = V::splat(strip.right.zero_point(0, 0));
                sum_columns::<V, BITS, IS_SIGNED, 4>(&strip, row, col, Some(zero));
            } else {
                sum_columns::<V, BITS, IS_SIGNED, 4>(&strip, row, col, None);
            }
        }
    }
    for col in in_fours..strip.sums.cols {
        for row in 0..strip.sums.rows {
            sum_columns::<V, BITS, IS_SIGNED, 1>(&strip, row, col, None);
        }
    }
}

/// The sums of one row and `COLS` columns. Each has a vector of partial sums.
#[inline(always)]
unsafe fn sum_columns<V: Vector, const BITS: usize, const IS_SIGNED: bool, const COLS: usize>(
    strip: &BlockStrip,
    row: usize,
    col: usize,
    common_zero: Option<V>,
) {
    let BlockStrip { left, right, sums, mode } = *strip;
    let mut columns = [right.column(col); COLS];
    unrolled!(n < COLS => { columns[n] = right.column(col + n) });

    let mut totals = [V::zero(); COLS];
    let in_vectors = left.cols / V::LANES * V::LANES;
    let mut term = 0;
    let mut block = 0;
    while term < in_vectors {
        let mut zero = [V::zero(); COLS];
        let mut scale = [V::zero(); COLS];
        unrolled!(n < COLS => {
            zero[n] = match common_zero {
                Some(zero) => zero,
                None => V::splat(right.zero_point(col + n, block)),
            };
            scale[n] = V::splat(right.scale(col + n, block));
        });
        // Columns mostly lie one after another, so these requests sweep all of the later ones.
        V::prefetch(right.scales.row(col).wrapping_add(SCALES_AHEAD + COLS * block));

        let block_end = in_vectors.min(term + right.block_size);
        while term < block_end {
            let byte = term / (8 / BITS);
            V::prefetch(columns[0].wrapping_add(CODES_AHEAD + COLS * byte).cast());
            let line = V::load(left.row(row).add(term));
            let line = if BITS == 4 { line.in_order_of_nibbles() } else { line };
            unrolled!(n < COLS => {
                let from = columns[n].add(byte);
                let weights = if BITS == 4 {
                    V::decode_nibbles::<IS_SIGNED>(from, zero[n], scale[n])
                } else {
                    let codes = V::load_bytes::<IS_SIGNED>(from, V::LANES).integers_to_floats();
                    codes.sub(zero[n]).mul(scale[n])
                };
                totals[n] = line.mul_add(weights, totals[n]);
            });
            term += V::LANES;
        }
        block += 1;
    }

    unrolled!(n < COLS => {
        let mut sum = totals[n].sum();
        if in_vectors < left.cols {
            sum += sum_of_last_terms(strip, row, col + n, in_vectors);
        }
        let to = sums.row(row).add(col + n);
        *to = if mode == WriteMode::Accumulate { *to + sum } else { sum };
    });
}

/// The terms from `first` on, which fill no vector.
#[inline(never)]
unsafe fn sum_of_last_terms(strip: &BlockStrip, row: usize, col: usize, first: usize) -> f32 {
    let product = |term| strip.left.at(row, term).read::<f32>() * strip.right.weight(col, term);
    (first..strip.left.cols).map(product).sum()
}
