//! Outlining and code loading.

use std::sync::Arc;

use tuck_driver::Request;
use tuck_ir::listed;

use tuck_program::{CodeUse, Program, check};

use crate::database;
use crate::support::{value, with_program_under};

const PLANNED: &str = "passes: [inplace, schedule, lower, pack]";

/// A `main` with these lines, which `; ` separates.
fn main_of(lines: &str) -> String {
    let body = lines.replace("; ", "\n");
    format!("graph main(x: f32[4, 4], w: weight f32[4, 4]) {{\n{body}\n}}")
}

/// The steps of each function that `outline` makes, with these options, of a `main` with these
/// lines.
fn outlined(lines: &str, options: &str) -> Vec<usize> {
    let text = main_of(lines);
    let pipeline = format!("passes: [outline: {{ replan: [schedule], {options} }}, lower]");
    let code = with_program_under(&text, &pipeline, |oracle, program| {
        CodeUse::of(oracle, &program).unwrap()
    });
    code.functions.into_values().collect()
}

/// A chain that applies each of these in turn, with `_` for the value so far.
fn chain(ops: &[&str]) -> String {
    let mut lines = "v0 = abs(x); ".to_string();
    for (at, op) in ops.iter().enumerate() {
        let expression = op.replace('_', &format!("v{at}"));
        lines += &format!("v{} = {expression}; ", at + 1);
    }
    lines + &format!("return v{}", ops.len())
}

#[test]
fn the_threshold_says_what_is_worth_a_function() {
    let relus = chain(&["relu(_)", "neg(_)", "relu(_)"]);
    assert_eq!(outlined(&relus, ""), [0; 0]);
    assert_eq!(outlined(&relus, "threshold: 0.1"), [0; 0]);
    assert_eq!(outlined(&relus, "threshold: 0.05"), [1]);
    assert_eq!(outlined(&chain(&["matmul(_, w)"; 2]), "threshold: 1000"), [0; 0]);
}

#[test]
fn wiring_and_attributes_count() {
    let loose = "threshold: 0.15, copy_cost_pruning: false";
    assert_eq!(
        outlined("a = neg(x); b = sub(a, x); c = neg(b); d = sub(c, b); return d", loose),
        [2]
    );
    assert_eq!(
        outlined("a = neg(x); b = sub(a, x); c = neg(b); d = sub(b, c); return d", loose),
        [0; 0]
    );
    assert_eq!(
        outlined("a = neg(x); b = sub(a, x); c = neg(b); d = sub(c, x); return d", loose),
        [0; 0]
    );
    assert_eq!(outlined(&chain(&["neg(_)", "add(_, 2)", "neg(_)", "add(_, 2)"]), loose), [2]);
    assert_eq!(outlined(&chain(&["neg(_)", "add(_, 2)", "neg(_)", "add(_, 3)"]), loose), [0; 0]);
}

#[test]
fn placement_and_recomputation_count() {
    let products =
        |note: &str| outlined(&format!("a = matmul(x, w); b = matmul(a, w) {note}; return b"), "");
    assert_eq!(products("by fuse"), [1]);
    assert_eq!(products("by recompute"), [0; 0]);
    assert_eq!(products("on device 0"), [0; 0]);
}

#[test]
fn loads_of_different_buffers_never_match() {
    let loads = |second: usize| {
        let lines = format!(
            "remote_store(x, buffer=0); remote_store(w, buffer=1); \
             a = remote_load(x, buffer=0); b = remote_load(a, buffer={second}); return a, b"
        );
        outlined(&lines, "")
    };
    assert_eq!(loads(0), [1]);
    assert_eq!(loads(1), [0; 0]);
}

