//! Moving items back to where first fit would put them, so that offsets don't differ without cause.
//!
//! A search that has to move one item leaves all the others wherever its random choices took them.
//! So two problems that differ in one item could get packings that have nothing in common.
//!
//! First fit in a fixed order has no such fault: an item's offset follows from the items that are
//! alive with it. So it is run again. Only the items that it can't keep under the height are
//! **pinned** where the search put them, and the rest are placed around those.

use crate::first_fit::{self, Pin};
use crate::item::ItemId;
use crate::occupancy::Probes;
use crate::solution::Solution;
use crate::subproblem::Subproblem;

/// A pin may push other items over the height, which are pinned in the next round.
const MAX_ROUNDS: usize = 5;

/// A solution no higher than `height`, which `found` is. It is `found` if first fit is far off.
pub(crate) fn settled(
    problem: &Subproblem,
    found: Solution,
    height: usize,
    poll: &dyn Fn(),
) -> Solution {
    if found.is_usual {
        return found;
    }
    let Some(mut order) = first_fit::orders(problem).next() else { return found };
    let mut pins = Vec::new();
    let mut probes = Probes::default();
    for _ in 0..MAX_ROUNDS {
        let attempt = first_fit::first_fit(problem, &pins, &order, &mut probes, poll);
        if attempt.height <= height {
            return attempt;
        }

        let top = |item: ItemId| attempt.offsets[item] + problem.items[item].extent;
        let too_high = order.extract_if(.., |&mut item| top(item) > height);
        pins.extend(too_high.map(|item| Pin { item, offset: found.offsets[item] }));
        if pins.len() > order.len() || probes.spent > first_fit::PROBES_FOR_ALL_ORDERS {
            break;
        }
    }
    found
}
