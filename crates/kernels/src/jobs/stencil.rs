//! Stencils: ops whose window stays within one plane. They are the pools and the depthwise
//! convolutions.
//!
//! A tile has a row for each of some planes, and a column for each of some outputs. Images of f32
//! are read where they lie, and in vectors. Pools of any other type, or with a huge window, go one
//! element at a time.

use std::ops::Range;

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::Binary;
use tuck_step::{FIRST_SPATIAL_AXIS, Pool, Pooling, WindowAxis};

use crate::formula::Formula;
use crate::grid::{Grid, GridBlock};
use crate::image::WindowedImage;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::ranges::within;
use crate::scalar;
use crate::simd::{
    MAX_VECTOR_TAPS, PLANES_AT_ONCE, PlaneFinish, SLIDING_ROWS, StencilPlanes, TapReduction,
    can_slide_rows,
};
use crate::window::{KernelWindow, OutputRun, outputs_per_plane};
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// About the elements of a tile, which stays in the first cache until the epilogue has read it.
const TILE_ELEMENTS: usize = 4096;
const MAX_TILE_COLS: usize = TILE_ELEMENTS / PLANES_AT_ONCE;
const MAX_TILE_ROWS: usize = 64;
/// With fewer rows of outputs, it is faster to take several planes at a time.
const MIN_SLIDING_ROWS: usize = 3;

enum StencilKind {
    /// It has a row of weights for each plane.
    Depthwise(Grid),
    MaxPool,
    /// The sum is divided by the number of taps that lie inside this other window's image.
    AveragePool(KernelWindow),
}

pub(crate) struct StencilJob {
    kind: StencilKind,
    image: WindowedImage,
    epilogue: Formula,
    /// Whether whole rows of outputs are computed several at a time.
    slides_rows: bool,
    tiling: Tiling,
}

impl StencilJob {
    fn new(kind: StencilKind, image: &Place, window: &[WindowAxis], epilogue: Formula) -> Self {
        let windowed = WindowedImage::new(image, window);
        let slides_rows = image.dtype() == DType::F32
            && can_slide_rows(&windowed.window, matches!(kind, StencilKind::Depthwise(_)))
            && window[0].outputs >= MIN_SLIDING_ROWS
            && windowed.window.outputs_per_row() <= TILE_ELEMENTS;
        Self {
            kind,
            image: windowed,
            epilogue,
            slides_rows,
            tiling: choose_tiling(image, window, slides_rows),
        }
    }

    /// A convolution of f32 with one group for each channel, and at most [`MAX_VECTOR_TAPS`] taps.
    pub(super) fn depthwise(
        image: &Place,
        window: &[WindowAxis],
        weights: &Grid,
        epilogue: Formula,
    ) -> Self {
        Self::new(StencilKind::Depthwise(weights.clone()), image, window, epilogue)
    }

    pub(crate) fn pool(pool: &Pool<'_, Place>) -> Self {
        let Pool { image, result, ref window, pooling } = *pool;
        let store = Formula::storing(Grid::split(result, FIRST_SPATIAL_AXIS));
        match pooling {
            Pooling::Max => Self::new(StencilKind::MaxPool, image, window, store),
            Pooling::Mean { counted_padding } => {
                let counted = counted_window(window, counted_padding);
                Self::new(StencilKind::AveragePool(counted), image, window, store)
            }
        }
    }

    /// Computes a block of any size from planes of f32 that a chain holds in the tile's area.
    /// `starts` has the first element of each of the block's planes.
    pub(super) unsafe fn run_on(
        &self,
        block: &GridBlock,
        starts: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        for part in self.tiling.parts_of(block) {
            let starts = starts.part(within(&part.rows, &block.rows), 0..1);
            self.compute(&part, &starts, ScratchArea::Panel, workspace);
        }
    }

    /// The rows of outputs that a block has, if they are whole and go several at a time.
    fn sliding_rows(&self, block: &GridBlock) -> Option<Range<usize>> {
        let width = self.image.window.outputs_per_row();
        let Range { start, end } = block.cols;
        let are_whole = start.is_multiple_of(width) && end.is_multiple_of(width);
        (self.slides_rows && are_whole).then_some(start / width..end / width)
    }

