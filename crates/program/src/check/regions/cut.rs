//! A piece as a cut of its whole, and the needs that many ops have in common.

use std::ops::Range;

use tuck_ir::{Region, Type};
use tuck_ops::Meaning;

use super::windows::{AxisTaps, WholeAndLocal};

/// A piece, which takes a range of one axis of its whole's work.
pub(super) struct PieceCut<'a> {
    pub(super) whole: &'a Meaning,
    /// The op that the piece runs.
    pub(super) local: &'a Meaning,
    /// The axis of the result that is cut, or none where the piece is a part of a sum.
    pub(super) axis: Option<usize>,
    pub(super) range: Range<usize>,
}

/// What a piece must read of one operand.
pub(super) enum NeededRegion {
    All,
    /// This range of one axis, and all of the others.
    Range {
        axis: usize,
        range: Range<usize>,
    },
}

impl<'a> PieceCut<'a> {
    /// Nothing unless `region` cuts just one axis, and the local op gives a result of its shape.
    pub(super) fn new(whole: &'a Meaning, local: &'a Meaning, region: &Region) -> Option<Self> {
        let shape = &whole.result.shape;
        let Region(ranges) = region;
        // A range past the result's axes gives some terms of a sum.
        let is_cut = |&axis: &usize| axis >= shape.len() || ranges[axis] != (0..shape[axis]);
        let mut cut_axes = (0..ranges.len()).filter(is_cut);
        let axis = cut_axes.next()?;

        let has_shape = region.shape().get(..shape.len()) == Some(&local.result.shape[..]);
        if cut_axes.next().is_some() || !has_shape {
            return None;
        }
        let range = ranges[axis].clone();
        Some(Self { whole, local, axis: (axis < shape.len()).then_some(axis), range })
    }

    /// An operand's axis that is read index for index with the cut.
    pub(super) fn same_range(&self, axis: usize) -> NeededRegion {
        NeededRegion::Range { axis, range: self.range.clone() }
    }

    /// An operand whose `shape` broadcasts against axes of which `axis` is cut, out of `rank`.
    pub(super) fn broadcast(&self, shape: &[usize], axis: usize, rank: usize) -> NeededRegion {
        match (axis + shape.len()).checked_sub(rank) {
            Some(own) if shape[own] != 1 => self.same_range(own),
            _ => NeededRegion::All,
        }
    }

    /// An operand under a window, where the whole op and the local one have these pads.
    pub(super) fn sliding(
        &self,
        window: AxisTaps,
        whole: &[usize],
        local: &[usize],
        operand: &Type,
        read: &Region,
    ) -> Option<NeededRegion> {
        let axis = window.axis;
        let range = range_of(read, axis);
        // A list has the pads before the last few axes, then those after them.
        let entry = (axis + whole.len() / 2).checked_sub(operand.rank())?;
        let pads_at =
            |entry: usize| WholeAndLocal { whole: whole[entry] as i64, local: local[entry] as i64 };
        let before = pads_at(entry);
        let after = pads_at(entry + whole.len() / 2);
        let is_alike = window.slides_alike(&self.range, &range, operand.shape[axis], before, after);
        is_alike.then_some(NeededRegion::Range { axis, range })
    }
}

pub(super) fn range_of(Region(ranges): &Region, axis: usize) -> Range<usize> {
    ranges[axis].clone()
}
