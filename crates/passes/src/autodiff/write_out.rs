//! Opening up the calls and the bodies that a gradient goes through.

use rustc_hash::FxHashSet;
use tuck_ir::{Function, Graph, Name, OpKind, Origin, Provenance, Value};
use tuck_ops::{Builder, Checked, Meaning, Oracle, inline_calls, prune};

use super::active;

/// The graph without dead nodes, and without a call or a costly body between its `trained` weights
/// and its loss.
pub(super) fn write_out(
    oracle: &dyn Oracle,
    graph: &Graph,
    trained: &dyn Fn(&Graph) -> Vec<Value>,
) -> Checked<Graph> {
    let mut graph = prune(oracle, graph).graph;
    // Each round opens one level of definitions.
    loop {
        let active = active::between(oracle, &graph, &trained(&graph))?;
        let on_path = || graph.values().filter(|value| active[*value]);
        let called: FxHashSet<Name> = on_path()
            .filter_map(|value| Some(graph[value].op.invocation()?.function.name.clone()))
            .collect();
        let meanings = oracle.meanings(&graph)?;
        let mut bodies = vec![None; graph.nodes.len()];
        on_path().for_each(|value| bodies[value] = costly_body(oracle, &meanings[value]));
        graph = if !called.is_empty() {
            inline_calls(oracle, &graph, &|function: &Function| !called.contains(&function.name))?
        } else if bodies.iter().any(Option::is_some) {
            with_bodies(oracle, &graph, &bodies)?
        } else {
            return Ok(graph);
        };
    }
}

/// The body of an op that declares no gradient, unless it is one cheap kernel. The backward pass
/// computes the inside of such a kernel again, and so keeps only its operands alive.
fn costly_body<'a>(oracle: &dyn Oracle, meaning: &'a Meaning) -> Option<&'a Graph> {
    let follows_body = match meaning.op.kind() {
        OpKind::Named { name, .. } => oracle.library().find(name)?.gradient().is_none(),
        kind => matches!(kind, OpKind::Fused(_)),
    };
    meaning.body().filter(|_| {
        follows_body && !meaning.is_pinned && (meaning.kernel.is_none() || meaning.accumulates())
    })
}

fn with_bodies(oracle: &dyn Oracle, graph: &Graph, bodies: &[Option<&Graph>]) -> Checked<Graph> {
    let (mut builder, mut moved) = (Builder::rebuilding(oracle, graph), Vec::<Value>::new());
    for (node, body) in graph.nodes.iter().zip(bodies) {
        let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        moved.push(match body {
            Some(body) => {
                let by = node
                    .origin
                    .by
                    .clone()
                    .or_else(|| Some(Provenance::Named(node.op.label().into())));
                builder.define(&node.name, Origin { by, ..node.origin.clone() }, |builder| {
                    builder
                        .splice(body, &operands, |builder, op, reads| builder.add(op, reads))
                        .map(|made| made[0])
                })?
            }
            None => builder.copy(node, &operands),
        });
    }
    Ok(prune(oracle, &builder.finish_like(graph, &moved)).graph)
}
