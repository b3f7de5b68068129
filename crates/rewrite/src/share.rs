//! Common subexpression elimination over a whole graph.
//!
//! An e-graph computes equal ops once, but only within its segment. This finds those that lie far
//! apart, such as a mask that an exporter has built anew in every layer.

use std::collections::hash_map::Entry;
use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};
use tuck_ir::{Graph, Node, Op, Operands, Provenance, Value, ValueMap};
use tuck_ops::{Checked, Editor, Oracle};

use crate::egraph::is_never_shared;

/// Two equal constants of up to this size may both stay. Each segment has its own copy anyway.
const SMALL_CONSTANT_BYTES: usize = 64;

/// The graph without the nodes that repeat an earlier one or that nothing needs, if it has any.
pub(crate) fn without_repeats(oracle: &dyn Oracle, graph: &Graph) -> Checked<Option<Graph>> {
    let has_dead_node = has_dead_node(oracle, graph);
    if !has_dead_node && !may_have_repeats(graph) {
        return Ok(None);
    }
    let originals = originals(oracle, graph)?;
    let is_worth_merging =
        |(value, node): (Value, &Node)| originals[value] != value && !is_small_constant(node);
    if !has_dead_node && !graph.iter().any(is_worth_merging) {
        return Ok(None);
    }

    let mut repeats = graph.table(Operands::new());
    for (value, &original) in originals.iter_enumerated().filter(|&(it, original)| it != *original)
    {
        repeats[original].push(value);
    }
    let follows_input = graph.follows_input();
    let mut editor = Editor::new(oracle, graph);
    for (value, node) in graph.iter() {
        if originals[value] != value {
            editor.redirect(value, editor.moved()[originals[value]]);
        } else if repeats[value].is_empty() || node.op.is_source() {
            editor.keep(value);
        } else {
            // `inplace` may undo this, since the model itself did the arithmetic more than once.
            let saves_arithmetic = follows_input[value] && oracle.meaning(graph, value)?.flops > 0;
            let mut merged = standing_for(graph, node, &repeats[value]);
            if saves_arithmetic {
                merged.origin.by = Some(Provenance::Sharing);
            }
            editor.replace(value, &merged, &editor.operands(value));
        }
    }
    Ok(Some(editor.finish_pruned().graph))
}

fn is_small_constant(node: &Node) -> bool {
    node.op.constant().is_some() && node.ty.bytes() <= SMALL_CONSTANT_BYTES
}

/// Whether two nodes have the same hash of all that they are computed from. Most graphs have no
/// repeats, and this tells so several times sooner than [`originals`] does.
fn may_have_repeats(graph: &Graph) -> bool {
    let mut hashes = ValueMap::<u64>::with_capacity(graph.nodes.len());
    let mut seen = FxHashSet::with_capacity_and_hasher(graph.nodes.len(), Default::default());
    for (value, node) in graph.iter() {
        let mut hasher = FxHasher::default();
        node.op.hash(&mut hasher);
        if node.op.is_parameter() {
            value.hash(&mut hasher);
        }
        for &operand in &node.operands {
            hashes[operand].hash(&mut hasher);
        }
        let hash = hasher.finish();
        if !seen.insert(hash) && !is_small_constant(node) {
            return true;
        }
        hashes.push(hash);
    }
    false
}

/// For each value, the first that is sure to equal it. That is most often itself.
fn originals(oracle: &dyn Oracle, graph: &Graph) -> Checked<ValueMap<Value>> {
    let mut originals = ValueMap::<Value>::with_capacity(graph.nodes.len());
    let mut firsts = FxHashMap::<(&Op, Operands), Value>::default();
    firsts.reserve(graph.nodes.len());
    for (value, node) in graph.iter() {
        // Where an op lies is no part of the key, so a placed op equals no other.
        if node.op.is_parameter() || node.origin.placement.is_some() {
            originals.push(value);
            continue;
        }
        let operands = node.operands.iter().map(|&operand| originals[operand]).collect();
        originals.push(match firsts.entry((&node.op, operands)) {
            Entry::Vacant(entry) => *entry.insert(value),
            Entry::Occupied(entry) => {
                let meaning = oracle.meaning(graph, value)?;
                if is_never_shared(oracle.library(), &meaning) { value } else { *entry.get() }
            }
        });
    }
    Ok(originals)
}

fn has_dead_node(oracle: &dyn Oracle, graph: &Graph) -> bool {
    let mut is_used = graph.returned();
    for &operand in graph.nodes.iter().flat_map(|node| &node.operands) {
        is_used[operand] = true;
    }
    let is_dead = |(value, node): (Value, &Node)| {
        !is_used[value] && !node.op.is_parameter() && !oracle.library().has_effects(&node.op)
    };
    graph.iter().any(is_dead)
}

/// A node that also answers to the names of its repeats.
fn standing_for(graph: &Graph, node: &Node, repeats: &[Value]) -> Node {
    let their_names = repeats.iter().flat_map(|&repeat| graph[repeat].known_as());
    let mut merged = node.clone();
    merged.origin.sources = node.origin.sources.iter().chain(their_names).cloned().collect();
    merged
}
