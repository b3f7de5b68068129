//! The proof that a piece computes its region of the whole from the regions that it reads.
//!
//! The planner cuts an op by its index map, and edits its attributes to suit. Here neither is
//! trusted: what a cut needs of each operand is worked out again from the whole op's attributes.

use std::ops::Range;

use tuck_ir::{Region, Type, View};
use tuck_ops::primitive::{PadMode, Resize};
use tuck_ops::{Kernel, Meaning, Primitive, Read, Work};

use super::views;
use super::windows::{Paired, Window};

/// Whether the op `local`, on these `reads` of the operands of `whole`, gives this region of it.
pub fn computes_region(whole: &Meaning, local: &Meaning, region: &Region, reads: &[Read]) -> bool {
    let Some(piece) = Piece::new(whole, local, region) else { return false };
    let resumes_sum = piece.axis.is_none() && piece.range.start > 0;
    let is_needed = |read: &Read| match read {
        Read::Operand(position, region) => piece.may_read(*position, region),
        Read::Partial => true,
    };
    reads.iter().all(is_needed) && reads.contains(&Read::Partial) == resumes_sum
}

/// A piece, which takes a range of one axis of its whole's work.
struct Piece<'a> {
    whole: &'a Meaning,
    /// The op that the piece runs.
    local: &'a Meaning,
    /// The axis of the result that is cut, or none where the piece is a part of a sum.
    axis: Option<usize>,
    range: Range<usize>,
}

/// What a piece must read of one operand.
enum Need {
    All,
    /// This range of one axis, and all of the others.
    Part {
        axis: usize,
        range: Range<usize>,
    },
}

impl<'a> Piece<'a> {
    /// Nothing unless `region` cuts just one axis, and the local op gives a result of its shape.
    fn new(whole: &'a Meaning, local: &'a Meaning, region: &Region) -> Option<Self> {
        let shape = &whole.result.shape;
        let Region(ranges) = region;
        let is_cut = |axis: &usize| shape.get(*axis).is_none_or(|&all| ranges[*axis] != (0..all));
        let mut cut_axes = (0..ranges.len()).filter(is_cut);
        let axis = cut_axes.next()?;
        let is_sound = cut_axes.next().is_none()
            && region.shape().get(..shape.len()) == Some(&local.result.shape[..]);
        let range = ranges[axis].clone();
        is_sound.then_some(Self { whole, local, axis: (axis < shape.len()).then_some(axis), range })
    }

    /// Whether `read` is the region of an operand of the whole from which the local op computes the
    /// piece.
    fn may_read(&self, position: usize, read: &Region) -> bool {
        let need = match (&self.whole.kernel, self.whole.primitive()) {
            (Some(kernel), _) => self.of_kernel(kernel, position, read),
            (None, Some(primitive)) if self.whole.is_view() => {
                return self.shows_its_elements(primitive, read).unwrap_or(false);
            }
            (None, Some(primitive)) => self.of_primitive(primitive, position, read),
            (None, None) => None,
        };
        let all = Region::whole(&self.whole.operands[position].shape);
        match need {
            Some(Need::All) => *read == all,
            Some(Need::Part { axis, range }) => *read == all.with(axis, range),
            None => false,
        }
    }

    /// An operand's axis that is read index for index with the cut.
    fn same(&self, axis: usize) -> Need {
        Need::Part { axis, range: self.range.clone() }
    }

    /// An operand whose `shape` broadcasts against axes of which `axis` is cut, out of `rank`.
    fn broadcast(&self, shape: &[usize], axis: usize, rank: usize) -> Need {
        match (axis + shape.len()).checked_sub(rank) {
            Some(own) if shape[own] != 1 => self.same(own),
            _ => Need::All,
        }
    }

