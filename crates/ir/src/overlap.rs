//! Exact arithmetic on strided sets: what two views share, and a view as boxes of a shape.
//!
//! To find an element in a view that doesn't repeat, divide its position by the strides, from the
//! coarsest down. Each quotient is a **digit**: the index on one axis. In a dense `[3, 4]`, element
//! 6 has the digits `[1, 2]`.
//!
//! Doing that for each element of another view would be far too slow. So that view is cut into
//! **patches**: boxes within which no digit carries, so that every digit is linear in the indices.
//! The elements `2..10` are three patches in `[3, 4]`: `2..4`, `4..8` and `8..10`. The work grows
//! with the patches, which are few where the strides divide each other.

use std::ops::Range;

use smallvec::SmallVec;

use crate::{Region, View};

/// Some elements that two views share. Its three views have one shape, and agree index for index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overlap {
    /// The elements of the buffer.
    pub elements: View,
    /// Their row-major positions in the first view.
    pub own: View,
    /// Their row-major positions in the second.
    pub other: View,
}

impl View {
    /// The elements that this view shares with `other`, which must not [repeat](View::repeats).
    ///
    /// Each index of this view that reaches such an element is in exactly one overlap.
    pub fn overlaps(&self, other: &Self) -> Vec<Overlap> {
        let span = self.span();
        let other_span = other.span();
        if span.start.max(other_span.start) >= span.end.min(other_span.end) {
            return Vec::new();
        }
        // The usual case is a whole buffer, which holds all of the other view.
        if span.start <= other_span.start && other_span.end <= span.end && self.is_dense() {
            let own = other.shifted(-span.start);
            return vec![Overlap {
                elements: other.clone(),
                own,
                other: Self::dense(&other.shape()),
            }];
        }
        let overlap = |patch: &OverlapPatch| Overlap {
            elements: patch.view(|at| at.element),
            own: patch.view(|at| at.own),
            other: patch.view(|at| at.other),
        };
        OverlapPatch::of(&self.coalesced()).within(&other.coalesced()).iter().map(overlap).collect()
    }

    /// This view's elements as boxes of a row-major tensor of this shape. They are disjoint unless
    /// the view repeats.
    pub fn regions(&self, shape: &[usize]) -> Vec<Region> {
        if self.elements() == 0 || shape.contains(&0) {
            return Vec::new();
        }
        // The order of the elements doesn't matter here, and in rising order most axes coalesce.
        let coarsest_first = self.by_stride().into_iter().rev();
        let axes = coarsest_first.map(|(extent, stride)| (extent, stride as isize));
        let rising = Self::new(self.span().start, axes).coalesced();

        let tensor = Self::dense(shape);
        let patches = OverlapPatch::of(&rising).within(&tensor);
        patches.iter().flat_map(|patch| boxes(&patch.view(|at| at.element), &tensor)).collect()
    }

    /// The same elements in the same order, with as few axes as can say that.
    pub fn coalesced(&self) -> Self {
        let mut axes: SmallVec<[(usize, isize); 4]> = SmallVec::new();
        for &(extent, stride) in self.axes().iter().filter(|&&(extent, _)| extent != 1) {
            match axes.last_mut() {
                // The outer axis steps to just where this one would go next.
                Some((outer_extent, outer_stride)) if *outer_stride == stride * extent as isize => {
                    *outer_extent *= extent;
                    *outer_stride = stride;
                }
                _ => axes.push((extent, stride)),
            }
        }
        Self::new(self.offset(), axes)
    }

    /// The same view with one index on each axis that it broadcasts.
    pub fn unbroadcast(&self) -> Self {
        let once = |&(extent, stride): &(usize, isize)| match stride {
            0 => (extent.min(1), 0),
            _ => (extent, stride),
        };
        Self::new(self.offset(), self.axes().iter().map(once))
    }
}

