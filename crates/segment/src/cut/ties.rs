//! The ties that hold for every pass.
//!
//! A segment takes whatever crosses a cut for an ordinary tensor in the arena, and knows nothing
//! else of its neighbours. Nodes that depend on each other in any other way must stay together.

use rustc_hash::FxHashMap;
use tuck_ir::{OpClass, Value, ValueMap};

use super::Cutter;
use crate::digest::Digest;

/// For each value, whether it is sure to lie in the arena: it is an input or follows from one, and
/// it is not in remote memory.
pub(super) fn activations(digest: &Digest) -> ValueMap<bool> {
    let graph = digest.graph();
    let mut follows_input = graph.table(false);
    let mut is_activation = graph.table(false);
    for value in graph.values() {
        let operands = digest.operands(value);
        let signature = digest.signature(value);
        // The sizes of a run are inputs too, although a view of a weight still lies in the weight.
        let follows_sizes = signature.is_bounded && !signature.lies_with_operands;
        follows_input[value] = digest.class(value) == OpClass::Input
            || follows_sizes
            || operands.iter().any(|&operand| follows_input[operand]);

        let reads_activation = || operands.iter().any(|&operand| is_activation[operand]);
        // A view of a spilled value, or a join of spilled pieces, lies where those do.
        let is_remote = signature.spills || (signature.lies_with_operands && !reads_activation());
        is_activation[value] = follows_input[value] && !is_remote;
    }
    is_activation
}

impl Cutter<'_> {
    pub(super) fn add_common_ties(&mut self) {
        let Self { graph, digest, .. } = *self;
        // An update must follow every read of its weight, and a placement spreads to every value
        // that shares the buffer. Either may reach from one end of the graph to the other, and so
        // may the order in which rows are received.
        let has_updates = !graph.updates().is_empty();
        if has_updates || digest.has_placements() || digest.receives() {
            self.tie_all();
        }

        let mut last_effect: Option<Value> = None;
        let mut calls = FxHashMap::default();
        for value in graph.values().filter(|&value| !digest.class(value).is_source()) {
            // Whether such a value is a lazy weight, or remote, is decided where it is computed.
            if !self.is_activation[value] {
                self.tie_to_readers(value);
            }
            if digest.signature(value).has_effects
                && let Some(earlier) = last_effect.replace(value)
            {
                self.tie(earlier, value);
            }
            // Each result of a call is a node, but the function runs once for all of them.
            if digest.class(value) == OpClass::Call
                && let Some(call) = graph[value].op.invocation()
                && let Some(earlier) =
                    calls.insert((&call.function.name, digest.operands(value)), value)
            {
                self.tie(earlier, value);
            }
        }
    }
}
