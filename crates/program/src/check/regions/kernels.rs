//! What a piece of a kernel needs of each operand.
//!
//! A kernel is elementwise steps and reductions over one domain, perhaps after a **head**: a matmul
//! or a conv. An operand of the head needs what that op needs. Any other broadcasts to the domain.
//!
//! The operands of a head have fixed places: the data first, then the weight, then a conv's bias.
//! Each function gives `None` for a cut that can't be right, whatever is read.

use tuck_ir::{Region, Type};
use tuck_ops::{Kernel, Meaning, Primitive, Work};

use super::cut::{NeededRegion, PieceCut, range_of};
use super::windows::{AxisTaps, WholeAndLocal};

const DATA: usize = 0;
const WEIGHT: usize = 1;
const BIAS: usize = 2;
const SCALES: usize = 3;

/// The axes of a conv's data and result. The spatial ones follow.
const BATCH: usize = 0;
const CHANNELS: usize = 1;

impl PieceCut<'_> {
    pub(super) fn need_of_kernel(
        &self,
        kernel: &Kernel,
        position: usize,
        read: &Region,
    ) -> Option<NeededRegion> {
        let operand = &self.whole.operands[position];
        if let Some(head) = kernel.head().map(|head| &kernel.steps[head])
            && let Some(place) = head.operands.iter().position(|&step| step == position)
        {
            return self.need_of_head(kernel, place, operand, read);
        }
        let axis = match self.axis {
            // A piece would reduce only a part of each row.
            Some(axis) if kernel.axes.contains(&axis) => return None,
            Some(axis) => axis,
            None if kernel.head().is_some() => return Some(NeededRegion::All),
            None => summed_axis(kernel, &self.whole.result)?,
        };
        Some(self.broadcast(&operand.shape, axis, kernel.domain.len()))
    }

    /// An operand that has this `place` among those of a matmul or a conv.
    fn need_of_head(
        &self,
        kernel: &Kernel,
        place: usize,
        ty: &Type,
        read: &Region,
    ) -> Option<NeededRegion> {
        let local = head_of(self.local.kernel.as_ref()?)?;
        let head = &kernel.steps[kernel.head()?];
        let weight = &kernel.steps[head.operands[WEIGHT]].ty;

        match (head_of(kernel)?, local) {
            (Primitive::MatMul(whole), Primitive::MatMul(local)) => {
                // A vector on the right gives the result no axis of columns.
                let columns = kernel.domain.len().checked_sub(1).filter(|_| weight.rank() > 1);
                if !self.keeps_zero_points(&whole.zero_points, &local.zero_points, columns) {
                    return None;
                }
                Some(self.need_of_matmul(kernel, place, ty))
            }

            // Every operand but the data has a row for each column of the result.
            (Primitive::BlockMatMul(whole), Primitive::BlockMatMul(local)) if whole == local => {
                let axis = self.axis?;
                let cuts_columns = axis + 1 == kernel.domain.len();
                Some(match (place, cuts_columns) {
                    (DATA, false) => self.same_range(axis),
                    (WEIGHT.., true) => self.same_range(0),
                    _ => NeededRegion::All,
                })
            }

            // The weight's axes are result channels, data channels, and then the taps.
            (Primitive::Conv(whole), Primitive::Conv(local)) => {
                if !self.keeps_zero_points(&whole.zero_points, &local.zero_points, Some(CHANNELS)) {
                    return None;
                }
                match (self.axis, place) {
                    (None, DATA | WEIGHT) => (whole.group == 1).then(|| self.same_range(1)),
                    (Some(BATCH), DATA) | (Some(CHANNELS), WEIGHT | BIAS | SCALES) => {
                        Some(self.same_range(0))
                    }
                    (Some(CHANNELS), DATA) if whole.group > 1 => {
                        self.need_of_groups(weight, whole.group, local.group)
                    }
                    (Some(axis @ 2..), DATA) => {
                        let taps = &weight.shape[2..];
                        let window = AxisTaps::new(axis, taps, &whole.strides, &whole.dilations);
                        self.sliding(window, &whole.pads, &local.pads, ty, read)
                    }
                    _ => Some(NeededRegion::All),
                }
            }

            // Here the weight's axes are data channels, result channels, and then the taps.
            (Primitive::ConvTranspose(whole), Primitive::ConvTranspose(local)) => {
                if !self.keeps_zero_points(&whole.zero_points, &local.zero_points, Some(CHANNELS)) {
                    return None;
                }
                match (self.axis, place) {
                    (None | Some(CHANNELS), _) if whole.group > 1 => None,
                    (None, DATA) | (Some(CHANNELS), WEIGHT) => Some(self.same_range(1)),
                    (None, WEIGHT) | (Some(BATCH), DATA) | (Some(CHANNELS), BIAS | SCALES) => {
                        Some(self.same_range(0))
                    }
                    (Some(axis @ 2..), DATA) => {
                        let taps = &weight.shape[2..];
                        let window = AxisTaps::new(axis, taps, &whole.strides, &whole.dilations);
                        let range = range_of(read, axis);
                        let crop = WholeAndLocal {
                            whole: whole.pads[axis - 2],
                            local: local.pads[axis - 2],
                        };
                        let is_alike =
                            window.spreads_alike(&self.range, &range, ty.shape[axis], crop);
                        is_alike.then_some(NeededRegion::Range { axis, range })
                    }
                    _ => Some(NeededRegion::All),
                }
            }
            _ => None,
        }
    }

    fn need_of_matmul(&self, kernel: &Kernel, place: usize, ty: &Type) -> NeededRegion {
        let is_left = place == DATA;
        let rank = ty.rank();
        let Some(axis) = self.axis else {
            // A part of the sum takes some columns of the left factor, and those rows of the right.
            return self.same_range(if is_left { rank - 1 } else { rank.saturating_sub(2) });
        };
        let factors = kernel.head().map(|head| kernel.operand_types(head)).unwrap_or_default();
        let batch_rank = factors.iter().map(Type::rank).max().unwrap_or(0).saturating_sub(2);
        if axis < batch_rank {
            return self.broadcast(&ty.shape[..rank.saturating_sub(2)], axis, batch_rank);
        }
        // A vector on the left gives the result no axis of rows.
        let cuts_rows = axis == batch_rank && factors[0].rank() > 1;
        match (is_left, cuts_rows) {
            (true, true) => self.same_range(rank - 2),
            (false, false) => self.same_range(rank - 1),
            _ => NeededRegion::All,
        }
    }

    /// The input channels of some whole groups of a conv.
    fn need_of_groups(
        &self,
        weight: &Type,
        groups: usize,
        local_groups: usize,
    ) -> Option<NeededRegion> {
        let results_per_group = weight.shape[0] / groups;
        let first = self.range.start.checked_div(results_per_group)?;
        let end = first + local_groups;
        let is_whole_groups = self.range == (first * results_per_group..end * results_per_group);
        let range = first * weight.shape[1]..end * weight.shape[1];
        is_whole_groups.then_some(NeededRegion::Range { axis: 1, range })
    }

    /// Whether each of the piece's channels, which run along `channels`, has its own zero point.
    fn keeps_zero_points(&self, whole: &[i64], local: &[i64], channels: Option<usize>) -> bool {
        // After the first operand's, a list has one for each channel, or one for them all.
        let cuts_channels = self.axis.is_some() && self.axis == channels;
        if !cuts_channels || whole.len() <= 2 {
            return whole == local;
        }

        let Some(wanted) = whole[1..].get(self.range.clone()) else { return false };
        let of_channel = |channel: usize| local.get(1 + channel).or(local.get(1));
        whole.first() == local.first()
            && wanted.iter().enumerate().all(|(channel, zero)| of_channel(channel) == Some(zero))
    }
}

