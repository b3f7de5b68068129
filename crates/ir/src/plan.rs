//! The Plan: a graph with its variants chosen, in the order that it runs.
//!
//! Each value is a view of a **buffer**, which is known by one of the values in it, its owner. With
//! `y = relu(x) over x`, both values are the same view of the buffer `x`. A plan says nothing of
//! addresses: those come with lowering and packing.

use std::ops::{Index, Range};

use crate::{Edited, EditedPlan, Frame, Graph, Node, Operands, Sweep, Value, ValueMap, View};

/// A constant of up to this size is a part of the code that reads it.
const IMMEDIATE_BYTES: usize = 64;

/// How a node comes by the storage of its result.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Variant {
    /// It writes elements that no operand uses.
    #[default]
    Fresh,
    /// It does nothing: the result is a view of its only operand.
    View,
    /// It writes over this operand.
    Over(usize),
    /// It has a buffer of its own, which may lie over most of an operand. It works in bands, and
    /// writes each behind where it reads.
    Overlaps {
        /// The operand's position.
        operand: usize,
        /// The fewest bytes by which the result must start before the operand, or end after it.
        lead: usize,
        /// The bands, and their order.
        sweep: Sweep,
    },
    /// These operands, in rising order, were written straight into the result. It fills in the
    /// rest.
    Holds(Vec<usize>),
    /// It is a weight derived from others, computed once, outside the arena.
    Lazy,
    /// It is a copy that is skipped, since no op reads its elements before one writes over them.
    /// The [scratch](Plan::scratch) of a step is never set either.
    Unset,
}

impl Variant {
    /// The position of the operand whose storage is shared, or of the first of them.
    pub fn operand(&self) -> usize {
        match self {
            Self::Over(position) | Self::Overlaps { operand: position, .. } => *position,
            Self::Holds(held) => held[0],
            Self::Fresh | Self::View | Self::Lazy | Self::Unset => 0,
        }
    }

    /// The one of a node's `operands` that it views or writes over.
    pub fn followed_operand(&self, operands: &[Value]) -> Option<Value> {
        match self {
            Self::View | Self::Over(_) => operands.get(self.operand()).copied(),
            Self::Fresh | Self::Overlaps { .. } | Self::Holds(_) | Self::Lazy | Self::Unset => None,
        }
    }

    /// The view, at offset 0, that a result of this shape most often has. A write in place has the
    /// strides of the `operand` that it follows, and anything else is row-major.
    pub fn usual_view(&self, operand: &View, shape: &[usize]) -> View {
        match self {
            Self::Over(_) if operand.has_shape(shape) => operand.shifted(-operand.offset()),
            _ => View::dense(shape),
        }
    }

    /// The bands that the step must run in, if its result does lie over some of an operand.
    pub fn ordered_sweep(&self) -> Option<Sweep> {
        match self {
            Self::Overlaps { sweep, .. } if sweep.is_ordered() => Some(*sweep),
            _ => None,
        }
    }

    /// Whether this operand already lies in its place in the result.
    pub fn holds(&self, operand: usize) -> bool {
        matches!(self, Self::Holds(held) if held.binary_search(&operand).is_ok())
    }
}

/// The kind of memory that a value lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StorageKind {
    /// The arena, whose bytes the values of one run share.
    Arena,
    /// Memory that lasts from run to run. It holds weights and constants, and what is derived from
    /// them once. Only an update writes it.
    Weights,
    /// Remote memory, which holds what is spilled, and the inputs that come by rows. Only transfers reach it.
    Remote,
}

/// Where a value lives, and what that asks of the order.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    /// The node's variant.
    pub variant: Variant,
    /// The buffer, known by the value that it is named after.
    pub buffer: Value,
    /// The value's elements in that buffer.
    pub view: View,
    /// Nodes that must run before this one, although it doesn't read them.
    pub after: Operands,
    /// In a lowered program, the calls whose code this node is a part of, outermost first.
    pub within: Vec<Frame>,
    /// In a lowered program, whether this exchange is issued together with the step before it.
    pub is_merged: bool,
    /// Whether the buffer that this value owns lies in remote memory. To learn where any value
    /// lies, ask [`Plan::kind`].
    pub is_remote: bool,
}

impl Storage {
    /// A row-major buffer of the value's own.
    pub fn own(value: Value, shape: &[usize]) -> Self {
        Self {
            variant: Variant::Fresh,
            buffer: value,
            view: View::dense(shape),
            after: Operands::new(),
            within: Vec::new(),
            is_merged: false,
            is_remote: false,
        }
    }
}

/// A graph in schedule order, with each value's storage.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Plan {
    /// The nodes, in the order that they run.
    pub graph: Graph,
    /// The storage of each value.
    pub storage: ValueMap<Storage>,
}

impl Plan {
    /// The kind of memory that a value lies in, which is that of its buffer.
    pub fn kind(&self, value: Value) -> StorageKind {
        let owner = self[value].buffer;
        if self[owner].is_remote {
            StorageKind::Remote
        } else if self.graph[owner].op.is_static_source() || self[owner].variant == Variant::Lazy {
            StorageKind::Weights
        } else {
            StorageKind::Arena
        }
    }

    /// The inputs that lie in the arena, which are all but those that come by rows.
    pub fn arena_inputs(&self) -> impl Iterator<Item = (Value, &Node)> {
        self.graph.inputs().filter(|&(input, _)| !self.is_received(input))
    }

    /// Those of the [`Self::arena_inputs`] that the caller fills, and are not state.
    pub fn arena_arguments(&self) -> impl Iterator<Item = (Value, &Node)> {
        self.graph.arguments().filter(|&(input, _)| !self.is_received(input))
    }

