//! Adding nodes to a plan that is already in order.

use crate::{Frame, Names, Node, Plan, Storage, Value};

/// A plan that is gaining nodes. Every value, old or new, keeps its number until
/// [`Inserter::finish`].
pub struct Inserter {
    /// The old nodes and then the new ones. Operands and storage may be changed freely.
    pub plan: Plan,
    names: Names,
    /// For each node, its rank in the final order. Equal ranks keep the order of insertion.
    ranks: Vec<usize>,
}

impl Inserter {
    /// Starts from a plan, and the names that new nodes must not take.
    pub fn new(plan: Plan, names: Names) -> Self {
        Self {
            ranks: (0..plan.storage.len()).map(|position| 3 * position + 1).collect(),
            plan,
            names,
        }
    }

    /// Adds a node that runs before the old node `anchor`, as a part of the calls `within`.
    ///
    /// It has a buffer of its own, and its name is numbered if it is taken.
    pub fn before(&mut self, anchor: Value, node: Node, within: &[Frame]) -> Value {
        self.add(3 * anchor.index(), node, within)
    }

    /// As [`Inserter::before`], for a node that runs after `anchor` and before what precedes the
    /// next old node.
    pub fn after(&mut self, anchor: Value, node: Node, within: &[Frame]) -> Value {
        self.add(3 * anchor.index() + 2, node, within)
    }

    fn add(&mut self, rank: usize, node: Node, within: &[Frame]) -> Value {
        let value = Value::at(self.ranks.len());
        self.ranks.push(rank);
        self.plan
            .storage
            .push(Storage { within: within.into(), ..Storage::own(value, &node.ty.shape) });
        self.plan.graph.nodes.push(Node { name: self.names.fresh(&node.name), ..node });
        value
    }

    /// The plan with each node in its place.
    pub fn finish(self) -> Plan {
        let mut order: Vec<Value> = self.plan.graph.values().collect();
        order.sort_by_key(|value| self.ranks[*value]);
        self.plan.reordered(&order).plan
    }
}
