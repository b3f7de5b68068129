//! Integer codes of 4 or 8 bits, and decoding them into a panel of floats.

use std::ops::Range;

use super::vector::Vector;
use crate::patch::Patch;

/// The bits of a word of codes.
pub(crate) const WORD_BITS: usize = 32;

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

/// Codes with their columns side by side, so that each lane of a vector has one column. The rows of
/// each patch are contiguous, and padded to whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct CodeWords {
    /// Each element has the codes of a few terms, the first in its lowest bits.
    pub(crate) words: Patch,
    /// A row of f32 for each block.
    pub(crate) scales: Patch,
    /// As `scales`.
    pub(crate) zero_points: Patch,
    pub(crate) bits: usize,
    pub(crate) is_signed: bool,
    pub(crate) block_size: usize,
}

/// Gives `weights` a row for each of these terms, which start a word. It fills whole vectors, and
/// the rows of whole words.
#[inline(always)]
pub(super) unsafe fn decode<V: Vector>(codes: &CodeWords, terms: Range<usize>, weights: &Patch) {
    match (codes.bits, codes.is_signed) {
        (4, false) => decode_as::<V, 4, false>(*codes, terms, *weights),
        (4, true) => decode_as::<V, 4, true>(*codes, terms, *weights),
        (_, false) => decode_as::<V, 8, false>(*codes, terms, *weights),
        (_, true) => decode_as::<V, 8, true>(*codes, terms, *weights),
    }
}

#[inline(always)]
unsafe fn decode_as<V: Vector, const BITS: usize, const IS_SIGNED: bool>(
    codes: CodeWords,
    terms: Range<usize>,
    weights: Patch,
) {
    let per_word = WORD_BITS / BITS;
    for first in terms.clone().step_by(per_word) {
        let block = first / codes.block_size;
        for col in (0..weights.cols).step_by(V::LANES) {
            let words = V::load(codes.words.row(first / per_word).add(col));
            let zero = V::load(codes.zero_points.row(block).add(col));
            let scale = V::load(codes.scales.row(block).add(col));
            unrolled!(term < per_word => {
                let code = words.bit_field::<IS_SIGNED>(term * BITS, BITS).integers_to_floats();
                code.sub(zero).mul(scale).store(weights.row(first - terms.start + term).add(col));
            });
        }
    }
}
