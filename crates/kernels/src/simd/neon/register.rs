//! What one register of four lanes needs besides the intrinsics.

use std::arch::aarch64::*;

/// Four lanes of f32, or of any other bits.
pub(super) type Register = float32x4_t;

pub(super) const LANES: usize = 4;

#[inline(always)]
pub(super) unsafe fn zero() -> Register {
    vdupq_n_f32(0.0)
}

#[inline(always)]
pub(super) unsafe fn load(from: *const f32) -> Register {
    from.cast::<Register>().read_unaligned()
}

#[inline(always)]
pub(super) unsafe fn store(values: Register, to: *mut f32) {
    to.cast::<Register>().write_unaligned(values);
}

/// One element in every lane.
#[inline(always)]
pub(super) unsafe fn broadcast(from: *const f32) -> Register {
    vdupq_n_f32(from.read_unaligned())
}

/// Reads the lanes whose bits are set, from elements that are `step` apart. The others are those of
/// `fill`.
#[inline(always)]
pub(super) unsafe fn load_lanes(
    from: *const f32,
    step: isize,
    lanes: u32,
    fill: Register,
) -> Register {
    let mut values = fill;
    each_lane!(LANE => {
        if lanes >> LANE & 1 == 1 {
            let element = from.wrapping_offset(LANE as isize * step).read_unaligned();
            values = vsetq_lane_f32::<LANE>(element, values);
        }
    });
    values
}

/// Takes the lanes as i32, and wraps.
#[inline(always)]
pub(super) unsafe fn add_integers(a: Register, b: Register) -> Register {
    vreinterpretq_f32_s32(vaddq_s32(vreinterpretq_s32_f32(a), vreinterpretq_s32_f32(b)))
}

/// The columns of a square that has these rows.
#[inline(always)]
pub(super) unsafe fn transposed([a, b, c, d]: [Register; 4]) -> [Register; 4] {
    let lows = [vzip1q_f32(a, c), vzip1q_f32(b, d)];
    let highs = [vzip2q_f32(a, c), vzip2q_f32(b, d)];
    [
        vzip1q_f32(lows[0], lows[1]),
        vzip2q_f32(lows[0], lows[1]),
        vzip1q_f32(highs[0], highs[1]),
        vzip2q_f32(highs[0], highs[1]),
    ]
}
