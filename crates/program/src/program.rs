//! The Program: steps over buffers, each with its place in the arena.

use std::ops::Range;

use tuck_ir::{OpKind, Plan, Region, Value};

/// Where a buffer's elements lie. Views, which take a value to its buffer, know nothing of this.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The buffer's first byte in the arena.
    pub offset: usize,
}

/// Some bytes of a buffer, with a lifetime of their own. Outside it, other buffers may use them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    /// The bytes, counted from the start of the buffer.
    pub bytes: Range<usize>,
    /// The first step that touches them, or nothing if they are filled before the run.
    pub first: Option<Value>,
    /// The last step that touches them, or nothing if they must outlast the run.
    pub last: Option<Value>,
}

/// A buffer of the arena.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Buffer {
    /// The value that it is named after.
    pub owner: Value,
    /// Its place.
    pub layout: Layout,
    /// Its members, in rising order. A plain buffer has one, and an empty one none. Where calls take turns at a
    /// buffer, the same bytes are in several.
    pub members: Vec<Member>,
}

impl Buffer {
    /// The bytes from its start to the end of its last member.
    pub fn bytes(&self) -> usize {
        self.members.last().map_or(0, |member| member.bytes.end)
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
}

impl Program {
    /// The steps, in the order that they run.
    pub fn steps(&self) -> impl Iterator<Item = Step> + '_ {
        self.plan.graph.iter().filter(|(value, _)| self.plan.does_work(*value)).map(|(value, node)| {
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
        self.buffers.binary_search_by_key(&owner, |buffer| buffer.owner).ok().map(|index| &self.buffers[index])
    }

    /// The arena byte at which a value's index zero lies, unless the value lies outside the arena.
    pub fn address(&self, value: Value) -> Option<usize> {
        let within = self.plan[value].view.offset() * self.plan.graph[value].ty.dtype.bytes() as isize;
        self.buffer_of(value)?.layout.offset.checked_add_signed(within)
    }

    /// The positions of the nodes at which a member is alive.
    pub fn lifetime(&self, member: &Member) -> Range<usize> {
        member.first.map_or(0, Value::index)..member.last.map_or(self.plan.graph.nodes.len(), |last| last.index() + 1)
    }

    /// The bytes that are alive at each node.
    pub fn live_bytes(&self) -> Vec<usize> {
        let mut changes = vec![0isize; self.plan.graph.nodes.len() + 1];
        for member in self.buffers.iter().flat_map(|buffer| &buffer.members) {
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

    /// The size of the arena.
    pub fn arena_bytes(&self) -> usize {
        self.buffers.iter().map(|buffer| buffer.layout.offset + buffer.bytes()).max().unwrap_or(0)
    }
}
