//! Local search over the order of first fit: the squeaky wheel gets the grease.
//!
//! Each item has a rank, and goes as low as the items of lower rank allow. One that ends above the
//! target is given a lower rank. Only what that disturbs is placed again, so a step costs the same
//! in a problem of any length, and the big items settle before any work goes into the small ones.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fastrand::Rng;

use crate::budget::{Budget, Outcome};
use crate::conflicts::Conflicts;
use crate::problem::Part;

/// Ties are broken by the item's index, so that no two ranks are equal.
type Rank = (i64, usize);

/// The distance between ranks at the start, which leaves room for promotions between them.
const RANK_SPACING: i64 = 1 << 24;

/// One promotion in this many passes any number of rivals instead of one, which breaks cycles.
const LEAP_ODDS: usize = 20;

#[derive(Clone)]
struct Slot {
    rank: Rank,
    offset: usize,
    /// The offset has to be worked out again.
    is_stale: bool,
}

/// An order of the items and the offsets that it gives. Each search goes on from the last that
/// succeeded.
pub(crate) struct Ranking(Vec<Slot>);

impl Ranking {
    pub(crate) fn new(order: &[usize]) -> Ranking {
        let mut slots = vec![Slot { rank: (0, 0), offset: 0, is_stale: true }; order.len()];
        for (&item, position) in order.iter().zip(0..) {
            slots[item].rank = (position * RANK_SPACING, item);
        }
        Ranking(slots)
    }

    /// Looks for a placement no higher than `target`.
    pub(crate) fn search(
        &mut self,
        part: &Part,
        conflicts: &Conflicts,
        target: usize,
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Outcome {
        let mut slots = self.0.clone();
        budget.spend(2 * slots.len());
        for (slot, item) in slots.iter_mut().zip(&part.items) {
            slot.is_stale |= slot.offset + item.extent > target;
        }
        let stale =
            slots.iter().filter(|slot| slot.is_stale).map(|slot| Reverse(slot.rank)).collect();
        let mut wheel = Wheel { part, conflicts, slots, stale, forbidden: Vec::new() };
        while let Some(Reverse((_, item))) = wheel.stale.pop() {
            let before = (wheel.slots[item].rank, wheel.slots[item].offset);
            let offset = loop {
                if budget.is_spent() {
                    return Outcome::Unknown;
                }
                let offset = wheel.lowest_fit(item, budget);
                if offset + part.items[item].extent <= target {
                    break offset;
                }
                wheel.promote(item, rng, budget);
            };
            let slot = &mut wheel.slots[item];
            (slot.offset, slot.is_stale) = (offset, false);
            if (slot.rank, offset) != before {
                wheel.disturb(item, budget);
            }
        }
        self.0 = wheel.slots;
        Outcome::Fits(self.0.iter().map(|slot| slot.offset).collect())
    }
}

struct Wheel<'a> {
    part: &'a Part,
    conflicts: &'a Conflicts,
    slots: Vec<Slot>,
    stale: BinaryHeap<Reverse<Rank>>,
    /// Scratch for `lowest_fit`.
    forbidden: Vec<Range<usize>>,
}

impl Wheel<'_> {
    fn lowest_fit(&mut self, item: usize, budget: &mut Budget) -> usize {
        let rank = self.slots[item].rank;
        self.forbidden.clear();
        for conflict in &self.conflicts[item] {
            let other = &self.slots[conflict.other];
            if other.rank < rank {
                self.forbidden.push(conflict.forbidden(other.offset));
            }
        }
        budget.spend(16 + self.conflicts[item].len() / 4 + 2 * self.forbidden.len());
        self.forbidden.sort_unstable_by_key(|range| range.start);
        let item = &self.part.items[item];
        self.forbidden.iter().fold(0, |offset, range| {
            if range.contains(&offset) { item.align_up(range.end) } else { offset }
        })
    }

    /// Ranks `item` ahead of one of those that are in its way.
    fn promote(&mut self, item: usize, rng: &mut Rng, budget: &mut Budget) {
        budget.spend(self.conflicts[item].len() / 4);
        let rivals = self.conflicts[item].iter().map(|conflict| self.slots[conflict.other].rank);
        let ahead = rivals.filter(|&rank| rank < self.slots[item].rank);
        let passed = if rng.usize(..LEAP_ODDS) == 0 {
            rng.choice(ahead.collect::<Vec<_>>())
        } else {
            ahead.max()
        };
        if let Some((position, _)) = passed {
            self.slots[item].rank.0 = position - rng.i64(1..RANK_SPACING);
        }
    }

    /// Marks the items that were placed around `item` as stale.
    fn disturb(&mut self, item: usize, budget: &mut Budget) {
        let rank = self.slots[item].rank;
        budget.spend(self.conflicts[item].len() / 4);
        for conflict in &self.conflicts[item] {
            let other = &mut self.slots[conflict.other];
            if other.rank > rank && !other.is_stale {
                other.is_stale = true;
                self.stale.push(Reverse(other.rank));
            }
        }
    }
}
