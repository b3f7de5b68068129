//! What a caller asks the database to compile.

use std::collections::BTreeSet;

use tuck_config::Overrides;
use tuck_import::Bindings;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::MAIN;

/// The result of something that may be refused for several reasons at once.
pub type Outcome<T> = Result<T, Vec<Diagnostic>>;

/// What to compile, and how.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Request {
    /// The path of the model.
    pub model: Name,
    /// The path of a program that was saved from this model, to take in place of planning.
    pub plan: Option<Name>,
    /// Which graph of a `.tuck` file to compile.
    pub graph: Name,
    /// The pipeline's name or path.
    pub pipeline: String,
    /// What the command line changes in it.
    pub overrides: Overrides,
    /// The model's dimensions.
    pub bindings: Bindings,
    /// The names for which the caller has values to replace the model's. A constant among them is
    /// compiled as a weight.
    pub replaced: BTreeSet<Name>,
    /// The most bytes that the arena may take.
    pub budget: Option<usize>,
    /// Whether to run the verifier after every pass. The checker runs on the program regardless.
    pub verify_each: bool,
    /// Whether to go on despite errors in those graphs of the file that this one doesn't call.
    pub is_tolerant: bool,
}

impl Request {
    /// A model through a pipeline, with nothing else set.
    pub fn new(model: &str, pipeline: &str) -> Self {
        Self {
            model: model.into(),
            plan: None,
            graph: MAIN.into(),
            pipeline: pipeline.into(),
            overrides: Overrides::default(),
            bindings: Bindings::default(),
            replaced: BTreeSet::new(),
            budget: None,
            verify_each: false,
            is_tolerant: false,
        }
    }
}