    /// Whether a value is an input that comes by rows, or a view of one.
    pub fn is_received(&self, value: Value) -> bool {
        let owner = self[value].buffer;
        self[owner].is_remote && self.graph[owner].op.is_parameter()
    }

    /// Whether a value is a weight that takes room: one that is not empty, nor a constant of a few
    /// bytes.
    pub fn is_sizeable_weight(&self, value: Value) -> bool {
        let owner = &self.graph[self[value].buffer];
        let is_immediate = owner.op.constant().is_some() && owner.ty.bytes() <= IMMEDIATE_BYTES;
        self.kind(value) == StorageKind::Weights
            && !is_immediate
            && self.graph[value].ty.elements() > 0
    }

    /// The working space of a step: a node that it must follow, and that reads and sets nothing.
    pub fn scratch(&self, step: Value) -> Option<Value> {
        let is_scratch = |&node: &Value| {
            self[node].variant == Variant::Unset && self.graph[node].operands.is_empty()
        };
        self[step].after.iter().copied().find(is_scratch)
    }

    /// Whether a node is a step that writes a weight, or the join that holds such steps there.
    pub fn is_update(&self, value: Value) -> bool {
        let writes = self.does_work(value) || matches!(self[value].variant, Variant::Holds(_));
        writes && self.kind(value) == StorageKind::Weights
    }

    /// The weights and constants whose buffers a step reads or writes.
    pub fn weights_touched(&self, step: Value) -> impl Iterator<Item = Value> + '_ {
        let touched = self.graph[step].operands.iter().copied().chain([step]);
        touched
            .filter(|&value| self.kind(value) == StorageKind::Weights)
            .map(|value| self[value].buffer)
    }

    /// Whether a node is a step of the run. A view is not, nor is a concat that holds all of its
    /// parts.
    pub fn does_work(&self, value: Value) -> bool {
        let node = &self.graph[value];
        match &self[value].variant {
            Variant::View | Variant::Lazy | Variant::Unset => false,
            Variant::Holds(held) => {
                let elements = |&operand: &usize| self.graph[node.operands[operand]].ty.elements();
                held.iter().map(elements).sum::<usize>() < node.ty.elements()
            }
            Variant::Fresh | Variant::Over(_) | Variant::Overlaps { .. } => !node.op.is_source(),
        }
    }

    /// The most bytes that a step's result may share with an operand that it overlaps.
    pub fn shared_bytes(&self, step: Value) -> usize {
        let Variant::Overlaps { operand, lead, .. } = self[step].variant else { return 0 };
        let node = &self.graph[step];
        node.ty.bytes().saturating_sub(lead).min(self.graph[node.operands[operand]].ty.bytes())
    }

    /// Whether two values lie in one buffer, and neither wholly before the other.
    pub fn spans_meet(&self, first: Value, second: Value) -> bool {
        let first_span = self[first].view.span();
        let second_span = self[second].view.span();
        self[first].buffer == self[second].buffer
            && first_span.start.max(second_span.start) < first_span.end.min(second_span.end)
    }

    /// Whether one of a step's operands lies in another buffer than the result, and apart from the
    /// step's other operands.
    pub fn stands_alone(&self, step: Value, position: usize) -> bool {
        let operands = &self.graph[step].operands;
        let operand = operands[position];
        let mut others = (0..operands.len()).filter(|&other| other != position);
        self[operand].buffer != self[step].buffer
            && !others.any(|other| self.spans_meet(operands[other], operand))
    }

    /// For each value, how many elements the buffer that is named after it has: as far as any view
    /// of it reaches.
    pub fn buffer_lengths(&self) -> ValueMap<usize> {
        let mut lengths = self.graph.table(0);
        for (node, storage) in self.graph.nodes.iter().zip(&self.storage) {
            // A view counts in its own elements, which may not be the size of the owner's.
            let end = storage.view.span().end.max(0) as usize;
            let bytes = end.saturating_mul(node.ty.dtype.bytes());
            let owner = storage.buffer;
            let length = bytes.div_ceil(self.graph[owner].ty.dtype.bytes());
            lengths[owner] = length.max(lengths[owner]);
        }
        lengths
    }

    /// For each node, the positions over which it runs: its own, or those of all the exchanges that
    /// it is merged with.
    pub fn flights(&self) -> ValueMap<Range<usize>> {
        let mut flights: ValueMap<_> =
            (0..self.storage.len()).map(|position| position..position + 1).collect();
        if self.storage.iter().all(|storage| !storage.is_merged) {
            return flights;
        }
        let steps: Vec<_> = self.graph.values().filter(|&value| self.does_work(value)).collect();
        for merged in steps.chunk_by(|_, &next| self[next].is_merged) {
            let flight = merged[0].index()..merged[merged.len() - 1].index() + 1;
            for &step in merged {
                flights[step] = flight.clone();
            }
        }
        flights
    }

    /// The same plan in another order.
    pub fn reordered(&self, order: &[Value]) -> EditedPlan {
        let Edited { graph, moved } = self.graph.select(order);
        let storage = |&old: &Value| {
            let mut after = moved.all(&self[old].after);
            after.sort();
            Storage { buffer: moved[self[old].buffer], after, ..self[old].clone() }
        };
        let plan = Self { graph, storage: order.iter().map(storage).collect() };
        EditedPlan { plan, moved }
    }

    /// The nodes that must run before `value`.
    pub fn predecessors(&self, value: Value) -> impl Iterator<Item = Value> + '_ {
        self.graph[value].operands.iter().chain(&self[value].after).copied()
    }
}

impl Index<Value> for Plan {
    type Output = Storage;

    fn index(&self, value: Value) -> &Storage {
        &self.storage[value]
    }
}
