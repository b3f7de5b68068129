//! One plan of a program, with its arena and its weights.
//!
//! Inputs and outputs share the arena. A run may overwrite its inputs, and setting an input may
//! overwrite the last run's outputs. So this module tracks which of them are valid, and refuses to
//! use any that is not.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::Arc;

use tuck_ir::{DType, Diagnostic, Name, Node, Output, Tensor, Type};
use tuck_ops::{Cached, Checked};
use tuck_program::Program;
use tuck_run::{Options, Replicas};

use crate::lookup::{find_input, find_output, find_parameter, not_given};
use crate::open_model::Compiled;
use crate::sizes::GatheredOutputs;
use crate::support::replicas::ReplicaAxis;
use crate::support::runnable::{Runnable, return_freed_memory};
use crate::support::weights::ModelWeights;
use crate::tensor::are_bools;
use crate::weight_finder::WeightFinder;

/// What the user gave a runner's builder.
#[derive(Clone, Debug, Default)]
pub(crate) struct RunnerSetup {
    pub(crate) options: Options,
    pub(crate) weights: BTreeMap<String, Tensor>,
}

pub(crate) struct LoadedProgram {
    pub(crate) compiled: Arc<Compiled>,
    program: Arc<Program>,
    pub(crate) axis: ReplicaAxis,
    pub(crate) replicas: Replicas,
    /// See [`WeightFinder::frozen_copies`].
    frozen_copies: BTreeMap<String, Tensor>,
    /// Whether a run leaves something for the next besides weights, as in a remote buffer.
    has_effects: bool,
    has_run: bool,
    /// Whether runs, of this plan or of an earlier one, have updated its weights.
    pub(crate) is_trained: bool,
    /// Whether the state is as a reset leaves it.
    pub(crate) is_state_fresh: bool,
    /// The inputs that have been set since the last run.
    set_inputs: BTreeSet<Name>,
    /// Whether the arena still holds the outputs of a run that succeeded.
    has_outputs: bool,
    gathered: GatheredOutputs,
}

impl LoadedProgram {
    /// Loads a plan. With `checks_names`, it refuses a given weight that the plan doesn't have.
    /// Only a runner's first plan does that, since a later one may need fewer weights.
    pub(crate) fn new(
        compiled: Arc<Compiled>,
        setup: &RunnerSetup,
        checks_names: bool,
    ) -> Checked<Self> {
        let Runnable { model, source, program, library, rounding } = &compiled.runnable;
        let source = source.graph();
        if checks_names {
            for name in setup.weights.keys() {
                find_parameter(name, "weight", source.weights().map(|(_, weight)| weight))?;
            }
        }

        let axis = compiled.model.axis;
        let finder = WeightFinder {
            given: &setup.weights,
            in_model: ModelWeights::new(model, Path::new(&*compiled.request.model)),
            axis,
        };
        let frozen_copies = finder.frozen_copies(source)?;
        let mut weight = |replica: usize, node: &Node| finder.find(node, replica);
        let options = Options { rounding: *rounding, ..setup.options.clone() };
        let replicas = Replicas::new(&Cached::new(library), program, &mut weight, options);
        // A file that changed is the cause of whatever else went wrong.
        compiled.model.host.sources.check()?;
        return_freed_memory();

        let has_effects = compiled.graph().nodes.iter().any(|node| library.has_effects(&node.op));
        Ok(Self {
            gathered: GatheredOutputs::new(&program.plan.graph),
            program: program.clone(),
            compiled,
            axis,
            replicas: replicas?,
            frozen_copies,
            has_effects,
            has_run: false,
            is_trained: false,
            is_state_fresh: true,
            set_inputs: BTreeSet::new(),
            has_outputs: false,
        })
    }

    /// Whether earlier runs have left something that no other plan could take over.
    pub(crate) fn has_had_effects(&self) -> bool {
        self.has_run && self.has_effects
    }

    /// Copies all the inputs of a run into the arena, in place of any that were set before.
    fn set_inputs(&mut self, inputs: &[(&str, &crate::Tensor)]) -> Checked<()> {
        self.set_inputs.clear();
        let program = self.program.clone();
        let graph = &program.plan.graph;
        let mut shapes = BTreeMap::new();
        for (name, given) in inputs {
            let input = find_input(graph, name)?;
            let ty = self.axis.slice_type(given.inner.ty(), input)?;
            input.ty.check_input(&input.name, &ty)?;
            shapes.insert(&input.name, ty.shape);
        }
        self.replicas.fit_inputs(&mut |name| match shapes.get(name) {
            Some(shape) => Ok(shape.to_vec()),
            None => Err(not_given(find_input(graph, name)?, "input").help("give it to each run")),
        })?;

        self.has_outputs = false;
        for (name, given) in inputs {
            let input = find_input(graph, name)?;
            for (replica, executor) in self.replicas.iter_mut().enumerate() {
                let tensor = self.axis.slice_for(&given.inner, input, replica)?;
                let place = executor.input_mut(name).filter(|it| it.len() == tensor.ty().bytes());
                place.ok_or_else(|| given_twice(name))?.copy_from_slice(tensor.bytes());
            }
            self.set_inputs.insert(input.name.clone());
        }
        Ok(())
    }

