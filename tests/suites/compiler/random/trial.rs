//! One graph with its data and its right answer, against which pipelines are tried.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_config::Keep;
use tuck_driver::{Compilation, Database, Ir, Request};
use tuck_eval::{Difference, compare, evaluate, tolerance};
use tuck_ir::{Graph, Name, Node, Scalar, Tensor};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_run::{BlockOrder, Executor, Options, Weight};
use tuck_segment::{Cutter, Digest, Recall};

use crate::c::built::Built;
use crate::feedback::assert_feeds_back;

/// The name under which the database holds the graph.
const MODEL: &str = "drawn.tuck";
/// A shorter search. The full one would spend most of the test's time on the last few bytes.
const PACK_SHORTCUT: &str = "pack.effort=20000";
/// The same, for the pipelines that search with `fit`.
const FIT_SHORTCUTS: [&str; 5] = [
    PACK_SHORTCUT,
    "schedule.effort=20000",
    "inplace.effort=1000",
    "fit.trials=3",
    "fit.max_pieces=16",
];

/// The tensor of each parameter, by its name.
type Data = BTreeMap<Name, Tensor>;

pub(super) struct Trial<'db> {
    db: &'db mut Database,
    text: String,
    pub(super) graph: Graph,
    data: Data,
    /// The outputs of the first run and of the second, which meets the weights and the state that
    /// the first has left.
    expected: [Vec<Tensor>; 2],
    /// Whether each program for one tile is tried as C too.
    pub(super) is_in_c: bool,
    /// The order in which the executor runs each step's blocks.
    pub(super) block_order: BlockOrder,
    /// Whether the outputs come of gradients, in which large terms may cancel to nothing.
    pub(super) has_gradients: bool,
}

impl<'db> Trial<'db> {
    /// `draw` gives a tensor for each of the graph's parameters, in order.
    pub(super) fn new(
        db: &'db mut Database,
        text: &str,
        draw: impl Fn(&dyn Oracle, &Graph) -> Vec<Tensor>,
    ) -> Self {
        db.set_file(MODEL, text.to_string());
        let compilation = db.compile(&Request::new(MODEL, "reference")).unwrap();
        let oracle = compilation.oracle();
        let graph = compilation.model().unwrap().ir.graph().clone();
        let names = parameters(&graph).map(|node| node.name.clone());
        let data: Data = names.zip(draw(oracle, &graph)).collect();
        let expected = evaluate_twice(oracle, &graph, &data);
        Self {
            db,
            text: text.into(),
            graph,
            data,
            expected,
            is_in_c: false,
            block_order: BlockOrder::default(),
            has_gradients: false,
        }
    }

    /// How many segments the graph is cut into for its writes in place.
    pub(super) fn segments(&self) -> usize {
        let compilation = self.db.compile(&Request::new(MODEL, "reference")).unwrap();
        let digest =
            Digest::new(compilation.oracle(), Arc::new(Graph::clone(&self.graph))).unwrap();
        let mut cutter = Cutter::new(&digest);
        tuck_plan::tie_sharing(&mut cutter);
        cutter.cut(&Recall::default()).len()
    }

    /// Whether some step of a program is a chain.
    pub(super) fn has_chain(&self, program: &Program) -> bool {
        let compilation = self.db.compile(&Request::new(MODEL, "reference")).unwrap();
        let meanings = compilation.oracle().meanings(&program.plan.graph).unwrap();
        meanings.iter().any(|meaning| meaning.chain.is_some())
    }

    /// Tries a pipeline that is given as YAML.
    pub(super) fn custom(&mut self, yaml: String) -> Arc<Program> {
        self.budgeted(yaml, None)
    }

    /// Whether a pipeline that is given as YAML refuses the graph with this code.
    pub(super) fn is_refused(&mut self, yaml: &str, code: &str) -> bool {
        self.db.set_file("drawn.yaml", yaml.to_string());
        let compilation = self.db.compile(&Request::new(MODEL, "drawn.yaml")).unwrap();
        compilation.unbudgeted().is_err_and(|errors| errors[0].code == code)
    }

    /// Tries a pipeline that is given as YAML, perhaps with a budget.
    pub(super) fn budgeted(&mut self, yaml: String, budget: Option<usize>) -> Arc<Program> {
        println!("{yaml}");
        self.db.set_file("drawn.yaml", yaml);
        self.pipeline("drawn.yaml", budget)
    }

    /// Asserts that a pipeline's program gives the right answer, and that each stage on the way
    /// reads back.
    pub(super) fn pipeline(&mut self, pipeline: &str, budget: Option<usize>) -> Arc<Program> {
        println!(
            "through {pipeline}, with the budget {budget:?}, in {:?} blocks",
            self.block_order
        );
        let request = quick_request(MODEL, pipeline, budget);
        let compilation = self.db.compile(&request).unwrap();
        let program = compilation.unbudgeted().unwrap();
        self.run(&compilation, &program);
        if program.tiles == 1 {
            assert_feeds_back(&program);
        }
        let counts = 0..=compilation.pipeline().passes.len();
        let mut stages: Vec<Ir> = counts.map(|count| compilation.after(count).unwrap()).collect();
        stages.dedup();
        for stage in &stages {
            assert_reads_back(self.db, stage, pipeline);
        }
        program
    }

