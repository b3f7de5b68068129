//! Shares the effort for one part among the searches, and chooses the height that each aims for.

use fastrand::Rng;

use crate::budget::{Budget, Outcome};
use crate::conflicts::Conflicts;
use crate::evict::Tenancy;
use crate::problem::{Part, Placement};
use crate::reorder::Ranking;
use crate::skyline::Skyline;
use crate::{first_fit, separate};

/// A search that fails at `1 / 2^MOST_CAUTION` of the way to the goal starts afresh from another
/// order.
const MOST_CAUTION: u32 = 5;

/// The height at which a part is left alone.
#[derive(Clone, Copy)]
pub(crate) struct Goal {
    pub(crate) height: usize,
    /// Coming near is then worth little.
    pub(crate) is_capacity: bool,
}

/// All that is known about one part.
pub(crate) struct Portfolio<'a> {
    part: &'a Part,
    pub(crate) best: Placement,
    /// No placement is lower.
    pub(crate) bound: usize,
    /// Made at the first turn, which most parts never get.
    searches: Option<Searches<'a>>,
}

struct Searches<'a> {
    conflicts: Conflicts,
    orders: Vec<Vec<usize>>,
    players: Vec<Player<'a>>,
    rng: Rng,
}

enum Method<'a> {
    Evict(Tenancy),
    Reorder(Ranking),
    Separate,
    Skyline(Box<Skyline<'a>>),
}

/// One search and its record.
struct Player<'a> {
    method: Method<'a>,
    /// Its weight in the division of the effort.
    share: u64,
    /// It aims `1 / 2^caution` of the way from the best height to the goal.
    caution: u32,
    fresh_starts: usize,
    failures: u64,
    /// The effort of its failures, over its share.
    wasted: u64,
}

impl<'a> Portfolio<'a> {
    /// Runs the quick heuristics.
    pub(crate) fn new(part: &'a Part, goal: usize, poll: &dyn Fn()) -> Portfolio<'a> {
        Portfolio {
            part,
            best: first_fit::best_of_orders(part, goal, poll),
            bound: part.bound,
            searches: None,
        }
    }

    /// Gives one attempt to the search that has wasted the least. The goal is at least the bound
    /// and below the best.
    pub(crate) fn take_turn(&mut self, goal: Goal, budget: &mut Budget) {
        let part = self.part;
        self.searches = self.searches.take().or_else(|| Searches::new(part, &self.best, budget));
        let Some(Searches { conflicts, orders, players, rng }) = &mut self.searches else {
            // The part is too big to search, and lowering any other would gain nothing.
            return budget.spend(usize::MAX);
        };
        let Some(player) = players.iter_mut().min_by_key(|player| player.wasted) else { return };

        let all_the_way = goal.is_capacity && player.failures % 4 != 3;
        let stride =
            (self.best.height - goal.height) >> if all_the_way { 0 } else { player.caution };
        let target = self.best.height - stride.max(1);
        // Attempts grow without limit, so that a complete search finishes in the end.
        let one_pass = (conflicts.count() + 20 * part.items.len()) as u64;
        let mut steps = one_pass * player.share * (2 + player.failures / 2);
        if let Method::Evict(_) = player.method {
            // It loses nothing by a pause, so some effort is kept for a more modest aim.
            steps = steps.min(one_pass.max(budget.left() / 4));
        }
        let outcome = budget.lend(steps, |budget| {
            let outcome = match &mut player.method {
                Method::Evict(tenancy) => tenancy.search(part, target, rng, budget),
                Method::Reorder(ranking) => ranking.search(part, conflicts, target, rng, budget),
                Method::Separate => separate::search(
                    part,
                    conflicts,
                    &orders[player.fresh_starts % orders.len()],
                    target,
                    budget,
                ),
                Method::Skyline(skyline) => skyline.search(target, rng, budget),
            };
            budget.spend(part.items.len());
            // Success is free, so the search that suits the part keeps the turn.
            if !matches!(outcome, Outcome::Fits(_)) {
                player.wasted += (steps - budget.left()).div_ceil(player.share);
            }
            outcome
        });

        match outcome {
            Outcome::Fits(offsets) => self.best = Placement::new(part, offsets),
            Outcome::Refuted { bound } => self.bound = bound,
            Outcome::Unknown => {
                player.failures += 1;
                if !all_the_way {
                    player.back_off(orders);
                }
            }
        }
    }
}

impl<'a> Searches<'a> {
    fn new(part: &'a Part, best: &Placement, budget: &mut Budget) -> Option<Searches<'a>> {
        let conflicts = Conflicts::find(part, budget)?;
        let orders: Vec<_> = first_fit::orders(part).collect();
        let skyline =
            Skyline::new(part, &conflicts).map(|skyline| Method::Skyline(Box::new(skyline)));
        let evict = Tenancy::new(part, &conflicts, &best.offsets, best.height).map(Method::Evict);
        // Eviction is the best of the searches for groups, and the skyline for plain buffers.
        let evict_share = if skyline.is_some() { 2 } else { 6 };
        let methods = [
            (evict, evict_share),
            (Some(Method::Reorder(Ranking::new(&orders[0]))), 1),
            (Some(Method::Separate), 1),
        ];
        let players = methods.into_iter().chain([(skyline, 4)]).filter_map(|(method, share)| {
            let method = method?;
            let caution = method.least_caution().max(1);
            // With a first pass charged in advance, a search with a small share waits for its first
            // turn.
            Some(Player {
                method,
                share,
                caution,
                fresh_starts: 0,
                failures: 0,
                wasted: conflicts.count() as u64 / share,
            })
        });
        let players = players.collect();
        Some(Searches { conflicts, players, orders, rng: Rng::with_seed(0) })
    }
}

impl Method<'_> {
    /// Eviction takes small strides, since an aim that is far too low scatters what it has built.
    fn least_caution(&self) -> u32 {
        if let Method::Evict(_) = self { 2 } else { 0 }
    }
}

impl Player<'_> {
    /// Aims for less next time, or starts afresh if the aim was already modest.
    fn back_off(&mut self, orders: &[Vec<usize>]) {
        self.caution += 1;
        if self.caution > MOST_CAUTION {
            self.caution = self.method.least_caution();
            self.fresh_starts += 1;
            if let Method::Evict(_) = self.method {
                // Big groups are probably in each other's way, which the other searches are better
                // at.
                self.share = 1;
            }
            if let Method::Reorder(ranking) = &mut self.method {
                *ranking = Ranking::new(&orders[self.fresh_starts % orders.len()]);
            }
        }
    }
}
