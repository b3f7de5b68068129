//! Matrix products with an epilogue, which is what matmuls and most convolutions come down to.
//!
//! The right factor is taken a **panel** at a time, which is some terms of some columns. The left
//! factor goes past each panel in **strips** of a few rows. `packed` has the loops for most
//! products, and `strips` those for the rest.
//!
//! Nothing is packed ahead of time. The sums gather in the workspace or in registers, so the result
//! may be an operand of the epilogue.

mod packed;
mod strips;

use std::ops::Range;

use tuck_ir::DType;
use tuck_step::{MatrixProduct, Product};

pub(super) use self::packed::MAX_COPIED_LEFT;
use self::strips::{Microkernel, Strips};
use super::chain::Producer;
use super::matrices::StackedMatrices;
use crate::formula::Formula;
use crate::grid::{Grid, GridBlock, ToGrid};
use crate::image::WindowedImage;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::simd::STRIP_COLS;
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// The elements of f32 in a cache line.
const CACHE_LINE: isize = 16;
/// The most terms that a panel, and so a strip, has with any microkernel.
pub(super) const MAX_PANEL_DEPTH: usize = 2048;

/// Some matrix products of one size. The matrices of each factor lie one below another.
pub(super) struct ProductFactors {
    pub(super) left: Grid,
    pub(super) right: RightFactor,
    /// How many products there are.
    pub(super) batches: usize,
    pub(super) cols: usize,
}

/// It has a row for each term of each batch's sums.
pub(super) enum RightFactor {
    Matrix(Grid),
    Unfolded(WindowedImage),
    /// The link of a chain.
    Computed(Box<Producer>),
}

impl RightFactor {
    /// Copies a block to a matrix of scratch.
    unsafe fn load(&self, block: &GridBlock, panel: &Patch, workspace: &mut ThreadWorkspace) {
        let routines = workspace.routines;
        match self {
            Self::Matrix(grid) => grid.load(block, panel, routines),
            Self::Unfolded(image) => image.unfold(block, panel, routines),
            Self::Computed(producer) => producer.compute(block, panel, workspace),
        }
    }
}

/// Some terms of the sums of a block that lies within one batch.
pub(super) struct SumPart<'a> {
    pub(super) block: &'a GridBlock,
    /// The first term of all overwrites the sums.
    pub(super) terms: Range<usize>,
    /// The left factor for just those rows and terms, if that lies in the workspace.
    pub(super) left: Option<&'a Patch>,
    pub(super) sums: &'a Patch,
}

#[derive(Clone, Copy)]
enum Method {
    Packed,
    Strips(Microkernel),
}

/// Where a block goes once it has all its terms.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Destination {
    /// It stays as sums, to which the caller may add more.
    Sums,
    /// Through the epilogue, to the place of its sums.
    InPlace,
    /// Through the epilogue, to the result.
    Result,
}

impl Method {
    fn choose(right: &RightFactor, sums: DType, rows: usize, depth: usize, cols: usize) -> Self {
        let mut has_dense_cols = false;
        let mut has_dense_rows = false;
        if let RightFactor::Matrix(grid) = right {
            has_dense_cols = matches!(grid.rows.innermost(), (_, 1));
            has_dense_rows = grid.cols.innermost() == (cols, 1);
        }

        // Each dot product ends in a sum across lanes, which only enough terms repay.
        let is_narrow = depth >= 64 && cols <= 8;
        let saves_transposing = has_dense_cols && rows <= 32 && depth >= 16 * rows;
        let suits_dots = is_narrow || saves_transposing;

        match sums {
            DType::F32 if suits_dots => Self::Strips(Microkernel::Dots),
            DType::F32 if has_dense_rows && rows <= 16 => Self::Strips(Microkernel::Streamed),
            DType::F32 => Self::Packed,
            _ => Self::Strips(Microkernel::Wide),
        }
    }
}

pub(crate) struct ProductJob {
    left: Grid,
    right: RightFactor,
    epilogue: Formula,
    method: Method,
    /// The type that the sums are kept in.
    sums: DType,
    /// The terms of each sum.
    depth: usize,
    /// The terms of each panel.
    panel_depth: usize,
    tiling: Tiling,
}

impl ProductJob {
    pub(crate) fn matmul(
        product: &Product<'_, Place>,
        matrices: &MatrixProduct<Place>,
        threads: usize,
    ) -> Self {
        let StackedMatrices { left, right, batches, cols, .. } =
            StackedMatrices::of(product, matrices);
        let factors = ProductFactors { left, right: RightFactor::Matrix(right), batches, cols };
        let to_grid = |place: &Place| Grid::split(place, matrices.column_axis());
        Self::new(product, factors, &to_grid, threads)
    }

