//! A matmul whose left factor is a link. A tile is some whole rows of the result.
//!
//! Either those rows of the link are held whole, or their sums are:
//!
//! ```text
//! make the rows of the link               for each block of the link's columns:
//! for each block of the result's columns:     make it, and weigh it if there is a softmax
//!     sum it, and run its epilogue            add its terms to all the sums
//!                                         run the epilogue
//! ```
//!
//! Nothing is written until the producer has read its own rows for the last time. So an attention's
//! result may lie over its queries.

use tuck_ir::DType;
use tuck_ops::{ChainKind, SoftmaxGuard};

use super::Producer;
use super::softmax::{MAX_SOFTMAX_ROWS, RunningSoftmax};
use crate::job::{JobTile, TiledJob, Tiling};
use crate::jobs::product::{MAX_COPIED_LEFT, MAX_PANEL_DEPTH, ProductJob, SumPart};
use crate::ranges::chunks;
use crate::simd::{PANEL_COLS, PANEL_STRIP_ROWS, STRIP_ROWS};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

/// The columns of a block of the link, if its rows are not held whole.
const LINK_COLS: usize = 6 * PANEL_COLS;

/// How many elements of the strip's area are left to a producer that is a product, which copies
/// its strips there. The rest holds the link or the sums, and the tile's area holds the other.
const PRODUCER_ELEMENTS: usize = STRIP_ELEMENTS / 4;
const STRIP_ELEMENTS: usize = ScratchArea::Strip.bytes() / size_of::<f32>();
const _: () = assert!(STRIP_ROWS * pitch(MAX_PANEL_DEPTH) <= PRODUCER_ELEMENTS);
const _: () = assert!(MAX_COPIED_LEFT <= PRODUCER_ELEMENTS);

pub(super) struct RowJob {
    producer: Producer,
    consumer: ProductJob,
    /// The guard of the softmax. Only an attention has one.
    guard: Option<SoftmaxGuard>,
    /// The columns of the link.
    depth: usize,
    /// The columns of the link that are held at once, and those of the sums.
    link_cols: usize,
    sum_cols: usize,
    /// Whether the rows of the link are held whole. They then take the larger area.
    holds_link_rows: bool,
    /// Its one column stands for them all.
    tiling: Tiling,
}

impl RowJob {
    pub(super) fn new(
        producer: Producer,
        consumer: ProductJob,
        depth: usize,
        kind: ChainKind,
        threads: usize,
    ) -> Self {
        let whole = *consumer.tiling();
        let holds_link_rows = producer.product().is_none() && depth <= ChainKind::MAX_ROW;
        let link_cols = if holds_link_rows { depth } else { depth.min(LINK_COLS) };
        let sum_cols = if holds_link_rows { whole.tile_cols.min(LINK_COLS) } else { whole.cols };

        // A tile must lie within one batch of each product. Both batches are the rows of some last
        // axes, so the smaller divides the larger.
        let rows = producer.product().map_or(whole.rows, |it| it.tiling().rows.min(whole.rows));
        let batches = whole.batches * (whole.rows / rows);

        // Each tile copies all of the right factor, so there are as few as can be.
        let (wider, narrower) =
            if holds_link_rows { (link_cols, sum_cols) } else { (sum_cols, link_cols) };
        let rows_in_tile = ScratchArea::Tile.max_rows(DType::F32, wider);
        let rows_in_strip = (STRIP_ELEMENTS - PRODUCER_ELEMENTS) / pitch(narrower);
        let max_rows = rows_in_tile.min(rows_in_strip).min(MAX_SOFTMAX_ROWS);
        let tiles = rows.div_ceil(max_rows / PANEL_STRIP_ROWS * PANEL_STRIP_ROWS);
        let tiles = tiles.next_multiple_of(threads.div_ceil(batches));
        let tile_rows = rows.div_ceil(tiles).next_multiple_of(PANEL_STRIP_ROWS);

        let guard = match kind {
            ChainKind::Attention(guard) => Some(guard),
            _ => None,
        };
        let tiling = Tiling { batches, rows, cols: 1, tile_rows, tile_cols: 1 };
        Self { producer, consumer, guard, depth, link_cols, sum_cols, holds_link_rows, tiling }
    }
}

impl TiledJob for RowJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let rows = tile.block.rows.len();
        let mut matrix = |cols: usize, is_in_tile: bool| {
            if is_in_tile {
                return workspace.matrix(ScratchArea::Tile, DType::F32, rows, cols);
            }
            let matrix = workspace.matrix(ScratchArea::Strip, DType::F32, rows, cols);
            matrix.shifted(PRODUCER_ELEMENTS as isize)
        };
        let links = matrix(self.link_cols, self.holds_link_rows);
        let all_sums = matrix(self.sum_cols, !self.holds_link_rows);

        for cols in chunks(0..self.consumer.tiling().cols, self.sum_cols) {
            let block = tile.block.with_cols(cols.clone());
            let sums = all_sums.part(0..rows, 0..cols.len());
            let mut softmax = self.guard.map(RunningSoftmax::new);

            for terms in chunks(0..self.depth, self.link_cols) {
                let link = links.part(0..rows, 0..terms.len());
                // There are later columns only if the link is held whole.
                if cols.start == 0 {
                    self.producer.compute(&tile.block.with_cols(terms.clone()), &link, workspace);
                }
                if let Some(softmax) = &mut softmax {
                    softmax.weigh(&link, (terms.start > 0).then_some(&sums), workspace.routines);
                }
                let part = SumPart { block: &block, terms, left: Some(&link), sums: &sums };
                self.consumer.add_terms(part, workspace);
            }

            if let Some(softmax) = &softmax {
                softmax.apply_guard(&sums);
            }
            self.consumer.epilogue().run(&block, Some(&sums), workspace);
        }
    }
}
