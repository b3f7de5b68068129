//! Local search over offsets: an item that has no place takes the cheapest, and evicts whatever is
//! there.
//!
//! An item's price rises each time that it moves, so the awkward ones come to stay put while the
//! rest make way. Unlike first fit, this can leave a gap under an item for another to use, which
//! groups that interlock need.
//!
//! Offsets are multiples of a *pitch* that most sizes share, so that the odd sizes leave no slivers
//! between the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::ops::Range;

use fastrand::Rng;

use crate::budget::{Budget, Outcome};
use crate::conflicts::{Conflict, Conflicts};
use crate::problem::{Item, Part, gcd};

/// An offset, in pitches.
type Slot = i32;

/// Bounds every slot and every distance between two.
const MOST_SLOTS: usize = 1 << 28;

/// The slot of an item that has no place. It is too far below zero to be in the way of any other.
const NOWHERE: Slot = -(1 << 30);

/// The pitch may waste one part in this many of the memory.
const WASTE_RATIO: u128 = 100;

/// The greatest price that an item starts at.
const DEAREST: f64 = 1e6;

/// An item overlaps `other` if its slot, less that of `other`, is in `distances`.
struct Rival {
    other: u32,
    distances: Range<Slot>,
}

impl Rival {
    fn new(conflict: &Conflict, pitch: usize) -> Rival {
        let first_above = |bytes: isize| bytes.div_euclid(pitch.cast_signed()) as Slot + 1;
        Rival {
            other: conflict.other as u32,
            distances: first_above(conflict.under)..first_above(conflict.over - 1),
        }
    }
}

/// Items that don't overlap, some of which may have no place. Each search goes on from where the
/// last stopped.
pub(crate) struct Tenancy {
    pitch: usize,
    rivals: Vec<Vec<Rival>>,
    slots: Vec<Slot>,
    /// What it costs to evict each item at the start of a search.
    values: Vec<i64>,
    /// Scratch for `cheapest_slot`: how the cost changes on reaching a slot, as a list and as a
    /// table.
    changes: Vec<(Slot, i64)>,
    change_at: Vec<i64>,
}

impl Tenancy {
    /// Starts from `offsets`, which give `height`. `None` if no pitch suits every alignment.
    pub(crate) fn new(
        part: &Part,
        conflicts: &Conflicts,
        offsets: &[usize],
        height: usize,
    ) -> Option<Tenancy> {
        let pitch = pitch(part).filter(|pitch| height / pitch < MOST_SLOTS)?;
        let rivals =
            |item| conflicts[item].iter().map(|conflict| Rival::new(conflict, pitch)).collect();
        let slot = |offset: &usize| {
            if offset.is_multiple_of(pitch) { (offset / pitch) as Slot } else { NOWHERE }
        };
        // Size makes an item harder to place again than lifetime does.
        let bulk = |item: &Item| (item.area() as f64).sqrt() * item.extent as f64;
        let scale = DEAREST / part.items.iter().map(bulk).fold(1.0, f64::max);
        Some(Tenancy {
            pitch,
            rivals: (0..offsets.len()).map(rivals).collect(),
            slots: offsets.iter().map(slot).collect(),
            values: part.items.iter().map(|item| 1 + (bulk(item) * scale) as i64).collect(),
            changes: Vec::new(),
            change_at: Vec::new(),
        })
    }

