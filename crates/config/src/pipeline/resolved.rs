//! A pipeline once all its files have been read.

use std::collections::{BTreeMap, HashSet};

use tuck_ir::{Diagnostic, DimSize, Name, Site};

use super::file::Keep;
use super::interface::{Fix, Returned, Tie};
use crate::op::OpDeclaration;
use crate::options::Autodiff;
use crate::pass::{Engine, Pass};
use crate::rule::Rule;
use crate::target::Target;

/// One entry of a pipeline's list of passes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ListedPass {
    /// The pass.
    pub pass: Pass,
    /// The line that names it.
    pub site: Site,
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
    /// The sizes of the model's dimensions, except where the command line gives others.
    pub dims: BTreeMap<Name, DimSize>,
    /// The inputs that become constants.
    pub fixed: BTreeMap<Name, Fix>,
    /// The values that become the outputs. If there are none, the model keeps its own.
    pub returned: Vec<Returned>,
    /// The inputs that become state.
    pub ties: Vec<Tie>,
    /// Whether rules and splits may change rounding.
    pub rounding: bool,
    /// Whether the caller quantizes the inputs and dequantizes the outputs.
    pub quantized_io: bool,
    /// Each parameter's value, as YAML.
    pub parameters: BTreeMap<Name, String>,
    /// The passes, in order.
    pub passes: Vec<ListedPass>,
    /// For each file that was read, the line that named it.
    pub included_from: BTreeMap<Name, Site>,
}

impl Pipeline {
    /// Its passes, and those nested in them.
    fn all_passes(&self) -> impl Iterator<Item = &Pass> {
        self.passes.iter().flat_map(|listed| listed.pass.with_nested())
    }

    /// The options of the first pass that takes gradients, if there is one.
    pub fn autodiff(&self) -> Option<&Autodiff> {
        self.all_passes().find_map(|pass| match &pass.engine {
            Engine::Autodiff(options) => Some(options),
            _ => None,
        })
    }

    /// Each rule of its passes, once.
    pub fn rules(&self) -> Vec<&Rule> {
        let mut seen = HashSet::new();
        let rules = self.all_passes().flat_map(Pass::rules).map(|rule| &**rule);
        rules.filter(|rule| seen.insert(&rule.site)).collect()
    }

    /// A diagnostic with the chain of includes that led to its file.
    pub fn with_includes(&self, diagnostic: Diagnostic) -> Diagnostic {
        with_includes(&self.included_from, diagnostic)
    }
}

/// Adds a label for each line on the way from the outermost file to the diagnostic's.
pub(super) fn with_includes(
    included_from: &BTreeMap<Name, Site>,
    mut diagnostic: Diagnostic,
) -> Diagnostic {
    let mut labelled = diagnostic.labels.iter().filter_map(|label| label.site.file());
    let mut file = labelled.find(|file| included_from.contains_key(*file)).cloned();
    while let Some(site) = file.and_then(|file| included_from.get(&file)) {
        if !diagnostic.labels.iter().any(|label| label.site == *site) {
            diagnostic = diagnostic.at(site.clone(), "included from here");
        }
        file = site.file().cloned();
    }
    diagnostic
}
