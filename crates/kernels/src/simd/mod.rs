//! The inner loops, written once over a [`Vector`](vector::Vector) and built for each instruction
//! set.
//!
//! # Inlining
//!
//! Only the entries of [`Routines`] are compiled with an instruction set enabled. So whatever uses
//! a vector must be `#[inline(always)]`, all the way down from there. Otherwise it is compiled on
//! its own for the plainest processor, and each vector instruction becomes a call. A closure has no
//! such attribute unless it is given one, which is why macros stand where closures might.
//!
//! A loop also works on its own copies of the patches that it is given. The compiler can then see
//! that no store changes them, and keeps their strides in registers.

/// Repeats a block for each index below a constant of at most 8. Arrays that it indexes then stay
/// in registers.
macro_rules! unrolled {
    ($index:ident < $count:expr => $body:block) => {
        unrolled!(@each $index, $count, $body, 0 1 2 3 4 5 6 7)
    };
    (@each $index:ident, $count:expr, $body:block, $($value:literal)*) => {$(
        if $value < $count {
            // This is just `$value`, but the lint against constant indices that are out of range
            // would fire in the copies that never run.
            let $index = usize::min($value, $count - 1);
            $body
        }
    )*};
}

mod blocks;
mod byte_finish;
mod bytes;
mod codes;
mod copy;
mod direct;
mod element;
mod finish;
mod halves;
mod map;
mod math;
mod multiply;
#[cfg(target_arch = "aarch64")]
mod neon;
mod panel;
mod portable;
mod prefetch;
mod quad_stencil;
mod quads;
mod requantize;
mod routines;
mod series;
mod sliding;
mod softmax;
mod stencil;
mod strip;
mod taps;
mod typed;
mod unfold;
mod vector;
mod wide;
mod winograd;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use blocks::{BlockStrip, CodePanel};
pub(crate) use byte_finish::{ByteFinish, Dequantization, ResidualSum};
pub(crate) use bytes::{Segment, TapBytes};
pub(crate) use codes::{CodeWords, WORD_BITS, code_at};
pub(crate) use direct::DirectProduct;
pub(crate) use finish::{Activation, Finish, FinishOp, FinishStep, MAX_FINISH_STEPS};
pub(crate) use map::WeightedOffset;
pub(crate) use panel::{PANEL_COLS, PANEL_STRIP_ROWS, PanelProduct};
pub(crate) use quad_stencil::QuadStencil;
pub(crate) use quads::{BLOCK_COLS, QUAD, QuadProduct, block_stride};
pub(crate) use requantize::{Quantization, Requantization};
pub(crate) use routines::Routines;
pub use routines::Simd;
pub(crate) use sliding::{PlaneFinish, SLIDING_ROWS, can_slide_rows};
pub(crate) use stencil::{MAX_VECTOR_TAPS, PLANES_AT_ONCE, StencilPlanes, TapReduction};
pub(crate) use strip::{STRIP_COLS, STRIP_ROWS, StripProduct, WriteMode};
pub(crate) use taps::can_locate_taps;
pub(crate) use vector::{MAX_LANES, SLIDING_BYTES};
pub(crate) use wide::wide_products;
pub(crate) use winograd::{
    FILTER_SIDE, ImageSquares, MAX_SQUARES_ACROSS, POINTS, PointMatrices, SQUARE_SIDE,
};