    /// Computes a block, epilogue and all. Its totals may wait in an area of the workspace.
    unsafe fn compute(
        &self,
        block: &GridBlock,
        starts: &Patch,
        area: ScratchArea,
        workspace: &mut ThreadWorkspace,
    ) {
        let window = &self.image.window;
        let routines = workspace.routines;
        let totals = workspace.matrix(area, starts.dtype(), block.rows.len(), block.cols.len());
        if starts.dtype() != DType::F32 || window.taps() > MAX_VECTOR_TAPS {
            self.pool_scalars(starts, block, &totals);
            return self.epilogue.run(block, Some(&totals), workspace);
        }

        let reduction = self.reduction(block, workspace);
        let planes = StencilPlanes { window, starts: *starts, reduction };
        let width = window.outputs_per_row();
        match self.sliding_rows(block) {
            Some(rows) => {
                if let Some(finish) = self.epilogue.as_plane_finish(block, width) {
                    return (routines.slide_rows)(&planes, rows, &finish);
                }
                (routines.slide_rows)(&planes, rows, &PlaneFinish::storing(&totals, width));
            }
            None => (routines.stencil)(&planes, block.cols.clone(), &totals),
        }
        self.epilogue.run(block, Some(&totals), workspace);
    }

    unsafe fn reduction(
        &self,
        block: &GridBlock,
        workspace: &mut ThreadWorkspace,
    ) -> TapReduction<'_> {
        match &self.kind {
            StencilKind::Depthwise(weights) => {
                let all_taps = block.with_cols(0..self.image.window.taps());
                TapReduction::Weighted(weights.dense_rows(&all_taps, DType::F32, workspace))
            }
            StencilKind::MaxPool => TapReduction::Max,
            StencilKind::AveragePool(counted) => TapReduction::Mean(counted),
        }
    }

    /// Pools one element at a time, for any type and any window.
    unsafe fn pool_scalars(&self, plane_starts: &Patch, block: &GridBlock, totals: &Patch) {
        let window = &self.image.window;
        let op = if matches!(self.kind, StencilKind::MaxPool) { Binary::Max } else { Binary::Add };
        let identity = op.identity(totals.dtype());

        for OutputRun { row, outputs, first_col } in window.runs(block.cols.clone()) {
            for plane in 0..totals.rows {
                let start = plane_starts.at(plane, 0);
                for (col, output) in (first_col..).zip(outputs.clone()) {
                    let taps = window.offsets(row, output).map(|tap| start.offset(tap).get());
                    let mut total =
                        taps.fold(identity, |total, tap| scalar::binary(op, total, tap));

                    if let StencilKind::AveragePool(counted) = &self.kind {
                        let count = counted.offsets(row, output).count().max(1);
                        let mean = total.as_f64() / count as f64;
                        // An f64 holds a sum of small integers, and any tie, exactly.
                        let is_integer = totals.dtype().is_integer();
                        total = Scalar::Float(if is_integer { mean.round() } else { mean })
                            .cast(totals.dtype());
                    }
                    totals.at(plane, col).set(total);
                }
            }
        }
    }
}

fn choose_tiling(image: &Place, window: &[WindowAxis], slides_rows: bool) -> Tiling {
    let (batches, _) = image.axes()[0];
    let (channels, _) = image.axes()[1];
    let cols = outputs_per_plane(window);

    let width = window[window.len() - 1].outputs;
    if slides_rows {
        let block = SLIDING_ROWS * width;
        let tile_cols = cols.min((TILE_ELEMENTS / block).max(1) * block);
        let tile_rows = (TILE_ELEMENTS / tile_cols).clamp(1, MAX_TILE_ROWS);
        return Tiling { batches, rows: channels, cols, tile_rows, tile_cols };
    }

    // Tiles end with a row of outputs where they can, so that no vector is cut in two.
    let max_cols =
        if width > MAX_TILE_COLS { MAX_TILE_COLS } else { MAX_TILE_COLS / width * width };
    let tile_cols = cols.min(max_cols);

    let max_rows = (TILE_ELEMENTS / tile_cols).min(MAX_TILE_ROWS);
    let tile_rows = max_rows / PLANES_AT_ONCE * PLANES_AT_ONCE;
    Tiling { batches, rows: channels, cols, tile_rows, tile_cols }
}

/// The window whose image is all that a mean counts. It is never read, so it has no strides.
fn counted_window(window: &[WindowAxis], counted_padding: Option<&[usize]>) -> KernelWindow {
    let Some(padding_after) = counted_padding else { return KernelWindow::new(window) };
    let mut padded = Vec::new();
    for (axis, after) in window.iter().zip(padding_after) {
        let extent = axis.start.unsigned_abs() + axis.extent + after;
        padded.push(WindowAxis { extent, start: 0, image_stride: 0, ..*axis });
    }
    KernelWindow::new(&padded)
}

impl TiledJob for StencilJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let block = &tile.block;
        let starts = self.image.planes.starts(block.rows.clone());
        self.compute(block, &starts, ScratchArea::Tile, workspace);
    }
}
