//! Exact arithmetic on strided sets: what two views share, and a view as boxes of a shape.
//!
//! A position in a view that doesn't repeat has one digit for each axis, found by dividing by the
//! strides from the coarsest down. The other view is cut into patches within which no digit
//! carries, so that on each patch every digit is linear. The work grows with the patches, which are
//! few where the strides divide each other.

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
        let (span, others) = (self.span(), other.span());
        if span.start.max(others.start) >= span.end.min(others.end) {
            return Vec::new();
        }
        if span.start <= others.start && others.end <= span.end && self.is_dense() {
            let (elements, own) = (other.clone(), other.shifted(-span.start));
            return vec![Overlap { elements, own, other: Self::dense(&other.shape()) }];
        }
        let overlap = |patch: &Patch| Overlap {
            elements: patch.view(ELEMENT),
            own: patch.view(OWN),
            other: patch.view(OTHER),
        };
        Patch::of(&self.coalesced()).within(&other.coalesced()).iter().map(overlap).collect()
    }

    /// This view's elements as boxes of a row-major tensor of this shape. They are disjoint unless
    /// the view repeats.
    pub fn regions(&self, shape: &[usize]) -> Vec<Region> {
        if self.elements() == 0 || shape.contains(&0) {
            return Vec::new();
        }
        let rising =
            self.by_stride().into_iter().rev().map(|(extent, stride)| (extent, stride as isize));
        let (set, tensor) = (Self::new(self.span().start, rising).coalesced(), Self::dense(shape));
        Patch::of(&set)
            .within(&tensor)
            .iter()
            .flat_map(|patch| boxes(&patch.view(ELEMENT), &tensor))
            .collect()
    }

    /// The same elements in the same order, with as few axes as can say that.
    pub fn coalesced(&self) -> Self {
        let mut axes: SmallVec<[(usize, isize); 4]> = SmallVec::new();
        for &(extent, stride) in self.axes().iter().filter(|axis| axis.0 != 1) {
            match axes.last_mut() {
                Some(outer) if outer.1 == stride * extent as isize => {
                    *outer = (outer.0 * extent, stride)
                }
                _ => axes.push((extent, stride)),
            }
        }
        Self::new(self.offset(), axes)
    }

    /// The same view with one index on each axis that it broadcasts.
    pub fn unbroadcast(&self) -> Self {
        let once = |&(extent, stride): &(usize, isize)| {
            (if stride == 0 { extent.min(1) } else { extent }, stride)
        };
        Self::new(self.offset(), self.axes().iter().map(once))
    }
}

/// The boxes of a dense `tensor` that a patch covers. An axis that skips indices gives a box for
/// each of its own.
fn boxes(patch: &View, tensor: &View) -> Vec<Region> {
    let (mut lengths, mut corners) = (vec![1; tensor.axes().len()], vec![patch.offset() as usize]);
    for (extent, stride) in patch.by_stride() {
        let continues = |(length, axis): &(&mut usize, &(usize, isize))| {
            **length < axis.0 && **length * axis.1 as usize == stride
        };
        match lengths.iter_mut().zip(tensor.axes()).find(continues) {
            Some((length, _)) => *length *= extent,
            None => {
                corners = (0..extent)
                    .flat_map(|i| corners.iter().map(move |at| at + i * stride))
                    .collect()
            }
        }
    }
    let region = |corner: usize| {
        let starts =
            tensor.axes().iter().map(|&(extent, stride)| corner / stride.max(1) as usize % extent);
        Region(starts.zip(&lengths).map(|(start, length)| start..start + length).collect())
    };
    corners.into_iter().map(region).collect()
}

/// What a patch tracks: the three views of an [`Overlap`], and what is left to be divided into
/// digits.
type Tracks = [isize; 4];
const ELEMENT: usize = 0;
const OWN: usize = 1;
const OTHER: usize = 2;
const REST: usize = 3;

/// A box of indices on which every track is linear. The `REST` never falls along an axis.
#[derive(Clone)]
struct Patch {
    origin: Tracks,
    axes: SmallVec<[(isize, Tracks); 4]>,
}

impl Patch {
    fn of(view: &View) -> Self {
        let mut patch =
            Self { origin: [view.offset(), 0, 0, view.offset()], axes: SmallVec::new() };
        for (&(extent, stride), &(_, own)) in
            view.axes().iter().zip(View::dense(&view.shape()).axes())
        {
            let (extent, mut steps) = (extent as isize, [stride, own, 0, stride]);
            if stride < 0 {
                patch.advance(steps, extent - 1);
                steps = steps.map(|step| -step);
            }
            patch.axes.push((extent, steps));
        }
        patch
    }

