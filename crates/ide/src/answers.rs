//! The answers, apart from any protocol. A bare span lies in the file that was asked about.

use tuck_ir::{Name, Severity, Span};

/// Some bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    /// The file's path.
    pub file: Name,
    /// The bytes.
    pub span: Span,
}

/// New text for some bytes of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// What is replaced.
    pub location: Location,
    /// What replaces it.
    pub text: String,
}

/// Edits that put a problem right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fix {
    /// What they do, as an imperative.
    pub title: String,
    /// The edits, which don't overlap.
    pub edits: Vec<Edit>,
}

/// A diagnostic, placed in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The bytes to mark.
    pub span: Span,
    /// How much it matters.
    pub severity: Severity,
    /// A stable name for its kind.
    pub code: &'static str,
    /// The cause, and on later lines the help.
    pub message: String,
    /// Other places that bear on it.
    pub related: Vec<RelatedPlace>,
    /// The ways to put it right, best first.
    pub fixes: Vec<Fix>,
}

/// A place that bears on a problem elsewhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RelatedPlace {
    /// The place.
    pub location: Location,
    /// A few words on it.
    pub text: String,
}

/// What to show of the thing under the pointer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hover {
    /// The thing's bytes.
    pub span: Span,
    /// The facts.
    pub markdown: String,
}

/// Words to show within a line.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hint {
    /// The byte that they go before.
    pub offset: usize,
    /// The words. The editor pads them on the left, unless they start with a colon.
    pub label: String,
    /// More on them, as Markdown.
    pub tooltip: Option<String>,
}

/// A figure to show above a line. A click shows [`Language::lowered`](crate::Language::lowered) at
/// its start.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lens {
    /// What it is about.
    pub span: Span,
    /// The figure.
    pub title: String,
    /// Whether a click asks for a model instead, since there is none to measure.
    pub needs_model: bool,
}

/// What a name stands for, which decides its icon.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum NameKind {
    Graph,
    Value,
    Op,
    Attribute,
    Type,
    Keyword,
    Pipeline,
    Pass,
    Option,
    Rule,
    /// One of the values that an attribute or an option can take.
    Choice,
    File,
}

/// Something that could be written.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Completion {
    /// Its name, which the editor filters by.
    pub label: String,
    /// What it is.
    pub kind: NameKind,
    /// A type or a signature.
    pub detail: Option<String>,
    /// Its docs, as Markdown.
    pub docs: Option<String>,
    /// The bytes that it replaces, which lie on one line and touch the cursor.
    pub span: Span,
    /// The plain text that replaces them.
    pub text: String,
}

impl Completion {
    /// One that writes its label over `span`.
    pub(crate) fn plain(label: &str, kind: NameKind, span: &Span) -> Self {
        Self {
            label: label.into(),
            kind,
            detail: None,
            docs: None,
            span: span.clone(),
            text: label.into(),
        }
    }
}

/// An entry of a file's outline.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Symbol {
    /// Its name.
    pub name: String,
    /// What it is.
    pub kind: NameKind,
    /// A type or a signature.
    pub detail: Option<String>,
    /// The bytes of its whole definition.
    pub span: Span,
    /// The bytes of its name, within `span`.
    pub name_span: Span,
    /// What it holds.
    pub children: Vec<Symbol>,
}
