//! The four-way dot products of Arm, which multiply i8 by i8.
//!
//! The dot-product extension has them as one instruction, `sdot`, which can also multiply by lane.
//! Without it, bytes are multiplied into i16, and neighbours are added as they are widened again.

use std::arch::aarch64::*;
use std::arch::asm;

use tuck_ir::DType;

use super::Neon;
use super::by_lane::{BlockFactors, ByLane};
use super::register::{self, LANES, Register};
use crate::simd::quads::{BLOCK_COLS, QUAD, QuadDot, QuadProduct, block_stride};
use crate::simd::strip::WriteMode;
use crate::simd::vector::Vector;

impl QuadDot for Neon {
    type Vector = Self;
    const BYTES: DType = DType::I8;
    const BLOCK_ROWS: usize = 4;
    const BLOCK_VECTORS: usize = 2;

    #[inline(always)]
    unsafe fn add_products(sums: Self, bytes: Self, signed: Self) -> Self {
        let mut low = vreinterpretq_s32_f32(sums.low);
        let mut high = vreinterpretq_s32_f32(sums.high);
        let bytes = pairs_of(bytes);
        let signed = pairs_of(signed);
        unrolled!(pair < 2 => {
            let a = bytes[pair];
            let b = signed[pair];
            low = vpadalq_s16(low, vmull_s8(vget_low_s8(a), vget_low_s8(b)));
            high = vpadalq_s16(high, vmull_high_s8(a, b));
        });
        Self { low: vreinterpretq_f32_s32(low), high: vreinterpretq_f32_s32(high) }
    }
}

/// The first two bytes of each quad, and then the last two. A block of sums parts each vector once,
/// for all its products.
#[inline(always)]
unsafe fn pairs_of(quads: Neon) -> [int8x16_t; 2] {
    let low = vreinterpretq_s16_f32(quads.low);
    let high = vreinterpretq_s16_f32(quads.high);
    [vreinterpretq_s8_s16(vuzp1q_s16(low, high)), vreinterpretq_s8_s16(vuzp2q_s16(low, high))]
}

/// The dot-product extension. Its intrinsics are not yet stable, so it is written in assembly.
pub(in crate::simd) struct Dotprod;

impl QuadDot for Dotprod {
    type Vector = Neon;
    const BYTES: DType = DType::I8;
    const BLOCK_ROWS: usize = 4;
    const BLOCK_VECTORS: usize = 2;

    #[inline(always)]
    unsafe fn add_products(mut sums: Neon, bytes: Neon, signed: Neon) -> Neon {
        macro_rules! add_to {
            ($half:ident) => {
                asm!(
                    "sdot {:v}.4s, {:v}.16b, {:v}.16b",
                    inout(vreg) sums.$half,
                    in(vreg) bytes.$half,
                    in(vreg) signed.$half,
                    options(nostack, preserves_flags, nomem, pure),
                )
            };
        }
        add_to!(low);
        add_to!(high);
        sums
    }
}

impl ByLane for Dotprod {
    #[inline(always)]
    unsafe fn add<const LANE: i32>(
        mut sums: Register,
        line: Register,
        factors: Register,
    ) -> Register {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.4b[{}]",
            inout(vreg) sums,
            in(vreg) line,
            in(vreg) factors,
            const LANE,
            options(nostack, preserves_flags, nomem, pure),
        );
        sums
    }
}

/// Multiplies by a panel in blocks, with the dot-product extension.
#[target_feature(enable = "dotprod")]
pub(in crate::simd) unsafe fn outer_quads(product: &QuadProduct<'_>) {
    let mut row = 0;
    while row < product.sums.rows {
        row += match product.sums.rows - row {
            4.. => all_cols::<4>(product, row),
            _ => all_cols::<1>(product, row),
        };
    }
}

/// Computes all the columns of `ROWS` rows, and gives that number.
#[inline(always)]
unsafe fn all_cols<const ROWS: usize>(product: &QuadProduct<'_>, row: usize) -> usize {
    const WIDEST: usize = 6 * LANES;
    const { assert!(BLOCK_COLS.is_multiple_of(WIDEST)) };

    // The rows that will take the place of these.
    for byte in (0..QUAD * product.left.cols).step_by(64) {
        unrolled!(m < ROWS => {
            Neon::prefetch(product.prefetch.at(row + m, 0).address.wrapping_add(byte).cast());
        });
    }

    // The operands are padded to whole vectors, and so to pairs of registers.
    for col in (0..product.sums.cols).step_by(WIDEST) {
        match (product.sums.cols - col).div_ceil(Neon::LANES) {
            1 => block::<ROWS, 2>(product, row, col),
            2 => block::<ROWS, 4>(product, row, col),
            _ => block::<ROWS, 6>(product, row, col),
        }
    }
    ROWS
}

/// The sums of `ROWS` rows and `WIDTH` registers, which lie in one block of the panel.
#[inline(never)]
#[target_feature(enable = "dotprod")]
unsafe fn block<const ROWS: usize, const WIDTH: usize>(
    product: &QuadProduct<'_>,
    row: usize,
    col: usize,
) {
    let QuadProduct { left, right, sums, mode, row_offsets, col_offsets, .. } = *product;
    let sum_at = |m: usize, n: usize| sums.row(row + m).add(col + n * LANES);

    // Integers don't round, so a block may as well start from the earlier sums.
    let mut totals = [[register::zero(); WIDTH]; ROWS];
    unrolled!(m < ROWS => {
        let row_offset = register::broadcast(row_offsets.as_ptr().add(row + m).cast());
        unrolled!(n < WIDTH => {
            let col_offset = register::load(col_offsets.as_ptr().add(col + n * LANES).cast());
            totals[m][n] = register::add_integers(row_offset, col_offset);
        });
    });
    if mode == WriteMode::Accumulate {
        unrolled!(m < ROWS => {
            unrolled!(n < WIDTH => {
                totals[m][n] = register::add_integers(totals[m][n], register::load(sum_at(m, n)));
            });
        });
    }

    let panel_block = right.row(0).add(col / BLOCK_COLS * block_stride(left.cols));
    let factors = BlockFactors {
        left: left.part(row..row + ROWS, 0..left.cols),
        right: panel_block.add(col % BLOCK_COLS),
        right_stride: BLOCK_COLS as isize,
    };
    factors.add_to::<Dotprod, ROWS, WIDTH>(&mut totals, |from| register::load(from), || {});

    unrolled!(m < ROWS => {
        unrolled!(n < WIDTH => { register::store(totals[m][n], sum_at(m, n)) });
    });
}
