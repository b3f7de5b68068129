//! Grids: a tensor seen as a matrix, whose rows and columns each stand for several axes.
//!
//! An image of the shape `[2, 8, 5, 5]` may be a grid of 16 rows and 25 columns. If the image is
//! dense, every block of that grid is one [`Patch`], and is used where it lies. If it is a slice of
//! a wider image, a block has a patch for each line of 5 columns, and is copied through scratch.

use std::ops::Range;
use std::sync::Arc;

use tuck_ir::DType;
use tuck_step::StridedAxis;

use crate::decoding::Decoding;
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::shifted;
use crate::simd::Routines;
use crate::walk::{AxisWalk, EvenRun};
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// Shorter runs of columns leave too many lanes idle, and are better copied side by side.
const MIN_RUN: usize = 7;

/// Some rows and columns of a grid.
#[derive(Clone, Debug)]
pub(crate) struct GridBlock {
    pub(crate) rows: Range<usize>,
    pub(crate) cols: Range<usize>,
}

impl GridBlock {
    /// The same block, `rows` further down.
    pub(crate) fn below(&self, rows: usize) -> Self {
        self.with_rows(shifted(&self.rows, rows))
    }

    #[inline]
    pub(crate) fn with_rows(&self, rows: Range<usize>) -> Self {
        Self { rows, cols: self.cols.clone() }
    }

    #[inline]
    pub(crate) fn with_cols(&self, cols: Range<usize>) -> Self {
        Self { rows: self.rows.clone(), cols }
    }
}

/// A tensor as a matrix.
#[derive(Clone, Debug)]
pub(crate) struct Grid {
    origin: Pointer,
    pub(crate) rows: AxisWalk,
    pub(crate) cols: AxisWalk,
    /// What its rows stand for, if it holds the codes of a convolution's weights.
    decoding: Option<Arc<Decoding>>,
}

/// A block of a grid whose rows are evenly spaced, and whose columns lie in contiguous runs.
#[derive(Clone, Copy)]
pub(crate) struct RowsInRuns<'a> {
    grid: &'a Grid,
    down: EvenRun,
    first_col: usize,
}

impl RowsInRuns<'_> {
    #[inline(always)]
    pub(crate) fn dtype(&self) -> DType {
        self.grid.dtype()
    }

    /// The longest patch at the start of some columns, which count from the block's first.
    #[inline(always)]
    pub(crate) fn first_run(&self, cols: Range<usize>) -> Patch {
        let across = self.grid.cols.first_run(&shifted(&cols, self.first_col));
        self.grid.patch_of(self.down, across)
    }
}

/// Makes the grid of a place that has the shape of a kernel's domain. A job uses one for all its
/// places, so that a block means the same elements in each.
pub(crate) type ToGrid<'a> = &'a dyn Fn(&Place) -> Grid;

impl Grid {
    pub(crate) fn new(
        origin: Pointer,
        rows: impl IntoIterator<Item = StridedAxis>,
        cols: impl IntoIterator<Item = StridedAxis>,
    ) -> Self {
        Self { origin, rows: AxisWalk::new(rows), cols: AxisWalk::new(cols), decoding: None }
    }

    /// The same grid of codes, which [`Grid::load`] decodes, to contiguous rows of f32. A loop that
    /// reads a grid where it lies must therefore refuse one of bytes.
    pub(crate) fn decoded_by(self, decoding: Decoding) -> Self {
        Self { decoding: Some(Arc::new(decoding)), ..self }
    }

    /// The grid whose columns are the axes of `place` from `first_col_axis` on.
    pub(crate) fn split(place: &Place, first_col_axis: usize) -> Self {
        let (rows, cols) = place.axes().split_at(first_col_axis);
        Self::new(place.origin(), rows.iter().copied(), cols.iter().copied())
    }

    pub(crate) fn of_patch(patch: &Patch) -> Self {
        Self::new(patch.origin, [(patch.rows, patch.row_stride)], [(patch.cols, patch.col_stride)])
    }

    pub(crate) fn dtype(&self) -> DType {
        self.origin.dtype
    }

    /// The block where it lies, if it is evenly spaced both ways and has elements of type `dtype`.
    #[inline]
    pub(crate) fn patch(&self, block: &GridBlock, dtype: DType) -> Option<Patch> {
        let down = self.rows.first_run(&block.rows);
        let across = self.cols.first_run(&block.cols);
        let is_whole = down.length == block.rows.len() && across.length == block.cols.len();
        if is_whole && self.dtype() == dtype { Some(self.patch_of(down, across)) } else { None }
    }

    /// The block where it lies, if its rows are evenly spaced and its runs are worth a vector.
    #[inline]
    pub(crate) fn rows_in_runs(&self, block: &GridBlock) -> Option<RowsInRuns<'_>> {
        let down = self.rows.first_run(&block.rows);
        let has_runs = matches!(self.cols.innermost(), (MIN_RUN.., 1));
        let rows = RowsInRuns { grid: self, down, first_col: block.cols.start };
        (has_runs && down.length == block.rows.len()).then_some(rows)
    }

    /// The block with contiguous rows of type `dtype`: where it lies, or else copied to the
    /// workspace's strip.
    pub(crate) unsafe fn dense_rows(
        &self,
        block: &GridBlock,
        dtype: DType,
        workspace: &mut ThreadWorkspace,
    ) -> Patch {
        if let Some(patch) = self.patch(block, dtype)
            && patch.has_dense_rows()
        {
            return patch;
        }
        let strip = workspace.matrix(ScratchArea::Strip, dtype, block.rows.len(), block.cols.len());
        self.load(block, &strip, workspace.routines);
        strip
    }

    /// Copies the block into `buffer`, converting as `cast` does.
    pub(crate) unsafe fn load(&self, block: &GridBlock, buffer: &Patch, routines: &Routines) {
        self.for_each_patch(block, buffer, |own, buffer| routines.copy(own, buffer));
        if let Some(decoding) = &self.decoding {
            decoding.apply(block.rows.start, buffer);
        }
    }

    /// Copies `buffer` into the block, converting as `cast` does.
    pub(crate) unsafe fn store(&self, block: &GridBlock, buffer: &Patch, routines: &Routines) {
        self.for_each_patch(block, buffer, |own, buffer| routines.copy(buffer, own));
    }

    /// Visits each patch of the block, with the matching part of `buffer`.
    #[inline(always)]
    pub(crate) fn for_each_patch(
        &self,
        block: &GridBlock,
        buffer: &Patch,
        visit: impl Fn(&Patch, &Patch),
    ) {
        self.rows.for_each_run(&block.rows, |rows, down| {
            self.cols.for_each_run(&block.cols, |cols, across| {
                visit(&self.patch_of(down, across), &buffer.part(rows.clone(), cols));
            });
        });
    }

    #[inline(always)]
    fn patch_of(&self, down: EvenRun, across: EvenRun) -> Patch {
        let origin = self.origin.offset(down.offset + across.offset);
        Patch::new(origin, (down.length, down.stride), (across.length, across.stride))
    }
}
