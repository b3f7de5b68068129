//! Copying halos out of their pieces.
//!
//! The last rows of a piece, its **tail**, may be needed a whole turn after the rest. Left in
//! place, thousands of tails leave gaps between them that nothing fits into. Once they are copied
//! out, all of each buffer is freed at the same time.

use tuck_ir::{Graph, Name, OpKind, Origin, Value, ValueMap};
use tuck_ops::{Checked, Editor, Oracle};

use super::recipe::Buffers;

/// A tail is worth a copy if it outlasts the rest of its piece by more nodes than this.
const LINGERING: usize = 6;

/// The graph in which each lingering tail is copied as soon as the rest of its piece has been read,
/// if there is such a tail.
pub(super) fn detach_tails(
    oracle: &dyn Oracle,
    graph: &Graph,
    name_for_copy: impl Fn(Value) -> Name,
) -> Checked<Option<Graph>> {
    let tails_after = lingering_tails(oracle, graph)?;
    if tails_after.iter().all(Vec::is_empty) {
        return Ok(None);
    }
    // A join of one part is a copy that the planner can't remove, and that is still a piece.
    let copy = Buffers::Separate.join(0);

    let mut editor = Editor::new(oracle, graph);
    for value in graph.values() {
        // A tail has been written already, ahead of its old place.
        if editor.moved().get(value).is_none() {
            editor.keep(value);
        }
        for &tail in &tails_after[value] {
            let view = editor.keep(tail);
            let builder = editor.builder();
            let name = builder.names().fresh(&name_for_copy(tail));
            let detached =
                builder.define(&name, Origin::default(), |builder| builder.add(&copy, &[view]))?;
            editor.redirect(tail, detached);
        }
    }
    Ok(Some(editor.finish().graph))
}

/// For each node, the tails to copy just after it, since it is the last other reader of their
/// piece.
fn lingering_tails(oracle: &dyn Oracle, graph: &Graph) -> Checked<ValueMap<Vec<Value>>> {
    let mut tails_after = graph.table(Vec::new());
    for (node, users) in graph.nodes.iter().zip(graph.users()) {
        if !matches!(node.op.kind(), OpKind::Piece(_)) {
            continue;
        }
        let [.., earlier_reader, last_reader] = users[..] else { continue };
        let meaning = oracle.meaning(graph, last_reader)?;
        let is_tail =
            meaning.is_part() && meaning.is_view() && meaning.result.bytes() < node.ty.bytes();
        if is_tail && last_reader.index() - earlier_reader.index() > LINGERING {
            tails_after[earlier_reader].push(last_reader);
        }
    }
    Ok(tails_after)
}
