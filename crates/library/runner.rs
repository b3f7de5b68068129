//! Running a program.

use std::collections::BTreeMap;
use std::fmt;

use tuck_import::PortInfo;

use crate::loaded::LoadedProgram;
use crate::lookup::find_output;
use crate::plans::Plans;
use crate::{Element, Error, Port, Program, Tensor};

/// A program with its arena and its weights, ready to run any number of times.
///
/// A runner shares its program and borrows nothing, so it can be kept in a struct or moved to
/// another thread.
///
/// [`run`](Self::run) copies tensors into the arena and out of it. To do without the copies, write
/// each input where it lies, and read each output there:
///
/// ```
/// let text = "graph main(x: f32[3]) {\n y = relu(x)\n return y\n}";
/// let mut runner = tuck::Compiler::new().compile_text(text)?.runner().build()?;
///
/// runner.input_mut::<f32>("x")?.copy_from_slice(&[-1.0, 0.5, 2.0]);
/// runner.run_in_place()?;
/// assert_eq!(runner.output::<f32>("y")?, [0.0, 0.5, 2.0]);
/// # Ok::<(), tuck::Error>(())
/// ```
pub struct Runner {
    pub(crate) plans: Plans,
}

impl Runner {
    /// Copies the inputs into the arena, runs every step, and copies the outputs out.
    ///
    /// Bounded dimensions take their sizes from the inputs' shapes, and need no other plan.
    ///
    /// An ONNX input that has an initializer is optional. The runner needs another plan, with an
    /// arena of its own, for other such inputs, or other values for one that decides a shape or a
    /// branch. One from [`Compiler::runner`](crate::Compiler::runner) also does for other shapes.
    pub fn run(&mut self, inputs: &[(&str, &Tensor)]) -> Result<BTreeMap<String, Tensor>, Error> {
        self.run_with_copies(inputs, None)
    }

    /// As [`run`](Self::run), but copies out only the outputs of these names.
    pub fn run_for(
        &mut self,
        inputs: &[(&str, &Tensor)],
        outputs: &[&str],
    ) -> Result<BTreeMap<String, Tensor>, Error> {
        self.run_with_copies(inputs, Some(outputs))
    }

    fn run_with_copies(
        &mut self,
        inputs: &[(&str, &Tensor)],
        wanted: Option<&[&str]>,
    ) -> Result<BTreeMap<String, Tensor>, Error> {
        let outputs = self.plans.choose(inputs)?.run_with_copies(inputs, wanted);
        outputs.map(into_public).map_err(|error| self.plans.model.error(error))
    }

    /// The plan in use. There is none before the first run, if only its inputs can decide the plan.
    pub fn program(&self) -> Option<Program> {
        Some(Program { compiled: self.plans.current()?.compiled.clone() })
    }

    /// What a run is given, the optional inputs included.
    pub fn inputs(&self) -> Vec<Port> {
        let declared = &self.plans.model.ports.inputs;
        let graph = self.plans.current().map(|loaded| loaded.compiled.graph());
        let planned = graph.into_iter().flat_map(|graph| graph.arguments());
        let planned = planned.map(|(_, input)| Port::planned(&input.name, &input.ty));
        let mut ports = self.described(planned, declared);
        let others = declared.iter().filter(|it| !ports.iter().any(|port| *port.name == *it.name));
        let others: Vec<Port> = others.map(Port::declared).collect();
        ports.extend(others);
        ports
    }

    /// What a run returns, in the model's order.
    pub fn outputs(&self) -> Vec<Port> {
        let declared = &self.plans.model.ports.outputs;
        let Some(loaded) = self.plans.current() else {
            return declared.iter().map(Port::declared).collect();
        };
        let graph = loaded.compiled.graph();
        let planned =
            graph.results().map(|it| Port::planned(&it.name, &graph[it.value].ty.whole()));
        self.described(planned, declared)
    }

    /// The states, under the names of their inputs. There are none until there is a plan.
    pub fn states(&self) -> Vec<Port> {
        let Some(loaded) = self.plans.current() else { return Vec::new() };
        let graph = loaded.compiled.graph();
        let inputs = graph.states().into_iter().map(|state| &graph[state.input]);
        inputs.map(|input| Port::planned(&input.name, &input.ty)).collect()
    }

