//! A complete search for plain buffers, which fills the memory from the bottom up.
//!
//! If a solution exists, one exists in which no item can move down, so only those are searched. The
//! **floor** of a section is the lowest offset left to any of its unplaced items, and a **valley**
//! is a run of equal floors between higher ones. An item that can lie on a valley's floor either
//! does, or rests on an item that is still to place. Those are the two branches of each decision. A
//! branch ends when the items of some section no longer fit between its floor and the target.
//!
//! Canonical placements, bounds by section and independent components follow Moffitt's MiniMalloc
//! (ASPLOS 2023). What follows from a decision is in `state`, and which decision comes next is in
//! `branching`.

mod branching;
mod state;
#[cfg(test)]
mod tests;

use std::ops::Range;

use branching::Branching;
use fastrand::Rng;
use state::{DeadEnd, Skyline};

use crate::conflicts::Conflicts;
use crate::fuel::Fuel;
use crate::item::{Item, ItemId};
use crate::solution::SearchVerdict;
use crate::subproblem::Subproblem;

/// The shortest descent between restarts.
const BACKTRACKS_PER_DESCENT: u64 = 50;

/// The search, with what it has learnt about a subproblem.
pub(crate) struct SkylineSearch<'a> {
    skyline: Skyline<'a>,
    branching: Branching,
    /// How many descents it has begun, in all its runs.
    descents: u64,
}

/// Whether an item lies at its lowest offset.
struct FloorChoice {
    item: ItemId,
    /// The point to undo to.
    mark: usize,
    /// The sections that it can affect.
    component: Range<usize>,
    /// Whether the answer is no, since yes has been ruled out.
    is_barred: bool,
}

impl<'a> SkylineSearch<'a> {
    /// There is no search unless every item is a plain buffer.
    pub(crate) fn new(problem: &'a Subproblem, conflicts: &Conflicts) -> Option<Self> {
        if !problem.items.iter().all(Item::is_plain) {
            return None;
        }
        let skyline = Skyline::new(problem, conflicts);
        Some(Self { skyline, branching: Branching::new(problem), descents: 0 })
    }

    /// Decides whether a solution no higher than `target` exists.
    pub(crate) fn run(
        &mut self,
        target: usize,
        rng: &mut Rng,
        fuel: &mut Fuel<'_>,
    ) -> SearchVerdict {
        self.skyline.target = target;
        // An early mistake can take for ever to back out of, so the search restarts often.
        while !fuel.is_spent() {
            self.descents += 1;
            self.branching.restart(&mut self.skyline, rng);
            let verdict = self.descend(luby(self.descents) * BACKTRACKS_PER_DESCENT, fuel);
            self.skyline.undo(0);
            if !matches!(verdict, SearchVerdict::Unknown) {
                return verdict;
            }
        }
        SearchVerdict::Unknown
    }

    /// One depth-first search, which gives up after so many backtracks.
    fn descend(&mut self, mut backtracks_left: u64, fuel: &mut Fuel<'_>) -> SearchVerdict {
        let mut decisions: Vec<FloorChoice> = Vec::new();
        while backtracks_left > 0 && !fuel.is_spent() {
            let Some(item) = self.next_item(decisions.last()) else {
                return SearchVerdict::Fits(self.skyline.offsets.clone());
            };

            let component = self.skyline.component(self.skyline.lifetime(item).start);
            let mut failed_at = component.start;
            let mark = self.skyline.mark();
            let is_barred = self.skyline.floats(item);
            decisions.push(FloorChoice { item, mark, component, is_barred });
            let mut outcome = if is_barred {
                self.skyline.bar(item)
            } else {
                self.skyline.place(item, |twin| self.branching.prefers(twin, item))
            };

            while let Err(dead_end) = outcome {
                if let DeadEnd::Overflow { section } = dead_end {
                    self.branching.note_overflow(section);
                }
                let Some(decision) = self.backtrack(&mut decisions, &mut failed_at) else {
                    return SearchVerdict::Refuted { lower_bound: self.skyline.target + 1 };
                };
                backtracks_left = backtracks_left.saturating_sub(1);
                outcome = self.skyline.bar(decision.item);
                decisions.push(FloorChoice { is_barred: true, ..decision });
            }
            fuel.spend(std::mem::take(&mut self.skyline.work) / 2);
        }
        SearchVerdict::Unknown
    }

    /// The item to decide on next, unless all are placed. A component is finished before the next
    /// is begun.
    fn next_item(&mut self, last: Option<&FloorChoice>) -> Option<ItemId> {
        if let Some(last) = last
            && let Some(item) = self.branching.choose(&mut self.skyline, last.component.clone())
        {
            return Some(item);
        }
        let all_sections = 0..self.skyline.problem.sections;
        self.branching.choose(&mut self.skyline, all_sections)
    }

    /// Undoes decisions up to and including the last one whose other branch might avoid a failure,
    /// and returns that one. `failed_at` is a section of the component that has failed.
    fn backtrack(
        &mut self,
        decisions: &mut Vec<FloorChoice>,
        failed_at: &mut usize,
    ) -> Option<FloorChoice> {
        while let Some(decision) = decisions.pop() {
            self.skyline.undo(decision.mark);
            // A decision in another component had no part in the failure, so its other branch fails
            // too.
            if decision.component.contains(failed_at) {
                *failed_at = decision.component.start;
                if !decision.is_barred {
                    return Some(decision);
                }
            }
        }
        None
    }
}

/// The sequence 1, 1, 2, 1, 1, 2, 4, … from index 1. Restarts at these lengths are within a
/// logarithmic factor of the best.
fn luby(mut index: u64) -> u64 {
    while !(index + 1).is_power_of_two() {
        index -= (1 << index.ilog2()) - 1;
    }
    index.div_ceil(2)
}
