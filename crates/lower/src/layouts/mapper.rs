//! The layouts so far, and the patterns that make new ones.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_config::Target;
use tuck_ir::{
    Layout, Placement, Plan, Region, Share, StorageKind, Type, Value, ValueMap, Variant, View,
};
use tuck_ops::{Arrangement, Meaning, Pattern, Unwinding};

use super::grid::Grid;
use super::linear;
use super::shares::{Shares, Unclaimed, loads, pulled, pushed, share};
use crate::shards::Shards;

/// A layout is uneven if a tile holds over this many times its due.
const MAX_LOAD: usize = 2;
/// A layout is scattered if it has over this many shares for each tile.
const MAX_SHARES: usize = 4;

/// A buffer, as far as it is laid out.
pub(super) struct Mapped {
    pub(super) shares: Shares,
    pub(super) unclaimed: Unclaimed,
    /// The shares that were added together, and the span of their elements. A part of a concat
    /// looks only at its own.
    batches: Vec<(Range<usize>, Range<isize>)>,
}

impl Mapped {
    pub(super) fn add(&mut self, shares: &[Share]) {
        let spans = shares.iter().map(|share| share.elements.span());
        let hull = spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        self.batches
            .extend(hull.map(|hull| (self.shares.len()..self.shares.len() + shares.len(), hull)));
        self.shares.extend_from_slice(shares);
    }

    fn pulled(&self, view: &View) -> Shares {
        let span = view.span();
        let nearby =
            self.batches.iter().filter(|(_, hull)| hull.start < span.end && span.start < hull.end);
        nearby.flat_map(|(batch, _)| pulled(&self.shares[batch.clone()], view)).collect()
    }
}

pub(super) struct Mapper<'a> {
    pub(super) plan: &'a Plan,
    pub(super) meanings: ValueMap<Arc<Meaning>>,
    pub(super) target: &'a Target,
    /// By owner.
    pub(super) buffers: FxHashMap<Value, Mapped>,
    pub(super) shards: &'a mut Shards,
    /// The storage of each buffer of shards, by owner. `buffers` has only the part that its type
    /// shows.
    pub(super) slices: FxHashMap<Value, Layout>,
    /// The next tile of the linear mapping, for each set of tiles.
    cursors: FxHashMap<Option<Placement>, usize>,
    /// Turns what needs only some tiles round all of them. The cursors are left to the linear
    /// mapping alone.
    turn: usize,
    /// The boxes of each result that is spread, and the tile of the first.
    grids: FxHashMap<Value, (Grid, usize)>,
}

/// The tiles in turn for ever, starting with the one so far along.
fn round(tiles: Range<usize>, start: usize) -> impl Iterator<Item = usize> {
    (start..).map(move |place| tiles.start + place % tiles.len())
}

impl<'a> Mapper<'a> {
    pub(super) fn new(
        plan: &'a Plan,
        meanings: ValueMap<Arc<Meaning>>,
        target: &'a Target,
        shards: &'a mut Shards,
    ) -> Self {
        let unmapped = |owner: Value| Mapped {
            shares: Vec::new(),
            batches: Vec::new(),
            unclaimed: Unclaimed::all(plan.graph[owner].ty.elements()),
        };
        let buffers = super::owners(plan).map(|owner| (owner, unmapped(owner))).collect();
        let (slices, cursors, grids) = Default::default();
        Self { plan, meanings, target, buffers, shards, slices, cursors, turn: 0, grids }
    }

