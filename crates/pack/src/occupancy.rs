//! Which bytes are taken when, for first fit.
//!
//! It is a segment tree over the sections, in an array: the root is node 1, and the children of
//! node `n` are `2n` and `2n + 1`. A lifetime is covered by a few nodes. What is alive during it
//! was entered at or below one of those nodes, or else at one of their ancestors.

use std::ops::Range;

use crate::item::Item;
use crate::range_set::RangeSet;
use crate::subproblem::Subproblem;

/// A count of the ranges of bytes that have been looked at.
#[derive(Default)]
pub(crate) struct Probes {
    pub(crate) spent: usize,
    /// When this is reached, the search for a gap gives up.
    pub(crate) limit: usize,
}

impl Probes {
    fn are_spent(&self) -> bool {
        self.spent >= self.limit
    }
}

pub(crate) struct Occupancy {
    nodes: Vec<TimeSpan>,
    /// The nodes before this one are longer than any lifetime, and are left empty.
    first_used: usize,
}

/// A node of the tree.
#[derive(Clone, Default)]
struct TimeSpan {
    /// The bytes of the members whose lifetimes cover this node but not its parent.
    throughout: RangeSet,
    /// Those, and the same of every node below.
    sometime: RangeSet,
}

/// Bytes that one member of an item must stay out of.
struct Obstacles<'a> {
    /// The member's own bytes, counted from the item's offset.
    member: &'a Range<usize>,
    /// The ranges that the search has not passed yet, lowest first.
    taken: &'a [Range<usize>],
}

impl Occupancy {
    pub(crate) fn new(problem: &Subproblem) -> Self {
        let leaves = problem.sections.next_power_of_two();
        let longest = problem.items.iter().map(|item| item.lifetime.len()).fold(1, usize::max);
        Self { nodes: vec![TimeSpan::default(); 2 * leaves], first_used: leaves >> longest.ilog2() }
    }

    pub(crate) fn insert(&mut self, item: &Item, offset: usize) {
        for member in &item.members {
            let bytes = offset + member.bytes.start..offset + member.bytes.end;
            for_each_covering_node(self.leaves(&member.lifetime), |mut node| {
                self.nodes[node].throughout.insert(&bytes);
                // If a node has these bytes already, so have all its ancestors.
                while node >= self.first_used && self.nodes[node].sometime.insert(&bytes) {
                    node /= 2;
                }
            });
        }
    }

    /// The lowest free offset for an item, or one above all its obstacles if the probes run out.
    pub(crate) fn lowest_fit(&self, item: &Item, probes: &mut Probes) -> usize {
        let mut all_obstacles = self.obstacles(item);
        let mut offset = 0;
        // Rising over one obstacle may run into another, so go round until the offset holds.
        while !probes.are_spent() {
            let before = offset;
            for obstacles in &mut all_obstacles {
                offset = obstacles.climb(item, offset, probes);
            }
            if offset == before && !probes.are_spent() {
                return offset;
            }
        }
        let tops = all_obstacles.iter().filter_map(Obstacles::offset_above_all);
        item.align_up(tops.fold(offset, usize::max))
    }

    fn obstacles<'a>(&'a self, item: &'a Item) -> Vec<Obstacles<'a>> {
        let mut obstacles = Vec::with_capacity(32);
        for member in &item.members {
            let mut add = |taken: &'a RangeSet| {
                if !taken.is_empty() {
                    obstacles.push(Obstacles { member: &member.bytes, taken: taken.ranges() });
                }
            };
            let leaves = self.leaves(&member.lifetime);
            for_each_covering_node(leaves.clone(), |node| add(&self.nodes[node].sometime));

            // Every ancestor of a covering node is an ancestor of the first leaf or of the last.
            let mut first = leaves.start / 2;
            let mut last = (leaves.end - 1) / 2;
            while first >= self.first_used {
                add(&self.nodes[first].throughout);
                if last != first {
                    add(&self.nodes[last].throughout);
                }
                first /= 2;
                last /= 2;
            }
        }
        obstacles
    }

    fn leaves(&self, lifetime: &Range<usize>) -> Range<usize> {
        let first_leaf = self.nodes.len() / 2;
        first_leaf + lifetime.start..first_leaf + lifetime.end
    }
}

impl Obstacles<'_> {
    /// The lowest offset from `offset` up at which the member is clear of these bytes. The offset
    /// never falls, so what it passes is dropped for good.
    #[inline]
    fn climb(&mut self, item: &Item, mut offset: usize, probes: &mut Probes) -> usize {
        probes.spent += 1;
        while let [lowest, higher @ ..] = self.taken
            && lowest.start < offset + self.member.end
        {
            self.taken = higher;
            if lowest.end > offset + self.member.start {
                offset = item.align_up(lowest.end - self.member.start);
            }
            probes.spent += 1;
            if probes.are_spent() {
                break;
            }
        }
        offset
    }

    fn offset_above_all(&self) -> Option<usize> {
        Some(self.taken.last()?.end.saturating_sub(self.member.start))
    }
}

/// Visits the fewest nodes that cover exactly `leaves`.
fn for_each_covering_node(leaves: Range<usize>, mut visit: impl FnMut(usize)) {
    let mut nodes = leaves;
    while !nodes.is_empty() {
        // A node at either end whose sibling lies outside can't be left to its parent.
        if nodes.start % 2 == 1 {
            visit(nodes.start);
        }
        if nodes.end % 2 == 1 {
            visit(nodes.end - 1);
        }
        nodes = nodes.start.div_ceil(2)..nodes.end / 2;
    }
}
