//! The quick heuristics: take the items in some order, and put each as low as it goes.

use std::cmp::Reverse;
use std::ops::Range;

use crate::problem::{Item, Part, Placement};
use crate::spans::Spans;

/// The item with the greatest key goes first.
type SortKey = fn(&Item) -> (u128, usize);

const ORDERS: [SortKey; 5] = [
    // Going through time within each class of sizes keeps a huge problem in the cache.
    |item| (size_class(item.extent), usize::MAX - item.lifetime.start),
    |item| (item.extent as u128, item.lifetime.len()),
    // Among like sizes, the last to die: a result then lies just under the operand that it replaces
    // row by row.
    |item| (item.extent.ilog2().into(), item.lifetime.end),
    |item| (item.area(), item.extent),
    |item| (item.lifetime.len() as u128, item.extent),
];

/// No further order is tried once this many probes are spent, so that a huge problem gets only one.
const PROBES_FOR_ALL_ORDERS: usize = 5_000_000;

/// An order may take this many probes, and `PROBES_FOR_A_MEMBER` more for each member that it has
/// reached. An item that finds no gap in time goes on top, which keeps the whole near-linear.
const PROBES_FOR_AN_ORDER: usize = 10_000_000;
const PROBES_FOR_A_MEMBER: usize = 500;

/// `size` with all but its four leading bits cleared.
fn size_class(size: usize) -> u128 {
    let dropped = size.ilog2().saturating_sub(3);
    (size >> dropped << dropped) as u128
}

/// The indices of the items in each of the orders that are worth a try.
pub(crate) fn orders(part: &Part) -> impl Iterator<Item = Vec<usize>> {
    ORDERS.iter().map(|key| {
        let mut order: Vec<usize> = (0..part.items.len()).collect();
        order.sort_by_cached_key(|&index| Reverse(key(&part.items[index])));
        order
    })
}

/// The lowest placement that any order gives, or the first that is no higher than `goal`.
pub(crate) fn best_of_orders(part: &Part, goal: usize, poll: &dyn Fn()) -> Placement {
    let mut best = Placement { offsets: Vec::new(), height: usize::MAX };
    let mut probes = 0;
    for order in orders(part) {
        let mut occupancy = Occupancy::new(part);
        let mut last_probe = probes + PROBES_FOR_AN_ORDER;
        let mut offsets = vec![0; order.len()];
        for index in order {
            poll();
            let item = &part.items[index];
            last_probe += PROBES_FOR_A_MEMBER * item.members.len();
            offsets[index] = occupancy.lowest_fit(item, &mut probes, last_probe);
            occupancy.insert(item, offsets[index]);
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
struct Occupancy {
    nodes: Vec<Node>,
    /// The nodes before this are longer than any lifetime, and are left empty.
    first_used: usize,
}

#[derive(Clone, Default)]
struct Node {
    /// Bytes of the members whose lifetimes cover this node but not its parent.
    throughout: Spans,
    /// Those, and the same of every node below.
    sometime: Spans,
}

impl Occupancy {
    fn new(part: &Part) -> Occupancy {
        let leaves = part.sections.next_power_of_two();
        let longest = part.items.iter().map(|item| item.lifetime.len()).fold(1, usize::max);
        Occupancy {
            nodes: vec![Node::default(); 2 * leaves],
            first_used: leaves >> longest.ilog2(),
        }
    }

    fn leaves(&self, lifetime: &Range<usize>) -> Range<usize> {
        self.nodes.len() / 2 + lifetime.start..self.nodes.len() / 2 + lifetime.end
    }

    fn insert(&mut self, item: &Item, offset: usize) {
        for member in &item.members {
            let bytes = offset + member.bytes.start..offset + member.bytes.end;
            for_each_cover(self.leaves(&member.lifetime), |mut node| {
                self.nodes[node].throughout.insert(&bytes);
                while node >= self.first_used && self.nodes[node].sometime.insert(&bytes) {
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
            for_each_cover(leaves.clone(), |node| add(&self.nodes[node].sometime));
            let (mut first, mut last) = (leaves.start / 2, (leaves.end - 1) / 2);
            while first >= self.first_used {
                add(&self.nodes[first].throughout);
                if last != first {
                    add(&self.nodes[last].throughout);
                }
                (first, last) = (first / 2, last / 2);
            }
        }
        obstacles
    }

    /// The lowest free offset, or one above every obstacle once `probes` reaches `last_probe`.
    fn lowest_fit(&self, item: &Item, probes: &mut usize, last_probe: usize) -> usize {
        let mut obstacles = self.obstacles(item);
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
        let tops = obstacles
            .iter()
            .filter_map(|(bytes, taken)| Some(taken.last()?.end.saturating_sub(bytes.start)));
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
