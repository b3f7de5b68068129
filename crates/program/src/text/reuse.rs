//! Finding the block whose bytes each block reuses.
//!
//! A program gives a block's offset from that one, and not from the start of the arena. When an
//! edit moves a long-lived buffer, all that are packed around it move too, but keep their distances
//! from each other. So their lines stay as they are.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::Value;

use crate::Buffer;

/// A block's offset, as a distance from the start of another block on its tile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Reuse {
    /// The owner of that other block.
    pub(super) of: Value,
    pub(super) distance: usize,
}

/// A block, known by its tile and its buffer's owner.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct BlockKey {
    pub(super) tile: usize,
    pub(super) owner: Value,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct BlockStart {
    tile: usize,
    byte: usize,
    owner: Value,
}

/// For each block, the nearest one before it that has its first byte, if any has.
pub(super) fn reuses(buffers: &[Buffer]) -> FxHashMap<BlockKey, Reuse> {
    let mut reuses = FxHashMap::default();
    // Going backwards, these are the later blocks for which none has been found yet.
    let mut unmatched: BTreeSet<BlockStart> = BTreeSet::new();
    for &Buffer { owner, ref blocks, .. } in buffers.iter().rev() {
        for block in blocks.iter().filter(|block| !block.members.is_empty()) {
            let tile = block.tile;
            let first_at = |byte| BlockStart { tile, byte, owner: Value::at(0) };
            let bytes = first_at(block.offset)..first_at(block.offset + block.bytes());

            let within: Vec<BlockStart> = unmatched.range(bytes).copied().collect();
            for later in within {
                unmatched.remove(&later);
                let reuse = Reuse { of: owner, distance: later.byte - block.offset };
                reuses.insert(BlockKey { tile, owner: later.owner }, reuse);
            }
            unmatched.insert(BlockStart { tile, byte: block.offset, owner });
        }
    }
    reuses
}
