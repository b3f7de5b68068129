//! Writing out the bodies of composite ops.

use tuck_ir::{Edited, Graph, Provenance};

use crate::{Checked, Editor, Oracle};

/// The graph with every body that is not one kernel written out, so that each node can be one step.
pub fn inline(oracle: &dyn Oracle, graph: &Graph) -> Checked<Edited> {
    let mut editor = Editor::new(oracle, graph);
    for (value, node) in graph.iter() {
        let meaning = oracle.meaning(graph, value)?;
        if meaning.inlined().is_none() {
            editor.keep(value);
            continue;
        }
        let operands = editor.operands(value);
        let mut origin = node.origin.clone();
        origin.by.get_or_insert_with(|| Provenance::Named(node.op.label().into()));
        editor.redefine(value, origin, |builder| builder.add_inlined(&meaning, &operands))?;
    }
    Ok(editor.finish_pruned())
}
