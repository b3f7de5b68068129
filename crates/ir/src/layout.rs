//! Layouts: the map from a buffer's elements to tiles. Views, which take a value to its buffer, know nothing of it.

use std::fmt;

use crate::View;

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

/// Where each element of a buffer is stored. Every element is in exactly one share.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layout {
    /// The shares. Those of one tile are stored one after another, in this order.
    pub shares: Vec<Share>,
}

impl Layout {
    /// All of a buffer's elements on one tile, in their own order.
    pub fn whole(tile: usize, elements: usize) -> Self {
        let share = Share { tile, elements: View::dense(&[elements]), padding: 0 };
        Self { shares: Vec::from_iter((elements > 0).then_some(share)) }
    }
}
