//! Setting up a runner.

use std::fmt;
use std::sync::Arc;

use tuck_run::SharedWeights;

use crate::loaded::RunnerSetup;
use crate::open_model::{Compiled, OpenModel};
use crate::plans::Plans;
use crate::{BoxError, Error, KernelCall, Runner, Tensor};

/// The most threads that a runner starts.
const MAX_THREADS: usize = 1024;

/// Collects the threads, weights and kernels of a [`Runner`].
#[derive(Clone)]
#[must_use]
pub struct RunnerBuilder {
    model: Arc<OpenModel>,
    /// The plan that needed no inputs to be compiled, unless the model has none.
    base: Option<Arc<Compiled>>,
    setup: RunnerSetup,
}

impl RunnerBuilder {
    pub(crate) fn new(model: Arc<OpenModel>, base: Option<Arc<Compiled>>) -> Self {
        Self { model, base, setup: RunnerSetup::default() }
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

    /// Frees the compiler's memory, allocates the arena, loads the weights and prepares every step.
    pub fn build(self) -> Result<Runner, Error> {
        let Self { model, base, mut setup } = self;
        // Clones of this builder may be built after the model's file has been replaced.
        setup.options.shared_weights = SharedWeights::default();
        Ok(Runner { plans: Plans::new(model, base, setup)? })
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
