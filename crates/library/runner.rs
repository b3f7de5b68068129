//! Running a program.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use tuck_ir::Diagnostic;
use tuck_ops::Checked;

use crate::compiled::Compiled;
use crate::loaded::{LoadedProgram, RunnerSetup};
use crate::optional::OptionalInputs;
use crate::{BoxError, Element, Error, KernelCall, Tensor};

/// The most threads that a runner starts.
const MAX_THREADS: usize = 1024;

/// Collects the threads, weights and kernels of a [`Runner`].
#[derive(Clone)]
#[must_use]
pub struct RunnerBuilder {
    compiled: Arc<Compiled>,
    setup: RunnerSetup,
}

impl RunnerBuilder {
    pub(crate) fn new(compiled: Arc<Compiled>) -> Self {
        Self { compiled, setup: RunnerSetup::default() }
    }

    /// How many threads share each step, from 1 to 1024. The default is 1, and the results are the
    /// same for any.
    pub fn threads(mut self, count: usize) -> Self {
        self.setup.options.threads = count.clamp(1, MAX_THREADS);
        self
    }

    /// Gives a weight its values, in place of any that the model has.
    pub fn weight(mut self, name: &str, tensor: Tensor) -> Self {
        self.setup.weights.insert(name.into(), tensor.inner);
        self
    }

    /// Makes `kernel` compute the opaque op of this name. An error that it returns stops the run.
    pub fn kernel(
        mut self,
        op: &str,
        kernel: impl Fn(&mut KernelCall<'_>) -> Result<(), BoxError> + Send + Sync + 'static,
    ) -> Self {
        self.setup.options.kernels.register(op, move |inner| {
            kernel(&mut KernelCall { inner }).map_err(|why| why.to_string())
        });
        self
    }

    /// Allocates the arena, loads the weights and prepares every step.
    pub fn build(self) -> Result<Runner, Error> {
        let Self { compiled, setup } = self;
        let loaded = load(&compiled, &setup, &OptionalInputs::default())?;
        Ok(Runner { compiled, setup, loaded })
    }
}

impl fmt::Debug for RunnerBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RunnerBuilder")
            .field("options", &self.setup.options)
            .field("weights", &self.setup.weights.keys())
            .finish_non_exhaustive()
    }
}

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
    compiled: Arc<Compiled>,
    setup: RunnerSetup,
    /// The plan in use, which is the program's own unless the last run had optional inputs.
    loaded: LoadedProgram,
}

impl Runner {
    /// Copies the inputs into the arena, runs every step, and copies the outputs out.
    ///
    /// An ONNX input that has an initializer is optional. The runner plans again, with a new arena,
    /// when it is given other such inputs than last time, or other values for one that decides a
    /// shape or a branch.
    pub fn run(&mut self, inputs: &[(&str, &Tensor)]) -> Result<BTreeMap<String, Tensor>, Error> {
        self.plan_for(&OptionalInputs::among(inputs, &self.compiled))?;
        let outputs = self.run_with_copies(inputs).map_err(|error| self.compiled.error(error))?;
        Ok(into_public(outputs))
    }

    fn run_with_copies(
        &mut self,
        inputs: &[(&str, &Tensor)],
    ) -> Checked<BTreeMap<String, tuck_ir::Tensor>> {
        self.loaded.set_inputs(inputs)?;
        self.loaded.run()?;
        self.loaded.copy_outputs()
    }

    /// Lends an input's place in the arena, for [`run_in_place`](Self::run_in_place) to read.
    ///
    /// Write every element, in row-major order: the slice holds whatever the last run left there.
    /// It may share memory with that run's outputs, so they can't be borrowed from now on.
    ///
    /// `T` must be the input's own element type. Optional inputs can't be lent, and nor can
    /// anything of a program for several replicas.
    pub fn input_mut<T: Element>(&mut self, name: &str) -> Result<&mut [T], Error> {
        let bytes = self.lend_input(name, Some(T::DTYPE))?;
        // A tensor with no elements has no address that could be aligned.
        if bytes.is_empty() {
            return Ok(&mut []);
        }
        bytemuck::checked::try_cast_slice_mut(bytes).map_err(|_| not_a_slice::<T>(name))
    }

