//! Integer codes of 4 or 8 bits, which stand for floats.

use tuck_ir::DType;

use super::vector::Vector;
use crate::patch::Patch;

/// The code that has this index among bytes of `bits`-bit codes.
#[inline(always)]
pub(crate) unsafe fn code_at(bytes: *const u8, index: usize, bits: usize, is_signed: bool) -> f32 {
    // The code is moved to the top of its byte, and then down again with its sign or without.
    let first_bit = index * bits;
    let at_top = bytes.add(first_bit / 8).read() << (8 - bits - first_bit % 8);
    if is_signed {
        f32::from(at_top.cast_signed() >> (8 - bits))
    } else {
        f32::from(at_top >> (8 - bits))
    }
}

/// Reads as many codes as a vector has lanes, and no more.
#[inline(always)]
pub(super) unsafe fn load_codes<V: Vector, const BITS: usize, const IS_SIGNED: bool>(
    from: *const u8,
) -> V {
    match BITS {
        4 => V::load_nibbles::<IS_SIGNED>(from),
        _ => V::load_bytes::<IS_SIGNED>(from, V::LANES).integers_to_floats(),
    }
}

/// Some terms of some columns of a right factor. The first term starts a block, or all lie in one.
#[derive(Clone, Copy)]
pub(crate) struct CodePanel {
    /// A contiguous row of bytes for each column.
    pub(crate) codes: Patch,
    /// A row of f32 for each column, with an element for each block.
    pub(crate) scales: Patch,
    /// As `scales`.
    pub(crate) zero_points: Patch,
    pub(crate) bits: usize,
    pub(crate) block_size: usize,
}

impl CodePanel {
    #[inline(always)]
    pub(super) fn is_signed(&self) -> bool {
        self.codes.dtype() == DType::I8
    }

    #[inline(always)]
    pub(super) fn column(&self, col: usize) -> *const u8 {
        self.codes.origin.address.wrapping_offset(col as isize * self.codes.row_stride)
    }

    #[inline(always)]
    pub(super) unsafe fn scale(&self, col: usize, block: usize) -> f32 {
        self.scales.row(col).offset(block as isize * self.scales.col_stride).read_unaligned()
    }

    #[inline(always)]
    pub(super) unsafe fn zero_point(&self, col: usize, block: usize) -> f32 {
        let offset = block as isize * self.zero_points.col_stride;
        self.zero_points.row(col).offset(offset).read_unaligned()
    }

    /// What one code stands for. This is for the last terms, which fill no vector.
    pub(super) unsafe fn weight(&self, col: usize, term: usize) -> f32 {
        let block = term / self.block_size;
        let code = code_at(self.column(col), term, self.bits, self.is_signed());
        (code - self.zero_point(col, block)) * self.scale(col, block)
    }
}

/// Gives each contiguous row of `weights` what a column's codes stand for, from `first_col` on.
#[inline(always)]
pub(super) unsafe fn decode<V: Vector>(panel: &CodePanel, first_col: usize, weights: &Patch) {
    match (panel.bits, panel.is_signed()) {
        (4, false) => decode_as::<V, 4, false>(*panel, first_col, *weights),
        (4, true) => decode_as::<V, 4, true>(*panel, first_col, *weights),
        (_, false) => decode_as::<V, 8, false>(*panel, first_col, *weights),
        (_, true) => decode_as::<V, 8, true>(*panel, first_col, *weights),
    }
}

#[inline(always)]
unsafe fn decode_as<V: Vector, const BITS: usize, const IS_SIGNED: bool>(
    panel: CodePanel,
    first_col: usize,
    weights: Patch,
) {
    let in_vectors = weights.cols / V::LANES * V::LANES;
    for row in 0..weights.rows {
        let col = first_col + row;
        let from = panel.column(col);
        let to = weights.row(row);

        let mut term = 0;
        let mut block = 0;
        while term < in_vectors {
            let zero = V::splat(panel.zero_point(col, block));
            let scale = V::splat(panel.scale(col, block));
            let block_end = in_vectors.min(term + panel.block_size);
            while term < block_end {
                let codes = load_codes::<V, BITS, IS_SIGNED>(from.add(term / (8 / BITS)));
                codes.sub(zero).mul(scale).store(to.add(term));
                term += V::LANES;
            }
            block += 1;
        }
        for term in in_vectors..weights.cols {
            to.add(term).write(panel.weight(col, term));
        }
    }
}
