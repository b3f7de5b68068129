//! Choosing the cheapest splits that keep every node within a target.
//!
//! The [`SplitMenu`] lists once, for a baseline, every split that could help. Choosing from it is
//! then a shortest path through the schedule. A node that is within the target can be passed for
//! nothing. A split that is within the target passes all of its nodes, for its penalty.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use tuck_config::options::Move;
use tuck_ir::{Value, ValueMap};
use tuck_ops::Oracle;

use super::offers::{Ends, LONG_STRETCH, Offer, OfferFinder, OfferedStart, SHORT_STRETCH};
use super::recipe::{Outlook, Split, SplitRecipe};
use crate::fit::baseline::Baseline;
use crate::fit::context::Context;
use crate::fit::cost::Cost;

/// A menu for low targets covers these multiples of its lowest, since measuring may move that.
const LOW_TARGETS: Range<f64> = 0.75..1.5;

/// A split whose results must slide packs well if it leaves this fraction of the target free.
const HEADROOM: f64 = 0.12;
/// For the least arena, that much room is worth this fraction of the time of a run.
const HEADROOM_WORTH: f64 = 0.02;

/// The splits of a baseline that would lower the live bytes at some node.
pub(in crate::fit) struct SplitMenu<'a> {
    context: &'a Context<'a>,
    pub(super) baseline: Rc<Baseline>,
    /// In the order of their last nodes.
    pub(super) offers: Vec<Offer>,
    /// The bytes that are alive at each node, if it runs as it is.
    pub(super) unsplit_bytes: ValueMap<usize>,
    /// What a set of splits may add to a run.
    allowance: Cost,
    /// The penalty of a split that leaves no headroom.
    crowding_penalty: f64,
    /// The lowest target for each outlook, once it has been asked for.
    pub(super) lowest_targets: [OnceCell<usize>; 3],
}

/// A set of splits that is expected to meet a target.
#[derive(Clone, PartialEq)]
pub(in crate::fit) struct SplitSelection {
    /// In schedule order. No two overlap.
    pub(in crate::fit) splits: Vec<Split>,
    pub(in crate::fit) target: usize,
    /// The most bytes that are expected to be alive.
    pub(in crate::fit) peak: usize,
    pub(in crate::fit) cost: Cost,
}

/// A way through the first so many nodes.
#[derive(Clone, Copy)]
struct Route<'a> {
    /// It is infinite if there is no way.
    penalty: f64,
    /// The split that ends the route. Without one, the route's last node runs as it is.
    last_split: Option<(&'a SplitRecipe, &'a OfferedStart)>,
    /// The way up to that split or node.
    earlier: RouteKind,
}

#[derive(Clone, Copy)]
enum RouteKind {
    /// The cheapest of those after which anything can follow.
    Joined,
    /// The cheapest of those whose last split has no room to join its result. Only views may follow,
    /// and then a split that reads the result in the same pieces.
    Loose,
}

/// The cheapest route of each kind through the same nodes.
#[derive(Clone, Copy)]
struct Routes<'a> {
    by_kind: [Route<'a>; 2],
    /// The recipe of the loose route's last split.
    loose_recipe: Option<&'a SplitRecipe>,
}

impl<'a> Routes<'a> {
    const NONE: Self = Self {
        by_kind: [Route { penalty: f64::INFINITY, last_split: None, earlier: RouteKind::Joined };
            2],
        loose_recipe: None,
    };

    fn get(&self, kind: RouteKind) -> Route<'a> {
        self.by_kind[kind as usize]
    }

    /// Takes a route if it is the cheapest of its kind so far, and says whether it is.
    fn offer(&mut self, kind: RouteKind, route: Route<'a>) -> bool {
        let is_cheapest = route.penalty < self.get(kind).penalty;
        if is_cheapest {
            self.by_kind[kind as usize] = route;
        }
        is_cheapest
    }
}

impl<'a> SplitMenu<'a> {
    /// The menu of all the splits that lower some node.
    pub(in crate::fit) fn for_all_targets(
        context: &'a Context<'a>,
        baseline: &Rc<Baseline>,
        allowance: Cost,
    ) -> Self {
        let Ends { narrow, wide } = Ends::of(baseline);
        let mut menu = Self::empty(context, baseline, allowance);
        menu.add_offers(&[narrow, wide].concat(), baseline.peak(), LONG_STRETCH);
        menu
    }

