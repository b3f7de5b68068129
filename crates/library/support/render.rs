//! Diagnostics as a terminal shows them, through miette.
//!
//! The first file that a diagnostic points into is quoted, with its labels under the text. Any
//! other place becomes a line of its own after the message.

use std::fmt;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};
use tuck_driver::{Database, Located};
use tuck_ir::{Diagnostic, Label, Name, Severity, Site, Span, counted};

use super::terminal::{escaped, escaped_name, escaped_prose, masked};

/// The most diagnostics shown at once.
const MAX_SHOWN: usize = 20;
/// The longest line that is quoted. A longer one is given by its position alone.
const MAX_LINE: usize = 400;

/// Shows diagnostics with the text that they point at. What it gives is safe for a terminal.
pub struct Renderer<'a> {
    /// The database that has the files.
    pub db: &'a Database,
    /// The file that defines the values that diagnostics name.
    pub model: Option<&'a Name>,
    /// The graph of that file that they belong to.
    pub graph: &'a str,
    /// Whether to use colour.
    pub colour: bool,
}

impl<'a> Renderer<'a> {
    /// A renderer without colour, for the main graph of a model.
    pub(crate) fn plain(db: &'a Database, model: Option<&'a Name>) -> Self {
        Self { db, model, graph: tuck_ops::MAIN, colour: false }
    }

    /// The first few diagnostics, and a count of the rest.
    pub fn all(&self, diagnostics: &[Diagnostic]) -> String {
        let mut text = String::new();
        for diagnostic in diagnostics.iter().take(MAX_SHOWN) {
            text += &self.one(diagnostic);
            text.push('\n');
        }
        if diagnostics.len() > MAX_SHOWN {
            let rest = counted(diagnostics.len() - MAX_SHOWN, "more diagnostic");
            text += &format!("… and {rest}\n");
        }
        text
    }

    pub(crate) fn one(&self, diagnostic: &Diagnostic) -> String {
        let mut report = MietteReport {
            message: escaped_prose(&diagnostic.message),
            severity: diagnostic.severity,
            help: diagnostic.help.as_deref().map(escaped_prose),
            source: None,
            labels: Vec::new(),
        };
        for label in &diagnostic.labels {
            match self.db.locate_in(&label.site, self.model, self.graph) {
                Some(located) => report.add_label(Excerpt::new(&located), &label.text),
                None => report.add_line(&self.describe(label)),
            }
        }

        let theme =
            if self.colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        // With no line of context, miette would quote just the span and not its line.
        let handler =
            GraphicalReportHandler::new_themed(theme).with_wrap_lines(false).with_context_lines(1);
        let mut text = String::new();
        match handler.render_report(&mut text, &report) {
            Ok(()) => text,
            Err(fmt::Error) => report.message + "\n",
        }
    }

    /// A label that has no text to point at, such as one on a value of an ONNX model.
    fn describe(&self, label: &Label) -> String {
        let place = match (&label.site, self.model) {
            (Site::Value(name), Some(model)) => format!("{model}, at `{}`", escaped_name(name)),
            (Site::Value(name), None) => format!("`{}`", escaped_name(name)),
            (site, _) => site.file().map_or(String::new(), Name::to_string),
        };
        match label.text.as_str() {
            "here" => format!("in {place}"),
            text => format!("{place}: {text}"),
        }
    }
}

/// A span of a file, whose text has been made safe to print.
struct Excerpt {
    file: String,
    /// All of the file.
    text: String,
    span: Span,
}

impl Excerpt {
    fn new(located: &Located<'_>) -> Self {
        let text = masked(located.text.trim_start_matches('\u{feff}'));
        // Masking keeps every offset, so only the byte order mark has moved them.
        let skipped = located.text.len() - text.len();
        let adjusted = |offset: usize| text.floor_char_boundary(offset.saturating_sub(skipped));
        let span = adjusted(located.span.start)..adjusted(located.span.end);
        Self { file: escaped(&located.file).into_owned(), text, span }
    }

    fn line_start(&self) -> usize {
        self.text[..self.span.start].rfind('\n').map_or(0, |newline| newline + 1)
    }

    /// Whether the span's first line, and the line on each side of it, are short enough to quote.
    fn is_quotable(&self) -> bool {
        let (before, after) = self.text.split_at(self.line_start());
        let mut quoted = after.lines().take(2).chain(before.lines().next_back());
        quoted.all(|line| line.len() <= MAX_LINE)
    }

    /// The start of the span, as in `model.tuck:3:7`.
    fn position(&self) -> String {
        let line = self.text[..self.span.start].matches('\n').count() + 1;
        let column = self.text[self.line_start()..self.span.start].chars().count() + 1;
        format!("{}:{line}:{column}", self.file)
    }
}

/// A diagnostic as miette wants it. All its text is escaped already.
#[derive(Debug)]
struct MietteReport {
    message: String,
    severity: Severity,
    help: Option<String>,
    source: Option<NamedSource<String>>,
    labels: Vec<LabeledSpan>,
}

impl MietteReport {
    fn add_label(&mut self, excerpt: Excerpt, text: &str) {
        let is_in_other_file = self.source.as_ref().is_some_and(|it| *it.name() != excerpt.file);
        if is_in_other_file || !excerpt.is_quotable() {
            self.add_line(&format!("{}: {text}", excerpt.position()));
            return;
        }
        let text = Some(escaped_prose(text));
        if self.source.is_some() {
            self.labels.push(LabeledSpan::new_with_span(text, excerpt.span));
        } else {
            self.labels.push(LabeledSpan::new_primary_with_span(text, excerpt.span));
            self.source = Some(NamedSource::new(excerpt.file, excerpt.text));
        }
    }

    fn add_line(&mut self, line: &str) {
        self.message.push('\n');
        self.message += &escaped_prose(line);
    }
}

impl fmt::Display for MietteReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for MietteReport {}

impl miette::Diagnostic for MietteReport {
    fn severity(&self) -> Option<miette::Severity> {
        Some(match self.severity {
            Severity::Note => miette::Severity::Advice,
            Severity::Warning => miette::Severity::Warning,
            Severity::Error => miette::Severity::Error,
        })
    }

    fn help<'a>(&'a self) -> Option<Box<dyn fmt::Display + 'a>> {
        Some(Box::new(self.help.as_ref()?))
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(self.source.as_ref()?)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}
