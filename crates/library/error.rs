//! Errors, as the library reports them.

use std::fmt;

use tuck_driver::Database;
use tuck_ir::{Cause, Diagnostic, Name, Site};

use crate::support::render::Renderer;
use crate::support::terminal::escaped_prose;

/// Any error, as an engine or a kernel returns it. `?` and `"text".into()` both make one.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why tuck refused. It displays as the command line's diagnostics do, with the cause, the place
/// and the fix.
#[derive(Clone)]
pub struct Error {
    text: String,
    diagnostics: Vec<Diagnostic>,
}

/// One cause of an [`Error`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// A stable name for its kind, such as `unknown-op`.
    pub code: &'static str,
    /// What happened, in words.
    pub message: String,
    /// The names of the model's values that it points at.
    pub values: Vec<String>,
    /// The fix.
    pub help: Option<String>,
}

impl Error {
    /// Its diagnostics, as data. A misuse of the library itself may have none.
    pub fn faults(&self) -> Vec<Fault> {
        self.diagnostics.iter().map(Fault::of).collect()
    }

    /// Whether the model might compile once the inputs of a run are known.
    pub(crate) fn needs_inputs(&self) -> bool {
        // Faults that no input could mend, such as unsupported ops, are listed first.
        let cause = self.diagnostics.first().map(|first| first.cause);
        matches!(cause, Some(Cause::UnsizedDimension | Cause::DependsOnData))
    }

    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self { text: escaped_prose(message.as_ref()), diagnostics: Vec::new() }
    }

    /// Diagnostics about `model`, each with the lines of text that it points at.
    pub(crate) fn rendered(db: &Database, model: &Name, diagnostics: &[Diagnostic]) -> Self {
        let renderer = Renderer::plain(db, Some(model));
        Self {
            text: renderer.all(diagnostics).trim_end().into(),
            diagnostics: diagnostics.to_vec(),
        }
    }

    /// A diagnostic's message and its fix, without its places.
    pub(crate) fn unplaced(diagnostic: Diagnostic) -> Self {
        let text = match &diagnostic.help {
            Some(help) => format!("{}; {help}", diagnostic.message),
            None => diagnostic.message.clone(),
        };
        Self { diagnostics: vec![diagnostic], ..Self::new(text) }
    }
}

impl Fault {
    fn of(diagnostic: &Diagnostic) -> Self {
        let values = diagnostic.labels.iter().filter_map(|label| match &label.site {
            Site::Value(name) => Some(name.to_string()),
            _ => None,
        });
        Self {
            code: diagnostic.code,
            message: diagnostic.message.clone(),
            values: values.collect(),
            help: diagnostic.help.clone(),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The same as `Display`, so that `unwrap`, and `?` in `main`, print something readable.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Error {}
