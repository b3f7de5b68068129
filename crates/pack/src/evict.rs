//! Local search over offsets: an item that has no place takes the cheapest, and evicts whatever is
//! there.
//!
//! An item's price rises each time that it moves, so the awkward ones come to stay put while the
//! rest make way. Unlike first fit, this can leave a gap under an item for another to use, which
//! groups that interlock need.
//!
//! Offsets are multiples of a **pitch** that most sizes share, so that the odd sizes leave no
//! slivers between the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use fastrand::Rng;

use crate::conflicts::{Conflict, Conflicts};
use crate::fuel::Fuel;
use crate::item::{Item, ItemId, ItemMap};
use crate::solution::{SearchVerdict, Solution};
use crate::subproblem::{Subproblem, gcd};

/// An offset, in pitches.
type Slot = i32;

/// Bounds every slot and every distance between two.
const MAX_SLOTS: usize = 1 << 28;

/// The slot of an item that has no place. It is too far below zero to be in the way of any other.
const NOWHERE: Slot = -(1 << 30);

/// The pitch may waste one part in this many of the memory.
const WASTE_RATIO: u128 = 100;

/// How many of the commonest units of size are considered for the pitch.
const COMMON_UNITS: usize = 12;

/// The greatest price that an item starts at.
const MAX_BASE_PRICE: f64 = 1e6;

/// An item overlaps `other` if its slot, less that of `other`, is in `distances`.
struct SlotConflict {
    other: ItemId,
    distances: Range<Slot>,
}

impl SlotConflict {
    fn new(conflict: &Conflict, pitch: usize) -> Self {
        let first_above = |bytes: isize| bytes.div_euclid(pitch.cast_signed()) as Slot + 1;
        let distances = first_above(conflict.under)..first_above(conflict.over - 1);
        Self { other: conflict.other, distances }
    }
}

/// An item that has no place. The dearest is placed first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Unplaced {
    price: i64,
    item: ItemId,
}

/// How the price of a place for some item changes on reaching a slot.
#[derive(Clone, Copy)]
struct PriceStep {
    slot: Slot,
    change: i64,
}

/// What a run of slots is judged by. The least is the best, and the fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct RunScore {
    /// The sum of the prices of the items that would be evicted.
    price: i64,
    /// A short run is a snug fit.
    length: Slot,
    random: u32,
}

/// Items that don't overlap, some of which may have no place. Each run goes on from where the last
/// one stopped.
pub(crate) struct EvictionSearch {
    pitch: usize,
    conflicts: ItemMap<Vec<SlotConflict>>,
    slots: ItemMap<Slot>,
    /// What it costs to evict each item at the start of a run.
    base_prices: ItemMap<i64>,
    /// Scratch for `cheapest_slot`: the steps of the price, as a list and as a table by slot.
    price_steps: Vec<PriceStep>,
    change_at: Vec<i64>,
}

impl EvictionSearch {
    /// Starts from a solution. There is no search if no pitch suits every alignment.
    pub(crate) fn new(
        problem: &Subproblem,
        conflicts: &Conflicts,
        start: &Solution,
    ) -> Option<Self> {
        let pitch = choose_pitch(problem).filter(|pitch| start.height / pitch < MAX_SLOTS)?;
        let in_slots =
            |item: ItemId| conflicts[item].iter().map(|it| SlotConflict::new(it, pitch)).collect();
        let slot = |offset: &usize| {
            if offset.is_multiple_of(pitch) { (offset / pitch) as Slot } else { NOWHERE }
        };

        // Size makes an item harder to place again than lifetime does.
        let bulk = |item: &Item| (item.area() as f64).sqrt() * item.extent as f64;
        let scale = MAX_BASE_PRICE / problem.items.iter().map(bulk).fold(1.0, f64::max);
        Some(Self {
            pitch,
            conflicts: problem.items.keys().map(in_slots).collect(),
            slots: start.offsets.iter().map(slot).collect(),
            base_prices: problem.items.iter().map(|item| 1 + (bulk(item) * scale) as i64).collect(),
            price_steps: Vec::new(),
            change_at: Vec::new(),
        })
    }

    /// Looks for a solution no higher than `target`, which is at least the lower bound.
    pub(crate) fn run(
        &mut self,
        problem: &Subproblem,
        target: usize,
        rng: &mut Rng,
        fuel: &mut Fuel<'_>,
    ) -> SearchVerdict {
        let pitch = self.pitch;
        let slot_count = |item: ItemId| ((target - problem.items[item].extent) / pitch) as Slot + 1;
        let mut prices = self.base_prices.clone();

        // What sticks out above the target loses its place.
        let mut unplaced = BinaryHeap::new();
        for (item, slot) in self.slots.iter_mut_enumerated() {
            if !(0..slot_count(item)).contains(slot) {
                *slot = NOWHERE;
                unplaced.push(Unplaced { price: prices[item], item });
            }
        }

        while let Some(Unplaced { item, .. }) = unplaced.pop() {
            if fuel.is_spent() {
                return SearchVerdict::Unknown;
            }
            self.list_price_steps(item, slot_count(item), &prices, fuel);
            let slot = self.cheapest_slot(slot_count(item), rng);
            self.slots[item] = slot;
            // The rise is random, so that two items don't evict each other in step for ever.
            let base_price = self.base_prices[item];
            prices[item] += base_price / 2 + rng.i64(1..=base_price);

            for &SlotConflict { other, ref distances } in &self.conflicts[item] {
                if distances.contains(&(slot - self.slots[other])) {
                    self.slots[other] = NOWHERE;
                    unplaced.push(Unplaced { price: prices[other], item: other });
                }
            }
        }
        SearchVerdict::Fits(self.slots.iter().map(|&slot| slot as usize * pitch).collect())
    }

