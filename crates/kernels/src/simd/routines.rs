//! The table of inner loops, built for each instruction set, and the choice among those.

use std::fmt;
use std::ops::Range;

use tuck_ir::DType;
use tuck_ops::primitive::{Binary, Unary};

use super::blocks::BlockStrip;
use super::byte_finish::{self, ByteFinish};
use super::bytes::TapBytes;
use super::codes::CodeWords;
use super::direct::{self, DirectProduct};
use super::finish::{self, Finish};
use super::map::WeightedOffset;
#[cfg(target_arch = "aarch64")]
use super::neon;
use super::panel::{self, PanelProduct};
use super::quads::{QuadRoutines, quad_routines};
use super::requantize::Requantization;
use super::sliding::{self, PlaneFinish};
use super::softmax;
use super::stencil::StencilPlanes;
use super::strip::{StripProduct, WriteMode};
use super::unfold;
use super::winograd::{self, ImageSquares, PointMatrices};
#[cfg(target_arch = "x86_64")]
use super::x86;
use super::{
    blocks, bytes, codes, copy, halves, map, multiply, portable, requantize, stencil, typed,
};
use crate::patch::Patch;
use crate::window::KernelWindow;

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
            x86::has_avx2().then_some(&AVX2),
            #[cfg(target_arch = "x86_64")]
            (x86::has_avx2() && is_x86_feature_detected!("avxvnni")).then_some(&AVX2_VNNI),
            #[cfg(target_arch = "x86_64")]
            x86::has_avx512().then_some(&AVX512),
            #[cfg(target_arch = "x86_64")]
            (x86::has_avx512() && is_x86_feature_detected!("avx512vnni")).then_some(&AVX512_VNNI),
            #[cfg(target_arch = "aarch64")]
            neon::is_supported().then_some(&NEON),
            #[cfg(target_arch = "aarch64")]
            neon::has_dotprod().then_some(&NEON_DOTPROD),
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
            const $table: Routines =
                routines!(@build $list, stringify!($table), $vector, $attribute);
        )*
    };
    (@declare {$($module:ident::$name:ident($($arg:ident: $ty:ty),*) $(-> $result:ty)?;)*}) => {
        /// The loops of one instruction set. Each is described where it is defined.
        pub(crate) struct Routines {
            name: &'static str,
            /// Those on integer dot products, which some processors of a set have and others lack.
            pub(crate) quads: QuadRoutines,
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
        Routines { name: $label, quads: quad_routines!($vector, #$attribute), $($name),* }
    }};
}

routines! {
    {
        copy::copy_words(from: &Patch, to: &Patch);
        unfold::unfold_planes(
            window: &KernelWindow, starts: &Patch, positions: Range<usize>, panel: &Patch
        );
        finish::finish_rows(values: &Patch, finish: &Finish);

        map::unary(op: Unary, x: &Patch, result: &Patch) -> bool;
        map::binary(op: Binary, a: &Patch, b: &Patch, result: &Patch) -> bool;
        map::select(condition: &Patch, a: &Patch, b: &Patch, result: &Patch);
        map::reduce_rows(op: Binary, x: &Patch, result: &Patch) -> bool;
        softmax::exponentiate_rows(scores: &Patch, shifts: &[f32], totals: &mut [f32]);
        map::blend_rows(x: &Patch, rows: &[WeightedOffset], result: &Patch, mode: WriteMode);

        typed::typed_unary(op: Unary, x: &Patch, result: &Patch) -> bool;
        typed::typed_binary(op: Binary, a: &Patch, b: &Patch, result: &Patch) -> bool;
        typed::typed_select(condition: &Patch, a: &Patch, b: &Patch, result: &Patch);
        typed::convert(from: &Patch, to: &Patch) -> bool;

        panel::panel_products(product: &PanelProduct<'_>);
        multiply::outer_products(product: &StripProduct);
        multiply::dot_products(product: &StripProduct);
        direct::direct_products(product: &DirectProduct<'_>, positions: Range<usize>);
        blocks::block_products(strip: &BlockStrip);
        codes::decode(codes: &CodeWords, terms: Range<usize>, weights: &Patch);

        halves::convert_halves(from: &Patch, to: &Patch) -> bool;
        halves::round_to_half(half: DType, x: &Patch, result: &Patch);

        bytes::copy_bytes(from: &Patch, to: &Patch);
        bytes::interleave(taps: &TapBytes<'_>, to: *mut f32);
        bytes::greatest_bytes(taps: &TapBytes<'_>, to: *mut u8);
        requantize::requantize(work: &Requantization);
        byte_finish::finish_bytes(finish: &ByteFinish<'_>);

        stencil::stencil(planes: &StencilPlanes<'_>, positions: Range<usize>, result: &Patch);
        sliding::slide_rows(planes: &StencilPlanes<'_>, rows: Range<usize>, finish: &PlaneFinish);

        winograd::transform_image(squares: &ImageSquares, points: &PointMatrices);
        winograd::transform_weights(weights: &Patch, points: &PointMatrices);
        winograd::transform_sums(points: &PointMatrices, width: usize, result: &Patch);
    }
    PORTABLE = portable::Portable, #[inline(never)];
    #[cfg(target_arch = "x86_64")]
    AVX2 = x86::Avx2, #[target_feature(enable = "avx2,fma,f16c")];
    #[cfg(target_arch = "x86_64")]
    AVX512 = x86::Avx512, #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")];
    #[cfg(target_arch = "aarch64")]
    GENERIC_NEON = neon::Neon, #[inline(never)];
}

#[cfg(target_arch = "x86_64")]
static AVX2_VNNI: Routines = Routines {
    name: "AVX2_VNNI",
    quads: quad_routines!(x86::Avx2Vnni, #[target_feature(enable = "avx2,avxvnni")]),
    ..AVX2
};

#[cfg(target_arch = "x86_64")]
static AVX512_VNNI: Routines = Routines {
    name: "AVX512_VNNI",
    quads: quad_routines!(x86::Avx512Vnni, #[target_feature(enable = "avx512bw,avx512vnni")]),
    ..AVX512
};

#[cfg(target_arch = "aarch64")]
static NEON: Routines = Routines {
    name: "NEON",
    panel_products: neon::panel_products,
    outer_products: neon::outer_products,
    block_products: neon::block_products,
    // The compiler vectorises these, and uses NEON for any processor.
    typed_unary: PORTABLE.typed_unary,
    typed_binary: PORTABLE.typed_binary,
    typed_select: PORTABLE.typed_select,
    convert: PORTABLE.convert,
    ..GENERIC_NEON
};

#[cfg(target_arch = "aarch64")]
static NEON_DOTPROD: Routines = Routines {
    name: "NEON_DOTPROD",
    quads: QuadRoutines {
        outer_quads: neon::outer_quads,
        ..quad_routines!(neon::Dotprod, #[target_feature(enable = "dotprod")])
    },
    ..NEON
};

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
        } else if is_same_type && to.dtype().is_byte() {
            (self.copy_bytes)(from, to);
        } else {
            let has_halves = from.dtype().is_half() || to.dtype().is_half();
            let convert = if has_halves { self.convert_halves } else { self.convert };
            let has_loop = convert(from, to);
            if !has_loop {
                to.assign(from);
            }
        }
    }
}