/// The boxes of a dense `tensor` that a patch covers. They all have one shape.
fn boxes(patch: &View, tensor: &View) -> Vec<Region> {
    let axes = tensor.axes();
    let mut lengths = vec![1; axes.len()];
    let mut corners = vec![patch.offset() as usize];
    for (extent, stride) in patch.by_stride() {
        let lengthens = |&axis: &usize| {
            let (axis_extent, axis_stride) = axes[axis];
            lengths[axis] < axis_extent && lengths[axis] * axis_stride as usize == stride
        };
        if let Some(axis) = (0..axes.len()).find(lengthens) {
            lengths[axis] *= extent;
        } else {
            // It skips indices of the tensor, so each of its own needs boxes of its own.
            let moved = |index: usize| corners.iter().map(move |corner| corner + index * stride);
            corners = (0..extent).flat_map(moved).collect();
        }
    }

    let region = |corner: usize| {
        let starts = axes.iter().map(|&(extent, stride)| corner / stride.max(1) as usize % extent);
        Region(starts.zip(&lengths).map(|(start, length)| start..start + length).collect())
    };
    corners.into_iter().map(region).collect()
}

/// The numbers that are tracked for an index of a patch, or how much they change along an axis.
#[derive(Clone, Copy)]
struct Tracks {
    /// The element of the buffer.
    element: isize,
    /// Its row-major position in the first view.
    own: isize,
    /// Its row-major position in the second view, as far as the digits taken so far give it.
    other: isize,
    /// The part of the element's position that has not been divided into digits yet.
    rest: isize,
}

impl Tracks {
    fn times(self, factor: isize) -> Self {
        Self {
            element: self.element * factor,
            own: self.own * factor,
            other: self.other * factor,
            rest: self.rest * factor,
        }
    }

    fn plus(self, step: Self) -> Self {
        Self {
            element: self.element + step.element,
            own: self.own + step.own,
            other: self.other + step.other,
            rest: self.rest + step.rest,
        }
    }

    /// Moves the quotient of `rest` by a digit's `stride` into `other`, where each unit is `worth`.
    fn take_digit(&mut self, stride: isize, worth: isize) {
        self.other += self.rest / stride * worth;
        self.rest %= stride;
    }
}

#[derive(Clone, Copy)]
struct PatchAxis {
    extent: isize,
    /// What each next index adds. Its `rest` is never negative.
    step: Tracks,
}

/// A box of indices on which all the tracks are linear.
#[derive(Clone)]
struct OverlapPatch {
    /// The tracks at index zero.
    origin: Tracks,
    axes: SmallVec<[PatchAxis; 4]>,
}

/// The axis of a patch that takes the longest steps, and so is the one to cut.
#[derive(Clone, Copy)]
struct CoarsestAxis {
    axis: usize,
    extent: isize,
    step: isize,
    /// How far all the other axes reach together.
    others_reach: isize,
}

impl OverlapPatch {
    /// All of a view, with no digit taken yet.
    fn of(view: &View) -> Self {
        let origin = Tracks { element: view.offset(), own: 0, other: 0, rest: view.offset() };
        let mut patch = Self { origin, axes: SmallVec::new() };
        let row_major = View::dense(&view.shape());
        for (&(extent, stride), &(_, own)) in view.axes().iter().zip(row_major.axes()) {
            let extent = extent as isize;
            let mut step = Tracks { element: stride, own, other: 0, rest: stride };
            // An axis that runs backwards is walked from its far end.
            if stride < 0 {
                patch.origin = patch.origin.plus(step.times(extent - 1));
                step = step.times(-1);
            }
            patch.axes.push(PatchAxis { extent, step });
        }
        patch
    }

    /// One of the tracks, as a view.
    fn view(&self, track: impl Fn(Tracks) -> isize) -> View {
        let axes = self.axes.iter().map(|axis| (axis.extent as usize, track(axis.step)));
        View::new(track(self.origin), axes)
    }

    /// The patch with only some indices of one axis, if there are any.
    fn sliced(&self, axis: usize, range: Range<isize>) -> Option<Self> {
        if range.is_empty() {
            return None;
        }
        let mut slice = self.clone();
        slice.origin = self.origin.plus(self.axes[axis].step.times(range.start));
        slice.axes[axis].extent = range.end - range.start;
        slice.axes.retain(|axis| axis.extent > 1);
        Some(slice)
    }

