//! Turning the calls that a reader has inlined into calls again.
//!
//! A reader inlines each call of a model's function, since the shapes within it may depend on the
//! values of its arguments. Afterwards, calls that came out alike can share one function. So one
//! function of the model may become several *versions*, such as one for each shape of argument.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::{Edited, Graph, Name, Renumbering, Value};
use tuck_ops::{Checked, Oracle, Stretch, extract_calls, function_name, link_code};

/// One call of a function, whose nodes have been written out.
pub(crate) struct InlinedCall {
    pub function: Name,
    /// What the names of its values start with.
    pub prefix: String,
    /// How many calls and branches it lies in.
    pub depth: usize,
    /// The values that it added to the graph.
    pub values: Vec<Value>,
}

impl InlinedCall {
    /// The call's values that remain after the edits so far.
    fn remaining(&self, moved: &Renumbering) -> impl Iterator<Item = Value> + Clone {
        self.values.iter().filter_map(|&value| moved.get(value))
    }

    /// Where the call lies in the edited graph. It lies nowhere if all its nodes were pruned.
    fn stretch(&self, edited: &Edited) -> Option<Stretch> {
        // Its parameters have moved to the front of the graph, and its constants may be shared.
        let is_computed = |&value: &Value| !edited.graph[value].op.is_source();
        let computed = self.remaining(&edited.moved).filter(is_computed);
        let first = computed.clone().min()?;
        let last = computed.max()?;
        Some(Stretch {
            nodes: first.index()..last.index() + 1,
            name: self.function.clone(),
            prefix: self.prefix.clone(),
        })
    }
}

/// The graph with a call in place of each inlined one. The `calls` have their values as they were
/// before the edits that led to `edited`.
///
/// A node that loads a function's code becomes a load of each of that function's versions.
pub(crate) fn restore_calls(
    oracle: &dyn Oracle,
    mut edited: Edited,
    mut calls: Vec<InlinedCall>,
) -> Checked<Graph> {
    let mut versions: FxHashMap<&Name, BTreeSet<Name>> = FxHashMap::default();
    // Inner calls go first, so that the functions round them hold calls and not copies.
    calls.sort_by_key(|call| Reverse(call.depth));
    for level in calls.chunk_by(|a, b| a.depth == b.depth) {
        let stretches: Vec<Stretch> = level.iter().filter_map(|it| it.stretch(&edited)).collect();
        let Edited { graph, moved } = extract_calls(oracle, &edited.graph, &stretches);
        edited = Edited { graph, moved: edited.moved.then(&moved) };
        for call in level {
            let versions = versions.entry(&call.function).or_default();
            for value in call.remaining(&edited.moved) {
                if let Some(invocation) = edited.graph[value].op.invocation() {
                    versions.insert(invocation.function.name.clone());
                }
            }
        }
    }
    let versions_of = |function: &Name| match versions.get(function) {
        Some(versions) if !versions.is_empty() => versions.iter().cloned().collect(),
        _ => vec![function_name(oracle.library(), function)],
    };
    link_code(oracle, edited.graph, &versions_of)
}
