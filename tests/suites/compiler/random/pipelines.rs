//! Random pipelines, as YAML.

use fastrand::Rng;
use tuck_ir::{Graph, listed};

/// The passes from a graph to a program, with no search in any of them.
pub(super) const QUICK: &str =
    "{ inplace: { effort: 0 } }, { schedule: { effort: 0 } }, lower, { pack: { effort: 0 } }";

/// A pipeline like `default`, less some passes, whose priorities lead to choices that `default`
/// would not make.
pub(super) fn perverse(graph: &Graph, rng: &mut Rng) -> String {
    let op_priorities = op_priorities(rng);
    let step_priorities = step_priorities(graph, rng);
    let mut passes = String::new();
    for pass in ["fold", "simplify", "narrow", "fuse"] {
        if rng.bool() {
            passes += &format!("  - {pass}\n");
        }
    }
    let keep = rng.bool();
    let align = rng.choice([8, 64]).unwrap();
    passes += &format!("  - inplace: {{ priorities: {{ {op_priorities} }} }}\n");
    passes += &format!("  - schedule: {{ priorities: {{ {step_priorities} }} }}\n");
    passes += &format!("  - lower\n  - pack: {{ align: {align} }}\n");
    format!("keep: {keep}\npasses:\n{passes}")
}

/// A priority in `inplace` for each op that is often a view or in place.
fn op_priorities(rng: &mut Rng) -> String {
    let ops = "add sub neg relu reshape transpose slice expand concat pad scatter_nd";
    let priorities = [0, 1, 5, 10, 50, 200];
    listed(ops.split(' ').map(|op| format!("{op}: {}", rng.choice(priorities).unwrap())))
}

/// A priority in `schedule` for about half of the results.
fn step_priorities(graph: &Graph, rng: &mut Rng) -> String {
    let mut chosen = Vec::new();
    for node in &graph.nodes {
        let has_generated_name = node.name.contains(['.', '~']);
        if !node.op.is_source() && !has_generated_name && rng.bool() {
            chosen.push(&node.name);
        }
    }
    listed(chosen.iter().map(|name| format!("{name}: {}", rng.i8(-3..=3))))
}

/// A pipeline that keeps calls, and lowers them with any of its methods.
pub(super) fn with_calls(rng: &mut Rng) -> String {
    let priorities = [0, 50, 100, 100];
    let aliasing = rng.choice(priorities).unwrap();
    let reuse = rng.choice(priorities).unwrap();
    let keep = rng.bool();
    let writable = rng.bool();
    format!(
        "keep: {keep}
passes:
  - simplify
  - fuse
  - inplace
  - schedule
  - lower:
      methods: {{ aliasing: {aliasing}, post_ir_aliasing: {reuse} }}
      require_parallel_writable: {writable}
  - pack: {{ align: 4 }}
"
    )
}

/// A machine of a few tiles, over which even small tensors are spread.
pub(super) fn tiled(rng: &mut Rng) -> String {
    let tiles = rng.usize(2..8);
    let least_share = 8 << rng.usize(..3);
    let target = format!("{{ tiles: {tiles}, alignment: 8, least_share: {least_share} }}");
    let passes = "fuse, inplace, schedule, lower, { pack: { effort: 0 } }";
    format!("target: {target}\npasses: [{passes}]")
}

/// `fuse`, then `fit` with these options, and then no more search.
pub(super) fn fitting(options: &str) -> String {
    format!("passes: [fuse, {{ fit: {{ {options}, measure: [{QUICK}] }} }}, {QUICK}]")
}

/// Whether a pipeline runs `fit`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fit {
    With,
    Without,
}

/// Any valid order of the built-in passes, for any machine.
pub(super) fn any(rng: &mut Rng, fit: Fit) -> String {
    let mut passes = ["fold", "simplify", "narrow", "fuse", "simplify"].map(String::from).to_vec();
    rng.shuffle(&mut passes);
    passes.truncate(rng.usize(..=passes.len()));

    let mut optional = vec!["{ inplace: { effort: 200 } }", "{ schedule: { effort: 2000 } }"];
    match fit {
        Fit::With => {
            passes.insert(0, "inline".into());
            passes.push(any_fit(rng));
        }
        Fit::Without => optional.push("{ outline: { threshold: 0 } }"),
    }
    for pass in optional {
        if rng.u8(..4) > 0 {
            passes.push(pass.into());
        }
    }
    passes.extend(["lower", "{ pack: { effort: 2000 } }"].map(String::from));

    let tiles = rng.choice([1, 1, 1, 3]).unwrap();
    let alignment = 8 << rng.usize(..4);
    let keep = rng.u8(..4) == 0;
    let target = format!("{{ tiles: {tiles}, alignment: {alignment} }}");
    format!("keep: {keep}\ntarget: {target}\npasses: [{}]\n", listed(passes))
}

/// A short run of `fit`, with any of its moves.
fn any_fit(rng: &mut Rng) -> String {
    let moves = listed(["split", "recompute", "offload"].into_iter().filter(|_| rng.u8(..3) > 0));
    let remote_weights = rng.u8(..4) == 0;
    let options = format!("moves: [{moves}], remote_weights: {remote_weights}");
    format!("{{ fit: {{ {options}, trials: 2, max_pieces: 4, measure: [{QUICK}] }} }}")
}