    /// Takes back the bounded inputs that have been lent, since their shapes may have changed.
    pub(crate) fn forget_bounded_inputs(&mut self) {
        for (_, input) in self.program.plan.graph.inputs().filter(|(_, it)| it.ty.is_bounded()) {
            self.set_inputs.remove(&input.name);
        }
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
        let output = find_output(graph, name)?;
        check_dtype("output", name, graph[output.value].ty.dtype, dtype)?;
        if !self.has_outputs {
            let message = format!("the output `{name}` is not in the arena now");
            return Err(Diagnostic::error("not-lendable", message).help(
                "read the outputs after a run succeeds, and before you set the next inputs",
            ));
        }
        if let Some(bytes) = self.gathered.get(name) {
            return Ok(bytes);
        }
        match self.replicas.output(0, name)? {
            Cow::Borrowed(bytes) => Ok(bytes),
            Cow::Owned(bytes) => self
                .gathered
                .keep(name, &bytes)
                .ok_or_else(|| not_lendable(format!("`{name}` does not lie in local memory"))),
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
        for (_, input) in self.program.plan.graph.arguments() {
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
        self.is_trained |= !self.program.plan.graph.updates().is_empty();
        self.has_outputs = false;
        self.gathered.clear();
        self.replicas.run()?;
        self.has_outputs = true;
        self.is_state_fresh = false;
        Ok(())
    }

    /// Runs on copies of these inputs, and copies out the `wanted` outputs, or else all of them.
    pub(crate) fn run_with_copies(
        &mut self,
        inputs: &[(&str, &crate::Tensor)],
        wanted: Option<&[&str]>,
    ) -> Checked<BTreeMap<String, Tensor>> {
        let program = self.program.clone();
        let graph = &program.plan.graph;
        // A misspelt output must be refused before the run changes anything.
        let outputs: Vec<&Output> = match wanted {
            Some(names) => {
                names.iter().map(|name| find_output(graph, name)).collect::<Checked<_>>()?
            }
            None => graph.results().collect(),
        };
        self.set_inputs(inputs)?;
        self.run()?;
        outputs.iter().map(|output| Ok((output.name.to_string(), self.copy(output)?))).collect()
    }

    /// A copy of each weight that a checkpoint needs.
    pub(crate) fn copy_updated_weights(&self) -> Checked<BTreeMap<String, Tensor>> {
        let mut weights = BTreeMap::new();
        let graph = &self.program.plan.graph;
        for (position, weight) in graph.updates() {
            weights.insert(graph[weight].name.to_string(), self.copy(&graph.outputs[position])?);
        }
        weights.extend(self.frozen_copies.clone());
        Ok(weights)
    }

    /// The static type that one replica's output has now.
    pub(crate) fn output_type(&self, output: &Output) -> Type {
        self.replicas[0].output_type(&output.name, &self.program.plan.graph[output.value].ty)
    }

    /// An output of all the replicas, stacked.
    pub(crate) fn copy(&self, output: &Output) -> Checked<Tensor> {
        let ty = self.axis.stacked(&self.output_type(output));
        let mut bytes = Vec::with_capacity(ty.bytes());
        for replica in 0..self.replicas.len() {
            bytes.extend_from_slice(&self.replicas.output(replica, &output.name)?);
        }
        Tensor::from_bytes(ty, bytes).ok_or_else(|| Diagnostic::bug("an output has the wrong size"))
    }
}

fn check_dtype(noun: &str, name: &str, actual: DType, asked: Option<DType>) -> Checked<()> {
    let Some(asked) = asked.filter(|&asked| asked != actual) else { return Ok(()) };
    let message = format!("the {noun} `{name}` holds {actual}, but was borrowed as {asked}");
    Err(Diagnostic::error("type", message).help("borrow it as its own type, or as bytes"))
}

fn not_lendable(why: String) -> Diagnostic {
    Diagnostic::error("not-lendable", format!("there is no one slice to lend: {why}"))
        .help("use `Runner::run`, which copies")
}

fn given_twice(name: &str) -> Diagnostic {
    Diagnostic::error("type", format!("the input `{name}` is given twice, in different shapes"))
        .help("give it once")
}

fn lost_input() -> Diagnostic {
    Diagnostic::bug("an input is missing")
}
