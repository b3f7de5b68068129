//! What the inner loops ask of an instruction set, and a portable answer.

use std::array::from_fn;
use std::ops::Range;

// The comparisons of `Vector::choose`, numbered as on x86. Only `UNORDERED` holds for NaN.
pub(super) const EQUAL: i32 = 0;
pub(super) const LESS: i32 = 1;
pub(super) const AT_MOST: i32 = 2;
pub(super) const UNORDERED: i32 = 3;

/// One bit for each of these lanes, of which there are at most 32.
#[inline(always)]
pub(super) fn bits(lanes: Range<usize>) -> u32 {
    (((1u64 << lanes.end) - 1) >> lanes.start << lanes.start) as u32
}

/// Several f32 lanes. The methods need the instruction set, and pointers need no alignment.
pub(super) trait Vector: Copy {
    const LANES: usize;
    /// Whether there are 32 registers, and not just 16.
    const HAS_MANY_REGISTERS: bool = false;

    unsafe fn splat(x: f32) -> Self;
    unsafe fn load(from: *const f32) -> Self;
    unsafe fn store(self, to: *mut f32);
    /// Reads only the lanes whose bits are set. The others are those of `fill`.
    unsafe fn load_some(from: *const f32, lanes: u32, fill: Self) -> Self;
    /// Writes only the lanes whose bits are set.
    unsafe fn store_some(self, to: *mut f32, lanes: u32);

    unsafe fn add(self, other: Self) -> Self;
    unsafe fn sub(self, other: Self) -> Self;
    unsafe fn mul(self, other: Self) -> Self;
    unsafe fn div(self, other: Self) -> Self;
    /// The greater, or `other` if either is NaN.
    unsafe fn greater(self, other: Self) -> Self;
    /// The lesser, or `other` if either is NaN.
    unsafe fn lesser(self, other: Self) -> Self;
    unsafe fn mul_add(self, factor: Self, addend: Self) -> Self;
    unsafe fn sqrt(self) -> Self;
    /// The magnitude of `self` with the sign of `sign`.
    unsafe fn with_sign(self, sign: Self) -> Self;
    /// The bits shifted left by 23, which makes the lowest ones the exponent.
    unsafe fn low_bits_as_exponent(self) -> Self;
    /// `then` where `self` and `other` pass the test, and elsewhere `otherwise`.
    unsafe fn choose<const TEST: i32>(self, other: Self, then: Self, otherwise: Self) -> Self;
    /// The even lanes of `self`, then those of `next`.
    unsafe fn evens(self, next: Self) -> Self;
    /// The odd lanes of `self`, then those of `next`.
    unsafe fn odds(self, next: Self) -> Self;
    unsafe fn sum(self) -> f32;

    /// Does some work in a function of its own that has the instruction set, so that many loops
    /// don't make one huge one.
    #[inline(never)]
    unsafe fn apart(work: impl FnOnce()) {
        work();
    }

    /// As `mul_add`, for a sum that must stay in its register when a block of sums takes nearly all
    /// of them.
    #[inline(always)]
    unsafe fn add_product(self, factor: Self, sum: Self) -> Self {
        self.mul_add(factor, sum)
    }

    /// Copies 8 rows of 8 elements into 8 columns.
    #[inline(always)]
    unsafe fn transpose(from: *const f32, from_stride: isize, to: *mut f32, to_stride: isize) {
        for (row, col) in (0..64).map(|position| (position / 8, position % 8)) {
            to.offset(col * to_stride + row)
                .write_unaligned(from.offset(row * from_stride + col).read_unaligned());
        }
    }

    /// Asks for a cache line ahead of its use. Any address will do.
    #[inline(always)]
    unsafe fn prefetch(_: *const f32) {}

    #[inline(always)]
    unsafe fn zero() -> Self {
        Self::splat(0.0)
    }

    #[inline(always)]
    unsafe fn abs(self) -> Self {
        self.with_sign(Self::zero())
    }

    /// The greater, or NaN if either is.
    #[inline(always)]
    unsafe fn max(self, other: Self) -> Self {
        self.choose::<UNORDERED>(self, self, self.greater(other))
    }

    /// The lesser, or NaN if either is.
    #[inline(always)]
    unsafe fn min(self, other: Self) -> Self {
        self.choose::<UNORDERED>(self, self, self.lesser(other))
    }

