//! The collective balanced reorder: which elements of a tensor each replica's shard holds.
//!
//! Each tile's elements are divided among the replicas, so every shard is spread over the tiles as
//! the whole is, and a collective moves nothing between tiles.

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
pub struct ReplicaSlice(Vec<Segment>);

/// Consecutive slots that hold consecutive elements of one share.
#[derive(Clone, Debug)]
struct Segment {
    slots: Range<usize>,
    share: View,
    /// How many of the share's elements come before.
    skipped: usize,
}

impl Reorder {
    /// The shares of each tile, in the order that they are stored, with how many elements they
    /// hold.
    fn tiles(&self) -> Vec<(Vec<&Share>, usize)> {
        let stored = self.reference.stored();
        let tiles = stored.chunk_by(|a, b| a.0.tile == b.0.tile).map(|own| {
            (
                own.iter().map(|entry| entry.0).collect(),
                own.iter().map(|entry| entry.0.elements.elements()).sum(),
            )
        });
        tiles.filter(|(_, count)| *count > 0).collect()
    }

    /// The layout of a shard: each tile's slots, one tile after another.
    pub fn layout(&self) -> Layout {
        let mut end = 0;
        let share = |(shares, count): (Vec<&Share>, usize)| {
            let width = count.div_ceil(self.grouping.size);
            end += width;
            Share {
                tile: shares[0].tile,
                elements: View::new((end - width) as isize, [(width, 1)]),
                padding: 0,
            }
        };
        Layout::new(self.tiles().into_iter().map(share).collect())
    }

    /// The length of a shard, with its padding.
    pub fn slots(&self) -> usize {
        self.layout().shares().iter().map(Share::slots).sum()
    }

    /// The shard of the replica at this position in its group.
    pub fn slice(&self, position: usize) -> ReplicaSlice {
        let (mut segments, mut first_slot) = (Vec::new(), 0);
        for (shares, count) in self.tiles() {
            let width = count.div_ceil(self.grouping.size);
            let parts = count.div_ceil(width);
            let edge = |part: usize| part.min(parts) * count / parts;
            let (own, mut before) = (edge(position)..edge(position + 1), 0);
            for Share { elements, .. } in shares {
                let (start, end) =
                    (own.start.max(before), own.end.min(before + elements.elements()));
                if start < end {
                    let slots = first_slot + start - own.start..first_slot + end - own.start;
                    segments.push(Segment {
                        slots,
                        share: elements.coalesced(),
                        skipped: start - before,
                    });
                }
                before += elements.elements();
            }
            first_slot += width;
        }
        ReplicaSlice(segments)
    }
}

impl ReplicaSlice {
    /// Visits each run among `slots` that is consecutive in the whole too, with its first row-major
    /// position there.
    pub fn runs(&self, slots: Range<usize>, mut visit: impl FnMut(Range<usize>, usize)) {
        let nearby = &self.0[self.0.partition_point(|segment| segment.slots.end <= slots.start)..];
        for Segment { slots: own, share, skipped } in
            nearby.iter().take_while(|segment| segment.slots.start < slots.end)
        {
            let row = share.axes().last().filter(|axis| axis.1 == 1).map_or(1, |axis| axis.0);
            let (mut slot, end) = (own.start.max(slots.start), own.end.min(slots.end));
            while slot < end {
                let index = skipped + slot - own.start;
                let digit = |(at, rest): (isize, usize), &(extent, stride): &(usize, isize)| {
                    (at + (rest % extent) as isize * stride, rest / extent)
                };
                let (element, _) = share.axes().iter().rev().fold((share.offset(), index), digit);
                let length = (row - index % row).min(end - slot);
                visit(slot..slot + length, element as usize);
                slot += length;
            }
        }
    }
}
