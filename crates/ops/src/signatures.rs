//! Finding the nodes of a graph that have the same **signature**: one op, on the same types.
//!
//! A long graph applies few ops to few types, so the oracle is asked only once for each signature.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};
use tuck_ir::{Graph, Value};

/// The signatures of the nodes that have been met so far.
pub struct Signatures<'a> {
    graph: &'a Graph,
    /// A node for each hash.
    known: FxHashMap<u64, Value>,
}

impl<'a> Signatures<'a> {
    /// No node has been met yet.
    pub fn new(graph: &'a Graph) -> Self {
        Self { graph, known: FxHashMap::default() }
    }

    /// Meets a node, and gives an earlier one of the same signature if it knows of one.
    pub fn earlier_like(&mut self, value: Value) -> Option<Value> {
        let graph = self.graph;
        // A parameter has no operands, so only its own type tells it from another.
        let types = |node: Value| {
            let operands = graph[node].operands.iter().copied();
            operands.chain(graph[node].operands.is_empty().then_some(node)).map(|it| &graph[it].ty)
        };
        let mut hasher = FxHasher::default();
        graph[value].op.hash(&mut hasher);
        types(value).for_each(|ty| ty.hash(&mut hasher));

        let known = self.known.entry(hasher.finish()).or_insert(value);
        let earlier = *known;
        if earlier != value
            && graph[earlier].op == graph[value].op
            && types(earlier).eq(types(value))
        {
            return Some(earlier);
        }
        *known = value;
        None
    }
}
