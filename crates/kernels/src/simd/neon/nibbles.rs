//! The product of one row with columns of 4-bit codes, as when a language model decodes a token.
//!
//! Decoding is most of the work. It takes two instructions for four
//! codes, with no conversion. The floats from 16 to 31 differ only in their third byte. A shuffle
//! puts that byte into each lane of a register that has the other three, and subtracting
//! 16 plus the zero point leaves what the scale multiplies.
//!
//! A **chunk** is the 32 codes of one register. In a block, `n` counts columns.

use std::arch::aarch64::*;
use std::array::from_fn;
use std::mem::transmute;

use super::Neon;
use super::register::{self, LANES};
use crate::simd::blocks::{self, BlockStrip};
use crate::simd::strip::WriteMode;
use crate::simd::vector::Vector;

const CHUNK: usize = 32;
/// The float that stands for the least code.
const BASE: f32 = 16.0;
/// How many bytes ahead of the loop codes are asked for.
const CODES_AHEAD: usize = 4096;

/// As [`blocks::block_products`], which takes whatever this has no loop for.
pub(in crate::simd) unsafe fn block_products(strip: &BlockStrip) {
    let BlockStrip { left, right, sums, .. } = *strip;
    let is_in_chunks = right.bits == 4
        && left.cols.is_multiple_of(CHUNK)
        && right.block_size.is_multiple_of(CHUNK);
    if !is_in_chunks {
        return blocks::block_products::<Neon>(strip);
    }

    for row in 0..sums.rows {
        let mut col = 0;
        while col < sums.cols {
            col += match sums.cols - col {
                4.. => sum_block::<4>(strip, row, col),
                _ => sum_block::<1>(strip, row, col),
            };
        }
    }
}

/// The sums of one row and `COLS` columns. It gives that number.
#[inline(never)]
unsafe fn sum_block<const COLS: usize>(strip: &BlockStrip, row: usize, col: usize) -> usize {
    let BlockStrip { left, right, sums, mode } = *strip;

    // The third byte of the float for each nibble. With its sign bit flipped, a signed code counts
    // from the least as an unsigned one does.
    let flip: u8 = if right.is_signed() { 8 } else { 0 };
    let third_byte = |nibble: u8| (BASE + f32::from(nibble)).to_le_bytes()[2];
    let nibbles = bytes_from(|nibble| nibble);
    let third_bytes = vqtbl1q_u8(bytes_from(third_byte), veorq_u8(nibbles, vdupq_n_u8(flip)));
    let offset = vdupq_n_f32(BASE + f32::from(flip));

    // Each takes four bytes to the third bytes of the lanes. An index out of range changes nothing.
    let shuffles: [uint8x16_t; 4] = from_fn(|quarter| {
        bytes_from(|byte| if byte % 4 == 2 { 4 * quarter as u8 + byte / 4 } else { 0xFF })
    });
    let mut floats = [vreinterpretq_u8_f32(vdupq_n_f32(BASE)); 2];

    let mut totals = [register::zero(); COLS];
    let mut block = 0;
    let mut block_end = right.block_size;
    for term in (0..left.cols).step_by(CHUNK) {
        if term == block_end {
            block += 1;
            block_end += right.block_size;
        }
        Neon::prefetch(right.column(col).wrapping_add(CODES_AHEAD + COLS * term / 2).cast());

        // The low nibbles are the even terms, and the high nibbles the odd ones.
        let mut factors = [[register::zero(); 2]; 4];
        unrolled!(quarter < 4 => {
            let from = left.row(row).add(term + quarter * 2 * LANES);
            let Neon { low, high } = Neon::load(from);
            factors[quarter] = [vuzp1q_f32(low, high), vuzp2q_f32(low, high)];
        });

        unrolled!(n < COLS => {
            let bytes = right.column(col + n).add(term / 2).cast::<uint8x16_t>().read_unaligned();
            let nibbles = [vandq_u8(bytes, vdupq_n_u8(0xF)), vshrq_n_u8::<4>(bytes)];
            let zero = vaddq_f32(vdupq_n_f32(right.zero_point(col + n, block)), offset);

            // Adding to -0 changes nothing, so the compiler makes the first step a plain product.
            let mut sum = vdupq_n_f32(-0.0);
            unrolled!(quarter < 4 => {
                unrolled!(half < 2 => {
                    let codes = vqtbl1q_u8(third_bytes, nibbles[half]);
                    floats[half] = vqtbx1q_u8(floats[half], codes, shuffles[quarter]);
                    let weights = vsubq_f32(vreinterpretq_f32_u8(floats[half]), zero);
                    sum = vfmaq_f32(sum, weights, factors[quarter][half]);
                });
            });
            totals[n] = vfmaq_n_f32(totals[n], sum, right.scale(col + n, block));
        });
    }

    unrolled!(n < COLS => {
        let sum = vaddvq_f32(totals[n]);
        let to = sums.row(row).add(col + n);
        *to = if mode == WriteMode::Accumulate { *to + sum } else { sum };
    });
    COLS
}

/// The register that has a function of each byte's position.
#[inline(always)]
unsafe fn bytes_from(byte: impl Fn(u8) -> u8) -> uint8x16_t {
    transmute::<[u8; 16], uint8x16_t>(from_fn(|position| byte(position as u8)))
}