#[test]
fn a_match_is_valued_without_those_nested_in_it() {
    let block = ["matmul(_, w)", "matmul(_, w)", "matmul(_, _)"];
    let twice = chain(&[block, block].concat());
    // The inner function is one product. The outer has two calls of it, a third product, and the
    // calls' copies.
    assert!(matches!(outlined(&twice, "")[..], [1, outer] if outer >= 3));
    assert_eq!(outlined(&twice, "nested: false"), [3]);
    assert_eq!(outlined(&chain(&["matmul(_, w)"; 4]), ""), [1]);
}

#[test]
fn pruning_drops_cheap_ops_that_only_add_copies() {
    let lines = "a = matmul(x, w); b = add(a, w); p = expand(b, shape=[64, 4, 4]); \
                 c = matmul(b, w); d = add(c, w); q = expand(d, shape=[64, 4, 4]); return p, q, d";
    assert_eq!(outlined(lines, ""), [2]);
    assert_eq!(outlined(lines, "copy_cost_pruning: false"), [3]);
}

#[test]
fn a_long_chain_is_outlined_within_the_effort() {
    let ops = ["matmul(_, w)", "relu(_)"].repeat(5000);
    let text = main_of(&chain(&ops));
    let mut db = database();
    db.set_file("model.tuck", text);
    db.set_file(
        "pipeline.yaml",
        "passes: [outline: { replan: [schedule: { effort: 0 }] }]".to_string(),
    );
    let outlined =
        db.compile(&Request::new("model.tuck", "pipeline.yaml")).unwrap().after(1).unwrap();
    let main = outlined.graph();
    let graphs = main.functions().into_iter().map(|function| function.graph()).chain([main]);
    let products =
        graphs.flat_map(|graph| &graph.nodes).filter(|node| node.op.label() == "matmul").count();
    assert!(products <= 3, "{products} products are still written");
}

/// Three functions of one step, and a `main` that calls these in turn.
fn calling(calls: &[&str]) -> String {
    let function =
        |(name, op)| format!("graph {name}(x: f32[4]) {{\n  y = {op}(x)\n  return y\n}}\n");
    let functions = [("f", "neg"), ("g", "relu"), ("h", "abs")].map(function).concat();
    let calls: Vec<_> = calls.iter().map(|name| format!("{name}(_)")).collect();
    let lines = chain(&Vec::from_iter(calls.iter().map(String::as_str))).replace("; ", "\n");
    format!("{functions}graph main(x: f32[4]) {{\n{lines}\n}}")
}

/// A machine with room for this many graphs.
fn holding(graphs: usize) -> String {
    format!("target: {{ graph_code: 1, step_code: 0, code_memory: {graphs} }}\n{PLANNED}")
}

fn moves(program: &Program) -> String {
    let moves = program.plan.graph.nodes.iter().filter(|node| node.op.moved_function().is_some());
    listed(moves.map(|node| &node.name))
}

#[test]
fn the_code_that_is_needed_furthest_ahead_is_evicted() {
    let text = calling(&["f", "g", "h", "f", "h", "g"]);
    let moves = |graphs| with_program_under(&text, &holding(graphs), |_, program| moves(&program));
    assert_eq!(moves(4), "");
    assert_eq!(moves(3), "f.load, g.load, g.evict, h.load, f.evict, g.load.1, g.evict.1, h.evict");
}

/// What the checker says once the node `name` is left out.
fn fault_without(name: &str) -> String {
    with_program_under(&calling(&["f", "g"]), &holding(2), |oracle, mut program| {
        let left_out = value(&program, name);
        Arc::make_mut(&mut program.plan).storage[left_out].variant = tuck_ir::Variant::Unset;
        check(oracle, &program, &[]).expect_err("the checker misses the bug").message.to_string()
    })
}

#[test]
fn the_checker_finds_code_that_is_absent_or_too_much() {
    assert_eq!(fault_without("g.load"), "`g.y~0` runs while the code of `g` is not resident");
    assert!(fault_without("f.evict").starts_with("`g.load` has 3 B of code resident"));
    // The first run is sound. The second starts with `g` still there.
    assert!(fault_without("g.evict").starts_with("`f.load` has 3 B of code resident"));
}
