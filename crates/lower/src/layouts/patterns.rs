//! The ways to deal a tensor's elements out to tiles.
//!
//! Each function here proposes shares for a tensor, and leaves it to the caller to place the tensor
//! in them. Many also move a cursor on, so the order in which they are called matters.

use std::ops::Range;

use tuck_config::options::Bytes;
use tuck_ir::{Diagnostic, Name, Region, Share, StorageKind, Type, Value, Variant, View, counted};
use tuck_ops::{Arrangement, Pattern, Unwinding};

use super::grid::{Grid, ReadRegion};
use super::linear::{deal_runs, equal_runs, even_runs, round_robin};
use super::mapper::{Mapper, WorkGrid};
use super::shares::{Shares, elements_by_tile, pull_back, push_forward, share};

/// A layout is unbalanced if some tile holds over this many times the average.
const MAX_IMBALANCE: usize = 2;
/// A layout is too scattered if it has over this many shares for each tile.
const MAX_SHARES_PER_TILE: usize = 4;

/// Which of a step's tensors a layout is for.
#[derive(Clone, Copy)]
pub(super) enum OpTensor {
    Result,
    Operand(usize),
}

/// The refusal of a step whose op declares a layout that can't be had.
pub(super) fn unmet_declaration(name: &Name, reason: &str) -> Diagnostic {
    let message = format!("`{name}` can't have the layout that its op declares, as {reason}");
    Diagnostic::error("no-layout", message)
        .at_value(name, "here")
        .help("change the op's `layouts:`, or give it more tiles")
}

