//! Products with few rows or few columns, and those of types that f32 can't hold.
//!
//! ```text
//! for each panel of the right factor:     some terms, and the tile's columns
//!     for each strip of the left factor:  a few of the tile's rows, and those terms
//!         sums[those rows] += strip × panel
//! ```
//!
//! So few rows share a panel that a copy would not repay itself. Both factors are therefore read
//! where they lie, if their types and strides allow it.

use tuck_ir::DType;

use super::{MAX_PANEL_DEPTH, ProductJob, RightFactor, SumPart, with_dense_rows};
use crate::grid::GridBlock;
use crate::job::Tiling;
use crate::patch::Patch;
use crate::ranges::{chunks, even_part, within};
use crate::simd::{
    MAX_LANES, Routines, STRIP_COLS, STRIP_ROWS, StripProduct, WriteMode, wide_products,
};
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// The inner loop that multiplies a strip by a panel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Microkernel {
    /// Outer products with a few rows of the right factor at a time.
    Streamed,
    /// Dot products, for few columns or for a transposed right factor.
    Dots,
    /// Plain loops over 8-byte elements.
    Wide,
}

impl Microkernel {
    /// The terms of each panel.
    pub(super) fn panel_depth(self, depth: usize) -> usize {
        let max_depth = match self {
            Self::Streamed => 16,
            Self::Dots => MAX_PANEL_DEPTH,
            Self::Wide => 128,
        };
        even_part(depth, max_depth, MAX_LANES)
    }

    /// The same work, in tiles that fit the workspace.
    pub(super) fn tiling(self, whole: Tiling, sums: DType, threads: usize) -> Tiling {
        let Tiling { batches, rows, cols, .. } = whole;
        let max_panel_cols = match self {
            Self::Streamed => 24 * STRIP_COLS,
            Self::Dots => STRIP_COLS,
            Self::Wide => 4 * STRIP_COLS,
        };

        // Each thread should get a tile. The columns are cut first, since tiles side by side copy
        // no panel twice.
        let tiles_wanted = threads.div_ceil(batches);
        let share_of_cols = cols.div_ceil(tiles_wanted).max(STRIP_COLS);
        let max_cols = max_panel_cols.min(share_of_cols);
        let tile_cols = even_part(cols, max_cols, STRIP_COLS).min(cols);

        let tiles_down = tiles_wanted.div_ceil(cols.div_ceil(tile_cols));
        let rows_that_fit = ScratchArea::Tile.max_rows(sums, tile_cols) / STRIP_ROWS * STRIP_ROWS;
        let max_rows = rows_that_fit.min(rows.div_ceil(tiles_down));
        let tile_rows = even_part(rows, max_rows, STRIP_ROWS);
        Tiling { tile_rows, tile_cols, ..whole }
    }

    fn routine(self, routines: &Routines) -> unsafe fn(&StripProduct) {
        match self {
            Self::Streamed => routines.outer_products,
            Self::Dots => routines.dot_products,
            Self::Wide => wide_products,
        }
    }
}

/// A product, and the loop that it takes.
pub(super) struct Strips<'a> {
    pub(super) job: &'a ProductJob,
    pub(super) microkernel: Microkernel,
}

impl Strips<'_> {
    /// As [`ProductJob::add_terms`].
    pub(super) unsafe fn add_terms(
        &self,
        SumPart { block, terms, left, sums }: SumPart<'_>,
        workspace: &mut ThreadWorkspace,
    ) {
        let job = self.job;
        let multiply = self.microkernel.routine(workspace.routines);
        let nothing = Patch { rows: 0, ..*sums };

        for cols in chunks(block.cols.clone(), job.tiling.tile_cols) {
            let tile = block.with_cols(cols.clone());
            for panel in chunks(terms.clone(), job.panel_depth) {
                let right = self.panel(&job.right_block(&tile, panel.clone()), workspace);
                let mode = WriteMode::starting_at(panel.start);

                for rows in chunks(block.rows.clone(), STRIP_ROWS) {
                    let own_rows = within(&rows, &block.rows);
                    let sums = sums.part(own_rows.clone(), within(&cols, &block.cols));
                    let strip = GridBlock { rows, cols: panel.clone() };
                    let left = match left {
                        Some(left) => left.part(own_rows, within(&panel, &terms)),
                        None => job.left.dense_rows(&strip, job.sums, workspace),
                    };
                    let prefetch = self.to_prefetch(&tile, &strip).unwrap_or(nothing);
                    multiply(&StripProduct { left, right, sums, mode, prefetch });
                }
            }
        }
    }

    /// A block of the right factor, as the microkernel reads it.
    unsafe fn panel(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) -> Patch {
        if let Some(panel) = self.panel_in_place(block) {
            return panel;
        }
        let terms = block.rows.len();
        let cols = block.cols.len();
        let dtype = self.job.sums;
        let panel = match self.microkernel {
            Microkernel::Dots => {
                workspace.matrix(ScratchArea::Panel, dtype, cols, terms).transposed()
            }
            _ => workspace.matrix(ScratchArea::Panel, dtype, terms, cols),
        };
        self.job.right.load(block, &panel, workspace);
        panel
    }

    /// A block of the right factor where it lies, if the microkernel can read it there.
    fn panel_in_place(&self, block: &GridBlock) -> Option<Patch> {
        let RightFactor::Matrix(grid) = &self.job.right else { return None };
        let patch = grid.patch(block, self.job.sums)?;

        let is_readable = match self.microkernel {
            Microkernel::Streamed => patch.has_dense_rows(),
            Microkernel::Dots => patch.transposed().has_dense_rows(),
            Microkernel::Wide => false,
        };
        is_readable.then_some(patch)
    }

    /// What to fetch into the cache while a strip is multiplied: the next of whichever factor
    /// streams through memory.
    fn to_prefetch(&self, tile: &GridBlock, strip: &GridBlock) -> Option<Patch> {
        let job = self.job;
        let tile_rows = &tile.rows;
        let next_terms = strip.cols.end..job.depth.min(strip.cols.end + job.panel_depth);

        if self.microkernel == Microkernel::Streamed {
            // One row has no arithmetic to hide the requests behind. They would only compete with
            // the processor's own prefetcher, which already reads at the memory's speed.
            if tile_rows.len() == 1 {
                return None;
            }
            // Each strip fetches its share of the next panel.
            let next = self.panel_in_place(&job.right_block(tile, next_terms))?;
            let share = |row: usize| (row - tile_rows.start) * next.rows / tile_rows.len();
            return Some(next.part(share(strip.rows.start)..share(strip.rows.end), 0..next.cols));
        }

        let strip_from = |start: usize| start..tile_rows.end.min(start + STRIP_ROWS);
        let next_strip = if strip.rows.end < tile_rows.end {
            strip.with_rows(strip_from(strip.rows.end))
        } else {
            GridBlock { rows: strip_from(tile_rows.start), cols: next_terms }
        };
        with_dense_rows(job.left.patch(&next_strip, job.sums)?)
    }
}
