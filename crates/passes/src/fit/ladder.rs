//! The ladder: a candidate for each size of arena, from the given graph's down to the least.
//!
//! Its **rungs** are targets that fall by a fixed ratio from the given graph's peak. Each rung has
//! the cheapest candidate that is estimated to meet it. A budget changes neither a rung nor its
//! candidate. It only says how high up the search starts, so a larger budget has all the candidates
//! of a smaller one.

use std::rc::Rc;

use super::candidates::{Candidate, Start};
use super::evict::Checkpointing;
use super::split::{Outlook, SplitMenu};

/// The ratio of a rung to the one above it.
const RUNG_RATIO: f64 = 0.96;

/// The default has no rungs, as when there is no budget.
#[derive(Default)]
pub(super) struct Ladder {
    /// From the highest.
    rungs: Vec<Rung>,
}

struct Rung {
    target: usize,
    cheapest: Option<Candidate>,
}

impl Ladder {
    /// The rungs under a `peak`, from the one just above the `budget`. They have no candidates yet.
    pub(super) fn new(peak: usize, budget: usize) -> Self {
        let below = |target: usize| (target as f64 * RUNG_RATIO) as usize;
        let mut rungs = Vec::new();
        let mut target = below(peak);
        while target > 0 {
            if below(target) <= budget {
                rungs.push(Rung { target, cheapest: None });
            }
            target = below(target);
        }
        Self { rungs }
    }

    pub(super) fn has_rungs(&self) -> bool {
        !self.rungs.is_empty()
    }

    /// Offers each rung a start's cheapest splits. `menu` is that start's.
    pub(super) fn offer_splits(&mut self, start: &Rc<Start>, menu: &SplitMenu<'_>) {
        for rung in self.rungs_down_to(menu.lowest_target(Outlook::Sliding)) {
            if let Some(mut selection) = menu.select(rung.target, Outlook::Sliding) {
                // Neighbouring rungs with the same splits then have the very same candidate.
                selection.target = selection.peak;
                rung.offer(Candidate::of(start, selection));
            }
        }
    }

    /// Offers each rung the checkpoints that meet it without any split.
    pub(super) fn offer_checkpoints(&mut self, checkpointing: &Checkpointing<'_>) {
        let Some(lowest) = checkpointing.choose(0) else { return };
        for rung in self.rungs_down_to(lowest.peak) {
            let choice = checkpointing.choose(rung.target).filter(|it| it.peak <= rung.target);
            rung.offer(choice.map(|it| Candidate::Evicted(Rc::new(it.eviction))));
        }
    }

    fn rungs_down_to(&mut self, lowest: usize) -> impl Iterator<Item = &mut Rung> {
        self.rungs.iter_mut().take_while(move |rung| rung.target >= lowest)
    }

    pub(super) fn into_candidates(self) -> impl Iterator<Item = Candidate> {
        self.rungs.into_iter().filter_map(|rung| rung.cheapest)
    }
}

impl Rung {
    fn offer(&mut self, candidate: Option<Candidate>) {
        let Some(candidate) = candidate else { return };
        if self.cheapest.as_ref().is_none_or(|it| candidate.penalty() < it.penalty()) {
            self.cheapest = Some(candidate);
        }
    }
}
