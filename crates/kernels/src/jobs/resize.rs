//! Resampling, one tile of the result at a time.
//!
//! A **line** is the elements of the operand that differ only along the last axis. Each row of the
//! result reads a few lines, by the taps of the other axes, and each column reads a few elements of
//! those lines.

use std::ops::Range;

use half::{bf16, f16};
use tuck_ir::DType;
use tuck_ops::primitive::Resize;
use tuck_step::StridedAxis;

use crate::grid::{Grid, GridBlock};
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::chunks;
use crate::simd::{WeightedOffset, WriteMode};
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// The size of a tile that is computed one element at a time.
const SCALAR_TILE_ROWS: usize = 16;
const SCALAR_TILE_COLS: usize = 2048;
/// The size of a tile that is blended in vectors.
const VECTOR_TILE_ROWS: usize = 64;
const VECTOR_TILE_COLS: usize = 128;
/// The most elements of a line that such a tile may read.
const MAX_SPAN: usize = 1024;

/// What a row of the result reads before any axis is taken into account.
const FIRST_LINE: WeightedOffset = WeightedOffset { offset: 0, weight: 1.0 };

/// One axis of the result.
struct ResizedAxis {
    outputs: usize,
    taps: ResizeTaps,
}

/// What each index of an axis reads.
enum ResizeTaps {
    /// The same index of the operand, which has this stride.
    Kept(isize),
    /// The taps from `starts[index]` to `starts[index + 1]`.
    Listed { starts: Box<[usize]>, taps: Box<[WeightedOffset]> },
}

impl ResizeTaps {
    fn new(op: &Resize, axis: usize, (extent, stride): StridedAxis) -> Self {
        let outputs = op.sizes[axis];
        if (0..outputs).all(|index| op.taps(axis, extent, index) == [(index, 1.0)]) {
            return Self::Kept(stride);
        }

        let mut starts = vec![0];
        let mut taps = Vec::new();
        for index in 0..outputs {
            for (read, weight) in op.taps(axis, extent, index) {
                taps.push(WeightedOffset { offset: read as isize * stride, weight });
            }
            starts.push(taps.len());
        }
        Self::Listed { starts: starts.into(), taps: taps.into() }
    }

    /// The offsets from the least that these indices read to just past the greatest.
    fn span(&self, indices: Range<usize>) -> Range<isize> {
        let mut least = isize::MAX;
        let mut greatest = isize::MIN;
        for index in indices {
            self.for_each_tap(index, |tap| {
                least = least.min(tap.offset);
                greatest = greatest.max(tap.offset);
            });
        }
        if least <= greatest { least..greatest + 1 } else { 0..0 }
    }

    #[inline(always)]
    fn for_each_tap(&self, index: usize, mut visit: impl FnMut(WeightedOffset)) {
        match self {
            Self::Kept(stride) => {
                visit(WeightedOffset { offset: index as isize * stride, weight: 1.0 });
            }
            // The nearest and the linear modes have one tap and two, and are spared a loop.
            Self::Listed { starts, taps } => match taps[starts[index]..starts[index + 1]] {
                [only] => visit(only),
                [first, second] => [first, second].into_iter().for_each(visit),
                ref many => many.iter().copied().for_each(visit),
            },
        }
    }
}

enum ResizeMethod {
    /// Each element is a copy of one.
    Pick,
    /// Each element is a weighted sum, which is taken in f64.
    BlendScalars,
    /// The same in vectors of f32. It has the span of a line that each column of tiles reads.
    BlendVectors(Box<[Range<isize>]>),
}

impl ResizeMethod {
    fn choose(op: &Resize, operand: &Place, last: &ResizedAxis) -> Self {
        if op.picks() {
            return Self::Pick;
        }
        let has_dense_lines = matches!(operand.axes().last(), Some((_, 1)));
        if operand.dtype() != DType::F32 || !has_dense_lines {
            return Self::BlendScalars;
        }

        let tiles = chunks(0..last.outputs, VECTOR_TILE_COLS);
        let spans: Box<[_]> = tiles.map(|cols| last.taps.span(cols)).collect();
        if spans.iter().all(|span| span.len() <= MAX_SPAN) {
            Self::BlendVectors(spans)
        } else {
            Self::BlendScalars
        }
    }
}

