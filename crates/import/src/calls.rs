//! Turning the calls that a reader has inlined into calls again.
//!
//! A reader inlines each call of a model's function, since the shapes within it may depend on the
//! values of its arguments. Afterwards, calls that came out alike can share one function. So one
//! function of the model may become several *versions*, such as one for each shape of argument.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name, Value};
use tuck_ops::{Checked, Oracle, Stretch, extract_calls, function_name, link_code};

/// One call of a function, whose nodes have been written out.
pub(crate) struct InlinedCall {
    pub function: Name,
    /// What the names of its values start with.
    pub prefix: String,
    /// How many calls and branches it lies in.
    pub depth: usize,
    /// The nodes that it made.
    pub nodes: Vec<Name>,
}

/// The graph with a call in place of each inlined one.
///
/// A node that loads a function's code becomes a load of each of that function's versions.
pub(crate) fn restore_calls(
    oracle: &dyn Oracle,
    mut graph: Graph,
    mut calls: Vec<InlinedCall>,
) -> Checked<Graph> {
    let mut versions: FxHashMap<&Name, BTreeSet<Name>> = FxHashMap::default();
    // Inner calls go first, so that the functions round them hold calls and not copies.
    calls.sort_by_key(|call| Reverse(call.depth));
    for level in calls.chunk_by(|a, b| a.depth == b.depth) {
        graph = extract_calls(oracle, &graph, &stretches(&graph, level));
        let callees = callees(&graph);
        for call in level {
            let called = call.nodes.iter().filter_map(|node| callees.get(node));
            versions.entry(&call.function).or_default().extend(called.map(|&name| name.clone()));
        }
    }
    let versions_of = |function: &Name| match versions.get(function) {
        Some(versions) if !versions.is_empty() => versions.iter().cloned().collect(),
        _ => vec![function_name(oracle.library(), function)],
    };
    link_code(oracle, graph, &versions_of)
}

/// Where each of these calls lies in the graph. A call whose nodes are all pruned lies nowhere.
fn stretches(graph: &Graph, calls: &[InlinedCall]) -> Vec<Stretch> {
    let computed = graph.iter().filter(|(_, node)| !node.op.is_source());
    let values: FxHashMap<&Name, Value> =
        computed.map(|(value, node)| (&node.name, value)).collect();
    let stretch = |call: &InlinedCall| {
        let remaining = call.nodes.iter().filter_map(|name| values.get(name));
        let first = remaining.clone().min()?;
        let last = remaining.max()?;
        Some(Stretch {
            nodes: first.index()..last.index() + 1,
            name: call.function.clone(),
            prefix: call.prefix.clone(),
        })
    };
    calls.iter().filter_map(stretch).collect()
}

/// For each node that is a call, the function that it calls.
fn callees(graph: &Graph) -> FxHashMap<&Name, &Name> {
    let mut callees = FxHashMap::default();
    for node in &graph.nodes {
        if let Some(invocation) = node.op.invocation() {
            callees.insert(&node.name, &invocation.function.name);
        }
    }
    callees
}