    fn of_kernel(&self, kernel: &Kernel, position: usize, read: &Region) -> Option<Need> {
        let operand = &self.whole.operands[position];
        if let Some(head) = kernel.head().map(|head| &kernel.steps[head])
            && let Some(place) = head.operands.iter().position(|&step| step == position)
        {
            return self.of_head(kernel, place, operand, read);
        }
        let axis = match self.axis {
            // A piece would reduce only a part of each row.
            Some(axis) if kernel.axes.contains(&axis) => return None,
            Some(axis) => axis,
            None if kernel.head().is_some() => return Some(Need::All),
            None => summed_axis(kernel, &self.whole.result)?,
        };
        Some(self.broadcast(&operand.shape, axis, kernel.domain.len()))
    }

    /// An operand that has this `place` among those of a matmul or a conv.
    fn of_head(&self, kernel: &Kernel, place: usize, ty: &Type, read: &Region) -> Option<Need> {
        let local = head_of(self.local.kernel.as_ref()?)?;
        let weight = &kernel.steps[kernel.steps[kernel.head()?].operands[1]].ty;
        match (head_of(kernel)?, local) {
            (Primitive::MatMul(whole), Primitive::MatMul(local)) => {
                let columns = kernel.domain.len().checked_sub(1).filter(|_| weight.rank() > 1);
                self.keeps_zero_points(&whole.zero_points, &local.zero_points, columns)?;
                Some(self.of_matmul(kernel, place, ty))
            }
            (Primitive::Conv(whole), Primitive::Conv(local)) => {
                self.keeps_zero_points(&whole.zero_points, &local.zero_points, Some(1))?;
                match (self.axis, place) {
                    (None, 0 | 1) => (whole.group == 1).then(|| self.same(1)),
                    (Some(0), 0) | (Some(1), 1 | 2) => Some(self.same(0)),
                    (Some(1), 0) if whole.group > 1 => {
                        self.of_groups(weight, whole.group, local.group)
                    }
                    (Some(axis @ 2..), 0) => {
                        let window =
                            Window::new(axis, &weight.shape[2..], &whole.strides, &whole.dilations);
                        self.sliding(window, &whole.pads, &local.pads, ty, read)
                    }
                    _ => Some(Need::All),
                }
            }
            (Primitive::ConvTranspose(whole), Primitive::ConvTranspose(local)) => {
                self.keeps_zero_points(&whole.zero_points, &local.zero_points, Some(1))?;
                match (self.axis, place) {
                    (None | Some(1), _) if whole.group > 1 => None,
                    (None, 0) | (Some(1), 1) => Some(self.same(1)),
                    (None, 1) | (Some(0), 0) | (Some(1), 2) => Some(self.same(0)),
                    (Some(axis @ 2..), 0) => {
                        let window =
                            Window::new(axis, &weight.shape[2..], &whole.strides, &whole.dilations);
                        let range = range_of(read, axis);
                        let crop =
                            Paired { whole: whole.pads[axis - 2], local: local.pads[axis - 2] };
                        window
                            .spreads_alike(&self.range, &range, ty.shape[axis], crop)
                            .then_some(Need::Part { axis, range })
                    }
                    _ => Some(Need::All),
                }
            }
            _ => None,
        }
    }

    fn of_matmul(&self, kernel: &Kernel, place: usize, ty: &Type) -> Need {
        let is_left = place == 0;
        let rank = ty.rank();
        let Some(axis) = self.axis else {
            return self.same(if is_left { rank - 1 } else { rank.saturating_sub(2) });
        };
        let factors = kernel.head().map(|head| kernel.operand_types(head)).unwrap_or_default();
        let batch_rank = factors.iter().map(Type::rank).max().unwrap_or(0).saturating_sub(2);
        if axis < batch_rank {
            return self.broadcast(&ty.shape[..rank.saturating_sub(2)], axis, batch_rank);
        }
        // A vector on the left gives the result no axis of rows.
        let cuts_rows = axis == batch_rank && factors[0].rank() > 1;
        match (is_left, cuts_rows) {
            (true, true) => self.same(rank - 2),
            (false, false) => self.same(rank - 1),
            _ => Need::All,
        }
    }

