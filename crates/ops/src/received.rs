//! Finding the inputs that come by rows.
//!
//! Nothing marks such an input. It is known by its readers: a `receive` reads it, or a view of it.

use std::collections::BTreeSet;
use std::sync::Arc;

use tuck_ir::{Graph, OpClass, Value, ValueMap};

use crate::Meaning;

/// The inputs of a graph that are received, and so lie outside the arena.
pub fn received_inputs(graph: &Graph, meanings: &ValueMap<Arc<Meaning>>) -> BTreeSet<Value> {
    let mut inputs = BTreeSet::new();
    for receive in graph.values().filter(|&value| meanings[value].receives()) {
        let mut source = graph[receive].operands[0];
        while meanings[source].is_view() {
            source = graph[source].operands[0];
        }
        if graph[source].op.class() == OpClass::Input {
            inputs.insert(source);
        }
    }
    inputs
}