    /// The menu of just those splits that could help to go about as low as any can. The few with
    /// narrow ends show how low that is, and most of the others then need no estimate.
    pub(in crate::fit) fn for_low_targets(
        context: &'a Context<'a>,
        baseline: &Rc<Baseline>,
        allowance: Cost,
    ) -> Self {
        let Ends { mut narrow, mut wide } = Ends::of(baseline);
        let mut menu = Self::empty(context, baseline, allowance);
        menu.crowding_penalty = HEADROOM_WORTH * baseline.time();
        // A node that is within the target can run as it is, after a stretch that ends before it. So
        // an end is taken up only once the lowest target comes near it.
        let is_above = |floor: usize| move |last: &mut Value| bytes_at(baseline, *last) > floor;
        let first_ends: Vec<Value> = narrow.extract_if(.., is_above(baseline.peak() / 8)).collect();
        menu.add_offers(&first_ends, baseline.peak(), LONG_STRETCH);

        let mut floor = usize::MAX;
        loop {
            let lowest = menu.lowest_target(Outlook::Sliding) as f64;
            if floor as f64 <= lowest * LOW_TARGETS.start {
                return menu;
            }
            floor = (lowest * LOW_TARGETS.start * LOW_TARGETS.start) as usize;
            let ceiling = baseline.peak().min((lowest * LOW_TARGETS.end) as usize);
            menu.drop_offers_above(ceiling);
            for (ends, length) in [(&mut narrow, LONG_STRETCH), (&mut wide, SHORT_STRETCH)] {
                let lasts: Vec<Value> = ends.extract_if(.., is_above(floor)).collect();
                menu.add_offers(&lasts, ceiling, length);
            }
        }
    }

    fn drop_offers_above(&mut self, ceiling: usize) {
        for offer in &mut self.offers {
            offer.starts.retain(|start| start.peak(Outlook::CutAgain) <= ceiling);
        }
        self.offers.retain(|offer| !offer.starts.is_empty());
    }

    fn empty(context: &'a Context<'a>, baseline: &Rc<Baseline>, allowance: Cost) -> Self {
        let unsplit_bytes = baseline.graph().values().map(|it| unsplit_bytes(baseline, it));
        Self {
            context,
            baseline: baseline.clone(),
            offers: Vec::new(),
            unsplit_bytes: unsplit_bytes.collect(),
            allowance,
            crowding_penalty: 0.0,
            lowest_targets: Default::default(),
        }
    }

    fn add_offers(&mut self, lasts: &[Value], ceiling: usize, max_length: usize) {
        let Self { context, allowance, .. } = *self;
        if context.asked.allows(Move::Split) && !lasts.is_empty() {
            let baseline = &*self.baseline;
            let finder = OfferFinder { context, baseline, ceiling, allowance, max_length };
            let offers = finder.find(lasts);
            self.offers.extend(offers);
            self.offers.sort_by_key(|offer| offer.recipe.last);
            self.lowest_targets = Default::default();
        }
    }

    /// The menu's entry for a split that was selected from it.
    pub(super) fn offered(&self, split: &Split) -> Option<&OfferedStart> {
        let earlier = self.offers.partition_point(|offer| offer.recipe.last < split.recipe.last);
        let offer = self.offers[earlier..].iter().find(|offer| offer.recipe == split.recipe)?;
        offer.starts.iter().find(|start| start.first == split.first)
    }

    /// The most bytes that are now expected to be alive with these splits.
    pub(in crate::fit) fn peak_of(&self, splits: &[Split], outlook: Outlook) -> usize {
        let mut bytes = self.unsplit_bytes.clone();
        for split in splits {
            let peak = self.offered(split).map_or(usize::MAX, |start| start.peak(outlook));
            split.nodes().for_each(|value| bytes[value] = peak);
        }
        bytes.into_iter().max().unwrap_or(0)
    }