/// The length of the sum that an op's pieces may each take a part of.
pub(in crate::check) fn sum_length(meaning: &Meaning) -> Option<usize> {
    let kernel = meaning.kernel.as_ref()?;
    let Some(head) = kernel.head() else {
        return Some(kernel.domain[summed_axis(kernel, &meaning.result)?]);
    };
    let first = &kernel.steps[kernel.steps[head].operands[0]].ty.shape;
    match head_of(kernel)? {
        Primitive::MatMul(_) => first.last().copied(),
        Primitive::BlockMatMul(_) => None,
        // Every part would need the scales, and with them it would add the bias.
        _ if kernel.steps[head].operands.len() > SCALES => None,
        _ => first.get(1).copied(),
    }
}

/// The first long axis of a kernel's only reduction. A second reduction, or a result that is not
/// reduced, would need all of each row after the sum is done.
fn summed_axis(kernel: &Kernel, result: &Type) -> Option<usize> {
    let reductions =
        kernel.steps.iter().filter(|step| matches!(step.work, Work::Apply(Primitive::Reduce(_))));
    let axis = kernel.axes.iter().copied().find(|&axis| kernel.domain[axis] > 1)?;
    (reductions.count() == 1 && result.shape[axis] == 1).then_some(axis)
}

fn head_of(kernel: &Kernel) -> Option<&Primitive> {
    match &kernel.steps[kernel.head()?].work {
        Work::Apply(primitive) => Some(primitive),
        _ => None,
    }
}
