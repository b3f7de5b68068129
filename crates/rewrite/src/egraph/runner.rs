//! Running rewrites in egg, within counted limits.
//!
//! egg's own patterns can't bind attributes. So a rewrite's searcher only finds the classes that
//! are worth a look, and its applier does the matching.

use std::time::Duration;

use egg::{Id, Rewrite, Runner, SearchMatches, Searcher, SimpleScheduler, StopReason, Subst, Var};
use tuck_ir::Name;

use super::analysis::{EGraph, GraphAnalysis};
use super::clock::with_stopped_clock;
use super::term::Term;

/// When rewriting stops, if it hasn't run out of things to add. There is no limit on time, since
/// the result must be the same on every machine.
#[derive(Clone, Copy)]
pub(crate) struct RunLimits {
    pub(crate) rounds: usize,
    pub(crate) terms: usize,
}

/// Applies every rewrite in each round, and says why it stopped.
pub(crate) fn run_rewrites<'a>(
    egraph: &mut EGraph<'a>,
    rewrites: &[Rewrite<Term, GraphAnalysis<'a>>],
    limits: RunLimits,
) -> Option<StopReason> {
    let mut runner = Runner::<_, _, ()>::new(GraphAnalysis::new(egraph.analysis.oracle))
        .with_scheduler(SimpleScheduler)
        .with_iter_limit(limits.rounds)
        .with_node_limit(limits.terms)
        .with_time_limit(Duration::MAX);
    // A runner owns its e-graph, so it trades its empty one for the time of the run.
    std::mem::swap(egraph, &mut runner.egraph);
    let mut runner = with_stopped_clock(|| runner.run(rewrites));
    std::mem::swap(egraph, &mut runner.egraph);
    runner.stop_reason
}

/// The classes that a rewrite is applied to.
pub(crate) enum ClassSearch {
    These(Vec<Id>),
    /// All of them, in the rounds where the e-graph passes this test.
    AllIf(fn(&EGraph<'_>) -> bool),
    /// Those that hold an op with one of these names.
    WithOps(Vec<Name>),
}

impl Searcher<Term, GraphAnalysis<'_>> for ClassSearch {
    fn search_with_limit(&self, egraph: &EGraph<'_>, limit: usize) -> Vec<SearchMatches<'_, Term>> {
        let classes_with =
            |name: &Name| egraph.classes_for_op(&Some(egraph.analysis.op_name(name)?));
        let mut classes: Vec<Id> = match self {
            Self::These(classes) => classes.clone(),
            Self::AllIf(test) if test(egraph) => egraph.classes().map(|class| class.id).collect(),
            Self::AllIf(_) => Vec::new(),
            Self::WithOps(names) => names.iter().filter_map(classes_with).flatten().collect(),
        };
        classes.sort_unstable();
        classes.dedup();
        let as_match = |class| self.search_eclass_with_limit(egraph, class, limit);
        classes.into_iter().filter_map(as_match).collect()
    }

    fn search_eclass_with_limit(
        &self,
        _: &EGraph<'_>,
        eclass: Id,
        _: usize,
    ) -> Option<SearchMatches<'_, Term>> {
        // egg calls the applier once for each substitution, so there must be one.
        Some(SearchMatches { eclass, substs: vec![Subst::default()], ast: None })
    }

    fn vars(&self) -> Vec<Var> {
        Vec::new()
    }
}
