//! Refusals, as the library reports them.

use std::fmt;

use tuck_driver::Database;
use tuck_ir::{Diagnostic, Name};

use crate::render::Renderer;
use crate::terminal::escaped;

/// Any error, as an engine or a kernel returns it. `?` and `"text".into()` both make one.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Why tuck refused. It displays as the command line's diagnostics do, with the cause, the place
/// and the fix.
#[derive(Clone)]
pub struct Error {
    text: String,
}

impl Error {
    pub(super) fn new(text: impl Into<String>) -> Self {
        Self { text: escaped(&text.into()).into_owned() }
    }

    pub(super) fn rendered(db: &Database, model: &Name, diagnostics: &[Diagnostic]) -> Self {
        Self::new(
            Renderer { db, model: Some(model), graph: tuck_ops::MAIN, colour: false }
                .all(diagnostics)
                .trim_end(),
        )
    }

    /// A diagnostic that points into no file.
    pub(super) fn unplaced(Diagnostic { message, help, .. }: Diagnostic) -> Self {
        Self::new(help.into_iter().fold(message, |text, help| format!("{text}; {help}")))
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
