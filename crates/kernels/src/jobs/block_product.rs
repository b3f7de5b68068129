//! Products with a matrix of codes in blocks, with an epilogue.
//!
//! A tile has a few dozen columns, and is summed a **panel** of terms at a time. The codes and the
//! scales of a panel are read where they lie. Only those that are strided, or of f16, are copied to
//! the workspace first, and the codes stay as small there as they were.
//!
//! A few rows decode each code in a register as they multiply by it. Many rows share the cost of
//! decoding a shallow panel into the workspace, and then run the loops of any product of floats.

use std::ops::Range;

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::BlockMatMul;
use tuck_step::{BlockProduct, Product};

use crate::formula::Formula;
use crate::grid::{Grid, GridBlock};
use crate::job::{JobTile, TiledJob, Tiling};
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::ranges::chunks;
use crate::simd::{
    BlockStrip, CodePanel, MAX_LANES, STRIP_COLS, STRIP_ROWS, StripProduct, WriteMode, code_at,
};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

const TILE_ROWS: usize = 256;
const TILE_COLS: usize = 2 * STRIP_COLS;
/// From this many rows on, it pays to decode each panel first.
const MANY_ROWS: usize = 12;
const MAX_DECODED_TERMS: usize = 128;
const MAX_PANEL_TERMS: usize = 2048;
const MAX_PANEL_BLOCKS: usize = MAX_PANEL_TERMS / BlockMatMul::BLOCK_GRAIN;

/// Where the copies of a panel's parts start in its area, in bytes. The codes come first.
const SCALES_START: usize = TILE_COLS * pitch(MAX_PANEL_TERMS);
const BLOCKS_BYTES: usize = TILE_COLS * pitch(MAX_PANEL_BLOCKS) * size_of::<f32>();
const ZERO_POINTS_START: usize = SCALES_START + BLOCKS_BYTES;
const DECODED_START: usize = ZERO_POINTS_START + BLOCKS_BYTES;
const DECODED_BYTES: usize = MAX_DECODED_TERMS * pitch(TILE_COLS) * size_of::<f32>();
const _: () = assert!(DECODED_START + DECODED_BYTES <= ScratchArea::Panel.bytes());

pub(crate) struct BlockProductJob {
    op: BlockMatMul,
    left: Grid,
    /// This and the next two have a row for each column of the result.
    codes: Grid,
    scales: Grid,
    zero_points: Option<Grid>,
    /// The op's one zero point, as an f32.
    common_zero_point: u64,
    has_many_rows: bool,
    panels: Vec<Range<usize>>,
    epilogue: Formula,
    tiling: Tiling,
}

impl BlockProductJob {
    pub(crate) fn new(product: &Product<'_, Place>, factors: &BlockProduct<'_, Place>) -> Self {
        let BlockProduct { op, left, codes, scales, zero_points } = *factors;
        let column_axis = product.kernel.domain.len() - 1;
        let to_grid = |place: &Place| Grid::split(place, column_axis);
        let left = to_grid(left);
        let codes = Grid::split(codes, 1);

        // A block that is longer than the sum is the whole sum.
        let terms = left.cols.len();
        let op = BlockMatMul { block_size: op.block_size.min(terms), ..*op };
        let has_many_rows = left.rows.len() >= MANY_ROWS;
        let max_terms = if has_many_rows { MAX_DECODED_TERMS } else { MAX_PANEL_TERMS };
        let tiling = Tiling {
            batches: 1,
            rows: left.rows.len(),
            cols: codes.rows.len(),
            tile_rows: TILE_ROWS,
            tile_cols: TILE_COLS,
        };
        Self {
            left,
            codes,
            scales: Grid::split(scales, 1),
            zero_points: zero_points.map(|place| Grid::split(place, 1)),
            common_zero_point: Pointer::word(Scalar::Int(op.zero_point.into()), DType::F32),
            has_many_rows,
            panels: panels(terms, op.block_size, max_terms),
            epilogue: Formula::epilogue(product, DType::F32, &to_grid),
            tiling,
            op,
        }
    }

    /// The bytes that hold some codes of some columns.
    fn bytes_of(&self, codes: &GridBlock) -> GridBlock {
        let per_byte = self.op.codes_per_byte();
        codes.with_cols(codes.cols.start / per_byte..codes.cols.end.div_ceil(per_byte))
    }

    /// The codes of some columns and terms, as the inner loops read them.
    unsafe fn panel(&self, block: &GridBlock, workspace: &mut ThreadWorkspace) -> CodePanel {
        let BlockMatMul { bits, block_size, .. } = self.op;
        let terms = &block.cols;
        let blocks = block.with_cols(terms.start / block_size..terms.end.div_ceil(block_size));
        let zero_points = self.zero_points(&blocks, workspace);
        let scales = in_dense_rows(&self.scales, &blocks, DType::F32, SCALES_START, workspace);
        let bytes = self.bytes_of(block);
        let codes = in_dense_rows(&self.codes, &bytes, self.codes.dtype(), 0, workspace);
        CodePanel { codes, scales, zero_points, bits, block_size }
    }

