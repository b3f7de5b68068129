//! One plan of a program, with its arena and its weights.
//!
//! Inputs and outputs share the arena. A run may overwrite its inputs, and setting an input may
//! overwrite the last run's outputs. So this module tracks which of them are valid, and refuses to
//! use any that is not.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tuck_driver::{Compilation, Outcome};
use tuck_ir::{DType, Diagnostic, Graph, Name, Node, Output, Tensor, did_you_mean};
use tuck_ops::Checked;
use tuck_program::Program;
use tuck_run::{Options, Replicas, Weight};

use crate::compiled::Compiled;
use crate::optional::{Assumptions, OptionalInputs};
use crate::support::replicas::ReplicaAxis;
use crate::support::weights::{self, ModelWeights};
use crate::tensor::are_bools;

/// What the user gave a runner's builder.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunnerSetup {
    pub(crate) options: Options,
    pub(crate) weights: BTreeMap<String, Tensor>,
}

pub(crate) struct LoadedProgram {
    program: Arc<Program>,
    pub(crate) assumptions: Assumptions,
    axis: ReplicaAxis,
    replicas: Replicas,
    /// See [`WeightFinder::frozen_copies`].
    frozen_copies: BTreeMap<String, Tensor>,
    /// Whether a run leaves something for the next: updated weights, or an op's side effects.
    is_stateful: bool,
    has_run: bool,
    /// The inputs that have been set since the last run.
    set_inputs: BTreeSet<Name>,
    /// Whether the arena still holds the outputs of a run that succeeded.
    has_outputs: bool,
}

impl LoadedProgram {
    /// Loads the program of `compilation`, which was planned for these optional inputs.
    pub(crate) fn new(
        compiled: &Compiled,
        compilation: &Compilation<'_>,
        setup: &RunnerSetup,
        optional: &OptionalInputs<'_>,
    ) -> Outcome<Self> {
        let program = compilation.program()?;
        let model = compilation.model()?;
        let source = compilation.source()?;
        let source = source.graph();
        // The names are checked against the first plan only, since another may need fewer weights.
        if optional.is_empty() {
            for name in setup.weights.keys() {
                find_parameter(name, "weight", source.weights().map(|(_, weight)| weight))?;
            }
        }

        let finder = WeightFinder {
            given: &setup.weights,
            in_model: ModelWeights::new(model, Path::new(&*compiled.request.model)),
            axis: compiled.axis,
        };
        let frozen_copies = finder.frozen_copies(source)?;
        let oracle = compilation.oracle();
        let mut weight = |replica: usize, node: &Node| finder.find(node, replica);
        let replicas = Replicas::new(oracle, &program, &mut weight, setup.options.clone());
        // A file that changed is the cause of whatever else went wrong.
        compiled.sources.check()?;

        let graph = &program.plan.graph;
        let has_effects = graph.nodes.iter().any(|node| oracle.library().has_effects(&node.op));
        let is_stateful = has_effects || !graph.updates().is_empty();
        Ok(Self {
            program,
            assumptions: optional.assumptions(&model.fixed),
            axis: compiled.axis,
            replicas: replicas?,
            frozen_copies,
            is_stateful,
            has_run: false,
            set_inputs: BTreeSet::new(),
            has_outputs: false,
        })
    }

    /// Whether earlier runs have left state, which another plan would lose.
    pub(crate) fn holds_state(&self) -> bool {
        self.has_run && self.is_stateful
    }

    /// Copies all the inputs of a run into the arena, in place of any that were set before.
    pub(crate) fn set_inputs(&mut self, inputs: &[(&str, &crate::Tensor)]) -> Checked<()> {
        self.set_inputs.clear();
        inputs.iter().try_for_each(|(name, tensor)| self.set_input(name, &tensor.inner))
    }

