//! Random graphs through whole pipelines, against the reference evaluator.
//!
//! `TUCK_SEEDS=N` tries the seeds below `N`, and `TUCK_SEEDS=A..B` a range of them. Every 40th
//! graph also goes through C, or with `TUCK_C_EVERY=N` every `N`th. The seed also decides the
//! order in which the executor runs each step's blocks.
//!
//! A generator writes a graph's text from a seed, [`pipelines`] draws pipelines, and a [`Trial`]
//! compares what they compile with the evaluator. Some tests also count how many programs used the
//! feature that they are about, lest it go untested. They do so only if enough seeds were tried.

mod bounded;
mod broadcasts;
mod calls;
mod chains;
mod draft;
mod layers;
mod memories;
mod obstacles;
mod overlaps;
mod pipelines;
mod rows;
mod sizes;
mod states;
mod streams;
mod ties;
mod trial;
mod views;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use pipelines::Fit;
use trial::{Trial, parameters};
use tuck_config::Overrides;
use tuck_driver::Request;
use tuck_eval::Drawer;
use tuck_ir::{Graph, Node, OpKind, Scalar, Tensor, listed};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_run::BlockOrder;

use crate::database;
use crate::feedback::assert_feeds_back;

/// Writes the graph of a seed.
type Generate = fn(&dyn Oracle, u64) -> String;
/// Draws a tensor for each parameter of a graph, from a seed.
type Draw = fn(&dyn Oracle, &Graph, u64) -> Vec<Tensor>;

