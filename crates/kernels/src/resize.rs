//! Resampling, one tile of the result at a time.

use std::ops::Range;

use tuck_ir::DType;
use tuck_ops::primitive::Resize;

use crate::Place;
use crate::grid::{Block, Grid, Tiling};
use crate::patch::{Patch, chunks};
use crate::place::Pointer;
use crate::task::TiledJob;
use crate::workspace::{Area, Workspace};

/// The most columns that are gathered before they are stored.
const TILE_COLS: usize = 2048;

/// The rows and columns of a tile of f32 that is blended in vectors, and the most columns of the
/// operand that it reads.
const BLENDED: [usize; 2] = [64, 128];
const MAX_SPAN: usize = 1024;

/// An offset in the operand, and its weight.
type Tap = (isize, f64);

/// What each index of one axis of the result reads.
enum Taps {
    /// The same index of the operand, which has this stride.
    Kept(isize),
    /// The taps from `starts[index]` to `starts[index + 1]`.
    Listed { starts: Box<[usize]>, taps: Box<[Tap]> },
}

impl Taps {
    fn new(op: &Resize, axis: usize, (extent, stride): (usize, isize)) -> Self {
        let of_index = |index: usize| op.taps(axis, extent, index);
        if (0..op.sizes[axis]).all(|index| of_index(index) == [(index, 1.0)]) {
            return Self::Kept(stride);
        }
        let (mut starts, mut taps) = (vec![0], Vec::new());
        for index in 0..op.sizes[axis] {
            taps.extend(
                of_index(index).into_iter().map(|(tap, weight)| (tap as isize * stride, weight)),
            );
            starts.push(taps.len());
        }
        Self::Listed { starts: starts.into(), taps: taps.into() }
    }

    /// The offsets from the least that these indices read to the greatest.
    fn span(&self, indices: &Range<usize>) -> Range<isize> {
        let (mut least, mut greatest) = (isize::MAX, isize::MIN);
        for index in indices.clone() {
            self.each(index, |(offset, _)| {
                (least, greatest) = (least.min(offset), greatest.max(offset))
            });
        }
        if least <= greatest { least..greatest + 1 } else { 0..0 }
    }

    #[inline(always)]
    fn each(&self, index: usize, mut visit: impl FnMut(Tap)) {
        match self {
            Self::Kept(stride) => visit((index as isize * stride, 1.0)),
            Self::Listed { starts, taps } => match taps[starts[index]..starts[index + 1]] {
                [only] => visit(only),
                [first, second] => [first, second].into_iter().for_each(visit),
                ref many => many.iter().copied().for_each(visit),
            },
        }
    }
}

pub(crate) struct Resample {
    origin: Pointer,
    /// The extent and the taps of each axis of the result but the last.
    outer: Vec<(usize, Taps)>,
    last: Taps,
    is_nearest: bool,
    /// What each column of tiles reads of a line, if they are blended in vectors.
    spans: Option<Box<[Range<isize>]>>,
    result: Grid,
    tiling: Tiling,
}

impl Resample {
    pub(crate) fn new(op: &Resize, x: &Place, result: &Place) -> Self {
        let of_axis = |(axis, &own)| (op.sizes[axis], Taps::new(op, axis, own));
        let mut outer: Vec<(usize, Taps)> = x.view.axes().iter().enumerate().map(of_axis).collect();
        let (cols, last) = outer.pop().unwrap_or((1, Taps::Kept(0)));
        let result = Grid::split(result, outer.len());
        let suits = x.dtype() == DType::F32
            && !op.picks()
            && x.view.axes().last().is_some_and(|axis| axis.1 == 1);
        let spans = suits.then(|| {
            chunks(0..cols, BLENDED[1]).map(|cols| last.span(&cols)).collect::<Box<[_]>>()
        });
        let spans = spans.filter(|spans| spans.iter().all(|span| span.len() <= MAX_SPAN));
        let [tile_rows, tile_cols] = if spans.is_some() { BLENDED } else { [16, TILE_COLS] };
        let tiling = Tiling { batches: 1, rows: result.rows.len(), cols, tile_rows, tile_cols };
        Self { origin: x.origin(), outer, last, is_nearest: op.picks(), spans, result, tiling }
    }

