//! Working by segments loses nothing that a pass would find in a short graph.

use std::fmt::Write;
use std::sync::Arc;

use tuck_driver::{Compilation, Ir};
use tuck_ir::{Diagnostic, Plan, Variant};
use tuck_segment::{Cutter, Digest, Recall};

use crate::support::with_compilation;

/// The lines of some layers, from `x0` to `x{count}`. In `layer`, `@` stands for the number of a
/// layer, and `OUT` for its result.
fn layers(count: usize, layer: &str) -> String {
    let mut text = String::new();
    for index in 0..count {
        let lines = layer.replace("OUT", &format!("x{}", index + 1));
        writeln!(text, "{}", lines.replace('@', &index.to_string())).unwrap();
    }
    text
}

fn graph(body: &str, result: &str) -> String {
    format!("graph main(x0: f32[64, 64], w: weight f32[64, 64]) {{\n{body}\nreturn {result}\n}}")
}

struct Compiled {
    /// How many segments the model has where no pass adds a tie.
    segments: usize,
    ir: Ir,
    notes: Vec<Diagnostic>,
}

fn compile(text: &str, passes: &str) -> Compiled {
    with_compilation(text, &format!("passes: [{passes}]"), |compilation| {
        let count = compilation.pipeline().passes.len();
        let digest = digest_of_model(compilation);
        Compiled {
            segments: Cutter::new(&digest).cut(&Recall::default()).len(),
            ir: compilation.after(count).unwrap(),
            notes: compilation.notes(count).cloned().collect(),
        }
    })
}

fn digest_of_model(compilation: &Compilation<'_>) -> Digest {
    let model = compilation.model().unwrap().ir.graph().clone();
    Digest::new(compilation.oracle(), Arc::new(model)).unwrap()
}

impl Compiled {
    fn count(&self, op: &str) -> usize {
        self.ir.graph().nodes.iter().filter(|node| node.op.label() == op).count()
    }

    fn plan(&self) -> &Plan {
        match &self.ir {
            Ir::Plan(plan) => plan,
            Ir::Program(program) => &program.plan,
            Ir::Graph(_) => panic!("no pass made a plan"),
        }
    }

    fn arena(&self) -> usize {
        let Ir::Program(program) = &self.ir else { panic!("no pass made a program") };
        program.arena_bytes()
    }
}

const TENSOR: usize = 64 * 64 * 4;
const PLANNING: &str = "inplace, schedule, lower, pack";

#[test]
fn a_chain_of_writes_in_place_runs_on_across_cuts() {
    let compiled = compile(&graph(&layers(500, "OUT = sin(x@)"), "x500"), PLANNING);
    assert!(compiled.segments > 5);
    assert_eq!(compiled.arena(), TENSOR);
}

#[test]
fn a_skip_connection_prevents_no_cut_and_still_lies_in_its_concat() {
    let body = layers(300, "OUT = matmul(x@, w)") + "y = concat(x1, x300, axis=0)";
    let compiled = compile(&graph(&body, "y"), PLANNING);
    assert!(compiled.segments > 5);
    let plan = compiled.plan();
    assert_eq!(plan[plan.graph.outputs[0].value].variant, Variant::Holds(vec![0, 1]));
}

#[test]
fn an_output_that_a_later_segment_reads_leaves_its_own_just_once() {
    let text = graph(&(layers(300, "OUT = matmul(x@, w)") + "y = add(x1, x300)"), "x1, y");
    with_compilation(&text, "extends: default", |compilation| {
        let digest = digest_of_model(compilation);
        let segments = Cutter::new(&digest).cut(&Recall::default());
        // One exit is `x1`, and the other is the value just before the cut.
        assert_eq!(segments[0].exits.len(), 2);
    });
    assert_eq!(compile(&text, PLANNING).arena(), 3 * TENSOR);
}