pub(crate) struct ResizeJob {
    operand: Pointer,
    /// Every axis but the last.
    outer: Vec<ResizedAxis>,
    last: ResizeTaps,
    method: ResizeMethod,
    result: Grid,
    tiling: Tiling,
}

impl ResizeJob {
    pub(crate) fn new(op: &Resize, operand: &Place, result: &Place) -> Self {
        let mut outer = Vec::new();
        for (axis, &own) in operand.axes().iter().enumerate() {
            outer.push(ResizedAxis {
                outputs: op.sizes[axis],
                taps: ResizeTaps::new(op, axis, own),
            });
        }
        // A scalar is a line of one element.
        let last = outer.pop().unwrap_or(ResizedAxis { outputs: 1, taps: ResizeTaps::Kept(0) });

        let method = ResizeMethod::choose(op, operand, &last);
        let (tile_rows, tile_cols) = match method {
            ResizeMethod::BlendVectors(_) => (VECTOR_TILE_ROWS, VECTOR_TILE_COLS),
            _ => (SCALAR_TILE_ROWS, SCALAR_TILE_COLS),
        };
        let result = Grid::split(result, outer.len());
        let rows = result.rows.len();
        let tiling = Tiling { batches: 1, rows, cols: last.outputs, tile_rows, tile_cols };
        Self { operand: operand.origin(), outer, last: last.taps, method, result, tiling }
    }

    unsafe fn pick(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) {
        let dtype = self.operand.dtype;
        let tile = workspace.matrix(ScratchArea::Tile, dtype, block.rows.len(), block.cols.len());
        let row_bytes = block.cols.len() * dtype.bytes();
        let mut last_line = None;
        for (tile_row, row) in block.rows.clone().enumerate() {
            let to = tile.at(tile_row, 0);
            for_each_line(&self.outer, row, FIRST_LINE, &mut |line| match dtype.bytes() {
                // An enlarged image repeats each row.
                _ if last_line.replace(line.offset) == Some(line.offset) => {
                    to.address.copy_from(to.offset(-tile.row_stride).address, row_bytes);
                }
                1 => self.pick_from_line::<u8>(line, block.cols.clone(), to),
                2 => self.pick_from_line::<u16>(line, block.cols.clone(), to),
                4 => self.pick_from_line::<u32>(line, block.cols.clone(), to),
                _ => self.pick_from_line::<u64>(line, block.cols.clone(), to),
            });
        }
        self.result.store(block, &tile, workspace.routines);
    }

    /// Copies the one tap of each column to a row.
    unsafe fn pick_from_line<T>(&self, line: WeightedOffset, cols: Range<usize>, row: Pointer) {
        let from = self.operand.offset(line.offset).address.cast::<T>();
        let to = row.address.cast::<T>();
        let pick = |tile_col: usize, offset: isize| {
            to.add(tile_col).write(from.offset(offset).read_unaligned());
        };
        match &self.last {
            ResizeTaps::Kept(stride) => {
                cols.enumerate().for_each(|(tile_col, col)| pick(tile_col, col as isize * stride));
            }
            ResizeTaps::Listed { taps, .. } => {
                taps[cols]
                    .iter()
                    .enumerate()
                    .for_each(|(tile_col, tap)| pick(tile_col, tap.offset));
            }
        }
    }

    unsafe fn blend_scalars(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) {
        let tile =
            workspace.matrix(ScratchArea::Tile, DType::F64, block.rows.len(), block.cols.len());
        tile.assign(&Patch::zero(DType::F64));
        for (tile_row, row) in block.rows.clone().enumerate() {
            let to = tile.at(tile_row, 0);
            for_each_line(&self.outer, row, FIRST_LINE, &mut |line| match self.operand.dtype {
                DType::F16 => self.add_line::<f16>(line, block.cols.clone(), to),
                DType::BF16 => self.add_line::<bf16>(line, block.cols.clone(), to),
                DType::F32 => self.add_line::<f32>(line, block.cols.clone(), to),
                _ => self.add_line::<f64>(line, block.cols.clone(), to),
            });
        }
        self.result.store(block, &tile, workspace.routines);
    }

