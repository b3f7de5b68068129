//! The Graph: pure values in an order that they can be computed in.

use std::collections::BTreeSet;
use std::ops::Index;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::prefetch::prefetch;
use crate::same::same;
use crate::{
    Dimension, Edited, Name, Op, OpClass, Operands, Origin, Provenance, Renumbering, Type, Value,
    ValueMap,
};

/// One op and its one result.
#[derive(Clone, Debug, Eq, Hash)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "equality is that of the fields")]
pub struct Node {
    /// The result's name, unique in the graph.
    pub name: Name,
    /// The op.
    pub op: Op,
    /// The values that it reads.
    pub operands: Operands,
    /// The result's type.
    pub ty: Type,
    /// The result's provenance.
    pub origin: Origin,
}

impl PartialEq for Node {
    fn eq(&self, other: &Self) -> bool {
        let Self { name, op, operands, ty, origin } = self;
        same(name, &other.name)
            && *op == other.op
            && operands.iter().eq(&other.operands)
            && *ty == other.ty
            && *origin == other.origin
    }
}

impl Node {
    /// The names that this value answers to: its own, then those of its sources.
    pub fn known_as(&self) -> impl Iterator<Item = &Name> {
        std::iter::once(&self.name).chain(self.origin.sources.iter())
    }

    /// The origin of a value that is added, under another name, to stand for this one.
    pub fn stood_for_by(&self, provenance: Provenance) -> Origin {
        Origin {
            sources: self.known_as().cloned().collect(),
            by: Some(provenance),
            placement: self.origin.placement,
        }
    }
}

/// A value that the graph returns, under the name that the caller knows.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Output {
    /// The caller's name for it.
    pub name: Name,
    /// The value.
    pub value: Value,
    /// The parameter that the value replaces from the next run on. If that is a weight, the value
    /// is an **update**. If it is an input, that is a [`State`](crate::State).
    pub into: Option<Name>,
}

impl Output {
    /// An output that goes to the caller.
    pub fn new(name: Name, value: Value) -> Self {
        Self { name, value, into: None }
    }

    /// An output that is the next value of a parameter, and doesn't go to the caller.
    pub fn tied(name: Name, value: Value, parameter: Name) -> Self {
        Self { name, value, into: Some(parameter) }
    }

    /// The same output in a graph where its value is `value`.
    pub fn moved_to(&self, value: Value) -> Self {
        Self { value, ..self.clone() }
    }
}

/// Nodes in dependency order, parameters first. Side effects happen in this order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Graph {
    /// The nodes.
    pub nodes: ValueMap<Node>,
    /// What the graph returns.
    pub outputs: Vec<Output>,
}

impl Graph {
    /// Every value, in order.
    pub fn values(
        &self,
    ) -> impl DoubleEndedIterator<Item = Value> + ExactSizeIterator + Clone + use<> {
        (0..self.nodes.len()).map(Value::at)
    }

