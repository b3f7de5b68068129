//! What `fit` and `narrow` do to graphs that are built to need each move. The values are checked in
//! `random`.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tuck::cli::Disk;
use tuck_driver::{Database, Outcome, Request};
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

/// `skip` is cheap to compute again, and waits across the peak.
const SKIP: &str = "graph main(x: f32[256, 1], r: f32[1, 256], w: weight f32[256, 256], \
                    v: weight f32[256, 4]) {
  skip = add(x, r)
  a = matmul(skip, w)
  b = matmul(transpose(a), a)
  y = matmul(matmul(transpose(b), skip), v)
  return y
}";

#[derive(Debug)]
struct Fitted {
    program: Arc<Program>,
    /// What `fit` said of its splits and recomputations, one to a line.
    decisions: String,
}

/// `smallest`, but with no chain and no overlap to save the bytes that a test wants `fit` to save.
const UNAIDED: &str = "extends: smallest
edits:
  - { override: inplace, with: { chains: false, overlap: false } }
  - override: fit
    with: { measure: [{ inplace: { chains: false, overlap: false } }, schedule, lower, pack] }
";

/// Compiles a graph through [`UNAIDED`], changed by `extra`.
fn fitted(text: &str, extra: &str, budget: Option<usize>) -> Outcome<Fitted> {
    fitted_through("./unaided.yaml", text, extra, budget)
}