impl Mapper<'_> {
    /// Even runs of consecutive elements, on the tiles after those of the last linear layout.
    ///
    /// For a shard, these are the shares of its whole.
    pub(super) fn next_linear(&mut self, value: Value) -> Shares {
        let runs = self.linear_runs(value);
        let tiles = self.allowed_tiles(value);
        let placement = self.plan.graph[value].origin.placement;

        let cursor = self.linear_cursors.entry(placement).or_default();
        let skipped = *cursor;
        *cursor = (skipped + runs.len()) % tiles.len();
        deal_runs(runs, round_robin(tiles, skipped))
    }

    /// The same runs as [`Mapper::next_linear`] gives, from the first tile on.
    pub(super) fn linear_from_first_tile(&self, value: Value) -> Shares {
        deal_runs(self.linear_runs(value), round_robin(self.allowed_tiles(value), 0))
    }

    fn linear_runs(&self, value: Value) -> Vec<Range<usize>> {
        let ty = self.ty(value).whole();
        let Bytes(grain_bytes) = self.target.grain;
        let grain = (grain_bytes / ty.dtype.bytes()).max(1);
        even_runs(ty.elements(), self.allowed_tiles(value).len(), grain, self.least_share(&ty))
    }

    /// The layout of a result whose op declares none. It takes an operand's, so that nothing need
    /// move between tiles, unless none is balanced. Then it is cut into boxes.
    pub(super) fn default_result(&mut self, step: Value) -> Shares {
        if let Some(shares) = self.inherited_from_operand(step) {
            return shares;
        }
        let WorkGrid { grid, skipped_tiles } = self.work_grid(step);
        let tiles = round_robin(self.allowed_tiles(step), skipped_tiles);
        deal_boxes(&grid, &View::dense(&self.ty(step).shape), tiles)
    }

    fn inherited_from_operand(&self, step: Value) -> Option<Shares> {
        let meaning = &self.meanings[step];
        // No element of a matmul or a conv matches one of an operand.
        if meaning.accumulates() {
            return None;
        }

        // Activations are tried before weights.
        let operands = &self.plan.graph[step].operands;
        let mut positions: Vec<usize> = (0..operands.len()).collect();
        positions.sort_by_key(|&position| self.plan.kind(operands[position]) != StorageKind::Arena);

        for position in positions {
            let operand = operands[position];
            let shares = match meaning.unwinding(position) {
                Some(Unwinding::Same) => self.shares_of(operand),
                Some(Unwinding::Selects(view)) => pull_back(&self.shares_of(operand), &view),
                None if meaning.overwrites(position) => self.shares_of(operand),
                Some(Unwinding::Fills(_)) | None => continue,
            };
            if self.respects_placement(step, &shares)
                && self.is_balanced(&meaning.result, self.allowed_tiles(step).len(), &shares)
            {
                return Some(shares);
            }
        }
        None
    }

    /// The layout that a step's op asks for one of its tensors, or the reason why it can't be had.
    pub(super) fn arranged(
        &mut self,
        step: Value,
        tensor: OpTensor,
        asked: &Arrangement,
    ) -> Result<Shares, String> {
        let operands = &self.plan.graph[step].operands;
        let ty = match tensor {
            OpTensor::Result => self.ty(step),
            OpTensor::Operand(position) => self.ty(operands[position]),
        };
        let tiles = self.allowed_tiles(step);

        // The last three patterns divide the storage, which a view changer may permute.
        let stored = match &asked.changer {
            Some(changer) => changer.stored.clone(),
            None => View::dense(&ty.shape),
        };
        let of_storage = match &asked.pattern {
            Pattern::Readers => {
                return Ok(match tensor {
                    OpTensor::Result => self.default_result(step),
                    OpTensor::Operand(position) => self.beside_readers(step, position),
                });
            }
            Pattern::Like(other) => return Ok(self.like(ty, operands[*other])),
            Pattern::Grains(grain) => {
                deal_runs(equal_runs(ty.elements(), tiles.len(), *grain), tiles)
            }
            Pattern::Tiles(listed) => on_listed_tiles(ty.elements(), listed, tiles)?,
            Pattern::Boxes(axes) => {
                self.even_boxes(ty, &stored.shape(), tiles, |axis| axes.contains(&axis))
            }
        };

        let mut shares = push_forward(&of_storage, &stored);
        pad_each_tile(&mut shares, asked.changer.as_ref().map_or(1, |changer| changer.multiple));
        Ok(shares)
    }

    /// Puts each element of a tensor of this type with its match in `other`.
    fn like(&mut self, ty: &Type, other: Value) -> Shares {
        let shares = self.shares_of(other);
        let other_ty = self.ty(other);
        if ty.elements() == other_ty.elements() {
            return shares;
        }

        // A tensor that is broadcast matches every row. Such tensors take turns at the rows, or the
        // tiles of the first row would hold them all.
        self.rotation += 1;
        let mut row = Vec::new();
        for &(extent, stride) in View::dense(&ty.shape).expanded(&other_ty.shape).axes() {
            if stride == 0 {
                let index = self.rotation % extent;
                row.push(index..index + 1);
            } else {
                row.push(0..extent);
            }
        }
        pull_back(&shares, &View::dense(&other_ty.shape).region(&Region(row)))
    }

    /// Divides each region of an operand among the tiles that read it. If those are too few for a
    /// balanced layout, the operand is spread over all the step's tiles instead.
    fn beside_readers(&mut self, step: Value, operand: usize) -> Shares {
        let ty = self.ty(self.plan.graph[step].operands[operand]);
        let all_tiles = self.allowed_tiles(step);
        let WorkGrid { grid: work, skipped_tiles } = self.work_grid(step);
        let tile_of_box: Vec<usize> =
            round_robin(all_tiles.clone(), skipped_tiles).take(work.box_count()).collect();
        let map = self.meanings[step].local_index_map();
        let whole = View::dense(&ty.shape);

        self.rotation += 1;
        let mut shares = Vec::new();
        for ReadRegion { region, readers } in work.read_regions(&map, operand, &ty.shape) {
            let part = whole.region(&region);
            let max_boxes = self.tiles_worth(ty, part.elements(), readers.len());
            let grid = Grid::even(&part.shape(), max_boxes, |_| true);
            let turns = round_robin(0..readers.len(), self.rotation * grid.box_count());
            shares.extend(deal_boxes(&grid, &part, turns.map(|turn| tile_of_box[readers[turn]])));
        }

        if self.is_balanced(ty, all_tiles.len(), &shares) {
            return shares;
        }
        self.even_boxes(ty, &ty.shape, all_tiles, |_| true)
    }

    /// Even boxes of a tensor of this type, which is stored in this `shape`.
    fn even_boxes(
        &mut self,
        ty: &Type,
        shape: &[usize],
        tiles: Range<usize>,
        may_cut: impl Fn(usize) -> bool,
    ) -> Shares {
        let grid = Grid::even(shape, self.tiles_worth(ty, ty.elements(), tiles.len()), may_cut);
        let skipped = self.tiles_before(&grid, tiles.len());
        deal_boxes(&grid, &View::dense(shape), round_robin(tiles, skipped))
    }

    /// How a step's work is divided among its tiles. That is decided when it is first asked for.
    fn work_grid(&mut self, step: Value) -> WorkGrid {
        let first_writer = self.first_writer(step);
        if let Some(known) = self.work_grids.get(&first_writer) {
            return known.clone();
        }

        let tile_count = self.allowed_tiles(step).len();
        let meaning = &self.meanings[first_writer];
        let tiles_worth = |ty: &Type| self.tiles_worth(ty, ty.elements(), tile_count);
        let mut max_boxes = tiles_worth(&meaning.result);
        // A small sum of large operands is much work too.
        if meaning.accumulates() {
            max_boxes = meaning.operands.iter().map(tiles_worth).fold(max_boxes, usize::max);
        }

        let grid = Grid::of_work(meaning, max_boxes);
        let skipped_tiles = self.tiles_before(&grid, tile_count);
        let work = WorkGrid { grid, skipped_tiles };
        self.work_grids.insert(first_writer, work.clone());
        work
    }

    /// The start of the chain of in-place steps that ends at `step`. They all have its boxes.
    fn first_writer(&self, step: Value) -> Value {
        let mut first = step;
        while let Variant::Over(position) = self.plan[first].variant {
            let overwritten = self.plan.graph[first].operands[position];
            let is_alike = self.ty(overwritten).shape == self.ty(step).shape
                && self.allowed_tiles(overwritten) == self.allowed_tiles(step)
                && !self.plan.graph[overwritten].op.is_source();
            if !is_alike {
                break;
            }
            first = overwritten;
        }
        first
    }

    /// How many tiles to skip before a grid's first box. A grid that fills most tiles starts at the
    /// first, so that like grids meet on the same tiles. Smaller ones take turns.
    fn tiles_before(&mut self, grid: &Grid, tile_count: usize) -> usize {
        if 2 * grid.box_count() > tile_count {
            return 0;
        }
        let skipped = self.rotation % tile_count;
        self.rotation += grid.box_count();
        skipped
    }

    /// The fewest elements of this type that are worth a tile.
    fn least_share(&self, ty: &Type) -> usize {
        let Bytes(bytes) = self.target.least_share;
        bytes.div_ceil(ty.dtype.bytes()).max(1)
    }

    /// How many of the `available` tiles it is worth spreading this many elements over.
    fn tiles_worth(&self, ty: &Type, elements: usize, available: usize) -> usize {
        (elements / self.least_share(ty)).clamp(1, available)
    }

    /// Whether the shares of a tensor of this type are few, and load no tile heavily.
    fn is_balanced(&self, ty: &Type, tile_count: usize, shares: &[Share]) -> bool {
        let average = ty.elements().div_ceil(tile_count).max(self.least_share(ty));
        shares.len() <= MAX_SHARES_PER_TILE * tile_count
            && elements_by_tile(shares).values().all(|&count| count <= MAX_IMBALANCE * average)
    }
}

