//! Shares the effort for one subproblem among the searches, and chooses the height that each aims
//! for.
//!
//! No search is best on every problem, and it can't be told in advance which one is. So they take
//! turns. Each turn asks one search for a solution some way below the best so far. A success costs
//! that search nothing, so it keeps the turn. A failure is held against it, and makes it aim for
//! less.

use fastrand::Rng;

use crate::conflicts::Conflicts;
use crate::evict::EvictionSearch;
use crate::fuel::Fuel;
use crate::item::ItemId;
use crate::reorder::ReorderSearch;
use crate::skyline::SkylineSearch;
use crate::solution::{SearchVerdict, Solution};
use crate::subproblem::Subproblem;
use crate::{first_fit, separate};

/// A search that fails at `1 / 2^MAX_CAUTION` of the way to the goal restarts from another order.
const MAX_CAUTION: u32 = 5;

/// The height at which a subproblem is left alone.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub(crate) height: usize,
    /// Whether it is the caller's capacity. Coming near is then worth little.
    is_capacity: bool,
}

impl Goal {
    pub(crate) fn new(lower_bound: usize, capacity: Option<usize>) -> Self {
        let height = lower_bound.max(capacity.unwrap_or(0));
        Self { height, is_capacity: capacity == Some(height) }
    }
}

/// All that is known about one subproblem.
pub(crate) struct Portfolio<'a> {
    problem: &'a Subproblem,
    pub(crate) best: Solution,
    /// No solution is lower.
    pub(crate) lower_bound: usize,
    /// Made at the first turn, which most subproblems never get.
    contest: Option<Contest<'a>>,
}

impl<'a> Portfolio<'a> {
    /// Runs the quick heuristics.
    pub(crate) fn new(problem: &'a Subproblem, goal: Goal, poll: &dyn Fn()) -> Self {
        let best = first_fit::best_of_orders(problem, goal.height, poll);
        Self { problem, best, lower_bound: problem.lower_bound, contest: None }
    }

    /// Gives one attempt to the search that has wasted the least. The goal must be at least the
    /// lower bound, and below the best height.
    pub(crate) fn take_turn(&mut self, goal: Goal, fuel: &mut Fuel<'_>) {
        if self.contest.is_none() {
            self.contest = Contest::new(self.problem, &self.best, fuel);
        }
        let Some(Contest { shared, contenders }) = &mut self.contest else {
            // This subproblem is too big to search, and lowering any other would gain nothing.
            fuel.spend_all();
            return;
        };
        let Some(contender) = contenders.iter_mut().min_by_key(|it| it.wasted) else { return };

        // Even with a capacity, every fourth attempt is modest, so that the answer improves if
        // nothing fits.
        let goes_all_the_way = goal.is_capacity && contender.failures % 4 != 3;
        let distance = self.best.height - goal.height;
        let stride = if goes_all_the_way { distance } else { distance >> contender.caution };
        let target = self.best.height - stride.max(1);

        match contender.attempt(shared, target, fuel) {
            SearchVerdict::Fits(offsets) => self.best = Solution::new(self.problem, offsets),
            SearchVerdict::Refuted { lower_bound } => self.lower_bound = lower_bound,
            SearchVerdict::Unknown => {
                contender.failures += 1;
                if !goes_all_the_way {
                    contender.back_off(shared);
                }
            }
        }
    }
}

/// The searches on one subproblem.
struct Contest<'a> {
    shared: SharedInputs<'a>,
    contenders: Vec<Contender<'a>>,
}

/// What all the searches on one subproblem work from.
struct SharedInputs<'a> {
    problem: &'a Subproblem,
    conflicts: Conflicts,
    /// The orders of first fit.
    orders: Vec<Vec<ItemId>>,
    rng: Rng,
}

impl<'a> Contest<'a> {
    /// There is none if the conflicts are too many to list.
    fn new(problem: &'a Subproblem, best: &Solution, fuel: &mut Fuel<'_>) -> Option<Self> {
        let conflicts = Conflicts::find(problem, fuel)?;
        let orders: Vec<_> = first_fit::orders(problem).collect();
        let skyline = SkylineSearch::new(problem, &conflicts);
        let eviction = EvictionSearch::new(problem, &conflicts, best);

        // Eviction is the best of the searches for groups, and the skyline for plain buffers.
        let mut contenders = Vec::new();
        let mut enter = |method, share| contenders.push(Contender::new(method, share, &conflicts));
        if let Some(eviction) = eviction {
            enter(SearchMethod::Evict(eviction), if skyline.is_some() { 2 } else { 6 });
        }
        enter(SearchMethod::Reorder(ReorderSearch::new(&orders[0])), 1);
        enter(SearchMethod::Separate, 1);
        if let Some(skyline) = skyline {
            enter(SearchMethod::Skyline(Box::new(skyline)), 4);
        }

        let shared = SharedInputs { problem, conflicts, orders, rng: Rng::with_seed(0) };
        Some(Self { shared, contenders })
    }
}

