//! Matrix products with an epilogue, which is what matmuls and most convolutions come down to.
//!
//! A tile of the result is summed in two nested loops:
//!
//! ```text
//! for each panel of the right factor:     some terms, and the tile's columns
//!     for each strip of the left factor:  a few of the tile's rows, and those terms
//!         sums[those rows] += strip × panel
//!         after the last panel, run the epilogue on those rows
//! ```
//!
//! Nothing is packed ahead of time. A strip is read where it lies. So is a panel that few rows
//! share, and any other is copied first. The sums gather in the workspace, so the result may be an
//! operand of the epilogue.

mod blocks;

use std::ops::Range;

use tuck_ir::DType;
use tuck_step::{MatrixProduct, Product};

use super::chain::Producer;
use crate::formula::Formula;
use crate::grid::{Grid, GridBlock, ToGrid};
use crate::image::WindowedImage;
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::ranges::{chunks, even_part};
use crate::simd::{
    MAX_LANES, Routines, STRIP_COLS, STRIP_ROWS, StripProduct, WriteMode, wide_products,
};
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

/// The inner loop that multiplies a strip by a panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Microkernel {
    /// Outer products with a copied panel, which many rows then share.
    Packed,
    /// Outer products with a few rows of the right factor at a time, where they lie.
    Streamed,
    /// Dot products, for few columns or for a transposed right factor.
    Dots,
    /// Plain loops over 8-byte elements, for the types that f32 can't hold.
    Wide,
}

impl Microkernel {
    fn choose(right: &RightFactor, sums: DType, rows: usize, depth: usize, cols: usize) -> Self {
        // Only a matrix that needs no conversion can be read where it lies.
        let mut has_dense_cols = false;
        let mut has_dense_rows = false;
        if let RightFactor::Matrix(grid) = right
            && grid.dtype() == DType::F32
        {
            has_dense_cols = matches!(grid.rows.innermost(), (_, 1));
            has_dense_rows = grid.cols.innermost() == (cols, 1);
        }

        // Each dot product ends in a sum across lanes, which only enough terms repay.
        let is_narrow = depth >= 64 && cols <= 8;
        let saves_transposing = has_dense_cols && rows <= 32 && depth >= 16 * rows;
        let suits_dots = is_narrow || saves_transposing;

        match sums {
            DType::F32 if suits_dots => Self::Dots,
            DType::F32 if has_dense_rows && rows <= 64 => Self::Streamed,
            DType::F32 => Self::Packed,
            _ => Self::Wide,
        }
    }

    fn max_panel_depth(self) -> usize {
        match self {
            Self::Packed => 144,
            Self::Streamed => 16,
            Self::Dots => MAX_PANEL_DEPTH,
            Self::Wide => 128,
        }
    }

    fn max_panel_cols(self) -> usize {
        match self {
            Self::Packed => 10 * STRIP_COLS,
            Self::Streamed => 24 * STRIP_COLS,
            Self::Dots => STRIP_COLS,
            Self::Wide => 4 * STRIP_COLS,
        }
    }

    fn routine(self, routines: &Routines) -> unsafe fn(&StripProduct) {
        match self {
            Self::Packed | Self::Streamed => routines.outer_products,
            Self::Dots => routines.dot_products,
            Self::Wide => wide_products,
        }
    }
}

pub(crate) struct ProductJob {
    left: Grid,
    right: RightFactor,
    epilogue: Formula,
    microkernel: Microkernel,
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
        let batch_rank = matrices.batch_rank;
        let (batch_axes, matrix_axes) = matrices.right.axes().split_at(batch_rank);
        let term_axis = matrix_axes[0];
        let col_axis @ (cols, _) = matrix_axes[1];

        // The last batch axes along which the right factor stays the same are just more rows.
        let last_varying = batch_axes.iter().rposition(|&(_, stride)| stride != 0);
        let varying = last_varying.map_or(0, |axis| axis + 1);
        let right_rows = batch_axes[..varying].iter().copied().chain([term_axis]);

        let factors = ProductFactors {
            left: Grid::split(&matrices.left, batch_rank + 1),
            right: RightFactor::Matrix(Grid::new(matrices.right.origin(), right_rows, [col_axis])),
            batches: product.kernel.domain[..varying].iter().product(),
            cols,
        };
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
        let sums = match left.dtype() {
            DType::F16 | DType::F32 => DType::F32,
            DType::F64 => DType::F64,
            _ => DType::I64,
        };
        let rows = left.rows.len() / batches;
        let depth = left.cols.len();
        let microkernel = Microkernel::choose(&right, sums, rows, depth, cols);

        // Each thread should get a tile. The columns are cut first, since tiles side by side copy
        // no panel twice.
        let tiles_wanted = threads.div_ceil(batches);
        let share_of_cols = cols.div_ceil(tiles_wanted).max(STRIP_COLS);
        let max_cols = microkernel.max_panel_cols().min(share_of_cols);
        let tile_cols = even_part(cols, max_cols, STRIP_COLS).min(cols);

