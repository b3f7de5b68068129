//! The vector that the generic loops use on Arm.

use std::arch::aarch64::*;
use std::arch::asm;
use std::mem::transmute;
use std::ops::Range;

use super::partial;
use super::register::{self, LANES, Register};
use crate::simd::vector::{ANY_STEP, AT_MOST, EQUAL, GatherLoop, LESS, Vector, lane_mask};

/// The mask that has every lane.
const WHOLE: u32 = 0xFF;

/// Two registers. One instruction loads or stores both, and each hides the other's latency.
#[derive(Clone, Copy)]
#[repr(C)]
pub(in crate::simd) struct Neon {
    pub(super) low: Register,
    pub(super) high: Register,
}

/// Defines methods of [`Neon`] by what they do to one register.
macro_rules! registerwise {
    ($($name:ident $(<$test:ident>)? ($own:ident $(, $other:ident)*) = $value:expr;)*) => {$(
        #[inline(always)]
        unsafe fn $name $(<const $test: i32>)? (self $(, $other: Self)*) -> Self {
            let low = {
                let $own = self.low;
                $(let $other = $other.low;)*
                $value
            };
            let high = {
                let $own = self.high;
                $(let $other = $other.high;)*
                $value
            };
            Self { low, high }
        }
    )*};
}

impl Vector for Neon {
    const LANES: usize = 2 * LANES;

    registerwise! {
        add(a, b) = vaddq_f32(a, b);
        sub(a, b) = vsubq_f32(a, b);
        mul(a, b) = vmulq_f32(a, b);
        div(a, b) = vdivq_f32(a, b);
        greater(a, b) = vbslq_f32(vcgtq_f32(a, b), a, b);
        lesser(a, b) = vbslq_f32(vcltq_f32(a, b), a, b);
        max(a, b) = vmaxq_f32(a, b);
        min(a, b) = vminq_f32(a, b);
        clamp(a, low, high) = vminq_f32(vmaxq_f32(a, low), high);
        mul_add(a, factor, addend) = vfmaq_f32(addend, a, factor);
        sqrt(a) = vsqrtq_f32(a);
        abs(a) = vabsq_f32(a);
        with_sign(a, sign) = vbslq_f32(vdupq_n_u32(1 << 31), sign, a);
        low_bits_as_exponent(a) =
            vreinterpretq_f32_u32(vshlq_n_u32::<23>(vreinterpretq_u32_f32(a)));
        choose<TEST>(a, b, then, otherwise) = match TEST {
            EQUAL => vbslq_f32(vceqq_f32(a, b), then, otherwise),
            LESS => vbslq_f32(vcltq_f32(a, b), then, otherwise),
            AT_MOST => vbslq_f32(vcleq_f32(a, b), then, otherwise),
            // Only NaN differs from itself.
            _ => vbslq_f32(vandq_u32(vceqq_f32(a, a), vceqq_f32(b, b)), otherwise, then),
        };
        add_integers(a, b) = register::add_integers(a, b);
        integers_to_floats(a) = vcvtq_f32_s32(vreinterpretq_s32_f32(a));
    }

    #[inline(always)]
    unsafe fn splat(x: f32) -> Self {
        Self { low: vdupq_n_f32(x), high: vdupq_n_f32(x) }
    }