    /// The ports of the plan in use. Where the next run may need other shapes, they are as the
    /// model declares them.
    fn described(&self, planned: impl Iterator<Item = Port>, declared: &[PortInfo]) -> Vec<Port> {
        let describe = |port: Port| match declared.iter().find(|it| *it.name == *port.name) {
            Some(info) if info.is_optional || self.plans.base.is_none() => Port::declared(info),
            _ => port,
        };
        planned.map(describe).collect()
    }

    /// The size that each bounded dimension has for [`run_in_place`](Self::run_in_place).
    ///
    /// That of a cache which grows is its length now. Any other is as in the last run, or at first
    /// its bound.
    pub fn sizes(&self) -> BTreeMap<String, usize> {
        self.plans.current().map(LoadedProgram::sizes).unwrap_or_default()
    }

    /// Chooses sizes for [`run_in_place`](Self::run_in_place). Borrow the inputs afterwards.
    ///
    /// [`run`](Self::run) needs none, since it takes them from its inputs.
    ///
    /// ```
    /// let text = "dim n: 1..64\ngraph main(x: f32[n]) {\n y = concat(x, neg(x), axis=0)\n return y\n}";
    /// let mut runner = tuck::Compiler::new().compile_text(text)?.runner().build()?;
    ///
    /// runner.set_sizes(&[("n", 2)])?;
    /// runner.input_mut::<f32>("x")?.copy_from_slice(&[1.0, 2.0]);
    /// runner.run_in_place()?;
    /// assert_eq!(runner.output::<f32>("y")?, [1.0, 2.0, -1.0, -2.0]);
    /// assert_eq!(runner.output_shape("y")?, [4]);
    /// # Ok::<(), tuck::Error>(())
    /// ```
    pub fn set_sizes(&mut self, sizes: &[(&str, usize)]) -> Result<(), Error> {
        self.plans.choose(&[])?.set_sizes(sizes).map_err(|error| self.plans.model.error(error))
    }

    /// The shape that an output had in the last run.
    pub fn output_shape(&self, name: &str) -> Result<Vec<usize>, Error> {
        let loaded = self.loaded()?;
        let output = find_output(loaded.compiled.graph(), name);
        let output = output.map_err(|error| self.plans.model.error(error))?;
        Ok(loaded.output_type(output).shape.to_vec())
    }

    /// Lends an input's place in the arena, for [`run_in_place`](Self::run_in_place) to read.
    ///
    /// Write every element, in row-major order: the slice holds whatever the last run left there.
    /// It may share memory with that run's outputs, so they can't be borrowed from now on.
    ///
    /// `T` must be the input's own element type. Optional inputs can't be lent, and nor can
    /// anything of a program for several replicas, or of a model with open dimensions.
    pub fn input_mut<T: Element>(&mut self, name: &str) -> Result<&mut [T], Error> {
        let bytes = self.lend_input(name, Some(T::DTYPE))?;
        // A tensor with no elements has no address that could be aligned.
        if bytes.is_empty() {
            return Ok(&mut []);
        }
        bytemuck::checked::try_cast_slice_mut(bytes).map_err(|_| not_a_slice::<T>(name))
    }

    /// As [`input_mut`](Self::input_mut), but lends little-endian bytes. This is the way to write
    /// f16 and bf16 elements.
    pub fn input_bytes_mut(&mut self, name: &str) -> Result<&mut [u8], Error> {
        self.lend_input(name, None)
    }

    fn lend_input(
        &mut self,
        name: &str,
        dtype: Option<tuck_ir::DType>,
    ) -> Result<&mut [u8], Error> {
        let model = self.plans.model.clone();
        self.plans.choose(&[])?.lend_input(name, dtype).map_err(|error| model.error(error))
    }

    /// Runs every step on the inputs that lie in the arena, and leaves the outputs there.
    ///
    /// A run may overwrite its inputs, so each must have been written through
    /// [`input_mut`](Self::input_mut) since the last.
    pub fn run_in_place(&mut self) -> Result<(), Error> {
        self.plans.choose(&[])?.run().map_err(|error| self.plans.model.error(error))
    }

