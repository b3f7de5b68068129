//! A stencil over a link, which is made a few lines at a time.
//!
//! A **line** is the elements of a plane that have one index along its first axis. A tile takes
//! some planes from their first line to their last. A line buffer keeps the lines that the next
//! windows share with the last ones, so none is computed twice:
//!
//! ```text
//! windows of 3 lines, 2 apart:   outputs 0..2 hold lines 0..5
//!                                outputs 2..4 hold lines 4..9, and compute 5..9
//! ```

use std::ops::Range;

use tuck_ir::DType;
use tuck_step::WindowAxis;

use super::Producer;
use crate::grid::GridBlock;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::jobs::quantized::BytePoolJob;
use crate::jobs::stencil::StencilJob;
use crate::patch::Patch;
use crate::ranges::chunks;
use crate::simd::{MAX_LANES, STRIP_ROWS};
use crate::window::outputs_per_plane;
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// About how many elements of each plane are computed at a time.
const NEW_ELEMENTS: usize = 960;

/// What reads the link.
pub(super) enum LineStencil {
    Floats(Box<StencilJob>),
    Bytes(Box<BytePoolJob>),
}

impl LineStencil {
    fn tiling(&self) -> &Tiling {
        match self {
            Self::Floats(stencil) => stencil.tiling(),
            Self::Bytes(pool) => pool.tiling(),
        }
    }

    /// The type that the link is held in.
    fn dtype(&self) -> DType {
        if let Self::Bytes(pool) = self { pool.dtype() } else { DType::F32 }
    }

    unsafe fn run_on(&self, block: &GridBlock, starts: &Patch, workspace: &mut ThreadWorkspace) {
        match self {
            Self::Floats(stencil) => stencil.run_on(block, starts, workspace),
            Self::Bytes(pool) => pool.run_on(block, starts, workspace),
        }
    }
}

pub(super) struct LineJob {
    producer: Producer,
    stencil: LineStencil,
    /// The window along the axis that counts the lines.
    first_axis: WindowAxis,
    elements_per_line: usize,
    outputs_per_line: usize,
    /// How many lines of the result are computed at a time.
    lines_per_turn: usize,
    /// The room that each plane has in the workspace, in elements.
    room: usize,
    /// It has a row for each plane, and one column that stands for all its outputs.
    tiling: Tiling,
}

impl LineJob {
    /// The `window` is the stencil's, over dense planes.
    pub(super) fn new(
        producer: Producer,
        stencil: LineStencil,
        window: &[WindowAxis],
        threads: usize,
    ) -> Self {
        let first_axis = window[0];
        let elements_per_line: usize = window[1..].iter().map(|axis| axis.extent).product();
        let lines_per_turn =
            (NEW_ELEMENTS / (elements_per_line * first_axis.stride as usize)).max(1);
        let lines = first_axis.span(0..lines_per_turn).len().min(first_axis.extent);
        // A product writes whole vectors, and may start anywhere.
        let room = lines * elements_per_line + MAX_LANES;

        // Tiles of few planes would each unfold the same image, so there are as few as can be.
        let Tiling { batches, rows: planes, .. } = *stencil.tiling();
        let planes_that_fit =
            ScratchArea::Tile.max_rows(stencil.dtype(), room) / STRIP_ROWS * STRIP_ROWS;
        let tiles = planes.div_ceil(planes_that_fit).next_multiple_of(threads.div_ceil(batches));
        let tile_rows = planes.div_ceil(tiles).next_multiple_of(STRIP_ROWS);
        Self {
            producer,
            stencil,
            first_axis,
            elements_per_line,
            outputs_per_line: outputs_per_plane(&window[1..]),
            lines_per_turn,
            room,
            tiling: Tiling { batches, rows: planes, cols: 1, tile_rows, tile_cols: 1 },
        }
    }

    /// The row-major positions in a plane of the whole lines that some lines of the result read.
    fn elements_read(&self, outputs: Range<usize>) -> Range<usize> {
        let lines = self.first_axis.span(outputs);
        let start_of = |line: isize| {
            line.clamp(0, self.first_axis.extent as isize) as usize * self.elements_per_line
        };
        start_of(lines.start)..start_of(lines.end)
    }
}

impl TiledJob for LineJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let planes = tile.block.rows.len();
        let dtype = self.stencil.dtype();
        let buffer = workspace.matrix(ScratchArea::Tile, dtype, planes, self.room);

        // The positions in a plane that the buffer has.
        let mut held: Range<usize> = 0..0;
        for outputs in chunks(0..self.first_axis.outputs, self.lines_per_turn) {
            let needed = self.elements_read(outputs.clone());
            let kept = held.end.saturating_sub(needed.start);
            for plane in 0..planes {
                let from = buffer.at(plane, held.len() - kept).address;
                from.copy_to(buffer.at(plane, 0).address, kept * dtype.bytes());
            }
            if kept < needed.len() {
                let missing = tile.block.with_cols(needed.start + kept..needed.end);
                let target = buffer.part(0..planes, kept..needed.len());
                self.producer.compute(&missing, &target, workspace);
            }

            // The stencil is told where each plane would start, if it were there whole.
            let starts = Patch { cols: 1, ..buffer.shifted(-(needed.start as isize)) };
            let cols = outputs.start * self.outputs_per_line..outputs.end * self.outputs_per_line;
            let block = GridBlock { rows: tile.block.rows.clone(), cols };
            self.stencil.run_on(&block, &starts, workspace);
            held = needed;
        }
    }
}