    #[inline(always)]
    unsafe fn load(from: *const f32) -> Self {
        Self { low: register::load(from), high: register::load(from.add(LANES)) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut f32) {
        register::store(self.low, to);
        register::store(self.high, to.add(LANES));
    }

    #[inline(always)]
    unsafe fn load_masked(from: *const f32, lanes: u32, fill: Self) -> Self {
        Self::gather::<1>(from, 1, lanes, fill)
    }

    #[inline(always)]
    unsafe fn store_masked(self, to: *mut f32, lanes: u32) {
        match lanes {
            WHOLE => self.store(to),
            _ => partial::store(self, to, lanes),
        }
    }

    #[inline(always)]
    fn gather_mask<const STEP: isize>(lanes: Range<usize>) -> u32 {
        lane_mask(lanes)
    }

    #[inline(always)]
    unsafe fn gather<const STEP: isize>(
        from: *const f32,
        step: isize,
        lanes: u32,
        fill: Self,
    ) -> Self {
        if STEP == ANY_STEP {
            let second = from.wrapping_offset(LANES as isize * step);
            return Self {
                low: register::load_lanes(from, step, lanes, fill.low),
                high: register::load_lanes(second, step, lanes >> LANES, fill.high),
            };
        }
        let mut values = fill;
        Self::with_gather::<STEP>(lanes, fill, OneGather { from, values: &mut values });
        values
    }

    #[inline(always)]
    unsafe fn with_gather<const STEP: isize>(lanes: u32, fill: Self, work: impl GatherLoop<Self>) {
        if lanes != WHOLE {
            return partial::with_gather::<STEP>(lanes as u8, fill, work);
        }
        work.run(
            #[inline(always)]
            |from| if STEP == 1 { Self::load(from) } else { Self::load_every_other(from) },
        );
    }

    #[inline(always)]
    unsafe fn evens(self, next: Self) -> Self {
        Self { low: vuzp1q_f32(self.low, self.high), high: vuzp1q_f32(next.low, next.high) }
    }

    #[inline(always)]
    unsafe fn odds(self, next: Self) -> Self {
        Self { low: vuzp2q_f32(self.low, self.high), high: vuzp2q_f32(next.low, next.high) }
    }

    #[inline(always)]
    unsafe fn sum(self) -> f32 {
        vaddvq_f32(vaddq_f32(self.low, self.high))
    }

    #[inline(always)]
    unsafe fn transpose(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
        unrolled!(square < 4 => {
            let row = square / 2 * LANES;
            let col = square % 2 * LANES;
            let mut rows = [register::zero(); LANES];
            unrolled!(m < LANES => {
                rows[m] = register::load(from.offset((row + m) as isize * from_stride).add(col));
            });
            let columns = register::transposed(rows);
            unrolled!(n < LANES => {
                register::store(columns[n], to.offset((col + n) as isize * to_stride).add(row));
            });
        });
    }

    #[inline(always)]
    unsafe fn prefetch(at: *const f32) {
        asm!("prfm pldl2keep, [{}]", in(reg) at, options(nostack, preserves_flags, readonly));
    }

    #[inline(always)]
    unsafe fn sum_integers(self) -> i32 {
        vaddvq_s32(vreinterpretq_s32_f32(register::add_integers(self.low, self.high)))
    }

    #[inline(always)]
    unsafe fn load_bytes<const IS_SIGNED: bool>(from: *const u8, count: usize) -> Self {
        let bytes = vcreate_u8(partial::load_bytes(from, count));
        let halves = match IS_SIGNED {
            true => vmovl_s8(vreinterpret_s8_u8(bytes)),
            false => vreinterpretq_s16_u16(vmovl_u8(bytes)),
        };
        Self::of_words([vmovl_s16(vget_low_s16(halves)), vmovl_high_s16(halves)])
    }

    #[inline(always)]
    unsafe fn store_low_bytes(self, to: *mut u8, count: usize) {
        let halves = vuzp1q_u16(vreinterpretq_u16_f32(self.low), vreinterpretq_u16_f32(self.high));
        partial::store_bytes(transmute::<uint8x8_t, u64>(vmovn_u16(halves)), to, count);
    }

    #[inline(always)]
    unsafe fn load_quads(from: *const u8, offsets: [u32; 4]) -> Self {
        let row = |row: usize| vcombine_u8(vld1_u8(from.add(offsets[row] as usize)), vdup_n_u8(0));
        let upper = vreinterpretq_u16_u8(vzip1q_u8(row(0), row(1)));
        let lower = vreinterpretq_u16_u8(vzip1q_u8(row(2), row(3)));
        Self {
            low: vreinterpretq_f32_u16(vzip1q_u16(upper, lower)),
            high: vreinterpretq_f32_u16(vzip2q_u16(upper, lower)),
        }
    }

    #[inline(always)]
    unsafe fn load_sliding(from: *const u8) -> Self {
        const LOW: [u8; 16] = [0, 1, 2, 3, 1, 2, 3, 4, 2, 3, 4, 5, 3, 4, 5, 6];
        let bytes = vld1q_u8(from);
        let low = vld1q_u8(LOW.as_ptr());
        let high = vaddq_u8(low, vdupq_n_u8(LANES as u8));
        Self {
            low: vreinterpretq_f32_u8(vqtbl1q_u8(bytes, low)),
            high: vreinterpretq_f32_u8(vqtbl1q_u8(bytes, high)),
        }
    }

    // Every processor has these conversions. Only arithmetic on f16 is an extension.
    #[inline(always)]
    unsafe fn load_f16(from: *const u16) -> Self {
        let [low, high] = from.cast::<[float16x4_t; 2]>().read_unaligned();
        Self { low: vcvt_f32_f16(low), high: vcvt_f32_f16(high) }
    }

    #[inline(always)]
    unsafe fn store_f16(self, to: *mut u16) {
        let halves = [vcvt_f16_f32(self.low), vcvt_f16_f32(self.high)];
        to.cast::<[float16x4_t; 2]>().write_unaligned(halves);
    }

    #[inline(always)]
    unsafe fn bit_field<const IS_SIGNED: bool>(self, first: usize, bits: usize) -> Self {
        // A negative shift goes to the right.
        let up = vdupq_n_s32((32 - bits - first) as i32);
        let down = vdupq_n_s32(bits as i32 - 32);
        let field = |half: Register| {
            let at_top = vshlq_u32(vreinterpretq_u32_f32(half), up);
            match IS_SIGNED {
                true => vshlq_s32(vreinterpretq_s32_u32(at_top), down),
                false => vreinterpretq_s32_u32(vshlq_u32(at_top, down)),
            }
        };
        Self::of_words([field(self.low), field(self.high)])
    }

    #[inline(always)]
    unsafe fn load_nibbles<const IS_SIGNED: bool>(from: *const u8) -> Self {
        // Each code is moved to the top of its lane, and then down again with its sign or without.
        let word = vdupq_n_u32(from.cast::<u32>().read_unaligned());
        let codes = |shifts: [i32; LANES]| {
            let at_top = vshlq_u32(word, vld1q_s32(shifts.as_ptr()));
            match IS_SIGNED {
                true => vshrq_n_s32::<28>(vreinterpretq_s32_u32(at_top)),
                false => vreinterpretq_s32_u32(vshrq_n_u32::<28>(at_top)),
            }
        };
        Self::of_words([codes([28, 24, 20, 16]), codes([12, 8, 4, 0])]).integers_to_floats()
    }
}

impl Neon {
    #[inline(always)]
    unsafe fn of_words([low, high]: [int32x4_t; 2]) -> Self {
        Self { low: vreinterpretq_f32_s32(low), high: vreinterpretq_f32_s32(high) }
    }

    /// Reads eight elements that are 2 apart, and nothing past the last.
    #[inline(always)]
    unsafe fn load_every_other(from: *const f32) -> Self {
        // The last register is loaded one element early, and turned back.
        let last = register::load(from.add(3 * LANES - 1));
        let next =
            Self { low: register::load(from.add(2 * LANES)), high: vextq_f32::<1>(last, last) };
        Self::load(from).evens(next)
    }
}

/// The loop that gathers just one vector.
struct OneGather<'a> {
    from: *const f32,
    values: &'a mut Neon,
}

impl GatherLoop<Neon> for OneGather<'_> {
    #[inline(always)]
    unsafe fn run(self, gather: impl Fn(*const f32) -> Neon) {
        *self.values = gather(self.from);
    }
}
