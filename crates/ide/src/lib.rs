//! What an editor asks of programs and YAML files, answered in paths and byte offsets.
//!
//! A [`Language`] answers two kinds of question. The quick ones read only syntax and types, and
//! never run a pass, so they can be asked on every keystroke. The slow ones compile, and unwind
//! when the database changes under them.

mod answers;
mod expression;
mod problem;
mod program;
mod settings;
mod yaml;

use tuck_driver::{Database, Outcome};
use tuck_ir::{Name, Span};

pub use answers::{Completion, Edit, Fix, Hint, Hover, Kind, Lens, Location, Problem, Symbol};
pub use settings::Settings;

/// The file that a question is about, and everything that its answer may depend on.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    /// Every file, with unsaved changes.
    pub db: &'a Database,
    /// What the user has chosen.
    pub settings: &'a Settings,
    /// The paths of the workspace's `.tuck` and YAML files, open or not, in order.
    pub workspace: &'a [Name],
    /// The file's path. That of an unsaved file names nothing on disk, but ends in the right
    /// extension.
    pub path: &'a Name,
    /// Its text, as `db` holds it, with any byte order mark and carriage returns.
    pub text: &'a str,
}

/// The questions about one kind of file. Every offset that is given lies on a character boundary of
/// the text.
#[allow(unused_variables)]
pub trait Language: Sync {
    /// The faults that can be found without running a pass.
    fn problems(&self, source: Source<'_>) -> Vec<Problem> {
        Vec::new()
    }

    /// The type or the docs of what is at an offset.
    fn hover(&self, source: Source<'_>, offset: usize) -> Option<Hover> {
        None
    }

    /// The types to show within some bytes.
    fn hints(&self, source: Source<'_>, span: Span) -> Vec<Hint> {
        Vec::new()
    }

    /// What could be written at an offset, best first.
    fn completions(&self, source: Source<'_>, offset: usize) -> Vec<Completion> {
        Vec::new()
    }

    /// Where the name at an offset is defined. This may be in an embedded file.
    fn definition(&self, source: Source<'_>, offset: usize) -> Option<Location> {
        None
    }

    /// Every mention of the name at an offset, its definition included.
    fn references(&self, source: Source<'_>, offset: usize) -> Vec<Location> {
        Vec::new()
    }

    /// The bytes of the name at an offset, or why it can't be renamed.
    fn renamable(&self, source: Source<'_>, offset: usize) -> Result<Span, String> {
        Err("there is nothing to rename here".into())
    }

    /// The edits that give the name at an offset a new spelling, or why they would change the
    /// meaning.
    fn rename(&self, source: Source<'_>, offset: usize, name: &str) -> Result<Vec<Edit>, String> {
        Err("there is nothing to rename here".into())
    }

    /// The outline.
    fn symbols(&self, source: Source<'_>) -> Vec<Symbol> {
        Vec::new()
    }

    /// The whole text, formatted. There is none if the text is broken.
    fn formatted(&self, source: Source<'_>) -> Option<String> {
        None
    }

    /// Slow: the faults that only passes find. It is asked only if [`Self::problems`] gave no
    /// error.
    fn plan_problems(&self, source: Source<'_>) -> Vec<Problem> {
        Vec::new()
    }

    /// Slow: Markdown to follow [`Self::hover`], on where a value lies and why. It is asked only if
    /// there is a hover.
    fn plan_hover(&self, source: Source<'_>, offset: usize) -> Option<String> {
        None
    }

    /// Slow: the in-place choices to show within some bytes.
    fn plan_hints(&self, source: Source<'_>, span: Span) -> Vec<Hint> {
        Vec::new()
    }

    /// Slow: the figures to show above graphs and passes.
    fn lenses(&self, source: Source<'_>) -> Vec<Lens> {
        Vec::new()
    }

    /// Slow: the text of the lowered program for the graph at an offset, or of the model after the
    /// pass there.
    ///
    /// With no offset, or no graph or pass at it, this is the lowered program of the whole file.
    fn lowered(&self, source: Source<'_>, offset: Option<usize>) -> Outcome<String> {
        Ok(String::new())
    }
}

/// What to call a file in a message. The path of an unsaved one ends in its URI, in angle brackets.
fn file_name(path: &str) -> &str {
    let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
    let uri = name.strip_prefix('<').and_then(|rest| rest.rsplit_once(">."));
    uri.and_then(|(uri, _)| uri.rsplit(':').next()?.rsplit("%2F").next()).unwrap_or(name)
}

/// The language of a file, by its extension.
pub fn language(path: &str) -> Option<&'static dyn Language> {
    match path.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "tuck" => Some(&program::Programs),
        "yaml" | "yml" => Some(&yaml::Yaml),
        _ => None,
    }
}
