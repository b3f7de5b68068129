//! Errors, as the library reports them.

use std::fmt;

use tuck_driver::Database;
use tuck_ir::{Diagnostic, Name};

use crate::support::render::Renderer;
use crate::support::terminal::escaped_prose;

/// Any error, as an engine or a kernel returns it. `?` and `"text".into()` both make one.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why tuck refused. It displays as the command line's diagnostics do, with the cause, the place
/// and the fix.
#[derive(Clone)]
pub struct Error {
    text: String,
}

impl Error {
    pub(crate) fn new(message: impl AsRef<str>) -> Self {
        Self { text: escaped_prose(message.as_ref()) }
    }

    /// Diagnostics about `model`, each with the lines of text that it points at.
    pub(crate) fn rendered(db: &Database, model: &Name, diagnostics: &[Diagnostic]) -> Self {
        let renderer = Renderer::plain(db, Some(model));
        Self { text: renderer.all(diagnostics).trim_end().into() }
    }

    /// A diagnostic's message and its fix, without its places.
    pub(crate) fn unplaced(diagnostic: Diagnostic) -> Self {
        match diagnostic.help {
            Some(help) => Self::new(format!("{}; {help}", diagnostic.message)),
            None => Self::new(diagnostic.message),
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
