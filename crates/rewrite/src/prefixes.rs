//! Sharing the start of a concat with an earlier concat.
//!
//! Each layer of a dense block joins the results of all the layers before it:
//!
//! ```text
//! ab = concat(a, b)                  ab = concat(a, b)
//! abc = concat(a, b, c)      ─►      abc = concat(ab, c)
//! ```
//!
//! A value can lie within only one result, so on the left one concat must copy. On the right each
//! holds the one before, and all are views of one buffer.

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Op, Value};
use tuck_ops::{Checked, Editor, Oracle, Primitive};

/// A concat that starts with all the operands of an earlier one.
struct SharedPrefix {
    earlier: Value,
    operands: usize,
}

/// The graph in which each concat reads the longest earlier one that it starts with, if any does.
pub(crate) fn with_shared_prefixes(oracle: &dyn Oracle, graph: &Graph) -> Checked<Option<Graph>> {
    let prefixes = shared_prefixes(oracle, graph)?;
    if prefixes.is_empty() {
        return Ok(None);
    }
    let mut editor = Editor::new(oracle, graph);
    for value in graph.values() {
        let Some(prefix) = prefixes.get(&value) else {
            editor.keep(value);
            continue;
        };
        let mut operands = vec![editor.moved()[prefix.earlier]];
        operands.extend(&editor.operands(value)[prefix.operands..]);
        editor.keep_reading(value, &operands);
    }
    Ok(Some(editor.finish().graph))
}

fn shared_prefixes(oracle: &dyn Oracle, graph: &Graph) -> Checked<FxHashMap<Value, SharedPrefix>> {
    // The concats that could have a prefix, by their op and their first two operands. Few nodes have
    // three operands, so most graphs cost just this one walk.
    let mut alike = FxHashMap::<(&Op, &[Value]), Vec<Value>>::default();
    for (value, node) in graph.iter().filter(|(_, node)| node.operands.len() > 2) {
        if let Some(Primitive::Concat(_)) = oracle.meaning(graph, value)?.primitive() {
            alike.insert((&node.op, &node.operands[..2]), Vec::new());
        }
    }

    let mut prefixes = FxHashMap::default();
    if alike.is_empty() {
        return Ok(prefixes);
    }
    // Where an op lies is no part of the key, so a placed op shares nothing.
    for (value, node) in graph.iter().filter(|(_, node)| node.origin.placement.is_none()) {
        let Some(start) = node.operands.get(..2) else { continue };
        let Some(earlier) = alike.get_mut(&(&node.op, start)) else { continue };
        let is_prefix = |&&other: &&Value| {
            let operands = &graph[other].operands;
            operands.len() < node.operands.len() && node.operands.starts_with(operands)
        };
        // Concats grow, so the latest is the longest.
        if let Some(&earlier) = earlier.iter().rfind(is_prefix) {
            let operands = graph[earlier].operands.len();
            prefixes.insert(value, SharedPrefix { earlier, operands });
        }
        earlier.push(value);
    }
    Ok(prefixes)
}
