//! Products of f32 whose right factor is copied, one panel at a time, into the first cache.
//!
//! ```text
//! for some terms:
//!     for some columns:
//!         copy that panel of the right factor, while the next is on its way from memory
//!         sums[all rows, those columns] += left[all rows, those terms] × panel
//! ```
//!
//! The left factor is read where it lies. A simple epilogue runs on the last panel's sums while
//! they are in registers, so a product of few terms writes nothing but its result.

use std::ops::Range;

use tuck_ir::DType;

use super::{Destination, ProductJob, RightFactor, SumPart, with_dense_rows};
use crate::grid::GridBlock;
use crate::job::Tiling;
use crate::patch::Patch;
use crate::ranges::{chunks, even_part, within};
use crate::simd::{
    Finish, MAX_LANES, PANEL_COLS, PANEL_STRIP_ROWS, PanelProduct, StripProduct, WriteMode,
};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

/// The most terms of a panel. With the columns of one block, it fills most of the first cache.
const PANEL_DEPTH: usize = 128;
const MAX_TILE_COLS: usize = 8 * PANEL_COLS;
/// So many rows take about as long to multiply by a panel as that takes to come from memory.
const FEW_ROWS: usize = 64;
/// The side of a right factor that fills the second cache.
const LARGE_SIDE: usize = 512;
/// The most rows that are copied at once, of a left factor that can't be read where it lies.
const MAX_COPIED_ROWS: usize = 21 * PANEL_STRIP_ROWS;
/// The most elements of such a copy, which lies at the start of the strip's area.
pub(in crate::jobs) const MAX_COPIED_LEFT: usize = MAX_COPIED_ROWS * pitch(PANEL_DEPTH);
/// The most columns after the last whole vector that are better computed as dot products.
const MAX_DOT_COLS: usize = 4;
/// Fewer terms leave no time to fetch the result, whose rows are then long enough to be foreseen.
const MIN_DEPTH_TO_PREFETCH: usize = 32;

/// The terms of each panel. Where they can, panels end with the last tap of a plane.
pub(super) fn panel_depth(right: &RightFactor, whole: Tiling, depth: usize) -> usize {
    match right {
        RightFactor::Unfolded(image) if (2..=PANEL_DEPTH).contains(&image.window.taps()) => {
            let taps = image.window.taps();
            even_part(depth, PANEL_DEPTH / taps * taps, taps)
        }
        // Few rows wait on a large factor, which comes faster from memory in longer stretches.
        RightFactor::Matrix(_) if whole.rows <= FEW_ROWS && whole.cols.min(depth) >= LARGE_SIDE => {
            even_part(depth, PANEL_DEPTH / 2, MAX_LANES)
        }
        _ => even_part(depth, PANEL_DEPTH, MAX_LANES),
    }
}

/// Tiles whose sums stay in the second cache, and of which each thread gets as many.
pub(super) fn tiling(whole: Tiling, threads: usize) -> Tiling {
    let Tiling { batches, rows, cols, .. } = whole;
    let rows_that_fit = |cols: usize| {
        let fit = ScratchArea::Tile.max_rows(DType::F32, cols.next_multiple_of(PANEL_COLS));
        fit / PANEL_STRIP_ROWS * PANEL_STRIP_ROWS
    };
    let mut across = cols.div_ceil(MAX_TILE_COLS);
    let mut down = rows.div_ceil(rows_that_fit(cols.div_ceil(across)));

    // The longer side is cut, so that the threads both read only the smaller factor.
    if !(batches * down * across).is_multiple_of(threads) && batches * down * across < 8 * threads {
        let longer = if rows / down > cols / across { &mut down } else { &mut across };
        *longer = longer.next_multiple_of(threads);
    }
    let col_grain = if cols > 2 * PANEL_COLS * across { PANEL_COLS } else { MAX_LANES };
    let tile_cols = cols.div_ceil(across).next_multiple_of(col_grain).min(cols);
    let tile_rows =
        rows.div_ceil(down).next_multiple_of(PANEL_STRIP_ROWS).min(rows_that_fit(tile_cols));
    Tiling { tile_rows, tile_cols, ..whole }
}

