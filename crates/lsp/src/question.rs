//! The slow questions, which run passes and so are asked on the worker's thread.

use tuck_driver::{Database, Outcome};
use tuck_ide::{Hint, LastPlan, Lens, Problem};
use tuck_ir::Span;

use crate::files::FileSnapshot;

/// A question that may take any length of time.
#[derive(Clone)]
pub(crate) enum SlowQuestion {
    Problems,
    /// At this offset.
    Hover(usize),
    Hints(Span),
    Lenses,
    /// Of the graph or the pass at this offset, or else of the whole file.
    Lowered(Option<usize>),
}

/// The answer to the question of the same name.
pub(crate) enum SlowAnswer {
    /// With what to keep of the plan that found them.
    Problems(Vec<Problem>, LastPlan),
    Hover(Option<String>),
    Hints(Vec<Hint>),
    Lenses(Vec<Lens>),
    Lowered(Outcome<String>),
}

impl SlowQuestion {
    pub(crate) fn ask(&self, db: &Database, snapshot: &FileSnapshot) -> SlowAnswer {
        let language = snapshot.language;
        let context = snapshot.context(db);
        match self {
            Self::Problems => {
                SlowAnswer::Problems(language.plan_problems(context), language.last_plan(context))
            }
            Self::Hover(offset) => SlowAnswer::Hover(language.plan_hover(context, *offset)),
            Self::Hints(span) => SlowAnswer::Hints(language.plan_hints(context, span.clone())),
            Self::Lenses => SlowAnswer::Lenses(language.lenses(context)),
            Self::Lowered(offset) => SlowAnswer::Lowered(language.lowered(context, *offset)),
        }
    }
}
