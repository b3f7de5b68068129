//! Local functions as calls.
//!
//! The walk writes each call out, since its shapes may depend on its arguments' values. Here it becomes a call again.
//! Calls that came out alike share a function.

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name};
use tuck_ops::{Oracle, Stretch, extract_calls};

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
pub(crate) fn restore_calls(oracle: &dyn Oracle, mut graph: Graph, mut expansions: Vec<Expansion>) -> Graph {
    expansions.sort_by_key(|expansion| std::cmp::Reverse(expansion.depth));
    for level in expansions.chunk_by(|a, b| a.depth == b.depth) {
        let steps = graph.iter().filter(|(_, node)| !node.op.is_source());
        let positions: FxHashMap<_, _> = steps.map(|(value, node)| (&node.name, value.index())).collect();
        let stretch = |Expansion { function, prefix, nodes, .. }: &Expansion| {
            let left = || nodes.iter().filter_map(|name| positions.get(name).copied());
            Some(Stretch { nodes: left().min()?..left().max()? + 1, name: function.clone(), prefix: prefix.clone() })
        };
        graph = extract_calls(oracle, &graph, &level.iter().filter_map(stretch).collect::<Vec<_>>());
    }
    graph
}