impl ProductJob {
    /// As [`ProductJob::add_terms`], and then on to the destination.
    pub(super) unsafe fn multiply_packed(
        &self,
        SumPart { block, terms, left, sums }: SumPart<'_>,
        destination: Destination,
        workspace: &mut ThreadWorkspace,
    ) {
        let in_place = self.left.patch(&block.with_cols(terms.clone()), DType::F32);
        let left = left.copied().or(in_place).filter(Patch::has_dense_rows);
        let max_rows = if left.is_some() { block.rows.len() } else { MAX_COPIED_ROWS };

        for rows in chunks(block.rows.clone(), max_rows) {
            let own_rows = within(&rows, &block.rows);
            let block = block.with_rows(rows);
            let sums = sums.part(own_rows.clone(), 0..block.cols.len());

            for panel_terms in chunks(terms.clone(), self.panel_depth) {
                let left = match left {
                    Some(left) => left.part(own_rows.clone(), within(&panel_terms, &terms)),
                    None => {
                        let strip = block.with_cols(panel_terms.clone());
                        self.left.dense_rows(&strip, DType::F32, workspace)
                    }
                };
                let is_last = panel_terms.end == self.depth;
                let destination = if is_last { destination } else { Destination::Sums };
                let layer = Layer { job: self, terms: panel_terms, left, sums, destination };
                layer.run(&block, workspace);
            }
        }
    }

    /// The first of the columns that are dot products. It doesn't depend on the tiles, and so
    /// neither does the rounding of any sum.
    fn first_dot_col(&self) -> usize {
        // A 7 × 7 plane would otherwise spend a quarter of its time on its last output.
        let cols = self.tiling.cols;
        let repays = cols % MAX_LANES <= MAX_DOT_COLS
            && (MAX_LANES..=MAX_TILE_COLS).contains(&cols)
            && self.depth >= PANEL_DEPTH
            && !matches!(self.right, RightFactor::Computed(_));
        if repays { cols - cols % MAX_LANES } else { cols }
    }

    /// The columns of a panel, which has more where it has fewer terms.
    fn panel_cols(&self) -> usize {
        MAX_TILE_COLS.min(PANEL_DEPTH / self.panel_depth * PANEL_COLS)
    }
}

/// The panels that lie side by side and have the same terms, and the rows that they multiply.
struct Layer<'a> {
    job: &'a ProductJob,
    terms: Range<usize>,
    left: Patch,
    sums: Patch,
    destination: Destination,
}

