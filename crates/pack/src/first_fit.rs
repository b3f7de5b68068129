//! The quick heuristics: take the items in some order, and put each as low as it goes.

use std::cmp::Reverse;

use crate::item::{Item, ItemId, ItemMap};
use crate::occupancy::{Occupancy, Probes};
use crate::solution::Solution;
use crate::subproblem::Subproblem;

/// No further order is tried once this many probes are spent, so that a huge problem gets only one.
pub(crate) const PROBES_FOR_ALL_ORDERS: usize = 5_000_000;

/// An order may take this many probes, and `PROBES_FOR_A_MEMBER` more for each member that it has
/// reached. An item that finds no gap in time goes on top, which keeps the whole near-linear.
const PROBES_FOR_AN_ORDER: usize = 10_000_000;
const PROBES_FOR_A_MEMBER: usize = 500;

/// Which items go first.
#[derive(Clone, Copy)]
enum Heuristic {
    /// The largest, roughly, and then the earliest. Going through time within each class of sizes
    /// keeps a huge problem in the cache.
    LargeThenEarly,
    /// The largest, and then the longest.
    LargeThenLong,
    /// The largest, very roughly, and then the last to end. A result then lies just under the
    /// operand that it replaces row by row.
    LargeThenLate,
    /// The greatest in bytes times sections.
    GreatestArea,
    /// The longest, and then the largest.
    LongThenLarge,
}

/// The item with the greatest goes first. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Urgency {
    primary: u128,
    tie_break: usize,
}

impl Heuristic {
    /// In the order that they are tried.
    const ALL: [Self; 5] = [
        Self::LargeThenEarly,
        Self::LargeThenLong,
        Self::LargeThenLate,
        Self::GreatestArea,
        Self::LongThenLarge,
    ];

    fn urgency(self, item: &Item) -> Urgency {
        let Item { extent, lifetime, .. } = item;
        let (primary, tie_break) = match self {
            Self::LargeThenEarly => (size_class(*extent) as u128, usize::MAX - lifetime.start),
            Self::LargeThenLong => (*extent as u128, lifetime.len()),
            Self::LargeThenLate => (extent.ilog2().into(), lifetime.end),
            Self::GreatestArea => (item.area(), *extent),
            Self::LongThenLarge => (lifetime.len() as u128, *extent),
        };
        Urgency { primary, tie_break }
    }
}

/// `size` with all but its four leading bits cleared.
fn size_class(size: usize) -> usize {
    let dropped = size.ilog2().saturating_sub(3);
    size >> dropped << dropped
}

/// The items in each of the orders that are worth a try.
pub(crate) fn orders(problem: &Subproblem) -> impl Iterator<Item = Vec<ItemId>> {
    Heuristic::ALL.into_iter().map(|heuristic| {
        let mut order: Vec<ItemId> = problem.items.keys().collect();
        order.sort_by_cached_key(|&item| Reverse(heuristic.urgency(&problem.items[item])));
        order
    })
}

/// The lowest solution that any order gives, or the first that is no higher than `goal`.
pub(crate) fn best_of_orders(problem: &Subproblem, goal: usize, poll: &dyn Fn()) -> Solution {
    let mut best = Solution { offsets: ItemMap::new(), height: usize::MAX, is_usual: false };
    let mut probes = Probes::default();
    for (position, order) in orders(problem).enumerate() {
        let solution = first_fit(problem, &[], &order, &mut probes, poll);
        if solution.height < best.height {
            best = Solution { is_usual: position == 0, ..solution };
        }
        if best.height <= goal || probes.spent > PROBES_FOR_ALL_ORDERS {
            break;
        }
    }
    best
}

/// An item whose offset is given.
pub(crate) struct Pin {
    pub(crate) item: ItemId,
    pub(crate) offset: usize,
}

/// Places the items of `order`, which are all that have no pin.
pub(crate) fn first_fit(
    problem: &Subproblem,
    pins: &[Pin],
    order: &[ItemId],
    probes: &mut Probes,
    poll: &dyn Fn(),
) -> Solution {
    let mut occupancy = Occupancy::new(problem);
    let mut offsets = problem.table(0);
    for &Pin { item, offset } in pins {
        offsets[item] = offset;
        occupancy.insert(&problem.items[item], offset);
    }
    probes.limit = probes.spent + PROBES_FOR_AN_ORDER;
    for &id in order {
        poll();
        let item = &problem.items[id];
        probes.limit += PROBES_FOR_A_MEMBER * item.members.len();
        offsets[id] = occupancy.lowest_fit(item, probes);
        occupancy.insert(item, offsets[id]);
    }
    Solution::new(problem, offsets)
}
