//! A partial solution that is built from the bottom up, what follows from it, and how to take it
//! back.

use std::ops::Range;

use crate::conflicts::Conflicts;
use crate::item::{ItemId, ItemMap};
use crate::subproblem::Subproblem;

/// The `lowest` offset of an item that is placed, and the floor of a section whose items all are.
/// It is never a minimum, and a size can be added to it.
const PLACED: usize = usize::MAX / 2;

/// Why the partial solution can't be completed.
#[derive(Clone, Copy)]
pub(super) enum DeadEnd {
    /// The unplaced items of this section don't fit between its floor and the target.
    Overflow { section: usize },
    /// Some item would end above the target.
    TooHigh,
    /// Some item could drop into a hole, so another branch has the same solutions, only lower.
    Dominated,
}

/// A change, with the value that it replaced.
enum TrailEntry {
    Lowest { item: ItemId, was: usize },
    Resting { item: ItemId, was: usize },
    Floor { section: usize, was: usize },
    Placed { item: ItemId },
}

pub(super) struct Skyline<'a> {
    pub(super) problem: &'a Subproblem,
    pub(super) target: usize,

    /// For each item, its size rounded up to the grain.
    pub(super) sizes: ItemMap<usize>,
    /// For each item, those that share time with it.
    neighbours: ItemMap<Vec<ItemId>>,
    /// For each item, the lowest offset that it can still have.
    pub(super) lowest: ItemMap<usize>,
    /// For each item, where it would come to rest if it were dropped on the placed ones.
    resting: ItemMap<usize>,
    /// For each item that is placed, where.
    pub(super) offsets: ItemMap<usize>,

    /// For each section, the items that are alive in it.
    pub(super) items_in: Vec<Vec<ItemId>>,
    /// For each section, the least `lowest` of its items.
    pub(super) floors: Vec<usize>,
    /// For each section, the bytes that are still to place.
    pub(super) loads: Vec<usize>,
    /// For each section and the end, how many unplaced items live on into it from the one before.
    crossings: Vec<usize>,

    /// The sections whose floors may have risen, and a range that holds them all.
    is_dirty: Vec<bool>,
    dirty: Range<usize>,
    trail: Vec<TrailEntry>,
    /// Loop iterations for which no fuel has been spent yet.
    pub(super) work: usize,
}

impl<'a> Skyline<'a> {
    /// No item is placed. Each must be a plain buffer.
    pub(super) fn new(problem: &'a Subproblem, conflicts: &Conflicts) -> Self {
        let sections = problem.sections;
        let neighbours = |item: ItemId| conflicts[item].iter().map(|it| it.other).collect();
        let mut skyline = Self {
            problem,
            target: 0,
            sizes: problem.items.iter().map(|item| item.members[0].bytes.end).collect(),
            neighbours: problem.items.keys().map(neighbours).collect(),
            lowest: problem.table(0),
            resting: problem.table(0),
            offsets: problem.table(0),
            items_in: vec![Vec::new(); sections],
            floors: vec![0; sections],
            loads: vec![0; sections],
            crossings: vec![0; sections + 1],
            is_dirty: vec![false; sections],
            dirty: 0..0,
            trail: Vec::new(),
            work: 0,
        };
        for item in problem.items.keys() {
            for section in skyline.lifetime(item) {
                skyline.items_in[section].push(item);
            }
            skyline.add_load(item);
        }
        skyline
    }

    pub(super) fn lifetime(&self, item: ItemId) -> Range<usize> {
        self.problem.items[item].lifetime.clone()
    }

    /// Whether an item would have nothing under it at its lowest offset.
    pub(super) fn floats(&self, item: ItemId) -> bool {
        self.lowest[item] > self.resting[item]
    }

    /// The bytes of a section that may yet be wasted, or `None` if it overflows.
    pub(super) fn slack(&self, section: usize) -> Option<usize> {
        // The loads are rounded up to the grain, but the top item needs no padding.
        let ceiling = self.target.next_multiple_of(self.problem.grain);
        ceiling.checked_sub(self.floors[section] + self.loads[section])
    }

