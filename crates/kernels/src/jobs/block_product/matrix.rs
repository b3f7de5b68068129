//! Reading panels of a matrix of codes.
//!
//! Codes and scales are read where they lie. Only those that are strided, or of 16 bits, are copied
//! to the workspace first, and the codes stay as small there as they were.

use std::ops::Range;

use tuck_ir::{DType, Scalar};
use tuck_ops::primitive::BlockMatMul;
use tuck_step::BlockProduct;

use crate::grid::{Grid, GridBlock};
use crate::patch::Patch;
use crate::place::Place;
use crate::pointer::Pointer;
use crate::simd::{CodePanel, CodeWords, Routines, WORD_BITS, code_at};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

/// The right factor of a [`BlockMatMul`].
pub(super) struct CodeMatrix {
    op: BlockMatMul,
    /// This and the next two have a row for each column of the result.
    codes: Grid,
    scales: Grid,
    zero_points: Option<Grid>,
    /// The op's one zero point, as an f32.
    common_zero_point: u64,
}

impl CodeMatrix {
    pub(super) fn new(factors: &BlockProduct<'_, Place>, terms: usize) -> Self {
        let BlockProduct { op, codes, scales, zero_points, .. } = *factors;
        Self {
            // A block that is longer than the sum is the whole sum.
            op: BlockMatMul { block_size: op.block_size.min(terms), ..*op },
            codes: Grid::split(codes, 1),
            scales: Grid::split(scales, 1),
            zero_points: zero_points.map(|place| Grid::split(place, 1)),
            common_zero_point: Pointer::word(Scalar::Int(op.zero_point.into()), DType::F32),
        }
    }

    pub(super) fn block_size(&self) -> usize {
        self.op.block_size
    }

    /// Some terms of some columns.
    pub(super) unsafe fn panel(
        &self,
        cols: Range<usize>,
        terms: Range<usize>,
        space: &mut PanelSpace,
    ) -> CodePanel {
        let BlockMatMul { bits, block_size, .. } = self.op;
        let blocks = terms.start / block_size..terms.end.div_ceil(block_size);
        let codes = GridBlock { rows: cols, cols: terms };
        let blocks = codes.with_cols(blocks);
        CodePanel {
            codes: space.dense_rows(&self.codes, &self.bytes_of(&codes), self.codes.dtype()),
            scales: space.dense_rows(&self.scales, &blocks, DType::F32),
            zero_points: self.zero_points(&blocks, space),
            bits,
            block_size,
        }
    }

    /// The bytes that hold some codes of some columns.
    fn bytes_of(&self, codes: &GridBlock) -> GridBlock {
        let per_byte = self.op.codes_per_byte();
        codes.with_cols(codes.cols.start / per_byte..codes.cols.end.div_ceil(per_byte))
    }

    /// The zero points of some blocks, as f32.
    unsafe fn zero_points(&self, blocks: &GridBlock, space: &mut PanelSpace) -> Patch {
        let Some(grid) = &self.zero_points else {
            let zero_point = Pointer::to_word(&self.common_zero_point, DType::F32);
            return Patch::new(zero_point, (blocks.rows.len(), 0), (blocks.cols.len(), 0));
        };
        if grid.dtype().is_float() || self.op.codes_per_byte() == 1 {
            return space.dense_rows(grid, blocks, DType::F32);
        }

        let bytes = space.dense_rows(grid, &self.bytes_of(blocks), grid.dtype());
        let floats = space.take(DType::F32, blocks.rows.len(), blocks.cols.len());
        // The first block may have the high half of its byte.
        let skipped = blocks.cols.start % 2;
        let is_signed = grid.dtype() == DType::I8;
        for col in 0..floats.rows {
            let from = bytes.at(col, 0).address;
            let to = floats.row(col);
            for block in 0..floats.cols {
                to.add(block).write(code_at(from, skipped + block, 4, is_signed));
            }
        }
        floats
    }
}

/// Transposes a panel, whose codes are `words`. Whole words move, so this is cheap beside decoding.
pub(super) unsafe fn side_by_side(
    panel: &CodePanel,
    words: &Patch,
    space: &mut PanelSpace,
) -> CodeWords {
    CodeWords {
        words: space.copy(&words.transposed()),
        scales: space.copy(&panel.scales.transposed()),
        zero_points: space.copy(&panel.zero_points.transposed()),
        bits: panel.bits,
        is_signed: panel.is_signed(),
        block_size: panel.block_size,
    }
}

/// The workspace's area for a panel, which is handed out from its start.
pub(super) struct PanelSpace {
    start: *mut u8,
    used_bytes: usize,
    routines: &'static Routines,
}

impl PanelSpace {
    pub(super) fn new(workspace: &mut ThreadWorkspace) -> Self {
        let start = workspace.start(ScratchArea::Panel, DType::U8).address;
        Self { start, used_bytes: 0, routines: workspace.routines }
    }

    /// A matrix whose rows are contiguous, and padded to whole vectors.
    pub(super) fn take(&mut self, dtype: DType, rows: usize, cols: usize) -> Patch {
        const CACHE_LINE: usize = 64;
        let origin = Pointer { address: self.start.wrapping_add(self.used_bytes), dtype };
        self.used_bytes += (rows * pitch(cols) * dtype.bytes()).next_multiple_of(CACHE_LINE);
        let has_room = self.used_bytes <= ScratchArea::Panel.bytes();
        assert!(has_room, "a panel was planned larger than the workspace");
        Patch::new(origin, (rows, pitch(cols) as isize), (cols, 1))
    }

    unsafe fn copy(&mut self, patch: &Patch) -> Patch {
        let copy = self.take(patch.dtype(), patch.rows, patch.cols);
        self.routines.copy(patch, &copy);
        copy
    }

    /// A block with contiguous rows of type `dtype`, where it lies or else as a copy.
    unsafe fn dense_rows(&mut self, grid: &Grid, block: &GridBlock, dtype: DType) -> Patch {
        if let Some(patch) = grid.patch(block, dtype).filter(Patch::has_dense_rows) {
            return patch;
        }
        let copy = self.take(dtype, block.rows.len(), block.cols.len());
        grid.load(block, &copy, self.routines);
        copy
    }

    /// Contiguous rows of bytes, as words. Rows that are not whole words are padded in a copy.
    pub(super) unsafe fn words_of(&mut self, bytes: Patch) -> Patch {
        const WORD: usize = WORD_BITS / 8;
        let is_padded = self.holds(&bytes);
        let is_whole = bytes.cols.is_multiple_of(WORD) && bytes.row_stride % WORD as isize == 0;
        let bytes = if is_padded || is_whole { bytes } else { self.copy(&bytes) };

        let origin = Pointer { dtype: DType::I32, ..bytes.origin };
        let rows = (bytes.rows, bytes.row_stride / WORD as isize);
        Patch::new(origin, rows, (bytes.cols.div_ceil(WORD), 1))
    }

    fn holds(&self, patch: &Patch) -> bool {
        (self.start..self.start.wrapping_add(self.used_bytes)).contains(&patch.origin.address)
    }
}