    /// The grids of `to_grid` must have the rows of the left factor, and the columns of the right.
    pub(super) fn new(
        product: &Product<'_, Place>,
        ProductFactors { left, right, batches, cols }: ProductFactors,
        to_grid: ToGrid<'_>,
        threads: usize,
    ) -> Self {
        let sums = match product.kernel.steps[product.head].ty.dtype {
            DType::F16 | DType::BF16 | DType::F32 => DType::F32,
            DType::F64 => DType::F64,
            _ => DType::I64,
        };
        let rows = left.rows.len() / batches;
        let depth = left.cols.len();
        let method = Method::choose(&right, sums, rows, depth, cols);

        let whole = Tiling { batches, rows, cols, tile_rows: rows, tile_cols: cols };
        let tiling = match method {
            Method::Packed => packed::tiling(whole, threads),
            Method::Strips(microkernel) => microkernel.tiling(whole, sums, threads),
        };
        // It doesn't depend on the threads, and so neither does the rounding of any sum.
        let panel_depth = match method {
            Method::Packed => packed::panel_depth(&right, whole, depth),
            Method::Strips(microkernel) => microkernel.panel_depth(depth),
        };
        let epilogue = Formula::epilogue(product, sums, to_grid);
        Self { left, right, epilogue, method, sums, depth, panel_depth, tiling }
    }

    /// The same job in tiles that have all the rows, so that no panel is made twice.
    pub(super) fn with_each_panel_once(mut self) -> Self {
        let tiling = &mut self.tiling;
        tiling.tile_rows = tiling.rows;
        while ScratchArea::Tile.max_rows(self.sums, tiling.tile_cols) < tiling.rows {
            tiling.tile_cols = (tiling.tile_cols - 1) / STRIP_COLS * STRIP_COLS;
        }
        self
    }

    /// What follows the sums.
    pub(super) fn epilogue(&self) -> &Formula {
        &self.epilogue
    }

    /// Computes a block that lies within one batch, epilogue and all, into `target`. Its elements
    /// are f32, and its rows must have room for whole vectors.
    pub(super) unsafe fn compute_into(
        &self,
        block: &GridBlock,
        target: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        self.multiply(self.all_terms(block, target), Destination::InPlace, workspace);
    }

    /// Adds some terms to the sums of a block.
    pub(super) unsafe fn add_terms(&self, part: SumPart<'_>, workspace: &mut ThreadWorkspace) {
        self.multiply(part, Destination::Sums, workspace);
    }

    fn all_terms<'a>(&self, block: &'a GridBlock, sums: &'a Patch) -> SumPart<'a> {
        SumPart { block, terms: 0..self.depth, left: None, sums }
    }

    unsafe fn multiply(
        &self,
        part: SumPart<'_>,
        destination: Destination,
        workspace: &mut ThreadWorkspace,
    ) {
        match self.method {
            Method::Packed => self.multiply_packed(part, destination, workspace),
            Method::Strips(microkernel) => {
                let SumPart { block, sums, .. } = part;
                Strips { job: self, microkernel }.add_terms(part, workspace);
                self.deliver(block, sums, destination, workspace);
            }
        }
    }

    /// Takes the whole sums of a block to their destination.
    unsafe fn deliver(
        &self,
        block: &GridBlock,
        sums: &Patch,
        destination: Destination,
        workspace: &mut ThreadWorkspace,
    ) {
        match destination {
            Destination::Sums => {}
            Destination::InPlace => self.epilogue.run_into(block, Some(sums), sums, workspace),
            Destination::Result => self.epilogue.run(block, Some(sums), workspace),
        }
    }

    /// The block of the right factor that has some terms of a block of the result.
    fn right_block(&self, block: &GridBlock, terms: Range<usize>) -> GridBlock {
        let batch = block.rows.start / self.tiling.rows;
        block.with_rows(terms).below(batch * self.depth)
    }
}

/// A patch with contiguous rows that covers the same cache lines, if there is one.
fn with_dense_rows(patch: Patch) -> Option<Patch> {
    if patch.has_dense_rows() {
        return Some(patch);
    }

    // The rows of a transposed convolution's weights are close together, and their columns far
    // apart. Each column is then one stretch of memory, with small gaps.
    if (1..=CACHE_LINE).contains(&patch.row_stride) {
        let column_span = patch.rows * patch.row_stride as usize;
        return Some(Patch::new(patch.origin, (patch.cols, patch.col_stride), (column_span, 1)));
    }
    None
}

impl TiledJob for ProductJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let block = &tile.block;
        let sums =
            workspace.matrix(ScratchArea::Tile, self.sums, block.rows.len(), block.cols.len());
        self.multiply(self.all_terms(block, &sums), Destination::Result, workspace);
    }
}