    pub(super) fn ty(&self, value: Value) -> &'a Type {
        &self.plan.graph[value].ty
    }

    pub(super) fn tiles(&self, value: Value) -> Range<usize> {
        self.target.tiles_of(self.plan.graph[value].origin.placement)
    }

    /// How many elements of this type are worth a tile.
    fn least(&self, ty: &Type) -> usize {
        self.target.least_share.0.div_ceil(ty.dtype.bytes()).max(1)
    }

    /// Whether some of a value's elements have no tile yet.
    pub(super) fn is_open(&self, value: Value) -> bool {
        let storage = &self.plan[value];
        self.buffers
            .get(&storage.buffer)
            .is_some_and(|buffer| buffer.unclaimed.count(&storage.view) > 0)
    }

    /// Where a value lies.
    pub(super) fn shares_of(&self, value: Value) -> Shares {
        let storage = &self.plan[value];
        self.buffers.get(&storage.buffer).map_or(Vec::new(), |buffer| buffer.pulled(&storage.view))
    }

    /// Gives those elements of a value that have no tile yet the one that they have here.
    pub(super) fn settle(&mut self, value: Value, shares: &[Share]) {
        let storage = &self.plan[value];
        // No step can write a view that repeats. The checker will refuse it.
        let Some(buffer) =
            self.buffers.get_mut(&storage.buffer).filter(|_| !storage.view.repeats())
        else {
            return;
        };
        let claimed = buffer
            .unclaimed
            .claim(std::slice::from_ref(&storage.view), pushed(shares, &storage.view));
        buffer.add(&claimed);
    }

    pub(super) fn is_within(&self, value: Value, shares: &[Share]) -> bool {
        let tiles = self.tiles(value);
        shares.iter().all(|share| tiles.contains(&share.tile))
    }

    /// Whether shares of a tensor of this type load no tile heavily, and are few.
    fn is_even(&self, ty: &Type, tiles: usize, shares: &[Share]) -> bool {
        let due = ty.elements().div_ceil(tiles).max(self.least(ty));
        shares.len() <= MAX_SHARES * tiles
            && loads(shares).values().all(|&load| load <= MAX_LOAD * due)
    }

    /// The linear mapping. It starts at the cursor and moves it on if it `rotates`, and else at the
    /// first tile.
    ///
    /// That of a shard is the mapping of its whole.
    pub(super) fn linear(&mut self, value: Value, rotates: bool) -> Shares {
        let (ty, tiles, mut unmoved) = (&self.ty(value).whole(), self.tiles(value), 0);
        let grain = (self.target.grain.0 / ty.dtype.bytes()).max(1);
        let parts = linear::parts(ty.elements(), tiles.len(), grain, self.least(ty));
        let placement = self.plan.graph[value].origin.placement;
        let cursor =
            if rotates { self.cursors.entry(placement).or_default() } else { &mut unmoved };
        let start = std::mem::replace(cursor, (*cursor + parts.len()) % tiles.len());
        linear::dealt(parts, round(tiles, start))
    }

    /// Where a grid starts. One that fills most tiles starts at the first, so that like grids meet
    /// on the same tiles.
    fn start(&mut self, grid: &Grid, tiles: usize) -> usize {
        if 2 * grid.len() > tiles {
            return 0;
        }
        self.turn += grid.len();
        (self.turn - grid.len()) % tiles
    }

    /// The boxes that an op's work is divided into, with their tiles.
    fn work(&mut self, at: Value) -> (Grid, Vec<usize>) {
        // A step that writes over an earlier result has that result's boxes.
        let written = |&value: &Value| match self.plan[value].variant {
            Variant::Over(position) => Some(self.plan.graph[value].operands[position]),
            _ => None,
        };
        let is_alike = |&value: &Value| {
            self.ty(value).shape == self.ty(at).shape
                && self.tiles(value) == self.tiles(at)
                && !self.plan.graph[value].op.is_source()
        };
        let first =
            std::iter::successors(Some(at), written).take_while(is_alike).last().unwrap_or(at);
        let tiles = self.tiles(at);
        if !self.grids.contains_key(&first) {
            let meaning = &self.meanings[first];
            let operands = meaning.operands.iter().filter(|_| meaning.accumulates());
            let worth =
                operands.chain([&meaning.result]).map(|ty| ty.elements() / self.least(ty)).max();
            let grid = Grid::of_work(meaning, worth.unwrap_or(1).clamp(1, tiles.len()));
            let start = self.start(&grid, tiles.len());
            self.grids.insert(first, (grid, start));
        }
        let (grid, start) = self.grids[&first].clone();
        let tiles = round(tiles, start).take(grid.len()).collect();
        (grid, tiles)
    }

    /// A result that its op says nothing about: with an operand that is evenly spread, and else in
    /// boxes of its own.
    pub(super) fn result(&mut self, value: Value) -> Shares {
        let (meaning, operands) = (&self.meanings[value], &self.plan.graph[value].operands);
        let mut positions: Vec<_> =
            (0..operands.len()).filter(|_| !meaning.accumulates()).collect();
        positions.sort_by_key(|&position| self.plan.kind(operands[position]) != StorageKind::Arena);
        let follow = |position: usize| {
            let overwritten = || meaning.overwrites(position).then_some(Unwinding::Same);
            match meaning.unwinding(position).or_else(overwritten)? {
                Unwinding::Same => Some(self.shares_of(operands[position])),
                Unwinding::Selects(view) => {
                    Some(pulled(&self.shares_of(operands[position]), &view))
                }
                Unwinding::Fills(_) => None,
            }
        };
        let suits = |shares: &Shares| {
            self.is_within(value, shares)
                && self.is_even(&meaning.result, self.tiles(value).len(), shares)
        };
        if let Some(shares) = positions.into_iter().filter_map(follow).find(suits) {
            return shares;
        }
        let (grid, tiles) = self.work(value);
        boxes(&grid, &View::dense(&self.ty(value).shape), tiles.into_iter())
    }

    /// The layout that the op `at` gives its result, or one of its operands.
    pub(super) fn arranged(
        &mut self,
        at: Value,
        operand: Option<usize>,
        asked: &Arrangement,
    ) -> Result<Shares, String> {
        let operands = &self.plan.graph[at].operands;
        let ty = self.ty(operand.map_or(at, |operand| operands[operand]));
        match (&asked.pattern, operand) {
            (Pattern::Readers, Some(operand)) => Ok(self.beside_readers(at, operand)),
            (Pattern::Readers, None) => Ok(self.result(at)),
            (Pattern::Like(other), _) => Ok(self.like(ty, operands[*other])),
            _ => self.divided(ty, self.tiles(at), asked),
        }
    }

    fn divided(
        &mut self,
        ty: &Type,
        tiles: Range<usize>,
        asked: &Arrangement,
    ) -> Result<Shares, String> {
        let stored = asked
            .changer
            .as_ref()
            .map_or_else(|| View::dense(&ty.shape), |changer| changer.stored.clone());
        let positions = match &asked.pattern {
            Pattern::Grains(grain) => {
                linear::dealt(linear::filled(ty.elements(), tiles.len(), *grain), tiles)
            }
            Pattern::Tiles(listed) => {
                if let Some(tile) = listed.iter().find(|&&tile| tile >= tiles.len()) {
                    return Err(format!(
                        "it asks for tile {tile}, but may use only {}",
                        tuck_ir::counted(tiles.len(), "tile")
                    ));
                }
                let (each, mut end) = (ty.elements() / listed.len(), 0);
                let together = || listed.chunk_by(|a, b| a == b);
                let runs = together().map(|same| {
                    end += each * same.len();
                    end - each * same.len()..end
                });
                linear::dealt(runs.collect(), together().map(|same| tiles.start + same[0]))
            }
            Pattern::Boxes(axes) => {
                let parts = (ty.elements() / self.least(ty)).clamp(1, tiles.len());
                let grid = Grid::even(&stored.shape(), parts, |axis| axes.contains(&axis));
                let start = self.start(&grid, tiles.len());
                boxes(&grid, &View::dense(&stored.shape()), round(tiles, start))
            }
            Pattern::Readers | Pattern::Like(_) => return Err("it follows no operand".into()),
        };
        let mut shares = pushed(&positions, &stored);
        let (multiple, mut loads) =
            (asked.changer.as_ref().map_or(1, |changer| changer.multiple), loads(&shares));
        for share in shares.iter_mut().rev() {
            share.padding =
                loads.remove(&share.tile).map_or(0, |load| load.next_multiple_of(multiple) - load);
        }
        Ok(shares)
    }

    /// Each element with its match in `other`. Broadcast tensors take turns at its rows, or one
    /// tile would hold them all.
    fn like(&mut self, ty: &Type, other: Value) -> Shares {
        let (shares, whole) = (self.shares_of(other), &self.ty(other).shape);
        if ty.elements() == self.ty(other).elements() {
            return shares;
        }
        self.turn += 1;
        let repeated = View::dense(&ty.shape).expanded(whole);
        let row = |&(extent, stride): &(usize, isize)| match stride {
            0 => self.turn % extent..self.turn % extent + 1,
            _ => 0..extent,
        };
        pulled(
            &shares,
            &View::dense(whole).region(&Region(repeated.axes().iter().map(row).collect())),
        )
    }

    /// Each region of an operand is divided among the tiles that read it, unless those are too few.
    fn beside_readers(&mut self, at: Value, operand: usize) -> Shares {
        let (ty, (grid, tiles)) = (self.ty(self.plan.graph[at].operands[operand]), self.work(at));
        let (map, whole, mut shares) =
            (self.meanings[at].local_index_map(), View::dense(&ty.shape), Vec::new());
        self.turn += 1;
        for (region, readers) in grid.readers(&map, operand, &ty.shape) {
            let part = whole.region(&region);
            let grid = Grid::even(
                &part.shape(),
                (part.elements() / self.least(ty)).clamp(1, readers.len()),
                |_| true,
            );
            let turns = round(0..readers.len(), self.turn * grid.len());
            shares.extend(boxes(&grid, &part, turns.map(|reader| tiles[readers[reader]])));
        }
        let all = self.tiles(at);
        if self.is_even(ty, all.len(), &shares) {
            return shares;
        }
        let grid =
            Grid::even(&ty.shape, (ty.elements() / self.least(ty)).clamp(1, all.len()), |_| true);
        let start = self.start(&grid, all.len());
        boxes(&grid, &whole, round(all, start))
    }
}

fn boxes(grid: &Grid, view: &View, tiles: impl Iterator<Item = usize>) -> Shares {
    grid.regions().zip(tiles).map(|(region, tile)| share(tile, view.region(&region))).collect()
}
