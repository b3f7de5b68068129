//! The search: which candidates are measured, in which order, and which one is kept.
//!
//! It has three phases, and stops as soon as a candidate meets the budget:
//!
//! 1. With a budget, it looks for an eviction that makes the budget cheaper to meet than splits
//!    alone would.
//! 2. It splits the graph as it was given.
//! 3. It makes each promising eviction in turn, and splits the graph that this gives.
//!
//! So a candidate is at most one eviction, followed by one set of splits. To choose splits, the
//! search names a **target**, which is a number of live bytes that no node should exceed, and the
//! [`SplitMenu`] answers with the cheapest set that is estimated to meet it. Estimates err, so the
//! search tries several targets. (A target here is never the machine.)

use tuck_config::options::Move;
use tuck_ir::{Graph, Size};
use tuck_ops::{Checked, Oracle};

use super::baseline::Baseline;
use super::cost::Cost;
use super::evict;
use super::problem::{Fitted, Fitting, Measured};
use super::split::{self, Buffers, Sliding, Split, SplitMenu};

/// The fraction of the arena that a candidate must save to be preferred to the unedited graph.
const WORTH_EDITING: f64 = 0.05;
/// The fraction that it must save to be preferred to another candidate.
const WORTH_CHANGING: f64 = 0.005;
/// The multiples of the lowest target to try. A looser one has coarser pieces, which may pack
/// better.
const LOOSER_TARGETS: [f64; 3] = [1.0, 1.08, 1.25];
/// The fractions of a budget that checkpoints aim at. Some are lower, since estimates err.
const FRACTIONS_OF_BUDGET: [f64; 3] = [1.0, 0.93, 0.8];
/// The fractions of the best arena so far that checkpoints aim at, to go as low as they can.
const FRACTIONS_OF_ARENA: [f64; 3] = [0.6, 0.3, 0.1];

/// A search in progress.
pub(super) struct FitSearch<'a> {
    oracle: &'a dyn Oracle,
    asked: Fitting<'a>,
    best: BestCandidate,
    /// How many candidates have been measured, for the report of progress.
    measured_count: usize,
}

#[derive(Clone)]
struct BestCandidate {
    candidate: Fitted,
    arena: usize,
}

/// A set of splits that has been measured. Neighbouring targets often give the same set.
struct MeasuredSplits {
    splits: Vec<Split>,
    arena: usize,
}

/// A baseline that an eviction has made, and what is left for splitting it.
struct Evicted {
    baseline: Baseline,
    allowance: Cost,
}

impl<'a> FitSearch<'a> {
    /// A search whose best candidate is the unedited `graph`, which takes this `arena`.
    pub(super) fn new(
        oracle: &'a dyn Oracle,
        asked: Fitting<'a>,
        graph: Graph,
        arena: usize,
    ) -> Self {
        let candidate = Fitted { graph, notes: Vec::new() };
        Self { oracle, asked, best: BestCandidate { candidate, arena }, measured_count: 0 }
    }

    pub(super) fn into_best(self) -> Fitted {
        self.best.candidate
    }

    /// Runs the three phases. `start` is the measurement of the unedited graph.
    pub(super) fn run(&mut self, start: &Measured) -> Checked<()> {
        // Pieces are never cut again.
        if self.is_done() || start.plan.graph.has_pieces() {
            return Ok(());
        }
        let baseline = Baseline::of(self.oracle, start, Vec::new())?;
        let options = self.asked.options;
        let allowance = Cost {
            flops: baseline.flops() * options.extra_flops as f64 / 100.0,
            time: baseline.time() * options.extra_time as f64 / 100.0,
        };

        // Whoever gives a budget needs it met, however slow the result.
        if let Some(budget) = self.asked.budget {
            self.try_cheapest_eviction(&baseline, budget, allowance.with_unlimited_time())?;
        }
        self.try_splits(&baseline, allowance)?;
        self.try_each_eviction(&baseline, allowance)
    }

    fn meets_budget(&self, arena: usize) -> bool {
        self.asked.budget.is_some_and(|budget| arena <= budget)
    }

    fn is_done(&self) -> bool {
        self.meets_budget(self.best.arena)
    }

