//! Pools, which combine the elements under a sliding window, channel by channel.

use tuck_ir::{DType, Type};

use super::sliding::{FIRST_SPATIAL, MAX_STEP, NO_PADS, ONES, Overhang, SlidingWindow};
use super::{FIX_DTYPES, FIX_SHAPES, PieceBounds, Semantics, Typed, product, require};
use crate::IndexMap;

/// Declares a primitive that has the attributes of a pool's window, followed by its own.
macro_rules! pool {
    ($(#[doc = $doc:literal])+ $ty:ident = $name:literal ($inputs:literal) { $($own:tt)* }) => {
        primitive! {
            $(#[doc = $doc])+
            $ty = $name ($inputs) {
                /// The window's extent along each spatial axis.
                kernel_shape: Vec<usize> as Sizes,
                /// The step along each spatial axis.
                strides: Vec<usize> as Sizes = ONES,
                /// The spacing of the window's taps.
                dilations: Vec<usize> as Sizes = ONES,
                /// The padding before each spatial axis, then after each.
                pads: Vec<usize> as Sizes = NO_PADS,
                /// Whether a last window that overhangs the padding counts.
                ceil_mode: bool as Bool = "false",
                $($own)*
            }
        }

        impl $ty {
            fn window(&self) -> SlidingWindow<'_> {
                SlidingWindow {
                    extents: &self.kernel_shape,
                    max_extent: MAX_STEP,
                    strides: &self.strides,
                    dilations: &self.dilations,
                }
            }

            /// The type that pooling `x` gives.
            fn pooled(&self, x: &Type) -> Typed {
                Ok(x.with_shape(self.window().slid_over(x, &self.pads, self.overhang())?))
            }

            fn overhang(&self) -> Overhang {
                if self.ceil_mode { Overhang::Kept } else { Overhang::Dropped }
            }
        }
    };
}

pool! {
    /// The greatest element of each window, or NaN if it holds one. Padding takes no part.
    MaxPool = "max_pool" ("x") {}
}

pool! {
    /// The gradient of `max_pool` for `x`. Each element of `upstream` goes to the first greatest
    /// element of its window.
    MaxPoolGradient = "max_pool_gradient" ("x, upstream") {}
}

pool! {
    /// The mean of each window. Integers round to the nearest, with ties away from zero.
    AveragePool = "average_pool" ("x") {
        /// Whether taps on the padding count as zeros. Those that overhang it never count.
        count_include_pad: bool as Bool = "false",
    }
}

fn pool_map(
    window: SlidingWindow<'_>,
    pads: &[usize],
    overhang: Overhang,
    result: &Type,
) -> IndexMap {
    let mut map = IndexMap::new(vec![window.reaches(pads)], result);
    let (before, after) = pads.split_at(window.extents.len());
    for spatial in 0..window.extents.len() {
        // A window may lie wholly on such padding, and a piece would drop it as an overhang.
        if overhang == Overhang::Kept && before[spatial].max(after[spatial]) >= window.span(spatial)
        {
            map.grains[FIRST_SPATIAL + spatial] = None;
        }
    }
    map
}

/// One operation for each tap of each window.
fn pool_flops(window: SlidingWindow<'_>, pooled: &Type) -> u64 {
    product(window.extents.iter().copied().chain([pooled.elements()]))
}

impl Semantics for MaxPool {
    fn check(&mut self, operands: &[Type]) -> Typed {
        require(operands[0].dtype != DType::Bool, "it works on numbers", FIX_DTYPES)?;
        self.pooled(&operands[0])
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        pool_map(self.window(), &self.pads, self.overhang(), result)
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        self.pads = self.window().pads_of_piece(&self.pads, piece);
    }

    fn flops(&self, _: &[Type], result: &Type) -> u64 {
        pool_flops(self.window(), result)
    }
}

impl Semantics for AveragePool {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let dtype = operands[0].dtype;
        let is_quantized = dtype.is_byte() || dtype == DType::I16;
        require(
            dtype.is_float() || is_quantized,
            "it works on floats, u8, i8 and i16",
            FIX_DTYPES,
        )?;
        self.pooled(&operands[0])
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        pool_map(self.window(), &self.pads, self.overhang(), result)
    }

    fn restrict(&mut self, piece: &PieceBounds<'_>) {
        self.pads = self.window().pads_of_piece(&self.pads, piece);
    }

    fn flops(&self, _: &[Type], result: &Type) -> u64 {
        pool_flops(self.window(), result)
    }
}

impl Semantics for MaxPoolGradient {
    fn check(&mut self, operands: &[Type]) -> Typed {
        let x = &operands[0];
        require(x.dtype.is_float(), "it works on floats", FIX_DTYPES)?;
        let pooled = self.pooled(x)?;
        require(operands[1] == pooled, format_args!("`upstream` must be {pooled}"), FIX_SHAPES)?;
        Ok(x.clone())
    }

    fn index_map(&self, _: &[Type], result: &Type) -> IndexMap {
        IndexMap::pointwise_except(2, result, |axis| axis >= FIRST_SPATIAL)
    }

    fn flops(&self, operands: &[Type], _: &Type) -> u64 {
        pool_flops(self.window(), &operands[1])
    }
}
