//! A partial placement that is built from the bottom up, what follows from it, and how to take it
//! back.

use std::ops::Range;

use crate::conflicts::Conflicts;
use crate::problem::Part;

/// The `low` of an item that is placed, and the floor of a section whose items all are. It is never
/// a minimum.
const PLACED: usize = usize::MAX / 2;

/// The placement can't be completed.
pub(super) struct DeadEnd {
    /// The section that overflowed, if that was the cause.
    pub(super) section: Option<usize>,
}

/// A change, with the value that it replaced.
enum Change {
    Low { item: usize, was: usize },
    Rest { item: usize, was: usize },
    Floor { section: usize, was: usize },
    Placed { item: usize },
}

pub(super) struct State<'a> {
    pub(super) part: &'a Part,
    pub(super) target: usize,

    /// For each item, its size rounded up to the grain.
    pub(super) sizes: Vec<usize>,
    /// For each item, those that share time with it.
    neighbours: Vec<Vec<usize>>,
    /// For each item, the lowest offset that it can still have.
    pub(super) low: Vec<usize>,
    /// For each item, where it would come to rest if it were dropped on the placed ones.
    pub(super) rest: Vec<usize>,
    pub(super) offsets: Vec<usize>,

    /// For each section, its items.
    pub(super) alive: Vec<Vec<usize>>,
    /// For each section, the least `low` of its items.
    pub(super) floor: Vec<usize>,
    /// For each section, the bytes that are still to place.
    pub(super) load: Vec<usize>,
    /// For each section and the end, how many unplaced items live on into it from the one before.
    pub(super) crossing: Vec<usize>,

    /// The sections whose floors may have risen, and a range that holds them all.
    is_dirty: Vec<bool>,
    dirty: Range<usize>,
    trail: Vec<Change>,
    /// Loop iterations that are not yet paid for.
    pub(super) work: usize,
}