        let tiles_down = tiles_wanted.div_ceil(cols.div_ceil(tile_cols));
        let rows_that_fit = ScratchArea::Tile.max_rows(sums, tile_cols) / STRIP_ROWS * STRIP_ROWS;
        let max_rows = rows_that_fit.min(rows.div_ceil(tiles_down));
        let tile_rows = even_part(rows, max_rows, STRIP_ROWS);

        Self {
            left,
            right,
            epilogue: Formula::epilogue(product, sums, to_grid),
            microkernel,
            sums,
            depth,
            // It doesn't depend on the threads, and so neither does the rounding of any sum.
            panel_depth: even_part(depth, microkernel.max_panel_depth(), MAX_LANES),
            tiling: Tiling { batches, rows, cols, tile_rows, tile_cols },
        }
    }

    /// The block of the right factor that has some terms of a tile's sums.
    fn panel_block(&self, tile: &JobTile, terms: Range<usize>) -> GridBlock {
        tile.block.with_rows(terms).below(tile.batch * self.depth)
    }

    /// A block of the right factor, as the microkernel reads it.
    unsafe fn panel(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) -> Patch {
        self.panel_in_place(block).unwrap_or_else(|| self.copy_panel(block, workspace))
    }

    /// A block of the right factor where it lies, if the microkernel can read it there.
    fn panel_in_place(&self, block: &GridBlock) -> Option<Patch> {
        let RightFactor::Matrix(grid) = &self.right else { return None };
        let patch = grid.patch(block, self.sums)?;

        let is_readable = match self.microkernel {
            Microkernel::Streamed => patch.has_dense_rows(),
            Microkernel::Dots => patch.transposed().has_dense_rows(),
            Microkernel::Packed | Microkernel::Wide => false,
        };
        is_readable.then_some(patch)
    }

    unsafe fn copy_panel(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) -> Patch {
        let terms = block.rows.len();
        let cols = block.cols.len();
        let panel = match self.microkernel {
            Microkernel::Dots => {
                workspace.matrix(ScratchArea::Panel, self.sums, cols, terms).transposed()
            }
            _ => workspace.matrix(ScratchArea::Panel, self.sums, terms, cols),
        };

        let routines = workspace.routines;
        match &self.right {
            RightFactor::Matrix(grid) => grid.load(block, &panel, routines),
            RightFactor::Unfolded(image) => image.unfold(block, &panel, routines),
            RightFactor::Computed(producer) => producer.compute(block, &panel, workspace),
        }
        panel
    }

    /// A block of the left factor, as the microkernel reads it.
    unsafe fn strip(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) -> Patch {
        self.left.dense_rows(block, self.sums, workspace)
    }

    /// What to fetch into the cache while a strip is multiplied: the next of whichever factor
    /// streams through memory.
    fn to_prefetch(&self, tile: &JobTile, strip: &GridBlock) -> Option<Patch> {
        let tile_rows = &tile.block.rows;
        let next_terms = strip.cols.end..self.depth.min(strip.cols.end + self.panel_depth);

        if self.microkernel == Microkernel::Streamed {
            // One row has no arithmetic to hide the requests behind. They would only compete with
            // the processor's own prefetcher, which already reads at the memory's speed.
            if tile_rows.len() == 1 {
                return None;
            }
            // Each strip fetches its share of the next panel.
            let next = self.panel_in_place(&self.panel_block(tile, next_terms))?;
            let share = |row: usize| (row - tile_rows.start) * next.rows / tile_rows.len();
            return Some(next.part(share(strip.rows.start)..share(strip.rows.end), 0..next.cols));
        }

        let strip_from = |start: usize| start..tile_rows.end.min(start + STRIP_ROWS);
        let next_strip = if strip.rows.end < tile_rows.end {
            strip.with_rows(strip_from(strip.rows.end))
        } else {
            GridBlock { rows: strip_from(tile_rows.start), cols: next_terms }
        };
        with_dense_rows(self.left.patch(&next_strip, self.sums)?)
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
        let GridBlock { rows: tile_rows, cols } = &tile.block;
        let all_sums = workspace.matrix(ScratchArea::Tile, self.sums, tile_rows.len(), cols.len());
        let nothing = Patch { rows: 0, ..all_sums };
        let multiply = self.microkernel.routine(workspace.routines);

        for terms in chunks(0..self.depth, self.panel_depth) {
            let right = self.panel(&self.panel_block(tile, terms.clone()), workspace);
            let mode = if terms.start == 0 { WriteMode::Overwrite } else { WriteMode::Accumulate };
            let is_only_panel = terms.len() == self.depth;

            for rows in chunks(tile_rows.clone(), STRIP_ROWS) {
                let strip = GridBlock { rows: rows.clone(), cols: terms.clone() };
                let left = self.strip(&strip, workspace);

                // Sums that are finished at once all use the same rows of the scratch, which stay
                // in the cache.
                let first = if is_only_panel { 0 } else { rows.start - tile_rows.start };
                let sums = all_sums.part(first..first + rows.len(), 0..cols.len());

                let prefetch = self.to_prefetch(tile, &strip).unwrap_or(nothing);
                multiply(&StripProduct { left, right, sums, mode, prefetch });
                if terms.end == self.depth {
                    self.epilogue.run(&tile.block.with_rows(rows), Some(&sums), workspace);
                }
            }
        }
    }
}
