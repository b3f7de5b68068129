//! A graph may call those above it.

use tuck_ir::Graph;

use crate::{graph, main_of, pointed, read};

const CALLEES: &str = "
graph layer(a: f32[4, 6], b: weight f32[6, 3]) {
  h = matmul(a, b)
  y = relu(h)
  return y, h
}
graph gated(a: f32[4, 6], b: f32[6, 3]) {
  on, raw = layer(a, b)
  y = mul(on, raw)
  return y
}
graph swapped(a: f32[4, 6], b: f32[6, 3]) {
  return b, a
}
";

/// What the graph returns, as one expression without the identities that name a call's results.
fn returned(graph: &Graph) -> String {
    let mut texts = graph.table(String::new());
    for (value, node) in graph.iter() {
        let operands: Vec<_> =
            node.operands.iter().map(|&operand| texts[operand].clone()).collect();
        texts[value] = match node.op.label().as_str() {
            "input" | "weight" => node.name.to_string(),
            "identity" => operands[0].clone(),
            op => format!("{op}({})", operands.join(", ")),
        };
    }
    texts[graph.outputs[0].value].clone()
}

#[test]
fn a_call_can_be_written_out() {
    for (lines, expected) in [
        ("a, b = layer(x, w)\ny = sub(a, b)", "sub(relu(matmul(x, w)), matmul(x, w))"),
        ("y = gated(neg(x), w)", "mul(relu(matmul(neg(x), w)), matmul(neg(x), w))"),
        ("a, b = swapped(x, w)\ny = matmul(b, a)", "matmul(x, w)"),
        (
            "a, h = layer(x, w)\nb, y.1 = layer(abs(x), w)\ny = add(h, y.1)",
            "add(matmul(x, w), matmul(abs(x), w))",
        ),
    ] {
        let main = graph(&(CALLEES.to_string() + &main_of(lines)));
        let inlined =
            crate::with_oracle(|oracle| tuck_ops::inline_calls(oracle, &main, &|_| false)).unwrap();
        assert_eq!(returned(&inlined), expected);
        assert_eq!(graph(&main.to_string()), main);
    }
}

#[test]
fn a_call_must_match_its_graph() {
    for (names, call, said) in [
        ("y", "layer(x, w)", "`layer` gives 2 values"),
        ("y, z", "layer(w, x)", "`layer` can't take (f32[6, 3], f32[4, 6])"),
        ("y, z", "layer(x)", "`layer` can't take (f32[4, 6])"),
        ("y, z", "layer(x, w, axis=1)", "the graph `layer` takes no attributes"),
    ] {
        let text = CALLEES.to_string() + &main_of(&format!("{names} = {call}"));
        let errors = read(&text).unwrap_err();
        assert_eq!(errors.len(), 1, "{errors:?}");
        assert_eq!(errors[0].message, said);
        assert_eq!(pointed(&text, &errors[0]), call);
    }
}

#[test]
fn a_graph_calls_neither_itself_nor_one_below_it() {
    for (text, callee) in
        [(main_of("y = main(x, w, i)"), "main"), (main_of("y = gated(x, w)") + CALLEES, "gated")]
    {
        assert_eq!(pointed(&text, &read(&text).unwrap_err()[0]), callee);
    }
}

#[test]
fn a_broken_graph_is_not_reported_again_by_its_callers() {
    let text = CALLEES.replace("relu", "rellu") + &main_of("y = gated(x, w)");
    let errors = read(&text).unwrap_err();
    assert_eq!(errors.len(), 1, "{errors:?}");
    assert_eq!(pointed(&text, &errors[0]), "rellu");
}
