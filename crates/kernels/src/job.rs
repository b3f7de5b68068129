//! The two kinds of job that a task is made of, and how the work of one is cut into tiles.

use tuck_ops::Checked;

use crate::grid::GridBlock;
use crate::ranges::chunks;
use crate::workspace::ThreadWorkspace;

/// Work that one thread does, in order.
pub(crate) trait SerialJob: Send + Sync {
    unsafe fn run(&self, workspace: &mut ThreadWorkspace) -> Checked<()>;
}

/// Work in independent tiles. No element's value depends on their order, or on how many threads
/// they were cut for.
pub(crate) trait TiledJob: Send + Sync {
    fn tiling(&self) -> &Tiling;

    /// The same work, in the smallest tiles that it can run in.
    fn finest_tiling(&self) -> Tiling {
        Tiling { tile_rows: 1, tile_cols: 1, ..*self.tiling() }
    }

    unsafe fn run(&self, tile: &JobTile, workspace: &mut ThreadWorkspace);
}

/// A matrix of work for each of several batches, and the size of the tiles that it is cut into.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub(crate) batches: usize,
    pub(crate) rows: usize,
    pub(crate) cols: usize,
    pub(crate) tile_rows: usize,
    pub(crate) tile_cols: usize,
}

/// What a thread takes at one time.
pub(crate) struct JobTile {
    pub(crate) batch: usize,
    /// Its rows count on through the batches, as those of the result's grid do.
    pub(crate) block: GridBlock,
}

impl Tiling {
    pub(crate) fn tiles(&self) -> usize {
        self.batches * self.tiles_down() * self.tiles_across()
    }

    /// The tile at a row-major position. Those at the edges of a batch may be smaller.
    pub(crate) fn tile(&self, position: usize) -> JobTile {
        let across = position % self.tiles_across();
        let down = position / self.tiles_across() % self.tiles_down();
        let batch = position / self.tiles_across() / self.tiles_down();

        let rows = down * self.tile_rows..self.rows.min((down + 1) * self.tile_rows);
        let cols = across * self.tile_cols..self.cols.min((across + 1) * self.tile_cols);
        JobTile { batch, block: GridBlock { rows, cols }.below(batch * self.rows) }
    }

    /// Cuts a block of any size into parts that are no larger than a tile.
    pub(crate) fn parts_of(&self, block: &GridBlock) -> impl Iterator<Item = GridBlock> {
        chunks(block.rows.clone(), self.tile_rows).flat_map(move |rows| {
            let in_these_rows = move |cols| GridBlock { rows: rows.clone(), cols };
            chunks(block.cols.clone(), self.tile_cols).map(in_these_rows)
        })
    }

    fn tiles_down(&self) -> usize {
        self.rows.div_ceil(self.tile_rows)
    }

    fn tiles_across(&self) -> usize {
        self.cols.div_ceil(self.tile_cols)
    }
}
