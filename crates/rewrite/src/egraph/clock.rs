//! Keeping egg from the clock.
//!
//! egg times each rebuild and each round. Its first reading calibrates the processor's counter, which
//! takes from 2 to 200 ms. tuck bounds its searches by counts, and has no use for those times.

use quanta::Clock;

use super::EGraph;

/// Does some work of egg's, during which no time seems to pass.
pub(super) fn with_stopped_clock<T>(work: impl FnOnce() -> T) -> T {
    let (stopped, _) = Clock::mock();
    quanta::with_clock(&stopped, work)
}

/// Restores the e-graph's invariants, as [`egg::EGraph::rebuild`] does.
pub(crate) fn rebuild(egraph: &mut EGraph<'_>) {
    with_stopped_clock(|| egraph.rebuild());
}