    /// The input channels of some whole groups of a conv.
    fn of_groups(&self, weight: &Type, groups: usize, local_groups: usize) -> Option<Need> {
        let results_per_group = weight.shape[0] / groups;
        let first = self.range.start.checked_div(results_per_group)?;
        let end = first + local_groups;
        let is_whole_groups = self.range == (first * results_per_group..end * results_per_group);
        let range = first * weight.shape[1]..end * weight.shape[1];
        is_whole_groups.then_some(Need::Part { axis: 1, range })
    }

    /// Whether each of the piece's channels, which run along `channels`, has its own zero point.
    fn keeps_zero_points(
        &self,
        whole: &[i64],
        local: &[i64],
        channels: Option<usize>,
    ) -> Option<()> {
        if self.axis.is_none() || self.axis != channels || whole.len() <= 2 {
            return (whole == local).then_some(());
        }
        // After the first operand's, a list has one for each channel, or one for them all.
        let of_channel = |own: usize| local.get(1 + own).or(local.get(1));
        let mut wanted = whole[1..].get(self.range.clone())?.iter().enumerate();
        let is_kept = wanted.all(|(own, zero)| of_channel(own) == Some(zero));
        (is_kept && whole.first() == local.first()).then_some(())
    }

    /// An operand under a window, where the whole op and the local one have these pads.
    fn sliding(
        &self,
        window: Window,
        whole: &[usize],
        local: &[usize],
        operand: &Type,
        read: &Region,
    ) -> Option<Need> {
        let axis = window.axis;
        let range = range_of(read, axis);
        // A list has the pads before the last few axes, then those after them.
        let entry = (axis + whole.len() / 2).checked_sub(operand.rank())?;
        let pads_at =
            |entry: usize| Paired { whole: whole[entry] as i64, local: local[entry] as i64 };
        let before = pads_at(entry);
        let after = pads_at(entry + whole.len() / 2);
        window
            .slides_alike(&self.range, &range, operand.shape[axis], before, after)
            .then_some(Need::Part { axis, range })
    }

    /// Whether the local view takes, from `read`, the whole view's elements in the piece.
    fn shows_its_elements(&self, primitive: &Primitive, read: &Region) -> Option<bool> {
        let shape = &self.whole.result.shape;
        let operand = View::dense(&self.whole.operands[0].shape);
        let whole = match primitive {
            Primitive::Reshape(_) => View::dense(shape),
            _ => views::rearranged(primitive, &operand, shape)?,
        };
        let piece = whole.region(&Region::whole(shape).with(self.axis?, self.range.clone()));
        Some(views::is_view_of(self.local, &operand.region(read), &piece))
    }

