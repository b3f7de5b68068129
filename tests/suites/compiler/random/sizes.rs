//! One bounded program at several sizes, against the same graph as it is compiled for each.
//!
//! The static graph is the same text, in which each dimension's range is just that one size. So no
//! code that knows of bounds has a part in the expected values.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use fastrand::Rng;
use tuck_config::Overrides;
use tuck_driver::{Database, Request};
use tuck_eval::{compare, evaluate, tolerance};
use tuck_ir::{Dimension, Graph, Name, Node, OpKind, Scalar, Sizes, Tensor, Type, Variant};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_run::{BlockOrder, Executor, Options, Weight};

use super::trial::{assert_reads_back, quick_request};
use super::{Generate, bounded, has_node, pipelines};
use crate::c::built::Built;
use crate::database;

const MODEL: &str = "bounded.tuck";
/// How many runs each program makes. A cache has room for that many of the longest.
const RUNS: usize = 4;

/// One graph in this many also goes through C.
const C_PERIOD: u64 = 8;

/// One run, and what it must give.
struct Run {
    sizes: Sizes,
    /// The tensor of each parameter and each output, by its name.
    parameters: BTreeMap<Name, Tensor>,
    outputs: BTreeMap<Name, Tensor>,
}

struct SizedTrial<'db> {
    db: &'db mut Database,
    graph: Graph,
    runs: Vec<Run>,
    block_order: BlockOrder,
    /// Whether each program is tried as C too.
    is_in_c: bool,
}

impl<'db> SizedTrial<'db> {
    fn new(db: &'db mut Database, text: &str, seed: u64) -> Self {
        db.set_file(MODEL, text.to_string());
        let graph = read(db, MODEL);
        let mut rng = Rng::with_seed(seed);
        let mut carried: BTreeMap<Name, Tensor> = BTreeMap::new();
        let mut runs: Vec<Run> = Vec::new();
        for turn in 0..RUNS {
            // The longest run comes first, and leaves values wherever a shorter one has gaps.
            let mut sizes = Sizes::choosing(&graph.dimensions(), |dimension| match turn {
                0 => dimension.high,
                1 => dimension.low,
                _ => rng.usize(dimension.low..=dimension.high),
            });
            for growth in graph.growths() {
                let length = runs.last().map_or(0, |last| growth.next.at(&last.sizes));
                sizes.set(&growth.dimension, length as usize);
            }

            let mut parameters = carried.clone();
            for node in graph.nodes.iter().filter(|node| node.op.is_parameter()) {
                let drawn = || draw(&mut rng, node.ty.at(&sizes));
                parameters.entry(node.name.clone()).or_insert_with(drawn);
            }
            let outputs = static_outputs(db, &at_sizes(text, &graph, &sizes), &parameters);

            carried = parameters.clone();
            carried.retain(|name, _| graph.weights().any(|(_, weight)| weight.name == *name));
            for output in &graph.outputs {
                carried.extend(
                    output.into.clone().map(|state| (state, outputs[&output.name].clone())),
                );
            }
            runs.push(Run { sizes, parameters, outputs });
        }
        let orders = [BlockOrder::Shuffled(seed), BlockOrder::Fastest, BlockOrder::Backward];
        let is_in_c = seed.is_multiple_of(C_PERIOD);
        Self { db, graph, runs, block_order: orders[seed as usize % 3], is_in_c }
    }

    fn custom(&mut self, yaml: String) -> Arc<Program> {
        println!("{yaml}");
        self.db.set_file("drawn.yaml", yaml);
        self.pipeline("drawn.yaml")
    }

    /// Asserts that a pipeline's program is right in every run, and that it reads back.
    fn pipeline(&mut self, pipeline: &str) -> Arc<Program> {
        println!("through {pipeline}");
        let compilation = self.db.compile(&quick_request(MODEL, pipeline, None)).unwrap();
        let program = compilation.unbudgeted().unwrap();
        let weights = &self.runs[0].parameters;
        let mut weight = |node: &Node| Ok(Weight::Tensor(weights[&node.name].clone()));
        let options = Options { poison: true, block_order: self.block_order, ..Options::default() };
        let mut executor =
            Executor::new(compilation.oracle(), &program, &mut weight, options).unwrap();

        for Run { sizes, parameters, outputs } in &self.runs {
            executor.set_sizes(sizes.clone()).unwrap();
            for (_, input) in self.graph.arguments() {
                let bytes = parameters[&input.name].bytes();
                executor.input_mut(&input.name).unwrap().copy_from_slice(bytes);
            }
            executor.run().unwrap();
            for (name, expected) in outputs {
                let bytes = executor.output(name).unwrap().to_vec();
                let actual = Tensor::from_bytes(expected.ty().clone(), bytes);
                let actual = actual.unwrap_or_else(|| panic!("`{name}` at {sizes} is misshapen"));
                let wrong = compare(expected, &actual, tolerance(actual.ty().dtype)).first_wrong;
                assert_eq!(wrong, None, "`{name}` at {sizes}, in\n{program}");
            }
        }
        if self.is_in_c {
            assert_c_is_right(compilation.oracle(), &program, &self.runs);
        }
        let last = compilation.after(compilation.pipeline().passes.len()).unwrap();
        assert_reads_back(self.db, &last, pipeline);
        program
    }
}

