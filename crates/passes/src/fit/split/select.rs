//! Choosing the cheapest splits that keep every node within a target.
//!
//! The [`SplitMenu`] lists once, for a baseline, every split that could help. Choosing from it is
//! then a shortest path through the schedule. A node that is within the target can be passed for
//! nothing. A split that is within the target passes all of its nodes, for its penalty.

use std::cell::OnceCell;

use tuck_config::options::Move;
use tuck_ir::Value;
use tuck_ops::Oracle;

use super::offers::{Offer, OfferedStart, find_offers};
use super::recipe::{Sliding, Split, SplitRecipe};
use crate::fit::baseline::Baseline;
use crate::fit::context::Context;
use crate::fit::cost::Cost;

/// The splits of a baseline that would lower the live bytes at some node.
pub(in crate::fit) struct SplitMenu<'a> {
    oracle: &'a dyn Oracle,
    baseline: &'a Baseline,
    /// In the order of their last nodes.
    offers: Vec<Offer>,
    /// What a set of splits may add to a run.
    allowance: Cost,
    /// The lowest target for each guess at sliding, once it has been asked for.
    lowest_targets: [OnceCell<usize>; 2],
}

/// A set of splits that is expected to meet a target.
#[derive(Clone, PartialEq)]
pub(in crate::fit) struct SplitSelection {
    /// In schedule order. No two overlap.
    pub(in crate::fit) splits: Vec<Split>,
    pub(in crate::fit) target: usize,
    /// The most bytes that are expected to be alive.
    pub(in crate::fit) peak: usize,
    pub(in crate::fit) penalty: f64,
}

/// The cheapest way through the first so many nodes.
#[derive(Clone, Copy)]
struct Route<'a> {
    /// It is infinite if there is no way.
    penalty: f64,
    /// The split that ends the route. Without one, the route's last node runs as it is.
    last_split: Option<(&'a SplitRecipe, &'a OfferedStart)>,
}

impl<'a> SplitMenu<'a> {
    pub(in crate::fit) fn of(
        context: &'a Context<'_>,
        baseline: &'a Baseline,
        allowance: Cost,
    ) -> Self {
        let mut offers = Vec::new();
        if context.asked.allows(Move::Split) {
            offers = find_offers(context, baseline, allowance);
        }
        let lowest_targets = Default::default();
        Self { oracle: &context.oracle, baseline, offers, allowance, lowest_targets }
    }

    /// The lowest target, to within a percent, that some set of splits is expected to meet.
    pub(in crate::fit) fn lowest_target(&self, sliding: Sliding) -> usize {
        *self.lowest_targets[sliding as usize].get_or_init(|| {
            let mut missed: usize = 0;
            let mut met = self.baseline.peak();
            while met - missed > 1 + met / 100 {
                let middle = missed.midpoint(met);
                if self.select(middle, sliding).is_some() {
                    met = middle;
                } else {
                    missed = middle;
                }
            }
            met
        })
    }

    /// The cheapest splits that are expected to keep every node within `target`, if there are some
    /// and the allowance covers them.
    pub(in crate::fit) fn select(&self, target: usize, sliding: Sliding) -> Option<SplitSelection> {
        let routes = self.cheapest_routes(target, sliding);
        let mut node_count = routes.len() - 1;
        let penalty = routes[node_count].penalty;
        if !penalty.is_finite() {
            return None;
        }

        // Follow the route back from the end of the schedule.
        let mut splits = Vec::new();
        let mut left = self.allowance;
        let mut peak = 0;
        while node_count > 0 {
            match routes[node_count].last_split {
                Some((&recipe, start)) => {
                    splits.push(Split { first: start.first, recipe });
                    left = left - start.estimate.cost;
                    peak = peak.max(start.estimate.peak(sliding));
                    node_count = start.first.index();
                }
                None => {
                    node_count -= 1;
                    peak = peak.max(self.unsplit_bytes(Value::at(node_count)));
                }
            }
        }
        splits.reverse();
        // An eviction may have overdrawn the allowance, but to split nothing is still free.
        let is_covered = splits.is_empty() || left.is_in_credit();
        is_covered.then_some(SplitSelection { splits, target, peak, penalty })
    }

    /// For each number of nodes, from none to all, the cheapest way through that many.
    fn cheapest_routes(&self, target: usize, sliding: Sliding) -> Vec<Route<'_>> {
        self.oracle.poll();
        let mut routes = vec![Route { penalty: 0.0, last_split: None }];
        let mut offers = self.offers.iter().peekable();
        for value in self.baseline.graph().values() {
            let penalty_before = |node: Value| routes[node.index()].penalty;
            let unsplit = if self.unsplit_bytes(value) <= target {
                penalty_before(value)
            } else {
                f64::INFINITY
            };
            let mut best = Route { penalty: unsplit, last_split: None };

            while let Some(offer) = offers.next_if(|offer| offer.recipe.last == value) {
                for start in
                    offer.starts.iter().filter(|start| start.estimate.peak(sliding) <= target)
                {
                    let penalty = start.estimate.cost.penalty_after(penalty_before(start.first));
                    if penalty < best.penalty {
                        best = Route { penalty, last_split: Some((&offer.recipe, start)) };
                    }
                }
            }
            routes.push(best);
        }
        routes
    }

    /// The bytes that are alive at a node which runs as it is.
    fn unsplit_bytes(&self, value: Value) -> usize {
        let baseline = self.baseline;
        if baseline.does_work(value) {
            return baseline.live[value];
        }
        // What was measured at a node that does no work may belong to a neighbour, which a split
        // would shrink. The node itself needs only what is carried past it.
        baseline.live[value].min(baseline.carried_after(value))
    }
}