    /// As [`input_mut`](Self::input_mut), but lends little-endian bytes. This is the way to write
    /// f16 elements.
    pub fn input_bytes_mut(&mut self, name: &str) -> Result<&mut [u8], Error> {
        self.lend_input(name, None)
    }

    fn lend_input(
        &mut self,
        name: &str,
        dtype: Option<tuck_ir::DType>,
    ) -> Result<&mut [u8], Error> {
        self.plan_for(&OptionalInputs::default())?;
        self.loaded.lend_input(name, dtype).map_err(|error| self.compiled.error(error))
    }

    /// Runs every step on the inputs that lie in the arena, and leaves the outputs there.
    ///
    /// A run may overwrite its inputs, so each must have been written through
    /// [`input_mut`](Self::input_mut) since the last.
    pub fn run_in_place(&mut self) -> Result<(), Error> {
        self.plan_for(&OptionalInputs::default())?;
        self.loaded.run().map_err(|error| self.compiled.error(error))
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

    /// As [`output`](Self::output), but lends little-endian bytes. This is the way to read f16
    /// elements.
    pub fn output_bytes(&self, name: &str) -> Result<&[u8], Error> {
        self.lend_output(name, None)
    }

    fn lend_output(&self, name: &str, dtype: Option<tuck_ir::DType>) -> Result<&[u8], Error> {
        self.loaded.lend_output(name, dtype).map_err(|error| self.compiled.error(error))
    }

    /// A copy of each weight that runs update, and of the optimiser's state.
    /// [`RunnerBuilder::weight`] takes them back.
    ///
    /// It fails only if remote memory can't be read, or a weight's file changed during a run.
    pub fn updated_weights(&self) -> Result<BTreeMap<String, Tensor>, Error> {
        self.loaded.copy_updated_weights().map(into_public).map_err(Error::unplaced)
    }

    /// Changes to a plan that takes these optional inputs, unless the one in use does.
    fn plan_for(&mut self, optional: &OptionalInputs<'_>) -> Result<(), Error> {
        if optional.satisfy(&self.loaded.assumptions) {
            return Ok(());
        }
        // This comes first, so that a misspelt input is reported as that.
        let replanned = load(&self.compiled, &self.setup, optional)?;
        if self.loaded.holds_state() {
            let message = "these optional inputs need another plan, which would lose the state \
                           that earlier runs have left";
            let refusal = Diagnostic::error("input-type", message)
                .help("give the same optional inputs to every run, or build another runner");
            return Err(self.compiled.error(refusal));
        }
        self.loaded = replanned;
        Ok(())
    }
}

impl fmt::Debug for Runner {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let arena_bytes = self.compiled.program.arena_bytes();
        f.debug_struct("Runner").field("arena_bytes", &arena_bytes).finish_non_exhaustive()
    }
}

/// Loads the plan that takes these optional inputs.
fn load(
    compiled: &Compiled,
    setup: &RunnerSetup,
    optional: &OptionalInputs<'_>,
) -> Result<LoadedProgram, Error> {
    let request = optional.request(compiled).map_err(|error| compiled.error(error))?;
    compiled
        .query(&request, |compilation| LoadedProgram::new(compiled, compilation, setup, optional))
}

fn into_public(tensors: BTreeMap<String, tuck_ir::Tensor>) -> BTreeMap<String, Tensor> {
    tensors.into_iter().map(|(name, inner)| (name, Tensor { inner })).collect()
}

/// The error for bytes that Rust can't see as elements. An output that is a weight lies wherever
/// its file has it, which need not be aligned.
fn not_a_slice<T: Element>(name: &str) -> Error {
    Error::new(format!("`{name}` does not lie as a slice of {} must; borrow it as bytes", T::DTYPE))
}
