//! The Program: steps over buffers, each with its place on the tiles. A CPU has one tile.
//!
//! Each tile has an arena. A machine of one tile may instead have several memories, each with an
//! arena. Those are numbered as tiles are, so a block, a layout, the checker and the packer need
//! know only which arena some bytes are in.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use tuck_ir::{CodeSizes, Layout, Memory, OpKind, Plan, Region, Value, View};

use crate::buffer::{Buffer, Member};
use crate::reorder::Reorder;

/// The part of a value that lies on one tile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TileSlots {
    /// The tile.
    pub tile: usize,
    /// Its elements, as a view of the slots that its buffer has on that tile.
    pub slots: View,
}

/// A node that does work when the program runs.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// The node.
    pub value: Value,
    /// The region of its op's result that it computes: all of it, unless the node is a piece.
    pub region: Region,
}

/// A plan whose buffers have their places.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Program {
    /// The nodes in order, and each value's view of its buffer. Lowering and packing often
    /// leave it as it is, and then share it.
    pub plan: Arc<Plan>,
    /// The buffers of the arena, in the order of their owners. Weights and constants have none.
    pub buffers: Vec<Buffer>,
    /// The layouts of weights and constants, by owner. One that is not here lies in order on tile
    /// 0.
    pub weights: BTreeMap<Value, Layout>,
    /// How each shard is cut from its whole.
    pub reorders: BTreeMap<Value, Reorder>,
    /// How many tiles the machine has, each with an arena of its own.
    pub tiles: usize,
    /// The memories of a machine that names them, and then the caller's own buffers. If there are
    /// any, there is one tile, and the `tile` of a block or a share is a position in this list.
    pub memories: Vec<Memory>,
    /// How much room its code takes, and how much there is.
    pub code: CodeSizes,
}

impl Program {
    /// The steps, in the order that they run.
    pub fn steps(&self) -> impl Iterator<Item = Step> + '_ {
        let working = self.plan.graph.iter().filter(|&(value, _)| self.plan.does_work(value));
        working.map(|(value, node)| {
            let region = match node.op.kind() {
                OpKind::Piece(piece) => piece.region.clone(),
                _ => Region::whole(&node.ty.shape),
            };
            Step { value, region }
        })
    }

    /// The buffer that holds a value, unless the value lies outside the arena.
    pub fn buffer_of(&self, value: Value) -> Option<&Buffer> {
        let owner = self.plan[value].buffer;
        let position = self.buffers.binary_search_by_key(&owner, |buffer| buffer.owner).ok()?;
        Some(&self.buffers[position])
    }

    /// How many arenas there are: one for each tile, or for each memory.
    pub fn arena_count(&self) -> usize {
        self.tiles.max(self.memories.len())
    }

    /// What reports call an arena: `arena` if it is the only one, or else `tile 3` or `sram`.
    pub fn arena_name(&self, arena: usize) -> String {
        match self.memories.get(arena) {
            Some(memory) => memory.name.to_string(),
            None if self.tiles > 1 => format!("tile {arena}"),
            None => Memory::ARENA.into(),
        }
    }

    /// The arena that has all of a value's buffer, if one does.
    pub fn arena_of(&self, value: Value) -> Option<usize> {
        match &self.buffer_of(value)?.blocks[..] {
            [only] => Some(only.tile),
            _ => None,
        }
    }

    /// Whether an arena is a buffer of the caller's.
    pub fn is_callers(&self, arena: usize) -> bool {
        self.memories.get(arena).is_some_and(|memory| memory.is_callers)
    }

    /// The layout of the buffer that holds a value, in the arena or not.
    pub fn layout_of(&self, value: Value) -> Cow<'_, Layout> {
        if let Some(buffer) = self.buffer_of(value) {
            return Cow::Borrowed(&buffer.layout);
        }
        let owner = self.plan[value].buffer;
        match self.weights.get(&owner) {
            Some(layout) => Cow::Borrowed(layout),
            None => Cow::Owned(Layout::whole(0, self.plan.graph[owner].ty.elements())),
        }
    }

    /// Where a value lies, in the order of the tiles.
    pub fn slots(&self, value: Value) -> Vec<TileSlots> {
        let layout = self.layout_of(value);
        let view = self.plan[value].view.unbroadcast();
        if let Some(tile) = layout.sole_tile() {
            return vec![TileSlots { tile, slots: view }];
        }
        let parts = layout.locate(&view).into_iter();
        parts.map(|(tile, part)| TileSlots { tile, slots: part.other }).collect()
    }

    /// Each layout that the program gives, with its buffer's owner.
    pub(crate) fn layouts(&self) -> impl Iterator<Item = (Value, &Layout)> {
        let of_arena = self.buffers.iter().map(|buffer| (buffer.owner, &buffer.layout));
        let of_weights = self.weights.iter().map(|(&owner, layout)| (owner, layout));
        of_arena.chain(of_weights)
    }

    /// The byte of its tile's arena at which a value's index zero lies, if its buffer lies in order
    /// on one tile.
    pub fn address(&self, value: Value) -> Option<usize> {
        let block = self.buffer_of(value)?.sole_block()?;
        let width = self.plan.graph[value].ty.dtype.bytes() as isize;
        block.offset.checked_add_signed(self.plan[value].view.offset() * width)
    }

    /// The positions of the nodes at which a member is alive.
    pub fn lifetime(&self, member: &Member) -> Range<usize> {
        let start = member.first.map_or(0, Value::index);
        let end = member.last.map_or(self.plan.graph.nodes.len(), |last| last.index() + 1);
        start..end
    }
}
