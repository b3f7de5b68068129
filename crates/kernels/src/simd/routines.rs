//! The table of inner loops, built for each instruction set, and the choice among those.

use std::fmt;
use std::ops::Range;

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};

use super::map::WeightedOffset;
use super::stencil::StencilPlanes;
use super::strip::{StripProduct, WriteMode};
#[cfg(target_arch = "x86_64")]
use super::x86;
use super::zero_points::ZeroPointCycle;
use super::{copy, map, multiply, pairs, portable, stencil, typed};
use crate::patch::Patch;

/// An instruction set that this processor has.
#[derive(Clone, Copy)]
pub struct Simd {
    routines: &'static Routines,
}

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
        sets.into_iter().flatten().map(|routines| Self { routines }).collect()
    }

    /// The fastest of them.
    pub fn best() -> Self {
        Self::available().pop().unwrap_or(Self { routines: &PORTABLE })
    }

    pub(crate) fn routines(self) -> &'static Routines {
        self.routines
    }
}

impl fmt::Debug for Simd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.routines.name)
    }
}

/// Declares [`Routines`] with a field for each listed function, and then a table of that type for
/// each instruction set. For AVX2, the line `copy::copy_words(…);` makes the entry
///
/// ```text
/// #[target_feature(enable = "avx2,fma")]
/// unsafe fn copy_words(…) { copy::copy_words::<Avx2>(…) }
/// ```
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
        map::reduce_rows(op: Binary, x: &Patch, result: &Patch) -> bool;
        map::blend_rows(x: &Patch, rows: &[WeightedOffset], result: &Patch, mode: WriteMode);

        typed::typed_unary(op: Unary, x: &Patch, result: &Patch) -> bool;
        typed::typed_binary(op: Binary, a: &Patch, b: &Patch, result: &Patch) -> bool;
        typed::typed_select(condition: &Patch, a: &Patch, b: &Patch, result: &Patch);
        typed::convert(from: &Patch, to: &Patch) -> bool;

        multiply::outer_products(product: &StripProduct);
        multiply::dot_products(product: &StripProduct);

        pairs::pair_up(bytes: &Patch, zeros: &ZeroPointCycle<'_>, words: &Patch);
        pairs::interleave(bytes: &Patch, zeros: &ZeroPointCycle<'_>, words: &Patch);
        pairs::outer_pairs(product: &StripProduct);
        pairs::dot_pairs(product: &StripProduct);

        stencil::stencil(planes: &StencilPlanes<'_>, positions: Range<usize>, result: &Patch);
    }
    PORTABLE = portable::Portable, #[inline(never)];
    #[cfg(target_arch = "x86_64")]
    AVX2 = x86::Avx2, #[target_feature(enable = "avx2,fma")];
    #[cfg(target_arch = "x86_64")]
    AVX512 = x86::Avx512, #[target_feature(enable = "avx512f")];
}

impl Routines {
    /// Fills `to` from `from`, converting as `cast` does.
    #[inline]
    pub(crate) unsafe fn copy(&self, from: &Patch, to: &Patch) {
        let is_same_type = from.dtype() == to.dtype();
        let has_gaps = from.col_stride != 1 || to.col_stride != 1;
        if is_same_type && matches!(to.dtype(), DType::F32 | DType::I32) {
            (self.copy_words)(from, to);
        } else if is_same_type && has_gaps {
            // This chooses the better order for a transpose, and keeps every bit.
            to.assign(from);
        } else {
            let has_loop = (self.convert)(from, to);
            if !has_loop {
                to.assign(from);
            }
        }
    }
}
