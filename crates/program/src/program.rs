//! The Program: steps over buffers, each with its place on the tiles. A CPU has one tile.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use tuck_ir::{CodeSizes, Layout, OpKind, Plan, Region, StorageKind, Value, View};
use tuck_ops::{Checked, Oracle};

/// Some bytes of a block, with a lifetime of their own. Outside it, other buffers may use them.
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
    /// The tile.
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
        self.blocks
            .binary_search_by_key(&tile, |block| block.tile)
            .ok()
            .map(|index| &self.blocks[index])
    }

    /// The block that holds every element in its own order, if one does.
    pub fn sole_block(&self) -> Option<&Block> {
        self.block(self.layout.sole_tile()?)
    }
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
    /// The nodes in order, and each value's view of its buffer.
    pub plan: Plan,
    /// The buffers of the arena, in the order of their owners. Weights and constants have none.
    pub buffers: Vec<Buffer>,
    /// The layouts of weights and constants, by owner. One that is not here lies in order on tile
    /// 0.
    pub weights: BTreeMap<Value, Layout>,
    /// How each shard is cut from its whole.
    pub reorders: BTreeMap<Value, crate::Reorder>,
    /// How many tiles the machine has, each with an arena of its own.
    pub tiles: usize,
    /// How much room its code takes, and how much there is.
    pub code: CodeSizes,
}

impl Program {
    /// The steps, in the order that they run.
    pub fn steps(&self) -> impl Iterator<Item = Step> + '_ {
        self.plan.graph.iter().filter(|(value, _)| self.plan.does_work(*value)).map(
            |(value, node)| {
                let region = match node.op.kind() {
                    OpKind::Piece(piece) => piece.region.clone(),
                    _ => Region::whole(&node.ty.shape),
                };
                Step { value, region }
            },
        )
    }

    /// The buffer that holds a value, unless the value lies outside the arena.
    pub fn buffer_of(&self, value: Value) -> Option<&Buffer> {
        let owner = self.plan[value].buffer;
        self.buffers
            .binary_search_by_key(&owner, |buffer| buffer.owner)
            .ok()
            .map(|index| &self.buffers[index])
    }

    /// The layout of the buffer that holds a value, in the arena or not.
    pub fn layout_of(&self, value: Value) -> Cow<'_, Layout> {
        let owner = self.plan[value].buffer;
        let given =
            self.buffer_of(value).map(|buffer| &buffer.layout).or_else(|| self.weights.get(&owner));
        given.map_or_else(
            || Cow::Owned(Layout::whole(0, self.plan.graph[owner].ty.elements())),
            Cow::Borrowed,
        )
    }

    /// Where a value lies, by tile, as views of its buffer's slots there.
    pub fn slots(&self, value: Value) -> Vec<(usize, View)> {
        let (layout, view) = (self.layout_of(value), self.plan[value].view.unbroadcast());
        match layout.sole_tile() {
            Some(tile) => vec![(tile, view)],
            None => {
                layout.locate(&view).into_iter().map(|(tile, part)| (tile, part.other)).collect()
            }
        }
    }

    /// Each layout that the program gives, with its buffer's owner.
    pub(crate) fn layouts(&self) -> impl Iterator<Item = (Value, &Layout)> {
        let weights = self.weights.iter().map(|(owner, layout)| (*owner, layout));
        self.buffers.iter().map(|buffer| (buffer.owner, &buffer.layout)).chain(weights)
    }

    /// The byte of its tile's arena at which a value's index zero lies, if its buffer lies in order
    /// on one tile.
    pub fn address(&self, value: Value) -> Option<usize> {
        let within =
            self.plan[value].view.offset() * self.plan.graph[value].ty.dtype.bytes() as isize;
        self.buffer_of(value)?.sole_block()?.offset.checked_add_signed(within)
    }

    /// The positions of the nodes at which a member is alive.
    pub fn lifetime(&self, member: &Member) -> Range<usize> {
        member.first.map_or(0, Value::index)
            ..member.last.map_or(self.plan.graph.nodes.len(), |last| last.index() + 1)
    }

    /// The bytes that are alive at each node, over all tiles.
    pub fn live_bytes(&self) -> Vec<usize> {
        self.profile(self.buffers.iter().flat_map(Buffer::members))
    }

    /// The bytes of these members that are alive at each node.
    pub fn profile<'a>(&self, members: impl Iterator<Item = &'a Member>) -> Vec<usize> {
        let mut changes = vec![0isize; self.plan.graph.nodes.len() + 1];
        for member in members {
            let lifetime = self.lifetime(member);
            changes[lifetime.start] += member.bytes.len() as isize;
            changes[lifetime.end] -= member.bytes.len() as isize;
        }
        changes.pop();
        let accumulate = |live: &mut isize, change: isize| {
            *live += change;
            Some(*live as usize)
        };
        changes.into_iter().scan(0, accumulate).collect()
    }

    /// The first node at which the most is alive, a step if there is one, and how much that is.
    pub fn peak(&self) -> Option<(Value, usize)> {
        let nodes = self.plan.graph.values().zip(self.live_bytes());
        nodes.rev().max_by_key(|&(value, live)| (live, self.plan.does_work(value)))
    }

    /// The size of the arena, over all tiles.
    pub fn arena_bytes(&self) -> usize {
        self.tile_bytes().into_iter().fold(0, usize::saturating_add)
    }

    /// The size of each tile's arena.
    pub fn tile_bytes(&self) -> Vec<usize> {
        let mut sizes = vec![0; self.tiles];
        for block in self.buffers.iter().flat_map(|buffer| &buffer.blocks) {
            if let Some(size) = sizes.get_mut(block.tile) {
                *size = (block.offset + block.bytes()).max(*size);
            }
        }
        sizes
    }

    /// For each tile, the weights and constants that stay on it, with their bytes there.
    ///
    /// A derived weight counts in place of its sources, and one that only transfers reach doesn't
    /// count.
    pub fn tile_weights(&self, oracle: &dyn Oracle) -> Checked<Vec<BTreeMap<Value, usize>>> {
        let (plan, mut owners) = (&self.plan, BTreeSet::new());
        for Step { value, .. } in self.steps() {
            let meaning = oracle.meaning(&plan.graph, value)?;
            let written = (plan.is_update(value) && !meaning.spills()).then_some(&value);
            let operands = plan.graph[value]
                .operands
                .iter()
                .skip(usize::from(meaning.fetches(0)))
                .chain(written);
            owners.extend(
                operands
                    .filter(|&&operand| plan.kind(operand) != StorageKind::Arena)
                    .map(|&operand| plan[operand].buffer),
            );
        }
        let mut tiles = vec![BTreeMap::new(); self.tiles];
        for owner in owners {
            for share in self.layout_of(owner).shares() {
                if let Some(weights) = tiles.get_mut(share.tile) {
                    *weights.entry(owner).or_default() +=
                        share.slots() * plan.graph[owner].ty.dtype.bytes();
                }
            }
        }
        Ok(tiles)
    }
}
