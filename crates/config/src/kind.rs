//! Telling the kinds of YAML file apart.

use tuck_ir::Limit;

use crate::files::{Files, Folder};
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
    /// As [`Kind::of`], but a file that has only the keys which pipelines and targets share is of
    /// the same kind as the one that it extends.
    pub fn of_file(files: &dyn Files, document: &Document) -> Self {
        let kind = Self::of(document);
        let base = |document: &Document| {
            let named = document.get("extends").filter(|_| Self::of(document) == Self::Pipeline)?;
            let path = Folder::Targets.resolve(files, named.value.as_str()?, named.site.file());
            files.document(&path.ok()?).ok()
        };
        let mut bases = std::iter::successors(base(document), base).take(Limit::INCLUDE_DEPTH.most);
        if bases.any(|base| Self::of(&base) == Self::Target) { Self::Target } else { kind }
    }

    /// What a file holds, by the keys that it has.
    pub fn of(document: &Document) -> Self {
        let has_any = |keys: &[&str]| keys.iter().any(|key| document.get(key).is_some());
        // No pass has these keys beside its rules.
        let has_back_end_only =
            has_any(&["rules"]) && has_any(&["extends", "ops", "passes", "edits"]);
        // An op lists its inputs, while a target says where they lie.
        let lists_inputs = document.get("inputs").is_some_and(|inputs| inputs.items().is_some());
        if document.items().is_some() || has_any(&["op", "body"]) || lists_inputs {
            Self::Ops
        } else if has_any(&["engine"]) {
            Self::Pass
        } else if has_any(&Target::MARKS) || has_any(&["inputs", "outputs"]) || has_back_end_only {
            Self::Target
        } else if has_any(&["rules"]) {
            Self::Pass
        } else {
            Self::Pipeline
        }
    }
}
