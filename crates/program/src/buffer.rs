//! The buffers of the arena.
//!
//! A [`Buffer`] has a [`Block`] on each tile that holds some of it, and a block is placed as a
//! whole. Its bytes need not all be alive together: the first part of a concat is written long
//! before the last. So a block is divided into [`Member`]s, each with its own live range.

use std::ops::Range;

use tuck_ir::{Layout, Value};

/// Some bytes of a block, with their live range. Outside that range, other buffers may use them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// The bytes, counted from the start of the block.
    pub bytes: Range<usize>,
    /// The first step that touches them, or nothing if they are filled before the run.
    pub first: Option<Value>,
    /// The last step that touches them, or nothing if they must outlast the run.
    pub last: Option<Value>,
}

/// The bytes that a buffer has on one tile: its shares there, one after another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Block {
    /// The tile, or in a program that has [memories](crate::Program::memories), the memory.
    pub tile: usize,
    /// Its first byte in that tile's arena.
    pub offset: usize,
    /// Its members, in rising order. A plain buffer has one, and an empty one none. Where calls
    /// take turns at a buffer, the same bytes are in several.
    pub members: Vec<Member>,
}

impl Block {
    /// The bytes from its start to the end of its last member.
    pub fn bytes(&self) -> usize {
        self.members.last().map_or(0, |member| member.bytes.end)
    }
}

/// A buffer of the arena.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// The value that it is named after.
    pub owner: Value,
    /// Which tile has each of its elements.
    pub layout: Layout,
    /// Its bytes on each tile that it touches, by tile. An empty buffer has an empty block on tile
    /// 0.
    pub blocks: Vec<Block>,
    /// What the offset of each block must be a multiple of, for the sake of some kernel.
    pub alignment: usize,
}

impl Buffer {
    /// Its bytes over all tiles.
    pub fn bytes(&self) -> usize {
        self.blocks.iter().map(Block::bytes).sum()
    }

    /// The members of all its blocks.
    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.blocks.iter().flat_map(|block| &block.members)
    }

    /// Its block on a tile.
    pub fn block(&self, tile: usize) -> Option<&Block> {
        let position = self.blocks.binary_search_by_key(&tile, |block| block.tile).ok()?;
        Some(&self.blocks[position])
    }

    /// The block that holds every element in its own order, if one does.
    pub fn sole_block(&self) -> Option<&Block> {
        self.block(self.layout.sole_tile()?)
    }
}
