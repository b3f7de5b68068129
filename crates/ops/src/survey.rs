//! Asking what every node of a graph means.
//!
//! A long graph applies few ops to few types, so the oracle is asked only once for each signature.

use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use tuck_ir::{Graph, Value};

use crate::{Checked, Meaning, Oracle};

/// Calls `visit` with the meaning of each node that computes something, in order. Unlike
/// [`Oracle::meanings`], this keeps nothing for each node.
pub fn visit_meanings(
    oracle: &dyn Oracle,
    graph: &Graph,
    mut visit: impl FnMut(&Meaning),
) -> Checked<()> {
    let mut signatures = Signatures::new(graph);
    for (value, _) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
        visit(signatures.meaning(oracle, value)?);
    }
    Ok(())
}

/// The signatures of a graph that have been asked about.
pub(crate) struct Signatures<'a> {
    graph: &'a Graph,
    /// The latest node with each hash.
    known: FxHashMap<u64, KnownNode>,
}

struct KnownNode {
    value: Value,
    meaning: Arc<Meaning>,
}

impl<'a> Signatures<'a> {
    pub(crate) fn new(graph: &'a Graph) -> Self {
        Self { graph, known: FxHashMap::default() }
    }

    pub(crate) fn meaning(
        &mut self,
        oracle: &(impl Oracle + ?Sized),
        value: Value,
    ) -> Checked<&Arc<Meaning>> {
        let graph = self.graph;
        // A parameter has no operands, so only its own type tells it from another.
        let types = |node: Value| {
            let operands = graph[node].operands.iter().copied();
            operands.chain(graph[node].operands.is_empty().then_some(node)).map(|it| &graph[it].ty)
        };
        let mut hasher = FxHasher::default();
        graph[value].op.hash(&mut hasher);
        types(value).for_each(|ty| ty.hash(&mut hasher));

        let is_same =
            |other: Value| graph[other].op == graph[value].op && types(other).eq(types(value));
        let known = match self.known.entry(hasher.finish()) {
            Entry::Occupied(entry) if is_same(entry.get().value) => entry.into_mut(),
            entry => {
                let meaning = oracle.meaning(graph, value)?;
                entry.insert_entry(KnownNode { value, meaning }).into_mut()
            }
        };
        Ok(&known.meaning)
    }
}
