//! A file's diagnostics, placed in its text.

use rustc_hash::FxHashSet;
use tuck_ir::syntax::{Token, TokenKind, Unit, enclosed, is_keyword, quoted, tokens};
use tuck_ir::{Cause, Diagnostic, Label, Name, Severity, Span, Typo};
use tuck_ops::MAIN;

use super::file::ProgramFile;
use crate::answers::{Edit, Location, Problem};
use crate::problem::PlacesProblems;
use crate::spans::shifted;

/// The turns of a loop share their text, and so their faults.
pub(super) fn distinct(problems: impl Iterator<Item = Problem>) -> Vec<Problem> {
    let mut seen = FxHashSet::default();
    let mut problems: Vec<_> =
        problems.filter(|problem| seen.insert((problem.span.clone(), problem.code))).collect();
    problems.sort_by_key(|problem| problem.span.start);
    problems
}

impl ProgramFile<'_> {
    pub(super) fn problems(&self) -> Vec<Problem> {
        let mut diagnostics = self.header.doubts.clone();
        if let Some(refusal) = &self.refusal {
            diagnostics.push(self.blamed(refusal));
        } else if let Some(compilation) = &self.compilation
            && let Err(fault) = self.header.passes_shown(compilation.pipeline())
        {
            // A `# stage:` that names no pass fails a test, but stops no compile.
            diagnostics.push(Diagnostic { severity: Severity::Warning, ..fault });
        }
        // A file that names a model has no text to type. Importing that is left to the compile.
        if self.header.model.is_none() {
            diagnostics.extend(self.text_errors());
        }

        let main = self.units.iter().find(|unit| &**unit.name == MAIN).or(self.units.first());
        distinct(diagnostics.iter().filter_map(|diagnostic| self.problem(main, diagnostic)))
    }

    /// The errors of syntax and of types.
    fn text_errors(&self) -> Vec<Diagnostic> {
        let mut errors = match &self.compilation {
            Some(compilation) => compilation.text_errors(),
            None => self.syntax_errors.to_vec(),
        };
        // A broken pipeline may be the one that declares the op.
        if self.refusal.is_some() {
            errors.retain(|error| error.cause != Cause::UnknownOp);
        }
        let for_editor = |error: Diagnostic| match error.cause {
            Cause::NoSuchGraph => error.help("name the graph to compile `main`"),
            _ => error,
        };
        errors.into_iter().map(for_editor).collect()
    }

    /// Places a diagnostic whose values are those of `unit`.
    pub(super) fn problem(&self, unit: Option<&Unit>, diagnostic: &Diagnostic) -> Option<Problem> {
        InGraph { file: self, unit }.problem(diagnostic)
    }
}

/// A file, and the graph in which to look up the values that a diagnostic names.
struct InGraph<'f, 'a> {
    file: &'f ProgramFile<'a>,
    unit: Option<&'f Unit>,
}

impl PlacesProblems for InGraph<'_, '_> {
    fn path(&self) -> &Name {
        self.file.context.path
    }

    fn locate(&self, label: &Label) -> Option<Location> {
        let graph = self.unit.map_or(MAIN, |unit| &unit.name);
        let found = self.file.context.db.locate_in(&label.site, Some(self.path()), graph)?;
        Some(Location { file: found.file, span: found.span })
    }

    fn stand_in(&self, _: Option<&Location>) -> Option<Span> {
        Some(self.file.anchor(self.unit))
    }

    fn respelling(&self, main: &Location, typo: &Typo) -> Option<Edit> {
        if main.file != *self.path() {
            return None;
        }
        // The place may be a whole call, whose attributes come last.
        let text = &self.file.context.text[main.span.clone()];
        let is_typo = |token: &Token<'_>| token.kind.content().as_deref() == Some(&typo.written);
        let word = tokens(text).filter(is_typo).last()?;

        let meant = typo.meant.as_str();
        let is_no_name =
            is_keyword(meant) || ["start", "end"].contains(&meant) || meant.starts_with('\'');
        let replacement = match word.kind {
            // A string keeps its kind of quotes.
            TokenKind::Text(_) => enclosed(meant, text[word.span.clone()].chars().next()?),
            TokenKind::Word(_) if is_no_name => meant.into(),
            _ => quoted(meant),
        };
        let location = self.file.location(shifted(&word.span, main.span.start));
        Some(Edit { location, text: replacement })
    }
}
