//! Telling the kinds of YAML file apart.

use crate::target::Target;
use crate::yaml::Document;

/// The kinds of YAML file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    Pipeline,
    Pass,
    Ops,
    Target,
}

impl Kind {
    /// What a file holds, by the keys that it has.
    pub fn of(document: &Document) -> Self {
        let has_any = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
        if document.items().is_some() || has_any(&["op", "body", "inputs"]) {
            Self::Ops
        } else if has_any(&["engine", "rules"]) {
            Self::Pass
        } else if has_any(&Target::MARKS) {
            Self::Target
        } else {
            Self::Pipeline
        }
    }
}