    /// One end of the best run of slots at one price, among the first `count`.
    fn cheapest_slot(&self, count: Slot, rng: &mut Rng) -> Slot {
        let mut best_score = RunScore { price: i64::MAX, length: 0, random: 0 };
        let mut best_run = 0..count;
        let mut price = 0;
        let mut start = 0;
        let last_step = PriceStep { slot: count, change: 0 };
        for step in self.price_steps.iter().chain([&last_step]) {
            if start < step.slot && price <= best_score.price {
                let score = RunScore { price, length: step.slot - start, random: rng.u32(..) };
                if score < best_score {
                    best_score = score;
                    best_run = start..step.slot;
                }
            }
            price += step.change;
            start = step.slot;
        }
        // At either end the item touches a neighbour, and leaves one gap instead of two.
        if rng.bool() { best_run.start } else { best_run.end - 1 }
    }

    /// Fills `price_steps` for an item, in the order of their slots.
    fn list_price_steps(
        &mut self,
        item: ItemId,
        count: Slot,
        prices: &ItemMap<i64>,
        fuel: &mut Fuel<'_>,
    ) {
        let conflicts = &self.conflicts[item];
        let blocked_slots = |conflict: &SlotConflict| {
            let slot = |distance: Slot| (self.slots[conflict.other] + distance).max(0).min(count);
            slot(conflict.distances.start)..slot(conflict.distances.end)
        };
        self.price_steps.clear();

        // Where the slots are few, a table of them all is quicker than sorting.
        if (count as usize) < 16 * conflicts.len() {
            self.change_at.clear();
            self.change_at.resize(count as usize + 1, 0);
            for conflict in conflicts {
                let blocked = blocked_slots(conflict);
                let price = prices[conflict.other];
                self.change_at[blocked.start as usize] += price;
                self.change_at[blocked.end as usize] -= price;
            }
            // Whether a slot has a change is unpredictable. So each is written out, and the next
            // one is written over it if it has none.
            self.price_steps.resize(self.change_at.len(), PriceStep { slot: 0, change: 0 });
            let mut step_count = 0;
            for (slot, &change) in (0..).zip(&self.change_at) {
                self.price_steps[step_count] = PriceStep { slot, change };
                step_count += usize::from(change != 0);
            }
            self.price_steps.truncate(step_count);
            fuel.spend(5 + conflicts.len() / 4 + count as usize / 24);
        } else {
            for conflict in conflicts {
                let blocked = blocked_slots(conflict);
                if !blocked.is_empty() {
                    let price = prices[conflict.other];
                    self.price_steps.push(PriceStep { slot: blocked.start, change: price });
                    self.price_steps.push(PriceStep { slot: blocked.end, change: -price });
                }
            }
            self.price_steps.sort_unstable_by_key(|step| step.slot);
            fuel.spend(5 + conflicts.len() / 4 + self.price_steps.len() / 2);
        }
    }
}

/// The greatest number that divides all the edges of some items, and how much those items count.
struct CommonDivisor {
    bytes: usize,
    /// The sum of their lifetimes.
    sections: u128,
}

/// The greatest multiple of every alignment that nearly all items are made of.
fn choose_pitch(problem: &Subproblem) -> Option<usize> {
    let units = size_units(problem);
    // An item that the pitch doesn't divide wastes up to one pitch, for as long as it lives.
    let wastes_little = |pitch: usize| {
        let misfits = units.iter().filter(|unit| !unit.bytes.is_multiple_of(pitch));
        let waste = misfits.map(|unit| unit.sections).sum::<u128>() * pitch as u128;
        WASTE_RATIO * waste <= problem.sections as u128 * problem.lower_bound as u128
    };

    let alignment = problem.items.iter().map(|item| item.alignment).max()?;
    let commonest = &units[..units.len().min(COMMON_UNITS)];
    let mut pitch = alignment;
    for first in commonest {
        for second in commonest {
            let common = gcd(first.bytes, second.bytes);
            if common > pitch && common.is_multiple_of(alignment) && wastes_little(common) {
                pitch = common;
            }
        }
    }
    problem.items.iter().all(|item| pitch.is_multiple_of(item.alignment)).then_some(pitch)
}

/// The units of the items, the commonest first.
fn size_units(problem: &Subproblem) -> Vec<CommonDivisor> {
    let mut sections_by_unit = BTreeMap::new();
    for item in &problem.items {
        let edges = item.members.iter().flat_map(|member| [member.bytes.start, member.bytes.end]);
        *sections_by_unit.entry(edges.fold(0, gcd)).or_insert(0) += item.lifetime.len() as u128;
    }
    let mut units: Vec<CommonDivisor> = sections_by_unit
        .into_iter()
        .map(|(bytes, sections)| CommonDivisor { bytes, sections })
        .collect();
    units.sort_by_key(|unit| Reverse(unit.sections));
    units
}
