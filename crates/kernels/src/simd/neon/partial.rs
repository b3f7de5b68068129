//! Partial vectors, on a processor that has no masks.
//!
//! The elements that a mask asks for lie in one tensor, so all that lies between the
//! first and the last can be read too. That is the mask's **span**. Whole registers are loaded from
//! within it, and one byte shuffle for each half of the vector moves the elements to their lanes
//! and leaves the other lanes alone. A table has the loads and the shuffles of each mask.

use std::arch::aarch64::*;
use std::mem::transmute;

use super::Neon;
use super::register::{self, LANES, Register};
use crate::simd::vector::GatherLoop;

/// An index past the end of any shuffle's table, which leaves its byte as it was.
const KEEP: u8 = 0xFF;

/// How to read the lanes of one mask.
#[derive(Clone, Copy)]
#[repr(C, align(8))]
struct Recipe {
    /// For each half of the vector, which of the loaded bytes each of its own takes.
    shuffles: [[u8; 16]; 2],
    /// The element at which each load starts.
    starts: [u8; 4],
    /// Whether the span fills a register. If not, the first three loads are of single elements.
    is_long: bool,
}

impl Recipe {
    /// The recipe of each mask but 0, for elements that are `step` apart, which is 1 or 2.
    const fn table(step: usize) -> [Self; 256] {
        let mut table = [Self { shuffles: [[KEEP; 16]; 2], starts: [0; 4], is_long: false }; 256];
        let mut mask = 1;
        while mask < table.len() {
            table[mask].fill_in(mask, step);
            mask += 1;
        }
        table
    }

    const fn fill_in(&mut self, mask: usize, step: usize) {
        let first = mask.trailing_zeros() as usize * step;
        let last = mask.ilog2() as usize * step;
        self.is_long = last - first + 1 >= LANES;

        // Each load starts as near as the span allows to where it would for a whole vector.
        let mut load = 0;
        while load < self.starts.len() {
            self.starts[load] = match self.is_long {
                true => clamp(load * LANES, first, last + 1 - LANES),
                false => clamp(first + load, first, last),
            } as u8;
            load += 1;
        }

        let mut byte = 0;
        while byte < 2 * 16 {
            let lane = byte / 4;
            let element = lane * step;
            if mask >> lane & 1 == 1 {
                // A half is shuffled from `step` successive loads.
                let load = element / LANES;
                let source = match self.is_long {
                    true => load % step * LANES + element - self.starts[load] as usize,
                    false => element - first,
                };
                self.shuffles[byte / 16][byte % 16] = (4 * source + byte % 4) as u8;
            }
            byte += 1;
        }
    }
}

const fn clamp(value: usize, least: usize, greatest: usize) -> usize {
    if value < least {
        least
    } else if value > greatest {
        greatest
    } else {
        value
    }
}

static ADJACENT: [Recipe; 256] = Recipe::table(1);
static EVERY_OTHER: [Recipe; 256] = Recipe::table(2);

/// Runs a loop that reads the lanes whose bits are set, from elements that are 1 or 2 apart. The
/// others are those of `fill`. Each kind of span gets a copy of the loop.
#[inline(always)]
pub(super) unsafe fn with_gather<const STEP: isize>(
    mask: u8,
    fill: Neon,
    work: impl GatherLoop<Neon>,
) {
    let table = if STEP == 1 { &ADJACENT } else { &EVERY_OTHER };
    let Recipe { shuffles, starts, is_long } = table[usize::from(mask)];
    let [to_low, to_high] = transmute::<[[u8; 16]; 2], [uint8x16_t; 2]>(shuffles);
    let start = |from: *const f32, load: usize| from.wrapping_add(starts[load].into());
    let bytes = |from, load| start(from, load).cast::<uint8x16_t>().read_unaligned();

    match is_long {
        true if STEP == 1 => work.run(
            #[inline(always)]
            |from| Neon {
                low: shuffled(bytes(from, 0), to_low, fill.low),
                high: shuffled(bytes(from, 1), to_high, fill.high),
            },
        ),
        true => work.run(
            #[inline(always)]
            |from| Neon {
                low: shuffled_from_two([bytes(from, 0), bytes(from, 1)], to_low, fill.low),
                high: shuffled_from_two([bytes(from, 2), bytes(from, 3)], to_high, fill.high),
            },
        ),
        false => work.run(
            #[inline(always)]
            |from| {
                if mask == 0 {
                    return fill;
                }
                let span = register::broadcast(start(from, 0));
                let span = vsetq_lane_f32::<1>(start(from, 1).read_unaligned(), span);
                let span = vsetq_lane_f32::<2>(start(from, 2).read_unaligned(), span);
                let span = vreinterpretq_u8_f32(span);
                Neon {
                    low: shuffled(span, to_low, fill.low),
                    high: shuffled(span, to_high, fill.high),
                }
            },
        ),
    }
}

