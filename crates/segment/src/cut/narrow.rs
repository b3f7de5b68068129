//! Finding the narrow points of a graph.
//!
//! No node ever moves across a cut. That costs nothing after a node that needs all the earlier
//! ones, and that all the later ones need. Elsewhere, another order could save bytes in two ways:
//!
//! - A value has been computed but not yet read. It could have been computed after the cut.
//! - A later node is ready to run, and would free more than it takes. It could run before the cut.
//!
//! A point is narrow if those savings are small beside the value that has just been computed.

use tuck_ir::{Value, ValueMap};

use super::Cutter;
use super::spans::{Spans, after};

/// The savings that a cut forgoes are at most one part in this many of the value before it.
const NEGLIGIBLE_FRACTION: usize = 16;

impl Cutter<'_> {
    /// For each node, whether the point after it is narrow.
    pub(super) fn narrow_points(&self) -> ValueMap<bool> {
        let mut savings = Spans::new(self.graph);
        let least_bytes = self.least_bytes_downstream();
        for value in self.graph.values().filter(|&value| self.is_computed_activation(value)) {
            if let Some(first_reader) = self.readers[value].first {
                savings.add(after(value)..first_reader, self.bytes(value));
            }
            self.add_savings_of_hoisting(value, least_bytes[value], &mut savings);
        }

        let savings = savings.totals();
        let is_narrow = |value: Value| {
            self.is_computed_activation(value)
                && savings[value] <= self.bytes(value) / NEGLIGIBLE_FRACTION
        };
        self.graph.values().map(is_narrow).collect()
    }

    /// Adds what would be saved at earlier points if this node ran there, and left `kept_bytes`.
    fn add_savings_of_hoisting(&self, node: Value, kept_bytes: usize, savings: &mut Spans) {
        let operands = &self.graph[node].operands;
        let computed = operands.iter().copied().filter(|&it| self.is_computed_activation(it));
        let is_ready_from = computed.max().map_or(Value::at(0), after);

        for &operand in operands {
            let readers = self.readers[operand];
            let dies_here = readers.last == Some(node) && !self.is_returned[operand];
            if dies_here && self.is_activation[operand] {
                // The operand is freed only once its other readers have run too.
                let start = readers.last_but_one.map_or(is_ready_from, |it| it.max(is_ready_from));
                savings.add(start..node, self.bytes(operand).saturating_sub(kept_bytes));
            }
        }
    }

    /// For each value, the size of the smallest one in the chain that needs nothing but it. A second
    /// tower that starts with a wide conv still ends in a small vector.
    fn least_bytes_downstream(&self) -> ValueMap<usize> {
        let mut least: ValueMap<usize> = self.graph.values().map(|it| self.bytes(it)).collect();
        for value in self.graph.values().rev() {
            let Some(reader) = self.readers[value].only() else { continue };
            let is_at_hand = |&operand: &Value| operand == value || !self.is_activation[operand];
            if !self.is_returned[value] && self.graph[reader].operands.iter().all(is_at_hand) {
                least[value] = least[value].min(least[reader]);
            }
        }
        least
    }

    fn is_computed_activation(&self, value: Value) -> bool {
        self.is_activation[value] && !self.graph[value].op.is_source()
    }

    fn bytes(&self, value: Value) -> usize {
        self.graph[value].ty.bytes()
    }
}
