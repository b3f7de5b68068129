//! Random graphs through whole pipelines, against the reference evaluator.
//!
//! `TUCK_SEEDS=N` tries the seeds below `N`, and `TUCK_SEEDS=A..B` a range of them. Every 40th
//! graph also goes through C, or with `TUCK_C_EVERY=N` every `N`th. The seed also decides the
//! order in which the executor runs each step's blocks.

mod broadcasts;
mod calls;
mod draft;
mod layers;
mod rows;
mod states;
mod trial;
mod views;

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use trial::{Trial, parameters};
use tuck_config::Overrides;
use tuck_driver::Request;
use tuck_eval::Drawer;
use tuck_ir::{Graph, OpKind, Scalar, Tensor, listed};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_run::BlockOrder;

use crate::database;
use crate::feedback::assert_feeds_back;

/// Tests the graph of each seed, and names all the seeds that fail.
fn for_each_graph(
    usual_count: u64,
    generate: fn(&dyn Oracle, u64) -> String,
    draw: fn(&dyn Oracle, &Graph, u64) -> Vec<Tensor>,
    mut test: impl FnMut(&mut Trial<'_>, &mut Rng),
) {
    let c_period = std::env::var("TUCK_C_EVERY")
        .map_or(40, |period| period.parse().expect("TUCK_C_EVERY is a number"));
    let (mut db, mut failed) = (database(), Vec::new());
    for seed in crate::seeds("TUCK_SEEDS", usual_count) {
        let text = generate(&db.pipeline("reference", &Overrides::default()).unwrap().1, seed);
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
        failed.extend(catch_unwind(AssertUnwindSafe(attempt)).err().map(|_| seed));
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

fn whole_numbers(_: &dyn Oracle, graph: &Graph, seed: u64) -> Vec<Tensor> {
    let mut rng = Rng::with_seed(seed);
    parameters(graph)
        .map(|node| Tensor::from_fn(node.ty.clone(), |_| Scalar::Int(rng.i128(-4..=4))))
        .collect()
}

fn well_scaled(oracle: &dyn Oracle, graph: &Graph, seed: u64) -> Vec<Tensor> {
    let drawer = Drawer::new(oracle, graph, seed).unwrap();
    parameters(graph).map(|node| drawer.draw(node)).collect()
}

/// A pipeline like `default`, less some passes, whose priorities lead to choices that `default`
/// would not make.
fn perverse_pipeline(graph: &Graph, rng: &mut Rng) -> String {
    let ops = [
        "add",
        "sub",
        "neg",
        "relu",
        "reshape",
        "transpose",
        "slice",
        "expand",
        "concat",
        "pad",
        "scatter_nd",
    ];
    let variants =
        listed(ops.map(|op| format!("{op}: {}", rng.choice([0, 1, 5, 10, 50, 200]).unwrap())));
    let results =
        graph.nodes.iter().filter(|node| !node.op.is_source() && !node.name.contains(['.', '~']));
    let chosen: Vec<_> = results.filter(|_| rng.bool()).collect();
    let steps = listed(chosen.iter().map(|node| format!("{}: {}", node.name, rng.i8(-3..=3))));
    let early: String = ["fold", "simplify", "narrow", "fuse"]
        .iter()
        .filter(|_| rng.bool())
        .map(|pass| format!("  - {pass}\n"))
        .collect();
    format!(
        "keep: {}\npasses:\n{early}  - inplace: {{ priorities: {{ {variants} }} }}\n  \
         - schedule: {{ priorities: {{ {steps} }} }}\n  - lower\n  - pack: {{ align: {} }}\n",
        rng.bool(),
        rng.choice([8, 64]).unwrap(),
    )
}

#[test]
fn graphs_of_views_compute_what_the_evaluator_does() {
    for_each_graph(200, views::graph, whole_numbers, |trial, rng| {
        trial.pipeline("reference", None);
        trial.pipeline("default", None);
        trial.custom(perverse_pipeline(&trial.graph, rng));
    });
}

#[test]
fn graphs_of_broadcasts_compute_what_the_evaluator_does() {
    for_each_graph(80, broadcasts::graph, whole_numbers, |trial, rng| {
        trial.pipeline("default", None);
        trial.custom(perverse_pipeline(&trial.graph, rng));
    });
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
        trial.custom(perverse_pipeline(&trial.graph, rng));
    });
    assert!(
        tried < 80 || same.min(apart).min(copied) >= 10,
        "{same} inputs had their successor's bytes, {apart} didn't, and {copied} graphs copied one"
    );
}

#[test]
fn graphs_with_calls_compute_what_the_evaluator_does() {
    for_each_graph(100, calls::graph, whole_numbers, |trial, rng| {
        trial.pipeline("reference", None);
        trial.pipeline("default", None);
        let [aliasing, reuse] = [(); 2].map(|()| rng.choice([0, 50, 100, 100]).unwrap());
        trial.custom(format!(
            "keep: {}\npasses:\n  - simplify\n  - fuse\n  - inplace\n  - schedule\n  - lower:\n      \
             methods: {{ aliasing: {aliasing}, post_ir_aliasing: {reuse} }}\n      \
             require_parallel_writable: {}\n  - pack: {{ align: 4 }}\n",
            rng.bool(),
            rng.bool(),
        ));
    });
}

#[test]
fn graphs_with_remote_buffers_compute_what_the_evaluator_does() {
    for_each_graph(60, rows::graph, whole_numbers, |trial, rng| {
        trial.pipeline("default", None);
        let (tiles, merges) = (rng.usize(1..5), rng.u8(..4) > 0);
        let passes = format!("[inplace, schedule, lower: {{ merge_exchanges: {merges} }}, pack]");
        trial.custom(format!("target: {{ tiles: {tiles} }}\npasses: {passes}\n"));
    });
}

#[test]
fn outlined_graphs_in_a_small_code_memory_compute_what_the_evaluator_does() {
    let (mut tried, mut outlined, mut loaded) = (0, 0, 0);
    for_each_graph(40, calls::large_graph, whole_numbers, |trial, rng| {
        let outline =
            format!("threshold: 0, nested: {}, copy_cost_pruning: {}", rng.bool(), rng.bool());
        let passes =
            format!("inplace, schedule, outline: {{ {outline} }}, lower, pack: {{ align: 4 }}");
        let [inlined, kept] =
            ["inline, ", ""].map(|first| trial.custom(format!("passes: [{first}{passes}]")));
        let depth = |program: &Program| {
            program.steps().map(|step| program.plan[step.value].within.len()).max()
        };
        tried += 1;
        outlined += usize::from(depth(&inlined) > Some(0));
        // With graphs of one byte, the least memory that will do holds `main` and the deepest nest
        // of calls.
        let memory = 1 + depth(&kept).unwrap_or(0) + usize::from(rng.u8(..4) == 0);
        let target = format!("{{ graph_code: 1, step_code: 0, code_memory: {memory} }}");
        let program = trial.custom(format!("target: {target}\npasses: [{passes}]"));
        loaded += usize::from(
            program.plan.graph.nodes.iter().any(|node| node.op.moved_function().is_some()),
        );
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
        trial.custom(perverse_pipeline(&trial.graph, rng));
    });
}

/// A machine of a few tiles, over which even small tensors are spread.
fn tiled_pipeline(rng: &mut Rng) -> String {
    let target = format!(
        "{{ tiles: {}, alignment: 8, least_share: {} }}",
        rng.usize(2..8),
        8 << rng.usize(..3)
    );
    format!(
        "target: {target}\npasses: [fuse, inplace, schedule, lower, {{ pack: {{ effort: 0 }} }}]"
    )
}

#[test]
fn graphs_on_tiles_compute_what_the_evaluator_does() {
    let on_tiles = |trial: &mut Trial<'_>, rng: &mut Rng| _ = trial.custom(tiled_pipeline(rng));
    for_each_graph(100, views::graph, whole_numbers, on_tiles);
    for_each_graph(50, calls::graph, whole_numbers, on_tiles);
    for_each_graph(20, layers::graph, well_scaled, on_tiles);
}

#[test]
fn split_graphs_compute_what_the_evaluator_does() {
    let is_split = |program: &Program| {
        program.plan.graph.nodes.iter().any(|node| matches!(node.op.kind(), OpKind::Piece(_)))
    };
    let (mut tried, mut split) = (0, 0);
    for_each_graph(12, layers::graph, well_scaled, |trial, rng| {
        let (whole, least) =
            (trial.pipeline("default", None).arena_bytes(), trial.pipeline("smallest", None));
        assert!(
            least.arena_bytes() <= whole,
            "`smallest` takes {} bytes, and `default` {whole}",
            least.arena_bytes()
        );
        let budget = rng.usize(least.arena_bytes() * 9 / 10..=least.arena_bytes().midpoint(whole));
        let fitted = trial.pipeline("smallest", Some(budget));
        tried += 2;
        split += usize::from(is_split(&least)) + usize::from(is_split(&fitted));
    });
    assert!(tried < 20 || 2 * split > tried, "only {split} of {tried} programs were split");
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
    let (mut tried, mut stored) = (0, 0);
    for_each_graph(8, step, well_scaled, |trial, rng| {
        trial.has_gradients = true;
        let quick = "{ inplace: { effort: 0 } }, { schedule: { effort: 0 } }, lower, { pack: { effort: 0 } }";
        let remote = rng
            .choice(["remote_state: false", "remote_state: true", "remote_weights: true"])
            .unwrap();
        let fit = format!(
            "{remote}, moves: [split, offload], trials: 2, max_pieces: 4, measure: [{quick}]"
        );
        let plan = &trial.custom(format!("passes: [fuse, {{ fit: {{ {fit} }} }}, {quick}]")).plan;
        tried += 1;
        stored += usize::from(
            plan.graph
                .iter()
                .any(|(value, node)| plan.is_update(value) && node.name.contains("spilled")),
        );
    });
    assert!(tried < 8 || stored >= 2, "only {stored} of {tried} programs updated a remote weight");
}

#[test]
fn checkpointed_gradients_compute_what_the_evaluator_does() {
    let (mut tried, mut checkpointed) = (0, 0);
    for_each_graph(
        10,
        |oracle, seed| layers_after(&["autodiff"], oracle, seed),
        well_scaled,
        |trial, _| {
            trial.has_gradients = true;
            let quick = "{ inplace: { effort: 0 } }, { schedule: { effort: 0 } }, lower, { pack: { effort: 0 } }";
            let fit =
                format!("moves: [recompute], extra_flops: 50, extra_time: 100, measure: [{quick}]");
            let program = trial.custom(format!("passes: [fuse, {{ fit: {{ {fit} }} }}, {quick}]"));
            tried += 1;
            checkpointed += usize::from(
                program.plan.graph.nodes.iter().any(|node| node.name.contains(".again")),
            );
        },
    );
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
    let quick = "{ inplace: { effort: 0 } }, { schedule: { effort: 0 } }, lower, { pack: { effort: 0, align: 4 } }";
    for_each_graph(40, views::graph, whole_numbers, |trial, rng| {
        trial.pipeline("offload", Some(1 << 20));
        let moves = rng.choice(["offload", "offload, recompute", "offload, split"]).unwrap();
        trial.custom(format!(
            "keep: {}\npasses: [{{ fit: {{ moves: [{moves}], remote_weights: {}, trials: 1, max_pieces: 2, \
             measure: [{quick}] }} }}, {quick}]",
            rng.bool(),
            rng.bool(),
        ));
    });
}

/// Any valid order of the built-in passes, for any machine.
fn any_pipeline(rng: &mut Rng, may_fit: bool) -> String {
    let mut early = ["fold", "simplify", "narrow", "fuse", "simplify"].map(String::from).to_vec();
    rng.shuffle(&mut early);
    early.truncate(rng.usize(..=early.len()));
    let quick =
        "{ inplace: { effort: 0 } }, { schedule: { effort: 0 } }, lower, { pack: { effort: 0 } }";
    if may_fit {
        let moves = ["split", "recompute", "offload"].into_iter().filter(|_| rng.u8(..3) > 0);
        let fit = format!(
            "moves: [{}], remote_weights: {}, trials: 2, max_pieces: 4",
            listed(moves),
            rng.u8(..4) == 0
        );
        early.insert(0, "inline".into());
        early.push(format!("{{ fit: {{ {fit}, measure: [{quick}] }} }}"));
    }
    let late = [
        "{ inplace: { effort: 200 } }",
        "{ schedule: { effort: 2000 } }",
        "{ outline: { threshold: 0 } }",
    ];
    let late: Vec<_> =
        late.into_iter().take(if may_fit { 2 } else { 3 }).filter(|_| rng.u8(..4) > 0).collect();
    let target = format!(
        "{{ tiles: {}, alignment: {} }}",
        rng.choice([1, 1, 1, 3]).unwrap(),
        8 << rng.usize(..4)
    );
    let passes =
        early.iter().map(String::as_str).chain(late).chain(["lower", "{ pack: { effort: 2000 } }"]);
    format!("keep: {}\ntarget: {target}\npasses: [{}]\n", rng.u8(..4) == 0, listed(passes))
}

#[test]
fn any_pipeline_target_and_budget_computes_what_the_evaluator_does() {
    let vary = |trial: &mut Trial<'_>, rng: &mut Rng| {
        let unfitted = trial.custom(any_pipeline(rng, false)).arena_bytes();
        trial.budgeted(
            any_pipeline(rng, true),
            rng.bool().then(|| rng.usize(unfitted / 3..=unfitted)),
        );
    };
    for_each_graph(20, views::graph, whole_numbers, vary);
    for_each_graph(10, calls::graph, whole_numbers, vary);
    for_each_graph(6, layers::graph, well_scaled, vary);
}