    fn view(&self, track: usize) -> View {
        View::new(
            self.origin[track],
            self.axes.iter().map(|(extent, steps)| (*extent as usize, steps[track])),
        )
    }

    fn advance(&mut self, steps: Tracks, count: isize) {
        self.origin = std::array::from_fn(|track| self.origin[track] + steps[track] * count);
    }

    /// Some indices of one axis, if there are any.
    fn part(&self, axis: usize, range: Range<isize>) -> Option<Self> {
        let mut part = (!range.is_empty()).then(|| self.clone())?;
        part.advance(self.axes[axis].1, range.start);
        part.axes[axis].0 = range.end - range.start;
        part.axes.retain(|axis| axis.0 > 1);
        Some(part)
    }

    /// Of the steps that `measure` makes of the `REST`'s: the axis with the longest, that step, and
    /// the others' reach.
    fn longest(&self, measure: impl Fn(isize) -> isize) -> Option<(usize, isize, isize)> {
        let steps = || self.axes.iter().map(|(extent, steps)| (extent - 1, measure(steps[REST])));
        let (axis, (last, step)) =
            steps().enumerate().max_by_key(|(_, axis)| axis.1).filter(|(_, axis)| axis.1 > 0)?;
        Some((axis, step, steps().map(|(last, step)| last * step).sum::<isize>() - last * step))
    }

    /// The parts that lie in `frame`, with their positions there.
    fn within(mut self, frame: &View) -> Vec<Self> {
        let frame = Self::of(frame);
        (self.origin[REST], self.origin[OTHER]) =
            (self.origin[REST] - frame.origin[ELEMENT], frame.origin[OWN]);
        let mut digits: SmallVec<[_; 4]> =
            frame.axes.into_iter().filter(|axis| axis.1[ELEMENT] > 0).collect();
        digits.sort_by_key(|axis| -axis.1[ELEMENT]);
        let mut patches = vec![self];
        for (extent, steps) in digits {
            patches =
                divided(clipped(patches, extent * steps[ELEMENT]), steps[ELEMENT], steps[OWN]);
        }
        clipped(patches, 1)
    }
}

/// The parts whose `REST` is in `0..end`.
fn clipped(mut pending: Vec<Patch>, end: isize) -> Vec<Patch> {
    let mut inside = Vec::new();
    while let Some(patch) = pending.pop() {
        let first = patch.origin[REST];
        let Some((axis, step, reach)) = patch.longest(|step| step) else {
            inside.extend((0..end).contains(&first).then_some(patch));
            continue;
        };
        let reaching =
            |bound: isize| (bound - first + step - 1).div_euclid(step).clamp(0, patch.axes[axis].0);
        let (touching, whole) =
            (reaching(-reach)..reaching(end), reaching(0)..reaching(end - reach));
        let straddling =
            (touching.start..whole.start).chain(whole.end.max(whole.start)..touching.end);
        pending.extend(straddling.filter_map(|index| patch.part(axis, index..index + 1)));
        inside.extend(patch.part(axis, whole));
    }
    inside
}

/// Takes a digit: the quotient of the `REST` by `stride` adds to the `OTHER`, at `worth` each, and
/// the remainder stays.
fn divided(mut pending: Vec<Patch>, stride: isize, worth: isize) -> Vec<Patch> {
    let mut done = Vec::new();
    while let Some(mut patch) = pending.pop() {
        let first = patch.origin[REST] % stride;
        let carries = |&(axis, step, reach): &(usize, isize, isize)| {
            first + reach + step * (patch.axes[axis].0 - 1) >= stride
        };
        let Some((axis, step, reach)) = patch.longest(|step| step % stride).filter(carries) else {
            for tracks in patch.axes.iter_mut().map(|axis| &mut axis.1).chain([&mut patch.origin]) {
                (tracks[OTHER], tracks[REST]) =
                    (tracks[OTHER] + tracks[REST] / stride * worth, tracks[REST] % stride);
            }
            done.push(patch);
            continue;
        };
        // After a period the remainders come round again, so whole periods can be an axis of their
        // own.
        let ((extent, steps), period) = (patch.axes[axis], stride / gcd(stride, step));
        if first < step && extent >= 2 * period {
            pending.extend(patch.part(axis, extent / period * period..extent));
            patch.axes[axis].0 = period;
            patch.axes.insert(axis, (extent / period, steps.map(|step| step * period)));
            pending.push(patch);
        } else {
            let cut = ((stride - first - reach + step - 1) / step).max(1);
            pending.extend(
                [cut..extent, 0..cut].into_iter().filter_map(|range| patch.part(axis, range)),
            );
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
