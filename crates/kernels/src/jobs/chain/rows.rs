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
use crate::jobs::product::{MAX_PANEL_DEPTH, ProductJob};
use crate::ranges::chunks;
use crate::simd::{STRIP_COLS, STRIP_ROWS};
use crate::workspace::{ScratchArea, ThreadWorkspace, pitch};

/// The columns of a block of the link, if its rows are not held whole.
const LINK_COLS: usize = 9 * STRIP_COLS;

/// The link lies in the strip's area, after this many elements. Those are for the strips of a
/// producer that is a product, which it copies there while it writes the link.
const LINK_START: usize = ScratchArea::Strip.bytes() / 4 / size_of::<f32>();
const _: () = assert!(STRIP_ROWS * pitch(MAX_PANEL_DEPTH) <= LINK_START);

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
        let sum_cols = if holds_link_rows { whole.tile_cols } else { whole.cols };

        // A tile must lie within one batch of each product. Both batches are the rows of some last
        // axes, so the smaller divides the larger.
        let rows = producer.product().map_or(whole.rows, |it| it.tiling().rows.min(whole.rows));
        let batches = whole.batches * (whole.rows / rows);

        // A quarter of the area lies before `LINK_START`.
        let rows_of_link = ScratchArea::Strip.max_rows(DType::F32, link_cols) * 3 / 4;
        let rows_of_sums = ScratchArea::Tile.max_rows(DType::F32, sum_cols);
        let max_rows = rows_of_link.min(rows_of_sums).min(MAX_SOFTMAX_ROWS);
        let tiles = rows.div_ceil(max_rows / STRIP_ROWS * STRIP_ROWS);
        let tiles = tiles.next_multiple_of(threads.div_ceil(batches));
        let tile_rows = rows.div_ceil(tiles).next_multiple_of(STRIP_ROWS);

        let guard = match kind {
            ChainKind::Attention(guard) => Some(guard),
            _ => None,
        };
        let tiling = Tiling { batches, rows, cols: 1, tile_rows, tile_cols: 1 };
        Self { producer, consumer, guard, depth, link_cols, sum_cols, tiling }
    }
}

impl TiledJob for RowJob {
    fn tiling(&self) -> &Tiling {
        &self.tiling
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace) {
        let rows = tile.block.rows.len();
        let links = workspace.matrix(ScratchArea::Strip, DType::F32, rows, self.link_cols);
        let links = links.shifted(LINK_START as isize);

        for cols in chunks(0..self.consumer.tiling().cols, self.sum_cols) {
            let block = tile.block.with_cols(cols.clone());
            let sums = workspace.matrix(ScratchArea::Tile, DType::F32, rows, cols.len());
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
                self.consumer.add_terms(&block, terms, Some(&link), &sums, workspace);
            }

            if let Some(softmax) = &softmax {
                softmax.apply_guard(&sums);
            }
            self.consumer.epilogue().run(&block, Some(&sums), workspace);
        }
    }
}
