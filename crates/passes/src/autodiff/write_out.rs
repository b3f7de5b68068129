//! Opening up the calls and the bodies that a gradient goes through.
//!
//! The backward pass often reads the values inside an op. Once the op is written out, those are
//! values of the forward graph, and need not be computed again.

use rustc_hash::FxHashSet;
use tuck_ir::{Function, Graph, Name, OpKind, Provenance, Value, ValueMap};
use tuck_ops::{Builder, Checked, Editor, Meaning, Oracle, inline_calls, prune};

use super::active;
use super::frozen::Frozen;
use crate::declaration::declaration_of;

/// The graph without dead nodes, and without a call or a costly body between its trained weights
/// and its loss.
pub(super) fn write_out(oracle: &dyn Oracle, graph: &Graph, frozen: &Frozen<'_>) -> Checked<Graph> {
    let mut graph = prune(oracle, graph).graph;
    // Each round opens one level of definitions.
    loop {
        let is_active = active::between(oracle, &graph, &frozen.trained_weights(&graph))?;
        let active: Vec<Value> = graph.values().filter(|&value| is_active[value]).collect();

        let calls = active.iter().filter_map(|&value| graph[value].op.invocation());
        let called: FxHashSet<Name> = calls.map(|call| call.function.name.clone()).collect();
        if !called.is_empty() {
            let stays = |function: &Function| !called.contains(&function.name);
            graph = inline_calls(oracle, &graph, &stays)?;
            continue;
        }

        let meanings = oracle.meanings(&graph)?;
        let mut bodies = graph.table(None);
        for value in active {
            bodies[value] = costly_body(oracle, &meanings[value]);
        }
        if bodies.iter().all(Option::is_none) {
            return Ok(graph);
        }
        graph = with_bodies(oracle, &graph, &bodies)?;
    }
}

/// The body of an op that declares no gradient, unless it is one cheap kernel. The backward pass
/// computes the inside of such a kernel again, and so keeps only its operands alive.
fn costly_body<'a>(oracle: &dyn Oracle, meaning: &'a Meaning) -> Option<&'a Graph> {
    let differentiates_body = match declaration_of(oracle, &meaning.op) {
        Some(declaration) => declaration.gradient().is_none(),
        None => matches!(meaning.op.kind(), OpKind::Fused(_)),
    };
    let is_cheap = meaning.kernel.is_some() && !meaning.accumulates();
    if differentiates_body && !is_cheap && !meaning.is_sealed() { meaning.body() } else { None }
}

/// The graph with these bodies in place of their ops.
fn with_bodies(
    oracle: &dyn Oracle,
    graph: &Graph,
    bodies: &ValueMap<Option<&Graph>>,
) -> Checked<Graph> {
    let mut editor = Editor::new(oracle, graph);
    for (value, node) in graph.iter() {
        let Some(body) = bodies[value] else {
            editor.keep(value);
            continue;
        };
        let operands = editor.operands(value);
        let mut origin = node.origin.clone();
        origin.by.get_or_insert_with(|| Provenance::Named(node.op.label().into()));
        editor.redefine(value, origin, |builder| {
            let results = builder.splice(body, &operands, Builder::add)?;
            Ok(results[0])
        })?;
    }
    Ok(editor.finish_pruned().graph)
}