    /// Looks for a placement no higher than `target`, which is at least the part's bound.
    pub(crate) fn search(
        &mut self,
        part: &Part,
        target: usize,
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Outcome {
        let pitch = self.pitch;
        let slot_count = |item: usize| ((target - part.items[item].extent) / pitch) as Slot + 1;
        let mut prices = self.values.clone();
        let mut homeless = BinaryHeap::new();
        for (item, slot) in self.slots.iter_mut().enumerate() {
            if !(0..slot_count(item)).contains(slot) {
                *slot = NOWHERE;
                homeless.push((prices[item], item));
            }
        }
        while let Some((_, item)) = homeless.pop() {
            if budget.is_spent() {
                return Outcome::Unknown;
            }
            let slot = self.cheapest_slot(item, slot_count(item), &prices, rng, budget);
            self.slots[item] = slot;
            prices[item] += self.values[item] / 2 + rng.i64(1..=self.values[item]);
            for rival in &self.rivals[item] {
                let other = rival.other as usize;
                if rival.distances.contains(&(slot - self.slots[other])) {
                    self.slots[other] = NOWHERE;
                    homeless.push((prices[other], other));
                }
            }
        }
        Outcome::Fits(self.slots.iter().map(|&slot| slot as usize * pitch).collect())
    }

    /// One end of the cheapest run of slots below `count`, and of the shortest if several are as
    /// cheap.
    fn cheapest_slot(
        &mut self,
        item: usize,
        count: Slot,
        prices: &[i64],
        rng: &mut Rng,
        budget: &mut Budget,
    ) -> Slot {
        self.list_changes(item, count, prices, budget);
        let (mut cost, mut start) = (0, 0);
        let (mut least, mut cheapest) = ((i64::MAX, 0, 0), 0..count);
        for &(end, change) in self.changes.iter().chain(&[(count, 0)]) {
            if start < end && cost <= least.0 {
                let key = (cost, end - start, rng.u32(..));
                if key < least {
                    (least, cheapest) = (key, start..end);
                }
            }
            (cost, start) = (cost + change, end);
        }
        if rng.bool() { cheapest.start } else { cheapest.end - 1 }
    }

    /// Fills `changes` in order of slot, by counting where the slots are few and by sorting where
    /// they are many.
    fn list_changes(&mut self, item: usize, count: Slot, prices: &[i64], budget: &mut Budget) {
        let rivals = &self.rivals[item];
        let blocked = rivals.iter().map(|Rival { other, distances }| {
            let slot = |distance: Slot| (self.slots[*other as usize] + distance).max(0).min(count);
            (slot(distances.start), slot(distances.end), prices[*other as usize])
        });
        self.changes.clear();
        if (count as usize) < 16 * rivals.len() {
            self.change_at.clear();
            self.change_at.resize(count as usize + 1, 0);
            for (start, end, price) in blocked {
                self.change_at[start as usize] += price;
                self.change_at[end as usize] -= price;
            }
            self.changes.extend(
                (0..).zip(self.change_at.iter().copied()).filter(|&(_, change)| change != 0),
            );
            budget.spend(5 + rivals.len() / 4 + count as usize / 24);
        } else {
            for (start, end, price) in blocked.filter(|(start, end, _)| start < end) {
                self.changes.extend([(start, price), (end, -price)]);
            }
            self.changes.sort_unstable_by_key(|&(slot, _)| slot);
            budget.spend(5 + rivals.len() / 4 + self.changes.len() / 2);
        }
    }
}

/// The greatest multiple of every alignment that nearly all items are made of.
fn pitch(part: &Part) -> Option<usize> {
    let mut time_by_unit = BTreeMap::new();
    for item in &part.items {
        let unit = item
            .members
            .iter()
            .flat_map(|member| [member.bytes.start, member.bytes.end])
            .fold(0, gcd);
        *time_by_unit.entry(unit).or_insert(0) += item.lifetime.len() as u128;
    }
    let mut units: Vec<(usize, u128)> = time_by_unit.into_iter().collect();
    units.sort_by_key(|&(_, time)| Reverse(time));
    let wastes_little = |&pitch: &usize| {
        let misfit_time: u128 =
            units.iter().filter(|(unit, _)| unit % pitch != 0).map(|(_, time)| time).sum();
        WASTE_RATIO * misfit_time * pitch as u128 <= part.sections as u128 * part.bound as u128
    };
    let commonest = || units.iter().take(12).map(|&(unit, _)| unit);
    let alignment = part.items.iter().map(|item| item.alignment).max()?;
    let candidates = commonest().flat_map(|a| commonest().map(move |b| gcd(a, b)));
    let pitch = candidates
        .filter(|pitch| pitch % alignment == 0)
        .filter(wastes_little)
        .max()
        .unwrap_or(alignment);
    part.items.iter().all(|item| pitch % item.alignment == 0).then_some(pitch)
}
