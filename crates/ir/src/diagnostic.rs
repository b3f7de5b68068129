//! Diagnostics as values: faults, and decisions that a user might question.

use std::fmt::{self, Display};

use crate::{Help, Name, Site, Typo};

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
    /// An expression names a value that is not known.
    UnknownName,
    /// Something calls an op that is not declared.
    UnknownOp,
    /// An op's name, or the ONNX op that it stands for, is taken.
    DuplicateOp,
    /// A file has no graph of the name that is to be compiled.
    NoSuchGraph,
    /// Something is past a [`Limit`](crate::Limit).
    PastLimit,
    /// Something that must be known while compiling depends on data.
    DependsOnData,
    /// A dimension of an input has no size.
    UnsizedDimension,
    /// The model's format allows it, but tuck can't import it.
    Unsupported,
    /// The model misuses something in a way that may show only once it is planned or lowered. The
    /// checker's other refusals of what tuck made are bugs in tuck, but this one is not.
    Misuse,
    /// A replica can't go on, since another that it waits for has failed.
    ReplicaStopped,
    /// A search stopped at a limit on its work, so a better answer may exist.
    CutShort,
    /// A fault of tuck's own.
    Bug,
    /// A decision that a value doesn't share an operand's bytes: as an in-place write, as a view,
    /// or by holding it.
    NotShared,
    /// A note that a rule matched, and what became of its replacement.
    RuleMatch(MatchFate),
    /// `legalize` found ops that are not allowed. Each label is one value, with its op as the text.
    IllegalOps,
    /// A search has chosen a plan. The message says how good that is, or what came second.
    Chosen,
    /// A pass has packed the arena. The message says how good the packing is.
    Packed,
}

/// What became of the replacement for a match of a rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MatchFate {
    /// The pass took it.
    Chosen,
    /// The pass computes that value in another way.
    Lost,
    /// The pass has no need of it, since it doesn't compute that value or has it as written.
    Unneeded,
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
    /// For [`Cause::NotShared`], the operand and the values that are in the way. Unlike labels,
    /// these are not shown as places.
    pub involved: Box<[Name]>,
    /// The fix.
    pub help: Option<String>,
    /// The fix as an edit, where it is to respell a word at the main place.
    pub typo: Option<Box<Typo>>,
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
            involved: Box::default(),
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

    /// The note that a search stopped at a limit on its work. Its help should say how to lift that.
    pub fn cut_short(message: impl Into<String>) -> Self {
        Self { cause: Cause::CutShort, ..Self::note("search-cut-short", message) }
    }

    /// A fault of tuck's own.
    pub fn bug(message: impl Display) -> Self {
        let error = Self::error("bug", format!("a bug in tuck: {message}")).help(
            "please report it with the model and the pipeline; `--pipeline reference` may get \
             round it",
        );
        Self { cause: Cause::Bug, ..error }
    }

    /// Sets the cause.
    pub fn because(self, cause: Cause) -> Self {
        Self { cause, ..self }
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