    /// Adds the weighted taps of each column to a row of f64.
    unsafe fn add_line<T: Into<f64>>(
        &self,
        line: WeightedOffset,
        cols: Range<usize>,
        row: Pointer,
    ) {
        let from = self.operand.offset(line.offset).address.cast::<T>();
        let to = row.address.cast::<f64>();
        for (tile_col, col) in cols.enumerate() {
            let mut total = 0.0;
            self.last.for_each_tap(col, |tap| {
                total += tap.weight * from.offset(tap.offset).read_unaligned().into();
            });
            *to.add(tile_col) += line.weight * total;
        }
    }

    /// Blends lines into rows. Those are then transposed, so that blending columns needs no gathers
    /// either. `span` is what the block reads of each line.
    unsafe fn blend_vectors(
        &self,
        block: &GridBlock,
        span: &Range<isize>,
        workspace: &mut ThreadWorkspace,
    ) {
        let routines = workspace.routines;
        let height = block.rows.len();
        let width = span.len();

        // With rows one element apart, a line's offset serves as the number of its row.
        let lines = Patch::new(self.operand.offset(span.start), (1, 1), (width, 1));
        let rows = workspace.matrix(ScratchArea::Strip, DType::F32, height, width);
        for (tile_row, row) in block.rows.clone().enumerate() {
            let sum = rows.part(tile_row..tile_row + 1, 0..width);
            (routines.blend_rows)(&lines, &[], &sum, WriteMode::Overwrite);
            for_each_line(&self.outer, row, FIRST_LINE, &mut |line| {
                (routines.blend_rows)(&lines, &[line], &sum, WriteMode::Accumulate);
            });
        }
        let ResizeTaps::Listed { starts, taps } = &self.last else {
            return self.result.store(block, &rows, routines);
        };

        let columns = workspace.matrix(ScratchArea::Panel, DType::F32, width, height);
        routines.copy(&rows.transposed(), &columns);
        // The taps count from the start of a line, and not from that of the span.
        let columns = columns.shifted(-span.start * columns.row_stride);

        let transposed = workspace.matrix(ScratchArea::Tile, DType::F32, block.cols.len(), height);
        for (tile_col, col) in block.cols.clone().enumerate() {
            let sum = transposed.part(tile_col..tile_col + 1, 0..height);
            let taps = &taps[starts[col]..starts[col + 1]];
            (routines.blend_rows)(&columns, taps, &sum, WriteMode::Overwrite);
        }
        self.result.store(block, &transposed.transposed(), routines);
    }
}

/// Visits each line of the operand that a row of the result reads, with its weight. `so_far` is
/// what the axes after `axes` have contributed.
fn for_each_line(
    axes: &[ResizedAxis],
    row: usize,
    so_far: WeightedOffset,
    visit: &mut dyn FnMut(WeightedOffset),
) {
    let Some((axis, outer)) = axes.split_last() else { return visit(so_far) };
    axis.taps.for_each_tap(row % axis.outputs, |tap| {
        let offset = so_far.offset + tap.offset;
        let weight = so_far.weight * tap.weight;
        for_each_line(outer, row / axis.outputs, WeightedOffset { offset, weight }, visit);
    });
}

impl TiledJob for ResizeJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    /// What a tile's columns read is worked out ahead, so they stay together.
    fn finest_tiling(&self) -> Tiling {
        Tiling { tile_rows: 1, ..self.tiling }
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let block = &tile.block;
        match &self.method {
            ResizeMethod::Pick => self.pick(block, workspace),
            ResizeMethod::BlendScalars => self.blend_scalars(block, workspace),
            ResizeMethod::BlendVectors(spans) => {
                self.blend_vectors(block, &spans[block.cols.start / VECTOR_TILE_COLS], workspace);
            }
        }
    }
}
