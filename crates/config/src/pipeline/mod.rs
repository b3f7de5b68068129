//! Pipelines: reading one, with all that it includes and extends.

mod build;
mod expand;
mod file;
mod interface;
mod load;

use std::collections::BTreeMap;

pub use file::Keep;
pub(crate) use file::{PassEntry, PipelineFile};
pub use interface::{Fix, GivenValue, Returned};
use tuck_ir::{Diagnostic, Name, Site};

use crate::{Engine, Files, OpDeclaration, Pass, Target};

/// What the command line changes in a pipeline.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Overrides {
    /// Another target, by name or path.
    pub target: Option<String>,
    /// Another number of replicas than the target's.
    pub replicas: Option<usize>,
    /// Values, as YAML, for parameters, the pipeline's own keys, and options written `pass.option`
    /// or `pass.option.key`.
    pub settings: BTreeMap<String, String>,
    /// Inputs to fix, besides those that the pipeline fixes.
    pub fixed: BTreeMap<Name, GivenValue>,
    /// The values to return, in place of any that the pipeline names.
    pub returned: Vec<Name>,
}

/// A pipeline, fully expanded.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pipeline {
    /// The file that it was read from.
    pub file: Name,
    /// What it is for.
    pub doc: String,
    /// The machine.
    pub target: Target,
    /// The ops that it adds to the built-in ones.
    pub ops: Vec<OpDeclaration>,
    /// The inputs that must survive a run.
    pub keep: Keep,
    /// The inputs that become constants.
    pub fixed: BTreeMap<Name, Fix>,
    /// The values that become the outputs. If there are none, the model keeps its own.
    pub returned: Vec<Returned>,
    /// Whether rules and splits may change rounding.
    pub rounding: bool,
    /// Whether the caller quantizes the inputs and dequantizes the outputs.
    pub quantized_io: bool,
    /// Each parameter's value, as YAML.
    pub parameters: BTreeMap<Name, String>,
    /// The passes, each with the line that names it.
    pub passes: Vec<(Pass, Site)>,
    /// For each file that was read, the line that named it.
    pub included_from: BTreeMap<Name, Site>,
}

impl Pipeline {
    /// The options of the first pass that takes gradients, if there is one.
    pub fn autodiff(&self) -> Option<&crate::options::Autodiff> {
        let mut passes = self.passes.iter().flat_map(|(pass, _)| pass.with_nested());
        passes.find_map(|pass| match &pass.engine {
            Engine::Autodiff(options) => Some(options),
            _ => None,
        })
    }

    /// Each rule of its passes, once.
    pub fn rules(&self) -> Vec<&crate::Rule> {
        let passes = self.passes.iter().flat_map(|(pass, _)| pass.with_nested());
        let mut seen = std::collections::HashSet::new();
        passes.flat_map(|pass| pass.rules()).filter(|rule| seen.insert(&rule.site)).collect()
    }

    /// A diagnostic with the chain of includes that led to its file.
    pub fn with_includes(&self, diagnostic: Diagnostic) -> Diagnostic {
        with_includes(&self.included_from, diagnostic)
    }
}

fn with_includes(included_from: &BTreeMap<Name, Site>, mut diagnostic: Diagnostic) -> Diagnostic {
    let mut file = diagnostic
        .labels
        .iter()
        .find_map(|label| label.site.file().filter(|file| included_from.contains_key(*file)))
        .cloned();
    while let Some(site) = file.and_then(|file| included_from.get(&file)) {
        if !diagnostic.labels.iter().any(|label| label.site == *site) {
            diagnostic = diagnostic.at(site.clone(), "included from here");
        }
        file = site.file().cloned();
    }
    diagnostic
}

/// Reads the pipeline of this name or path. A file that holds a pass is read as the pipeline of
/// just that pass.
pub fn read_pipeline(
    files: &dyn Files,
    name: &str,
    overrides: &Overrides,
) -> Result<Pipeline, Diagnostic> {
    let mut loader = load::Loader::new(files, overrides);
    loader.pipeline(name).map_err(|error| with_includes(&loader.included_from, error))
}
