//! What an editor asks of a `.tuck` file.
//!
//! Each question opens a [`ProgramFile`], which costs little since the database has parsed and
//! typed it. The other modules add a method to it for each answer.

mod complete;
mod file;
mod format;
mod header;
mod last_plan;
mod navigate;
mod occurrence;
mod plan;
mod plan_hints;
mod problems;
mod rename;
mod types;
mod undisturbed;

use tuck_driver::Outcome;
use tuck_ir::Span;

use self::file::ProgramFile;
pub use self::last_plan::{LastPlan, Unplanned};
use crate::answers::{Completion, Edit, Hint, Hover, Lens, Location, Problem, Symbol};
use crate::context::FileContext;
use crate::language::Language;

/// The language of `.tuck` files.
pub(crate) struct ProgramLanguage;

impl Language for ProgramLanguage {
    fn problems(&self, context: FileContext<'_>) -> Vec<Problem> {
        ProgramFile::new(context).problems()
    }

    fn hover(&self, context: FileContext<'_>, offset: usize) -> Option<Hover> {
        ProgramFile::new(context).hover(offset)
    }

    fn hints(&self, context: FileContext<'_>, span: Span) -> Vec<Hint> {
        ProgramFile::new(context).hints(&span)
    }

    fn completions(&self, context: FileContext<'_>, offset: usize) -> Vec<Completion> {
        let file = ProgramFile::new(context);
        file.header_completions(offset).or_else(|| file.completions(offset)).unwrap_or_default()
    }

    fn definition(&self, context: FileContext<'_>, offset: usize) -> Option<Location> {
        let file = ProgramFile::new(context);
        file.header_definition(offset).or_else(|| file.definition(offset))
    }

    fn references(&self, context: FileContext<'_>, offset: usize) -> Vec<Location> {
        ProgramFile::new(context).references(offset)
    }

    fn renamable(&self, context: FileContext<'_>, offset: usize) -> Result<Span, String> {
        ProgramFile::new(context).renamable(offset)
    }

    fn rename(
        &self,
        context: FileContext<'_>,
        offset: usize,
        name: &str,
    ) -> Result<Vec<Edit>, String> {
        ProgramFile::new(context).rename(offset, name)
    }

    fn symbols(&self, context: FileContext<'_>) -> Vec<Symbol> {
        ProgramFile::new(context).symbols()
    }

    fn formatted(&self, context: FileContext<'_>) -> Option<String> {
        if !ProgramFile::new(context).syntax_errors.is_empty() {
            return None;
        }
        format::formatted(context.text)
    }

    fn plan_problems(&self, context: FileContext<'_>) -> Vec<Problem> {
        ProgramFile::new(context).plan_problems()
    }

    fn plan_hover(&self, context: FileContext<'_>, offset: usize) -> Option<String> {
        ProgramFile::new(context).plan_hover(offset)
    }

    fn plan_hints(&self, context: FileContext<'_>, span: Span) -> Vec<Hint> {
        ProgramFile::new(context).plan_hints(&span)
    }

    fn last_plan(&self, context: FileContext<'_>) -> LastPlan {
        ProgramFile::new(context).last_plan()
    }

    fn kept_hover(
        &self,
        context: FileContext<'_>,
        last: &LastPlan,
        unplanned: Unplanned,
        offset: usize,
    ) -> Option<Hover> {
        ProgramFile::new(context).kept_hover(last, unplanned, offset)
    }

    fn kept_hints(
        &self,
        context: FileContext<'_>,
        last: &LastPlan,
        unplanned: Unplanned,
        span: Span,
    ) -> Vec<Hint> {
        ProgramFile::new(context).kept_hints(last, unplanned, &span)
    }

    fn lenses(&self, context: FileContext<'_>) -> Vec<Lens> {
        ProgramFile::new(context).lenses()
    }

    fn lowered(&self, context: FileContext<'_>, offset: Option<usize>) -> Outcome<String> {
        ProgramFile::new(context).lowered(offset)
    }
}
