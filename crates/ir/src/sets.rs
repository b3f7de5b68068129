//! A union-find over the values of a graph.

use crate::{Graph, Value, ValueMap};

/// Disjoint sets of values. Each is known by its **leader**, which is its earliest member.
pub struct ValueSets {
    /// For each value, an earlier member of its set, or itself if it is the leader.
    parents: ValueMap<Value>,
}

impl ValueSets {
    /// Each value is in a set of its own.
    pub fn new(graph: &Graph) -> Self {
        Self { parents: graph.values().collect() }
    }

    /// Makes one set of those of two values.
    pub fn merge(&mut self, one: Value, other: Value) {
        let one = self.leader(one);
        let other = self.leader(other);
        self.parents[one.max(other)] = one.min(other);
    }

    /// The leader of each value's set.
    pub fn into_leaders(mut self) -> ValueMap<Value> {
        // A parent is earlier, and so already points at the leader.
        for value in self.parents.keys() {
            self.parents[value] = self.parents[self.parents[value]];
        }
        self.parents
    }

    /// The leader of one value's set.
    pub fn leader(&mut self, mut value: Value) -> Value {
        while self.parents[value] != value {
            // Halving the path on the way keeps later walks short.
            let grandparent = self.parents[self.parents[value]];
            self.parents[value] = grandparent;
            value = grandparent;
        }
        value
    }
}
