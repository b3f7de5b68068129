//! Which item the skyline search decides on next.
//!
//! The choice is that of constraint solvers. It takes the section with the fewest options for the
//! number of times that it has overflowed. That count outlasts restarts, so the tightest spots come
//! to be settled first. Within the section it takes the item with the highest priority, and those
//! are drawn anew at each restart.

use std::ops::Range;

use fastrand::Rng;

use super::state::Skyline;
use crate::item::{ItemId, ItemMap};
use crate::subproblem::Subproblem;

/// The share of a section's overflows that is remembered at a restart.
const MEMORY: f64 = 0.8;

pub(super) struct Branching {
    /// For each section, how often it has overflowed of late.
    overflows: Vec<f64>,
    /// For each item, how early it is tried in this descent.
    priorities: ItemMap<f64>,
    /// What a priority is multiplied by for each edge that lines up with the valley.
    snug_bonus: f64,
    /// Scratch for `tightest_section`.
    cover_changes: Vec<isize>,
}

/// Which items a descent prefers.
#[derive(Clone, Copy)]
enum Preference {
    LongLifetime,
    GreatArea,
    FullSections,
}

/// A section that could be filled next.
struct TightSpot {
    /// The ways to cover its floor, divided by one more than its overflows.
    options: f64,
    section: usize,
    valley: Range<usize>,
}

impl Branching {
    pub(super) fn new(problem: &Subproblem) -> Self {
        Self {
            overflows: vec![0.0; problem.sections],
            priorities: problem.table(0.0),
            snug_bonus: 1.0,
            cover_changes: Vec::new(),
        }
    }

    /// Draws the preferences for a new descent.
    pub(super) fn restart(&mut self, skyline: &mut Skyline<'_>, rng: &mut Rng) {
        use Preference::{FullSections, GreatArea, LongLifetime};
        let preference = [LongLifetime, GreatArea, FullSections][rng.usize(..3)];
        let noise = 0.3 * rng.f64();
        for (item, priority) in self.priorities.iter_mut_enumerated() {
            let lifetime = skyline.lifetime(item);
            skyline.work += 8 + lifetime.len();
            let merit = match preference {
                LongLifetime => lifetime.len() as f64,
                GreatArea => lifetime.len() as f64 * skyline.sizes[item] as f64,
                FullSections => skyline.loads[lifetime].iter().copied().fold(0, usize::max) as f64,
            };
            *priority = merit * (1.0 + noise * rng.f64());
        }
        self.snug_bonus = 1.0 + rng.f64();

        for overflows in &mut self.overflows {
            *overflows *= MEMORY;
        }
    }

    pub(super) fn note_overflow(&mut self, section: usize) {
        self.overflows[section] += 1.0;
    }

    /// Whether `first` is tried before `second`. This is a total order.
    pub(super) fn prefers(&self, first: ItemId, second: ItemId) -> bool {
        (self.priorities[first], first) > (self.priorities[second], second)
    }

    /// The item to decide on next among those of some sections, unless they are all placed.
    pub(super) fn choose(
        &mut self,
        skyline: &mut Skyline<'_>,
        mut sections: Range<usize>,
    ) -> Option<ItemId> {
        skyline.work += 40 + 2 * sections.len();
        let mut tightest: Option<TightSpot> = None;
        while let Some(valley) = skyline.next_valley(sections.clone()) {
            sections.start = valley.end;
            let items = skyline.items_starting_in(&valley);
            skyline.work += 2 * items.len() + 3 * valley.len();

            let floor = skyline.floors[valley.start];
            let on_floor = items.filter(|&item| skyline.lowest[item] == floor);
            // An item with nothing under it can't stay there, so that needs no branch.
            if let Some(item) = on_floor.clone().find(|&item| skyline.floats(item)) {
                return Some(item);
            }
            let spot = self.tightest_section(skyline, valley, on_floor);
            if tightest.as_ref().is_none_or(|tightest| spot.options < tightest.options) {
                tightest = Some(spot);
            }
        }
        self.best_item(skyline, &tightest?)
    }

    /// The section of a valley with the fewest options, given the items that can lie on its floor.
    fn tightest_section(
        &mut self,
        skyline: &Skyline<'_>,
        valley: Range<usize>,
        on_floor: impl Iterator<Item = ItemId>,
    ) -> TightSpot {
        self.cover_changes.clear();
        self.cover_changes.resize(valley.len() + 1, 0);
        for item in on_floor {
            let lifetime = skyline.lifetime(item);
            self.cover_changes[lifetime.start - valley.start] += 1;
            self.cover_changes[lifetime.end - valley.start] -= 1;
        }

        let mut tightest =
            TightSpot { options: f64::INFINITY, section: valley.start, valley: valley.clone() };
        let mut covering_items = 0;
        for (section, change) in valley.zip(&self.cover_changes) {
            covering_items += change;
            // Leaving the floor bare is one more way if there are bytes to waste, and counts for
            // more the more there are.
            let leave_bare = match skyline.slack(section) {
                Some(slack) if slack > 0 => 1.0 + slack as f64 / skyline.target as f64,
                _ => 0.0,
            };
            let options = (covering_items as f64 + leave_bare) / (1.0 + self.overflows[section]);
            if options < tightest.options {
                tightest.options = options;
                tightest.section = section;
            }
        }
        tightest
    }

    /// The most appealing of the items that can lie on a section's floor, and of equals the last.
    fn best_item(&self, skyline: &Skyline<'_>, spot: &TightSpot) -> Option<ItemId> {
        let floor = skyline.floors[spot.section];
        let items = skyline.items_in[spot.section].iter().copied();
        let on_floor = items.filter(|&item| skyline.lowest[item] == floor);
        let appeals = on_floor.map(|item| (self.appeal(skyline, item, &spot.valley), item));
        let (_, item) = appeals.max_by(|(first, _), (second, _)| first.total_cmp(second))?;
        Some(item)
    }

    /// The priority of an item, raised for each side that meets a wall of the valley, and again if
    /// its top is level with that wall.
    fn appeal(&self, skyline: &Skyline<'_>, item: ItemId, valley: &Range<usize>) -> f64 {
        let lifetime = skyline.lifetime(item);
        let top = skyline.lowest[item] + skyline.sizes[item];
        let mut appeal = self.priorities[item];
        let mut meet_wall = |wall: Option<usize>| {
            appeal *= self.snug_bonus;
            if wall.and_then(|section| skyline.floors.get(section)) == Some(&top) {
                appeal *= self.snug_bonus;
            }
        };
        if lifetime.start == valley.start {
            meet_wall(valley.start.checked_sub(1));
        }
        if lifetime.end == valley.end {
            meet_wall(Some(valley.end));
        }
        appeal
    }
}
