//! Matrix products of bytes, with an epilogue. A tile of the result is summed in two nested loops:
//!
//! ```text
//! for each panel of the right factor:     some terms, and the tile's columns
//!     for each strip of the left factor:  a few of the tile's rows, and those terms
//!         sums[those rows] += strip × panel
//!         after the last panel, run the epilogue on those rows
//! ```
//!
//! A strip stays in the first cache, and a panel streams past it from the second. The sums are
//! exact, so no result depends on how they are cut.

use tuck_ir::DType;
use tuck_step::{Product, ZeroPoints};

use super::factors::{LeftBytes, RightBytes, STAGING_AREA_BYTES};
use super::panel::QuadPanel;
use super::zero_points::{CopiedZeros, ZeroPointProduct};
use crate::formula::Formula;
use crate::grid::{GridBlock, ToGrid};
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::{chunks, even_part, shifted};
use crate::simd::{BLOCK_COLS, WriteMode};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

/// The most terms of a panel.
pub(super) const MAX_PANEL_DEPTH: usize = 1280;
pub(super) const MAX_TILE_COLS: usize = 6 * BLOCK_COLS;

/// A strip has a multiple of this many rows, and at most [`MAX_STRIP_ROWS`].
const ROW_GRAIN: usize = 8;
pub(super) const MAX_STRIP_ROWS: usize = 128;
/// About the bytes of a strip and of its sums together.
const STRIP_BYTES: usize = 32 << 10;

/// Some matrix products of one size. The matrices of each factor lie one below another.
pub(super) struct ByteFactors {
    pub(super) left: LeftBytes,
    pub(super) right: RightBytes,
    pub(super) zero_points: ZeroPoints,
    pub(super) batches: usize,
    pub(super) rows: usize,
    /// The terms of each sum.
    pub(super) depth: usize,
    pub(super) cols: usize,
}

pub(in crate::jobs) struct ByteProductJob {
    factors: ByteFactors,
    epilogue: Formula,
    /// Whether the lanes run along the terms, and not along the columns.
    uses_dots: bool,
    panel_depth: usize,
    strip_rows: usize,
    tiling: Tiling,
}

impl ByteProductJob {
    /// The grids of `to_grid` must have the rows of the left factor, and the columns of the right.
    pub(super) fn new(
        product: &Product<'_, Place>,
        factors: ByteFactors,
        to_grid: ToGrid<'_>,
        threads: usize,
    ) -> Self {
        let ByteFactors { batches, rows, depth, cols, .. } = factors;
        let grain = factors.right.term_grain();
        let panel_depth = even_part(depth, MAX_PANEL_DEPTH / grain * grain, grain);

        // Each dot product ends in a sum across lanes, which only enough terms repay.
        let is_narrow = cols <= 8 && depth >= 64 * cols;
        let saves_transposing =
            matches!(factors.right, RightBytes::Columns(_)) && rows <= 8 && depth >= 32 * rows;
        let uses_dots = is_narrow || saves_transposing;

        // Each thread should get a tile. The columns are cut first, since tiles side by side copy
        // no panel twice. Each copies every strip, though, which a wide tile repays.
        let tiles_wanted = threads.div_ceil(batches);
        let widest = if uses_dots { BLOCK_COLS / 2 } else { MAX_TILE_COLS };
        let max_cols = cols.div_ceil(tiles_wanted).max(2 * BLOCK_COLS).min(widest);
        let tile_cols = even_part(cols, max_cols, BLOCK_COLS.min(max_cols)).min(cols);

        let row_bytes = panel_depth + tile_cols * size_of::<i32>();
        let strip_rows = (STRIP_BYTES / row_bytes / ROW_GRAIN * ROW_GRAIN).max(ROW_GRAIN);

        let mut max_rows = rows.div_ceil(tiles_wanted.div_ceil(cols.div_ceil(tile_cols)));
        if depth > panel_depth {
            let rows_that_fit = ScratchArea::Tile.max_rows(DType::I32, tile_cols);
            max_rows = max_rows.min(rows_that_fit / ROW_GRAIN * ROW_GRAIN);
        }
        let tile_rows = even_part(rows, max_rows, ROW_GRAIN);

        Self {
            factors,
            epilogue: Formula::epilogue(product, DType::I32, to_grid),
            uses_dots,
            panel_depth,
            strip_rows: strip_rows.min(MAX_STRIP_ROWS),
            tiling: Tiling { batches, rows, cols, tile_rows, tile_cols },
        }
    }

    /// What the strip after this one is copied from, if that has contiguous rows.
    fn to_prefetch(&self, tile: &GridBlock, strip: &GridBlock) -> Option<Patch> {
        let strip_from = |start: usize| start..tile.rows.end.min(start + self.strip_rows);
        let next = if strip.rows.end < tile.rows.end {
            strip.with_rows(strip_from(strip.rows.end))
        } else {
            let terms = strip.cols.end..self.factors.depth.min(strip.cols.end + self.panel_depth);
            GridBlock { rows: strip_from(tile.rows.start), cols: terms }
        };
        if next.cols.is_empty() { None } else { self.factors.left.dense_patch(&next) }
    }