    /// Phase 1. Finds the eviction that costs least together with the splits that it still needs.
    /// If that is less than splits alone would cost, it aims at the budget from there.
    fn try_cheapest_eviction(
        &mut self,
        baseline: &Baseline,
        budget: usize,
        allowance: Cost,
    ) -> Checked<()> {
        let mut evictions = Vec::new();
        if self.asked.allows(Move::Offload) {
            evictions =
                evict::of_large_values(self.oracle, baseline, &self.asked, budget, allowance)?;
        }
        evictions.extend(evict::by_checkpoints(
            baseline,
            &self.asked,
            budget,
            FRACTIONS_OF_BUDGET,
            allowance,
        ));
        if evictions.is_empty() {
            return Ok(());
        }

        let mut least_penalty = self.penalty_of_splits(baseline, budget, allowance);
        let mut cheapest = None;
        for eviction in evictions {
            let own_penalty = eviction.cost().penalty();
            if own_penalty >= least_penalty {
                continue;
            }
            // This is measured only to be priced. It is no candidate, since it may not be cheapest.
            let Fitted { graph, notes } = eviction.apply(self.oracle, baseline)?;
            let evicted = Baseline::of(self.oracle, &(self.asked.measure)(&graph)?, notes)?;
            let left = allowance - eviction.measured_cost(baseline, &evicted);
            let penalty = own_penalty + self.penalty_of_splits(&evicted, budget, left);
            if penalty < least_penalty {
                least_penalty = penalty;
                cheapest = Some(Evicted { baseline: evicted, allowance: left });
            }
        }

        let Some(Evicted { baseline, allowance }) = cheapest else { return Ok(()) };
        let menu = SplitMenu::of(self.oracle, &baseline, &self.asked);
        self.aim_at_budget(&menu, budget, allowance)
    }

    /// The estimated penalty of meeting a target by splits. It is infinite if they can't meet it.
    fn penalty_of_splits(&self, baseline: &Baseline, target: usize, allowance: Cost) -> f64 {
        let menu = SplitMenu::of(self.oracle, baseline, &self.asked);
        let selection = menu.select(target, Sliding::Assumed, allowance);
        selection.map_or(f64::INFINITY, |selection| selection.penalty)
    }

    /// Phase 2, and the second half of phase 3. Measures the splits that the estimates favour.
    fn try_splits(&mut self, baseline: &Baseline, allowance: Cost) -> Checked<()> {
        if self.is_done() || !self.asked.allows(Move::Split) {
            return Ok(());
        }
        let menu = SplitMenu::of(self.oracle, baseline, &self.asked);
        let Some(budget) = self.asked.budget else {
            return self.aim_lowest(&menu, allowance);
        };
        self.aim_at_budget(&menu, budget, allowance.with_unlimited_time())?;
        // If that missed, try all that a search without a budget would, and then slower splits.
        self.aim_lowest(&menu, allowance)?;
        self.aim_lowest(&menu, allowance.with_unlimited_time())
    }

    /// Phase 3. Measures each eviction alone, and then with splits.
    fn try_each_eviction(&mut self, baseline: &Baseline, allowance: Cost) -> Checked<()> {
        if self.is_done() {
            return Ok(());
        }
        let arena = self.best.arena;
        let for_evictions =
            if self.asked.budget.is_some() { allowance.with_unlimited_time() } else { allowance };
        let mut evictions =
            evict::of_large_values(self.oracle, baseline, &self.asked, arena, for_evictions)?;
        evictions.extend(evict::by_checkpoints(
            baseline,
            &self.asked,
            arena,
            FRACTIONS_OF_ARENA,
            for_evictions,
        ));

        for eviction in evictions {
            if self.is_done() {
                break;
            }
            let candidate = eviction.apply(self.oracle, baseline)?;
            let measured = self.measure(&candidate)?;
            let evicted = Baseline::of(self.oracle, &measured, candidate.notes)?;
            let left = allowance - eviction.measured_cost(baseline, &evicted);
            self.try_splits(&evicted, left)?;
        }
        Ok(())
    }

