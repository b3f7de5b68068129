//! What convolutions and pools share: a window that slides over the spatial axes.
//!
//! An operand's axes are the batch, the channels, and then the spatial ones. A variable called
//! `spatial` counts only those. A list of pads has one for the front of each spatial axis, and then
//! one for the back of each.

use tuck_ir::Type;

use super::{FIX_ATTRIBUTES, FIX_SHAPES, Misfit, PieceBounds, require};
use crate::{Along, Reach};

/// The first axis after the batch and the channels.
pub(crate) const FIRST_SPATIAL: usize = 2;

/// The default of the strides and the dilations.
pub(super) const ONES: &str = "[1 for _ in shape(x)[2:]]";
/// The default of the pads.
pub(super) const NO_PADS: &str = "[0 for _ in range(2 * rank(x) - 4)]";

/// The bound on a window's attributes, which keeps their products from overflowing.
pub(super) const MAX_STEP: usize = 1 << 20;
/// The bound on a filter's extent, and on a pad. The gradient of a conv's weight is a conv whose
/// filter is as long as the signal.
pub(super) const MAX_FILTER: usize = 1 << 40;

/// What becomes of a last window that reaches past the padding.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Overhang {
    Dropped,
    /// It counts, unless it starts after the operand's last element.
    Kept,
}

/// The shape and the steps of a window, with an entry for each spatial axis.
#[derive(Clone, Copy)]
pub(super) struct SlidingWindow<'a> {
    /// How many taps it has.
    pub(super) extents: &'a [usize],
    /// The most that an extent may be.
    pub(super) max_extent: usize,
    pub(super) strides: &'a [usize],
    pub(super) dilations: &'a [usize],
}

impl SlidingWindow<'_> {
    /// Refuses a window that doesn't suit `x`, or that is too large to compute with. `pads` are
    /// magnitudes.
    pub(super) fn check(
        self,
        x: &Type,
        pads: impl ExactSizeIterator<Item = u64>,
    ) -> Result<(), Misfit> {
        let why = "the operand needs a batch, channels and a spatial axis";
        require(x.rank() > FIRST_SPATIAL, why, FIX_SHAPES)?;

        let axes = x.rank() - FIRST_SPATIAL;
        let lengths = [self.extents.len(), self.strides.len(), self.dilations.len()];
        require(
            lengths == [axes; 3] && pads.len() == 2 * axes,
            "the window, strides and dilations need one entry for each spatial axis, and pads two",
            FIX_ATTRIBUTES,
        )?;

        let mut steps = self.strides.iter().chain(self.dilations);
        let is_in_range = self.extents.iter().all(|extent| (1..=self.max_extent).contains(extent))
            && steps.all(|step| (1..=MAX_STEP).contains(step))
            && pads.max() <= Some(MAX_FILTER as u64);
        let why = "the window must not be empty, and strides, dilations and a pool's window must \
                   be from 1 to 2^20";
        require(is_in_range, why, FIX_ATTRIBUTES)
    }

    /// The distance from the first tap to just past the last.
    pub(super) fn span(self, spatial: usize) -> usize {
        (self.extents[spatial] - 1) * self.dilations[spatial] + 1
    }

    /// The shape of `x`, with the number of the window's positions on each spatial axis.
    pub(super) fn slid_over(
        self,
        x: &Type,
        pads: &[usize],
        overhang: Overhang,
    ) -> Result<Vec<usize>, Misfit> {
        self.check(x, pads.iter().map(|&pad| pad as u64))?;
        let (before, after) = pads.split_at(self.extents.len());

        let mut shape = x.shape.to_vec();
        for (spatial, extent) in shape[FIRST_SPATIAL..].iter_mut().enumerate() {
            let stride = self.strides[spatial];
            let operand_end = before[spatial] + *extent;
            let mut room = operand_end + after[spatial];
            if overhang == Overhang::Kept {
                room += stride - 1;
            }
            let why = "the window is larger than the padded operand";
            require(room >= self.span(spatial), why, FIX_ATTRIBUTES)?;

            let last = (room - self.span(spatial)) / stride;
            let drops_last = overhang == Overhang::Kept && last * stride >= operand_end;
            *extent = if drops_last { last } else { last + 1 };
        }
        Ok(shape)
    }

    /// How each axis of the operand is read, where the channels are kept apart.
    pub(super) fn reaches(self, pads: &[usize]) -> Vec<Reach> {
        let leading = (0..FIRST_SPATIAL).map(|axis| Reach::same(Along::Axis(axis)));
        let sliding = (0..self.extents.len()).map(|spatial| {
            let along = Along::Axis(FIRST_SPATIAL + spatial);
            let first = -(pads[spatial] as i64);
            Reach::sliding(along, self.strides[spatial], first, self.span(spatial))
        });
        leading.chain(sliding).collect()
    }

    /// The pads of a piece, which are only those that its windows touch.
    pub(super) fn pads_of_piece(self, pads: &[usize], piece: &PieceBounds<'_>) -> Vec<usize> {
        let mut local = pads.to_vec();
        let Some(spatial) = piece.axis.checked_sub(FIRST_SPATIAL) else { return local };
        let back = spatial + self.extents.len();

        // These positions count from the start of the front padding.
        let stride = self.strides[spatial];
        let start = piece.range.start * stride;
        let end = (piece.range.end - 1) * stride + self.span(spatial);
        let operand_start = pads[spatial];
        let operand_end = operand_start + piece.operands[0].shape[piece.axis];
        let padded_end = operand_end + pads[back];

        local[spatial] = end.min(operand_start).saturating_sub(start);
        local[back] = end.min(padded_end).saturating_sub(start.max(operand_end));
        local
    }
}
