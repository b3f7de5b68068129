//! Vectors for any processor.

use std::array::from_fn;
use std::mem::transmute;

use tuck_ir::DType;

use super::quads::QuadDot;
use super::vector::{AT_MOST, EQUAL, LESS, Vector};

/// Four lanes in plain Rust, which the compiler maps to whatever vectors every processor of the
/// target has.
#[derive(Clone, Copy)]
pub(super) struct Portable {
    lanes: [f32; 4],
}

/// Defines methods of [`Portable`] by what they do to one lane.
macro_rules! lanewise {
    ($($name:ident($own:ident $(, $other:ident)*) = $lane:expr;)*) => {$(
        #[inline]
        unsafe fn $name(self $(, $other: Self)*) -> Self {
            let lanes = from_fn(|lane| {
                let $own = self.lanes[lane];
                $(let $other = $other.lanes[lane];)*
                $lane
            });
            Self { lanes }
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
        // Elsewhere the instruction may be missing, and its emulation is very slow.
        mul_add(a, b, c) = if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c };
        sqrt(a) = a.sqrt();
        with_sign(a, b) = a.copysign(b);
        low_bits_as_exponent(a) = f32::from_bits(a.to_bits() << 23);
    }

    #[inline]
    unsafe fn splat(x: f32) -> Self {
        Self { lanes: [x; 4] }
    }

    #[inline]
    unsafe fn load(from: *const f32) -> Self {
        Self { lanes: from.cast::<[f32; 4]>().read_unaligned() }
    }

    #[inline]
    unsafe fn store(self, to: *mut f32) {
        to.cast::<[f32; 4]>().write_unaligned(self.lanes);
    }

    #[inline]
    unsafe fn load_masked(from: *const f32, lanes: u32, fill: Self) -> Self {
        if lanes & 0b1111 == 0b1111 {
            return Self::load(from);
        }
        let read = |lane: usize| {
            if lanes >> lane & 1 == 1 {
                from.wrapping_add(lane).read_unaligned()
            } else {
                fill.lanes[lane]
            }
        };
        Self { lanes: from_fn(read) }
    }

    #[inline]
    unsafe fn store_masked(self, to: *mut f32, lanes: u32) {
        for lane in (0..4).filter(|lane| lanes >> lane & 1 == 1) {
            to.wrapping_add(lane).write_unaligned(self.lanes[lane]);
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
        let chosen = |lane: usize| {
            if passes(self.lanes[lane], other.lanes[lane]) {
                then.lanes[lane]
            } else {
                otherwise.lanes[lane]
            }
        };
        Self { lanes: from_fn(chosen) }
    }

    #[inline]
    unsafe fn evens(self, next: Self) -> Self {
        Self { lanes: [self.lanes[0], self.lanes[2], next.lanes[0], next.lanes[2]] }
    }

    #[inline]
    unsafe fn odds(self, next: Self) -> Self {
        Self { lanes: [self.lanes[1], self.lanes[3], next.lanes[1], next.lanes[3]] }
    }

    #[inline]
    unsafe fn sum(self) -> f32 {
        let [a, b, c, d] = self.lanes;
        (a + c) + (b + d)
    }
}

impl QuadDot for Portable {
    type Vector = Self;
    const BYTES: DType = DType::I8;
    const BLOCK_ROWS: usize = 4;
    const BLOCK_VECTORS: usize = 2;

    #[inline]
    unsafe fn add_products(sums: Self, bytes: Self, signed: Self) -> Self {
        let sums = transmute::<Self, [i32; 4]>(sums);
        let [a, b] = transmute::<[Self; 2], [[i16; 8]; 2]>([bytes, signed]);

        // Processors multiply pairs of i16, so the low bytes and the high ones are taken apart.
        let low = |half: usize| i32::from(a[half] << 8 >> 8) * i32::from(b[half] << 8 >> 8);
        let high = |half: usize| i32::from(a[half] >> 8) * i32::from(b[half] >> 8);
        let lows: [i32; 4] = from_fn(|lane| low(2 * lane) + low(2 * lane + 1));
        let highs: [i32; 4] = from_fn(|lane| high(2 * lane) + high(2 * lane + 1));
        transmute::<[i32; 4], Self>(from_fn(|lane| {
            sums[lane].wrapping_add(lows[lane] + highs[lane])
        }))
    }
}
