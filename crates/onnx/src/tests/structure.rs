//! Names, order, functions, side effects and damaged files.

use super::{Case, attribute, case, expression, graph, node};
use crate::proto;

/// Adds a function of the domain `local`, which has an attribute `slope`.
fn with_function(mut case: Case, name: &str, body: &str) -> Case {
    let body = graph(body);
    let names =
        |values: Vec<proto::ValueInfo>| values.into_iter().map(|value| value.name).collect();
    case.functions.push(proto::Function {
        name: name.into(),
        domain: "local".into(),
        inputs: names(body.inputs),
        outputs: names(body.outputs),
        nodes: body.nodes,
        defaults: vec![attribute("slope", &expression("0.5"))],
        ..Default::default()
    });
    case
}

#[test]
fn a_code_load_loads_every_function_that_its_local_function_becomes() {
    let loading = |attributes: &str| {
        let text = format!(
            "input x: f32[2]; input z: f32[3]; ai.graphcore.RemoteCodeLoad({attributes})
             a = local.Flip(x); b = local.Flip(z); output a; output b"
        );
        let body = "input x; y = Neg(x); output y";
        with_function(with_function(case(&text), "Flip", body), "Idle", body)
    };
    let loaded = |attributes: &str| {
        let graph = loading(attributes).imported().graph;
        let functions = graph.nodes.iter().filter_map(|node| node.op.moved_function());
        functions.map(|name| name.to_string()).collect::<Vec<_>>()
    };
    assert_eq!(loaded("graphId='Flip', destinationCodeMemoryType=1"), ["Flip", "Flip.1"]);
    assert_eq!(loaded("graphId='Idle'"), ["Idle"]);
    loading("graphId='Flop'").is_refused(&[
        "RemoteCodeLoad",
        "no local function called `Flop`",
        "Flip",
    ]);
    loading("graphId='Flip', destinationCodeMemoryType=0")
        .is_refused(&["not a supported destination"]);
    loading("graphId='Flip', destinationCodeMemoryType=7")
        .is_refused(&["not a supported destination"]);
}

/// The `If` comes first in the file, so it must wait for the value that its branch captures.
fn branching() -> Case {
    case("input go: bool[]; input x: f32[2]; y = If(go); t = Neg(x); output y")
        .holding("If", "then_branch", "y = Mul(t, f32[2] {2, 3}); output y")
        .holding("If", "else_branch", "y = Odd(t); output y")
}

#[test]
fn names_are_kept_and_helpers_avoid_them() {
    let odd = case(
        "input größe */ 2: f32[1]; input unused: i64[2]
         y = Sum(`größe */ 2`, y.1, y.1); y.1 = Neg(`größe */ 2`); output y",
    );
    assert_eq!(
        odd.nodes(),
        ["größe */ 2 = input", "unused = input", "y.1 = neg", "y.2 = add", "y = add"]
    );
}

#[test]
fn broken_graphs_are_refused() {
    case("a = Neg(b); b = Neg(a); output b").is_refused(&["depends on itself"]);
    case("a = Neg(b); output a").is_refused(&["`b`", "nothing defines it"]);
    case("input a: f32[1]; b = Neg(a); b = Abs(a); output b").is_refused(&["`b` is defined twice"]);
    node("Neg(f32[] {1})").opset(99).is_refused(&["opset 99"]);
}

#[test]
fn a_long_chain_in_reverse_needs_no_deep_stack() {
    let lines: String = (0..20_000).rev().map(|i| format!("v{} = Neg(v{i})\n", i + 1)).collect();
    let chain = case(&format!("v0 = i64[1] {{3}}\n{lines}y = ConstantOfShape(v20000); output y"));
    assert_eq!(chain.output_type(), "f32[3]");
}

#[test]
fn unsupported_ops_are_listed_together() {
    case("input x: f32[2]; a = Unique(x); b = Neg(a); c = Unique(b); y = acme.Warp(c); output y")
        .is_refused(&[
            "2 ops",
            "Unique (2 nodes, such as `a`)",
            "acme.Warp (1 node, such as `y`)",
            "`ops:`",
        ]);
}