#[test]
fn a_write_is_ordered_after_a_read_in_an_earlier_segment() {
    let body = layers(300, "OUT = matmul(x@, w)") + "z = sin(x1)\ny = matmul(z, x300)";
    let compiled = compile(&graph(&body, "y"), "inplace");
    let plan = compiled.plan();
    let (z, _) = plan.graph.iter().find(|(_, node)| &*node.name == "z").unwrap();
    assert_eq!(plan[z].variant, Variant::Over(0));
    let awaited: Vec<&str> = plan[z].after.iter().map(|&it| &*plan.graph[it].name).collect();
    assert_eq!(awaited, ["x2"]);
}

#[test]
fn a_refusal_names_the_reader_in_a_later_segment() {
    let body = layers(300, "OUT = sin(x@)") + "y = add(x300, x1)";
    let compiled = compile(&graph(&body, "y"), "inplace");
    let messages: Vec<&str> = compiled.notes.iter().map(|note| &*note.message).collect();
    let expected = "`x2` is not written over `x1`: `y` reads `x1`, and is scheduled after it";
    assert!(messages.contains(&expected), "{messages:?}");
}

#[test]
fn a_graph_with_no_narrow_point_is_scheduled_whole() {
    // All the terms are written first, and only then added up.
    let terms = layers(200, "t@ = matmul(x0, mul(w, @.5))");
    let sums = layers(200, "OUT = add(x@, t@)");
    let compiled = compile(&graph(&(terms + &sums), "x200"), PLANNING);
    assert_eq!(compiled.segments, 1);
    assert_eq!(compiled.arena(), 3 * TENSOR);
}

#[test]
fn a_rule_matches_wherever_the_cuts_would_fall() {
    // The outer pair cancels only once the inner pair has.
    let layer = "OUT = sin(neg(transpose(transpose(neg(x@)))))";
    for padding in 0..5 {
        let start = format!("s = {}x0{}\n", "cos(".repeat(padding + 1), ")".repeat(padding + 1));
        let body = start + &layers(60, layer).replace("x0", "s");
        let rules = "[{ name: a, match: neg(neg(a)), to: a }, \
                     { name: b, match: transpose(transpose(a)), to: a }]";
        let compiled = compile(&graph(&body, "x60"), &format!("simplify: {{ rules: {rules} }}"));
        assert!(compiled.segments > 3);
        assert_eq!([compiled.count("neg"), compiled.count("transpose")], [0, 0]);
    }
}

#[test]
fn equal_ops_are_computed_once_however_far_apart() {
    let body = layers(200, "m@ = exp(x0)\nOUT = matmul(x@, m@)");
    let compiled = compile(&graph(&body, "x200"), "simplify");
    assert_eq!(compiled.count("exp"), 1);
}

#[test]
fn a_value_of_weights_that_every_layer_reads_prevents_no_cut_and_is_computed_once() {
    let body = "t = transpose(neg(w))\n".to_string() + &layers(300, "OUT = matmul(x@, t)");
    let compiled = compile(&graph(&body, "x300"), &format!("simplify, {FUSING}"));
    assert!(compiled.segments > 5);
    assert_eq!([compiled.count("neg"), compiled.count("transpose")], [1, 1]);
    assert_eq!(compiled.arena(), 2 * TENSOR);
}

#[test]
fn a_large_value_of_weights_that_lies_in_the_arena_is_not_copied() {
    // No strides make this reshape a view, and `w` has another reader, so it can't be lazy.
    let start = "t = reshape(transpose(w), shape=[128, 512])\nu = matmul(x0, transpose(w))\n";
    let body = layers(200, "OUT = add(t, sin(x@))");
    let header = "graph main(x0: f32[128, 512], w: weight f32[128, 512])";
    let text = format!("{header} {{\n{start}{body}return x200, u\n}}");
    let passes = format!("passes: [{PLANNING}]");
    assert!(with_compilation(&text, &passes, |it| it.program().is_ok()));
}

#[test]
fn no_cut_parts_a_product_from_its_epilogue() {
    let body = layers(200, "OUT = relu(matmul(x@, w))");
    let compiled = compile(&graph(&body, "x200"), "fuse");
    assert_eq!(compiled.count("matmul+relu"), 200);
}

