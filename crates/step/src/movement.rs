//! Copies, and the borders of pads.

use tuck_ir::{Region, Scalar};
use tuck_ops::primitive::{Pad, PadMode};

use crate::placed::Placed;

/// Whether a copy between two places of one shape would do anything.
pub fn needs_copy<P: Placed>(from: &P, to: &P) -> bool {
    let is_same_place = from.has_same_origin(to) && from.view().axes() == to.view().axes();
    to.view().elements() > 0 && !is_same_place
}

/// The elements of a pad's result that lie round its operand.
pub struct Border<'a, P> {
    /// The whole result.
    pub result: &'a P,
    /// The region of the result that holds the operand.
    pub inner: Region,
    /// Whether the border is a constant, or else how it repeats the operand.
    pub mode: PadMode,
    /// The constant.
    pub value: Scalar,
}

impl<'a, P: Placed> Border<'a, P> {
    pub(crate) fn new(op: &Pad, operand: &P, result: &'a P) -> Self {
        let extents = operand.view().shape();
        let ranges = extents.iter().zip(&op.pads).map(|(extent, &before)| before..before + extent);
        Self { result, inner: Region(ranges.collect()), mode: op.mode, value: op.value }
    }

    /// The border as boxes that don't overlap.
    pub fn sides(&self) -> Vec<Region> {
        Region::whole(&self.result.view().shape()).without(&self.inner)
    }
}