    /// The sections that unplaced items tie to `section`. What happens outside them can't affect
    /// them.
    pub(super) fn component(&self, section: usize) -> Range<usize> {
        let is_tied = |&&count: &&usize| count > 0;
        let (before, after) = self.crossings.split_at(section + 1);
        let tied_before = before.iter().rev().take_while(is_tied).count();
        let tied_after = after.iter().take_while(is_tied).count();
        section - tied_before..section + 1 + tied_after
    }

    /// The first valley that starts in `sections` and has something to place.
    pub(super) fn next_valley(&self, mut sections: Range<usize>) -> Option<Range<usize>> {
        let Self { floors, loads, crossings, .. } = self;
        while !sections.is_empty() {
            let start = sections.start;
            let floor = floors[start];
            let mut end = start + 1;
            while crossings[end] > 0 && floors[end] == floor {
                end += 1;
            }
            // An edge that no item crosses is as good as a wall.
            let has_left_wall = crossings[start] == 0 || floors[start - 1] > floor;
            let has_right_wall = crossings[end] == 0 || floors[end] > floor;
            if loads[start] > 0 && has_left_wall && has_right_wall {
                return Some(start..end);
            }
            sections.start = end;
        }
        None
    }

    /// The items whose lifetimes start in a valley, which include all that can lie on its floor.
    pub(super) fn items_starting_in(
        &self,
        valley: &Range<usize>,
    ) -> impl ExactSizeIterator<Item = ItemId> + Clone + use<> {
        let items = &self.problem.items;
        let first_from =
            |section| usize::from(items.partition_point(|item| item.lifetime.start < section));
        (first_from(valley.start)..first_from(valley.end)).map(ItemId::from)
    }

    /// Puts an item at its lowest offset, which none of its neighbours can be under.
    ///
    /// Two items that could trade places are stacked only one way. So one that `goes_under` this
    /// item is not put right on top of it.
    pub(super) fn place(
        &mut self,
        item: ItemId,
        goes_under: impl Fn(ItemId) -> bool,
    ) -> Result<(), DeadEnd> {
        self.offsets[item] = self.lowest[item];
        let top = self.lowest[item] + self.sizes[item];
        self.set_lowest(item, PLACED);
        self.trail.push(TrailEntry::Placed { item });
        self.remove_load(item);
        self.work += 2 * (self.neighbours[item].len() + self.lifetime(item).len());

        let mut twins = Vec::new();
        for position in 0..self.neighbours[item].len() {
            let other = self.neighbours[item][position];
            if self.lowest[other] == PLACED {
                continue;
            }
            self.keep_above(other, top)?;
            if self.lowest[other] == top && self.can_trade(item, other) && goes_under(other) {
                twins.push(other);
            }
        }
        for twin in twins {
            self.lift(twin)?;
        }
        self.raise_floors()
    }

    /// Rules out the lowest offset of an item.
    pub(super) fn bar(&mut self, item: ItemId) -> Result<(), DeadEnd> {
        self.lift(item)?;
        self.raise_floors()
    }

    /// A point to come back to with `undo`. With nothing placed, it is 0.
    pub(super) fn mark(&self) -> usize {
        self.trail.len()
    }

    pub(super) fn undo(&mut self, mark: usize) {
        // A dead end leaves some floors unchecked, which no longer matter.
        self.is_dirty[std::mem::take(&mut self.dirty)].fill(false);
        self.work += 2 * (self.trail.len() - mark);
        while self.trail.len() > mark
            && let Some(entry) = self.trail.pop()
        {
            match entry {
                TrailEntry::Lowest { item, was } => self.lowest[item] = was,
                TrailEntry::Resting { item, was } => self.resting[item] = was,
                TrailEntry::Floor { section, was } => self.floors[section] = was,
                TrailEntry::Placed { item } => self.add_load(item),
            }
        }
    }

