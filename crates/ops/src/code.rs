//! Finding the nodes that move a function's code, and linking them to the functions that they mean.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_ir::{Attr, Function, Graph, Name, Node, Op, Value};

use crate::{Checked, CodeMove, Editor, Oracle, map_functions};

impl CodeMove {
    /// What a node does to code, if anything.
    pub fn of(oracle: &dyn Oracle, graph: &Graph, value: Value) -> Checked<Option<Self>> {
        let node = &graph[value];
        if node.op.moved_function().is_none() {
            return Ok(None);
        }
        let meaning = oracle.meaning(graph, value)?;
        let tiles = node.origin.placement.unwrap_or_default().tiles;
        Ok(meaning.primitive().and_then(|primitive| primitive.semantics().code_move(tiles)))
    }
}

/// The nodes of a graph that move code.
pub fn code_moves(oracle: &dyn Oracle, graph: &Graph) -> Checked<BTreeMap<Value, CodeMove>> {
    let mut moves = BTreeMap::new();
    for value in graph.values() {
        if let Some(code_move) = CodeMove::of(oracle, graph, value)? {
            moves.insert(value, code_move);
        }
    }
    Ok(moves)
}

/// The graph in which each op that moves code does so for the `functions` that its name stands for,
/// which are at least one.
pub fn link_code(
    oracle: &dyn Oracle,
    graph: Graph,
    functions: &dyn Fn(&Name) -> Vec<Name>,
) -> Checked<Graph> {
    let link_callee = |old: Function| {
        let graph = link_own_moves(oracle, old.graph().clone(), functions)?;
        Ok(Arc::new(old.with_graph(graph)))
    };
    let graph = map_functions(&graph, link_callee)?.unwrap_or(graph);
    link_own_moves(oracle, graph, functions)
}

/// As [`link_code`], but it leaves the graph's callees as they are.
pub(crate) fn link_own_moves(
    oracle: &dyn Oracle,
    graph: Graph,
    functions: &dyn Fn(&Name) -> Vec<Name>,
) -> Checked<Graph> {
    let moves = code_moves(oracle, &graph)?;
    if moves.is_empty() {
        return Ok(graph);
    }

    let mut editor = Editor::new(oracle, &graph);
    for (value, node) in graph.iter() {
        let targets = moves.get(&value).map_or_else(Vec::new, |found| functions(&found.function));
        let Some((last, others)) = targets.split_last() else {
            editor.keep(value);
            continue;
        };
        // The last move keeps the node's name, and the others are numbered after it.
        for function in others {
            let op = retargeted(oracle, &node.op, function)?;
            let name = editor.builder().names().fresh(&node.name);
            editor.builder().copy(&Node { name, op, ..node.clone() }, &[]);
        }
        let op = retargeted(oracle, &node.op, last)?;
        editor.replace(value, &Node { op, ..node.clone() }, &[]);
    }
    Ok(editor.finish().graph)
}

/// The op that does to the code of `function` what `op` does to another's, in normal form.
fn retargeted(oracle: &dyn Oracle, op: &Op, function: &Name) -> Checked<Op> {
    let attributes = op.attributes().iter().map(|attribute| match &*attribute.name {
        Op::MOVED_FUNCTION => (Op::MOVED_FUNCTION, Attr::Text(function.clone())),
        name => (name, attribute.value.clone()),
    });
    let meaning = oracle.shape(&Op::named(&op.label(), attributes), &[])?;
    Ok(meaning.op.clone())
}
