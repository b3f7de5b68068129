//! Jobs that only move elements: copies, and the borders of pads.

use std::ops::Range;

use tuck_ir::{Region, Scalar};
use tuck_ops::Checked;
use tuck_ops::primitive::PadMode;
use tuck_step::{Border, StridedAxis};

use crate::grid::{Grid, GridBlock};
use crate::job::SerialJob;
use crate::lockstep::LockstepWalk;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::chunks;
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// How many elements of a flat copy lie in the workspace at once.
const FLAT_CHUNK: usize = 2048;

/// A copy between places of one shape.
pub(crate) struct CopyJob {
    from: Pointer,
    to: Pointer,
    walk: LockstepWalk,
}

impl CopyJob {
    pub(crate) fn new(from: &Place, to: &Place) -> Self {
        let walk = LockstepWalk::new(from.axes(), to.axes());
        Self { from: from.origin(), to: to.origin(), walk }
    }
}

impl SerialJob for CopyJob {
    unsafe fn run(&self, workspace: &mut ThreadWorkspace) -> Checked<()> {
        self.walk.copy(self.from, self.to, workspace.routines);
        Ok(())
    }
}

/// A copy in row-major order between views that have no shape in common, by way of the workspace.
/// Each side is a grid of one row.
pub(crate) struct FlatCopyJob {
    from: Grid,
    to: Grid,
}

impl FlatCopyJob {
    pub(crate) fn new(from: &Place, to: &Place) -> Self {
        Self { from: Grid::split(from, 0), to: Grid::split(to, 0) }
    }
}

impl SerialJob for FlatCopyJob {
    unsafe fn run(&self, workspace: &mut ThreadWorkspace) -> Checked<()> {
        for cols in chunks(0..self.to.cols.len(), FLAT_CHUNK) {
            let buffer = workspace.matrix(ScratchArea::Tile, self.to.dtype(), 1, cols.len());
            let block = GridBlock { rows: 0..1, cols };
            self.from.load(&block, &buffer, workspace.routines);
            self.to.store(&block, &buffer, workspace.routines);
        }
        Ok(())
    }
}

/// The jobs that fill the border of a pad, in the order that they must run.
pub(crate) fn border_jobs(border: &Border<'_, Place>) -> Vec<Box<dyn SerialJob>> {
    let result = border.result;
    let mut jobs: Vec<Box<dyn SerialJob>> = Vec::new();
    if border.mode == PadMode::Constant {
        for side in border.sides() {
            jobs.push(Box::new(FillJob::new(border.value, &result.region(&side))));
        }
        return jobs;
    }

    // The filled region grows one axis at a time. Each axis repeats the borders of those before it
    // too, which fills the corners.
    let Region(inner) = &border.inner;
    let mut filled = border.inner.clone();
    for (axis, &(extent, stride)) in result.axes().iter().enumerate().rev() {
        if inner[axis].len() == extent {
            continue;
        }
        let first_slice = result.region(&filled.clone().with(axis, 0..1));
        jobs.push(Box::new(RepeatJob {
            mode: border.mode,
            first_slice: first_slice.origin(),
            extent,
            stride,
            inner: inner[axis].clone(),
            walk: LockstepWalk::new(first_slice.axes(), first_slice.axes()),
        }));
        filled = filled.with(axis, 0..extent);
    }
    jobs
}

/// A constant, copied to every element.
struct FillJob {
    /// The word that holds the constant.
    word: u64,
    to: Pointer,
    walk: LockstepWalk,
}

impl FillJob {
    fn new(value: Scalar, to: &Place) -> Self {
        let uniform: Vec<StridedAxis> = to.axes().iter().map(|&(extent, _)| (extent, 0)).collect();
        let walk = LockstepWalk::new(&uniform, to.axes());
        Self { word: Pointer::word(value, to.dtype()), to: to.origin(), walk }
    }
}

impl SerialJob for FillJob {
    unsafe fn run(&self, workspace: &mut ThreadWorkspace) -> Checked<()> {
        let constant = Pointer::to_word(&self.word, self.to.dtype);
        self.walk.copy(constant, self.to, workspace.routines);
        Ok(())
    }
}

/// The border along one axis, copied slice by slice from those that hold the operand.
struct RepeatJob {
    mode: PadMode,
    first_slice: Pointer,
    /// Those of the axis in the result.
    extent: usize,
    stride: isize,
    /// The slices that hold the operand.
    inner: Range<usize>,
    /// From one slice to another.
    walk: LockstepWalk,
}

impl RepeatJob {
    /// The slice that one of the border repeats.
    fn source(&self, slice: usize) -> isize {
        let first = self.inner.start as isize;
        let length = self.inner.len() as isize;
        let last = length - 1;

        let index = slice as isize - first;
        let repeated = match self.mode {
            // Reflections go there and back with a period of `2 * last`.
            PadMode::Reflect if last > 0 => last - (index.rem_euclid(2 * last) - last).abs(),
            PadMode::Wrap => index.rem_euclid(length),
            _ => index.clamp(0, last),
        };
        first + repeated
    }
}

impl SerialJob for RepeatJob {
    unsafe fn run(&self, workspace: &mut ThreadWorkspace) -> Checked<()> {
        for slice in (0..self.inner.start).chain(self.inner.end..self.extent) {
            let from = self.first_slice.offset(self.source(slice) * self.stride);
            let to = self.first_slice.offset(slice as isize * self.stride);
            self.walk.copy(from, to, workspace.routines);
        }
        Ok(())
    }
}
