//! The inner loops, written once over a [`Vector`](vector::Vector) and built for each instruction
//! set.

/// Repeats a block for each index below a constant of at most 8. Arrays that it indexes then stay
/// in registers.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        unrolled!(@each $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (@each $index:ident, $count:expr, $body:block, $($value:literal)*) => {$(
        if $value < $count {
            let $index = usize::min($value, $count - 1);
            $body
        }
    )*};
}

mod copy;
mod element;
mod map;
mod math;
mod multiply;
mod pairs;
mod series;
mod slide;
mod typed;
mod vector;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::ops::Range;

pub(crate) use multiply::{STRIP_COLS, STRIP_ROWS};
pub(crate) use pairs::MAX_INTERLEAVED;
pub(crate) use slide::Planes;
use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};

use crate::patch::Patch;
use crate::zeros::Zeros;

/// An instruction set that this processor has.
#[derive(Clone, Copy)]
pub struct Simd(&'static Routines);

impl Simd {
    /// Every instruction set that this processor has, slowest first.
    pub fn available() -> Vec<Self> {
        let sets = [
            Some(&PORTABLE),
            #[cfg(target_arch = "x86_64")]
            (is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")).then_some(&AVX2),
            #[cfg(target_arch = "x86_64")]
            is_x86_feature_detected!("avx512f").then_some(&AVX512),
        ];
        sets.into_iter().flatten().map(Self).collect()
    }

    /// The fastest of them.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self(&PORTABLE))
    }

    pub(crate) fn routines(self) -> &'static Routines {
        self.0
    }
}

impl std::fmt::Debug for Simd {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0.name)
    }
}

/// Declares the table of routines, and fills it in for each instruction set from the generic
/// functions.
macro_rules! routines {
    ($list:tt $($(#[cfg($cfg:meta)])? $table:ident = $vector:ty, #$attribute:tt;)*) => {
        routines!(@declare $list);
        $(
            $(#[cfg($cfg)])?
            static $table: Routines =
                routines!(@build $list, stringify!($table), $vector, $attribute);
        )*
    };
    (@declare {$($module:ident::$name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*}) => {
        /// The loops of one instruction set. Each is described where it is defined.
        pub(crate) struct Routines {
            name: &'static str,
            $(pub(crate) $name: unsafe fn($($ty),*) $(-> $result)?,)*
        }
    };
    (
        @build {$($module:ident::$name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*},
        $label:expr, $vector:ty, $attribute:tt
    ) => {{
        $(
            #$attribute
            unsafe fn $name($($arg: $ty),*) $(-> $result)? {
                $module::$name::<$vector>($($arg),*)
            }
        )*
        Routines { name: $label, $($name),* }
    }};
}

routines! {
    {
        copy::copy_words(from: &Patch, to: &Patch);
        map::unary(op: Unary, x: &Patch, result: &Patch) -> bool;
        map::binary(op: Binary, a: &Patch, b: &Patch, result: &Patch) -> bool;
        map::select(condition: &Patch, a: &Patch, b: &Patch, result: &Patch);
        map::fold(op: Binary, x: &Patch, result: &Patch) -> bool;
        map::blend(x: &Patch, taps: &[(isize, f64)], result: &Patch, resumes: bool);
        typed::typed_unary(op: Unary, x: &Patch, result: &Patch) -> bool;
        typed::typed_binary(op: Binary, a: &Patch, b: &Patch, result: &Patch) -> bool;
        typed::typed_select(condition: &Patch, a: &Patch, b: &Patch, result: &Patch);
        typed::convert(from: &Patch, to: &Patch) -> bool;
        multiply::outer_products(left: &Patch, right: &Patch, sums: &Patch, resumes: bool, ahead: &Patch);
        multiply::dot_products(left: &Patch, right: &Patch, sums: &Patch, resumes: bool, ahead: &Patch);
        pairs::pair_up(bytes: &Patch, zeros: &Zeros<'_>, words: &Patch);
        pairs::interleave(bytes: &Patch, zeros: &Zeros<'_>, words: &Patch);
        pairs::outer_pairs(left: &Patch, right: &Patch, sums: &Patch, resumes: bool, ahead: &Patch);
        pairs::dot_pairs(left: &Patch, right: &Patch, sums: &Patch, resumes: bool, ahead: &Patch);
        slide::slide(planes: &Planes<'_>, cols: Range<usize>, result: &Patch);
    }
    PORTABLE = vector::Portable, #[inline(never)];
    #[cfg(target_arch = "x86_64")]
    AVX2 = x86::Avx2, #[target_feature(enable = "avx2,fma")];
    #[cfg(target_arch = "x86_64")]
    AVX512 = x86::Avx512, #[target_feature(enable = "avx512f")];
}

impl Routines {
    /// Fills `to` from `from`, converting as `cast` does.
    #[inline]
    pub(crate) unsafe fn copy(&self, from: &Patch, to: &Patch) {
        match (from.dtype(), to.dtype()) {
            (DType::F32, DType::F32) | (DType::I32, DType::I32) => (self.copy_words)(from, to),
            // That chooses the better order for a transpose, and keeps every bit.
            (own, other) if own == other && (from.col_stride, to.col_stride) != (1, 1) => {
                to.assign(from)
            }
            _ if (self.convert)(from, to) => {}
            _ => to.assign(from),
        }
    }
}
