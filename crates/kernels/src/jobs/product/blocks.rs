//! A product as a stage of a chain, which asks for blocks of it in an order of its own.

use std::ops::Range;

use super::ProductJob;
use crate::formula::Formula;
use crate::grid::GridBlock;
use crate::job::JobTile;
use crate::patch::Patch;
use crate::ranges::chunks;
use crate::simd::{STRIP_COLS, STRIP_ROWS, StripProduct, WriteMode};
use crate::workspace::{ScratchArea, ThreadWorkspace};

impl ProductJob {
    /// The same job in tiles that have all the rows, so that no panel is made twice.
    pub(in crate::jobs) fn with_each_panel_once(mut self) -> Self {
        let tiling = &mut self.tiling;
        tiling.tile_rows = tiling.rows;
        while ScratchArea::Tile.max_rows(self.sums, tiling.tile_cols) < tiling.rows {
            tiling.tile_cols = (tiling.tile_cols - 1) / STRIP_COLS * STRIP_COLS;
        }
        self
    }

    /// What follows the sums.
    pub(in crate::jobs) fn epilogue(&self) -> &Formula {
        &self.epilogue
    }

    /// Computes a block that lies within one batch, epilogue and all, into `target`. Its elements
    /// take four bytes, and its rows must have room for whole vectors.
    pub(in crate::jobs) unsafe fn compute_into(
        &self,
        block: &GridBlock,
        target: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        for cols in chunks(0..block.cols.len(), self.tiling.tile_cols) {
            let part = block.with_cols(block.cols.start + cols.start..block.cols.start + cols.end);
            let target = target.part(0..target.rows, cols);
            let mut sums = target;
            sums.origin.dtype = self.sums;
            self.add_terms(&part, 0..self.depth, None, &sums, workspace);
            self.epilogue.run_into(&part, Some(&sums), &target, workspace);
        }
    }

    /// Adds some terms to the sums of a block, which the first term of all overwrites. `left` is
    /// the left factor for just those rows and terms, if that lies in the workspace.
    pub(in crate::jobs) unsafe fn add_terms(
        &self,
        block: &GridBlock,
        terms: Range<usize>,
        left: Option<&Patch>,
        sums: &Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        let multiply = self.microkernel.routine(workspace.routines);
        let nothing = Patch { rows: 0, ..*sums };
        let batch = block.rows.start / self.tiling.rows;
        let within = |range: &Range<usize>, start: usize| range.start - start..range.end - start;

        for cols in chunks(block.cols.clone(), self.tiling.tile_cols) {
            let tile = JobTile { batch, block: block.with_cols(cols.clone()) };
            for panel in chunks(terms.clone(), self.panel_depth) {
                let right = self.panel(&self.panel_block(&tile, panel.clone()), workspace);
                let mode =
                    if panel.start == 0 { WriteMode::Overwrite } else { WriteMode::Accumulate };

                for rows in chunks(block.rows.clone(), STRIP_ROWS) {
                    let own_rows = within(&rows, block.rows.start);
                    let sums = sums.part(own_rows.clone(), within(&cols, block.cols.start));
                    let strip = GridBlock { rows, cols: panel.clone() };
                    let (left, prefetch) = match left {
                        Some(left) => (left.part(own_rows, within(&panel, terms.start)), None),
                        None => (self.strip(&strip, workspace), self.to_prefetch(&tile, &strip)),
                    };
                    let prefetch = prefetch.unwrap_or(nothing);
                    multiply(&StripProduct { left, right, sums, mode, prefetch });
                }
            }
        }
    }
}
