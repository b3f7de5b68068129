//! Products with a matrix of codes in blocks, with an epilogue.
//!
//! A tile has a few dozen columns, and is summed a **panel** of terms at a time.
//!
//! - A few rows decode each code in a register as they multiply by it.
//! - More rows share the cost of decoding. They turn a **slice** of the panel into floats, few
//!   enough to stay in the first cache, and run the loops of any other product on those.

mod matrix;

use std::ops::Range;

use tuck_ir::DType;
use tuck_step::{BlockProduct, Product};

use self::matrix::{CodeMatrix, PanelSpace, side_by_side};
use crate::formula::Formula;
use crate::grid::{Grid, GridBlock};
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::ranges::{chunks, shifted, within};
use crate::simd::{BlockStrip, STRIP_COLS, STRIP_ROWS, StripProduct, WORD_BITS, WriteMode};
use crate::workspace::{ScratchArea, ThreadWorkspace};

/// From this many rows on, it pays to decode slices.
const MANY_ROWS: usize = 4;
const TILE_ROWS: usize = 256;
/// With this many, all the copies of a panel fit its area, even for 8 bits in the least blocks.
const MAX_PANEL_TERMS: usize = 2048;
const SLICE_TERMS: usize = 128;

pub(crate) struct BlockProductJob {
    left: Grid,
    right: CodeMatrix,
    /// The terms of each panel, which is some whole blocks or a part of one.
    panels: Vec<Range<usize>>,
    epilogue: Formula,
    tiling: Tiling,
}

impl BlockProductJob {
    pub(crate) fn new(product: &Product<'_, Place>, factors: &BlockProduct<'_, Place>) -> Self {
        let column_axis = product.kernel.domain.len() - 1;
        let to_grid = |place: &Place| Grid::split(place, column_axis);
        let left = to_grid(factors.left);
        let rows = left.rows.len();
        let terms = left.cols.len();
        let right = CodeMatrix::new(factors, terms);

        let whole_blocks = (MAX_PANEL_TERMS / right.block_size()).max(1) * right.block_size();
        let panels = chunks(0..terms, whole_blocks).flat_map(|it| chunks(it, MAX_PANEL_TERMS));
        let tiling = Tiling {
            batches: 1,
            rows,
            cols: product.kernel.domain[column_axis],
            tile_rows: TILE_ROWS,
            tile_cols: if rows < MANY_ROWS { 2 * STRIP_COLS } else { STRIP_COLS },
        };
        let epilogue = Formula::epilogue(product, DType::F32, &to_grid);
        Self { left, right, panels: panels.collect(), epilogue, tiling }
    }

    /// Adds some terms to the sums of a tile that has few rows.
    unsafe fn add_in_registers(
        &self,
        tile: &GridBlock,
        terms: Range<usize>,
        sums: Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        let mut space = PanelSpace::new(workspace);
        let right = self.right.panel(tile.cols.clone(), terms.clone(), &mut space);
        let mode = WriteMode::starting_at(terms.start);
        let left = self.left.dense_rows(&tile.with_cols(terms), DType::F32, workspace);
        (workspace.routines.block_products)(&BlockStrip { left, right, sums, mode });
    }

    /// Adds some terms to the sums of a tile that has many rows.
    unsafe fn add_by_slices(
        &self,
        tile: &GridBlock,
        terms: Range<usize>,
        all_sums: Patch,
        workspace: &mut ThreadWorkspace,
    ) {
        let cols = tile.cols.len();
        let mut space = PanelSpace::new(workspace);
        let panel = self.right.panel(tile.cols.clone(), terms.clone(), &mut space);
        let words = space.words_of(panel.codes);
        let codes = side_by_side(&panel, &words, &mut space);
        let weights = space.take(DType::F32, SLICE_TERMS, cols);

        for slice in chunks(0..terms.len(), SLICE_TERMS) {
            (workspace.routines.decode)(&codes, slice.clone(), &weights);
            let right = weights.part(0..slice.len(), 0..cols);
            let own_terms = shifted(&slice, terms.start);
            let mode = WriteMode::starting_at(own_terms.start);

            // The first strip fetches the same slice of the next tile.
            let per_word = WORD_BITS / panel.bits;
            let mut prefetch =
                words.part(cols..2 * cols, slice.start / per_word..slice.end / per_word);
            for rows in chunks(tile.rows.clone(), STRIP_ROWS) {
                let sums = all_sums.part(within(&rows, &tile.rows), 0..cols);
                let strip = GridBlock { rows, cols: own_terms.clone() };
                let left = self.left.dense_rows(&strip, DType::F32, workspace);
                let product = StripProduct { left, right, sums, mode, prefetch };
                (workspace.routines.outer_products)(&product);
                prefetch.rows = 0;
            }
        }
    }
}

impl TiledJob for BlockProductJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let tile = &tile.block;
        let sums =
            workspace.matrix(ScratchArea::Tile, DType::F32, tile.rows.len(), tile.cols.len());
        for terms in &self.panels {
            if self.tiling.rows < MANY_ROWS {
                self.add_in_registers(tile, terms.clone(), sums, workspace);
            } else {
                self.add_by_slices(tile, terms.clone(), sums, workspace);
            }
        }
        for rows in chunks(tile.rows.clone(), STRIP_ROWS) {
            let strip = sums.part(within(&rows, &tile.rows), 0..sums.cols);
            self.epilogue.run(&tile.with_rows(rows), Some(&strip), workspace);
        }
    }
}
