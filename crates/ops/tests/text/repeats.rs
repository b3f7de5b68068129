//! Lines that look like earlier ones.

use tuck_ir::{Graph, Node};

use crate::{graph, main_of, pointed, read};

/// The nodes after the parameters.
fn computed(graph: &Graph) -> impl Iterator<Item = &Node> {
    graph.nodes.iter().filter(|node| !node.op.is_parameter())
}

#[test]
fn a_repeated_op_is_typed_by_its_own_operands() {
    let graph = graph(&main_of("a = neg(x)\nb = neg(w)\nc = neg(a)\nd = neg(i)\ny = neg(b)"));
    let line = |node: &Node| format!("{} {} {}", node.name, graph[node.operands[0]].name, node.ty);
    let lines = computed(&graph).map(line);
    let expected =
        ["a x f32[4, 6]", "b w f32[6, 3]", "c a f32[4, 6]", "d i i64[2]", "y b f32[6, 3]"];
    assert_eq!(lines.collect::<Vec<_>>(), expected);
}

#[test]
fn a_repeated_op_is_still_checked() {
    for (line, fault) in
        [("y: f32[2] = neg(x)", "f32[2]"), ("y = neg(x, k=1)", "k"), ("y, z = neg(x)", "neg(x)")]
    {
        let text = main_of(&format!("a = neg(x)\n{line}"));
        assert_eq!(pointed(&text, &read(&text).unwrap_err()[0]), fault);
    }
}

#[test]
fn a_nested_value_takes_no_name_from_a_later_line() {
    let graph = graph(&main_of("y = neg(neg(x))\ny.1 = neg(x)"));
    let names: Vec<_> = computed(&graph).map(|node| &*node.name).collect();
    assert_eq!(names, ["y.2", "y", "y.1"]);
}
