//! A file's diagnostics, placed in its text.

use rustc_hash::FxHashSet;
use tuck_driver::Compilation;
use tuck_ir::syntax::{TokenKind, Unit, enclosed, is_keyword, quoted, tokens};
use tuck_ir::{Diagnostic, Label, Severity, Span, Typo};
use tuck_ops::MAIN;

use super::file::File;
use crate::{Edit, Fix, Location, Problem};

/// The turns of a loop share their text, and so their faults.
pub(super) fn distinct(problems: impl Iterator<Item = Problem>) -> Vec<Problem> {
    let mut seen = FxHashSet::default();
    let mut problems: Vec<_> = problems.filter(|problem| seen.insert((problem.span.clone(), problem.code))).collect();
    problems.sort_by_key(|problem| problem.span.start);
    problems
}

impl File<'_> {
    pub(super) fn problems(&self) -> Vec<Problem> {
        // Only a test must have a good header. Elsewhere `# note: …` is a comment like any other.
        let doubts = self.header.faults.iter().filter(|fault| fault.code != "unknown-setting" || fault.typo.is_some());
        let doubts = doubts.map(|fault| Diagnostic { severity: Severity::Warning, ..fault.clone() });
        let refusal = self.refusal.iter().map(|refusal| Diagnostic {
            message: format!("the pipeline `{}` can't be used: {refusal}", self.header.request.pipeline),
            ..refusal.clone()
        });
        let errors = self.compilation.as_ref().map_or_else(|| self.syntax_errors.to_vec(), Compilation::text_errors);
        // A broken pipeline may be the one that declares the op.
        let errors = errors.into_iter().filter(|error| self.refusal.is_none() || error.code != "unknown-op");
        let main = self.units.iter().find(|unit| &**unit.name == MAIN).or(self.units.first());
        distinct(doubts.chain(refusal).chain(errors).map(|diagnostic| self.problem(main, &diagnostic)))
    }

    /// Places a diagnostic whose values are those of `unit`.
    pub(super) fn problem(&self, unit: Option<&Unit>, diagnostic: &Diagnostic) -> Problem {
        let locate = |label: &Label| {
            let graph = unit.map_or(MAIN, |unit| &unit.name);
            let found = self.source.db.locate_in(&label.site, Some(self.source.path), graph)?;
            Some((Location { file: found.file, span: found.span }, label.text.clone()))
        };
        let mut related: Vec<_> = diagnostic.labels.iter().filter_map(locate).collect();
        let own = related.iter().position(|(place, _)| place.file == *self.source.path);
        let span = own.map_or_else(|| self.anchor(unit), |own| related.remove(own).0.span);
        let fix = diagnostic.typo.as_deref().filter(|_| own == Some(0)).and_then(|typo| self.respelling(&span, typo));
        let help = diagnostic.help.as_ref().map_or(String::new(), |help| format!("\n{help}"));
        let Diagnostic { severity, code, ref message, .. } = *diagnostic;
        Problem { span, severity, code, message: format!("{message}{help}"), related, fixes: fix.into_iter().collect() }
    }

    /// The place may be a whole call, whose attributes come last.
    fn respelling(&self, span: &Span, Typo { written, meant }: &Typo) -> Option<Fix> {
        let text = &self.source.text[span.clone()];
        let word = tokens(text).filter(|token| token.kind.spelling().as_deref() == Some(written)).last()?;
        let new = match word.kind {
            TokenKind::Text(_) => enclosed(meant, text[word.span.clone()].chars().next()?),
            TokenKind::Word(_) if is_keyword(meant) || ["start", "end"].contains(&&**meant) => meant.clone(),
            _ => quoted(meant),
        };
        let location = self.location(span.start + word.span.start..span.start + word.span.end);
        Some(Fix { title: format!("Change `{written}` to `{meant}`"), edits: vec![Edit { location, text: new }] })
    }
}
