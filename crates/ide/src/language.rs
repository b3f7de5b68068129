//! The questions that an editor can ask.

use tuck_driver::Outcome;
use tuck_ir::Span;

use crate::answers::{Completion, Edit, Hint, Hover, Lens, Location, Problem, Symbol};
use crate::context::FileContext;
use crate::program::{LastPlan, Unplanned};

pub(crate) const NOTHING_TO_RENAME: &str = "there is nothing to rename here";

/// The questions about one kind of file. Every offset that is given lies on a character boundary of
/// the text.
#[allow(unused_variables)]
pub trait Language: Sync {
    /// The faults that can be found without running a pass.
    fn problems(&self, context: FileContext<'_>) -> Vec<Problem> {
        Vec::new()
    }

    /// The type or the docs of what is at an offset.
    fn hover(&self, context: FileContext<'_>, offset: usize) -> Option<Hover> {
        None
    }

    /// The types to show within some bytes.
    fn hints(&self, context: FileContext<'_>, span: Span) -> Vec<Hint> {
        Vec::new()
    }

    /// What could be written at an offset, best first.
    fn completions(&self, context: FileContext<'_>, offset: usize) -> Vec<Completion> {
        Vec::new()
    }

    /// Where the name at an offset is defined. This may be in an embedded file.
    fn definition(&self, context: FileContext<'_>, offset: usize) -> Option<Location> {
        None
    }

    /// Every mention of the name at an offset, its definition included.
    fn references(&self, context: FileContext<'_>, offset: usize) -> Vec<Location> {
        Vec::new()
    }

    /// The bytes of the name at an offset, or why it can't be renamed.
    fn renamable(&self, context: FileContext<'_>, offset: usize) -> Result<Span, String> {
        Err(NOTHING_TO_RENAME.into())
    }

    /// The edits that give the name at an offset a new spelling, or why they would change the
    /// meaning.
    fn rename(
        &self,
        context: FileContext<'_>,
        offset: usize,
        name: &str,
    ) -> Result<Vec<Edit>, String> {
        Err(NOTHING_TO_RENAME.into())
    }

    /// The outline.
    fn symbols(&self, context: FileContext<'_>) -> Vec<Symbol> {
        Vec::new()
    }

    /// The whole text, formatted. There is none if the text is broken.
    fn formatted(&self, context: FileContext<'_>) -> Option<String> {
        None
    }

    /// Slow: the faults that only passes find. It is asked only if [`Self::problems`] gave no
    /// error.
    fn plan_problems(&self, context: FileContext<'_>) -> Vec<Problem> {
        Vec::new()
    }

    /// Slow: Markdown to follow [`Self::hover`], on where a value lies and why. It is asked only if
    /// there is a hover.
    fn plan_hover(&self, context: FileContext<'_>, offset: usize) -> Option<String> {
        None
    }

    /// Slow: the in-place choices to show within some bytes.
    fn plan_hints(&self, context: FileContext<'_>, span: Span) -> Vec<Hint> {
        Vec::new()
    }

    /// Slow: what to keep of the present plan, to answer from after the next edit.
    fn last_plan(&self, context: FileContext<'_>) -> LastPlan {
        LastPlan::default()
    }

    /// A hover from the last plan, to show in place of [`Self::hover`]. There is none near an edit.
    fn kept_hover(
        &self,
        context: FileContext<'_>,
        last: &LastPlan,
        unplanned: Unplanned,
        offset: usize,
    ) -> Option<Hover> {
        None
    }

    /// Hints from the last plan, to show beside [`Self::hints`]. There are none near an edit.
    fn kept_hints(
        &self,
        context: FileContext<'_>,
        last: &LastPlan,
        unplanned: Unplanned,
        span: Span,
    ) -> Vec<Hint> {
        Vec::new()
    }

    /// Slow: the figures to show above graphs and passes.
    fn lenses(&self, context: FileContext<'_>) -> Vec<Lens> {
        Vec::new()
    }

    /// Slow: the text of the lowered program for the graph at an offset, or of the model after the
    /// pass there.
    ///
    /// With no offset, or no graph or pass at it, this is the lowered program of the whole file.
    fn lowered(&self, context: FileContext<'_>, offset: Option<usize>) -> Outcome<String> {
        Ok(String::new())
    }
}
