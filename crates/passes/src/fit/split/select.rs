//! Choosing the cheapest splits that keep every node within a target.
//!
//! The [`SplitMenu`] lists once, for a baseline, every split that could help. Choosing from it is
//! then a shortest path through the schedule. A node that is within the target can be passed for
//! nothing. A split that is within the target passes all of its nodes, for its penalty.

use tuck_config::options::Move;
use tuck_ir::Value;
use tuck_ops::{Along, Oracle};

use super::estimate::{AddedNode, Estimator, SplitEstimate};
use super::recipe::{Halo, Sliding, Split, SplitRecipe};
use crate::fit::baseline::Baseline;
use crate::fit::cost::Cost;
use crate::fit::problem::Fitting;

/// The most nodes of the arena in one stretch.
const MAX_LENGTH: usize = 192;
/// The most such nodes that are estimated for all recipes together. A large graph gets shorter
/// stretches.
const MAX_ESTIMATED: usize = 6_000_000;
/// Pieces are tried at a third of the peak, and at this many halvings of that.
const HALVINGS: u32 = 10;

/// The splits of a baseline that would lower the live bytes at some node.
pub(in crate::fit) struct SplitMenu<'a> {
    oracle: &'a dyn Oracle,
    baseline: &'a Baseline,
    /// In the order of their last nodes.
    offers: Vec<Offer>,
}

/// A recipe, and the places where a stretch of it could usefully start.
struct Offer {
    recipe: SplitRecipe,
    starts: Vec<OfferedStart>,
}

struct OfferedStart {
    first: Value,
    estimate: SplitEstimate,
}

/// A set of splits that is expected to meet a target.
pub(in crate::fit) struct SplitSelection {
    /// In schedule order. No two overlap.
    pub(in crate::fit) splits: Vec<Split>,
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

/// What a stretch may take before it is no longer worth extending.
#[derive(Clone, Copy)]
struct StretchLimits {
    length: usize,
    bytes: f64,
    flops: f64,
}

impl<'a> SplitMenu<'a> {
    pub(in crate::fit) fn of(
        oracle: &'a dyn Oracle,
        baseline: &'a Baseline,
        asked: &Fitting<'_>,
    ) -> Self {
        let peak = baseline.peak();
        // There are too many recipes to store, so they are made once to count and once to use.
        let recipes = || {
            baseline
                .graph()
                .values()
                .flat_map(|last| recipes_ending_at(baseline, asked, last, peak))
        };
        let limits = StretchLimits {
            length: (MAX_ESTIMATED / recipes().count().max(1)).min(MAX_LENGTH),
            bytes: peak as f64,
            flops: baseline.flops() * asked.options.extra_flops as f64 / 100.0,
        };

        let mut offers = Vec::new();
        if limits.length > 0 && asked.allows(Move::Split) {
            for recipe in recipes() {
                oracle.poll();
                let starts = useful_starts(baseline, asked, recipe, limits);
                if !starts.is_empty() {
                    offers.push(Offer { recipe, starts });
                }
            }
        }
        Self { oracle, baseline, offers }
    }

    pub(in crate::fit) fn baseline(&self) -> &'a Baseline {
        self.baseline
    }

    /// The lowest target, to within a percent, that some set of splits is expected to meet.
    pub(in crate::fit) fn lowest_target(&self, sliding: Sliding, allowance: Cost) -> usize {
        let mut missed: usize = 0;
        let mut met = self.baseline.peak();
        while met - missed > 1 + met / 100 {
            let middle = missed.midpoint(met);
            if self.select(middle, sliding, allowance).is_some() {
                met = middle;
            } else {
                missed = middle;
            }
        }
        met
    }