    /// Lends an output of the last run, in row-major order. `T` must be its own element type.
    ///
    /// It fails before the first run, and once an input of the next run has been borrowed.
    pub fn output<T: Element>(&self, name: &str) -> Result<&[T], Error> {
        let bytes = self.lend_output(name, Some(T::DTYPE))?;
        if bytes.is_empty() {
            return Ok(&[]);
        }
        bytemuck::checked::try_cast_slice(bytes).map_err(|_| not_a_slice::<T>(name))
    }

    /// As [`output`](Self::output), but lends little-endian bytes. This is the way to read f16 and bf16
    /// elements.
    pub fn output_bytes(&self, name: &str) -> Result<&[u8], Error> {
        self.lend_output(name, None)
    }

    fn lend_output(&self, name: &str, dtype: Option<tuck_ir::DType>) -> Result<&[u8], Error> {
        self.loaded()?.lend_output(name, dtype).map_err(|error| self.plans.model.error(error))
    }

    /// Starts the state afresh: as zeros, or empty along an axis that grows.
    ///
    /// ```
    /// let text = "graph main(x: f32[1], sum: state f32[1]) {
    ///     y = add(sum, x)
    ///     return y, y as next into sum
    /// }";
    /// let mut runner = tuck::Compiler::new().compile_text(text)?.runner().build()?;
    /// let add = |runner: &mut tuck::Runner, x: f32| {
    ///     runner.input_mut::<f32>("x")?[0] = x;
    ///     runner.run_in_place()?;
    ///     Ok::<_, tuck::Error>(runner.output::<f32>("y")?[0])
    /// };
    ///
    /// assert_eq!(runner.states()[0].name, "sum");
    /// assert_eq!(add(&mut runner, 2.0)?, 2.0);
    /// assert_eq!(add(&mut runner, 3.0)?, 5.0);
    /// runner.reset();
    /// assert_eq!(add(&mut runner, 4.0)?, 4.0);
    /// # Ok::<(), tuck::Error>(())
    /// ```
    pub fn reset(&mut self) {
        self.plans.reset_state();
    }

    /// A copy of each state, under the name of its input.
    ///
    /// It fails if there is no plan yet, or if a run that failed halfway has overwritten a state
    /// that was too large to keep a copy of.
    pub fn state(&self) -> Result<BTreeMap<String, Tensor>, Error> {
        let state = self.loaded()?.copy_state();
        state.map(into_public).map_err(|error| self.plans.model.error(error))
    }

    /// Gives these states new values, and leaves the others alone. On an error, none changes.
    pub fn set_state(&mut self, values: &[(&str, &Tensor)]) -> Result<(), Error> {
        let owned = values.iter().map(|&(name, tensor)| (name.into(), tensor.inner.clone()));
        self.plans.set_state(owned.collect())
    }

    /// A copy of each weight that runs update, and of the optimiser's state.
    /// [`RunnerBuilder::weight`](crate::RunnerBuilder::weight) takes them back.
    ///
    /// It fails only if there is no plan yet, remote memory can't be read, or a weight's file changed during a run.
    pub fn updated_weights(&self) -> Result<BTreeMap<String, Tensor>, Error> {
        self.loaded()?.copy_updated_weights().map(into_public).map_err(Error::unplaced)
    }

    fn loaded(&self) -> Result<&LoadedProgram, Error> {
        let none_yet = "there is no plan yet, since the first run's inputs decide its shapes";
        self.plans.current().ok_or_else(|| Error::new(none_yet))
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Runner").field("program", &self.program()).finish_non_exhaustive()
    }
}

fn into_public(tensors: BTreeMap<String, tuck_ir::Tensor>) -> BTreeMap<String, Tensor> {
    tensors.into_iter().map(|(name, inner)| (name, Tensor { inner })).collect()
}

/// The error for bytes that Rust can't see as elements. An output that is a weight lies wherever
/// its file has it, which need not be aligned.
fn not_a_slice<T: Element>(name: &str) -> Error {
    Error::new(format!("`{name}` does not lie as a slice of {} must; borrow it as bytes", T::DTYPE))
}
