//! The Rust type of each element type but f16 and bf16.

use tuck_ir::Scalar;

use super::portable::Portable;
use super::vector::Vector;

/// An element, with conversions that are those of `cast`, and that the compiler can vectorise.
pub(super) trait Element: Copy + Default {
    /// The instruction set of its loops, where `V` is at hand. Rare types have just one, to keep
    /// the binary small.
    type InstructionSet<V: Vector>: Vector;

    fn get(self) -> Scalar;

    fn of(value: Scalar) -> Self;

    /// As [`Self::of`]. Integers convert directly, since going through f64 would halve the lanes.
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
    type InstructionSet<V: Vector> = V;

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
    type InstructionSet<V: Vector> = V;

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
pub(super) struct BoolByte {
    byte: u8,
}

impl Element for BoolByte {
    type InstructionSet<V: Vector> = V;

    #[inline(always)]
    fn get(self) -> Scalar {
        Scalar::Bool(self.byte != 0)
    }

    #[inline(always)]
    fn of(value: Scalar) -> Self {
        Self { byte: u8::from(value.as_f64() != 0.0) }
    }
}

/// The same as `x as Self`, in a form that the compiler vectorises.
macro_rules! saturated {
    ($x:ident: $float:ty, $via:ty) => {{
        // A wide integer's maximum rounds up, out of its range, so the clamp stops one float short.
        let least = Self::MIN as $float;
        let top = Self::MAX as $float;
        let is_top_rounded = Self::BITS > <$float>::MANTISSA_DIGITS;
        let most = if is_top_rounded { top.next_down() } else { top };

        let raised = if $x > least { $x } else { least };
        let clamped = if raised < most { raised } else { most };
        // SAFETY: it is finite and in range, even for NaN.
        let within = unsafe { clamped.to_int_unchecked::<$via>() } as Self;

        let saturated = if is_top_rounded && $x > most { Self::MAX } else { within };
        if $x.is_nan() { 0 } else { saturated }
    }};
}

/// Implements [`Element`] for integers whose loops use the instruction set `$set`. A float becomes
/// one of them by way of `$via`, which processors convert to directly.
macro_rules! integers {
    ($set:ty, $via:ty: $($rust:ty),*) => {$(
        impl Element for $rust {
            type InstructionSet<V: Vector> = $set;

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
