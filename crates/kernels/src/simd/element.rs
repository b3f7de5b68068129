//! The Rust type of each element type but f16.

use tuck_ir::Scalar;

use super::vector::{Portable, Vector};

/// An element, with conversions that are those of `cast`, and that the compiler can vectorise.
pub(super) trait Element: Copy + Default {
    /// The instruction set of its loops, where `V` is at hand. Rare types have just one, to keep
    /// the binary small.
    type Set<V: Vector>: Vector;

    fn get(self) -> Scalar;

    fn of(value: Scalar) -> Self;

    /// Going through f64 would halve the lanes.
    #[inline(always)]
    fn of_f32(x: f32) -> Self {
        Self::of(x.get())
    }

    #[inline(always)]
    fn cast<To: Element>(self) -> To {
        To::of(self.get())
    }
}

impl Element for f32 {
    type Set<V: Vector> = V;

    #[inline(always)]
    fn get(self) -> Scalar {
        Scalar::Float(self.into())
    }

    #[inline(always)]
    fn of(value: Scalar) -> Self {
        f64::of(value) as Self
    }

    #[inline(always)]
    fn cast<To: Element>(self) -> To {
        To::of_f32(self)
    }
}

impl Element for f64 {
    type Set<V: Vector> = V;

    #[inline(always)]
    fn get(self) -> Scalar {
        Scalar::Float(self)
    }

    #[inline(always)]
    fn of(value: Scalar) -> Self {
        value.as_f64()
    }
}

/// A bool as it lies in memory, where any byte but 0 is true.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub(super) struct Truth(u8);

impl Element for Truth {
    type Set<V: Vector> = V;

    #[inline(always)]
    fn get(self) -> Scalar {
        Scalar::Bool(self.0 != 0)
    }

    #[inline(always)]
    fn of(value: Scalar) -> Self {
        Self(u8::from(value.as_f64() != 0.0))
    }
}

/// The same as `x as Self`, which is not vectorised.
macro_rules! saturated {
    ($x:ident: $float:ty, $via:ty) => {{
        // A wide integer's maximum rounds up, out of its range.
        let (least, top) = (Self::MIN as $float, Self::MAX as $float);
        let most = if Self::BITS > <$float>::MANTISSA_DIGITS { top.next_down() } else { top };
        let raised = if $x > least { $x } else { least };
        // SAFETY: it is finite and in range, even for NaN.
        let within =
            unsafe { if raised < most { raised } else { most }.to_int_unchecked::<$via>() } as Self;
        let saturated = if $x > most && most < top { Self::MAX } else { within };
        if $x.is_nan() { 0 } else { saturated }
    }};
}

/// A float becomes one of these integers by way of `$via`, which processors convert to directly.
macro_rules! integers {
    ($set:ty, $via:ty: $($rust:ty),*) => {$(
        impl Element for $rust {
            type Set<V: Vector> = $set;

            #[inline(always)]
            fn get(self) -> Scalar {
                Scalar::Int(self.into())
            }

            #[inline(always)]
            fn of(value: Scalar) -> Self {
                match value {
                    Scalar::Float(x) => saturated!(x: f64, $via),
                    Scalar::Int(x) => x as Self,
                    Scalar::Bool(x) => x.into(),
                }
            }

            #[inline(always)]
            fn of_f32(x: f32) -> Self {
                saturated!(x: f32, $via)
            }
        }
    )*};
}
integers!(V, i32: i8, u8, i32);
integers!(Portable, i32: i16, u16);
integers!(Portable, i64: u32, i64);
integers!(Portable, u64: u64);
