//! The loops for 64-bit Arm.
//!
//! NEON has 32 registers of four lanes. [`Neon`] is a pair of them, so the generic loops see the
//! shape of AVX2, for which they are tuned already: 16 vectors of eight lanes.
//!
//! Two habits of those loops are dear here. A broadcast takes a load of its own, where NEON can
//! multiply by any lane of a register for nothing. And there are no masks, so a partial vector goes
//! lane by lane. The loops that would suffer most have their own forms in this folder, which work
//! on single **registers**.
//!
//! Every such processor has NEON, so nothing needs to be inlined to get the instruction set.

/// Repeats a block for each lane of a register, as the constant that an intrinsic takes.
macro_rules! each_lane {
    ($lane:ident => $body:block) => {
        each_lane!(@each $lane, $body, 0 1 2 3)
    };
    (@each $lane:ident, $body:block, $($value:literal)*) => {$({
        const $lane: i32 = $value;
        $body
    })*};
}

mod by_lane;
mod multiply;
mod nibbles;
mod panel;
mod partial;
mod quads;
mod register;
mod vector;

pub(super) use multiply::outer_products;
pub(super) use nibbles::block_products;
pub(super) use panel::panel_products;
pub(super) use quads::{Dotprod, outer_quads};
pub(super) use vector::Neon;

/// The loops take the first byte of a lane for its lowest.
pub(super) fn is_supported() -> bool {
    cfg!(target_endian = "little")
}

pub(super) fn has_dotprod() -> bool {
    is_supported() && std::arch::is_aarch64_feature_detected!("dotprod")
}
