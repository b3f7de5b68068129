//! Grids: a tensor seen as a matrix, whose rows and columns each stand for several axes.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tuck_ir::DType;

use crate::Place;
use crate::patch::{Patch, shifted};
use crate::place::{Axis, Pointer, offset_of};
use crate::simd::Routines;
use crate::workspace::{Area, Workspace};

/// Axes that are walked as one, in row-major order. There is at least one, and no two could be
/// merged.
#[derive(Clone, Debug)]
pub(crate) struct Walk(SmallVec<[Axis; 2]>);

impl Walk {
    pub(crate) fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut merged: SmallVec<[Axis; 2]> = smallvec![(1, 0)];
        for (extent, stride) in axes.into_iter().filter(|axis| axis.0 != 1) {
            match merged.last_mut() {
                _ if extent == 0 => return Self(smallvec![(0, 0)]),
                Some(outer) if outer.0 == 1 || outer.1 == stride * extent as isize => {
                    *outer = (outer.0 * extent, stride)
                }
                _ => merged.push((extent, stride)),
            }
        }
        Self(merged)
    }

    /// The number of positions.
    pub(crate) fn len(&self) -> usize {
        self.0.iter().map(|axis| axis.0).product()
    }

    #[inline]
    pub(crate) fn offset(&self, position: usize) -> isize {
        offset_of(&self.0, position)
    }

    /// The innermost axis.
    pub(crate) fn finest(&self) -> Axis {
        self.0[self.0.len() - 1]
    }

    /// The offset of the first of these positions, and how many of them are evenly spaced from
    /// there.
    #[inline(always)]
    fn run(&self, positions: &Range<usize>) -> (isize, Axis) {
        match self.0[..] {
            [(_, stride)] => (positions.start as isize * stride, (positions.len(), stride)),
            [ref outer @ .., (extent, stride)] => {
                let (line, within) = (positions.start / extent, positions.start % extent);
                (
                    offset_of(outer, line) + within as isize * stride,
                    (positions.len().min(extent - within), stride),
                )
            }
            [] => (0, (positions.len(), 0)),
        }
    }

    /// Visits each evenly spaced run: its place among `positions`, its offset and its stride.
    #[inline(always)]
    fn runs(&self, positions: &Range<usize>, mut visit: impl FnMut(Range<usize>, isize, isize)) {
        let mut done = 0;
        while done < positions.len() {
            let (offset, (count, stride)) = self.run(&(positions.start + done..positions.end));
            visit(done..done + count, offset, stride);
            done += count;
        }
    }
}

/// Some rows and columns of a grid.
#[derive(Clone, Debug)]
pub(crate) struct Block {
    pub(crate) rows: Range<usize>,
    pub(crate) cols: Range<usize>,
}

impl Block {
    /// The same block, `rows` further down.
    pub(crate) fn below(&self, rows: usize) -> Self {
        Self { rows: shifted(&self.rows, rows), cols: self.cols.clone() }
    }
}

/// A tensor as a matrix.
#[derive(Clone, Debug)]
pub(crate) struct Grid {
    origin: Pointer,
    pub(crate) rows: Walk,
    pub(crate) cols: Walk,
}

impl Grid {
    pub(crate) fn new(
        origin: Pointer,
        rows: impl IntoIterator<Item = Axis>,
        cols: impl IntoIterator<Item = Axis>,
    ) -> Self {
        Self { origin, rows: Walk::new(rows), cols: Walk::new(cols) }
    }

    /// The grid whose columns are the axes of `place` from `first_col` on.
    pub(crate) fn split(place: &Place, first_col: usize) -> Self {
        let (rows, cols) = place.view.axes().split_at(first_col);
        Self::new(place.origin(), rows.iter().copied(), cols.iter().copied())
    }

    pub(crate) fn dtype(&self) -> DType {
        self.origin.dtype
    }

    /// The block where it lies, if it is evenly spaced both ways and has elements of type `dtype`.
    #[inline]
    pub(crate) fn patch(&self, block: &Block, dtype: DType) -> Option<Patch> {
        let ((down, rows), (across, cols)) =
            (self.rows.run(&block.rows), self.cols.run(&block.cols));
        (self.dtype() == dtype && (rows.0, cols.0) == (block.rows.len(), block.cols.len()))
            .then(|| Patch::new(self.origin.offset(down + across), rows, cols))
    }

    /// The block with contiguous rows of type `dtype`: where it lies, or else copied to the
    /// workspace's strip.
    pub(crate) unsafe fn dense_rows(
        &self,
        block: &Block,
        dtype: DType,
        workspace: &mut Workspace,
    ) -> Patch {
        self.patch(block, dtype).filter(Patch::has_dense_rows).unwrap_or_else(|| {
            let strip = workspace.matrix(Area::Strip, dtype, block.rows.len(), block.cols.len());
            self.load(block, &strip, workspace.routines);
            strip
        })
    }

    /// Copies the block into `buffer`.
    pub(crate) unsafe fn load(&self, block: &Block, buffer: &Patch, routines: &Routines) {
        self.pair(block, buffer, |own, buffer| routines.copy(own, buffer));
    }

    /// Copies `buffer` into the block.
    pub(crate) unsafe fn store(&self, block: &Block, buffer: &Patch, routines: &Routines) {
        self.pair(block, buffer, |own, buffer| routines.copy(buffer, own));
    }

    /// Visits each evenly spaced patch of the block, with the matching part of `buffer`.
    #[inline(always)]
    fn pair(&self, block: &Block, buffer: &Patch, visit: impl Fn(&Patch, &Patch)) {
        self.rows.runs(&block.rows, |rows, down, row_stride| {
            self.cols.runs(&block.cols, |cols, across, col_stride| {
                let own = Patch::new(
                    self.origin.offset(down + across),
                    (rows.len(), row_stride),
                    (cols.len(), col_stride),
                );
                visit(&own, &buffer.part(rows.clone(), cols));
            });
        });
    }
}

/// A matrix of work in tiles, for each of several batches. Threads share out the tiles.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub(crate) batches: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) tile_rows: usize,
    pub(crate) tile_cols: usize,
}

impl Tiling {
    pub(crate) fn tiles(&self) -> usize {
        self.batches * self.rows.div_ceil(self.tile_rows) * self.cols.div_ceil(self.tile_cols)
    }

    /// A tile's batch, and its block within that batch.
    pub(crate) fn tile(&self, index: usize) -> (usize, Block) {
        let (down, across) =
            (self.rows.div_ceil(self.tile_rows), self.cols.div_ceil(self.tile_cols));
        let nth = |n: usize, size: usize, end: usize| n * size..end.min((n + 1) * size);
        let rows = nth(index / across % down, self.tile_rows, self.rows);
        (
            index / across / down,
            Block { rows, cols: nth(index % across, self.tile_cols, self.cols) },
        )
    }
}