    /// The cheapest splits that are expected to keep every node within `target`, if there are some
    /// and the allowance covers them.
    pub(in crate::fit) fn select(
        &self,
        target: usize,
        sliding: Sliding,
        allowance: Cost,
    ) -> Option<SplitSelection> {
        let routes = self.cheapest_routes(target, sliding);
        let mut node_count = routes.len() - 1;
        let penalty = routes[node_count].penalty;
        if !penalty.is_finite() {
            return None;
        }

        // Follow the route back from the end of the schedule.
        let mut splits = Vec::new();
        let mut left = allowance;
        while node_count > 0 {
            match routes[node_count].last_split {
                Some((&recipe, start)) => {
                    splits.push(Split { first: start.first, recipe });
                    left = left - start.estimate.cost;
                    node_count = start.first.index();
                }
                None => node_count -= 1,
            }
        }
        splits.reverse();
        left.is_in_credit().then_some(SplitSelection { splits, penalty })
    }

    /// For each number of nodes, from none to all, the cheapest way through that many.
    fn cheapest_routes(&self, target: usize, sliding: Sliding) -> Vec<Route<'_>> {
        let mut routes = vec![Route { penalty: 0.0, last_split: None }];
        let mut offers = self.offers.iter().peekable();
        for value in self.baseline.graph().values() {
            self.oracle.poll();
            let penalty_before = |node: Value| routes[node.index()].penalty;
            let unsplit = if self.fits_unsplit(value, target) {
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

    fn fits_unsplit(&self, value: Value, target: usize) -> bool {
        let baseline = self.baseline;
        // What was measured at a node that does no work may belong to a neighbour, which a split
        // would shrink. The node itself needs only what is carried past it.
        baseline.live[value] <= target
            || (!baseline.plan.does_work(value) && baseline.carried_after(value) <= target)
    }
}

/// A recipe for each axis of a node, each size of piece, and each treatment of halos.
fn recipes_ending_at(
    baseline: &Baseline,
    asked: &Fitting<'_>,
    last: Value,
    peak: usize,
) -> Vec<SplitRecipe> {
    let mut recipes = Vec::new();
    // Fetching in pieces saves nothing unless they are read in the same turns.
    if baseline.is_fixed_weight(last) || baseline.is_fetch(last) {
        return recipes;
    }
    let halos: &[Halo] =
        if asked.allows(Move::Recompute) { &[Halo::Keep, Halo::Recompute] } else { &[Halo::Keep] };

    let meaning = baseline.meaning(last);
    for along in (0..meaning.result.rank()).map(Along::Axis).chain([Along::Sum]) {
        if meaning.index_map.divisible(along, &meaning.result).is_none() {
            continue;
        }
        let sizes = (0..=HALVINGS).map(|halvings| (peak / 3) >> halvings);
        for piece_bytes in sizes.filter(|&bytes| bytes > 0) {
            recipes.extend(halos.iter().map(|&halo| SplitRecipe {
                last,
                along,
                piece_bytes,
                halo,
            }));
        }
    }
    recipes
}

/// Extends a stretch backwards for as long as that could pay, and notes each start at which it is
/// expected to need less than its nodes do now.
fn useful_starts(
    baseline: &Baseline,
    asked: &Fitting<'_>,
    recipe: SplitRecipe,
    limits: StretchLimits,
) -> Vec<OfferedStart> {
    let mut estimator = Estimator::new(baseline, asked, recipe);
    let mut starts = Vec::new();
    let mut length = 0;
    let mut unsplit_peak = 0;
    for first in recipe.nodes_backwards() {
        let is_tiled = match estimator.extend(first) {
            AddedNode::Tiled(_) => true,
            // The last node sets the pace of the turns, so it must be cut.
            AddedNode::Whole if first != recipe.last => false,
            AddedNode::Whole | AddedNode::Impossible => break,
        };
        let estimate = estimator.estimate(first);
        length += usize::from(baseline.is_in_arena(first));
        if length > limits.length
            || estimator.inner_bytes() > limits.bytes
            || estimate.cost.flops > limits.flops
        {
            break;
        }

        unsplit_peak = unsplit_peak.max(baseline.live[first]);
        // Without a halo, the recipe that computes halos again is the same as that which keeps
        // them.
        let is_distinct = recipe.halo == Halo::Keep || estimator.has_halo();
        if is_tiled && is_distinct && estimate.peak(Sliding::Assumed) < unsplit_peak {
            starts.push(OfferedStart { first, estimate });
        }
    }
    starts
}
