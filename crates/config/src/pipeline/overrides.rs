//! What the command line changes in a pipeline.

use std::collections::BTreeMap;

use tuck_ir::{Name, Site};

use super::interface::GivenValue;
use crate::yaml::Document;

/// The name of the file that settings from the command line are said to be in.
const COMMAND_LINE: &str = "--set";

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
    /// Inputs that become state, each with its output, besides those that the pipeline ties.
    pub ties: Vec<(Name, Name)>,
}

/// The value of a `--set`. It is YAML if it parses as that, and otherwise a string.
pub(super) fn parse_setting(text: &str) -> Document {
    let file = COMMAND_LINE.into();
    Document::parse(&file, text)
        .unwrap_or_else(|_| Document { value: text.into(), site: Site::yaml(&file) })
}