    /// Blends lines into rows. Those are then transposed, so that blending columns needs no gathers
    /// either.
    unsafe fn blend_in_vectors(
        &self,
        block: &Block,
        span: &Range<isize>,
        workspace: &mut Workspace,
    ) {
        let (routines, height, width) = (workspace.routines, block.rows.len(), span.len());
        let rows = workspace.matrix(Area::Strip, DType::F32, height, width);
        let lines = Patch::new(self.origin.offset(span.start), (1, 1), (width, 1));
        for (at, row) in block.rows.clone().enumerate() {
            let sum = rows.part(at..at + 1, 0..width);
            (routines.blend)(&lines, &[], &sum, false);
            each_line(&self.outer, row, (0, 1.0), &mut |tap| {
                (routines.blend)(&lines, &[tap], &sum, true)
            });
        }
        let Taps::Listed { starts, taps } = &self.last else {
            return self.result.store(block, &rows, routines);
        };
        let columns = workspace.matrix(Area::Panel, DType::F32, width, height);
        routines.copy(&rows.transposed(), &columns);
        let columns =
            Patch { origin: columns.origin.offset(-span.start * columns.row_stride), ..columns };
        let tile = workspace.matrix(Area::Tile, DType::F32, block.cols.len(), height);
        for (at, col) in block.cols.clone().enumerate() {
            (routines.blend)(
                &columns,
                &taps[starts[col]..starts[col + 1]],
                &tile.part(at..at + 1, 0..height),
                false,
            );
        }
        self.result.store(block, &tile.transposed(), routines);
    }

    /// Copies the one tap of each column from the line that starts at `line`.
    unsafe fn pick<T>(&self, line: Pointer, cols: Range<usize>, row: Pointer) {
        for (at, col) in cols.enumerate() {
            let (from, to) = (line.address.cast::<T>(), row.address.cast::<T>().add(at));
            self.last.each(col, |(offset, _)| to.write(from.offset(offset).read_unaligned()));
        }
    }

    /// Adds the weighted taps of each column to a row of f64.
    unsafe fn blend<T: Into<f64>>(
        &self,
        line: Pointer,
        scale: f64,
        cols: Range<usize>,
        row: Pointer,
    ) {
        let (from, to) = (line.address.cast::<T>(), row.address.cast::<f64>());
        for (at, col) in cols.enumerate() {
            let mut total = 0.0;
            self.last.each(col, |(offset, weight)| {
                total += weight * from.offset(offset).read_unaligned().into()
            });
            *to.add(at) += scale * total;
        }
    }
}

/// Visits each line of the operand that a row of the result reads, with its weight.
fn each_line(axes: &[(usize, Taps)], row: usize, from: Tap, visit: &mut dyn FnMut(Tap)) {
    let Some(((extent, taps), outer)) = axes.split_last() else { return visit(from) };
    taps.each(row % extent, |tap| {
        each_line(outer, row / extent, (from.0 + tap.0, from.1 * tap.1), visit)
    });
}

impl TiledJob for Resample {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    /// What a tile's columns read is worked out ahead, so they stay together.
    fn finest_tiling(&self) -> Tiling {
        Tiling { tile_rows: 1, ..self.tiling }
    }

    unsafe fn run(&self, _: usize, block: &Block, workspace: &mut Workspace) {
        if let Some(spans) = &self.spans {
            return self.blend_in_vectors(block, &spans[block.cols.start / BLENDED[1]], workspace);
        }
        let dtype = self.origin.dtype;
        let lane = if self.is_nearest { dtype } else { DType::F64 };
        let tile = workspace.matrix(Area::Tile, lane, block.rows.len(), block.cols.len());
        if !self.is_nearest {
            tile.assign(&Patch::uniform(Pointer::to_word(&0, lane)));
        }
        for (at, row) in block.rows.clone().enumerate() {
            each_line(&self.outer, row, (0, 1.0), &mut |(offset, weight)| {
                let (line, cols, row) =
                    (self.origin.offset(offset), block.cols.clone(), tile.at(at, 0));
                match (self.is_nearest, dtype.bytes()) {
                    (true, 1) => self.pick::<u8>(line, cols, row),
                    (true, 2) => self.pick::<u16>(line, cols, row),
                    (true, 4) => self.pick::<u32>(line, cols, row),
                    (true, _) => self.pick::<u64>(line, cols, row),
                    (false, 2) => self.blend::<half::f16>(line, weight, cols, row),
                    (false, 4) => self.blend::<f32>(line, weight, cols, row),
                    (false, _) => self.blend::<f64>(line, weight, cols, row),
                }
            });
        }
        self.result.store(block, &tile, workspace.routines);
    }
}
