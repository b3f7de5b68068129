//! The functions that are computed while compiling, such as `shape`.

use tuck_ops::language::FUNCTIONS;

pub(super) struct FunctionHelp {
    pub(super) name: &'static str,
    parameters: &'static str,
    meaning: &'static str,
}

impl FunctionHelp {
    pub(super) fn all() -> impl Iterator<Item = Self> {
        FUNCTIONS.iter().map(|&(name, parameters, meaning)| Self { name, parameters, meaning })
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::all().find(|function| function.name == name)
    }

    pub(super) fn usage(&self) -> String {
        format!("{}({})", self.name, self.parameters)
    }

    /// As Markdown.
    pub(super) fn docs(&self) -> String {
        format!(
            "```tuck\n{}\n```\n\n{} It is computed while compiling.",
            self.usage(),
            self.meaning
        )
    }
}

pub(crate) fn is_function(name: &str) -> bool {
    FunctionHelp::named(name).is_some()
}
