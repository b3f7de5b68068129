//! Asking one question of every node of a graph, for little more than the cost of a walk.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHasher};
use tuck_ir::{Graph, Value};

use crate::{Checked, Meaning, Oracle};

/// Calls `visit` with the meaning of each node that computes something, in order.
///
/// A long graph applies few ops to few types, so the oracle is asked only once for each. Unlike
/// [`Oracle::meanings`], this keeps nothing for each node.
pub fn visit_meanings(
    oracle: &dyn Oracle,
    graph: &Graph,
    mut visit: impl FnMut(&Meaning),
) -> Checked<()> {
    // The first node with each hash, and its meaning.
    let mut known: FxHashMap<u64, (Value, Arc<Meaning>)> = FxHashMap::default();
    let types = |value: Value| graph[value].operands.iter().map(|&operand| &graph[operand].ty);
    for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
        let mut hasher = FxHasher::default();
        node.op.hash(&mut hasher);
        types(value).for_each(|ty| ty.hash(&mut hasher));
        let hash = hasher.finish();

        if let Some((first, meaning)) = known.get(&hash)
            && graph[*first].op == node.op
            && types(*first).eq(types(value))
        {
            visit(meaning);
        } else {
            let meaning = oracle.meaning(graph, value)?;
            visit(&meaning);
            known.insert(hash, (value, meaning));
        }
    }
    Ok(())
}
