//! A file's diagnostics, placed in its text.

use rustc_hash::FxHashSet;
use tuck_driver::Compilation;
use tuck_ir::syntax::{TokenKind, Unit, enclosed, is_keyword, quoted, tokens};
use tuck_ir::{Diagnostic, Label, Name, Severity, Span, Typo};
use tuck_ops::MAIN;

use super::file::File;
use crate::problem::Placing;
use crate::{Edit, Location, Problem};

/// The turns of a loop share their text, and so their faults.
pub(super) fn distinct(problems: impl Iterator<Item = Problem>) -> Vec<Problem> {
    let mut seen = FxHashSet::default();
    let mut problems: Vec<_> =
        problems.filter(|problem| seen.insert((problem.span.clone(), problem.code))).collect();
    problems.sort_by_key(|problem| problem.span.start);
    problems
}

impl File<'_> {
    pub(super) fn problems(&self) -> Vec<Problem> {
        let own = self.compilation.as_ref().filter(|_| self.refusal.is_none());
        let stage = own.and_then(|own| self.header.passes_shown(own.pipeline()).err());
        let stage = stage.map(|fault| Diagnostic { severity: Severity::Warning, ..fault });
        let refusal = self.refusal.iter().map(|refusal| self.blamed(refusal));
        let errors = self
            .compilation
            .as_ref()
            .map_or_else(|| self.syntax_errors.to_vec(), Compilation::text_errors);
        // A broken pipeline may be the one that declares the op.
        let errors =
            errors.into_iter().filter(|error| self.refusal.is_none() || error.code != "unknown-op");
        let errors = errors.map(|error| match error.code {
            "no-main" => error.help("name the graph to compile `main`"),
            _ => error,
        });
        let main = self.units.iter().find(|unit| &**unit.name == MAIN).or(self.units.first());
        let all = self.header.doubts.iter().cloned().chain(stage).chain(refusal).chain(errors);
        distinct(all.filter_map(|diagnostic| self.problem(main, &diagnostic)))
    }

    /// Places a diagnostic whose values are those of `unit`.
    pub(super) fn problem(&self, unit: Option<&Unit>, diagnostic: &Diagnostic) -> Option<Problem> {
        InGraph { file: self, unit }.problem(diagnostic)
    }
}

struct InGraph<'f, 'a> {
    file: &'f File<'a>,
    unit: Option<&'f Unit>,
}

impl Placing for InGraph<'_, '_> {
    fn path(&self) -> &Name {
        self.file.source.path
    }

    fn locate(&self, label: &Label) -> Option<Location> {
        let graph = self.unit.map_or(MAIN, |unit| &unit.name);
        let found = self.file.source.db.locate_in(&label.site, Some(self.path()), graph)?;
        Some(Location { file: found.file, span: found.span })
    }

    fn stand_in(&self, _: Option<&Location>) -> Option<Span> {
        Some(self.file.anchor(self.unit))
    }

    /// The place may be a whole call, whose attributes come last.
    fn respelling(
        &self,
        Location { file, span }: &Location,
        Typo { written, meant }: &Typo,
    ) -> Option<Edit> {
        let text = (file == self.path()).then(|| &self.file.source.text[span.clone()])?;
        let word =
            tokens(text).filter(|token| token.kind.content().as_deref() == Some(written)).last()?;
        let is_no_name =
            is_keyword(meant) || ["start", "end"].contains(&&**meant) || meant.starts_with('\'');
        let text = match word.kind {
            TokenKind::Text(_) => enclosed(meant, text[word.span.clone()].chars().next()?),
            TokenKind::Word(_) if is_no_name => meant.clone(),
            _ => quoted(meant),
        };
        Some(Edit {
            location: self.file.location(span.start + word.span.start..span.start + word.span.end),
            text,
        })
    }
}