#[inline(always)]
unsafe fn shuffled(bytes: uint8x16_t, shuffle: uint8x16_t, fill: Register) -> Register {
    vreinterpretq_f32_u8(match is_zero(fill) {
        true => vqtbl1q_u8(bytes, shuffle),
        false => vqtbx1q_u8(vreinterpretq_u8_f32(fill), bytes, shuffle),
    })
}

#[inline(always)]
unsafe fn shuffled_from_two(
    bytes: [uint8x16_t; 2],
    shuffle: uint8x16_t,
    fill: Register,
) -> Register {
    let bytes = uint8x16x2_t(bytes[0], bytes[1]);
    vreinterpretq_f32_u8(match is_zero(fill) {
        true => vqtbl2q_u8(bytes, shuffle),
        false => vqtbx2q_u8(vreinterpretq_u8_f32(fill), bytes, shuffle),
    })
}

/// A fill is nearly always a constant, so this costs nothing, and zeros are spared a copy.
#[inline(always)]
unsafe fn is_zero(fill: Register) -> bool {
    transmute::<Register, u128>(fill) == 0
}

/// Writes the lanes whose bits are set, which are fewer than all.
#[inline(always)]
pub(super) unsafe fn store(values: Neon, mut to: *mut f32, mask: u32) {
    let is_prefix = mask & (mask + 1) == 0;
    if !is_prefix {
        return store_one_by_one(values, to, mask);
    }

    // Each bit of the count is one store.
    let count = mask.trailing_ones();
    let mut rest = values.low;
    if count & 4 != 0 {
        register::store(rest, to);
        rest = values.high;
        to = to.add(4);
    }
    if count & 2 != 0 {
        to.cast::<float32x2_t>().write_unaligned(vget_low_f32(rest));
        rest = vextq_f32::<2>(rest, rest);
        to = to.add(2);
    }
    if count & 1 != 0 {
        to.write_unaligned(vgetq_lane_f32::<0>(rest));
    }
}

#[cold]
#[inline(never)]
unsafe fn store_one_by_one(values: Neon, to: *mut f32, mask: u32) {
    let lanes = transmute::<Neon, [f32; 2 * LANES]>(values);
    unrolled!(lane < 2 * LANES => {
        if mask >> lane & 1 == 1 {
            to.wrapping_add(lane).write_unaligned(lanes[lane]);
        }
    });
}

/// Reads at most eight bytes into the low end of a word.
#[inline(always)]
pub(super) unsafe fn load_bytes(from: *const u8, count: usize) -> u64 {
    let word_at = |start: usize| u64::from(from.add(start).cast::<u32>().read_unaligned());
    let byte_at = |start: usize| u64::from(from.add(start).read()) << (8 * start);
    // The pieces may overlap, and then agree.
    match count {
        8.. => from.cast::<u64>().read_unaligned(),
        4.. => word_at(0) | word_at(count - 4) << (8 * (count - 4)),
        1.. => byte_at(0) | byte_at(count / 2) | byte_at(count - 1),
        0 => 0,
    }
}

/// Writes at most eight bytes from the low end of a word.
#[inline(always)]
pub(super) unsafe fn store_bytes(bytes: u64, to: *mut u8, count: usize) {
    let from = |start: usize| bytes >> (8 * start);
    let word_at = |start: usize| to.add(start).cast::<u32>().write_unaligned(from(start) as u32);
    let byte_at = |start: usize| to.add(start).write(from(start) as u8);
    match count {
        8.. => to.cast::<u64>().write_unaligned(bytes),
        4.. => [0, count - 4].into_iter().for_each(word_at),
        1.. => [0, count / 2, count - 1].into_iter().for_each(byte_at),
        0 => {}
    }
}
