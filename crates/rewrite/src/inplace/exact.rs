//! Finding the best plan of a small segment, by branch and bound.
//!
//! It decides three things, each within the one before:
//!
//! 1. **Forms.** From the outputs back, each class that is needed takes each of its forms. A value
//!    that is free to compute again is also tried once for each reader.
//! 2. **Variants.** Each is taken or declined, in the order of their priorities. A branch ends where
//!    the lower bound shows that it can't beat the best plan so far.
//! 3. **Order.** The scheduler gives each plan its lowest peak. If the plan then packs with gaps, and
//!    would win without them, its other orders with that peak are packed too. Orders with a higher
//!    peak are of no use, since the `schedule` pass would not keep them.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use tuck_ops::Checked;

use super::bound::LowerBound;
use super::changes::rematerialisable_classes;
use super::draft::Draft;
use super::podium::Podium;
use super::score::TieBreak;
use super::strategy::Strategy;
use super::trial::{Trial, TrialRunner};
use super::verdict::Verdict;
use crate::extract::Selection;
use crate::ids::ClassId;

/// Deciding one variant takes about this many times less work than scheduling or packing a plan.
const DECISIONS_PER_PLAN: usize = 8;
/// Packing a plan with gaps takes a search, which is about this many times more work than without.
const PACKINGS_PER_SEARCH: usize = 12;

/// Enters for the podium every plan that could be the best, until it has planned `effort` nodes.
/// `first` is the trial that the whole search started from.
pub(super) fn search<'s>(
    runner: &TrialRunner<'_>,
    podium: &mut Podium<'s>,
    first: &Trial<'s>,
    effort: u64,
) -> Checked<Verdict> {
    let mut search = BranchAndBound {
        runner,
        podium,
        effort_left: effort as usize,
        packed_with_gaps: Vec::new(),
        with_doubtful_orders: Vec::new(),
    };
    search.try_forms(first)?;
    search.try_orders()?;

    let arena = search.podium.best.score.arena;
    let may_have_better_order = search.with_doubtful_orders.iter().any(|it| it.may_be_below(arena));
    Ok(if search.effort_left == 0 {
        Verdict::CutShort
    } else if !may_have_better_order && !search.podium.is_in_doubt() {
        Verdict::Proved
    } else {
        Verdict::BestFound
    })
}

/// A selection in which the classes below `undecided` have yet to be given a form.
struct PartialSelection<'s> {
    selection: Selection<'s>,
    undecided: usize,
}

/// A draft that has taken or declined this many of its offers.
struct Branch<'r> {
    draft: Draft<'r>,
    decided: usize,
}

struct BranchAndBound<'b, 'r, 's> {
    runner: &'b TrialRunner<'r>,
    podium: &'b mut Podium<'s>,
    effort_left: usize,
    /// The trials that another order might make the best.
    packed_with_gaps: Vec<Rc<Trial<'s>>>,
    /// The bounds of the plans for which the scheduler's order may not be the best.
    with_doubtful_orders: Vec<LowerBound>,
}

impl<'s> BranchAndBound<'_, '_, 's> {
    fn try_forms(&mut self, first: &Trial<'s>) -> Checked<()> {
        let choices = first.strategy.selection.choices;
        let rematerialisable: FxHashSet<ClassId> = rematerialisable_classes(first).collect();
        let whole = PartialSelection {
            selection: Selection::new(choices),
            undecided: choices.classes.len(),
        };

        let mut pending = vec![whole];
        while self.effort_left > 0
            && let Some(PartialSelection { selection, undecided }) = pending.pop()
        {
            // A class reads only lower ones, so whether it is needed is settled by now.
            let has_choice = |&class: &ClassId| {
                selection.is_computed(class)
                    && (choices.classes[class].forms.len() > 1 || rematerialisable.contains(&class))
            };
            let Some(class) = (0..undecided).rev().map(ClassId::from).find(has_choice) else {
                let mut strategy = Strategy::new(selection, self.runner.reordering);
                strategy.refused_twins.clone_from(&first.strategy.refused_twins);
                self.try_variants(strategy)?;
                continue;
            };

            // What is pushed last is tried first, and that is the form as written.
            for form in choices.classes[class].forms.keys().rev() {
                let mut selection = selection.clone();
                selection.choose(class, form);
                let undecided = usize::from(class);
                if rematerialisable.contains(&class) {
                    let mut selection = selection.clone();
                    selection.rematerialise(class);
                    pending.push(PartialSelection { selection, undecided });
                }
                pending.push(PartialSelection { selection, undecided });
            }
        }
        Ok(())
    }