/// A search, with what it keeps from one attempt to the next.
enum SearchMethod<'a> {
    Evict(EvictionSearch),
    Reorder(ReorderSearch),
    Separate,
    Skyline(Box<SkylineSearch<'a>>),
}

impl SearchMethod<'_> {
    /// Eviction takes small strides, since an aim that is far too low scatters what it has built.
    fn least_caution(&self) -> u32 {
        if matches!(self, Self::Evict(_)) { 2 } else { 0 }
    }
}

/// One search and its record.
struct Contender<'a> {
    method: SearchMethod<'a>,
    /// Its weight in the division of the effort.
    share: u64,
    /// It aims `1 / 2^caution` of the way from the best height to the goal.
    caution: u32,
    restarts: usize,
    /// How often it has run out of fuel.
    failures: u64,
    /// The effort of the attempts that found no solution, divided by its share.
    wasted: u64,
}

impl<'a> Contender<'a> {
    fn new(method: SearchMethod<'a>, share: u64, conflicts: &Conflicts) -> Self {
        let caution = method.least_caution().max(1);
        // With a first pass charged in advance, a search with a small share waits for its first
        // turn.
        let wasted = conflicts.count() as u64 / share;
        Self { method, share, caution, restarts: 0, failures: 0, wasted }
    }

    /// Looks for a solution no higher than `target`, with a part of the fuel.
    fn attempt(
        &mut self,
        shared: &mut SharedInputs<'_>,
        target: usize,
        fuel: &mut Fuel<'_>,
    ) -> SearchVerdict {
        let allowance = self.allowance(shared, fuel);
        fuel.lend(allowance, |fuel| {
            let verdict = self.search(shared, target, fuel);
            // No attempt is free, or a run of easy ones would never end.
            fuel.spend(shared.problem.items.len());
            if !matches!(verdict, SearchVerdict::Fits(_)) {
                self.wasted += (allowance - fuel.left()).div_ceil(self.share);
            }
            verdict
        })
    }

    /// The fuel for the next attempt. It grows without limit, so that a complete search can finish.
    fn allowance(&self, shared: &SharedInputs<'_>, fuel: &Fuel<'_>) -> u64 {
        let one_pass = (shared.conflicts.count() + 20 * shared.problem.items.len()) as u64;
        let allowance = one_pass * self.share * (2 + self.failures / 2);
        match self.method {
            // Eviction loses nothing by a pause, so some fuel is kept for a more modest aim.
            SearchMethod::Evict(_) => allowance.min(one_pass.max(fuel.left() / 4)),
            _ => allowance,
        }
    }

    fn search(
        &mut self,
        shared: &mut SharedInputs<'_>,
        target: usize,
        fuel: &mut Fuel<'_>,
    ) -> SearchVerdict {
        let SharedInputs { problem, conflicts, orders, rng } = shared;
        match &mut self.method {
            SearchMethod::Evict(search) => search.run(problem, target, rng, fuel),
            SearchMethod::Reorder(search) => search.run(problem, conflicts, target, rng, fuel),
            SearchMethod::Separate => {
                let order = &orders[self.restarts % orders.len()];
                separate::search(problem, conflicts, order, target, fuel)
            }
            SearchMethod::Skyline(search) => search.run(target, rng, fuel),
        }
    }

    /// Aims for less next time, or restarts if the aim was already modest.
    fn back_off(&mut self, shared: &SharedInputs<'_>) {
        self.caution += 1;
        if self.caution <= MAX_CAUTION {
            return;
        }
        self.caution = self.method.least_caution();
        self.restarts += 1;
        match &mut self.method {
            // Big groups are probably in each other's way, which the other searches are better at.
            SearchMethod::Evict(_) => self.share = 1,
            SearchMethod::Reorder(search) => {
                *search = ReorderSearch::new(&shared.orders[self.restarts % shared.orders.len()]);
            }
            SearchMethod::Separate | SearchMethod::Skyline(_) => {}
        }
    }
}
