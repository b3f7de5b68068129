//! The Graph: pure values in an order that they can be computed in.

use std::ops::Index;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::{Name, Op, OpKind, Placement, Type};

/// A value of a graph, which is also the node that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Value(u32);

impl Value {
    /// The value at this position.
    pub fn at(index: usize) -> Self {
        Self(index as u32)
    }

    /// The value's position in its graph, for tables kept beside the graph.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The values that a node reads.
pub type Operands = SmallVec<[Value; 4]>;

/// Where a value came from. The default is a value that the user wrote.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// The source values that it stands for, besides the one of its own name.
    pub sources: Arc<[Name]>,
    /// The rule or pass that made it.
    pub by: Option<Name>,
    /// Where the program asks for it to lie. What is made in its stead inherits this.
    pub placement: Option<Placement>,
}

/// One op and its one result.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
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

impl Node {
    /// The names that this value answers to: its own, then those of its sources.
    pub fn known_as(&self) -> impl Iterator<Item = &Name> {
        std::iter::once(&self.name).chain(self.origin.sources.iter())
    }

    /// The origin of a value that `maker` adds to stand for this one.
    pub fn stood_for_by(&self, maker: &str) -> Origin {
        Origin {
            sources: self.known_as().cloned().collect(),
            by: Some(maker.into()),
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
    /// For an **update**, the weight that the value replaces from the next run on.
    pub into: Option<Name>,
}

impl Output {
    /// An output that goes to the caller.
    pub fn new(name: Name, value: Value) -> Self {
        Self { name, value, into: None }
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
    pub nodes: Vec<Node>,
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

    /// The parameters that lie in the arena.
    pub fn inputs(&self) -> impl Iterator<Item = (Value, &Node)> {
        self.iter().filter(|(_, node)| matches!(node.op.kind(), OpKind::Input))
    }

    /// The parameters that lie outside the arena.
    pub fn weights(&self) -> impl Iterator<Item = (Value, &Node)> {
        self.iter().filter(|(_, node)| matches!(node.op.kind(), OpKind::Weight))
    }

    /// The outputs that go to the caller, and not into weights.
    pub fn results(&self) -> impl Iterator<Item = &Output> + Clone {
        self.outputs.iter().filter(|output| output.into.is_none())
    }

    /// Each update's position among the outputs, and the weight that it goes into.
    pub fn updates(&self) -> Vec<(usize, Value)> {
        if self.outputs.iter().all(|output| output.into.is_none()) {
            return Vec::new();
        }
        let weights: FxHashMap<_, _> =
            self.weights().map(|(value, node)| (&node.name, value)).collect();
        let update = |(position, output): (usize, &Output)| {
            Some((position, *weights.get(output.into.as_ref()?)?))
        };
        self.outputs.iter().enumerate().filter_map(update).collect()
    }

    /// For each value, whether it is a weight that each run updates.
    pub fn updated(&self) -> Vec<bool> {
        let mut updated = vec![false; self.nodes.len()];
        self.updates().into_iter().for_each(|(_, weight)| updated[weight.index()] = true);
        updated
    }

    /// Whether some value is computed in pieces.
    pub fn has_pieces(&self) -> bool {
        self.nodes.iter().any(|node| matches!(node.op.kind(), OpKind::Piece(_)))
    }

    /// Whether some value is a shard.
    pub fn has_shards(&self) -> bool {
        self.nodes.iter().any(|node| node.ty.is_shard())
    }

    /// The types of a node's operands.
    pub fn operand_types(&self, value: Value) -> SmallVec<[Type; 4]> {
        self[value].operands.iter().map(|&operand| self[operand].ty.clone()).collect()
    }

    /// For each value, the nodes that read it, in order and without repeats.
    pub fn users(&self) -> Vec<Operands> {
        let mut users = vec![Operands::new(); self.nodes.len()];
        for (value, node) in self.iter() {
            for operand in &node.operands {
                if users[operand.index()].last() != Some(&value) {
                    users[operand.index()].push(value);
                }
            }
        }
        users
    }

    /// For each value, whether the graph returns it.
    pub fn returned(&self) -> Vec<bool> {
        let mut returned = vec![false; self.nodes.len()];
        self.outputs.iter().for_each(|output| returned[output.value.index()] = true);
        returned
    }

    /// The graph of just these nodes in this order, and each old value's new place.
    ///
    /// Every operand and output must be among them.
    pub fn select(&self, order: &[Value]) -> (Self, Vec<Value>) {
        let mut moved = vec![Value(u32::MAX); self.nodes.len()];
        order
            .iter()
            .enumerate()
            .for_each(|(position, old)| moved[old.index()] = Value::at(position));
        let node = |&old: &Value| Node {
            operands: self[old].operands.iter().map(|operand| moved[operand.index()]).collect(),
            ..self[old].clone()
        };
        let output = |old: &Output| old.moved_to(moved[old.value.index()]);
        let graph = Self {
            nodes: order.iter().map(node).collect(),
            outputs: self.outputs.iter().map(output).collect(),
        };
        (graph, moved)
    }
}

impl Index<Value> for Graph {
    type Output = Node;

    fn index(&self, value: Value) -> &Node {
        &self.nodes[value.index()]
    }
}
