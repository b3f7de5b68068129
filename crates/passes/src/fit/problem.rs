//! What `fit` takes from its caller, and what it gives back.

use std::sync::Arc;

use tuck_config::Costs;
use tuck_config::options::{Fit, Move};
use tuck_ir::{Diagnostic, Graph, Node, Plan, Renumbering};
use tuck_ops::{Checked, Oracle};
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
    /// What things cost on the target.
    pub costs: Costs,
    /// Whether sums may be accumulated in parts, which changes their rounding.
    pub rounding: bool,
    /// Is told how the search is going. An empty text says that it is over.
    pub progress: &'a dyn Fn(&str),
}

impl Fitting<'_> {
    /// Whether the options allow this kind of edit.
    pub(super) fn allows(&self, edit: Move) -> bool {
        self.options.moves.contains(&edit)
    }
}

/// Starts the [`Measurement`] of a candidate, by planning it.
pub type Measure<'a, M> = &'a dyn Fn(&dyn Oracle, &Graph, Planning) -> Checked<M>;

/// How the caller's passes plan a graph.
#[derive(Clone, Copy)]
pub enum Planning {
    /// They run as they were given. Only such a measurement can be `fit`'s answer.
    AsGiven,
    /// The plan is only for estimates, so they search less. They also make no
    /// [chains](tuck_ops::Chain), which can be cut in fewer ways than their stages.
    ForBaseline,
}

/// A candidate on its way through the caller's passes. It starts as a scheduled plan, and goes
/// further only when it is asked to. Asking twice repeats no work.
pub trait Measurement {
    /// Its price. Until it is packed, this is the best that its plan leaves possible.
    fn price(&self) -> Price;

    /// Each node of its plan, in the order that they run, with the bytes that are alive there.
    fn live_bytes(&self) -> impl Iterator<Item = (&Node, usize)>;

    /// Lowers the plan.
    fn lower(&mut self, oracle: &dyn Oracle) -> Checked<LoweredCandidate>;

    /// Lowers and packs the plan, and gives its real price.
    fn pack(&mut self, oracle: &dyn Oracle) -> Checked<Price>;
}

/// What a candidate takes. Less is better, by the first field that differs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Price {
    /// Whether there is room for it.
    pub room: Room,
    /// The bytes of its arena.
    pub arena: usize,
}

/// Whether there is room for a candidate, from the best answer to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Room {
    /// It is within the budget, each tile's memory, the target's memories and remote memory.
    Fits,
    /// Its arena is over the budget, or some tile or memory is too full.
    Overflows,
    /// It can't even be lowered: it stores more than remote memory holds, it has a piece that
    /// its kernel's memory can't hold, or it needs the rows of an input out of order.
    Unlowerable,
}

impl Price {
    pub(super) fn fits(self) -> bool {
        self.room == Room::Fits
    }
}

/// A candidate that has been planned and lowered.
#[derive(Clone)]
pub struct LoweredCandidate {
    /// The plan that was lowered. Edits start from this, since lowering adds steps of its own.
    pub plan: Arc<Plan>,
    /// The program.
    pub program: Arc<Program>,
    /// The program's value for each value of the plan.
    pub moved: Renumbering,
}

/// A graph that `fit` has made: a candidate, or its final answer.
pub struct Fitted {
    /// The graph.
    pub graph: Graph,
    /// The decisions that led to it.
    pub notes: Vec<Diagnostic>,
}