    /// The mask with which [`Vector::gather`] reads just these lanes.
    #[inline(always)]
    fn spread<const STEP: isize>(lanes: Range<usize>) -> u32 {
        if STEP == 2 { bits(2 * lanes.start..2 * lanes.end) & 0x5555_5555 } else { bits(lanes) }
    }

    /// Reads some lanes from elements that are `step` apart. `STEP` is the same, or 0 for any step.
    #[inline(always)]
    unsafe fn gather<const STEP: isize>(
        from: *const f32,
        step: isize,
        mask: u32,
        fill: Self,
    ) -> Self {
        match STEP {
            1 => Self::load_some(from, mask, fill),
            2 => {
                let next =
                    Self::load_some(from.wrapping_add(Self::LANES), mask >> Self::LANES, fill);
                Self::load_some(from, mask, fill).evens(next)
            }
            _ => {
                let mut values = fill.to_array();
                for lane in (0..Self::LANES).filter(|lane| mask >> lane & 1 == 1) {
                    values[lane] = from.wrapping_offset(lane as isize * step).read_unaligned();
                }
                Self::load(values.as_ptr())
            }
        }
    }

    /// The lanes, then zeros.
    #[inline(always)]
    unsafe fn to_array(self) -> [f32; 16] {
        let mut values = [0.0; 16];
        self.store(values.as_mut_ptr());
        values
    }
}

/// Four lanes in plain Rust, which the compiler maps to whatever vectors every processor of the
/// target has.
#[derive(Clone, Copy)]
pub(super) struct Portable([f32; 4]);

/// Defines methods of [`Portable`] by what they do to one lane.
macro_rules! lanewise {
    ($($name:ident($own:ident $(, $other:ident)*) = $lane:expr;)*) => {$(
        #[inline]
        unsafe fn $name(self $(, $other: Self)*) -> Self {
            Self(from_fn(|lane| {
                let $own = self.0[lane];
                $(let $other = $other.0[lane];)*
                $lane
            }))
        }
    )*};
}

impl Vector for Portable {
    const LANES: usize = 4;

    lanewise! {
        add(a, b) = a + b;
        sub(a, b) = a - b;
        mul(a, b) = a * b;
        div(a, b) = a / b;
        greater(a, b) = if a > b { a } else { b };
        lesser(a, b) = if a < b { a } else { b };
        mul_add(a, b, c) = if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c };
        sqrt(a) = a.sqrt();
        with_sign(a, b) = a.copysign(b);
        low_bits_as_exponent(a) = f32::from_bits(a.to_bits() << 23);
    }

    #[inline]
    unsafe fn splat(x: f32) -> Self {
        Self([x; 4])
    }

    #[inline]
    unsafe fn load(from: *const f32) -> Self {
        Self(from.cast::<[f32; 4]>().read_unaligned())
    }

    #[inline]
    unsafe fn store(self, to: *mut f32) {
        to.cast::<[f32; 4]>().write_unaligned(self.0);
    }

    #[inline]
    unsafe fn load_some(from: *const f32, lanes: u32, fill: Self) -> Self {
        let read = |lane| {
            if lanes >> lane & 1 == 1 {
                from.wrapping_add(lane).read_unaligned()
            } else {
                fill.0[lane]
            }
        };
        if lanes & 0xF == 0xF { Self::load(from) } else { Self(from_fn(read)) }
    }

    #[inline]
    unsafe fn store_some(self, to: *mut f32, lanes: u32) {
        for lane in (0..4).filter(|lane| lanes >> lane & 1 == 1) {
            to.wrapping_add(lane).write_unaligned(self.0[lane]);
        }
    }

    #[inline]
    unsafe fn choose<const TEST: i32>(self, other: Self, then: Self, otherwise: Self) -> Self {
        let passes = |a: f32, b: f32| match TEST {
            EQUAL => a == b,
            LESS => a < b,
            AT_MOST => a <= b,
            _ => a.is_nan() || b.is_nan(),
        };
        Self(from_fn(|lane| {
            if passes(self.0[lane], other.0[lane]) { then.0[lane] } else { otherwise.0[lane] }
        }))
    }

    #[inline]
    unsafe fn evens(self, next: Self) -> Self {
        Self([self.0[0], self.0[2], next.0[0], next.0[2]])
    }

    #[inline]
    unsafe fn odds(self, next: Self) -> Self {
        Self([self.0[1], self.0[3], next.0[1], next.0[3]])
    }

    #[inline]
    unsafe fn sum(self) -> f32 {
        (self.0[0] + self.0[2]) + (self.0[1] + self.0[3])
    }
}
