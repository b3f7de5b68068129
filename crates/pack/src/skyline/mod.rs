//! A complete search for plain buffers, which fills the memory from the bottom up.
//!
//! If a placement exists, one exists in which no item can move down, so only those are searched.
//! The *floor* of a section is the lowest offset left to any of its unplaced items, and a *valley*
//! is a run of equal floors between higher ones. An item that can lie on a valley's floor either
//! does, or rests on an item that is still to place. A branch ends when the items of some section
//! no longer fit between its floor and the target.
//!
//! Canonical placements, bounds by section and independent components follow Moffitt's MiniMalloc
//! (ASPLOS 2023). The choice of where to branch is that of constraint solvers: the section with the
//! fewest options for the number of times that it has overflowed, with frequent restarts so that
//! the tightest spots come to be settled first.

mod state;
#[cfg(test)]
mod tests;

use std::ops::Range;

use fastrand::Rng;

use crate::budget::{Budget, Outcome};
use crate::conflicts::Conflicts;
use crate::problem::Part;
use state::{DeadEnd, State};

/// The shortest run between restarts.
const BACKTRACKS_PER_RUN: u64 = 50;

/// The share of a section's overflows that is remembered at a restart.
const MEMORY: f64 = 0.8;

/// The search, with what it has learnt about a part.
pub(crate) struct Skyline<'a> {
    state: State<'a>,
    /// For each section, how often it has overflowed of late.
    overflows: Vec<f64>,
    /// For each item, how early it is tried in this run.
    priorities: Vec<f64>,
    /// What a priority is multiplied by for each edge that lines up with the valley, in this run.
    snugness: f64,
    runs: u64,
    /// Scratch for `tightest_section`.
    openings: Vec<isize>,
}

/// Whether `item` lies at its lowest offset.
struct Decision {
    item: usize,
    mark: usize,
    component: Range<usize>,
    /// The answer is no, and yes has been ruled out.
    is_barred: bool,
}

impl<'a> Skyline<'a> {
    /// `None` unless every item is a plain buffer.
    pub(crate) fn new(part: &'a Part, conflicts: &Conflicts) -> Option<Skyline<'a>> {
        let is_plain = part
            .items
            .iter()
            .all(|item| matches!(&item.members[..], [only] if only.bytes.start == 0));
        is_plain.then(|| Skyline {
            state: State::new(part, conflicts),
            overflows: vec![0.0; part.sections],
            priorities: vec![0.0; part.items.len()],
            snugness: 1.0,
            runs: 0,
            openings: Vec::new(),
        })
    }

    /// Decides whether a placement no higher than `target` exists.
    pub(crate) fn search(&mut self, target: usize, rng: &mut Rng, budget: &mut Budget) -> Outcome {
        self.state.target = target;
        while !budget.is_spent() {
            self.runs += 1;
            self.shuffle_preferences(rng);
            let outcome = self.run(luby(self.runs) * BACKTRACKS_PER_RUN, budget);
            self.state.undo(0);
            if !matches!(outcome, Outcome::Unknown) {
                return outcome;
            }
        }
        Outcome::Unknown
    }

    /// Prefers long items, big ones or those in full sections, each with some noise.
    fn shuffle_preferences(&mut self, rng: &mut Rng) {
        let (style, noise) = (rng.usize(..3), 0.3 * rng.f64());
        for (item, priority) in self.priorities.iter_mut().enumerate() {
            let lifetime = self.state.lifetime(item);
            let length = lifetime.len() as f64;
            self.state.work += 8 + lifetime.len();
            let merit = match style {
                0 => length,
                1 => length * self.state.sizes[item] as f64,
                _ => self.state.load[lifetime].iter().fold(0, |most, &load| load.max(most)) as f64,
            };
            *priority = merit * (1.0 + noise * rng.f64());
        }
        self.snugness = 1.0 + rng.f64();
        self.overflows.iter_mut().for_each(|overflows| *overflows *= MEMORY);
    }

    /// One depth-first search, which gives up after so many `backtracks`.
    fn run(&mut self, mut backtracks: u64, budget: &mut Budget) -> Outcome {
        let mut decisions: Vec<Decision> = Vec::new();
        while backtracks > 0 && !budget.is_spent() {
            // A component is finished before the next is begun.
            let unfinished = decisions.last().and_then(|last| self.choose(last.component.clone()));
            let Some(item) = unfinished.or_else(|| self.choose(0..self.state.part.sections)) else {
                return Outcome::Fits(self.state.offsets.clone());
            };
            let mut failed = self.state.component(self.state.lifetime(item).start);
            let is_barred = self.state.low[item] > self.state.rest[item];
            decisions.push(Decision {
                item,
                mark: self.state.mark(),
                component: failed.clone(),
                is_barred,
            });
            let key = |item: usize| (self.priorities[item], item);
            let mut result = if is_barred {
                self.state.bar(item)
            } else {
                self.state.place(item, |twin| key(twin) > key(item))
            };

            while let Err(DeadEnd { section }) = &mut result {
                if let Some(section) = section.take() {
                    self.overflows[section] += 1.0;
                }
                let Some(mut decision) = decisions.pop() else {
                    return Outcome::Refuted { bound: self.state.target + 1 };
                };
                self.state.undo(decision.mark);
                // A decision in another component had no part in the failure, so its other branch
                // fails too.
                if decision.component.contains(&failed.start) {
                    failed = decision.component.clone();
                    if !decision.is_barred {
                        backtracks = backtracks.saturating_sub(1);
                        decision.is_barred = true;
                        result = self.state.bar(decision.item);
                        decisions.push(decision);
                    }
                }
            }
            budget.spend(std::mem::take(&mut self.state.work) / 2);
        }
        Outcome::Unknown
    }

    /// The item to decide on next among `sections`, unless they are all placed.
    fn choose(&mut self, sections: Range<usize>) -> Option<usize> {
        self.state.work += 40 + 2 * sections.len();
        let mut best: Option<(f64, usize, Range<usize>)> = None;
        let mut start = sections.start;
        while let Some(valley) = self.next_valley(start..sections.end) {
            start = valley.end;
            let candidates = self.candidates(&valley);
            self.state.work += 2 * candidates.len() + 3 * valley.len();
            // An item with nothing under it can't stay there, so that needs no branch.
            let floor = self.state.floor[valley.start];
            let floats =
                |&item: &usize| self.state.low[item] == floor && self.state.rest[item] < floor;
            if let Some(item) = candidates.clone().find(floats) {
                return Some(item);
            }
            let (options, section) = self.tightest_section(&valley, candidates);
            if best.as_ref().is_none_or(|best| options < best.0) {
                best = Some((options, section, valley));
            }
        }
        let (_, section, valley) = best?;
        let on_floor = self.state.alive[section]
            .iter()
            .filter(|&&item| self.state.low[item] == self.state.floor[section]);
        on_floor
            .map(|&item| (self.appeal(item, &valley), item))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|best| best.1)
    }

