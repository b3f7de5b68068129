//! Going through two views of one shape together, a pair of patches at a time.
//!
//! Any order will do for a copy, so the axes are sorted to suit the target's memory, and merged
//! where both views allow it. Two of them then make a patch, and the rest are walked.

use std::cmp::Reverse;

use tuck_step::StridedAxis;

use crate::patch::Patch;
use crate::pointer::Pointer;
use crate::simd::Routines;
use crate::walk::AxisWalk;

/// The way through two views. It has only their strides, and so serves wherever they start.
pub(crate) struct LockstepWalk {
    from: PatchWalk,
    to: PatchWalk,
}

/// One view as a sequence of patches.
struct PatchWalk {
    outer: AxisWalk,
    rows: StridedAxis,
    cols: StridedAxis,
}

impl PatchWalk {
    #[inline]
    fn patch(&self, origin: Pointer, position: usize) -> Patch {
        Patch::new(origin.offset(self.outer.offset(position)), self.rows, self.cols)
    }
}

/// An axis, with its stride in each view.
#[derive(Clone, Copy)]
struct PairedAxis {
    extent: usize,
    from_stride: isize,
    to_stride: isize,
}

impl PairedAxis {
    /// An axis of one index, for a patch that has too few.
    fn single(stride: isize) -> Self {
        Self { extent: 1, from_stride: stride, to_stride: stride }
    }

    /// Whether one step along this axis is the whole of `inner`, in both views.
    fn continues(&self, inner: &Self) -> bool {
        let extent = inner.extent as isize;
        self.from_stride == inner.from_stride * extent && self.to_stride == inner.to_stride * extent
    }
}

impl LockstepWalk {
    pub(crate) fn new(from: &[StridedAxis], to: &[StridedAxis]) -> Self {
        let mut outer = merged_axes(from, to);
        let cols = outer.pop().unwrap_or(PairedAxis::single(1));

        // If the source is contiguous along another axis, each patch is a transpose.
        let rows = match outer.iter().position(|axis| axis.from_stride == 1) {
            Some(contiguous) => outer.remove(contiguous),
            None => outer.pop().unwrap_or(PairedAxis::single(0)),
        };

        let side = |stride: fn(&PairedAxis) -> isize| PatchWalk {
            outer: AxisWalk::new(outer.iter().map(|axis| (axis.extent, stride(axis)))),
            rows: (rows.extent, stride(&rows)),
            cols: (cols.extent, stride(&cols)),
        };
        Self { from: side(|axis| axis.from_stride), to: side(|axis| axis.to_stride) }
    }

    /// Visits the pairs of patches of the views that start at these elements.
    #[inline]
    pub(crate) fn for_each_pair(
        &self,
        from: Pointer,
        to: Pointer,
        mut visit: impl FnMut(&Patch, &Patch),
    ) {
        for position in 0..self.from.outer.len() {
            visit(&self.from.patch(from, position), &self.to.patch(to, position));
        }
    }

    pub(crate) unsafe fn copy(&self, from: Pointer, to: Pointer, routines: &Routines) {
        self.for_each_pair(from, to, |from, to| routines.copy(from, to));
    }
}

/// The fewest axes that cover both views, from the target's longest stride to its shortest.
fn merged_axes(from: &[StridedAxis], to: &[StridedAxis]) -> Vec<PairedAxis> {
    let mut axes = Vec::new();
    for (&(extent, from_stride), &(_, to_stride)) in from.iter().zip(to) {
        if extent != 1 {
            axes.push(PairedAxis { extent, from_stride, to_stride });
        }
    }
    axes.sort_by_key(|axis| Reverse(axis.to_stride.unsigned_abs()));

    let mut merged: Vec<PairedAxis> = Vec::new();
    for mut axis in axes {
        if let Some(outer) = merged.pop_if(|outer| outer.continues(&axis)) {
            axis.extent *= outer.extent;
        }
        merged.push(axis);
    }
    merged
}