    /// The coarsest axis, where the length of a step is `measure` of its `rest`. There is none if
    /// no step has any length.
    fn coarsest(&self, measure: impl Fn(isize) -> isize) -> Option<CoarsestAxis> {
        let step_of = |axis: &PatchAxis| measure(axis.step.rest);
        let reach_of = |axis: &PatchAxis| (axis.extent - 1) * step_of(axis);
        let (position, axis) =
            self.axes.iter().enumerate().max_by_key(|(_, axis)| step_of(axis))?;
        let step = step_of(axis);
        if step <= 0 {
            return None;
        }
        let others_reach = self.axes.iter().map(reach_of).sum::<isize>() - reach_of(axis);
        Some(CoarsestAxis { axis: position, extent: axis.extent, step, others_reach })
    }

    /// The parts of this patch that lie in `other`, with their positions there.
    fn within(mut self, other: &View) -> Vec<Self> {
        let other = Self::of(other);
        self.origin.rest -= other.origin.element;
        self.origin.other = other.origin.own;

        let mut digits = other.axes;
        digits.retain(|digit| digit.step.element > 0);
        digits.sort_by_key(|digit| -digit.step.element);
        let mut patches = vec![self];
        for PatchAxis { extent, step } in digits {
            let in_range = clipped(patches, extent * step.element);
            patches = with_digit_taken(in_range, step.element, step.own);
        }
        // An element with a remainder falls in a gap between those of `other`.
        clipped(patches, 1)
    }
}

/// The parts of these patches whose `rest` is in `0..end`.
fn clipped(mut worklist: Vec<OverlapPatch>, end: isize) -> Vec<OverlapPatch> {
    let mut inside = Vec::new();
    while let Some(patch) = worklist.pop() {
        let first = patch.origin.rest;
        let Some(CoarsestAxis { axis, extent, step, others_reach }) = patch.coarsest(|step| step)
        else {
            if (0..end).contains(&first) {
                inside.push(patch);
            }
            continue;
        };

        // Each index of the axis is a slab, which is inside, outside, or straddles a bound.
        let first_slab_from =
            |bound: isize| (bound - first + step - 1).div_euclid(step).clamp(0, extent);
        let touching = first_slab_from(-others_reach)..first_slab_from(end);
        let contained = first_slab_from(0)..first_slab_from(end - others_reach);
        let straddling_start = touching.start..contained.start;
        let straddling_end = contained.end.max(contained.start)..touching.end;
        for index in straddling_start.chain(straddling_end) {
            worklist.extend(patch.sliced(axis, index..index + 1));
        }
        inside.extend(patch.sliced(axis, contained));
    }
    inside
}

/// Cuts patches until the digit of this `stride` carries within none, and takes it from each.
fn with_digit_taken(
    mut worklist: Vec<OverlapPatch>,
    stride: isize,
    worth: isize,
) -> Vec<OverlapPatch> {
    let mut done = Vec::new();
    while let Some(mut patch) = worklist.pop() {
        let first = patch.origin.rest % stride;
        let carries =
            |it: &CoarsestAxis| first + it.others_reach + it.step * (it.extent - 1) >= stride;
        let carrying = patch.coarsest(|step| step % stride).filter(carries);
        let Some(CoarsestAxis { axis, extent, step, others_reach }) = carrying else {
            patch.origin.take_digit(stride, worth);
            for axis in &mut patch.axes {
                axis.step.take_digit(stride, worth);
            }
            done.push(patch);
            continue;
        };

        let period = stride / gcd(stride, step);
        if first < step && extent >= 2 * period {
            // After a period the remainders come round again, so whole periods can be an axis of
            // their own. This is what keeps the work from growing with the elements.
            let periods = extent / period;
            worklist.extend(patch.sliced(axis, periods * period..extent));
            let outer = PatchAxis { extent: periods, step: patch.axes[axis].step.times(period) };
            patch.axes[axis].extent = period;
            patch.axes.insert(axis, outer);
            worklist.push(patch);
        } else {
            // Cut before the first slab that carries, or else after the very first.
            let cut = ((stride - first - others_reach + step - 1) / step).max(1);
            worklist.extend(patch.sliced(axis, cut..extent));
            worklist.extend(patch.sliced(axis, 0..cut));
        }
    }
    done
}

fn gcd(mut a: isize, mut b: isize) -> isize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}