    fn next_valley(&self, mut sections: Range<usize>) -> Option<Range<usize>> {
        let State { floor, load, crossing, .. } = &self.state;
        while !sections.is_empty() {
            let (start, mut end) = (sections.start, sections.start + 1);
            while crossing[end] > 0 && floor[end] == floor[start] {
                end += 1;
            }
            if load[start] > 0
                && (crossing[start] == 0 || floor[start - 1] > floor[start])
                && (crossing[end] == 0 || floor[end] > floor[start])
            {
                return Some(start..end);
            }
            sections.start = end;
        }
        None
    }

    /// The items born in `valley`, which include all that can lie on its floor.
    fn candidates(&self, valley: &Range<usize>) -> Range<usize> {
        let born_before =
            |section| self.state.part.items.partition_point(|item| item.lifetime.start < section);
        born_before(valley.start)..born_before(valley.end)
    }

    /// The fewest ways to cover the floor of a section, for each time that it has overflowed, and
    /// that section.
    fn tightest_section(
        &mut self,
        valley: &Range<usize>,
        candidates: Range<usize>,
    ) -> (f64, usize) {
        let state = &self.state;
        self.openings.clear();
        self.openings.resize(valley.len() + 1, 0);
        for item in candidates.filter(|&item| state.low[item] == state.floor[valley.start]) {
            self.openings[state.lifetime(item).start - valley.start] += 1;
            self.openings[state.lifetime(item).end - valley.start] -= 1;
        }
        let (mut items, mut best) = (0, (f64::INFINITY, valley.start));
        for (section, opened) in valley.clone().zip(&self.openings) {
            items += opened;
            // Leaving the floor bare is one more way if there are bytes to waste, and the more so
            // the more there are.
            let slack = state.slack(section).filter(|&slack| slack > 0);
            let bare = slack.map_or(0.0, |slack| 1.0 + slack as f64 / state.target as f64);
            let options = (items as f64 + bare) / (1.0 + self.overflows[section]);
            if options < best.0 {
                best = (options, section);
            }
        }
        best
    }

    /// The priority of `item`, raised for each side that meets a wall of the valley and again if it
    /// ends level with it.
    fn appeal(&self, item: usize, valley: &Range<usize>) -> f64 {
        let (lifetime, top) =
            (self.state.lifetime(item), self.state.low[item] + self.state.sizes[item]);
        let sides = [
            (lifetime.start == valley.start, valley.start.wrapping_sub(1)),
            (lifetime.end == valley.end, valley.end),
        ];
        sides.into_iter().filter(|&(meets, _)| meets).fold(
            self.priorities[item],
            |appeal, (_, wall)| {
                appeal
                    * self.snugness
                    * if self.state.floor.get(wall) == Some(&top) { self.snugness } else { 1.0 }
            },
        )
    }
}

/// The sequence 1, 1, 2, 1, 1, 2, 4, … from index 1: restart lengths within a logarithmic factor of
/// the best.
fn luby(mut index: u64) -> u64 {
    while !(index + 1).is_power_of_two() {
        index -= (1 << index.ilog2()) - 1;
    }
    index.div_ceil(2)
}
