//! Which values lie in the same bytes of the arena.

use std::collections::BTreeMap;
use std::ops::Range;

use tuck_ir::Value;
use tuck_program::{Program, TileSlots};

use super::intervals::{IntervalTree, Ranged};

/// The bytes of one tile's arena from a value's lowest element there to its highest.
pub(crate) struct TileRange {
    pub(crate) tile: usize,
    pub(crate) bytes: Range<usize>,
}

/// Where a value lies on each tile that it touches. It has no range if it is outside the arena.
pub(crate) fn tile_ranges(program: &Program, value: Value) -> Vec<TileRange> {
    let Some(buffer) = program.buffer_of(value) else { return Vec::new() };
    let element_bytes = program.plan.graph[value].ty.dtype.bytes() as isize;

    // A value may have several views on one tile.
    let mut hulls = BTreeMap::<usize, Range<isize>>::new();
    for TileSlots { tile, slots: view } in program.slots(value) {
        let span = view.span();
        let hull = hulls.entry(tile).or_insert(span.clone());
        *hull = hull.start.min(span.start)..hull.end.max(span.end);
    }

    let in_bytes = |(tile, slots): (usize, Range<isize>)| {
        let block = buffer.block(tile)?;
        let address = |slot: isize| block.offset.checked_add_signed(slot * element_bytes);
        Some(TileRange { tile, bytes: address(slots.start)?..address(slots.end)? })
    };
    hulls.into_iter().filter_map(in_bytes).collect()
}

/// A few of some values, which may be too many to list.
#[derive(Default)]
pub(super) struct SomeValues {
    /// In the order that they are made.
    pub(super) first: Vec<Value>,
    /// How many there are in all.
    pub(super) count: usize,
}

impl SomeValues {
    fn new(first: impl Iterator<Item = Value>, count: usize) -> Self {
        let mut first: Vec<_> = first.collect();
        first.sort_unstable();
        Self { first, count }
    }
}

/// The other values that lie in the bytes of one value.
#[derive(Default)]
pub(super) struct Overlaps {
    /// Its views, and the values that it is written over or that are written over it.
    pub(super) same_buffer: SomeValues,
    /// Values that the packer put at the same addresses, since their live ranges are apart.
    pub(super) other_buffers: SomeValues,
}

/// The values of one tile's arena, by address.
pub(super) struct AddressIndex {
    values: IntervalTree<Value>,
    /// The values of each buffer, under its owner.
    by_buffer: BTreeMap<Value, IntervalTree<Value>>,
    /// Each buffer's owner, over all of the buffer's bytes.
    buffers: IntervalTree<Value>,
}

impl AddressIndex {
    /// An index for each tile.
    pub(super) fn of_tiles(program: &Program) -> Vec<Self> {
        let mut tiles = vec![Vec::new(); program.arena_count()];
        for value in program.plan.graph.values() {
            for TileRange { tile, bytes } in tile_ranges(program, value) {
                tiles[tile].push(Ranged { range: bytes, item: value });
            }
        }
        tiles.into_iter().map(|values| Self::new(program, values)).collect()
    }

    fn new(program: &Program, values: Vec<Ranged<Value>>) -> Self {
        let mut grouped = BTreeMap::<Value, Vec<_>>::new();
        for value in &values {
            grouped.entry(program.plan[value.item].buffer).or_default().push(value.clone());
        }

        let mut by_buffer = BTreeMap::new();
        let mut buffers = Vec::new();
        for (owner, contents) in grouped {
            let contents = IntervalTree::new(contents);
            buffers.push(Ranged { range: contents.hull(), item: owner });
            by_buffer.insert(owner, contents);
        }
        Self { values: IntervalTree::new(values), by_buffer, buffers: IntervalTree::new(buffers) }
    }

    /// What else lies in the `bytes` that `value` has in the buffer of `owner`. It counts all, but
    /// finds at most `limit` of each kind.
    pub(super) fn overlaps(
        &self,
        value: Value,
        owner: Value,
        bytes: &Range<usize>,
        limit: usize,
    ) -> Overlaps {
        if bytes.is_empty() {
            return Overlaps::default();
        }
        let own_buffer = &self.by_buffer[&owner];
        let own_count = own_buffer.count(bytes);
        let aliases = own_buffer.overlapping(bytes).copied().filter(|&other| other != value);

        // Going buffer by buffer passes over all of the value's own aliases at once.
        let other_buffers = self.buffers.overlapping(bytes).filter(|&&other| other != owner);
        let others = other_buffers.flat_map(|other| self.by_buffer[other].overlapping(bytes));
        let other_count = self.values.count(bytes) - own_count;

        Overlaps {
            same_buffer: SomeValues::new(aliases.take(limit), own_count - 1),
            other_buffers: SomeValues::new(others.copied().take(limit), other_count),
        }
    }
}