    /// The zero points of some blocks, as f32. It may overwrite the copy of a panel's codes.
    unsafe fn zero_points(&self, blocks: &GridBlock, workspace: &mut ThreadWorkspace) -> Patch {
        let Some(grid) = &self.zero_points else {
            return Patch::uniform(Pointer::to_word(&self.common_zero_point, DType::F32));
        };
        if grid.dtype().is_float() {
            return in_dense_rows(grid, blocks, DType::F32, ZERO_POINTS_START, workspace);
        }

        let bytes = in_dense_rows(grid, &self.bytes_of(blocks), grid.dtype(), 0, workspace);
        let floats = panel_part(blocks, DType::F32, ZERO_POINTS_START, workspace);
        // The first block may have the high half of its byte.
        let skipped = blocks.cols.start % self.op.codes_per_byte();
        let is_signed = grid.dtype() == DType::I8;
        for col in 0..floats.rows {
            let from = bytes.at(col, 0).address;
            let to = floats.row(col);
            for block in 0..floats.cols {
                to.add(block).write(code_at(from, skipped + block, self.op.bits, is_signed));
            }
        }
        floats
    }
}

/// The terms of each panel, which is some whole blocks or a part of one.
fn panels(terms: usize, block_size: usize, max_terms: usize) -> Vec<Range<usize>> {
    let whole_blocks = (max_terms / block_size).max(1) * block_size;
    chunks(0..terms, whole_blocks).flat_map(|blocks| chunks(blocks, max_terms)).collect()
}

/// What the codes of a panel stand for, with a contiguous row for each term.
unsafe fn decoded(panel: &CodePanel, terms: usize, workspace: &mut ThreadWorkspace) -> Patch {
    let block = GridBlock { rows: 0..terms, cols: 0..panel.codes.rows };
    let weights = panel_part(&block, DType::F32, DECODED_START, workspace);

    // A few columns at a time stay in the first cache until they are transposed.
    for cols in chunks(block.cols, MAX_LANES) {
        let columns = workspace.matrix(ScratchArea::Strip, DType::F32, cols.len(), terms);
        (workspace.routines.decode)(panel, cols.start, &columns);
        workspace.routines.copy(&columns.transposed(), &weights.part(0..terms, cols));
    }
    weights
}

/// Room for a block, `start` bytes into the panel's area.
fn panel_part(
    block: &GridBlock,
    dtype: DType,
    start: usize,
    workspace: &mut ThreadWorkspace,
) -> Patch {
    let matrix = workspace.matrix(ScratchArea::Panel, dtype, block.rows.len(), block.cols.len());
    matrix.shifted((start / dtype.bytes()) as isize)
}

/// A block with contiguous rows of type `dtype`: where it lies, or else copied to a [`panel_part`].
unsafe fn in_dense_rows(
    grid: &Grid,
    block: &GridBlock,
    dtype: DType,
    start: usize,
    workspace: &mut ThreadWorkspace,
) -> Patch {
    if let Some(patch) = grid.patch(block, dtype).filter(Patch::has_dense_rows) {
        return patch;
    }
    let copy = panel_part(block, dtype, start, workspace);
    grid.load(block, &copy, workspace.routines);
    copy
}

impl TiledJob for BlockProductJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let GridBlock { rows: tile_rows, cols } = &tile.block;
        let all_sums = workspace.matrix(ScratchArea::Tile, DType::F32, tile_rows.len(), cols.len());

        for terms in &self.panels {
            let block = GridBlock { rows: cols.clone(), cols: terms.clone() };
            let codes = self.panel(&block, workspace);
            let weights = self.has_many_rows.then(|| decoded(&codes, terms.len(), workspace));
            let mode = if terms.start == 0 { WriteMode::Overwrite } else { WriteMode::Accumulate };

            for rows in chunks(tile_rows.clone(), STRIP_ROWS) {
                let block = GridBlock { rows: rows.clone(), cols: terms.clone() };
                let left = self.left.dense_rows(&block, DType::F32, workspace);
                let first = rows.start - tile_rows.start;
                let sums = all_sums.part(first..first + rows.len(), 0..cols.len());

                if let Some(right) = weights {
                    let prefetch = Patch { rows: 0, ..sums };
                    let strip = StripProduct { left, right, sums, mode, prefetch };
                    (workspace.routines.outer_products)(&strip);
                } else {
                    let strip = BlockStrip { left, right: codes, sums, mode };
                    (workspace.routines.block_products)(&strip);
                }
                if terms.end == self.left.cols.len() {
                    self.epilogue.run(&tile.block.with_rows(rows), Some(&sums), workspace);
                }
            }
        }
    }
}
