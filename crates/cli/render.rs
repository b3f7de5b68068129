//! Diagnostics as a terminal shows them, through miette.

use std::fmt;

use miette::{GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, SourceCode};
use tuck_driver::Database;
use tuck_ir::{Diagnostic, Name, Severity, Site, counted};

use crate::terminal::{escaped, masked};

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

/// A diagnostic, or its labels in one further file, as miette wants them.
#[derive(Debug)]
struct Report {
    message: String,
    severity: Severity,
    help: Option<String>,
    source: Option<NamedSource<String>>,
    labels: Vec<LabeledSpan>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Report {}

impl miette::Diagnostic for Report {
    fn severity(&self) -> Option<miette::Severity> {
        Some(
            [miette::Severity::Advice, miette::Severity::Warning, miette::Severity::Error]
                [self.severity as usize],
        )
    }

    fn help<'a>(&'a self) -> Option<Box<dyn fmt::Display + 'a>> {
        self.help.as_ref().map(|help| Box::new(help) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.source.as_ref().map(|source| source as _)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}

fn printable(text: &str) -> String {
    escaped(text).into_owned()
}

impl Renderer<'_> {
    /// The first few, and a count of the rest.
    pub fn all(&self, diagnostics: &[Diagnostic]) -> String {
        let mut text: String = diagnostics
            .iter()
            .take(MAX_SHOWN)
            .map(|diagnostic| self.one(diagnostic) + "\n")
            .collect();
        if diagnostics.len() > MAX_SHOWN {
            text +=
                &format!("… and {}\n", counted(diagnostics.len() - MAX_SHOWN, "more diagnostic"));
        }
        text
    }

    /// The first file that a diagnostic points into is quoted. Other places follow as lines of
    /// their own.
    pub(crate) fn one(&self, diagnostic: &Diagnostic) -> String {
        let mut report = Report {
            message: diagnostic.message.clone(),
            severity: diagnostic.severity,
            help: diagnostic.help.as_deref().map(printable),
            source: None,
            labels: Vec::new(),
        };
        for label in &diagnostic.labels {
            let Some(found) = self.db.locate_in(&label.site, self.model, self.graph) else {
                let place = match &label.site {
                    Site::Value(name) => self
                        .model
                        .map_or(format!("`{name}`"), |model| format!("{model}, at `{name}`")),
                    other => other.file().map_or(String::new(), Name::to_string),
                };
                report.message += &if label.text == "here" {
                    format!("\nin {place}")
                } else {
                    format!("\n{place}: {}", label.text)
                };
                continue;
            };
            let text = masked(found.text.trim_start_matches('\u{feff}'));
            let file = printable(&found.file);
            let [start, end] = [found.span.start, found.span.end].map(|at| {
                text.floor_char_boundary(at.saturating_sub(found.text.len() - text.len()))
            });
            let line_start = text[..start].rfind('\n').map_or(0, |at| at + 1);
            let quoted =
                text[line_start..].lines().take(2).chain(text[..line_start].lines().next_back());
            let is_short = quoted.map(str::len).max() <= Some(MAX_LINE);
            if is_short && report.source.as_ref().is_none_or(|source| *source.name() == file) {
                let label = Some(printable(&label.text));
                report.labels.push(match report.source {
                    None => LabeledSpan::new_primary_with_span(label, start..end),
                    Some(_) => LabeledSpan::new_with_span(label, start..end),
                });
                report.source.get_or_insert_with(|| NamedSource::new(file, text));
            } else {
                let (line, column) = (
                    text[..start].matches('\n').count() + 1,
                    text[line_start..start].chars().count() + 1,
                );
                report.message += &format!("\n{}:{line}:{column}: {}", found.file, label.text);
            }
        }
        report.message = printable(&report.message);
        let theme =
            if self.colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let mut text = String::new();
        match GraphicalReportHandler::new_themed(theme)
            .with_wrap_lines(false)
            // With no line of context, miette quotes just the span and not its line.
            .with_context_lines(1)
            .render_report(&mut text, &report)
        {
            Ok(()) => text,
            Err(fmt::Error) => report.message + "\n",
        }
    }
}