    /// Notes that a neighbour of an item has been placed, and ends at `top`.
    #[inline]
    fn keep_above(&mut self, item: ItemId, top: usize) -> Result<(), DeadEnd> {
        let resting = self.problem.items[item].align_up(top);
        if resting > self.resting[item] {
            self.trail.push(TrailEntry::Resting { item, was: self.resting[item] });
            self.resting[item] = resting;
        }
        if resting > self.lowest[item] {
            self.raise(item, resting)?;
        }
        Ok(())
    }

    /// Whether a stack of the two is as good one way up as the other.
    fn can_trade(&self, first: ItemId, second: ItemId) -> bool {
        let grain = self.problem.grain;
        let first = &self.problem.items[first];
        let second = &self.problem.items[second];
        first.lifetime == second.lifetime
            && first.alignment == grain
            && second.alignment == grain
            && first.extent % grain == second.extent % grain
    }

    /// Raises an item that is not to rest on a placed one. It must then rest on an unplaced one,
    /// and so can't be below the lowest top that any of those can have.
    fn lift(&mut self, item: ItemId) -> Result<(), DeadEnd> {
        let mut lowest_bottom = PLACED;
        let mut lowest_top = PLACED;
        for &other in &self.neighbours[item] {
            lowest_bottom = lowest_bottom.min(self.lowest[other]);
            lowest_top = lowest_top.min(self.lowest[other] + self.sizes[other]);
        }
        self.work += self.neighbours[item].len();

        if self.resting[item] + self.sizes[item] <= lowest_bottom {
            return Err(DeadEnd::Dominated);
        }
        let offset = lowest_top.max(self.lowest[item] + 1);
        self.raise(item, self.problem.items[item].align_up(offset))
    }

    fn raise(&mut self, item: ItemId, lowest: usize) -> Result<(), DeadEnd> {
        self.set_lowest(item, lowest);
        if lowest + self.problem.items[item].extent > self.target {
            return Err(DeadEnd::TooHigh);
        }
        Ok(())
    }

    fn set_lowest(&mut self, item: ItemId, lowest: usize) {
        let was = std::mem::replace(&mut self.lowest[item], lowest);
        self.trail.push(TrailEntry::Lowest { item, was });
        let lifetime = self.lifetime(item);
        self.work += 4 + lifetime.len() / 2;

        // Only a floor that this item was on can rise.
        let floors = &self.floors[lifetime.clone()];
        for (is_dirty, &floor) in self.is_dirty[lifetime.clone()].iter_mut().zip(floors) {
            *is_dirty |= floor == was;
        }
        self.dirty = if self.dirty.is_empty() {
            lifetime
        } else {
            self.dirty.start.min(lifetime.start)..self.dirty.end.max(lifetime.end)
        };
    }

    /// Works out the floors of the dirty sections again.
    fn raise_floors(&mut self) -> Result<(), DeadEnd> {
        while let Some(section) = self.dirty.next() {
            if !std::mem::take(&mut self.is_dirty[section]) {
                continue;
            }
            let was = self.floors[section];
            let mut floor = PLACED;
            for &item in &self.items_in[section] {
                self.work += 1;
                floor = floor.min(self.lowest[item]);
                // A floor never falls, so no other item can be lower.
                if floor == was {
                    break;
                }
            }
            if floor == was {
                continue;
            }

            self.trail.push(TrailEntry::Floor { section, was });
            self.floors[section] = floor;
            if floor != PLACED && self.slack(section).is_none() {
                return Err(DeadEnd::Overflow { section });
            }
        }
        Ok(())
    }

    fn add_load(&mut self, item: ItemId) {
        let lifetime = self.lifetime(item);
        let size = self.sizes[item];
        for count in &mut self.crossings[lifetime.start + 1..lifetime.end] {
            *count += 1;
        }
        for load in &mut self.loads[lifetime] {
            *load += size;
        }
    }

    fn remove_load(&mut self, item: ItemId) {
        let lifetime = self.lifetime(item);
        let size = self.sizes[item];
        for count in &mut self.crossings[lifetime.start + 1..lifetime.end] {
            *count -= 1;
        }
        for load in &mut self.loads[lifetime] {
            *load -= size;
        }
    }
}
