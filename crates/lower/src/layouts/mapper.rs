//! The layouts so far, while a plan's values are being mapped to tiles.
//!
//! Layouts are asked for and given by value, but kept by buffer. So a view, or a result that is
//! written in place, has its layout as soon as its buffer does.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_config::Target;
use tuck_ir::{Layout, Name, Placement, Plan, Share, Type, Value, ValueMap, View};
use tuck_ops::Meaning;

use super::grid::Grid;
use super::shares::{Shares, pull_back, push_forward};
use super::table::Layouts;
use super::unclaimed::Unclaimed;
use crate::ranges::hull;
use crate::shards::Shards;

/// A buffer, as far as it is laid out.
struct PartialLayout {
    shares: Shares,
    unclaimed: Unclaimed,
    /// A concat may have thousands of parts. With these, each looks only at the shares near it.
    batches: Vec<ShareBatch>,
}

/// Shares that were added to a buffer together.
struct ShareBatch {
    /// Their positions among the buffer's shares.
    positions: Range<usize>,
    /// From their lowest element to their highest.
    span: Range<isize>,
}

impl PartialLayout {
    fn empty(elements: usize) -> Self {
        Self { shares: Vec::new(), unclaimed: Unclaimed::all(elements), batches: Vec::new() }
    }

    fn add(&mut self, shares: &[Share]) {
        let spans = shares.iter().map(|share| share.elements.span());
        let Some(span) = spans.reduce(hull) else { return };
        let first = self.shares.len();
        self.shares.extend_from_slice(shares);
        self.batches.push(ShareBatch { positions: first..self.shares.len(), span });
    }

    fn shares_of(&self, view: &View) -> Shares {
        let span = view.span();
        let mut shares = Vec::new();
        for batch in &self.batches {
            if batch.span.start < span.end && span.start < batch.span.end {
                shares.extend(pull_back(&self.shares[batch.positions.clone()], view));
            }
        }
        shares
    }
}

/// The boxes of a step's result, on consecutive tiles.
#[derive(Clone)]
pub(super) struct WorkGrid {
    pub(super) grid: Grid,
    /// How many of the step's tiles come before that of the first box.
    pub(super) skipped_tiles: usize,
}

/// The state of laying a plan out. `patterns` and `sharding` add the methods that make layouts.
pub(super) struct Mapper<'a> {
    pub(super) plan: &'a Plan,
    pub(super) meanings: ValueMap<Arc<Meaning>>,
    pub(super) target: &'a Target,
    pub(super) shards: &'a mut Shards,
    /// By owner.
    buffers: FxHashMap<Value, PartialLayout>,
    /// For each buffer of shards, the layout of all its slots. `buffers` has only those that the
    /// shard's type shows so far.
    pub(super) shard_layouts: FxHashMap<Value, Layout>,
    /// For each set of tiles, how far along it the next linear layout starts.
    pub(super) linear_cursors: FxHashMap<Option<Placement>, usize>,
    /// Counts up as other patterns use a few tiles each, so that they don't all use the first few.
    pub(super) rotation: usize,
    /// Kept so that a step's operands and its result are laid out for the same division of work.
    pub(super) work_grids: FxHashMap<Value, WorkGrid>,
}

impl<'a> Mapper<'a> {
    /// Nothing has a layout yet.
    pub(super) fn new(
        plan: &'a Plan,
        meanings: ValueMap<Arc<Meaning>>,
        target: &'a Target,
        shards: &'a mut Shards,
    ) -> Self {
        let lengths = plan.buffer_lengths();
        let mut buffers = FxHashMap::default();
        for (value, node) in plan.graph.iter() {
            if plan[value].buffer == value {
                // A buffer with padding is longer than the value that it is named after.
                let length = lengths[value].max(node.ty.elements());
                buffers.insert(value, PartialLayout::empty(length));
            }
        }
        Self {
            plan,
            meanings,
            target,
            shards,
            buffers,
            shard_layouts: FxHashMap::default(),
            linear_cursors: FxHashMap::default(),
            rotation: 0,
            work_grids: FxHashMap::default(),
        }
    }

    /// Makes [`Mapper::shares_of`] answer from layouts that were chosen earlier.
    pub(super) fn start_from(&mut self, layouts: &Layouts) {
        for (&owner, buffer) in &mut self.buffers {
            if let Some(layout) = layouts.of_buffer(owner) {
                buffer.add(layout.shares());
            }
        }
    }

    pub(super) fn finish(mut self) -> Layouts {
        let mut layouts = Layouts::default();
        for (owner, buffer) in self.buffers {
            let of_shard = self.shard_layouts.remove(&owner);
            layouts.insert(owner, of_shard.unwrap_or_else(|| Layout::new(buffer.shares)));
        }
        layouts
    }

    pub(super) fn name(&self, value: Value) -> &'a Name {
        &self.plan.graph[value].name
    }

    pub(super) fn ty(&self, value: Value) -> &'a Type {
        &self.plan.graph[value].ty
    }

    /// The tiles that a value's placement lets it use.
    pub(super) fn allowed_tiles(&self, value: Value) -> Range<usize> {
        self.target.tiles_of(self.plan.graph[value].origin.placement)
    }

    pub(super) fn respects_placement(&self, value: Value, shares: &[Share]) -> bool {
        let tiles = self.allowed_tiles(value);
        shares.iter().all(|share| tiles.contains(&share.tile))
    }

    pub(super) fn has_unplaced_elements(&self, value: Value) -> bool {
        let storage = &self.plan[value];
        let buffer = self.buffers.get(&storage.buffer);
        buffer.is_some_and(|buffer| buffer.unclaimed.count_in(&storage.view) > 0)
    }

    /// Where a value lies, as far as that is decided.
    pub(super) fn shares_of(&self, value: Value) -> Shares {
        let storage = &self.plan[value];
        match self.buffers.get(&storage.buffer) {
            Some(buffer) => buffer.shares_of(&storage.view),
            None => Vec::new(),
        }
    }

    /// Lays a value out in these shares. An element that has a tile already keeps it.
    pub(super) fn place(&mut self, value: Value, shares: &[Share]) {
        let storage = &self.plan[value];
        // No step can write a view that repeats. The checker will refuse it.
        if storage.view.repeats() {
            return;
        }
        let Some(buffer) = self.buffers.get_mut(&storage.buffer) else { return };

        let in_buffer = push_forward(shares, &storage.view);
        let claimed = buffer.unclaimed.claim(std::slice::from_ref(&storage.view), in_buffer);
        buffer.add(&claimed);
    }
}