    /// Whether each strip's sums are finished at once. They then all use the same rows of the
    /// scratch, which stay in the cache.
    fn has_one_panel(&self) -> bool {
        self.factors.depth <= self.panel_depth
    }

    /// Sums a tile in `all_sums`, and gives each finished strip to `finish`.
    unsafe fn sum_tile(
        &self,
        tile: &JobTile,
        all_sums: &Patch,
        workspace: &mut ThreadWorkspace,
        finish: &dyn Fn(&GridBlock, &Patch, &mut ThreadWorkspace),
    ) {
        let ByteFactors { left, right, zero_points, depth, .. } = &self.factors;
        let GridBlock { rows: tile_rows, cols } = &tile.block;
        let routines = workspace.routines;
        let left_zeros = CopiedZeros::new(&zero_points.left, left.dtype(), DType::I8);
        let right_zeros = CopiedZeros::new(&zero_points.right, right.dtype(), routines.quads.bytes);

        for terms in chunks(0..*depth, self.panel_depth) {
            let block = tile.block.with_rows(terms.clone()).below(tile.batch * depth);
            let panel = match right.grid() {
                Some(grid) if self.uses_dots => QuadPanel::for_dots(grid, &block, workspace),
                _ => QuadPanel::new(right, &block, right_zeros.padding(), workspace),
            };
            let all_cols = shifted(cols, tile.batch * self.factors.cols);
            let zeros = [left_zeros, right_zeros];
            let product = ZeroPointProduct::new(panel, terms.len(), all_cols, zeros, routines);
            let mode = WriteMode::starting_at(terms.start);

            for rows in chunks(tile_rows.clone(), self.strip_rows) {
                let block = GridBlock { rows: rows.clone(), cols: terms.clone() };
                let strip = left.strip(&block, left_zeros.padding(), workspace);
                let prefetch = self.to_prefetch(&tile.block, &block).unwrap_or(strip);

                let first = if self.has_one_panel() { 0 } else { rows.start - tile_rows.start };
                let sums = all_sums.part(first..first + rows.len(), 0..cols.len());
                product.add_strip(strip, rows.start, sums, mode, prefetch);
                if terms.end == *depth {
                    finish(&tile.block.with_rows(rows), &sums, workspace);
                }
            }
        }
    }

    /// Computes some outputs of some planes of a convolution into `target`, epilogue and all. It is
    /// for a chain, and so leaves the tile's area alone. The convolution must have one group.
    pub(in crate::jobs) unsafe fn compute_into(
        &self,
        planes: &GridBlock,
        target: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        let Tiling { rows: batch_rows, cols: batch_cols, tile_cols, .. } = self.tiling;
        let mut block = planes.clone();
        let mut target = *target;
        if let LeftBytes::Windows(_) = self.factors.left {
            // Here the outputs are the rows, and the planes the columns.
            let batch = planes.rows.start / batch_cols;
            let first_plane = planes.rows.start % batch_cols;
            block.rows = shifted(&planes.cols, batch * batch_rows);
            block.cols = first_plane..first_plane + planes.rows.len();
            target = target.transposed();
        }

        let start =
            workspace.start(ScratchArea::Strip, DType::U8).offset(STAGING_AREA_BYTES as isize);
        let pitch = pitch(tile_cols);
        let rows_that_fit =
            (ScratchArea::Strip.bytes() - STAGING_AREA_BYTES) / size_of::<i32>() / pitch;
        let start = Pointer { dtype: DType::I32, ..start };
        let sums = Patch::new(start, (rows_that_fit, pitch as isize), (tile_cols, 1));

        let finish = |part: &GridBlock, sums: &Patch, workspace: &mut ThreadWorkspace| {
            let row = part.rows.start - block.rows.start;
            let col = part.cols.start - block.cols.start;
            let target = target.part(row..row + sums.rows, col..col + sums.cols);
            self.epilogue.run_into(part, Some(sums), &target, workspace);
        };
        for rows in chunks(block.rows.clone(), rows_that_fit) {
            for cols in chunks(block.cols.clone(), tile_cols) {
                let block = GridBlock { rows: rows.clone(), cols };
                let tile = JobTile { batch: rows.start / batch_rows, block };
                self.sum_tile(&tile, &sums, workspace, &finish);
            }
        }
    }
}

impl TiledJob for ByteProductJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let GridBlock { rows, cols } = &tile.block;
        let held_rows = if self.has_one_panel() { self.strip_rows } else { rows.len() };
        let sums = workspace.matrix(ScratchArea::Tile, DType::I32, held_rows, cols.len());
        self.sum_tile(tile, &sums, workspace, &|block, sums, workspace| {
            self.epilogue.run(block, Some(sums), workspace);
        });
    }
}