impl<'a> State<'a> {
    pub(super) fn new(part: &'a Part, conflicts: &Conflicts) -> State<'a> {
        let (items, sections) = (part.items.len(), part.sections);
        let mut state = State {
            part,
            target: 0,
            sizes: part.items.iter().map(|item| item.members[0].bytes.end).collect(),
            neighbours: (0..items)
                .map(|item| conflicts[item].iter().map(|c| c.other).collect())
                .collect(),
            low: vec![0; items],
            rest: vec![0; items],
            offsets: vec![0; items],
            alive: vec![Vec::new(); sections],
            floor: vec![0; sections],
            load: vec![0; sections],
            crossing: vec![0; sections + 1],
            is_dirty: vec![false; sections],
            dirty: 0..0,
            trail: Vec::new(),
            work: 0,
        };
        for item in 0..items {
            state.lifetime(item).for_each(|section| state.alive[section].push(item));
            state.add_load(item);
        }
        state
    }

    pub(super) fn lifetime(&self, item: usize) -> Range<usize> {
        self.part.items[item].lifetime.clone()
    }

    /// The bytes of a section that may yet be wasted, or `None` if it overflows.
    pub(super) fn slack(&self, section: usize) -> Option<usize> {
        self.target
            .next_multiple_of(self.part.grain)
            .checked_sub(self.floor[section] + self.load[section])
    }

    /// The sections that unplaced items tie to `section`. What happens outside them can't affect
    /// them.
    pub(super) fn component(&self, section: usize) -> Range<usize> {
        let tied = |&&count: &&usize| count > 0;
        let (before, after) = self.crossing.split_at(section + 1);
        section - before.iter().rev().take_while(tied).count()
            ..section + 1 + after.iter().take_while(tied).count()
    }

    /// Puts `item` at its lowest offset, which none of its neighbours can be under.
    ///
    /// Of two items that could trade places, the one for which `goes_first` holds is not put right
    /// on the other.
    pub(super) fn place(
        &mut self,
        item: usize,
        goes_first: impl Fn(usize) -> bool,
    ) -> Result<(), DeadEnd> {
        self.offsets[item] = self.low[item];
        let top = self.low[item] + self.sizes[item];
        self.set_low(item, PLACED);
        self.trail.push(Change::Placed { item });
        let lifetime = self.lifetime(item);
        self.load[lifetime.clone()].iter_mut().for_each(|load| *load -= self.sizes[item]);
        self.crossing[lifetime.start + 1..lifetime.end].iter_mut().for_each(|count| *count -= 1);
        self.work += 2 * (self.neighbours[item].len() + lifetime.len());

        let mut twins = Vec::new();
        for index in 0..self.neighbours[item].len() {
            let other = self.neighbours[item][index];
            if self.low[other] == PLACED {
                continue;
            }
            let rest = self.part.items[other].align_up(top);
            if rest > self.rest[other] {
                self.trail.push(Change::Rest { item: other, was: self.rest[other] });
                self.rest[other] = rest;
            }
            if rest > self.low[other] {
                self.raise(other, rest)?;
            }
            if self.low[other] == top && self.can_trade(item, other) && goes_first(other) {
                twins.push(other);
            }
        }
        twins.into_iter().try_for_each(|twin| self.lift(twin))?;
        self.raise_floors()
    }

    /// Rules out the lowest offset of `item`.
    pub(super) fn bar(&mut self, item: usize) -> Result<(), DeadEnd> {
        self.lift(item)?;
        self.raise_floors()
    }

    /// Whether a stack of the two is as good one way up as the other.
    fn can_trade(&self, a: usize, b: usize) -> bool {
        let grain = self.part.grain;
        let (a, b) = (&self.part.items[a], &self.part.items[b]);
        a.lifetime == b.lifetime
            && a.alignment == grain
            && b.alignment == grain
            && a.extent % grain == b.extent % grain
    }

    /// An item that doesn't rest on a placed one must rest on one that is still to place.
    fn lift(&mut self, item: usize) -> Result<(), DeadEnd> {
        let (mut lowest_bottom, mut lowest_top) = (PLACED, PLACED);
        for &other in &self.neighbours[item] {
            lowest_bottom = lowest_bottom.min(self.low[other]);
            lowest_top = lowest_top.min(self.low[other] + self.sizes[other]);
        }
        self.work += self.neighbours[item].len();
        // Whatever came of this, the item could drop into a hole that nothing else can use.
        if self.rest[item] + self.sizes[item] <= lowest_bottom {
            return Err(DeadEnd { section: None });
        }
        self.raise(item, self.part.items[item].align_up(lowest_top.max(self.low[item] + 1)))
    }

    fn raise(&mut self, item: usize, low: usize) -> Result<(), DeadEnd> {
        self.set_low(item, low);
        if low + self.part.items[item].extent > self.target {
            Err(DeadEnd { section: None })
        } else {
            Ok(())
        }
    }

    fn set_low(&mut self, item: usize, low: usize) {
        let was = std::mem::replace(&mut self.low[item], low);
        self.trail.push(Change::Low { item, was });
        let lifetime = self.lifetime(item);
        self.work += 4 + lifetime.len() / 2;
        for (is_dirty, &floor) in
            self.is_dirty[lifetime.clone()].iter_mut().zip(&self.floor[lifetime.clone()])
        {
            *is_dirty |= floor == was;
        }
        self.dirty = if self.dirty.is_empty() {
            lifetime
        } else {
            self.dirty.start.min(lifetime.start)..self.dirty.end.max(lifetime.end)
        };
    }

    fn raise_floors(&mut self) -> Result<(), DeadEnd> {
        while let Some(section) = self.dirty.next() {
            if !std::mem::take(&mut self.is_dirty[section]) {
                continue;
            }
            let (was, mut floor) = (self.floor[section], PLACED);
            for &item in &self.alive[section] {
                self.work += 1;
                floor = floor.min(self.low[item]);
                if floor == was {
                    break;
                }
            }
            if floor != was {
                self.trail.push(Change::Floor { section, was });
                self.floor[section] = floor;
                if floor != PLACED && self.slack(section).is_none() {
                    return Err(DeadEnd { section: Some(section) });
                }
            }
        }
        Ok(())
    }

    fn add_load(&mut self, item: usize) {
        let lifetime = self.lifetime(item);
        self.load[lifetime.clone()].iter_mut().for_each(|load| *load += self.sizes[item]);
        self.crossing[lifetime.start + 1..lifetime.end].iter_mut().for_each(|count| *count += 1);
    }

    /// A point to come back to with `undo`. The empty placement is 0.
    pub(super) fn mark(&self) -> usize {
        self.trail.len()
    }

    pub(super) fn undo(&mut self, mark: usize) {
        self.is_dirty[std::mem::take(&mut self.dirty)].fill(false);
        self.work += 2 * (self.trail.len() - mark);
        while self.trail.len() > mark
            && let Some(change) = self.trail.pop()
        {
            match change {
                Change::Low { item, was } => self.low[item] = was,
                Change::Rest { item, was } => self.rest[item] = was,
                Change::Floor { section, was } => self.floor[section] = was,
                Change::Placed { item } => self.add_load(item),
            }
        }
    }
}
