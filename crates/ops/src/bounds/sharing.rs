//! Which ways of sharing bytes hold at every size.
//!
//! Every value keeps the offset and the strides that it has at the bound. So a view, or an operand
//! that is held, must start at the same place in every run.

use tuck_ir::{Extent, Type};

use super::primitives::listed_in;
use super::reshapes::have_same_gaps;
use crate::{Meaning, Primitive};

impl Meaning {
    /// Whether an op that is a view at the bound is the first part of that view at every size.
    pub(crate) fn keeps_its_view(&self) -> bool {
        if !self.is_bounded() {
            return true;
        }
        match self.primitive() {
            Some(Primitive::Reshape(_)) => have_same_gaps(&self.operands[0], &self.result),
            Some(Primitive::Slice(slice)) => {
                let starts = listed_in(self.local_op(), "starts");
                let is_fixed = |(start, &axis): (&Extent, &usize)| match start.constant() {
                    Some(start) => start >= 0 || self.operands[0].bounded(axis).is_none(),
                    None => false,
                };
                starts.iter().zip(&slice.axes).all(is_fixed)
            }
            Some(_) => true,
            None => self.result.has_extents_of(&self.operands[0]),
        }
    }

    /// Whether an operand that the result contains starts at the same index at every size.
    pub(crate) fn keeps_in_place(&self, operand: usize) -> bool {
        match self.primitive() {
            Some(Primitive::Concat(concat)) if self.result.bounded(concat.axis).is_some() => {
                self.operands[..operand].iter().all(|part| part.bounded(concat.axis).is_none())
            }
            // A border after a bounded axis would be written within the operand's own place.
            Some(Primitive::Pad(pad)) => {
                let (_, after) = pad.pads.split_at(self.result.rank());
                !self.local_op().is_bounded()
                    && self.operands[0].bounded_axes().all(|(axis, _)| after[axis] == 0)
            }
            _ => true,
        }
    }

    /// Whether the op **appends** to this operand: it is a concat, and in a small run it writes the
    /// later parts where the end of this one would lie at the bound.
    pub fn appends_to(&self, operand: usize) -> bool {
        let Some(Primitive::Concat(concat)) = self.primitive() else { return false };
        self.operands[operand].bounded(concat.axis).is_some() && operand + 1 < self.operands.len()
    }

    /// Whether the op is a view that **trims** its operand. In a small run, elements of the operand
    /// may then lie where the end of the view would at the bound.
    pub fn trims(&self) -> bool {
        let Some(Primitive::Slice(_) | Primitive::Expand(_)) = self.primitive() else {
            return false;
        };
        let operand: &Type = &self.operands[0];
        let new_axes = self.result.rank() - operand.rank();
        self.result.bounded_axes().any(|(axis, extent)| {
            axis.checked_sub(new_axes).and_then(|own| operand.bounded(own)) != Some(extent)
        })
    }
}