    /// The lowest target, to within a percent, that some set of splits is expected to meet.
    pub(in crate::fit) fn lowest_target(&self, outlook: Outlook) -> usize {
        *self.lowest_targets[outlook as usize].get_or_init(|| {
            let mut missed: usize = 0;
            let mut met = self.unsplit_bytes.iter().copied().max().unwrap_or(0);
            while met - missed > 1 + met / 100 {
                let middle = missed.midpoint(met);
                if self.select(middle, outlook).is_some() {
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
    pub(in crate::fit) fn select(&self, target: usize, outlook: Outlook) -> Option<SplitSelection> {
        let routes = self.cheapest_routes(target, outlook);
        let mut node_count = routes.len() - 1;
        let mut kind = RouteKind::Joined;
        if !routes[node_count].get(kind).penalty.is_finite() {
            return None;
        }

        // Follow the route back from the end of the schedule.
        let mut splits = Vec::new();
        let mut cost = Cost::default();
        let mut peak = 0;
        while node_count > 0 {
            let route = routes[node_count].get(kind);
            match route.last_split {
                Some((&recipe, start)) => {
                    splits.push(Split { first: start.first, recipe });
                    cost = cost + start.estimate.cost;
                    peak = peak.max(start.peak(outlook));
                    if matches!(kind, RouteKind::Joined) {
                        peak = peak.max(start.estimate.arena_if_joined);
                    }
                    node_count = start.first.index();
                }
                None => {
                    node_count -= 1;
                    peak = peak.max(self.unsplit_bytes[Value::at(node_count)]);
                }
            }
            kind = route.earlier;
        }
        splits.reverse();
        // An eviction may have overdrawn the allowance, but to split nothing is still free.
        let is_covered = splits.is_empty() || (self.allowance - cost).is_in_credit();
        is_covered.then_some(SplitSelection { splits, target, peak, cost })
    }

    /// What a split is charged for coming close to the target, where that is hard to pack. The splits
    /// that don't set the peak then keep below it, if they cheaply can.
    fn penalty_of_crowding(&self, start: &OfferedStart, target: usize) -> f64 {
        if start.peak(Outlook::Rigid) <= target {
            return 0.0;
        }
        let free = 1.0 - start.peak(Outlook::Sliding) as f64 / target.max(1) as f64;
        self.crowding_penalty * (1.0 - free / HEADROOM).clamp(0.0, 1.0)
    }

    /// For each number of nodes, from none to all, the cheapest ways through that many.
    fn cheapest_routes(&self, target: usize, outlook: Outlook) -> Vec<Routes<'_>> {
        use RouteKind::{Joined, Loose};
        self.context.oracle.poll();
        let baseline = &*self.baseline;
        let mut routes = vec![Routes::NONE];
        routes[0].offer(Joined, Route { penalty: 0.0, last_split: None, earlier: Joined });

        let mut offers = self.offers.iter().peekable();
        for value in baseline.graph().values() {
            let mut best = Routes::NONE;
            let previous = routes[value.index()];
            let unsplit = |kind| Route { last_split: None, earlier: kind, ..previous.get(kind) };
            if self.unsplit_bytes[value] <= target {
                best.offer(Joined, unsplit(Joined));
                if !baseline.does_work(value) && best.offer(Loose, unsplit(Loose)) {
                    best.loose_recipe = previous.loose_recipe;
                }
            }

            while let Some(Offer { recipe, starts }) = offers.next_if(|it| it.recipe.last == value)
            {
                for start in starts.iter().filter(|start| start.peak(outlook) <= target) {
                    let before = &routes[start.first.index()];
                    let reads_pieces = |loose: &SplitRecipe| {
                        loose.along == start.along && !baseline.outlives(loose.last, recipe.last)
                    };
                    let follows_loose = before.get(Loose).penalty < before.get(Joined).penalty
                        && before.loose_recipe.is_some_and(reads_pieces);
                    let earlier = if follows_loose { Loose } else { Joined };

                    let penalty = start.estimate.cost.penalty_after(before.get(earlier).penalty)
                        + self.penalty_of_crowding(start, target);
                    let route = Route { penalty, last_split: Some((recipe, start)), earlier };
                    if start.estimate.arena_if_joined <= target {
                        best.offer(Joined, route);
                    } else if best.offer(Loose, route) {
                        best.loose_recipe = Some(recipe);
                    }
                }
            }
            routes.push(best);
        }
        routes
    }
}

/// The bytes that are alive at a node which runs as it is.
fn unsplit_bytes(baseline: &Baseline, value: Value) -> usize {
    if baseline.does_work(value) {
        return baseline.live[value];
    }
    // What was measured at a node that does no work may belong to a neighbour, which a split would
    // shrink. The node itself needs only what is carried past it.
    baseline.live[value].min(baseline.carried_after(value))
}

/// The most bytes that may be alive at a node which runs as it is, if it can't write in place.
fn bytes_at(baseline: &Baseline, value: Value) -> usize {
    baseline.live[value].max(baseline.carried_before(value) + baseline.own_bytes(value))
}