    /// Takes the budget as the target, and after each miss a lower one.
    fn aim_at_budget(
        &mut self,
        menu: &SplitMenu<'_>,
        budget: usize,
        allowance: Cost,
    ) -> Checked<()> {
        let best_before = self.best.clone();
        let mut tried = Vec::new();
        let mut target = budget;
        for _ in 0..self.asked.options.trials {
            let Some(selection) = menu.select(target, Sliding::Assumed, allowance) else { break };
            let arena =
                self.measure_splits(menu.baseline(), selection.splits, target, &mut tried)?;
            if self.is_done() {
                return Ok(());
            }
            // Go lower by as much as the estimate was off. The bounds ensure progress, without
            // leaping past a cheap set that would have done.
            let correction = (budget as f64 / arena as f64).clamp(0.85, 0.96);
            target = (target as f64 * correction) as usize;
        }
        // Misses are forgotten. A refusal reports the least arena that was reached, and a user who
        // then asks for that must get it. So it can't be one that only this budget leads to.
        self.best = best_before;
        Ok(())
    }

    /// Takes the lowest target that the estimates can meet, and a few just above it.
    fn aim_lowest(&mut self, menu: &SplitMenu<'_>, allowance: Cost) -> Checked<()> {
        if self.is_done() {
            return Ok(());
        }
        // Only packing shows whether results slide, so both guesses are tried.
        let guesses = [Sliding::Assumed, Sliding::Doubted];
        let lowest_targets = guesses.map(|sliding| menu.lowest_target(sliding, allowance));
        let mut aims = Vec::new();
        for factor in LOOSER_TARGETS {
            for (sliding, lowest) in guesses.into_iter().zip(lowest_targets) {
                aims.push((sliding, (lowest as f64 * factor) as usize));
            }
        }
        aims.truncate(self.asked.options.trials);

        let mut tried = Vec::new();
        for (sliding, target) in aims {
            // Estimates err on the high side too, so a target a little over the best may yet win.
            let is_promising = target < self.best.arena + self.best.arena / 4;
            if is_promising
                && !self.is_done()
                && let Some(selection) = menu.select(target, sliding, allowance)
                && !selection.splits.is_empty()
            {
                self.measure_splits(menu.baseline(), selection.splits, target, &mut tried)?;
            }
        }
        Ok(())
    }

    /// The least arena that these splits give. A set that is among those `tried` is not measured
    /// again.
    fn measure_splits(
        &mut self,
        baseline: &Baseline,
        splits: Vec<Split>,
        target: usize,
        tried: &mut Vec<MeasuredSplits>,
    ) -> Checked<usize> {
        if let Some(earlier) = tried.iter().find(|earlier| earlier.splits == splits) {
            return Ok(earlier.arena);
        }
        let mut arena = usize::MAX;
        for buffers in [Buffers::Shared, Buffers::Separate] {
            let candidate =
                split::apply(self.oracle, baseline, &self.asked, &splits, target, buffers)?;
            let program = self.measure(&candidate)?.program;
            arena = arena.min(program.arena_bytes());

            // Separate buffers pack closer, but have no fewer bytes alive. So they can win only if
            // the live bytes are clearly below the best arena.
            let may_pack_closer =
                program.peak().is_some_and(|peak| peak.bytes + peak.bytes / 50 < self.best.arena);
            if self.is_done() || !may_pack_closer {
                break;
            }
        }
        tried.push(MeasuredSplits { splits, arena });
        Ok(arena)
    }

    /// Measures a candidate, and keeps it if it meets the budget or is clearly the best so far.
    fn measure(&mut self, candidate: &Fitted) -> Checked<Measured> {
        self.measured_count += 1;
        (self.asked.progress)(&format!(
            "fitting: measuring candidate {}; the least arena so far is {}",
            self.measured_count,
            Size(self.best.arena)
        ));
        let measured = (self.asked.measure)(&candidate.graph)?;

        let arena = measured.program.arena_bytes();
        let is_best_unedited = self.best.candidate.notes.is_empty();
        let margin = if is_best_unedited { WORTH_EDITING } else { WORTH_CHANGING };
        let is_clearly_better = (arena as f64) < self.best.arena as f64 * (1.0 - margin);
        if is_clearly_better || self.meets_budget(arena) {
            self.best = BestCandidate { candidate: candidate.clone(), arena };
        }
        Ok(measured)
    }
}
