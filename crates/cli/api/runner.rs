//! Running a program.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use tuck_ir::{Diagnostic, Node, Output, did_you_mean};
use tuck_ops::{Checked, Oracle};
use tuck_run::{Options, Replicas, Weight};

use super::optional::{Assumptions, OptionalInputs};
use super::{BoxError, Error, KernelCall, Program, Tensor};
use crate::weights;

/// The most threads that a runner starts.
const MAX_THREADS: usize = 1024;

/// The threads, weights and kernels of a [`Runner`] to be.
#[derive(Clone, Debug)]
#[must_use]
pub struct RunnerBuilder<'a> {
    program: &'a Program,
    options: Options,
    weights: BTreeMap<String, Tensor>,
}

impl<'a> RunnerBuilder<'a> {
    pub(super) fn new(program: &'a Program) -> Self {
        Self { program, options: Options::default(), weights: BTreeMap::new() }
    }

    /// How many threads share each step, from 1 to 1024. The default is 1, and the results are the
    /// same for any.
    pub fn threads(mut self, count: usize) -> Self {
        self.options.threads = count.clamp(1, MAX_THREADS);
        self
    }

    /// Gives a weight its values, in place of any that the model has.
    pub fn weight(mut self, name: &str, tensor: Tensor) -> Self {
        self.weights.insert(name.into(), tensor);
        self
    }

    /// Makes `kernel` compute the opaque op of this name. An error that it returns stops the run.
    pub fn kernel(
        mut self,
        op: &str,
        kernel: impl Fn(&mut KernelCall<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.options
            .kernels
            .register(op, move |call| kernel(&mut KernelCall(call)).map_err(|why| why.to_string()));
        self
    }

    /// Allocates the arena, loads the weights and prepares every step.
    pub fn build(self) -> Result<Runner<'a>, Error> {
        self.build_for(&OptionalInputs::new())
    }

    /// A runner whose plan takes these optional inputs.
    fn build_for(self, optional: &OptionalInputs) -> Result<Runner<'a>, Error> {
        let Self { program, options, weights } = self.clone();
        let request = program.request_with(optional).or_else(|why| program.ask(|_| Err(why)))?;
        let lowered = program.ask_of(&request, |compilation| compilation.program())?;
        let assumptions = program.ask_of(&request, |compilation| {
            Ok(Assumptions::new(optional, &compilation.model()?.fixed))
        })?;
        let mut copies = BTreeMap::new();
        let replicas = program.ask_of(&request, |compilation| {
            let stored =
                weights::Stored::of(compilation.model()?, Path::new(&*program.request.model));
            // The names were checked against the first plan, and another may need fewer weights.
            for name in weights.keys().filter(|_| optional.is_empty()) {
                named(
                    name,
                    "weight",
                    compilation.source()?.graph().weights().map(|(_, node)| node),
                )?;
            }
            let mut weight = |replica: usize, node: &Node| {
                let given = |node: &Node| {
                    let share = |tensor: &Tensor| program.axis.share(&tensor.0, node, replica);
                    Ok(weights.get(&*node.name).map(share).transpose()?.map(Weight::Tensor))
                };
                stored.find(node, given)?.or_else(|node| {
                    Err(missing(node, "weight").help("give it with `RunnerBuilder::weight`"))
                })
            };
            let source = compilation.source()?;
            let source = source.graph();
            let updated = source.updated();
            for (value, node) in source.weights().filter(|_| updated.contains(&true)) {
                if stored.is_copy(node) && !updated[value] {
                    let parts = (0..program.axis.count())
                        .map(|replica| weights::load(weight(replica, node)?, node))
                        .collect::<Checked<Vec<_>>>()?;
                    let bytes = parts.iter().flat_map(|part| part.bytes()).copied().collect();
                    let whole = tuck_ir::Tensor::from_bytes(program.axis.stacked(&node.ty), bytes);
                    copies.extend(whole.map(|whole| (node.name.to_string(), Tensor(whole))));
                }
            }
            let replicas = Replicas::new(compilation.oracle(), &lowered, &mut weight, options);
            program.sources.check()?;
            Ok(replicas?)
        })?;
        Ok(Runner {
            program,
            builder: self,
            lowered,
            assumptions,
            has_run: false,
            replicas,
            copies,
        })
    }
}

/// A program with its arena and its weights, ready to run any number of times.
pub struct Runner<'a> {
    program: &'a Program,
    builder: RunnerBuilder<'a>,
    /// The plan in use, which is the program's own unless the last run had optional inputs.
    lowered: Arc<tuck_program::Program>,
    assumptions: Assumptions,
    has_run: bool,
    replicas: Replicas,
    /// The weights that no run updates, but that would follow one that does if they weren't given.
    copies: BTreeMap<String, Tensor>,
}