#[test]
fn a_fault_is_reported_once_and_names_its_node() {
    case("input a: f32[2]; input b: f32[3]; c = Add(a, b); y = Neg(c); output y")
        .is_refused(&["the Add node that gives `c`", "broadcast"]);
}

#[test]
fn nothing_that_a_node_says_is_dropped() {
    node("Relu(f32[] {1}, leak=1)").is_refused(&["the attribute `leak`"]);
    node("Size(f32[] {1}, axis=0)").is_refused(&["the attribute `axis`"]);
    node("Size(f32[] {1}, f32[] {1})").is_refused(&["its input `c1`"]);
    case("y, more = Relu(f32[] {1}); output y").is_refused(&["its output `more`"]);
    let call = with_function(
        node("local.Flip(f32[] {1}, slant=2)"),
        "Flip",
        "input x; y = Neg(x); output y",
    );
    call.is_refused(&["`Flip` is given `slant`"]);
}

#[test]
fn functions_are_inlined_with_their_attributes_and_defaults() {
    let calls = case("input x: f32[2]; a = local.Leak(x, slope=0.25); y = local.Leak(a); output y");
    let body =
        "input x; input limit; t = LeakyRelu(x, alpha=slope); y = Clip(t, _, limit); output y";
    with_function(calls, "Leak", body).feed("x", "f32[2] {-8, 3}").gives(&["f32[2] {-1, 3}"]);
}

#[test]
fn a_function_may_not_call_itself() {
    let endless = with_function(
        node("local.Again(f32[] {1})"),
        "Again",
        "input x; y = local.Again(x); output y",
    );
    endless.is_refused(&["calls itself"]);
}

#[test]
fn only_the_branch_that_is_taken_is_imported() {
    branching().feed("go", "bool[] {true}").feed("x", "f32[2] {1, 2}").gives(&["f32[2] {-2, -6}"]);
    branching().feed("go", "bool[] {false}").is_refused(&["Odd (1 node"]);
    branching().is_refused(&["the If node", "depends on the input `go`"]);
}

#[test]
fn side_effects_keep_their_order_in_the_file() {
    let emitting = case("input x: f32[2]; test.Emit(late); test.Emit(x); late = Neg(x); output x");
    let graph = emitting.imported().graph;
    let read: Vec<_> =
        graph.nodes.iter().skip(2).map(|node| &*graph[node.operands[0]].name).collect();
    assert_eq!(read, ["late", "x"]);
    node("test.Emit(f32[] {1})").is_refused(&["declared with none"]);
}

#[test]
fn an_opaque_op_gives_any_of_its_results() {
    let halving =
        |names| case(&format!("input x: f32[8]; {names} = test.Halves(x, grainSize=4); output y"));
    assert_eq!(halving("y, _").output_type(), "f32[4]");
    assert_eq!(halving("_, y").output_type(), "i32[]");
}

#[test]
fn a_damaged_file_is_imported_or_refused_with_a_fix() {
    let mut whole = case(
        "input x: f32[1, 1, n]; a = Conv(x, f32[1, 1, 2] {1, 2}, auto_pad='SAME_UPPER', strides=[2])
         b = Pad(a, i64[2] {-1, 2}, _, i64[1] {2}); c = Resize(b, _, f32[3] {1, 1, 1.5})
         d, e = Split(c, axis=2); s = Shape(d); f = Reshape(e, s)
         y = Einsum(d, f, equation='...i,...i->i'); output y",
    );
    whole = whole.dim("n", 6);
    assert_eq!(whole.output_type(), "f32[3]");
    let bytes = whole.bytes();
    for position in 0..bytes.len() {
        for byte in [0, 1, 0x7f, 0xff] {
            let mut damaged = bytes.clone();
            damaged[position] = byte;
            let Err(errors) = whole.import_bytes(damaged) else { continue };
            assert!(!errors.is_empty());
            assert!(errors.iter().all(|error| error.help.is_some() && error.code != "bug"));
        }
    }
}
