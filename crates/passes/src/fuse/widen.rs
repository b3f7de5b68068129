//! Widening a narrow value once for each of its readers.
//!
//! An op with readers in two groups can join neither, so its result is stored. For an op that
//! widens, it is better to store the narrow operand, and to widen that again in each group.

use tuck_ir::{Graph, Node, Provenance, Value};
use tuck_ops::{Editor, Oracle};

use super::analysis::Fusability;

/// The graph in which each reader that could fuse with a widening op has its own copy of that op.
pub(super) fn for_each_reader(oracle: &dyn Oracle, fusability: &Fusability<'_>) -> Graph {
    let graph = fusability.graph();
    let returned = graph.returned();
    let needs_copy = |reader: Value, value: Value| {
        let can_fuse = |&user: &Value| fusability.reads_elementwise(user, value);
        if !fusability.widens(value) || !fusability.is_fusable(value) || !can_fuse(&reader) {
            return false;
        }
        // The first reader takes the original, unless that is needed in memory.
        let users = &fusability.users[value];
        users[0] != reader || returned[value] || !users.iter().all(can_fuse)
    };

    let mut editor = Editor::new(oracle, graph);
    for (reader, node) in graph.iter() {
        let mut operands = editor.operands(reader);
        for &value in &node.operands {
            // A reader that takes the value twice has its copy by the second time.
            let shared = editor.moved()[value];
            if !operands.contains(&shared) || !needs_copy(reader, value) {
                continue;
            }
            let builder = editor.builder();
            let name = builder.names().fresh(&graph[value].name);
            let origin = graph[value].stood_for_by(Provenance::Fuse);
            let widening = Node { name, origin, ..builder[shared].clone() };
            let copy = builder.copy(&widening, &widening.operands);
            for operand in operands.iter_mut().filter(|operand| **operand == shared) {
                *operand = copy;
            }
        }
        editor.keep_reading(reader, &operands);
    }
    editor.finish_pruned().graph
}
