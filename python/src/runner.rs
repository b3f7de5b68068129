//! A runner that any of Python's threads may call.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use tuck::{Dim, Port, Program, Tensor};

use crate::errors::{detached, refusal};
use crate::settings::Settings;
use crate::tensor::{GivenTensor, ReturnedTensor, to_tensors};

/// There is one arena, so threads take turns. None waits for its turn while it holds the GIL.
#[pyclass(frozen, module = "tuck._native")]
pub(crate) struct Runner {
    runner: Mutex<tuck::Runner>,
}

/// An input or an output.
#[derive(IntoPyObject)]
struct PortFields {
    name: String,
    dtype: Option<&'static str>,
    shape: Option<Vec<Option<Extent>>>,
    is_optional: bool,
}

#[derive(IntoPyObject)]
enum Extent {
    Fixed(usize),
    Named(String),
}

type Tensors<'py> = BTreeMap<String, ReturnedTensor<'py>>;

#[pymethods]
impl Runner {
    #[new]
    fn new(py: Python<'_>, settings: Settings) -> PyResult<Self> {
        let compiler = settings.compiler()?;
        let weights = to_tensors(&settings.weights)?;
        let runner = detached(py, || {
            let mut builder = compiler.runner(&settings.model)?.threads(settings.threads);
            for (name, tensor) in weights {
                builder = builder.weight(name, tensor);
            }
            builder.build()
        })?;
        Ok(Self { runner: Mutex::new(runner) })
    }

    /// The outputs of these names, in order, or else all of them.
    fn run<'py>(
        &self,
        py: Python<'py>,
        names: Option<Vec<String>>,
        inputs: BTreeMap<String, GivenTensor>,
    ) -> PyResult<Vec<ReturnedTensor<'py>>> {
        let tensors = to_tensors(&inputs)?;
        let outputs: Vec<Tensor> = detached(py, || {
            let inputs = borrowed(&tensors);
            let mut runner = self.lock();
            let Some(names) = &names else {
                let outputs = runner.run(&inputs)?;
                return Ok(runner.outputs().iter().map(|it| outputs[&it.name].clone()).collect());
            };
            let names: Vec<&str> = names.iter().map(String::as_str).collect();
            let outputs = runner.run_for(&inputs, &names)?;
            Ok(names.iter().map(|&name| outputs[name].clone()).collect())
        })?;
        Ok(outputs.into_iter().map(|tensor| ReturnedTensor::new(py, &tensor)).collect())
    }

    fn inputs(&self, py: Python<'_>) -> Vec<PortFields> {
        py.detach(|| self.lock().inputs().into_iter().map(PortFields::new).collect())
    }

    fn outputs(&self, py: Python<'_>) -> Vec<PortFields> {
        py.detach(|| self.lock().outputs().into_iter().map(PortFields::new).collect())
    }

    fn states(&self, py: Python<'_>) -> Vec<PortFields> {
        py.detach(|| self.lock().states().into_iter().map(PortFields::new).collect())
    }

    fn sizes(&self, py: Python<'_>) -> BTreeMap<String, usize> {
        py.detach(|| self.lock().sizes())
    }

    fn reset(&self, py: Python<'_>) {
        py.detach(|| self.lock().reset());
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Tensors<'py>> {
        let state = detached(py, || self.lock().state())?;
        Ok(returned(py, state))
    }

    fn set_state(&self, py: Python<'_>, values: BTreeMap<String, GivenTensor>) -> PyResult<()> {
        let tensors = to_tensors(&values)?;
        detached(py, || self.lock().set_state(&borrowed(&tensors)))
    }

    fn updated_weights<'py>(&self, py: Python<'py>) -> PyResult<Tensors<'py>> {
        let weights = detached(py, || self.lock().updated_weights())?;
        Ok(returned(py, weights))
    }

    fn has_plan(&self, py: Python<'_>) -> bool {
        self.program(py).is_ok()
    }

    fn arena_bytes(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(self.program(py)?.arena_bytes())
    }

    fn json(&self, py: Python<'_>) -> PyResult<String> {
        let program = self.program(py)?;
        detached(py, || program.json())
    }

    fn saved(&self, py: Python<'_>) -> PyResult<String> {
        let program = self.program(py)?;
        detached(py, || program.saved())
    }

    fn html(&self, py: Python<'_>) -> PyResult<String> {
        let program = self.program(py)?;
        detached(py, || program.html())
    }
}

impl Runner {
    fn lock(&self) -> MutexGuard<'_, tuck::Runner> {
        self.runner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn program(&self, py: Python<'_>) -> PyResult<Program> {
        py.detach(|| self.lock().program()).ok_or_else(|| {
            refusal("there is no plan yet: run the model once, or give each dimension in `dims`")
        })
    }
}

impl PortFields {
    fn new(port: Port) -> Self {
        let extent = |dim| match dim {
            Dim::Fixed(size) => Some(Extent::Fixed(size)),
            Dim::Named(name) | Dim::Bounded { name, .. } => Some(Extent::Named(name)),
            _ => None,
        };
        Self {
            name: port.name,
            dtype: port.dtype.map(|dtype| dtype.name()),
            shape: port.shape.map(|dims| dims.into_iter().map(extent).collect()),
            is_optional: port.is_optional,
        }
    }
}

fn borrowed<'a>(tensors: &'a BTreeMap<&str, Tensor>) -> Vec<(&'a str, &'a Tensor)> {
    tensors.iter().map(|(&name, tensor)| (name, tensor)).collect()
}

fn returned(py: Python<'_>, tensors: BTreeMap<String, Tensor>) -> Tensors<'_> {
    tensors.into_iter().map(|(name, tensor)| (name, ReturnedTensor::new(py, &tensor))).collect()
}