    /// Runs a program twice, and checks its outputs. The second run starts from whatever the first
    /// left in the arena.
    fn run(&self, compilation: &Compilation<'_>, program: &Program) {
        let oracle = compilation.oracle();
        let graph = &program.plan.graph;
        let mut weight = |node: &Node| Ok(Weight::Tensor(self.data[&node.name].clone()));
        let options = Options { poison: true, block_order: self.block_order, ..Options::default() };
        let mut executor = Executor::new(oracle, program, &mut weight, options).unwrap();
        let built = self.build_c(oracle, program);
        let keeps_inputs = compilation.pipeline().keep == Keep::All(true);

        // State is written only once, and is not zeros, so that losing it shows.
        for state in graph.states() {
            let name = &graph[state.input].name;
            executor.set_state(&[(name.clone(), self.data[name].clone())]).unwrap();
            if let Some(built) = &built {
                built.fill(0, state.input, &self.data[name]);
            }
        }
        for (round, expected) in self.expected.iter().enumerate() {
            // Inputs that are kept are written only once, to show that they survive a run.
            if round == 0 || !keeps_inputs {
                for (value, input) in graph.arguments() {
                    let tensor = &self.data[&input.name];
                    executor.input_mut(&input.name).unwrap().copy_from_slice(tensor.bytes());
                    if let Some(built) = &built {
                        built.fill(0, value, tensor);
                    }
                }
            }
            executor.run().unwrap();
            if let Some(built) = &built {
                assert_eq!(built.run(round), 0);
            }
            for (position, (output, expected)) in graph.outputs.iter().zip(expected).enumerate() {
                let name = &output.name;
                let assert_right = |actual: Tensor, source: &str| {
                    let wrong = self.first_wrong(position, expected, &actual);
                    assert_eq!(wrong, None, "`{name}`, from {source} in run {round} of\n{program}");
                };
                if let Some(built) = &built {
                    assert_right(built.output(0, output.value), "C");
                }
                let bytes = executor.output(name).unwrap().to_vec();
                let executed = Tensor::from_bytes(expected.ty().clone(), bytes).unwrap();
                assert_right(executed, "the executor");
            }
        }
    }

    /// The program as compiled C, if it is to be tried so.
    fn build_c<'a>(&self, oracle: &dyn Oracle, program: &'a Program) -> Option<Built<'a>> {
        if !self.is_in_c || program.tiles != 1 {
            return None;
        }
        let weight = |_replica, node: &Node| self.data[&node.name].clone();
        Some(Built::new(oracle, program, &weight))
    }

    /// The first wrong element of the output at this position, if it has one.
    fn first_wrong(&self, output: usize, expected: &Tensor, actual: &Tensor) -> Option<Difference> {
        let tolerance = tolerance(actual.ty().dtype);
        let wrong = compare(expected, actual, tolerance).first_wrong;
        if wrong.is_some() && self.has_gradients && self.is_only_rounding(output) {
            let zeros = Tensor::from_fn(expected.ty().clone(), |_| Scalar::Float(0.0));
            return compare(&zeros, actual, tolerance).first_wrong;
        }
        wrong
    }

    /// Whether an output vanishes in `f64`, so that the right answer is zero and not what the
    /// evaluator left in `f32`.
    ///
    /// The gradient of a softmax's sum is such an output, and so is that of a bias before a
    /// normalization.
    fn is_only_rounding(&self, output: usize) -> bool {
        let mut db = crate::database();
        db.set_file(MODEL, self.text.replace("f32", "f64"));
        let compilation = db.compile(&Request::new(MODEL, "reference")).unwrap();
        let mut widened =
            |node: &Node| Ok(Tensor::from_fn(node.ty.clone(), |at| self.data[&node.name].get(at)));
        let graph = compilation.model().unwrap().ir.graph();
        let precise = evaluate(compilation.oracle(), graph, &mut widened).unwrap();
        let size =
            |tensor: &Tensor| tensor.iter().map(|element| element.as_f64().abs()).sum::<f64>();
        size(&precise[output]) < 1e-6 * size(&self.expected[0][output])
    }
}

/// A request that verifies each pass, and searches less than usual.
pub(super) fn quick_request(model: &str, pipeline: &str, budget: Option<usize>) -> Request {
    let mut request = Request { verify_each: true, budget, ..Request::new(model, pipeline) };
    let shortcuts: &[&str] = match pipeline {
        "reference" => &[],
        "smallest" | "offload" => &FIT_SHORTCUTS,
        _ => &[PACK_SHORTCUT],
    };
    for shortcut in shortcuts {
        let (option, value) = shortcut.split_once('=').unwrap();
        request.overrides.settings.insert(option.to_string(), value.to_string());
    }
    request
}

/// Asserts that printing a stage and parsing the text gives the same stage.
pub(super) fn assert_reads_back(db: &mut Database, stage: &Ir, pipeline: &str) {
    db.set_file("printed.tuck", stage.to_string());
    let compilation = db.compile(&Request::new("printed.tuck", pipeline)).unwrap();
    let model = compilation.model().unwrap_or_else(|errors| panic!("{errors:?} in\n{stage}"));
    let read = &model.ir;
    assert!(read == stage, "this:\n{stage}\nreads back as another:\n{read}");
}

/// The evaluator's outputs for a first run, and for a second that meets what it has left.
fn evaluate_twice(oracle: &dyn Oracle, graph: &Graph, data: &Data) -> [Vec<Tensor>; 2] {
    let outputs = |data: &Data| {
        evaluate(oracle, graph, &mut |node: &Node| Ok(data[&node.name].clone())).unwrap()
    };
    let first = outputs(data);
    if graph.outputs.iter().all(|output| output.into.is_none()) {
        return [first.clone(), first];
    }
    let mut updated = data.clone();
    for (output, tensor) in graph.outputs.iter().zip(&first) {
        if let Some(weight) = &output.into {
            updated.insert(weight.clone(), tensor.clone());
        }
    }
    [first, outputs(&updated)]
}

/// A graph's inputs and weights, in order.
pub(super) fn parameters(graph: &Graph) -> impl Iterator<Item = &Node> {
    graph.nodes.iter().filter(|node| node.op.is_parameter())
}
