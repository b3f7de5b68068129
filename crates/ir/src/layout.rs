//! Layouts: the map from a buffer's elements to tiles. Views, which take a value to its buffer,
//! know nothing of it.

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
        write!(f, "device {}{}", self.device, if self.tiles == TileSet::Io { " io" } else { "" })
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
    /// The shares' positions, by tile and then in order, each with its first slot on that tile.
    stored: SmallVec<[(usize, usize); 1]>,
    /// Positions in `stored`, by the share's lowest element, each with the furthest end of those so
    /// far.
    rising: SmallVec<[(usize, isize); 1]>,
}

impl Layout {
    /// The layout with these shares. Those of one tile are stored one after another, in this order.
    pub fn new(shares: Vec<Share>) -> Self {
        let mut stored: SmallVec<[_; 1]> = (0..shares.len()).map(|share| (share, 0)).collect();
        stored.sort_by_key(|&(share, _)| shares[share].tile);
        for at in 1..stored.len() {
            let (before, first) = stored[at - 1];
            if shares[before].tile == shares[stored[at].0].tile {
                stored[at].1 = shares[before].slots().saturating_add(first);
            }
        }
        let span = |at: usize| shares[stored[at].0].elements.span();
        let mut rising: SmallVec<[_; 1]> = (0..stored.len()).map(|at| (at, span(at).end)).collect();
        rising.sort_by_key(|&(at, _)| span(at).start);
        for at in 1..rising.len() {
            rising[at].1 = rising[at].1.max(rising[at - 1].1);
        }
        Self { shares, stored, rising }
    }

    /// The shares, as they were given.
    pub fn shares(&self) -> &[Share] {
        &self.shares
    }

    /// All of a buffer's elements on one tile, in their own order.
    pub fn whole(tile: usize, elements: usize) -> Self {
        let share = Share { tile, elements: View::dense(&[elements]), padding: 0 };
        Self::new(Vec::from_iter((elements > 0).then_some(share)))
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
        self.stored.iter().map(|&(share, first)| (&self.shares[share], first)).collect()
    }

    /// The same, but only those that a view may reach. A concat has the shares of all its parts.
    pub fn stored_near(&self, view: &View) -> Vec<(&Share, usize)> {
        let (span, stored) =
            (view.span(), |at: usize| (&self.shares[self.stored[at].0], self.stored[at].1));
        let reaching = &self.rising[self.rising.partition_point(|&(_, end)| end <= span.start)..];
        let nearby = reaching
            .iter()
            .map(|&(at, _)| at)
            .take_while(|&at| stored(at).0.elements.span().start < span.end);
        let mut nearby: Vec<_> = nearby.collect();
        nearby.sort_unstable();
        nearby.into_iter().map(stored).collect()
    }

    /// Where a view's elements lie, by tile. Each overlap's `other` gives the buffer's slots on its
    /// tile.
    pub fn locate(&self, view: &View) -> Vec<(usize, Overlap)> {
        let located = self.stored_near(view).into_iter().flat_map(|(share, first)| {
            let in_slots =
                move |part: Overlap| Overlap { other: part.other.shifted(first as isize), ..part };
            view.overlaps(&share.elements).into_iter().map(move |part| (share.tile, in_slots(part)))
        });
        located.collect()
    }
}
