//! The options of a session.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pyo3::prelude::*;
use tuck::Compiler;

use crate::tensor::GivenTensor;

/// The fields of `tuck._settings.Settings`.
#[derive(FromPyObject)]
pub(crate) struct Settings {
    pub(crate) model: PathBuf,
    pub(crate) threads: usize,
    pipeline: String,
    plan: Option<String>,
    target: Option<String>,
    budget: Option<usize>,
    dims: BTreeMap<String, GivenSize>,
    fix: BTreeMap<String, FixedValue>,
    outputs: Vec<String>,
    state: BTreeMap<String, String>,
    /// Each value is YAML.
    set: BTreeMap<String, String>,
    pub(crate) weights: BTreeMap<String, GivenTensor>,
}

#[derive(FromPyObject)]
enum GivenSize {
    Fixed(usize),
    Formula(String),
    Bounded(usize, usize),
}

/// A truth value comes first, since Python's are integers too.
#[derive(FromPyObject)]
enum FixedValue {
    Truth(bool),
    Integer(i64),
    Float(f64),
    Tensor(GivenTensor),
}

impl Settings {
    pub(crate) fn compiler(&self) -> PyResult<Compiler> {
        let mut compiler = Compiler::new().pipeline(&self.pipeline);
        if let Some(plan) = &self.plan {
            compiler = compiler.plan(plan);
        }
        if let Some(target) = &self.target {
            compiler = compiler.target(target);
        }
        if let Some(bytes) = self.budget {
            compiler = compiler.budget(bytes);
        }
        for (name, size) in &self.dims {
            compiler = match size {
                GivenSize::Fixed(size) => compiler.dim(name, *size),
                GivenSize::Formula(formula) => compiler.derived_dim(name, formula),
                GivenSize::Bounded(low, high) => compiler.bounded_dim(name, *low..=*high),
            };
        }
        for (name, value) in &self.fix {
            compiler = match value {
                FixedValue::Truth(truth) => compiler.fix(name, *truth),
                FixedValue::Integer(integer) => compiler.fix(name, *integer),
                FixedValue::Float(float) => compiler.fix(name, *float),
                FixedValue::Tensor(tensor) => compiler.fix_tensor(name, tensor.to_tensor(name)?),
            };
        }
        for name in &self.outputs {
            compiler = compiler.returning(name);
        }
        for (input, output) in &self.state {
            compiler = compiler.state(input, output);
        }
        for (name, yaml) in &self.set {
            compiler = compiler.set(name, yaml);
        }
        // A checkpoint may hold a constant that was trained.
        for name in self.weights.keys() {
            compiler = compiler.replaceable(name);
        }
        Ok(compiler)
    }
}
