//! A panel of a product of bytes, in the forms that its two microkernels read.
//!
//! Outer products take whole vectors of columns. A plane of 7 × 7 would leave the last vector with
//! one lane in use, so a few last columns are dot products. In a narrow product, all of them are.

use tuck_ir::DType;

use super::factors::{RightBytes, columns_of};
use super::product::{MAX_PANEL_DEPTH, MAX_TILE_COLS};
use crate::grid::{Grid, GridBlock};
use crate::patch::Patch;
use crate::simd::{BLOCK_COLS, QUAD, QuadProduct, Routines, block_stride};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

/// The most columns after the last whole vector that are dot products.
const MAX_LAST_COLS: usize = 4;
/// The terms that repay each of those, since a dot product ends in a sum across lanes.
const TERMS_PER_LAST_COL: usize = 96;

/// How many words into the panel's area those columns lie, after the most that blocks take.
const LAST_COLS_START: usize = MAX_TILE_COLS / BLOCK_COLS * block_stride(MAX_PANEL_DEPTH / QUAD);
const _: () = assert!(
    (LAST_COLS_START + MAX_LAST_COLS * pitch(MAX_PANEL_DEPTH / QUAD)) * size_of::<i32>()
        <= ScratchArea::Panel.bytes()
);

#[derive(Clone, Copy)]
pub(super) struct QuadPanel {
    /// The first block of the columns that are outer products.
    pub(super) blocks: Patch,
    /// How many those are.
    outer_cols: usize,
    /// The rest, each of which is contiguous.
    columns: Patch,
}

impl QuadPanel {
    /// A block of a right factor. Taps in an image's padding get `padding`.
    pub(super) unsafe fn new(
        right: &RightBytes,
        block: &GridBlock,
        padding: u8,
        workspace: &mut ThreadWorkspace,
    ) -> Self {
        let blocks = right.panel_blocks(block, padding, workspace);
        let quads = blocks.rows;

        let mut last_cols = block.cols.len() % workspace.routines.quads.lanes;
        if last_cols > MAX_LAST_COLS.min(block.rows.len() / TERMS_PER_LAST_COL) {
            last_cols = 0;
        }
        let outer_cols = block.cols.len() - last_cols;

        let columns = workspace.matrix(ScratchArea::Panel, DType::I32, last_cols, quads);
        let columns = columns.shifted(LAST_COLS_START as isize).transposed();
        let first = outer_cols / BLOCK_COLS * block_stride(quads) + outer_cols % BLOCK_COLS;
        columns.assign(&blocks.shifted(first as isize));
        Self { blocks, outer_cols, columns }
    }

    /// A block of a matrix, all of whose columns are dot products.
    pub(super) unsafe fn for_dots(
        grid: &Grid,
        block: &GridBlock,
        workspace: &mut ThreadWorkspace,
    ) -> Self {
        let columns = columns_of(grid, block, ScratchArea::Panel, workspace);
        Self { blocks: columns, outer_cols: 0, columns }
    }

    /// Computes a product whose right factor is [`Self::blocks`], and the rest of its columns.
    pub(super) unsafe fn multiply(&self, product: &QuadProduct<'_>, routines: &Routines) {
        let Self { outer_cols, columns, .. } = *self;
        let all = product.sums;
        if outer_cols > 0 {
            let sums = all.part(0..all.rows, 0..outer_cols);
            (routines.quads.outer_quads)(&QuadProduct { sums, ..*product });
        }
        if outer_cols < all.cols {
            (routines.quads.dot_quads)(&QuadProduct {
                right: columns,
                sums: all.part(0..all.rows, outer_cols..all.cols),
                col_offsets: &product.col_offsets[outer_cols..],
                ..*product
            });
        }
    }
}
