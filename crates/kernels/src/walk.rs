//! From a row-major position along some axes to an offset in memory.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tuck_step::StridedAxis;

/// How many elements from position zero a row-major position lies.
#[inline]
pub(crate) fn offset_of(axes: &[StridedAxis], mut position: usize) -> isize {
    let Some((&(_, outermost_stride), inner)) = axes.split_first() else { return 0 };
    let mut offset = 0;
    for &(extent, stride) in inner.iter().rev() {
        offset += (position % extent) as isize * stride;
        position /= extent;
    }
    // What is left is in range already, so a single axis costs no division.
    offset + position as isize * outermost_stride
}

/// How many positions some axes have.
pub(crate) fn count_positions(axes: &[StridedAxis]) -> usize {
    axes.iter().map(|&(extent, _)| extent).product()
}

/// Axes that are walked as one, in row-major order.
#[derive(Clone, Debug)]
pub(crate) struct AxisWalk {
    /// There is at least one, and no two could be merged.
    axes: SmallVec<[StridedAxis; 2]>,
}

/// Successive positions whose elements are evenly spaced.
#[derive(Clone, Copy)]
pub(crate) struct EvenRun {
    /// That of the first element.
    pub(crate) offset: isize,
    pub(crate) length: usize,
    pub(crate) stride: isize,
}

impl AxisWalk {
    pub(crate) fn new(axes: impl IntoIterator<Item = StridedAxis>) -> Self {
        let mut merged = SmallVec::new();
        let mut outer_extent = 1;
        let mut outer_stride = 0;
        for (extent, stride) in axes {
            match extent {
                0 => return Self { axes: smallvec![(0, 0)] },
                1 => continue,
                _ => {}
            }

            if outer_extent == 1 || outer_stride == stride * extent as isize {
                outer_extent *= extent;
            } else {
                merged.push((outer_extent, outer_stride));
                outer_extent = extent;
            }
            outer_stride = stride;
        }
        merged.push((outer_extent, outer_stride));
        Self { axes: merged }
    }

    /// The number of positions.
    pub(crate) fn len(&self) -> usize {
        count_positions(&self.axes)
    }

    #[inline]
    pub(crate) fn offset(&self, position: usize) -> isize {
        offset_of(&self.axes, position)
    }

    pub(crate) fn innermost(&self) -> StridedAxis {
        self.axes[self.axes.len() - 1]
    }

    /// The longest run at the start of these positions.
    #[inline(always)]
    pub(crate) fn first_run(&self, positions: &Range<usize>) -> EvenRun {
        let length = positions.len();
        match self.axes[..] {
            [(_, stride)] => EvenRun { offset: positions.start as isize * stride, length, stride },
            [ref outer @ .., (extent, stride)] => {
                let line = positions.start / extent;
                let within = positions.start % extent;
                let offset = offset_of(outer, line) + within as isize * stride;
                EvenRun { offset, length: length.min(extent - within), stride }
            }
            [] => EvenRun { offset: 0, length, stride: 0 },
        }
    }

    /// Visits each run of these positions, with its range counted from their start.
    #[inline(always)]
    pub(crate) fn for_each_run(
        &self,
        positions: &Range<usize>,
        mut visit: impl FnMut(Range<usize>, EvenRun),
    ) {
        let mut done = 0;
        while done < positions.len() {
            let run = self.first_run(&(positions.start + done..positions.end));
            visit(done..done + run.length, run);
            done += run.length;
        }
    }
}