fn fitted_through(base: &str, text: &str, extra: &str, budget: Option<usize>) -> Outcome<Fitted> {
    let mut db = database();
    db.set_file("unaided.yaml", UNAIDED.to_string());
    db.set_file("p.tuck", text.to_string());
    db.set_file("mine.yaml", format!("extends: {base}\n{extra}"));
    db.set_file("gate.yaml", "op: gate\ninputs: [a, b]\nbody: mul(a, sigmoid(b))");
    let compilation =
        db.compile(&Request { budget, verify_each: true, ..Request::new("p.tuck", "mine.yaml") })?;
    let program = compilation.program()?;
    let notes = compilation.notes(compilation.pipeline().passes.len());
    let edits =
        notes.filter(|note| ["split", "recompute", "search-cut-short"].contains(&note.code));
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
fn a_larger_budget_never_fails_or_splits_more() {
    let tiles = "target: { tiles: 2, tile_memory: 640KiB }";
    let unaided = [(CONVS, ""), (ATTENTION, ""), (SKIP, ""), (ATTENTION, tiles)];
    let cases = unaided.map(|(text, extra)| ("./unaided.yaml", text, extra));
    for (base, text, extra) in cases.into_iter().chain([("smallest", CONVS, "")]) {
        let fitted = |text, extra, budget| fitted_through(base, text, extra, budget);
        let least = fitted(text, extra, None).unwrap().program.arena_bytes();
        let unsplit = fitted(text, "", Some(usize::MAX)).unwrap().program.arena_bytes();
        let rising = std::iter::successors(Some(least * 3 / 4), |budget| Some(budget * 9 / 8));
        let mut budgets: Vec<usize> = rising.take_while(|&budget| budget < unsplit).collect();
        budgets.extend([least - 1, least, least + 1, unsplit - 1, unsplit]);
        budgets.sort_unstable();

        // A budget that is refused counts as more pieces than any other.
        let count = |&budget: &usize| match fitted(text, extra, Some(budget)) {
            Ok(Fitted { program, .. }) => pieces(&program).count(),
            Err(errors) => {
                assert!(budget < least && errors[0].code == "over-budget", "{}", errors[0]);
                usize::MAX
            }
        };
        let counts: Vec<usize> = budgets.iter().map(count).collect();
        assert!(counts.is_sorted_by(|a, b| a >= b), "{counts:?} for {budgets:?} of {text}");
        assert!(counts[0] > counts[counts.len() - 1], "{counts:?} for {text}");
    }
}

#[test]
fn a_tile_that_is_too_full_takes_no_more_splitting_than_it_needs() {
    let tiles = "target: { tiles: 2, tile_memory: 640KiB }";
    let count = |budget| pieces(&fitted(ATTENTION, tiles, budget).unwrap().program).count();
    let [roomy, least] = [Some(usize::MAX), None].map(count);
    assert!(0 < roomy && roomy < least, "{roomy}, {least}");
}

#[test]
fn a_search_that_a_count_cuts_short_says_so() {
    let one_trial = "edits: [{ override: fit, with: { trials: 1 } }]";
    assert!(fitted(CONVS, one_trial, None).unwrap().decisions.contains("than its `trials` allow"));
    assert!(!fitted(CONVS, "", None).unwrap().decisions.contains("`fit`"));

    let link = |at: usize| format!("h{} = matmul(h{at}, w)\n", at + 1);
    let chain: String = (0..200).map(link).collect();
    let text = format!(
        "graph main(h0: f32[4096, 512], w: weight f32[512, 512]) {{\n{chain}return h200\n}}"
    );
    let mut db = database();
    db.set_file("p.tuck", text);
    db.set_file("mine.yaml", "passes: [fit: { trials: 0, measure: [lower, pack] }, lower]");
    let compilation = db.compile(&Request::new("p.tuck", "mine.yaml")).unwrap();
    let mut cut_short = compilation.notes(1).filter(|note| note.code == "search-cut-short");
    assert!(cut_short.any(|note| note.message.contains("the longest runs of ops")));
}

/// The program of a pipeline, and how many queries with these names it took.
fn queries_for(text: &str, pipeline: &str, names: &'static [&str]) -> (Arc<Program>, usize) {
    let count = Arc::new(AtomicUsize::new(0));
    let counter = count.clone();
    let mut db = Database::observed(Arc::new(Disk::default()), move |query| {
        counter.fetch_add(usize::from(names.contains(&query)), Ordering::Relaxed);
    });
    db.set_file("p.tuck", text.to_string());
    db.set_file("mine.yaml", pipeline.to_string());
    let program = db.compile(&Request::new("p.tuck", "mine.yaml")).unwrap().program().unwrap();
    (program, count.load(Ordering::Relaxed))
}

#[test]
fn the_database_keeps_nothing_of_the_candidates_that_lose() {
    let (program, signatures) = queries_for(CONVS, "extends: smallest", &["shape"]);
    let (_, for_the_winner) = queries_for(&program.to_string(), "passes: [pack]", &["shape"]);
    let (_, for_the_model) = queries_for(CONVS, "extends: default", &["shape"]);
    assert!(signatures <= for_the_winner + for_the_model, "{signatures}, {for_the_winner}");
}

#[test]
fn the_winner_is_planned_again_only_by_other_passes() {
    let planning = &["inplace_segment", "schedule_segment"];
    let (reused, queries) =
        queries_for(CONVS, "passes: [fit, inplace, schedule, lower, pack]", planning);
    assert_eq!(queries, 0);
    // `inline` changes nothing here, but it is not the pass that `fit` ran next.
    let (again, queries) =
        queries_for(CONVS, "passes: [fit, inline, inplace, schedule, lower, pack]", planning);
    assert!(queries > 0);
    assert_eq!(reused, again);
}

#[test]
fn coarser_pieces_are_tried_where_the_lowest_peak_packs_badly() {
    let text = "graph main(x: f16[1, 6, 262], a: weight f16[8, 6, 3], b: weight f16[8], \
                c: weight f16[8], d: weight f16[8], e: weight f16[8], f: weight f16[8], \
                g: weight f16[5, 8, 1], h: weight f16[5], i: weight f16[5, 5, 1], \
                j: weight f16[5]) {
      gated = sigmoid(batch_normalization(conv(x, a, b, pads=[2, 1]), c, d, e, f))
      early = conv(gated, g, h)
      late = relu(pad(conv(early, i, j), pads=[0, 0, 3, 0, 0, 0], mode=\"edge\"))
      return early, late
    }";
    let arena =
        |budget| fitted_through("smallest", text, "", budget).unwrap().program.arena_bytes();
    assert!(arena(None) <= arena(Some(6500)));
}

#[test]
fn an_option_from_the_command_line_applies_to_what_is_measured() {
    let mut db = database();
    db.set_file("p.tuck", CONVS.to_string());
    // With overlaps this is met with no split, and without them it needs one.
    let budget = 1536 * KIB;
    let mut request = Request { budget: Some(budget), ..Request::new("p.tuck", "smallest") };
    assert_eq!(pieces(&db.compile(&request).unwrap().program().unwrap()).count(), 0);

    request.overrides.settings.insert("inplace.overlap".into(), "false".into());
    let program = db.compile(&request).unwrap().program().unwrap();
    assert!(pieces(&program).count() > 0 && program.arena_bytes() <= budget);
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