    fn set_input(&mut self, name: &str, given: &Tensor) -> Checked<()> {
        let input = find_input(&self.program.plan.graph, name)?;
        for (replica, executor) in self.replicas.iter_mut().enumerate() {
            let tensor = self.axis.slice_for(given, input, replica)?;
            if *tensor.ty() != input.ty {
                let message =
                    format!("the input `{name}` is {}, but was given {}", input.ty, tensor.ty());
                return Err(Diagnostic::error("type", message)
                    .at_value(&input.name, "declared here")
                    .help("give it a tensor of the declared type"));
            }
            self.has_outputs = false;
            executor.input_mut(name).ok_or_else(lost_input)?.copy_from_slice(tensor.bytes());
        }
        self.set_inputs.insert(input.name.clone());
        Ok(())
    }

    /// Lends an input's bytes, and counts it as set. If `dtype` is given, the input must have it.
    pub(crate) fn lend_input(&mut self, name: &str, dtype: Option<DType>) -> Checked<&mut [u8]> {
        self.check_lendable()?;
        let input = find_input(&self.program.plan.graph, name)?;
        check_dtype("input", name, input.ty.dtype, dtype)?;
        let bytes = self.replicas[0].input_mut(name).ok_or_else(lost_input)?;
        self.has_outputs = false;
        self.set_inputs.insert(input.name.clone());
        // The last run may have left anything here, and a `bool` must never be another byte.
        if input.ty.dtype == DType::Bool && !are_bools(bytes) {
            bytes.fill(0);
        }
        Ok(bytes)
    }

    /// Lends an output's bytes. If `dtype` is given, the output must have it.
    pub(crate) fn lend_output(&self, name: &str, dtype: Option<DType>) -> Checked<&[u8]> {
        self.check_lendable()?;
        let graph = &self.program.plan.graph;
        let Some(output) = graph.results().find(|output| *output.name == *name) else {
            return Err(unknown_name(name, "output", graph.results().map(|output| &output.name)));
        };
        check_dtype("output", name, graph[output.value].ty.dtype, dtype)?;
        if !self.has_outputs {
            let message = format!("the output `{name}` is not in the arena now");
            return Err(Diagnostic::error("not-lendable", message).help(
                "read the outputs after a run succeeds, and before you set the next inputs",
            ));
        }
        match self.replicas.output(0, name)? {
            Cow::Borrowed(bytes) => Ok(bytes),
            Cow::Owned(_) => Err(not_lendable(format!("`{name}` does not lie in local memory"))),
        }
    }

    fn check_lendable(&self) -> Checked<()> {
        match self.replicas.len() {
            1 => Ok(()),
            count => Err(not_lendable(format!("each of {count} replicas has its own arena"))),
        }
    }

    /// Runs every step on the inputs that have been set.
    pub(crate) fn run(&mut self) -> Checked<()> {
        for (_, input) in self.program.plan.graph.inputs() {
            if !self.set_inputs.contains(&input.name) {
                return Err(not_given(input, "input")
                    .help("give every input to each run, since a run may overwrite them"));
            }
            // A bool input may have been lent as plain bytes.
            if input.ty.dtype == DType::Bool {
                let bytes = self.replicas[0].input_mut(&input.name).ok_or_else(lost_input)?;
                if !are_bools(bytes) {
                    let message =
                        format!("the input `{}` holds a byte that is no bool", input.name);
                    return Err(Diagnostic::error("type", message).help("write only 0 and 1"));
                }
            }
        }
        self.set_inputs.clear();
        self.has_run = true;
        self.has_outputs = false;
        self.replicas.run()?;
        self.has_outputs = true;
        Ok(())
    }

    /// A copy of each output of the last run.
    pub(crate) fn copy_outputs(&self) -> Checked<BTreeMap<String, Tensor>> {
        let outputs = self.program.plan.graph.results();
        outputs.map(|output| Ok((output.name.to_string(), self.copy(output)?))).collect()
    }

    /// A copy of each weight that a checkpoint needs.
    pub(crate) fn copy_updated_weights(&self) -> Checked<BTreeMap<String, Tensor>> {
        let mut weights = BTreeMap::new();
        for output in &self.program.plan.graph.outputs {
            if let Some(weight) = &output.into {
                weights.insert(weight.to_string(), self.copy(output)?);
            }
        }
        weights.extend(self.frozen_copies.clone());
        Ok(weights)
    }

