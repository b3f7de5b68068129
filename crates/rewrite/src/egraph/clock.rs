//! Keeping egg from the clock.
//!
//! egg times each rebuild and each round. Its first reading calibrates the processor's counter, which
//! takes from 2 to 200 ms. tuck bounds its searches by counts, and has no use for those times.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use quanta::Clock;

use super::EGraph;

/// Does some work of egg's, during which no time seems to pass.
pub(super) fn with_stopped_clock<T>(work: impl FnOnce() -> T) -> T {
    let (stopped, _) = Clock::mock();
    // A cancelled compile unwinds, and `with_clock` would then leave the thread's clock stopped.
    let outcome = quanta::with_clock(&stopped, || catch_unwind(AssertUnwindSafe(work)));
    outcome.unwrap_or_else(|cause| resume_unwind(cause))
}

/// Restores the e-graph's invariants, as [`egg::EGraph::rebuild`] does.
pub(crate) fn rebuild(egraph: &mut EGraph<'_>) {
    with_stopped_clock(|| egraph.rebuild());
}
