//! An 8-bit image as f32, a tile at a time, so that the same loops slide over it. Small sums are
//! exact in f32.
//!
//! A **line** is the elements of a plane that have one index along its first axis. In an image of
//! two spatial axes, that is a row. A tile widens the lines that it reads, halo included.

use std::ops::Range;

use tuck_ir::DType;
use tuck_ops::primitive::Binary;
use tuck_step::{FIRST_SPATIAL_AXIS, WindowAxis};

use crate::grid::{Grid, GridBlock};
use crate::job::Tiling;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::window::{KernelWindow, outputs_per_plane};
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// The most products of two 9-bit numbers whose sum stays below 2^24.
pub(super) const MAX_EXACT_TAPS: usize = 256;

pub(super) struct WidenedImage {
    /// It has a row for each plane.
    source: Grid,
    zero_point: f32,
    /// The window along the axis that counts the lines.
    first_axis: WindowAxis,
    elements_per_line: usize,
    outputs_per_line: usize,
    /// The window over the widened planes, which are dense.
    pub(super) window: KernelWindow,
}

impl WidenedImage {
    /// The image less its zero point, if it is 8-bit and the workspace holds what a tile reads of
    /// one plane. It takes planes off the tiles until the workspace holds them all.
    pub(super) fn new(
        image: &Place,
        zero_point: i16,
        window: &[WindowAxis],
        tiling: &mut Tiling,
    ) -> Option<Self> {
        let mut dense = window.to_vec();
        let mut elements_per_plane = 1;
        for axis in dense.iter_mut().rev() {
            axis.image_stride = elements_per_plane as isize;
            elements_per_plane *= axis.extent;
        }
        if !image.dtype().is_byte() || elements_per_plane == 0 {
            return None;
        }

        let first_axis = dense[0];
        let elements_per_line = first_axis.image_stride as usize;
        let outputs_per_line = outputs_per_plane(&window[1..]);

        // A tile may start within a line of the result, and so reach into one more.
        let output_lines = tiling.tile_cols.div_ceil(outputs_per_line) + 1;
        let lines = first_axis.span(0..output_lines).len().min(first_axis.extent);
        let max_planes = ScratchArea::Panel.max_rows(DType::F32, lines * elements_per_line);
        if max_planes == 0 {
            return None;
        }
        tiling.tile_rows = tiling.tile_rows.min(max_planes);

        Some(Self {
            source: Grid::split(image, FIRST_SPATIAL_AXIS),
            zero_point: zero_point.into(),
            first_axis,
            elements_per_line,
            outputs_per_line,
            window: KernelWindow::new(&dense),
        })
    }

    /// Widens what a block of the result reads into the panel's area. It gives a column of where
    /// each plane would start if it were there whole.
    pub(super) unsafe fn load(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) -> Patch {
        let read = block.with_cols(self.elements_read(&block.cols));
        let planes =
            workspace.matrix(ScratchArea::Panel, DType::F32, read.rows.len(), read.cols.len());
        self.source.load(&read, &planes, workspace.routines);

        if self.zero_point != 0.0 {
            let address = std::ptr::from_ref(&self.zero_point).cast_mut().cast();
            let zero_point = Patch::uniform(Pointer { address, dtype: DType::F32 });
            (workspace.routines.binary)(Binary::Sub, &planes, &zero_point, &planes);
        }
        Patch { cols: 1, ..planes.shifted(-(read.cols.start as isize)) }
    }

    /// The row-major positions in a plane of the whole lines that some outputs read.
    fn elements_read(&self, outputs: &Range<usize>) -> Range<usize> {
        let first = outputs.start / self.outputs_per_line;
        let end = outputs.end.div_ceil(self.outputs_per_line);
        let lines = self.first_axis.span(first..end);

        let start_of = |line: isize| {
            line.clamp(0, self.first_axis.extent as isize) as usize * self.elements_per_line
        };
        start_of(lines.start)..start_of(lines.end)
    }
}
