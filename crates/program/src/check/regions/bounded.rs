//! The proof that a piece which is right at the bound is right at every size.
//!
//! In a smaller run a piece computes the part of its region that lies in the whole's box, from the
//! parts of its reads that lie in the operands' boxes. A cut of static axes is the same cut in
//! every run. A cut of a bounded axis must read that same range of axes of that same extent, so that
//! all of them end together.

use tuck_ir::{Attr, Region, Type};
use tuck_ops::{Meaning, Primitive, Read, Work};

use super::cut::PieceCut;
use crate::check::bounds::{entry_of, is_view_at_every_size};

/// The first axis of an image after its batch and its channels.
const FIRST_SPATIAL: usize = 2;

impl PieceCut<'_> {
    /// Whether the piece, with these reads, is the same cut of the whole at every size.
    pub(super) fn holds_at_every_size(&self, reads: &[Read]) -> bool {
        let whole = self.whole;
        if !whole.is_bounded() {
            return true;
        }
        let reads_are_right = reads.iter().zip(&self.local.operands).all(|(read, given)| {
            let Read::Operand(position, region) = read else { return true };
            let operand = &whole.operands[*position];
            operand.of_region(region) == *given && self.keeps_pace(*position, region)
        });
        let Some(axis) = self.axis else { return reads_are_right && !reduces_bounded_axis(whole) };

        let region = Region::whole(&whole.result.shape).with(axis, self.range.clone());
        reads_are_right
            && whole.result.of_region(&region) == self.local.result
            && self.keeps_bounded_attributes(axis)
    }

    /// Whether the axes that are cut from an operand are bounded just as the piece's axis is.
    pub(super) fn keeps_pace(&self, position: usize, read: &Region) -> bool {
        let operand = &self.whole.operands[position];
        let extent = self.axis.and_then(|axis| self.whole.result.bounded(axis));
        let is_cut = |own: usize| read.range(own) != (0..operand.shape[own]);
        let follows = |own: usize| {
            operand.bounded(own) == extent && (extent.is_none() || read.range(own) == self.range)
        };
        // A window may reach all of an axis at the bound, and still move along it.
        let is_followed =
            |&own: &usize| is_cut(own) || (Some(own) == self.axis && self.slides(position));
        (0..operand.rank()).filter(is_followed).all(follows)
    }

    /// Whether the op reads an operand's axis at positions that follow the same axis of the piece.
    fn slides(&self, position: usize) -> bool {
        let is_spatial = self.axis >= Some(FIRST_SPATIAL);
        match (&self.whole.kernel, self.whole.primitive()) {
            (Some(kernel), _) => kernel.steps.iter().any(|step| {
                let is_conv = matches!(
                    step.work,
                    Work::Apply(Primitive::Conv(_) | Primitive::ConvTranspose(_))
                );
                is_conv && is_spatial && step.operands[0] == position
            }),
            (None, Some(primitive)) => matches!(
                primitive,
                Primitive::MaxPool(_)
                    | Primitive::AveragePool(_)
                    | Primitive::Resize(_)
                    | Primitive::Slice(_)
                    | Primitive::Concat(_)
                    | Primitive::Pad(_)
            ),
            (None, None) => false,
        }
    }

    /// Whether the piece has the whole's bounded attributes, and none of them bears on its axis.
    fn keeps_bounded_attributes(&self, axis: usize) -> bool {
        let Self { whole, local, .. } = *self;
        let is_fixed = |attribute: &str, entry: usize| {
            entry_of(whole, attribute, entry).is_some_and(|it| !it.is_bounded())
        };
        let rank = whole.result.rank();
        match whole.primitive() {
            // These spell out their results, which the caller has compared.
            Some(Primitive::Reshape(_)) => is_view_at_every_size(whole),
            Some(Primitive::Expand(_) | Primitive::Resize(_)) | None => true,
            Some(Primitive::Slice(slice)) => {
                let entry = slice.axes.iter().position(|&sliced| sliced == axis);
                // A negative start is a plain number, yet it moves with the end of a bounded axis.
                let starts_alike =
                    |it: usize| entry_of(local, "starts", it) == entry_of(whole, "starts", it);
                let mut other_entries = (0..slice.axes.len()).filter(|&it| Some(it) != entry);
                entry.is_none_or(|it| is_fixed("starts", it))
                    && other_entries.all(starts_alike)
                    && has_extents_of(local, whole)
            }
            Some(Primitive::Pad(_)) => {
                is_fixed("pads", axis)
                    && is_fixed("pads", rank + axis)
                    && has_extents_of(local, whole)
            }
            Some(_) => has_extents_of(local, whole),
        }
    }
}

/// Whether each extent in the attributes of `whole` has the same place in those of `local`.
fn has_extents_of(local: &Meaning, whole: &Meaning) -> bool {
    whole.local_op().attributes().iter().all(|attribute| {
        let own = local.local_op().attribute(&attribute.name);
        match (attribute.value.as_list(), own.and_then(Attr::as_list)) {
            (Some(wanted), Some(own)) => {
                wanted.iter().zip(own).all(|(wanted, own)| !wanted.is_bounded() || wanted == own)
            }
            _ => !attribute.value.is_bounded() || own == Some(&attribute.value),
        }
    })
}

/// The parts of a mean over a bounded axis would be divided by the count at the bound.
fn reduces_bounded_axis(meaning: &Meaning) -> bool {
    let Some(kernel) = &meaning.kernel else { return false };
    kernel.steps.iter().any(|step| {
        let Work::Apply(Primitive::Reduce(reduce)) = &step.work else { return false };
        let operand: &Type = &kernel.steps[step.operands[0]].ty;
        reduce.axes.iter().any(|&axis| operand.bounded(axis).is_some())
    })
}
