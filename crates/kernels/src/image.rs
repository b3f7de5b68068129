//! An image with a window over it, and its unfolding into a matrix by im2col.
//!
//! A **plane** is one channel of one batch. The unfolded image has a row for each tap of each
//! plane, and a column for each output. It is never made whole, but only a panel at a time.

use std::ops::Range;

use tuck_ir::DType;
use tuck_step::{FIRST_SPATIAL_AXIS, WindowAxis};

use crate::grid::GridBlock;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::shifted;
use crate::simd::{Routines, can_locate_taps};
use crate::walk::AxisWalk;
use crate::window::{KernelWindow, OutputRun};

/// Where each plane of an image starts. They count on through the batches.
pub(crate) struct Planes {
    origin: Pointer,
    walk: AxisWalk,
    channel_stride: isize,
}

impl Planes {
    pub(crate) fn of(image: &Place) -> Self {
        let plane_axes = &image.axes()[..FIRST_SPATIAL_AXIS];
        let (_, channel_stride) = plane_axes[1];
        let walk = AxisWalk::new(plane_axes.iter().copied());
        Self { origin: image.origin(), walk, channel_stride }
    }

    pub(crate) fn dtype(&self) -> DType {
        self.origin.dtype
    }

    /// A column of the first elements of some planes of one batch.
    pub(crate) fn starts(&self, planes: Range<usize>) -> Patch {
        let first = self.origin.offset(self.walk.offset(planes.start));
        Patch::new(first, (planes.len(), self.channel_stride), (1, 0))
    }
}

pub(crate) struct WindowedImage {
    pub(crate) planes: Planes,
    pub(crate) window: KernelWindow,
}

impl WindowedImage {
    pub(crate) fn new(image: &Place, window: &[WindowAxis]) -> Self {
        Self { planes: Planes::of(image), window: KernelWindow::new(window) }
    }

    /// Copies a block of the unfolded image to `panel`, which is a matrix of scratch. Taps in the
    /// padding get 0.
    pub(crate) unsafe fn unfold(&self, block: &GridBlock, panel: &Patch, routines: &Routines) {
        let taps = self.window.taps();
        let Range { start, end } = block.rows;
        let has_whole_planes = taps > 0 && start % taps == 0 && end % taps == 0;
        let is_f32 = self.planes.dtype() == DType::F32 && panel.dtype() == DType::F32;
        if has_whole_planes && is_f32 && panel.col_stride == 1 && can_locate_taps(&self.window) {
            let starts = self.planes.starts(start / taps..end / taps);
            return (routines.unfold_planes)(&self.window, &starts, block.cols.clone(), panel);
        }

        let padding = Patch::zero(panel.dtype());

        for first in 0..taps.min(block.rows.len()) {
            // This row and every `taps`th after it are one tap of successive planes. They have
            // the same geometry, so they are copied together.
            let plane = (block.rows.start + first) / taps;
            let tap = (block.rows.start + first) % taps;
            let count = (block.rows.len() - first).div_ceil(taps);

            let starts = self.planes.starts(plane..plane + count);
            let target = Patch {
                origin: panel.at(first, 0),
                rows: count,
                row_stride: panel.row_stride * taps as isize,
                ..*panel
            };
            self.unfold_tap(tap, &starts, block.cols.clone(), &padding, &target, routines);
        }
    }

    /// Fills a row of `target` for each plane, with what one tap reads for these outputs.
    #[inline]
    unsafe fn unfold_tap(
        &self,
        tap: usize,
        plane_starts: &Patch,
        positions: Range<usize>,
        padding: &Patch,
        target: &Patch,
        routines: &Routines,
    ) {
        let window = &self.window;
        let line = tap / window.taps_per_line();
        let tap = tap % window.taps_per_line();
        let columns = |cols: Range<usize>| target.part(0..target.rows, cols);

        // Padding is put off until the next copy, so that adjacent stretches of it are one fill.
        let mut filled = 0;
        for OutputRun { row, outputs, first_col } in window.runs(positions) {
            let Some(line_start) = window.line_offset(row, line) else { continue };
            let inside = window.inside(tap, &outputs);
            if inside.is_empty() {
                continue;
            }

            let cols = shifted(&inside, first_col);
            if filled < cols.start {
                routines.copy(padding, &columns(filled..cols.start));
            }
            filled = cols.end;

            let offset = line_start + window.tap_offset(outputs.start + inside.start, tap);
            let source = Patch { col_stride: window.step(), ..plane_starts.shifted(offset) };
            routines.copy(&source, &columns(cols));
        }
        if filled < target.cols {
            routines.copy(padding, &columns(filled..target.cols));
        }
    }
}