    /// Every value with its node, in order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Value, &Node)> + ExactSizeIterator {
        self.values().zip(&self.nodes)
    }

    /// A table that holds `initial` for each value.
    pub fn table<T: Clone>(&self, initial: T) -> ValueMap<T> {
        vec![initial; self.nodes.len()].into()
    }

    /// The parameters that lie in the arena: the [arguments](Self::arguments), and the states.
    pub fn inputs(&self) -> impl Iterator<Item = (Value, &Node)> {
        self.iter().filter(|(_, node)| node.op.class() == OpClass::Input)
    }

    /// The parameters that lie outside the arena.
    pub fn weights(&self) -> impl Iterator<Item = (Value, &Node)> {
        self.iter().filter(|(_, node)| node.op.class() == OpClass::Weight)
    }

    /// The outputs that go to the caller, and not into weights or states.
    pub fn results(&self) -> impl Iterator<Item = &Output> + Clone {
        self.outputs.iter().filter(|output| output.into.is_none())
    }

    /// Each update's position among the outputs, and the weight that it goes into.
    pub fn updates(&self) -> Vec<(usize, Value)> {
        // Most graphs have none, and are spared the table of names.
        if self.outputs.iter().all(|output| output.into.is_none()) {
            return Vec::new();
        }
        let weights: FxHashMap<_, _> =
            self.weights().map(|(value, node)| (&node.name, value)).collect();
        let mut updates = Vec::new();
        for (position, output) in self.outputs.iter().enumerate() {
            if let Some(name) = &output.into
                && let Some(&weight) = weights.get(name)
            {
                updates.push((position, weight));
            }
        }
        updates
    }

    /// For each value, whether it is a weight that each run updates.
    pub fn updated(&self) -> ValueMap<bool> {
        let mut updated = self.table(false);
        for (_, weight) in self.updates() {
            updated[weight] = true;
        }
        updated
    }

    /// Whether some value is computed in pieces.
    pub fn has_pieces(&self) -> bool {
        self.nodes.iter().any(|node| node.op.class() == OpClass::Piece)
    }

    /// Whether some value is a shard.
    pub fn has_shards(&self) -> bool {
        self.nodes.iter().any(|node| node.ty.is_shard())
    }

    /// Whether some value depends on the sizes of a run.
    pub fn is_bounded(&self) -> bool {
        self.nodes.iter().any(|node| node.ty.is_bounded() || node.op.is_bounded())
    }

    /// The bounded dimensions that its types and attributes name, in the order of their names.
    pub fn dimensions(&self) -> Vec<Dimension> {
        let mut dimensions = BTreeSet::new();
        for node in &self.nodes {
            dimensions.extend(node.ty.dimensions());
            dimensions.extend(node.op.dimensions());
        }
        dimensions.into_iter().collect()
    }

    /// The types of a node's operands.
    pub fn operand_types(&self, value: Value) -> SmallVec<[Type; 4]> {
        self[value].operands.iter().map(|&operand| self[operand].ty.clone()).collect()
    }

    /// For each value, the nodes that read it, in order and without repeats.
    pub fn users(&self) -> ValueMap<Operands> {
        let mut users = self.table(Operands::new());
        for (value, node) in self.iter() {
            for &operand in &node.operands {
                if users[operand].last() != Some(&value) {
                    users[operand].push(value);
                }
            }
        }
        users
    }

    /// For each value, whether it is an input or is computed from one.
    pub fn follows_input(&self) -> ValueMap<bool> {
        let mut follows = self.table(false);
        for (value, node) in self.iter() {
            let is_input = node.op.class() == OpClass::Input;
            follows[value] = is_input || node.operands.iter().any(|&operand| follows[operand]);
        }
        follows
    }

    /// Brings the names of these nodes into the processor's cache, so that they are copied sooner.
    /// Values past the graph's end are ignored.
    pub fn prefetch_names(&self, values: impl IntoIterator<Item = Value>) {
        let nodes = values.into_iter().filter_map(|value| self.nodes.get(value));
        prefetch(nodes.map(|node| &node.name));
    }

    /// For each value, whether the graph returns it.
    pub fn returned(&self) -> ValueMap<bool> {
        let mut returned = self.table(false);
        for output in &self.outputs {
            returned[output.value] = true;
        }
        returned
    }

    /// The graph of just these nodes, in this order. Every operand and output must be among them.
    pub fn select(&self, order: &[Value]) -> Edited {
        let moved = Renumbering::of_order(self, order);
        let node =
            |&old: &Value| Node { operands: moved.all(&self[old].operands), ..self[old].clone() };
        let output = |old: &Output| old.moved_to(moved[old.value]);
        let graph = Self {
            nodes: order.iter().map(node).collect(),
            outputs: self.outputs.iter().map(output).collect(),
        };
        Edited { graph, moved }
    }
}

impl Index<Value> for Graph {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value]
    }
}
