//! The collective balanced reorder: which elements of a tensor each replica's shard holds.
//!
//! Each tile's elements are divided among the replicas, so every shard is spread over the tiles as
//! the whole is, and a collective moves nothing between tiles.
//!
//! Say that a whole has 5 elements on tile 0 and 4 on tile 1, and that two replicas share it. A
//! shard then has 3 slots on tile 0 and 2 on tile 1. The first replica fills 2 and 2 of them, and
//! the second 3 and 2.

use std::ops::Range;

use tuck_ir::{Layout, Share, View};
use tuck_ops::Grouping;

/// How the shards of one linked group are cut from their wholes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reorder {
    /// The replicas that a whole is divided among.
    pub grouping: Grouping,
    /// The layout of a whole, without padding.
    pub reference: Layout,
}

/// What one replica's shard holds. Its other slots are padding.
#[derive(Clone, Debug, Default)]
pub struct ReplicaSlice {
    /// In the order of their slots.
    runs: Vec<SlotRun>,
}

/// Consecutive slots that hold consecutive elements of one share.
#[derive(Clone, Debug)]
struct SlotRun {
    slots: Range<usize>,
    share: View,
    /// How many of the share's elements come before.
    skipped: usize,
}

/// What a whole has on one tile.
struct WholeOnTile<'a> {
    tile: usize,
    /// In the order that they are stored.
    shares: Vec<&'a Share>,
    elements: usize,
    /// How many slots each replica's shard has on this tile.
    shard_slots: usize,
}

impl Reorder {
    /// The tiles that hold some of a whole, in order.
    fn tiles(&self) -> Vec<WholeOnTile<'_>> {
        let stored: Vec<&Share> =
            self.reference.stored().into_iter().map(|(share, _)| share).collect();
        let mut tiles = Vec::new();
        for shares in stored.chunk_by(|a, b| a.tile == b.tile) {
            let elements: usize = shares.iter().map(|share| share.elements.elements()).sum();
            if elements > 0 {
                tiles.push(WholeOnTile {
                    tile: shares[0].tile,
                    shares: shares.to_vec(),
                    elements,
                    shard_slots: elements.div_ceil(self.grouping.size),
                });
            }
        }
        tiles
    }

    /// The layout of a shard: each tile's slots, one tile after another.
    pub fn layout(&self) -> Layout {
        let mut shares = Vec::new();
        let mut first_slot = 0;
        for WholeOnTile { tile, shard_slots, .. } in self.tiles() {
            let elements = View::new(first_slot as isize, [(shard_slots, 1)]);
            shares.push(Share { tile, elements, padding: 0 });
            first_slot += shard_slots;
        }
        Layout::new(shares)
    }

    /// The length of a shard, with its padding.
    pub fn slots(&self) -> usize {
        self.tiles().iter().map(|on_tile| on_tile.shard_slots).sum()
    }

    /// The shard of the replica at this position in its group.
    pub fn slice(&self, position: usize) -> ReplicaSlice {
        let mut runs = Vec::new();
        let mut first_slot = 0;
        for on_tile in self.tiles() {
            // The tile's elements are divided evenly among as few replicas as can hold them.
            let holders = on_tile.elements.div_ceil(on_tile.shard_slots);
            let edge = |replica: usize| replica.min(holders) * on_tile.elements / holders;
            let own = edge(position)..edge(position + 1);

            let mut share_start = 0;
            for Share { elements, .. } in on_tile.shares {
                let share_end = share_start + elements.elements();
                let start = own.start.max(share_start);
                let end = own.end.min(share_end);
                if start < end {
                    runs.push(SlotRun {
                        slots: first_slot + start - own.start..first_slot + end - own.start,
                        share: elements.coalesced(),
                        skipped: start - share_start,
                    });
                }
                share_start = share_end;
            }
            first_slot += on_tile.shard_slots;
        }
        ReplicaSlice { runs }
    }
}

impl ReplicaSlice {
    /// Visits each run among `slots` that is consecutive in the whole too, with its first row-major
    /// position there.
    pub fn runs(&self, slots: Range<usize>, mut visit: impl FnMut(Range<usize>, usize)) {
        let first_nearby = self.runs.partition_point(|run| run.slots.end <= slots.start);
        for run in self.runs[first_nearby..].iter().take_while(|run| run.slots.start < slots.end) {
            // A share's elements are consecutive in the whole only within one of its rows.
            let row_length = match run.share.axes().last() {
                Some(&(extent, 1)) => extent,
                _ => 1,
            };

            let end = run.slots.end.min(slots.end);
            let mut slot = run.slots.start.max(slots.start);
            while slot < end {
                let position = run.skipped + slot - run.slots.start;
                let length = (row_length - position % row_length).min(end - slot);
                visit(slot..slot + length, element_at(&run.share, position));
                slot += length;
            }
        }
    }
}

/// The element that a view has at a row-major position.
fn element_at(view: &View, mut position: usize) -> usize {
    let mut element = view.offset();
    for &(extent, stride) in view.axes().iter().rev() {
        element += (position % extent) as isize * stride;
        position /= extent;
    }
    element as usize
}