impl Runner<'_> {
    /// Copies the inputs into the arena, runs every step, and copies the outputs out.
    ///
    /// An ONNX input that has an initializer is optional. The runner plans again, with a new arena,
    /// when it is given other such inputs than last time, or other values for one that decides a
    /// shape or a branch.
    pub fn run(&mut self, inputs: &[(&str, &Tensor)]) -> Result<BTreeMap<String, Tensor>, Error> {
        let optional = self.program.optional_among(inputs);
        if !self.assumptions.hold_for(&optional) {
            let replanned = self.builder.clone().build_for(&optional)?;
            self.program.ask(|compilation| Ok(self.check_stateless(compilation.oracle())?))?;
            *self = replanned;
        }
        self.checked_run(inputs).or_else(|refusal| self.program.ask(|_| Err(refusal.into())))
    }

    /// Refuses to change plans if that would lose what earlier runs have left behind.
    fn check_stateless(&self, oracle: &dyn Oracle) -> Checked<()> {
        let graph = &self.lowered.plan.graph;
        let has_effects = graph.nodes.iter().any(|node| oracle.library().has_effects(&node.op));
        if self.has_run && (has_effects || !graph.updates().is_empty()) {
            let message = "these optional inputs need another plan, which would lose the state \
                           that earlier runs have left";
            return Err(Diagnostic::error("input-type", message)
                .help("give the same optional inputs to every run, or build another runner"));
        }
        Ok(())
    }

    fn checked_run(&mut self, inputs: &[(&str, &Tensor)]) -> Checked<BTreeMap<String, Tensor>> {
        let graph = &self.lowered.plan.graph;
        let wanted = || graph.inputs().map(|(_, node)| node);
        for (name, Tensor(tensor)) in inputs {
            let node = named(name, "input", wanted())?;
            for (replica, executor) in self.replicas.iter_mut().enumerate() {
                let tensor = self.program.axis.share(tensor, node, replica)?;
                if *tensor.ty() != node.ty {
                    let message =
                        format!("the input `{name}` is {}, but was given {}", node.ty, tensor.ty());
                    return Err(Diagnostic::error("type", message)
                        .at_value(&node.name, "declared here")
                        .help("give it a tensor of the declared type"));
                }
                let place = executor
                    .input_mut(name)
                    .ok_or_else(|| Diagnostic::bug("an input is missing"))?;
                place.copy_from_slice(tensor.bytes());
            }
        }
        if let Some(node) = wanted().find(|node| inputs.iter().all(|given| *given.0 != *node.name))
        {
            return Err(missing(node, "input")
                .help("give every input to each run, since a run may overwrite them"));
        }
        self.has_run = true;
        self.replicas.run()?;
        graph.results().map(|output| Ok((output.name.to_string(), self.copy(output)?))).collect()
    }

    /// A copy of each weight that runs update, and of the optimiser's state.
    /// [`RunnerBuilder::weight`] takes them back.
    ///
    /// It fails only if remote memory can't be read, or a weight's file changed during a run.
    pub fn updated_weights(&self) -> Result<BTreeMap<String, Tensor>, Error> {
        let outputs = self.lowered.plan.graph.outputs.iter();
        let updates = outputs.filter_map(|output| Some((output.into.as_ref()?, output)));
        let copies = updates.map(|(weight, output)| Ok((weight.to_string(), self.copy(output)?)));
        copies
            .chain(self.copies.clone().into_iter().map(Ok))
            .collect::<Checked<_>>()
            .map_err(Error::unplaced)
    }

    fn copy(&self, output: &Output) -> Checked<Tensor> {
        let parts =
            (0..self.replicas.len()).map(|replica| self.replicas.output(replica, &output.name));
        let ty = self.program.axis.stacked(&self.lowered.plan.graph[output.value].ty.whole());
        let tensor = tuck_ir::Tensor::from_bytes(ty, parts.collect::<Checked<Vec<_>>>()?.concat());
        tensor.map(Tensor).ok_or_else(|| Diagnostic::bug("an output has the wrong size"))
    }
}

impl fmt::Debug for Runner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("program", self.program).finish_non_exhaustive()
    }
}

fn named<'n>(name: &str, noun: &str, nodes: impl Iterator<Item = &'n Node>) -> Checked<&'n Node> {
    let nodes: Vec<_> = nodes.collect();
    nodes.iter().copied().find(|node| *node.name == *name).ok_or_else(|| {
        Diagnostic::error("unknown-name", format!("the model has no {noun} called `{name}`"))
            .help(did_you_mean(name, nodes.iter().map(|node| &node.name)))
    })
}

fn missing(node: &Node, noun: &str) -> Diagnostic {
    Diagnostic::error("missing", format!("the {noun} `{}` was not given", node.name))
        .at_value(&node.name, "declared here")
}