    fn try_variants(&mut self, strategy: Strategy<'s>) -> Checked<()> {
        if !self.runner.arithmetic.allows(&strategy.selection) {
            self.spend(1);
            return Ok(());
        }
        let (draft, offers) = self.runner.draft(&strategy)?;
        let nodes = draft.classes.len();
        self.spend(nodes);

        let mut pending = vec![Branch { draft, decided: 0 }];
        while self.effort_left > 0
            && let Some(Branch { mut draft, decided }) = pending.pop()
        {
            self.runner.oracle.poll();
            self.spend(nodes.div_ceil(DECISIONS_PER_PLAN));
            let open = &offers[decided..];
            let bound = self.runner.bound(&draft.model, open);
            if !self.may_win(&bound, draft.best_tie_break(open)) {
                continue;
            }
            let Some(offer) = offers.get(decided) else {
                self.spend(nodes);
                let trial = self.runner.finish(strategy.clone(), draft)?;
                self.enter_leaf(Rc::new(trial), bound)?;
                continue;
            };

            let decided = decided + 1;
            // A twin can't do without its variant. The plain op is another choice of forms.
            let without = (offer.is_open(&draft.model) && !offer.is_twin).then(|| draft.clone());
            let is_taken = draft.take(offer);
            if is_taken && let Some(mut draft) = without {
                draft.decline(offer);
                pending.push(Branch { draft, decided });
            }
            if is_taken || !offer.is_twin {
                pending.push(Branch { draft, decided });
            }
        }
        Ok(())
    }

    /// Whether a plan with this bound, and at best this tie-break, could beat the best.
    fn may_win(&self, bound: &LowerBound, tie_break: TieBreak) -> bool {
        let best = self.podium.best.score;
        if tie_break < best.tie_break {
            bound.may_fit(best.arena)
        } else {
            bound.may_be_below(best.arena)
        }
    }

    fn enter_leaf(&mut self, trial: Rc<Trial<'s>>, bound: LowerBound) -> Checked<()> {
        // The scheduler orders a plan before it has its overlaps.
        if !trial.has_best_order || bound.has_overlaps {
            self.with_doubtful_orders.push(bound);
        }
        self.enter(&trial)?;
        if self.could_win_without_gaps(&trial) {
            self.packed_with_gaps.push(trial);
        }
        Ok(())
    }

    fn try_orders(&mut self) -> Checked<()> {
        let mut trials = std::mem::take(&mut self.packed_with_gaps);
        trials.sort_by_key(|trial| trial.best_case());
        for trial in trials {
            if self.effort_left == 0 || !self.could_win_without_gaps(&trial) {
                break;
            }
            let affordable = self.effort_left.div_ceil(PACKINGS_PER_SEARCH * trial.classes.len());
            let found = self.runner.other_orders(&trial, affordable)?;
            for order in &found.orders {
                self.enter(&Rc::new(self.runner.reorder(&trial, order)?))?;
                if self.effort_left == 0 || !self.could_win_without_gaps(&trial) {
                    break;
                }
            }
            // An order that was left out might win, so the search counts as cut short.
            if !found.is_complete && self.could_win_without_gaps(&trial) {
                self.effort_left = 0;
            }
        }
        Ok(())
    }

    fn enter(&mut self, trial: &Rc<Trial<'s>>) -> Checked<()> {
        if self.podium.may_place(trial) {
            self.podium.enter(self.runner, trial)?;
            let packings = if self.could_win_without_gaps(trial) { PACKINGS_PER_SEARCH } else { 1 };
            self.spend(packings * trial.classes.len());
        }
        Ok(())
    }

    fn could_win_without_gaps(&self, trial: &Trial<'_>) -> bool {
        trial.best_case() < self.podium.best.score
    }

    fn spend(&mut self, effort: usize) {
        self.effort_left = self.effort_left.saturating_sub(effort);
    }
}
