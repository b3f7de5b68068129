//! Local functions as calls.
//!
//! The walk writes each call out, since its shapes may depend on its arguments' values. Here it
//! becomes a call again. Calls that came out alike share a function.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name};
use tuck_ops::{Checked, Oracle, Stretch, extract_calls, function_name, link_code};

/// A call that was written out.
pub(crate) struct Expansion {
    pub function: Name,
    /// What the names of its values start with.
    pub prefix: String,
    /// How many calls and branches it lies in.
    pub depth: usize,
    /// The nodes that it made.
    pub nodes: Vec<Name>,
}

/// The graph with a call for each expansion, the innermost first.
///
/// A load of a local function's code becomes a load of each function that its calls have come out
/// as.
pub(crate) fn restore_calls(
    oracle: &dyn Oracle,
    mut graph: Graph,
    mut expansions: Vec<Expansion>,
) -> Checked<Graph> {
    let mut versions: FxHashMap<&Name, BTreeSet<Name>> = FxHashMap::default();
    expansions.sort_by_key(|expansion| std::cmp::Reverse(expansion.depth));
    for level in expansions.chunk_by(|a, b| a.depth == b.depth) {
        let steps = graph.iter().filter(|(_, node)| !node.op.is_source());
        let positions: FxHashMap<_, _> =
            steps.map(|(value, node)| (&node.name, value.index())).collect();
        let stretch = |Expansion { function, prefix, nodes, .. }: &Expansion| {
            let left = || nodes.iter().filter_map(|name| positions.get(name).copied());
            Some(Stretch {
                nodes: left().min()?..left().max()? + 1,
                name: function.clone(),
                prefix: prefix.clone(),
            })
        };
        graph =
            extract_calls(oracle, &graph, &level.iter().filter_map(stretch).collect::<Vec<_>>());
        let calls = graph
            .nodes
            .iter()
            .filter_map(|node| Some((&node.name, &node.op.invocation()?.function.name)));
        let calls: FxHashMap<_, _> = calls.collect();
        for Expansion { function, nodes, .. } in level {
            let called =
                nodes.iter().filter_map(|name| calls.get(name)).map(|&version| version.clone());
            versions.entry(function).or_default().extend(called);
        }
    }
    link_code(oracle, graph, &|name| match versions
        .get(name)
        .filter(|versions| !versions.is_empty())
    {
        Some(versions) => versions.iter().cloned().collect(),
        None => vec![function_name(oracle.library(), name)],
    })
}