    fn of_primitive(&self, primitive: &Primitive, position: usize, read: &Region) -> Option<Need> {
        let axis = self.axis?;
        let operands = &self.whole.operands;
        let operand = &operands[position];
        match (primitive, self.local.primitive()?) {
            (Primitive::Fetch(_) | Primitive::Spill(_), _) => Some(self.same(axis)),
            (Primitive::ArgSort(sort), _) => (axis != sort.axis).then(|| self.same(axis)),
            (Primitive::CumSum(sum), _) => (axis != sum.axis).then(|| self.same(axis)),
            (
                Primitive::MaxPool(_) | Primitive::AveragePool(_) | Primitive::MaxPoolGradient(_),
                _,
            ) if axis < 2 => Some(self.same(axis)),
            (Primitive::MaxPool(pool), Primitive::MaxPool(local)) => {
                let window = Window::new(axis, &pool.kernel_shape, &pool.strides, &pool.dilations);
                self.sliding(window, &pool.pads, &local.pads, operand, read)
            }
            (Primitive::AveragePool(pool), Primitive::AveragePool(local)) => {
                let window = Window::new(axis, &pool.kernel_shape, &pool.strides, &pool.dilations);
                self.sliding(window, &pool.pads, &local.pads, operand, read)
            }
            (Primitive::Pad(pad), Primitive::Pad(local)) => {
                // Any other border is made of elements that the piece may lack.
                let is_plain = pad.mode == PadMode::Constant
                    || operand.shape[axis] == self.whole.result.shape[axis];
                self.sliding(Window::single(axis), &pad.pads, &local.pads, operand, read)
                    .filter(|_| is_plain)
            }
            (Primitive::Concat(concat), _) if concat.axis == axis => {
                let start: usize = operands[..position].iter().map(|part| part.shape[axis]).sum();
                let within = |index: usize| index.saturating_sub(start).min(operand.shape[axis]);
                Some(Need::Part { axis, range: within(self.range.start)..within(self.range.end) })
            }
            (Primitive::Concat(_), _) => Some(self.same(axis)),
            (Primitive::Resize(whole), Primitive::Resize(local)) => {
                self.of_resize(whole, local, axis, read)
            }
            (Primitive::Gather(gather), _) => Some(self.of_gather(position, axis, gather.axis)),
            (Primitive::FetchRows(fetch), _) => Some(self.of_gather(position, axis, fetch.axis)),
            (Primitive::GatherElements(gather), _) if position == 0 && axis == gather.axis => {
                Some(Need::All)
            }
            (Primitive::GatherElements(_), _) => Some(self.same(axis)),
            (Primitive::GatherNd(gather), _) => {
                let (&depth, rows) = operands[1].shape.split_last()?;
                Some(match position {
                    0 if axis >= rows.len() => {
                        self.same(gather.batch_dims + depth + axis - rows.len())
                    }
                    0 if axis < gather.batch_dims => self.same(axis),
                    1 if axis < rows.len() => self.same(axis),
                    _ => Need::All,
                })
            }
            (Primitive::ScatterNd(_), _) => {
                let (&depth, rows) = operands[1].shape.split_last()?;
                // An index may name any position of the first `depth` axes.
                let within_slice = axis.checked_sub(depth)?;
                Some(match position {
                    0 => self.same(axis),
                    1 => Need::All,
                    _ => self.same(rows.len() + within_slice),
                })
            }
            _ => None,
        }
    }

    /// The indices' axes take the place of the `gathered` one in the result.
    fn of_gather(&self, position: usize, axis: usize, gathered: usize) -> Need {
        let of_indices = gathered..gathered + self.whole.operands[1].rank();
        match position {
            0 if axis < gathered => self.same(axis),
            0 if axis >= of_indices.end => self.same(axis + 1 - of_indices.len()),
            1 if of_indices.contains(&axis) => self.same(axis - gathered),
            _ => Need::All,
        }
    }

    /// Each index of the piece must have the taps that it has in the whole.
    fn of_resize(
        &self,
        whole: &Resize,
        local: &Resize,
        axis: usize,
        read: &Region,
    ) -> Option<Need> {
        let extent = self.whole.operands[0].shape[axis];
        let range = range_of(read, axis);
        if whole.keeps(axis, extent) {
            return local.keeps(axis, range.len()).then(|| self.same(axis));
        }
        let has_its_taps = |(own, index): (usize, usize)| {
            let taps = local.taps(axis, range.len(), own).into_iter();
            taps.map(|(tap, weight)| (range.start + tap, weight))
                .eq(whole.taps(axis, extent, index))
        };
        let is_right = !range.is_empty() && self.range.clone().enumerate().all(has_its_taps);
        is_right.then_some(Need::Part { axis, range })
    }
}

/// The length of the sum that an op's pieces may each take a part of.
pub(super) fn sum_length(meaning: &Meaning) -> Option<usize> {
    let kernel = meaning.kernel.as_ref()?;
    let Some(head) = kernel.head() else {
        return Some(kernel.domain[summed_axis(kernel, &meaning.result)?]);
    };
    let first = &kernel.steps[kernel.steps[head].operands[0]].ty.shape;
    match head_of(kernel)? {
        Primitive::MatMul(_) => first.last().copied(),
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

fn range_of(Region(ranges): &Region, axis: usize) -> Range<usize> {
    ranges[axis].clone()
}
