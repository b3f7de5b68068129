//! Copying halos out of their pieces.
//!
//! The last rows of a piece may be needed a whole turn after the rest. Left in place, thousands of
//! such tails leave gaps that nothing fits. Copied out, every buffer of a split lives and dies as
//! one.

use tuck_ir::{Graph, OpKind, Origin, Value};
use tuck_ops::{Builder, Checked, Oracle};

use super::stream::join;

/// A tail is worth a copy if it outlasts the rest of its piece by more nodes than this.
const LINGERING: usize = 6;

/// The graph in which each lingering tail is copied as soon as the rest of its piece has been read.
pub(super) fn detach_tails(oracle: &dyn Oracle, graph: &Graph) -> Checked<Graph> {
    let mut tails_after: Vec<Vec<Value>> = vec![Vec::new(); graph.nodes.len()];
    for (node, users) in graph.nodes.iter().zip(graph.users()) {
        if let (OpKind::Piece(_), [.., before, tail]) = (node.op.kind(), &users[..])
            && let meaning = oracle.meaning(graph, *tail)?
            && meaning.is_part()
            && meaning.is_view()
            && meaning.result.bytes() < node.ty.bytes()
            && tail.index() - before.index() > LINGERING
        {
            tails_after[*before].push(*tail);
        }
    }
    let (mut builder, mut moved) =
        (Builder::rebuilding(oracle, graph), vec![None; graph.nodes.len()]);
    for value in graph.values() {
        // A tail is written ahead of its place.
        let own = moved[value].is_none().then_some((value, false));
        let tails = tails_after[value].iter().map(|&tail| (tail, true));
        for (next, is_tail) in own.into_iter().chain(tails) {
            let node = &graph[next];
            let operands: Vec<_> =
                node.operands.iter().filter_map(|operand| moved[*operand]).collect();
            let mut made = builder.copy(node, &operands);
            if is_tail {
                let name = builder.names().fresh(&node.name.replace(".cut~", ".halo~").into());
                made = builder.define(&name, Origin::default(), |builder| {
                    builder.add(&join(0, true), &[made])
                })?;
            }
            moved[next] = Some(made);
        }
    }
    Ok(builder.finish_like(graph, &moved.into_iter().flatten().collect::<Vec<_>>()))
}
