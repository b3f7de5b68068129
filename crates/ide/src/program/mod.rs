//! What an editor asks of a `.tuck` file.

mod complete;
mod file;
mod format;
mod header;
mod navigate;
mod occurrence;
mod plan;
mod problems;
mod rename;
mod types;

use tuck_driver::Outcome;
use tuck_ir::Span;

use crate::{Completion, Edit, Hint, Hover, Language, Lens, Location, Problem, Source, Symbol};
use file::File;

/// The language of `.tuck` files.
pub(crate) struct Programs;

impl Language for Programs {
    fn problems(&self, source: Source<'_>) -> Vec<Problem> {
        File::new(source).problems()
    }

    fn hover(&self, source: Source<'_>, offset: usize) -> Option<Hover> {
        File::new(source).hover(offset)
    }

    fn hints(&self, source: Source<'_>, span: Span) -> Vec<Hint> {
        File::new(source).hints(&span)
    }

    fn completions(&self, source: Source<'_>, offset: usize) -> Vec<Completion> {
        let file = File::new(source);
        file.header_completions(offset).or_else(|| file.completions(offset)).unwrap_or_default()
    }

    fn definition(&self, source: Source<'_>, offset: usize) -> Option<Location> {
        let file = File::new(source);
        file.header_definition(offset).or_else(|| file.definition(offset))
    }

    fn references(&self, source: Source<'_>, offset: usize) -> Vec<Location> {
        File::new(source).references(offset)
    }

    fn renamable(&self, source: Source<'_>, offset: usize) -> Result<Span, String> {
        File::new(source).renamable(offset)
    }

    fn rename(&self, source: Source<'_>, offset: usize, name: &str) -> Result<Vec<Edit>, String> {
        File::new(source).rename(offset, name)
    }

    fn symbols(&self, source: Source<'_>) -> Vec<Symbol> {
        File::new(source).symbols()
    }

    fn formatted(&self, source: Source<'_>) -> Option<String> {
        File::new(source).syntax_errors.is_empty().then(|| format::formatted(source.text))?
    }

    fn plan_problems(&self, source: Source<'_>) -> Vec<Problem> {
        File::new(source).plan_problems()
    }

    fn plan_hover(&self, source: Source<'_>, offset: usize) -> Option<String> {
        File::new(source).plan_hover(offset)
    }

    fn plan_hints(&self, source: Source<'_>, span: Span) -> Vec<Hint> {
        File::new(source).plan_hints(&span)
    }

    fn lenses(&self, source: Source<'_>) -> Vec<Lens> {
        File::new(source).lenses()
    }

    fn lowered(&self, source: Source<'_>, offset: Option<usize>) -> Outcome<String> {
        File::new(source).lowered(offset)
    }
}
