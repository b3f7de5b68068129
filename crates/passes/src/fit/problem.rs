//! What `fit` takes from its caller, and what it gives back.

use std::sync::Arc;

use tuck_config::options::{Fit, Move};
use tuck_ir::{Diagnostic, Graph, Plan, Renumbering};
use tuck_ops::Checked;
use tuck_program::Program;

/// What `fit` is asked for.
#[derive(Clone, Copy)]
pub struct Fitting<'a> {
    /// The pass's options.
    pub options: &'a Fit,
    /// The size of arena that is small enough. Without one, `fit` goes as low as it can.
    pub budget: Option<usize>,
    /// The size of remote memory, if it has a limit.
    pub remote_memory: Option<usize>,
    /// Whether sums may be accumulated in parts, which changes their rounding.
    pub rounding: bool,
    /// Plans, lowers and packs a candidate.
    pub measure: &'a dyn Fn(&Graph) -> Checked<Measured>,
    /// Is told how the search is going. An empty text says that it is over.
    pub progress: &'a dyn Fn(&str),
}

impl Fitting<'_> {
    /// Whether the options allow this kind of edit.
    pub(super) fn allows(&self, edit: Move) -> bool {
        self.options.moves.contains(&edit)
    }
}

/// A candidate that has been planned, lowered and packed.
pub struct Measured {
    /// The plan that was lowered. Edits start from this, since lowering adds steps of its own.
    pub plan: Arc<Plan>,
    /// The packed program.
    pub program: Arc<Program>,
    /// The program's value for each value of the plan.
    pub moved: Renumbering,
}

/// A graph that `fit` has made: a candidate, or its final answer.
#[derive(Clone)]
pub struct Fitted {
    /// The graph.
    pub graph: Graph,
    /// The decisions that led to it.
    pub notes: Vec<Diagnostic>,
}
