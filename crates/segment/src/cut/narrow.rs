//! Finding the narrow points of a graph.
//!
//! No node ever moves across a cut. That costs nothing after a node that needs all the earlier
//! ones, and that all the later ones need. Elsewhere, another order could save bytes in two ways:
//!
//! - A value has been computed but not yet read, or is an output that is larger than what it is
//!   made from. It could have been computed after the cut.
//! - A later node is ready to run, and would free more than it takes. It could run before the cut.
//!
//! A point is narrow if those savings are small beside the value that has just been computed.

use tuck_ir::{OpClass, Value, ValueMap};

use super::Cutter;
use super::spans::{Spans, after};

/// The savings that a cut forgoes are at most one part in this many of the value before it.
const NEGLIGIBLE_FRACTION: usize = 16;

impl Cutter<'_> {
    /// For each node, whether the point after it is narrow.
    pub(super) fn narrow_points(&self) -> ValueMap<bool> {
        let mut savings = Spans::new(self.graph);
        let least_bytes = self.least_bytes_downstream();
        let least_sources = self.least_bytes_upstream();
        let end = self.graph.nodes.next_key();
        for value in self.graph.values().filter(|&value| self.is_computed_activation(value)) {
            // A cut straight after a value forgoes nothing, unless no later node needs the value.
            if let Some(first_reader) = self.readers[value].first {
                savings.add(after(value)..first_reader, self.bytes(value));
            } else if self.is_live_out[value] {
                savings.add(value..end, self.bytes(value) - least_sources[value]);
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
        let operands = self.digest.operands(node);
        let computed = operands.iter().copied().filter(|&it| self.is_computed_activation(it));
        // A fused op may be taken apart, and then the part that reads an operand waits for no other.
        let is_fused = self.digest.class(node) == OpClass::Fused;
        let last_operand = computed.max();

        for &operand in operands {
            let readers = self.readers[operand];
            let dies_here = readers.last == Some(node) && !self.is_live_out[operand];
            if dies_here && self.is_activation[operand] {
                // The operand is freed only once its other readers have run too.
                let awaited = if is_fused { Some(operand) } else { last_operand };
                let is_ready_from = awaited.map_or(Value::at(0), after);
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
            if !self.is_live_out[value] && self.digest.operands(reader).iter().all(is_at_hand) {
                least[value] = least[value].min(least[reader]);
            }
        }
        least
    }

    /// For each value, the fewest bytes that could wait in its place, if it were computed later
    /// along with the nodes that only it needs.
    fn least_bytes_upstream(&self) -> ValueMap<usize> {
        let mut least = self.graph.table(0);
        for value in self.graph.values().filter(|&value| self.is_activation[value]) {
            let waiting = |&operand: &Value| match self.readers[operand].only() {
                _ if !self.is_activation[operand] => 0,
                Some(_) => least[operand],
                None => self.bytes(operand),
            };
            let sources =
                self.digest.operands(value).iter().map(waiting).fold(0, usize::saturating_add);
            let own = self.bytes(value);
            least[value] =
                if self.digest.class(value).is_source() { own } else { own.min(sources) };
        }
        least
    }

    fn is_computed_activation(&self, value: Value) -> bool {
        self.is_activation[value] && !self.digest.class(value).is_source()
    }

    fn bytes(&self, value: Value) -> usize {
        self.digest.bytes(value)
    }
}
