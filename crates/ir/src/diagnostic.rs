//! Diagnostics as values: faults, and decisions that a user might question.

use std::fmt::{self, Display};
use std::ops::Range;

use crate::Name;

/// A range of bytes in a text.
pub type Span = Range<usize>;

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Severity {
    /// A decision, with its reason.
    Note,
    /// Something that is probably not what the user meant.
    Warning,
    /// A refusal.
    Error,
}

/// What lies behind a diagnostic, for the callers that must treat some causes specially.
///
/// A diagnostic's code is for people and their scripts. tuck itself asks this instead.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cause {
    /// None of those below.
    Other,
    /// Something is past a [`Limit`](crate::Limit).
    PastLimit,
    /// Something that must be known while compiling depends on data.
    DependsOnData,
    /// The model's format allows it, but tuck can't import it.
    Unsupported,
    /// The model misuses something in a way that may show only once it is planned or lowered. The
    /// checker's other refusals of what tuck made are bugs in tuck, but this one is not.
    Misuse,
    /// A fault of tuck's own.
    Bug,
}

/// One step of the way from the top of a YAML document to one of its nodes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum YamlKey {
    /// The value of this key.
    Field(Name),
    /// This key itself.
    Key(Name),
    /// This item of a list.
    Item(usize),
}

/// What a label points at. Only `Text` holds a position, so editing a comment changes no other
/// site.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Site {
    /// Bytes of a file.
    Text {
        /// The file's path.
        file: Name,
        /// The bytes.
        span: Span,
    },
    /// The definition of a value of the model.
    Value(Name),
    /// A node of a YAML file.
    Yaml {
        /// The file's path.
        file: Name,
        /// The way to the node.
        path: Vec<YamlKey>,
        /// The bytes of the node's string, if only some are meant.
        within: Option<Span>,
    },
}

impl Site {
    /// The top of a YAML file.
    pub fn yaml(file: &Name) -> Self {
        Self::Yaml { file: file.clone(), path: Vec::new(), within: None }
    }

    /// The file that holds the site, unless it is a value of the model.
    pub fn file(&self) -> Option<&Name> {
        match self {
            Self::Text { file, .. } | Self::Yaml { file, .. } => Some(file),
            Self::Value(_) => None,
        }
    }

    /// A child of this YAML node.
    pub fn child(&self, key: YamlKey) -> Self {
        let mut site = self.clone();
        if let Self::Yaml { path, .. } = &mut site {
            path.push(key);
        }
        site
    }

    /// The value of a key of this YAML mapping.
    pub fn field(&self, name: &str) -> Self {
        self.child(YamlKey::Field(name.into()))
    }

    /// A key of this YAML mapping.
    pub fn key(&self, name: &str) -> Self {
        self.child(YamlKey::Key(name.into()))
    }

    /// An item of this YAML list.
    pub fn item(&self, index: usize) -> Self {
        self.child(YamlKey::Item(index))
    }

    /// Some bytes of the text that this site holds: a file, or a YAML string.
    pub fn within(&self, span: &Span) -> Self {
        match self.clone() {
            Self::Text { file, .. } => Self::Text { file, span: span.clone() },
            Self::Yaml { file, path, .. } => Self::Yaml { file, path, within: Some(span.clone()) },
            value @ Self::Value(_) => value,
        }
    }
}

/// A place, and what to say of it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Label {
    /// The place.
    pub site: Site,
    /// A few words on it.
    pub text: String,
}

/// A cause, its places and a fix, apart from how they are shown.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// A stable name for its kind, such as `unknown-op`.
    pub code: &'static str,
    /// What lies behind it.
    pub cause: Cause,
    /// What happened, in words.
    pub message: String,
    /// The places, the main one first.
    pub labels: Vec<Label>,
    /// The fix.
    pub help: Option<String>,
    /// The fix as an edit, where it is to respell a word at the main place.
    pub typo: Option<Box<Typo>>,
}

/// A word that is not known, and the one that was probably meant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Typo {
    /// The word as it was written, without any quotes.
    pub written: String,
    /// The word to write instead.
    pub meant: String,
}

/// A fix in words, and as an edit where there is one. Any text converts to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Help {
    text: String,
    typo: Option<Box<Typo>>,
}

