//! Local search over the order of first fit, by squeaky wheel optimisation.
//!
//! Each item has a place in the order, and goes as low as the items before it allow. One that ends
//! above the target is moved forward. Only what that disturbs is placed again, so a step costs the
//! same in a problem of any length, and the big items settle before any work goes into the small.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use fastrand::Rng;

use crate::conflicts::Conflicts;
use crate::fuel::Fuel;
use crate::item::{ItemId, ItemMap};
use crate::solution::SearchVerdict;
use crate::subproblem::Subproblem;

/// The distance between positions at the start, which leaves room for promotions between them.
const SPACING: i64 = 1 << 24;

/// One promotion in this many passes any number of items instead of one, which breaks cycles.
const LEAP_ODDS: usize = 20;

/// An item's place in the order. No two are equal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct OrderKey {
    position: i64,
    item: ItemId,
}

#[derive(Clone)]
struct OrderEntry {
    turn: OrderKey,
    offset: usize,
    /// Whether the offset has to be worked out again.
    is_stale: bool,
}

/// An order of the items and the offsets that it gives. Each run goes on from the last one that
/// succeeded.
pub(crate) struct ReorderSearch {
    entries: ItemMap<OrderEntry>,
}

impl ReorderSearch {
    /// Starts from an order of all the items.
    pub(crate) fn new(order: &[ItemId]) -> Self {
        let entry = |(&item, index): (&ItemId, i64)| {
            let turn = OrderKey { position: index * SPACING, item };
            OrderEntry { turn, offset: 0, is_stale: true }
        };
        let mut entries: ItemMap<OrderEntry> = order.iter().zip(0..).map(entry).collect();
        entries.sort_unstable_by_key(|entry| entry.turn.item);
        Self { entries }
    }

    /// Looks for a solution no higher than `target`.
    pub(crate) fn run(
        &mut self,
        problem: &Subproblem,
        conflicts: &Conflicts,
        target: usize,
        rng: &mut Rng,
        fuel: &mut Fuel<'_>,
    ) -> SearchVerdict {
        let mut entries = self.entries.clone();
        fuel.spend(2 * entries.len());
        for (entry, item) in entries.iter_mut().zip(&problem.items) {
            entry.is_stale |= entry.offset + item.extent > target;
        }
        let stale = entries.iter().filter(|it| it.is_stale).map(|it| Reverse(it.turn)).collect();

        let mut repair = OrderRepair { problem, conflicts, entries, stale, forbidden: Vec::new() };
        if !repair.settle_all(target, rng, fuel) {
            return SearchVerdict::Unknown;
        }
        self.entries = repair.entries;
        SearchVerdict::Fits(self.entries.iter().map(|entry| entry.offset).collect())
    }
}

/// A copy of the order that is being made to fit.
struct OrderRepair<'a> {
    problem: &'a Subproblem,
    conflicts: &'a Conflicts,
    entries: ItemMap<OrderEntry>,
    /// The stale items, the first in the order on top.
    stale: BinaryHeap<Reverse<OrderKey>>,
    /// Scratch for `lowest_fit`.
    forbidden: Vec<Range<usize>>,
}

impl OrderRepair<'_> {
    /// Places stale items until there are none, and says whether the fuel lasted.
    fn settle_all(&mut self, target: usize, rng: &mut Rng, fuel: &mut Fuel<'_>) -> bool {
        while let Some(Reverse(OrderKey { item, .. })) = self.stale.pop() {
            let old_turn = self.entries[item].turn;
            let Some(offset) = self.promote_until_it_fits(item, target, rng, fuel) else {
                return false;
            };

            let entry = &mut self.entries[item];
            let has_changed = entry.turn != old_turn || entry.offset != offset;
            entry.offset = offset;
            entry.is_stale = false;
            if has_changed {
                self.mark_followers_stale(item, fuel);
            }
        }
        true
    }

    /// The offset at which an item ends no higher than the target, unless the fuel runs out.
    fn promote_until_it_fits(
        &mut self,
        item: ItemId,
        target: usize,
        rng: &mut Rng,
        fuel: &mut Fuel<'_>,
    ) -> Option<usize> {
        while !fuel.is_spent() {
            let offset = self.lowest_fit(item, fuel);
            if offset + self.problem.items[item].extent <= target {
                return Some(offset);
            }
            self.promote(item, rng, fuel);
        }
        None
    }

    /// The lowest offset at which an item overlaps none of those before it.
    fn lowest_fit(&mut self, item: ItemId, fuel: &mut Fuel<'_>) -> usize {
        let turn = self.entries[item].turn;
        self.forbidden.clear();
        for conflict in &self.conflicts[item] {
            let other = &self.entries[conflict.other];
            if other.turn < turn {
                self.forbidden.push(conflict.forbidden(other.offset));
            }
        }
        fuel.spend(16 + self.conflicts[item].len() / 4 + 2 * self.forbidden.len());

        self.forbidden.sort_unstable_by_key(|range| range.start);
        let item = &self.problem.items[item];
        let mut offset = 0;
        for range in &self.forbidden {
            if range.contains(&offset) {
                offset = item.align_up(range.end);
            }
        }
        offset
    }

    /// Moves an item ahead of one of those that are in its way.
    fn promote(&mut self, item: ItemId, rng: &mut Rng, fuel: &mut Fuel<'_>) {
        fuel.spend(self.conflicts[item].len() / 4);
        let own = self.entries[item].turn;
        let others = self.conflicts[item].iter().map(|conflict| self.entries[conflict.other].turn);
        let ahead = others.filter(|&turn| turn < own);
        let leaps = rng.usize(..LEAP_ODDS) == 0;
        let passed = if leaps { rng.choice(ahead.collect::<Vec<_>>()) } else { ahead.max() };
        if let Some(passed) = passed {
            self.entries[item].turn.position = passed.position - rng.i64(1..SPACING);
        }
    }

    /// Marks the items that must keep clear of this one as stale.
    fn mark_followers_stale(&mut self, item: ItemId, fuel: &mut Fuel<'_>) {
        fuel.spend(self.conflicts[item].len() / 4);
        let turn = self.entries[item].turn;
        for conflict in &self.conflicts[item] {
            let other = &mut self.entries[conflict.other];
            if other.turn > turn && !other.is_stale {
                other.is_stale = true;
                self.stale.push(Reverse(other.turn));
            }
        }
    }
}
