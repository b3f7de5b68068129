//! What `fit` and `narrow` do to graphs that are built to need each move. The values are checked in
//! `random`.

use std::sync::Arc;

use tuck_driver::{Outcome, Request};
use tuck_ir::{Node, OpKind};
use tuck_program::Program;

use crate::database;

const KIB: usize = 1024;

const ATTENTION: &str = "graph main(q: f32[2, 512, 16], k: f32[2, 16, 512], v: f32[2, 512, 16]) {
  scores = matmul(q, k)
  y = matmul(softmax(scores), v)
  return y
}";

const CONVS: &str = "graph main(x: f32[1, 4, 64, 64], a: weight f32[64, 4, 3, 3], \
                     b: weight f32[64, 64, 3, 3], c: weight f32[4, 64, 3, 3]) {
  h = relu(conv(x, a, pads=[1, 1, 1, 1]))
  g = relu(conv(h, b, pads=[1, 1, 1, 1]))
  y = conv(g, c, pads=[1, 1, 1, 1])
  return y
}";

#[derive(Debug)]
struct Fitted {
    program: Arc<Program>,
    /// What `fit` said of its splits and recomputations, one to a line.
    decisions: String,
}

/// Compiles a graph through `smallest`, changed by `extra`.
fn fitted(text: &str, extra: &str, budget: Option<usize>) -> Outcome<Fitted> {
    let mut db = database();
    db.set_file("p.tuck", text.to_string());
    db.set_file("mine.yaml", format!("extends: smallest\n{extra}"));
    db.set_file("gate.yaml", "op: gate\ninputs: [a, b]\nbody: mul(a, sigmoid(b))");
    let compilation =
        db.compile(&Request { budget, verify_each: true, ..Request::new("p.tuck", "mine.yaml") })?;
    let program = compilation.program()?;
    let notes = compilation.notes(compilation.pipeline().passes.len());
    let edits = notes.filter(|note| ["split", "recompute"].contains(&note.code));
    let decisions = edits.map(|note| format!("{note}\n")).collect();
    Ok(Fitted { program, decisions })
}

fn pieces(program: &Program) -> impl Iterator<Item = &Node> {
    program.plan.graph.nodes.iter().filter(|node| matches!(node.op.kind(), OpKind::Piece(_)))
}

#[test]
fn attention_never_holds_its_score_matrix() {
    let program = fitted(ATTENTION, "", None).unwrap().program;
    assert!(program.arena_bytes() < 2 * 512 * 512 * 4 / 6, "{}", program.arena_bytes());
}

#[test]
fn a_users_op_is_split_like_any_other() {
    let text = "graph main(x: f32[256, 16], a: weight f32[16, 512], b: weight f32[16, 512], \
                c: weight f32[512, 16]) {
      y = matmul(gate(matmul(x, a), matmul(x, b)), c)
      return y
    }";
    let program =
        fitted(text, "ops: [./gate.yaml]\nedits: [{ remove: fuse }]", None).unwrap().program;
    assert!(pieces(&program).filter(|piece| piece.op.label() == "gate").count() > 4);
    assert!(program.arena_bytes() < 128 * KIB, "{}", program.arena_bytes());
}

#[test]
fn a_halo_is_kept_where_computing_it_again_costs_more() {
    let Fitted { program, decisions } = fitted(CONVS, "", None).unwrap();
    assert!(
        decisions.contains("along axis 2") && decisions.contains("keeping halos"),
        "{decisions}"
    );
    assert!(program.arena_bytes() < 400 * KIB, "{}", program.arena_bytes());
    assert!(program.to_string().contains("for i in 0:"), "like steps are folded into a loop");
}

#[test]
fn a_cheap_halo_is_computed_again() {
    let text = "graph main(x: f32[1, 1, 256, 256], a: weight f32[1, 16, 1, 1], \
                b: weight f32[1, 16, 3, 3]) {
      h = mul(x, a)
      y = conv(h, b, pads=[1, 1, 1, 1])
      return y
    }";
    let decisions = fitted(text, "rounding: false", Some(1536 * KIB)).unwrap().decisions;
    assert!(decisions.contains("computing halos again"), "{decisions}");
}

#[test]
fn a_sum_is_accumulated_unless_rounding_must_not_change() {
    let text = "graph main(x: f32[1, 64], w: weight f32[64, 65536]) {\n \
                y = reduce_sum(tanh(matmul(x, w)))\n return y\n}";
    let Fitted { program, decisions } = fitted(text, "", None).unwrap();
    assert!(decisions.contains("sums over") && program.arena_bytes() < 64 * KIB, "{decisions}");
    let exact = fitted(text, "rounding: false", None).unwrap().program;
    assert!(exact.arena_bytes() >= 256 * KIB);
}

#[test]
fn a_cheap_value_is_computed_again_and_not_kept_across_the_peak() {
    let text = "graph main(x: f32[256, 1], r: f32[1, 256], w: weight f32[256, 256]) {
      skip = add(x, r)
      a = matmul(skip, w)
      b = matmul(a, w)
      c = matmul(b, w)
      y = mul(c, skip)
      return y
    }";
    let Fitted { program, decisions } = fitted(
        text,
        "edits: [{ override: fit, with: { moves: [recompute] } }, { remove: fuse }]",
        None,
    )
    .unwrap();
    assert!(decisions.contains("`skip` is computed again"), "{decisions}");
    assert!(program.arena_bytes() < 3 * 256 * KIB);
}

#[test]
fn a_budget_takes_no_more_splitting_than_it_needs() {
    let count = |budget| pieces(&fitted(CONVS, "", budget).unwrap().program).count();
    let [roomy, between, least] = [Some(4096 * KIB), Some(1024 * KIB), None].map(count);
    assert!(roomy == 0 && 0 < between && between < least, "{roomy}, {between}, {least}");
}

#[test]
fn an_impossible_budget_is_refused_with_the_least_arena_and_its_step() {
    let refusal = &fitted(CONVS, "", Some(KIB)).unwrap_err()[0];
    assert!(refusal.message.contains("the least arena reached is"), "{refusal}");
    assert!(refusal.labels[0].text.contains("is the peak"));
    assert!(refusal.help.as_ref().unwrap().contains("the inputs alone take 64.00 KiB"));
}

#[test]
fn a_packed_projection_is_narrowed_to_its_slices() {
    let text = "graph main(x: f32[32, 64], w: weight f32[64, 192]) {
      q, k, v = split(matmul(x, w), axis=1, split=[64, 64, 64])
      y = matmul(matmul(q, transpose(k)), v)
      return y
    }";
    let program = fitted(text, "", Some(usize::MAX)).unwrap().program;
    let widths = program.steps().map(|step| program.plan.graph[step.value].ty.shape[1]);
    assert_eq!(widths.max(), Some(64));
}
