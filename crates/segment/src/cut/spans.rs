//! Adding up amounts that each cover a range of the nodes, in time that doesn't depend on how long
//! the ranges are.

use std::ops::Range;

use tuck_ir::{Graph, Value, ValueMap};

pub(super) struct Spans {
    /// How much the total changes at each node. It has one more entry, for the end of the graph.
    changes: ValueMap<i64>,
}

impl Spans {
    pub(super) fn new(graph: &Graph) -> Self {
        Self { changes: vec![0; graph.nodes.len() + 1].into() }
    }

    /// Adds an amount at each node of a range, which may be empty or backwards.
    pub(super) fn add(&mut self, range: Range<Value>, amount: usize) {
        if range.start < range.end {
            // `Limit::TOTAL_BYTES` keeps every sum of sizes within an i64.
            self.changes[range.start] += amount as i64;
            self.changes[range.end] -= amount as i64;
        }
    }

    /// The total at each node, and at the end.
    pub(super) fn totals(&self) -> ValueMap<usize> {
        let mut total = 0;
        let next_total = |change: &i64| {
            total += change;
            total as usize
        };
        self.changes.iter().map(next_total).collect()
    }
}

/// The node after this one, or the end of the graph.
pub(super) fn after(value: Value) -> Value {
    Value::at(value.index() + 1)
}