impl Layer<'_> {
    unsafe fn run(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) {
        let Range { start, end } = block.cols;
        let first_dot_col = self.job.first_dot_col().clamp(start, end);
        let sums_of =
            |cols: &Range<usize>| self.sums.part(0..block.rows.len(), within(cols, &block.cols));

        let dot_block = block.with_cols(first_dot_col..end);
        let dot_sums = sums_of(&dot_block.cols);
        let dots = (first_dot_col < end).then(|| self.dots(&dot_block, dot_sums, workspace));

        let panel_cols = even_part(first_dot_col - start, self.job.panel_cols(), MAX_LANES);
        let mut cols = start..start;
        while cols.end < first_dot_col {
            cols = cols.end..first_dot_col.min(self.panel_end(cols.end, panel_cols));
            let is_last = cols.end == first_dot_col;
            let next = if !is_last {
                GridBlock { rows: self.terms.clone(), cols: cols.end..cols.end + panel_cols }
            } else if self.terms.end < self.job.depth {
                let rows = self.terms.end..self.terms.end + self.job.panel_depth;
                GridBlock { rows, cols: start..start + panel_cols }
            } else {
                // Most likely, this thread takes the next tile along.
                GridBlock { rows: 0..self.job.panel_depth, cols: end..end + panel_cols }
            };
            let part = block.with_cols(cols.clone());
            self.add_panel(&part, sums_of(&cols), dots.filter(|_| is_last), &next, workspace);
        }

        if let Some(dots) = dots {
            if start == first_dot_col {
                (workspace.routines.dot_products)(&dots);
            }
            self.job.deliver(&dot_block, &dot_sums, self.destination, workspace);
        }
    }

    /// Where the panel ends that starts at a column. Only one that lies within a run of the result
    /// can be written from the registers, which is worth a few idle lanes if it has all the terms.
    fn panel_end(&self, start: usize, panel_cols: usize) -> usize {
        // At most one lane in eight is idle.
        let wastes_little = |run: &usize| run.next_multiple_of(MAX_LANES) * 7 <= run * 8;
        match self.job.epilogue.result_run().filter(wastes_little) {
            Some(run) if self.terms.len() == self.job.depth && run >= PANEL_COLS / 2 => {
                (start + panel_cols).min((start + 1).next_multiple_of(run))
            }
            _ => start + panel_cols,
        }
    }

    /// Multiplies by one panel. `next` has the terms and the columns of the one after it.
    unsafe fn add_panel(
        &self,
        block: &GridBlock,
        sums: Patch,
        dots: Option<StripProduct>,
        next: &GridBlock,
        workspace: &mut ThreadWorkspace,
    ) {
        let job = self.job;
        let right = workspace.matrix(ScratchArea::Panel, DType::F32, self.terms.len(), sums.cols);
        // The lanes after the last column are multiplied too, and a subnormal there would be slow.
        let spare = right.part(0..right.rows, right.cols..right.cols.next_multiple_of(MAX_LANES));
        if spare.cols > 0 {
            workspace.routines.copy(&Patch::zero(DType::F32), &spare);
        }
        let source = job.right_block(block, self.terms.clone());
        job.right.load(&source, &right, workspace);

        let fused = match self.destination {
            Destination::Sums => None,
            Destination::InPlace => job.epilogue.as_finish(block, Some(&sums)),
            Destination::Result => job.epilogue.as_finish(block, None),
        };
        (workspace.routines.panel_products)(&PanelProduct {
            left: self.left,
            right,
            earlier: (self.terms.start > 0).then_some(sums),
            finish: &fused.unwrap_or(Finish::storing(sums)),
            dots,
            prefetch: &self.to_prefetch(block, next),
        });
        if fused.is_none() {
            job.deliver(block, &sums, self.destination, workspace);
        }
    }

    /// What the panel of the `next` terms and columns reads, and what it writes of the result.
    fn to_prefetch(&self, block: &GridBlock, next: &GridBlock) -> [Patch; 2] {
        let job = self.job;
        let block = block.with_cols(next.cols.start..next.cols.end.min(job.tiling.cols));
        let source = job.right_block(&block, next.rows.start..next.rows.end.min(job.depth));
        let mut patches = [Patch { rows: 0, ..self.sums }; 2];
        if source.cols.is_empty() {
            return patches;
        }
        if let RightFactor::Matrix(grid) = &job.right
            && let Some(patch) = grid.patch(&source, grid.dtype()).and_then(with_dense_rows)
        {
            patches[0] = patch.in_words();
        }
        if next.rows.end >= job.depth
            && self.destination == Destination::Result
            && job.depth >= MIN_DEPTH_TO_PREFETCH
            && let Some(finish) = job.epilogue.as_finish(&block, None)
        {
            patches[1] = finish.target;
        }
        patches
    }

    /// Copies a few columns of the right factor, for products whose lanes run along the terms.
    unsafe fn dots(
        &self,
        block: &GridBlock,
        sums: Patch,
        workspace: &mut ThreadWorkspace,
    ) -> StripProduct {
        // They lie after the panels, of which none takes half the area.
        let columns = workspace.matrix(ScratchArea::Panel, DType::F32, sums.cols, self.terms.len());
        let half_area = ScratchArea::Panel.bytes() / 2 / size_of::<f32>();
        let right = columns.shifted(half_area as isize).transposed();
        let source = self.job.right_block(block, self.terms.clone());
        self.job.right.load(&source, &right, workspace);

        let mode = WriteMode::starting_at(self.terms.start);
        StripProduct { left: self.left, right, sums, mode, prefetch: Patch { rows: 0, ..sums } }
    }
}