/// Puts each box of a view on the next of the tiles.
fn deal_boxes(grid: &Grid, view: &View, tiles: impl Iterator<Item = usize>) -> Shares {
    grid.regions().zip(tiles).map(|(region, tile)| share(tile, view.region(&region))).collect()
}

/// An equal run on each of the `listed` tiles, which count from the first of the `allowed`.
fn on_listed_tiles(
    elements: usize,
    listed: &[usize],
    allowed: Range<usize>,
) -> Result<Shares, String> {
    if let Some(tile) = listed.iter().find(|&&tile| tile >= allowed.len()) {
        let allowed = counted(allowed.len(), "tile");
        return Err(format!("it asks for tile {tile}, but may use only {allowed}"));
    }

    let run_length = elements / listed.len();
    let mut runs = Vec::new();
    let mut tiles = Vec::new();
    let mut start = 0;
    // Neighbouring runs on one tile are one share.
    for same_tile in listed.chunk_by(|a, b| a == b) {
        let end = start + run_length * same_tile.len();
        runs.push(start..end);
        tiles.push(allowed.start + same_tile[0]);
        start = end;
    }
    Ok(deal_runs(runs, tiles.into_iter()))
}

/// Pads the last share on each tile, so that the tile holds a multiple of this many slots.
fn pad_each_tile(shares: &mut [Share], multiple: usize) {
    let mut unpadded = elements_by_tile(shares);
    for share in shares.iter_mut().rev() {
        share.padding = match unpadded.remove(&share.tile) {
            Some(count) => count.next_multiple_of(multiple) - count,
            None => 0,
        };
    }
}
