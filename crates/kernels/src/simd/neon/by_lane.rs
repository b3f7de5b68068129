//! The inner loop of outer products, which multiplies by lane.
//!
//! It goes through **words** of 32 bits: each is one term of f32, or four of bytes. One load gives
//! four words of a row of the left factor, and each of its lanes then multiplies a row of the right.
//!
//! The largest block is 4 rows by 6 registers. Its 24 sums, 4 left factors and the right factor in
//! passing fill the registers, and 96 multiplications share 16 loads. In a block, `m` counts rows
//! and `n` counts registers of columns.

use std::arch::aarch64::vfmaq_laneq_f32;

use super::register::{self, LANES, Register};
use crate::patch::Patch;

/// An instruction that multiplies by lane.
pub(super) trait ByLane {
    /// Adds to each lane of `sums` the product of its word in `line` and one word of `factors`.
    unsafe fn add<const LANE: i32>(sums: Register, line: Register, factors: Register) -> Register;
}

pub(super) struct Floats;

impl ByLane for Floats {
    #[inline(always)]
    unsafe fn add<const LANE: i32>(sums: Register, line: Register, factors: Register) -> Register {
        vfmaq_laneq_f32::<LANE>(sums, line, factors)
    }
}

/// The factors of one block. Both have contiguous rows of words.
pub(super) struct BlockFactors {
    /// It starts at the block's first row.
    pub(super) left: Patch,
    /// The block's first column in the first row of the right factor.
    pub(super) right: *const f32,
    pub(super) right_stride: isize,
}

impl BlockFactors {
    /// Adds every word to a block of sums. `load` reads a register of the right factor, and
    /// `meanwhile` runs once for every four words.
    #[inline(always)]
    pub(super) unsafe fn add_to<M: ByLane, const ROWS: usize, const WIDTH: usize>(
        self,
        totals: &mut [[Register; WIDTH]; ROWS],
        load: impl Fn(*const f32) -> Register,
        mut meanwhile: impl FnMut(),
    ) {
        let Self { left, mut right, right_stride } = self;
        let mut factors = [register::zero(); ROWS];

        // Adds the next word, whose left factors are in this lane.
        macro_rules! add_word {
            ($lane:expr) => {
                unrolled!(n < WIDTH => {
                    let line = load(right.add(n * LANES));
                    unrolled!(m < ROWS => {
                        totals[m][n] = M::add::<{ $lane }>(totals[m][n], line, factors[m]);
                    });
                });
                right = right.wrapping_offset(right_stride);
            };
        }

        let in_fours = left.cols / LANES * LANES;
        let mut word = 0;
        while word < in_fours {
            meanwhile();
            unrolled!(m < ROWS => { factors[m] = register::load(left.row(m).add(word)) });
            each_lane!(LANE => { add_word!(LANE); });
            word += LANES;
        }
        for word in in_fours..left.cols {
            unrolled!(m < ROWS => { factors[m] = register::broadcast(left.row(m).add(word)) });
            add_word!(0);
        }
    }
}
