//! One graph with its data and its right answer, against which pipelines are tried.

use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_config::Keep;
use tuck_driver::{Compilation, Database, Ir, Request};
use tuck_eval::{compare, evaluate, tolerance};
use tuck_ir::{Graph, Name, Node, Scalar, Tensor};
use tuck_ops::Oracle;
use tuck_program::Program;
use tuck_run::{BlockOrder, Executor, Options, Weight};

use crate::c::built::Built;
use crate::feedback::assert_feeds_back;

/// The name under which the database holds the graph.
const MODEL: &str = "drawn.tuck";
/// Shorter searches. The full ones would spend most of the test's time on the last few bytes.
const SHORTCUTS: [(&str, usize); 5] = [
    ("pack.effort", 20_000),
    ("schedule.effort", 20_000),
    ("inplace.effort", 1000),
    ("fit.trials", 3),
    ("fit.max_pieces", 16),
];

pub(super) struct Trial<'db> {
    db: &'db mut Database,
    text: String,
    pub(super) graph: Graph,
    data: BTreeMap<Name, Tensor>,
    /// The outputs of the first run and of the second, which meets the weights that the first has
    /// updated.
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
        let (oracle, graph) =
            (compilation.oracle(), compilation.model().unwrap().ir.graph().clone());
        let names = parameters(&graph).map(|node| node.name.clone());
        let data: BTreeMap<_, _> = names.zip(draw(oracle, &graph)).collect();
        let outputs = |data: &BTreeMap<Name, Tensor>| {
            evaluate(oracle, &graph, &mut |node: &Node| Ok(data[&node.name].clone())).unwrap()
        };
        let (first, mut later) = (outputs(&data), data.clone());
        later.extend(
            graph
                .outputs
                .iter()
                .zip(&first)
                .filter_map(|(output, new)| Some((output.into.clone()?, new.clone()))),
        );
        let second = if graph.updates().is_empty() { first.clone() } else { outputs(&later) };
        Self {
            db,
            text: text.into(),
            graph,
            data,
            expected: [first, second],
            is_in_c: false,
            block_order: BlockOrder::default(),
            has_gradients: false,
        }
    }

    /// Tries a pipeline that is given as YAML.
    pub(super) fn custom(&mut self, yaml: String) -> Arc<Program> {
        self.budgeted(yaml, None)
    }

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
        let mut request = Request { verify_each: true, budget, ..Request::new(MODEL, pipeline) };
        let shortcuts = match pipeline {
            "reference" => &[],
            "smallest" | "offload" => &SHORTCUTS[..],
            _ => &SHORTCUTS[..1],
        };
        request.overrides.settings.extend(
            shortcuts.iter().map(|(option, value)| (option.to_string(), value.to_string())),
        );
        let compilation = self.db.compile(&request).unwrap();
        let program = compilation.unbudgeted().unwrap();
        self.run(&compilation, &program);
        if program.tiles == 1 {
            assert_feeds_back(&program);
        }
        let counts = 0..=compilation.pipeline().passes.len();
        let mut stages: Vec<Ir> = counts.map(|count| compilation.after(count).unwrap()).collect();
        stages.dedup();
        for stage in stages {
            self.db.set_file("printed.tuck", stage.to_string());
            let compilation = self.db.compile(&Request::new("printed.tuck", "reference")).unwrap();
            let read =
                &compilation.model().unwrap_or_else(|errors| panic!("{errors:?} in\n{stage}")).ir;
            assert!(*read == stage, "this:\n{stage}\nreads back as another:\n{read}");
        }
        program
    }

    /// The second run starts from whatever the first left in the arena.
    fn run(&self, compilation: &Compilation<'_>, program: &Program) {
        let mut weight = |node: &Node| Ok(Weight::Tensor(self.data[&node.name].clone()));
        let options = Options { poison: true, block_order: self.block_order, ..Options::default() };
        let mut executor =
            Executor::new(compilation.oracle(), program, &mut weight, options).unwrap();
        let is_kept = compilation.pipeline().keep == Keep::All(true);
        let weight = |_, node: &Node| self.data[&node.name].clone();
        let built = (self.is_in_c && program.tiles == 1)
            .then(|| Built::new(compilation.oracle(), program, &weight));
        for (round, expected) in self.expected.iter().enumerate() {
            for (value, input) in program.plan.graph.inputs().filter(|_| round == 0 || !is_kept) {
                executor
                    .input_mut(&input.name)
                    .unwrap()
                    .copy_from_slice(self.data[&input.name].bytes());
                built.iter().for_each(|built| built.fill(0, value, &self.data[&input.name]));
            }
            executor.run().unwrap();
            assert!(built.iter().all(|built| built.run(round) == 0));
            for (at, (output, expected)) in
                program.plan.graph.outputs.iter().zip(expected).enumerate()
            {
                let bytes = executor.output(&output.name).unwrap().to_vec();
                let executed =
                    ("the executor", Tensor::from_bytes(expected.ty().clone(), bytes).unwrap());
                for (how, actual) in
                    built.iter().map(|built| ("C", built.output(0, output.value))).chain([executed])
                {
                    let wrong = |expected: &Tensor| {
                        compare(expected, &actual, tolerance(actual.ty().dtype)).first_wrong
                    };
                    let wrong = match wrong(expected) {
                        Some(_) if self.has_gradients && self.is_only_rounding(at) => {
                            wrong(&Tensor::from_fn(expected.ty().clone(), |_| Scalar::Float(0.0)))
                        }
                        other => other,
                    };
                    assert_eq!(
                        wrong, None,
                        "`{}`, from {how} in run {round} of\n{program}",
                        output.name
                    );
                }
            }
        }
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
        let precise =
            evaluate(compilation.oracle(), compilation.model().unwrap().ir.graph(), &mut widened)
                .unwrap();
        let size =
            |tensor: &Tensor| tensor.iter().map(|element| element.as_f64().abs()).sum::<f64>();
        size(&precise[output]) < 1e-6 * size(&self.expected[0][output])
    }
}

pub(super) fn parameters(graph: &Graph) -> impl Iterator<Item = &Node> {
    graph.nodes.iter().filter(|node| node.op.is_parameter())
}
