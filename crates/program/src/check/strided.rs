//! Strided boxes of bytes, and whether two share one. The answer is exact.
//!
//! Two boxes share a byte if `a + Σ sᵢ·xᵢ = b + Σ tⱼ·yⱼ` for some indices. Counting the second box's
//! indices down from its last byte turns that into one sum of non-negative terms, which must equal
//! the distance from the first box's first byte to the second's last. That is a bounded knapsack
//! problem. The strides of real views nest, so trying the coarsest first leaves very few choices.

use std::ops::Range;

use rustc_hash::FxHashSet;
use smallvec::{SmallVec, smallvec};
use tuck_ir::View;

/// The axes of a box. Every step makes a few boxes, so the usual ranks stay off the heap.
type ByteAxes = SmallVec<[ByteAxis; 5]>;

/// The bytes `first + Σ stride × i`, for each `i` from 0 to its axis's `last`.
#[derive(Clone, Debug)]
pub(super) struct StridedBytes {
    first: i64,
    /// Finest first. Without any, the box is empty.
    axes: ByteAxes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct ByteAxis {
    /// Always positive.
    stride: i64,
    /// The last index.
    last: i64,
}

/// The question whether the finest few axes can add up to a distance.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Subproblem {
    axis_count: usize,
    distance: i64,
}

impl StridedBytes {
    /// The bytes of a view of a buffer that starts at `base`. An element takes `width` bytes.
    pub(super) fn new(base: usize, view: &View, width: usize) -> Self {
        if view.elements() == 0 {
            return Self { first: 0, axes: ByteAxes::new() };
        }

        let width = width as i64;
        let mut first = base as i64 + view.offset() as i64 * width;
        let mut axes: ByteAxes = smallvec![ByteAxis { stride: 1, last: width - 1 }];
        for &(extent, stride) in view.axes() {
            let stride = stride as i64 * width;
            let last = extent as i64 - 1;
            // An axis that runs backwards has the same bytes as one that starts from its other end.
            if stride < 0 {
                first += stride * last;
            }
            if stride != 0 {
                axes.push(ByteAxis { stride: stride.abs(), last });
            }
        }
        Self { first, axes: merged(axes) }
    }

    /// From the lowest byte to the highest.
    pub(super) fn span(&self) -> Range<i64> {
        if self.axes.is_empty() {
            return self.first..self.first;
        }
        self.first..self.first + reach(&self.axes) + 1
    }

    /// Whether two boxes have a byte in common.
    pub(super) fn meets(&self, other: &Self) -> bool {
        let own_span = self.span();
        let other_span = other.span();
        if own_span.start.max(other_span.start) >= own_span.end.min(other_span.end) {
            return false;
        }

        let axes = merged(self.axes.iter().chain(&other.axes).copied().collect());
        let distance = other_span.end - 1 - own_span.start;
        let mut worklist = vec![Subproblem { axis_count: axes.len(), distance }];
        let mut seen = FxHashSet::default();
        while let Some(Subproblem { axis_count, distance }) = worklist.pop() {
            // No more is ever left than the finer axes reach, so with none, nothing is left.
            let Some((&ByteAxis { stride, last }, finer)) = axes[..axis_count].split_last() else {
                return true;
            };

            let beyond_finer = (distance - reach(finer)).max(0);
            let least_index = (beyond_finer + stride - 1) / stride;
            let greatest_index = last.min(distance / stride);
            for index in least_index..=greatest_index {
                let rest =
                    Subproblem { axis_count: finer.len(), distance: distance - index * stride };
                if seen.insert(rest) {
                    worklist.push(rest);
                }
            }
        }
        false
    }
}

/// The greatest sum that some axes give.
fn reach(axes: &[ByteAxis]) -> i64 {
    axes.iter().map(|axis| axis.stride * axis.last).sum()
}

/// The same sums with fewer axes: one absorbs a coarser one whose steps it can fill in.
fn merged(mut axes: ByteAxes) -> ByteAxes {
    axes.sort_unstable();
    let mut merged = ByteAxes::new();
    for axis in axes {
        if let Some(finer) = merged.last_mut()
            && axis.stride % finer.stride == 0
            && axis.stride / finer.stride <= finer.last + 1
        {
            finer.last += axis.stride / finer.stride * axis.last;
        } else {
            merged.push(axis);
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug)]
    struct RandomBox {
        base: usize,
        view: View,
        width: usize,
    }

    impl RandomBox {
        fn draw(random: &mut fastrand::Rng) -> Self {
            let rank = random.usize(0..4);
            let axes: Vec<_> =
                (0..rank).map(|_| (random.usize(0..5), random.isize(-12..13))).collect();
            Self {
                base: random.usize(0..24),
                view: View::new(random.isize(0..12), axes),
                width: 1 << random.usize(0..3),
            }
        }

        fn strided(&self) -> StridedBytes {
            StridedBytes::new(self.base, &self.view, self.width)
        }

        fn every_byte(&self) -> FxHashSet<isize> {
            let mut elements = vec![self.view.offset()];
            for &(extent, stride) in self.view.axes() {
                let along_axis =
                    |first: isize| (0..extent as isize).map(move |i| first + i * stride);
                elements = elements.into_iter().flat_map(along_axis).collect();
            }

            let width = self.width as isize;
            let starts = elements.into_iter().map(|element| self.base as isize + element * width);
            starts.flat_map(|start| start..start + width).collect()
        }
    }

    #[test]
    fn overlap_agrees_with_counting_every_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut overlapping = 0;
        for _ in 0..20_000 {
            let a = RandomBox::draw(&mut random);
            let b = RandomBox::draw(&mut random);
            let expected = !a.every_byte().is_disjoint(&b.every_byte());
            assert_eq!(a.strided().meets(&b.strided()), expected, "{a:?} {b:?}");
            overlapping += usize::from(expected);
        }
        // Both answers must be common, or the test shows little.
        assert!((1_000..19_000).contains(&overlapping));
    }
}