/// Tests the graph of each seed, and names all the seeds that fail.
fn for_each_graph(
    usual_count: u64,
    generate: Generate,
    draw: Draw,
    mut test: impl FnMut(&mut Trial<'_>, &mut Rng),
) {
    let c_period = std::env::var("TUCK_C_EVERY")
        .map_or(40, |period| period.parse().expect("TUCK_C_EVERY is a number"));
    let mut db = database();
    let mut failed = Vec::new();
    for seed in crate::seeds("TUCK_SEEDS", usual_count) {
        let text = {
            let (_, oracle) = db.pipeline("reference", &Overrides::default()).unwrap();
            generate(&oracle, seed)
        };
        println!("# seed {seed}\n{text}");
        let attempt = || {
            let mut trial = Trial::new(&mut db, &text, |oracle, graph| draw(oracle, graph, seed));
            trial.is_in_c = seed.is_multiple_of(c_period);
            trial.block_order = match seed % 3 {
                0 => BlockOrder::Shuffled(seed),
                1 => BlockOrder::Fastest,
                _ => BlockOrder::Backward,
            };
            test(&mut trial, &mut Rng::with_seed(seed));
        };
        if catch_unwind(AssertUnwindSafe(attempt)).is_err() {
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

/// Small whole numbers, on which sums and comparisons are exact in any order.
fn whole_numbers(_: &dyn Oracle, graph: &Graph, seed: u64) -> Vec<Tensor> {
    let mut rng = Rng::with_seed(seed);
    parameters(graph)
        .map(|node| Tensor::from_fn(node.ty.clone(), |_| Scalar::Int(rng.i128(-4..=4))))
        .collect()
}

/// The data that `tuck verify` draws, which neither vanishes nor overflows in a deep graph.
fn well_scaled(oracle: &dyn Oracle, graph: &Graph, seed: u64) -> Vec<Tensor> {
    let drawer = Drawer::new(oracle, graph, seed).unwrap();
    parameters(graph).map(|node| drawer.draw(node)).collect()
}

fn has_node(program: &Program, is_wanted: impl Fn(&Node) -> bool) -> bool {
    program.plan.graph.nodes.iter().any(is_wanted)
}

/// How deeply a program's calls nest, unless it has no step.
fn call_depth(program: &Program) -> Option<usize> {
    program.steps().map(|step| program.plan[step.value].within.len()).max()
}

#[test]
fn graphs_of_views_compute_what_the_evaluator_does() {
    for_each_graph(200, views::graph, whole_numbers, |trial, rng| {
        trial.pipeline("reference", None);
        trial.pipeline("default", None);
        trial.custom(pipelines::perverse(&trial.graph, rng));
    });
}

#[test]
fn graphs_of_broadcasts_compute_what_the_evaluator_does() {
    for_each_graph(80, broadcasts::graph, whole_numbers, |trial, rng| {
        trial.pipeline("default", None);
        trial.custom(pipelines::perverse(&trial.graph, rng));
    });
}

#[test]
fn graphs_of_many_segments_compute_what_the_evaluator_does() {
    let mut tried = 0;
    let mut segments = 0;
    for_each_graph(30, streams::graph, whole_numbers, |trial, rng| {
        tried += 1;
        segments += trial.segments();
        trial.custom("passes: [inplace, schedule, lower, pack: { effort: 20000 }]".into());
        trial.pipeline("default", None);
        // Its priorities move steps as far as the plan lets them, across the cuts too.
        trial.custom(pipelines::perverse(&trial.graph, rng));
    });
    assert!(tried < 30 || segments >= 2 * tried, "{tried} graphs had {segments} segments");
}

#[test]
fn streaming_graphs_can_feed_their_state_back() {
    let mut tried = 0;
    let mut same = 0;
    let mut apart = 0;
    let mut copied = 0;
    for_each_graph(80, states::graph, whole_numbers, |trial, rng| {
        let program = trial.pipeline("default", None);
        let successors = assert_feeds_back(&program);
        tried += 1;
        same += successors.same;
        apart += successors.apart;
        copied += usize::from(program.to_string().contains(".copy"));
        trial.custom(pipelines::perverse(&trial.graph, rng));
    });
    assert!(
        tried < 80 || same.min(apart).min(copied) >= 10,
        "{same} inputs had their successor's bytes, {apart} didn't, and {copied} graphs copied one"
    );
}

#[test]
fn graphs_of_chains_compute_what_the_evaluator_does() {
    let mut unchained = Vec::new();
    for_each_graph(28, chains::graph, well_scaled, |trial, rng| {
        trial.is_in_c = true;
        let program = trial.pipeline("default", None);
        if !trial.has_chain(&program) {
            unchained.push(program.to_string());
        }
        trial.is_in_c = false;
        trial.pipeline(if rng.bool() { "smallest" } else { "tiled" }, None);
    });
    assert!(unchained.is_empty(), "these have no chain:\n{}", unchained.join("\n"));
}

#[test]
fn graphs_with_calls_compute_what_the_evaluator_does() {
    for_each_graph(100, calls::graph, whole_numbers, |trial, rng| {
        trial.pipeline("reference", None);
        trial.pipeline("default", None);
        trial.custom(pipelines::with_calls(rng));
    });
}

#[test]
fn graphs_with_remote_buffers_compute_what_the_evaluator_does() {
    for_each_graph(60, rows::graph, whole_numbers, |trial, rng| {
        trial.pipeline("default", None);
        let tiles = rng.usize(1..5);
        let merges = rng.u8(..4) > 0;
        let passes = format!("[inplace, schedule, lower: {{ merge_exchanges: {merges} }}, pack]");
        trial.custom(format!("target: {{ tiles: {tiles} }}\npasses: {passes}\n"));
    });
}

#[test]
fn outlined_graphs_in_a_small_code_memory_compute_what_the_evaluator_does() {
    let mut tried = 0;
    let mut outlined = 0;
    let mut loaded = 0;
    for_each_graph(40, calls::large_graph, whole_numbers, |trial, rng| {
        let outline =
            format!("threshold: 0, nested: {}, copy_cost_pruning: {}", rng.bool(), rng.bool());
        let passes =
            format!("inplace, schedule, outline: {{ {outline} }}, lower, pack: {{ align: 4 }}");
        let [inlined, kept] =
            ["inline, ", ""].map(|first| trial.custom(format!("passes: [{first}{passes}]")));

        tried += 1;
        outlined += usize::from(call_depth(&inlined) > Some(0));
        // With graphs of one byte, the least memory that will do holds `main` and the deepest nest
        // of calls.
        let memory = 1 + call_depth(&kept).unwrap_or(0) + usize::from(rng.u8(..4) == 0);
        let target = format!("{{ graph_code: 1, step_code: 0, code_memory: {memory} }}");
        let program = trial.custom(format!("target: {target}\npasses: [{passes}]"));
        loaded += usize::from(has_node(&program, |node| node.op.moved_function().is_some()));
    });
    assert!(
        tried < 40 || outlined.min(loaded) >= 5,
        "of {tried}, {outlined} were outlined and {loaded} loaded code"
    );
}

#[test]
fn graphs_of_layers_compute_what_the_evaluator_does() {
    for_each_graph(20, layers::graph, well_scaled, |trial, rng| {
        trial.pipeline("default", None);
        trial.custom(pipelines::perverse(&trial.graph, rng));
    });
}

#[test]
fn graphs_on_tiles_compute_what_the_evaluator_does() {
    let on_tiles = |trial: &mut Trial<'_>, rng: &mut Rng| _ = trial.custom(pipelines::tiled(rng));
    for_each_graph(100, views::graph, whole_numbers, on_tiles);
    for_each_graph(50, calls::graph, whole_numbers, on_tiles);
    for_each_graph(20, layers::graph, well_scaled, on_tiles);
}

#[test]
fn split_graphs_compute_what_the_evaluator_does() {
    let is_split =
        |program: &Program| has_node(program, |node| matches!(node.op.kind(), OpKind::Piece(_)));
    let mut tried = 0;
    let mut split = 0;
    for_each_graph(12, layers::graph, well_scaled, |trial, rng| {
        let whole = trial.pipeline("default", None).arena_bytes();
        let smallest = trial.pipeline("smallest", None);
        let least = smallest.arena_bytes();
        assert!(least <= whole, "`smallest` takes {least} bytes, and `default` {whole}");
        // Some of these budgets can't be met.
        let budget = rng.usize(least * 9 / 10..=least.midpoint(whole));
        let fitted = trial.pipeline("smallest", Some(budget));
        tried += 2;
        split += usize::from(is_split(&smallest)) + usize::from(is_split(&fitted));
    });
    assert!(tried < 20 || 2 * split > tried, "only {split} of {tried} programs were split");
}

#[test]
fn deeply_split_graphs_compute_what_the_evaluator_does() {
    let mut tried = 0;
    let mut split = 0;
    for_each_graph(28, obstacles::graph, well_scaled, |trial, _| {
        let smallest = trial.pipeline("smallest", None);
        tried += 1;
        split += usize::from(smallest.plan.graph.has_pieces());
    });
    assert!(4 * split >= 3 * tried, "only {split} of {tried} programs were split");
}

/// A graph of layers after some passes, or as it was if they refuse it.
fn layers_after(passes: &[&str], oracle: &dyn Oracle, seed: u64) -> String {
    let mut db = database();
    db.set_file("layers.tuck", layers::graph(oracle, seed));
    db.set_file("passes.yaml", format!("passes: [{}, lower, pack]", listed(passes)));
    let compilation = db.compile(&Request::new("layers.tuck", "passes.yaml")).unwrap();
    compilation.after(passes.len()).or_else(|_| compilation.after(0)).unwrap().to_string()
}

#[test]
fn split_and_remote_updates_compute_what_the_evaluator_does() {
    let step = |oracle: &dyn Oracle, seed| {
        layers_after(&["mean_squared_error", "autodiff", "sgd"], oracle, seed)
    };
    let mut tried = 0;
    let mut stored = 0;
    for_each_graph(8, step, well_scaled, |trial, rng| {
        trial.has_gradients = true;
        let remotes = ["remote_state: false", "remote_state: true", "remote_weights: true"];
        let remote = rng.choice(remotes).unwrap();
        let options = format!("{remote}, moves: [split, offload], trials: 2, max_pieces: 4");
        let plan = &trial.custom(pipelines::fitting(&options)).plan;
        tried += 1;
        let mut updates = plan.graph.iter().filter(|(value, _)| plan.is_update(*value));
        stored += usize::from(updates.any(|(_, node)| node.name.contains("spilled")));
    });
    assert!(tried < 8 || stored >= 2, "only {stored} of {tried} programs updated a remote weight");
}

#[test]
fn checkpointed_gradients_compute_what_the_evaluator_does() {
    let gradients = |oracle: &dyn Oracle, seed| layers_after(&["autodiff"], oracle, seed);
    let mut tried = 0;
    let mut checkpointed = 0;
    for_each_graph(10, gradients, well_scaled, |trial, _| {
        trial.has_gradients = true;
        let options = "moves: [recompute], extra_flops: 50, extra_time: 100";
        let program = trial.custom(pipelines::fitting(options));
        tried += 1;
        checkpointed += usize::from(has_node(&program, |node| node.name.contains(".again")));
    });
    assert!(
        tried < 10 || checkpointed >= 2,
        "only {checkpointed} of {tried} programs computed anything again"
    );
}

#[test]
fn offloaded_layers_compute_what_the_evaluator_does() {
    for_each_graph(8, layers::graph, well_scaled, |trial, rng| {
        let least = trial.pipeline("offload", None).arena_bytes();
        trial.pipeline("offload", Some(rng.usize(least * 3 / 4..=least * 2)));
    });
}

#[test]
fn offloaded_views_compute_what_the_evaluator_does() {
    // These graphs are wide, so searching their orders would take most of the time.
    let quick = "{ inplace: { effort: 0 } }, { schedule: { effort: 0 } }, lower, \
                 { pack: { effort: 0, align: 4 } }";
    for_each_graph(40, views::graph, whole_numbers, |trial, rng| {
        trial.pipeline("offload", Some(1 << 20));
        let moves = rng.choice(["offload", "offload, recompute", "offload, split"]).unwrap();
        let keep = rng.bool();
        let remote_weights = rng.bool();
        let options = format!("moves: [{moves}], remote_weights: {remote_weights}");
        let fit = format!("{{ {options}, trials: 1, max_pieces: 2, measure: [{quick}] }}");
        trial.custom(format!("keep: {keep}\npasses: [{{ fit: {fit} }}, {quick}]"));
    });
}

#[test]
fn any_pipeline_target_and_budget_computes_what_the_evaluator_does() {
    let vary = |trial: &mut Trial<'_>, rng: &mut Rng| {
        let unfitted = trial.custom(pipelines::any(rng, Fit::Without)).arena_bytes();
        let pipeline = pipelines::any(rng, Fit::With);
        let budget = if rng.bool() { Some(rng.usize(unfitted / 3..=unfitted)) } else { None };
        trial.budgeted(pipeline, budget);
    };
    for_each_graph(20, views::graph, whole_numbers, vary);
    for_each_graph(10, calls::graph, whole_numbers, vary);
    for_each_graph(6, layers::graph, well_scaled, vary);
}
