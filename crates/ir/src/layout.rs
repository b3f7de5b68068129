//! Layouts: the map from a buffer's elements to tiles.
//!
//! A buffer is divided into **shares**, each of which lies on one tile. The shares of a tile are
//! stored one after another, and a **slot** is the place of one element among them. Views, which
//! take a value to its buffer, know nothing of any of this.

use std::fmt;

use smallvec::SmallVec;

use crate::{Overlap, View};

/// The two sets that a device's tiles are divided into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum TileSet {
    /// The tiles that do arithmetic.
    #[default]
    Compute,
    /// The tiles that are set aside for transfers.
    Io,
}

/// The tiles that a program asks for a value to lie on, and its op to run on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Placement {
    /// The device, counted from 0.
    pub device: usize,
    /// Which of its tiles.
    pub tiles: TileSet,
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.tiles {
            TileSet::Compute => write!(f, "device {}", self.device),
            TileSet::Io => write!(f, "device {} io", self.device),
        }
    }
}

/// Some elements of a buffer, stored together on one tile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Share {
    /// The tile, counted over all the devices.
    pub tile: usize,
    /// The buffer's elements, which are stored without gaps in this view's row-major order.
    pub elements: View,
    /// The unused slots that follow them.
    pub padding: usize,
}

impl Share {
    /// The slots that it takes on its tile.
    pub fn slots(&self) -> usize {
        self.elements.elements() + self.padding
    }
}

/// Where each element of a buffer is stored. Every element is in exactly one share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    shares: Vec<Share>,
    /// The shares in the order that they are stored: by tile, and then as they were given.
    stored: SmallVec<[StoredShare; 1]>,
    /// The shares by their lowest elements, for finding those that a view may reach.
    by_start: SmallVec<[IndexedShare; 1]>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct StoredShare {
    /// Its position in `shares`.
    share: usize,
    /// Its first slot among those that the buffer has on its tile.
    first_slot: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct IndexedShare {
    /// Its position in `stored`.
    stored: usize,
    /// The furthest end of this share and all those before it. Unlike a share's own end, that never
    /// falls, and so can be searched by bisection.
    furthest_end: isize,
}

impl Layout {
    /// The layout with these shares. Those of one tile are stored one after another, in this order.
    pub fn new(shares: Vec<Share>) -> Self {
        let unplaced = |share| StoredShare { share, first_slot: 0 };
        let mut stored: SmallVec<[_; 1]> = (0..shares.len()).map(unplaced).collect();
        stored.sort_by_key(|entry| shares[entry.share].tile);
        for position in 1..stored.len() {
            let previous = stored[position - 1];
            let share = &shares[previous.share];
            if share.tile == shares[stored[position].share].tile {
                stored[position].first_slot = previous.first_slot.saturating_add(share.slots());
            }
        }

        let span = |position: usize| shares[stored[position].share].elements.span();
        let indexed = |stored| IndexedShare { stored, furthest_end: span(stored).end };
        let mut by_start: SmallVec<[_; 1]> = (0..stored.len()).map(indexed).collect();
        by_start.sort_by_key(|entry| span(entry.stored).start);
        let mut furthest_end = isize::MIN;
        for entry in &mut by_start {
            furthest_end = furthest_end.max(entry.furthest_end);
            entry.furthest_end = furthest_end;
        }
        Self { shares, stored, by_start }
    }

    /// The shares, as they were given.
    pub fn shares(&self) -> &[Share] {
        &self.shares
    }

    /// All of a buffer's elements on one tile, in their own order.
    pub fn whole(tile: usize, elements: usize) -> Self {
        if elements == 0 {
            return Self::default();
        }
        Self::new(vec![Share { tile, elements: View::dense(&[elements]), padding: 0 }])
    }

    /// The tile that holds every element in its own order, if one does. With no elements that is
    /// tile 0.
    pub fn sole_tile(&self) -> Option<usize> {
        match &self.shares[..] {
            [] => Some(0),
            [Share { tile, elements, .. }] if elements.offset() == 0 && elements.is_dense() => {
                Some(*tile)
            }
            _ => None,
        }
    }

    /// The shares by tile and then in order, each with its first slot among those that the buffer
    /// has on that tile.
    pub fn stored(&self) -> Vec<(&Share, usize)> {
        (0..self.stored.len()).map(|position| self.stored_at(position)).collect()
    }

    /// The same, but only the shares whose span may meet a view's. A concat has the shares of all
    /// its parts, so going through them all for each part would be quadratic.
    pub fn stored_near(&self, view: &View) -> Vec<(&Share, usize)> {
        let span = view.span();
        let first = self.by_start.partition_point(|entry| entry.furthest_end <= span.start);
        let starts_before_end = |&position: &usize| {
            let (share, _) = self.stored_at(position);
            share.elements.span().start < span.end
        };
        let positions = self.by_start[first..].iter().map(|entry| entry.stored);
        let mut near: Vec<_> = positions.take_while(starts_before_end).collect();
        near.sort_unstable();
        near.into_iter().map(|position| self.stored_at(position)).collect()
    }

    fn stored_at(&self, position: usize) -> (&Share, usize) {
        let StoredShare { share, first_slot } = self.stored[position];
        (&self.shares[share], first_slot)
    }

    /// Where a view's elements lie, by tile. Each overlap's `other` gives the buffer's slots on its
    /// tile.
    pub fn locate(&self, view: &View) -> Vec<(usize, Overlap)> {
        let mut located = Vec::new();
        for (share, first_slot) in self.stored_near(view) {
            for overlap in view.overlaps(&share.elements) {
                let slots = overlap.other.shifted(first_slot as isize);
                located.push((share.tile, Overlap { other: slots, ..overlap }));
            }
        }
        located
    }
}
