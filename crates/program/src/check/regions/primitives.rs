//! What a piece of a primitive that is no kernel needs of each operand: pools, gathers, views and
//! the like.
//!
//! Each function gives `None` for a cut that can't be right, whatever is read.

use tuck_ir::{Region, View};
use tuck_ops::Primitive;
use tuck_ops::primitive::{PadMode, Resize};

use super::cut::{NeededRegion, PieceCut, range_of};
use super::windows::AxisTaps;
use crate::check::views;

impl PieceCut<'_> {
    /// Whether the local view takes, from `read`, the whole view's elements in the piece.
    pub(super) fn shows_its_elements(&self, primitive: &Primitive, read: &Region) -> Option<bool> {
        let shape = &self.whole.result.shape;
        let operand = View::dense(&self.whole.operands[0].shape);
        let whole = match primitive {
            Primitive::Reshape(_) => View::dense(shape),
            _ => views::rearranged(primitive, &operand, shape)?,
        };
        let piece = whole.region(&Region::whole(shape).with(self.axis?, self.range.clone()));
        Some(views::is_view_of(self.local, &operand.region(read), &piece))
    }

    pub(super) fn need_of_primitive(
        &self,
        primitive: &Primitive,
        position: usize,
        read: &Region,
    ) -> Option<NeededRegion> {
        let axis = self.axis?;
        let operands = &self.whole.operands;
        let operand = &operands[position];
        match (primitive, self.local.primitive()?) {
            (Primitive::Fetch(_) | Primitive::Spill(_) | Primitive::Move(_), _) => {
                Some(self.same_range(axis))
            }
            (Primitive::Receive(op), _) => (axis == op.axis).then(|| self.same_range(axis)),
            (Primitive::ArgSort(sort), _) => (axis != sort.axis).then(|| self.same_range(axis)),
            (Primitive::CumSum(sum), _) => (axis != sum.axis).then(|| self.same_range(axis)),
            // A pool treats each image and each channel alone.
            (
                Primitive::MaxPool(_) | Primitive::AveragePool(_) | Primitive::MaxPoolGradient(_),
                _,
            ) if axis < 2 => Some(self.same_range(axis)),
            (Primitive::MaxPool(pool), Primitive::MaxPool(local)) => {
                let window =
                    AxisTaps::new(axis, &pool.kernel_shape, &pool.strides, &pool.dilations);
                self.sliding(window, &pool.pads, &local.pads, operand, read)
            }
            (Primitive::AveragePool(pool), Primitive::AveragePool(local)) => {
                let window =
                    AxisTaps::new(axis, &pool.kernel_shape, &pool.strides, &pool.dilations);
                self.sliding(window, &pool.pads, &local.pads, operand, read)
            }
            (Primitive::Pad(pad), Primitive::Pad(local)) => {
                // Any other border is made of elements that the piece may lack.
                let is_plain = pad.mode == PadMode::Constant
                    || operand.shape[axis] == self.whole.result.shape[axis];
                if !is_plain {
                    return None;
                }
                self.sliding(AxisTaps::single(axis), &pad.pads, &local.pads, operand, read)
            }
            (Primitive::Concat(concat), _) if concat.axis == axis => {
                let start: usize = operands[..position].iter().map(|part| part.shape[axis]).sum();
                let within = |index: usize| index.saturating_sub(start).min(operand.shape[axis]);
                Some(NeededRegion::Range {
                    axis,
                    range: within(self.range.start)..within(self.range.end),
                })
            }
            (Primitive::Concat(_), _) => Some(self.same_range(axis)),
            (Primitive::UpdateSlice(whole), Primitive::UpdateSlice(local)) => {
                (whole == local && !whole.axes.contains(&axis)).then(|| self.same_range(axis))
            }
            (Primitive::Resize(whole), Primitive::Resize(local)) => {
                self.need_of_resize(whole, local, axis, read)
            }
            (Primitive::Gather(gather), _) => {
                Some(self.need_of_gather(position, axis, gather.axis))
            }
            (Primitive::FetchRows(fetch), _) => {
                Some(self.need_of_gather(position, axis, fetch.axis))
            }
            (Primitive::GatherElements(gather), _) if position == 0 && axis == gather.axis => {
                Some(NeededRegion::All)
            }
            (Primitive::GatherElements(_), _) => Some(self.same_range(axis)),
            // The result has the axes of the rows of indices, and then those of the slice that each
            // row picks. A row has `depth` indices.
            (Primitive::GatherNd(gather), _) => {
                let (&depth, rows) = operands[1].shape.split_last()?;
                Some(match position {
                    0 if axis >= rows.len() => {
                        self.same_range(gather.batch_dims + depth + axis - rows.len())
                    }
                    0 if axis < gather.batch_dims => self.same_range(axis),
                    1 if axis < rows.len() => self.same_range(axis),
                    _ => NeededRegion::All,
                })
            }
            (Primitive::ScatterNd(_), _) => {
                let (&depth, rows) = operands[1].shape.split_last()?;
                // An index may name any position of the first `depth` axes.
                let within_slice = axis.checked_sub(depth)?;
                Some(match position {
                    0 => self.same_range(axis),
                    1 => NeededRegion::All,
                    _ => self.same_range(rows.len() + within_slice),
                })
            }
            _ => None,
        }
    }

    /// The indices' axes take the place of the `gathered` one in the result.
    fn need_of_gather(&self, position: usize, axis: usize, gathered: usize) -> NeededRegion {
        let of_indices = gathered..gathered + self.whole.operands[1].rank();
        match position {
            0 if axis < gathered => self.same_range(axis),
            0 if axis >= of_indices.end => self.same_range(axis + 1 - of_indices.len()),
            1 if of_indices.contains(&axis) => self.same_range(axis - gathered),
            _ => NeededRegion::All,
        }
    }

    /// Each index of the piece must have the taps that it has in the whole.
    fn need_of_resize(
        &self,
        whole: &Resize,
        local: &Resize,
        axis: usize,
        read: &Region,
    ) -> Option<NeededRegion> {
        let extent = self.whole.operands[0].shape[axis];
        let range = range_of(read, axis);
        if whole.keeps(axis, extent) {
            return local.keeps(axis, range.len()).then(|| self.same_range(axis));
        }
        let has_its_taps = |(own, index): (usize, usize)| {
            let taps = local.taps(axis, range.len(), own).into_iter();
            taps.map(|(tap, weight)| (range.start + tap, weight))
                .eq(whole.taps(axis, extent, index))
        };
        let is_right = !range.is_empty() && self.range.clone().enumerate().all(has_its_taps);
        is_right.then_some(NeededRegion::Range { axis, range })
    }
}