/// Every such layer is at the peak, until a rule of `inplace` moves its relu before its expand.
const WIDE_LAYER: &str = "e@ = relu(expand(x@, shape=[8, 64, 64]))
OUT = reduce_sum(e@, axes=[0], keepdims=false)";

#[test]
fn the_rules_of_inplace_run_however_long_the_graph_is() {
    let arena = |count: usize, passes: &str| {
        compile(&graph(&layers(count, WIDE_LAYER), &format!("x{count}")), passes).arena()
    };
    let short = arena(2, PLANNING);
    assert!(short < arena(2, "inplace: { effort: 0 }, schedule, lower, pack"));
    assert_eq!(arena(2600, PLANNING), short);
}

#[test]
fn a_search_that_is_cut_short_says_so() {
    let text = graph(&layers(12, WIDE_LAYER), "x12");
    let is_cut_short = |passes: &str| {
        compile(&text, passes).notes.iter().any(|note| note.code == "search-cut-short")
    };
    assert!(is_cut_short("inplace: { effort: 1 }"));
    assert!(!is_cut_short("inplace"));
}

/// Narrow layers on both sides of one that is four times as wide.
fn layers_round_a_peak() -> String {
    let first = layers(100, "OUT = sin(matmul(x@, w))");
    let peak = "wide = matmul(x100, concat(w, w, w, w, axis=1))
        y0 = matmul(wide, concat(w, w, w, w, axis=0))\n";
    let last = layers(100, "OUT = sin(matmul(x@, w))").replace('x', "y");
    first + peak + &last
}

/// With no chains or overlaps, each product takes a whole tensor beside its operands.
const FUSING: &str = "fuse, inplace: { chains: false, overlap: false }, schedule, lower, pack";

#[test]
fn a_large_input_that_is_read_late_is_made_small_early() {
    let parameters = "x0: f32[64, 64], big: f32[64, 512], w: weight f32[64, 64]";
    let text = format!(
        "graph main({parameters}, down: weight f32[512, 64]) {{
        {}
        z = add(y100, matmul(big, down))
        return z
        }}",
        layers_round_a_peak()
    );
    // The peak is at the start, where `big` is made small. Kept for longer, it would give 13.
    assert_eq!(compile(&text, FUSING).arena(), 10 * TENSOR);
}

#[test]
fn no_cut_keeps_a_large_output_of_a_small_value_from_being_computed_later() {
    let segments = |head: &str| {
        let start = format!("s = sin(x0)\nhead = {head}\n");
        let body = start + &layers(300, "OUT = matmul(x@, w)").replace("x0", "s");
        compile(&graph(&body, "x300, head"), "fold").segments
    };
    assert!(segments("matmul(s, w)") > 5);
    assert_eq!(segments("matmul(s, concat(w, w, axis=1))"), 1);
}

#[test]
fn a_view_of_a_spilled_value_stays_with_its_fetches() {
    let start = "far = reshape(spill(x0), shape=[64, 64])\ns = fetch(far)\n";
    let chain = layers(200, "OUT = matmul(x@, w)").replace("x0", "s");
    let body = format!("{start}{chain}y = add(x200, fetch(far))");
    assert!(with_compilation(&graph(&body, "y"), "extends: default", |it| it.program().is_ok()));
}

#[test]
fn no_cut_parts_a_concat_from_a_later_write_over_its_operand() {
    let segments = |last: &str| {
        let start = "s = sin(x0)\nc = concat(s, x0, axis=0)\nt = matmul(concat(w, w, axis=1), c)\n";
        let chain = layers(300, "OUT = matmul(x@, w)").replace("x0", "t");
        let text = graph(&format!("{start}{chain}y = {last}(x300, s)"), "y");
        with_compilation(&text, "extends: default", |compilation| {
            let digest = digest_of_model(compilation);
            let mut cutter = Cutter::new(&digest);
            tuck_plan::tie_sharing(&mut cutter);
            cutter.cut(&Recall::default()).len()
        })
    };
    assert!(segments("matmul") > 5);
    assert_eq!(segments("add"), 1);
}