impl Help {
    /// The same edit, in other words.
    pub fn reworded(self, reword: impl FnOnce(String) -> String) -> Self {
        Self { text: reword(self.text), ..self }
    }

    /// Proposes `meant` in place of `written`.
    pub fn respell(written: &str, meant: &str) -> Self {
        let typo = Typo { written: written.into(), meant: meant.into() };
        Self { text: format!("did you mean `{meant}`?"), typo: Some(Box::new(typo)) }
    }
}

impl<S: Into<String>> From<S> for Help {
    fn from(text: S) -> Self {
        Self { text: text.into(), typo: None }
    }
}

impl Display for Help {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Diagnostic {
    /// A refusal.
    pub fn error(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            severity: Severity::Error,
            code,
            cause: Cause::Other,
            message: message.into(),
            labels: Vec::new(),
            help: None,
            typo: None,
        }
    }

    /// A refusal whose cause is [`Cause::Misuse`].
    pub fn misuse(code: &'static str, message: impl Into<String>) -> Self {
        Self { cause: Cause::Misuse, ..Self::error(code, message) }
    }

    /// A doubt that stops nothing.
    pub fn warning(code: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, message) }
    }

    /// A decision.
    pub fn note(code: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(code, message) }
    }

    /// A fault of tuck's own.
    pub fn bug(message: impl Display) -> Self {
        let error = Self::error("bug", format!("a bug in tuck: {message}")).help(
            "please report it with the model and the pipeline; `--pipeline reference` may get \
             round it",
        );
        Self { cause: Cause::Bug, ..error }
    }

    /// Adds a place.
    pub fn at(mut self, site: Site, text: impl Into<String>) -> Self {
        self.labels.push(Label { site, text: text.into() });
        self
    }

    /// Adds a place that is a value of the model.
    pub fn at_value(self, name: &Name, text: impl Into<String>) -> Self {
        self.at(Site::Value(name.clone()), text)
    }

    /// Adds a place ahead of the others.
    pub fn first_at(mut self, site: Site, text: impl Into<String>) -> Self {
        self.labels.insert(0, Label { site, text: text.into() });
        self
    }

    /// Sets the fix.
    pub fn help(self, help: impl Into<Help>) -> Self {
        let Help { text, typo } = help.into();
        Self { help: Some(text), typo, ..self }
    }

    /// The value that this is mainly about.
    pub fn subject(&self) -> Option<&Name> {
        match &self.labels.first()?.site {
            Site::Value(name) => Some(name),
            _ => None,
        }
    }
}

impl Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Diagnostic {}

impl From<Diagnostic> for Vec<Diagnostic> {
    fn from(diagnostic: Diagnostic) -> Self {
        vec![diagnostic]
    }
}

/// The items, with commas between them.
pub fn listed<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// A count and its noun, as in `1 step` and `2 steps`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A number with commas between its thousands.
pub fn grouped(number: impl ToString) -> String {
    let digits = number.to_string();
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    groups.join(",")
}

/// The known name that `typo` most likely stands for.
pub fn nearest<S: AsRef<str>>(typo: &str, known: impl IntoIterator<Item = S>) -> Option<String> {
    let plain = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let typo = plain(typo);
    let scored = known
        .into_iter()
        .map(|name| (strsim::osa_distance(&typo, &plain(name.as_ref())), name.as_ref().into()));
    scored.min().filter(|(distance, _)| *distance <= typo.len().div_ceil(3)).map(|(_, name)| name)
}

/// Help for an unknown name: the nearest known one, or else a short list of them.
pub fn did_you_mean<S: AsRef<str>>(typo: &str, known: impl IntoIterator<Item = S>) -> Help {
    const SHOWN: usize = 16;
    let known: Vec<S> = known.into_iter().collect();
    let first = listed(known.iter().take(SHOWN).map(AsRef::as_ref));
    match nearest(typo, &known) {
        Some(name) => Help::respell(typo, &name),
        None if known.is_empty() => "there are none to choose from here, so remove it".into(),
        None if known.len() > SHOWN => {
            format!("use one of {first} and {} more", known.len() - SHOWN).into()
        }
        None => format!("use one of {first}").into(),
    }
}
