//! The ties that hold for every pass.
//!
//! A segment takes whatever crosses a cut for an ordinary tensor in the arena, and knows nothing
//! else of its neighbours. Nodes that depend on each other in any other way must stay together.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Value, ValueMap};
use tuck_ops::{Library, Meaning};

use super::Cutter;

/// For each value, whether it is sure to lie in the arena: it is an input or follows from one, and
/// it is not in remote memory.
pub(super) fn activations(graph: &Graph, meanings: &ValueMap<Arc<Meaning>>) -> ValueMap<bool> {
    let follows_input = graph.follows_input();
    let mut is_activation = graph.table(false);
    for (value, node) in graph.iter() {
        let meaning = &meanings[value];
        let reads_activation = node.operands.iter().any(|&operand| is_activation[operand]);
        // A view of a spilled value, or a join of spilled pieces, lies where those do.
        let lies_with_operands = meaning.is_view() || meaning.is_part();
        let is_remote = meaning.spills() || (lies_with_operands && !reads_activation);
        is_activation[value] = follows_input[value] && !is_remote;
    }
    is_activation
}

impl Cutter<'_> {
    pub(super) fn add_common_ties(&mut self, library: &Library) {
        let graph = self.graph;
        // An update must follow every read of its weight, and a placement spreads to every value
        // that shares the buffer. Either may reach from one end of the graph to the other.
        let has_updates = graph.outputs.iter().any(|output| output.into.is_some());
        if has_updates || graph.nodes.iter().any(|node| node.origin.placement.is_some()) {
            self.tie_all();
        }

        let mut last_effect: Option<Value> = None;
        let mut calls = FxHashMap::default();
        for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
            // Whether such a value is a lazy weight, or remote, is decided where it is computed.
            if !self.is_activation[value] {
                self.tie_to_readers(value);
            }
            if library.has_effects(&node.op)
                && let Some(earlier) = last_effect.replace(value)
            {
                self.tie(earlier, value);
            }
            // Each result of a call is a node, but the function runs once for all of them.
            if let Some(call) = node.op.invocation()
                && let Some(earlier) = calls.insert((&call.function.name, &node.operands), value)
            {
                self.tie(earlier, value);
            }
        }
    }
}