    /// An output of all the replicas, stacked.
    fn copy(&self, output: &Output) -> Checked<Tensor> {
        let ty = self.axis.stacked(&self.program.plan.graph[output.value].ty.whole());
        let mut bytes = Vec::with_capacity(ty.bytes());
        for replica in 0..self.replicas.len() {
            bytes.extend_from_slice(&self.replicas.output(replica, &output.name)?);
        }
        Tensor::from_bytes(ty, bytes).ok_or_else(|| Diagnostic::bug("an output has the wrong size"))
    }
}

/// Finds each weight among those that the user gave, or else in the model.
struct WeightFinder<'a> {
    given: &'a BTreeMap<String, Tensor>,
    in_model: ModelWeights<'a>,
    axis: ReplicaAxis,
}

impl WeightFinder<'_> {
    fn find(&self, weight: &Node, replica: usize) -> Checked<Weight> {
        let given = |node: &Node| match self.given.get(&*node.name) {
            Some(tensor) => Ok(Some(Weight::Tensor(self.axis.slice_for(tensor, node, replica)?))),
            None => Ok(None),
        };
        self.in_model.find(weight, given)?.or_else(|missing| {
            Err(not_given(missing, "weight").help("give it with `RunnerBuilder::weight`"))
        })
    }

    /// The weights that start as copies of others, and that training doesn't update.
    ///
    /// A checkpoint must hold them. Otherwise, when it is loaded, each would take the trained
    /// values of its original.
    fn frozen_copies(&self, graph: &Graph) -> Checked<BTreeMap<String, Tensor>> {
        let mut copies = BTreeMap::new();
        let is_updated = graph.updated();
        if !is_updated.contains(&true) {
            return Ok(copies);
        }
        for (value, weight) in graph.weights() {
            if is_updated[value] || !self.in_model.is_copy(weight) {
                continue;
            }
            let mut bytes = Vec::new();
            for replica in 0..self.axis.count() {
                bytes
                    .extend_from_slice(weights::load(self.find(weight, replica)?, weight)?.bytes());
            }
            if let Some(tensor) = Tensor::from_bytes(self.axis.stacked(&weight.ty), bytes) {
                copies.insert(weight.name.to_string(), tensor);
            }
        }
        Ok(copies)
    }
}

fn find_input<'g>(graph: &'g Graph, name: &str) -> Checked<&'g Node> {
    find_parameter(name, "input", graph.inputs().map(|(_, input)| input))
}

/// The input or weight of this name. `noun` says which of the two the `parameters` are.
fn find_parameter<'g>(
    name: &str,
    noun: &str,
    parameters: impl Iterator<Item = &'g Node>,
) -> Checked<&'g Node> {
    let mut known = Vec::new();
    for parameter in parameters {
        if *parameter.name == *name {
            return Ok(parameter);
        }
        known.push(&parameter.name);
    }
    Err(unknown_name(name, noun, known))
}

fn check_dtype(noun: &str, name: &str, actual: DType, asked: Option<DType>) -> Checked<()> {
    let Some(asked) = asked.filter(|&asked| asked != actual) else { return Ok(()) };
    let message = format!("the {noun} `{name}` holds {actual}, but was borrowed as {asked}");
    Err(Diagnostic::error("type", message).help("borrow it as its own type, or as bytes"))
}

fn unknown_name<'a>(
    name: &str,
    noun: &str,
    known: impl IntoIterator<Item = &'a Name>,
) -> Diagnostic {
    Diagnostic::error("unknown-name", format!("the model has no {noun} called `{name}`"))
        .help(did_you_mean(name, known))
}

fn not_given(parameter: &Node, noun: &str) -> Diagnostic {
    Diagnostic::error("missing", format!("the {noun} `{}` was not given", parameter.name))
        .at_value(&parameter.name, "declared here")
}

fn not_lendable(why: String) -> Diagnostic {
    Diagnostic::error("not-lendable", format!("there is no one slice to lend: {why}"))
        .help("use `Runner::run`, which copies")
}

fn lost_input() -> Diagnostic {
    Diagnostic::bug("an input is missing")
}
