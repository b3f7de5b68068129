//! The quick heuristics: take the items in some order, and put each as low as it goes.

use std::cmp::Reverse;
use std::ops::Range;

use crate::problem::{Item, Part, Placement};
use crate::spans::Spans;

/// Sort keys, of which the greatest goes first.
const ORDERS: [fn(&Item) -> (u128, usize); 5] = [
    |item| (item.extent as u128, item.lifetime.len()),
    // Among like sizes, the last to die: a result then lies just under the operand that it replaces row by row.
    |item| (item.extent.ilog2().into(), item.lifetime.end),
    |item| (item.area(), item.extent),
    |item| (item.extent.ilog2().into(), usize::MAX - item.lifetime.start),
    |item| (item.lifetime.len() as u128, item.extent),
];

/// No further order is tried once this many probes are spent, so that a huge problem gets only one.
const PROBES_FOR_ALL_ORDERS: usize = 5_000_000;

/// An item that finds no gap in this many probes a member goes on top, which keeps the whole near-linear.
const PROBES_FOR_A_MEMBER: usize = 2_000;

/// The indices of the items in each of the orders that are worth a try.
pub(crate) fn orders(part: &Part) -> impl Iterator<Item = Vec<usize>> {
    ORDERS.iter().map(|key| {
        let mut order: Vec<usize> = (0..part.items.len()).collect();
        order.sort_by_cached_key(|&index| Reverse(key(&part.items[index])));
        order
    })
}

/// The lowest placement that any order gives, or the first that is no higher than `goal`.
pub(crate) fn best_of_orders(part: &Part, goal: usize) -> Placement {
    let mut best = Placement { offsets: Vec::new(), height: usize::MAX };
    let mut probes = 0;
    for order in orders(part) {
        let mut occupancy = Occupancy::new(part.sections);
        let mut offsets = vec![0; order.len()];
        for index in order {
            offsets[index] = occupancy.lowest_fit(&part.items[index], &mut probes);
            occupancy.insert(&part.items[index], offsets[index]);
        }
        let placement = Placement::new(part, offsets);
        if placement.height < best.height {
            best = placement;
        }
        if best.height <= goal || probes > PROBES_FOR_ALL_ORDERS {
            break;
        }
    }
    best
}

/// Which bytes are taken when: a segment tree over the sections, with the root at 1.
struct Occupancy(Vec<Node>);

#[derive(Clone, Default)]
struct Node {
    /// Bytes of the members whose lifetimes cover this node but not its parent.
    throughout: Spans,
    /// Those, and the same of every node below.
    sometime: Spans,
}

impl Occupancy {
    fn new(sections: usize) -> Occupancy {
        Occupancy(vec![Node::default(); 2 * sections.next_power_of_two()])
    }

    fn leaves(&self, lifetime: &Range<usize>) -> Range<usize> {
        self.0.len() / 2 + lifetime.start..self.0.len() / 2 + lifetime.end
    }

    fn insert(&mut self, item: &Item, offset: usize) {
        for member in &item.members {
            let bytes = offset + member.bytes.start..offset + member.bytes.end;
            for_each_cover(self.leaves(&member.lifetime), |mut node| {
                self.0[node].throughout.insert(&bytes);
                while node > 0 && self.0[node].sometime.insert(&bytes) {
                    node /= 2;
                }
            });
        }
    }

    /// For each member of `item`, the sets of bytes that it must stay out of.
    fn obstacles<'a>(&'a self, item: &'a Item) -> Vec<(&'a Range<usize>, &'a [Range<usize>])> {
        let mut obstacles = Vec::with_capacity(32);
        for member in &item.members {
            let mut add = |spans: &'a Spans| {
                if !spans.ranges().is_empty() {
                    obstacles.push((&member.bytes, spans.ranges()));
                }
            };
            let leaves = self.leaves(&member.lifetime);
            for_each_cover(leaves.clone(), |node| add(&self.0[node].sometime));
            let (mut first, mut last) = (leaves.start / 2, (leaves.end - 1) / 2);
            while first > 0 {
                add(&self.0[first].throughout);
                if last != first {
                    add(&self.0[last].throughout);
                }
                (first, last) = (first / 2, last / 2);
            }
        }
        obstacles
    }

    fn lowest_fit(&self, item: &Item, probes: &mut usize) -> usize {
        let mut obstacles = self.obstacles(item);
        let last_probe = *probes + PROBES_FOR_A_MEMBER * item.members.len();
        let mut offset = 0;
        while *probes < last_probe {
            let before = offset;
            for (bytes, taken) in &mut obstacles {
                *probes += 1;
                while let [span, rest @ ..] = *taken
                    && span.start < offset + bytes.end
                {
                    *taken = rest;
                    if span.end > offset + bytes.start {
                        offset = item.align_up(span.end - bytes.start);
                    }
                    *probes += 1;
                    if *probes >= last_probe {
                        break;
                    }
                }
            }
            if offset == before && *probes < last_probe {
                return offset;
            }
        }
        let tops = obstacles.iter().filter_map(|(bytes, taken)| Some(taken.last()?.end.saturating_sub(bytes.start)));
        item.align_up(tops.fold(offset, usize::max))
    }
}

/// Visits the fewest nodes that cover exactly `leaves`.
fn for_each_cover(mut leaves: Range<usize>, mut visit: impl FnMut(usize)) {
    while !leaves.is_empty() {
        if leaves.start % 2 == 1 {
            visit(leaves.start);
        }
        if leaves.end % 2 == 1 {
            visit(leaves.end - 1);
        }
        leaves = leaves.start.div_ceil(2)..leaves.end / 2;
    }
}