/// Asserts that a program's C is right in every run. The runs share an arena, and so their state.
fn assert_c_is_right(oracle: &dyn Oracle, program: &Program, runs: &[Run]) {
    let graph = &program.plan.graph;
    let mut built = Built::new(oracle, program, &|_, node| runs[0].parameters[&node.name].clone());
    for (round, Run { sizes, parameters, outputs }) in runs.iter().enumerate() {
        built.sizes = sizes.clone();
        built.resets = round == 0;
        for (input, node) in graph.arguments() {
            built.fill(0, input, &parameters[&node.name]);
        }
        assert_eq!(built.run(round), 0);
        for output in &graph.outputs {
            let actual = built.output(0, output.value);
            let wrong = compare(&outputs[&output.name], &actual, tolerance(actual.ty().dtype));
            assert_eq!(wrong.first_wrong, None, "`{}` in C at {sizes}, in\n{program}", output.name);
        }
    }
}

fn read(db: &Database, file: &str) -> Graph {
    let compilation = db.compile(&Request::new(file, "reference")).unwrap();
    compilation.model().unwrap().ir.graph().clone()
}

/// Small whole numbers, or for floats their sixteenths.
fn draw(rng: &mut Rng, ty: Type) -> Tensor {
    let scale = if ty.dtype.is_float() { 16.0 } else { 1.0 };
    Tensor::from_fn(ty, |_| Scalar::Float(f64::from(rng.i8(-4..=4)) / scale))
}

/// The text of a graph with each dimension fixed, and its state passed by hand.
fn at_sizes(text: &str, graph: &Graph, sizes: &Sizes) -> String {
    let mut text = text.replace("state ", "");
    for state in graph.states() {
        text = text.replace(&format!(" into {}", graph[state.input].name), "");
    }
    for dimension in graph.dimensions() {
        let size = sizes.of(&dimension);
        let fixed = Dimension { low: size, high: size, ..dimension.clone() };
        text = text.replace(&format!("dim {dimension}\n"), &format!("dim {fixed}\n"));
    }
    text
}

fn static_outputs(
    db: &mut Database,
    text: &str,
    parameters: &BTreeMap<Name, Tensor>,
) -> BTreeMap<Name, Tensor> {
    db.set_file("static.tuck", text.to_string());
    let graph = read(db, "static.tuck");
    assert!(!graph.is_bounded());
    let (_, oracle) = db.pipeline("reference", &Overrides::default()).unwrap();
    let tensors = evaluate(&oracle, &graph, &mut |node: &Node| Ok(parameters[&node.name].clone()));
    graph.outputs.iter().map(|output| output.name.clone()).zip(tensors.unwrap()).collect()
}

/// Tests the graph of each seed, and names all the seeds that fail. It gives how many it tried.
fn for_each_graph(
    usual_count: u64,
    generate: Generate,
    mut test: impl FnMut(&mut SizedTrial<'_>, &mut Rng),
) -> usize {
    let mut db = database();
    let mut failed = Vec::new();
    let seeds = crate::seeds("TUCK_SEEDS", usual_count);
    for seed in seeds.clone() {
        let text = generate(&db.pipeline("reference", &Overrides::default()).unwrap().1, seed);
        println!("# seed {seed}\n{text}");
        let attempt =
            || test(&mut SizedTrial::new(&mut db, &text, seed), &mut Rng::with_seed(seed));
        if catch_unwind(AssertUnwindSafe(attempt)).is_err() {
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
    seeds.count()
}

#[test]
fn bounded_views_compute_at_each_size_what_static_ones_do() {
    let mut appended = 0;
    let tried = for_each_graph(150, bounded::views, |trial, rng| {
        trial.pipeline("reference");
        let plan = &trial.pipeline("default").plan;
        let appends = |(value, node): (_, &Node)| {
            let holds_only_first = plan[value].variant == Variant::Holds(vec![0]);
            holds_only_first
                && node.operands.len() > 1
                && plan.graph[node.operands[0]].ty.is_bounded()
        };
        appended += usize::from(plan.graph.iter().any(appends));
        trial.custom(pipelines::perverse(&trial.graph, rng));
    });
    assert!(tried < 150 || appended >= 30, "only {appended} of {tried} programs appended in place");
}

#[test]
fn bounded_views_can_be_split_and_offloaded() {
    for_each_graph(30, bounded::views, |trial, _| {
        let options = "moves: [split, recompute, offload], trials: 2, max_pieces: 3";
        trial.custom(pipelines::fitting(options));
    });
}

#[test]
fn bounded_layers_compute_at_each_size_what_static_ones_do() {
    let mut split = 0;
    let tried = for_each_graph(16, bounded::layers, |trial, rng| {
        trial.pipeline("default");
        let program = trial.pipeline(if rng.bool() { "smallest" } else { "offload" });
        split += usize::from(has_node(&program, |node| matches!(node.op.kind(), OpKind::Piece(_))));
    });
    assert!(tried < 16 || split >= 3, "only {split} of {tried} programs were split");
}
