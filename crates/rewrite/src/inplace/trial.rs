//! One trial: from a strategy to a scheduled plan and its peak.
//!
//! A trial starts as a [`Draft`], which decides each variant. That is then scheduled, and measured
//! with the overlaps that it would get.

use std::collections::BTreeMap;
use std::rc::Rc;

use tuck_ir::{EditedPlan, Node, Plan, Renumbering, Value, ValueMap};
use tuck_lower::{ArenaEstimate, Estimating, estimate_arena};
use tuck_ops::{Checked, Oracle};
use tuck_plan::{
    AliasModel, Arrivals, Footprint, Orders, Overlapping, Reordering, Schedule, Scheduling,
    orders_as_low, overlapped_profile, plain_segment, schedule, take_overlaps,
};

use super::arithmetic::ArithmeticLimit;
use super::bound::LowerBound;
use super::draft::{Draft, RefusedVariant};
use super::offers::{VariantOffer, ranked_offers};
use super::priorities::Priorities;
use super::score::{Score, TieBreak};
use super::search::Depth;
use super::strategy::Strategy;
use super::twins::give_up_refused_twins;
use crate::extract::{Extracted, extract_graph};
use crate::ids::ClassId;

/// How many partial orders the scheduler may try in each trial. It only has to estimate the peak,
/// since the `schedule` pass comes later.
const SCHEDULING_EFFORT: u64 = 20_000;
/// How much work the packer may do on one trial. That is enough to settle most small problems.
const PACKING_EFFORT: u64 = 20_000;

/// What a strategy comes to.
#[derive(Clone)]
pub(super) struct Trial<'a> {
    pub(super) strategy: Strategy<'a>,
    pub(super) plan: Plan,
    /// The class of each value of the plan. A node that planning added has none.
    pub(super) classes: ValueMap<Option<ClassId>>,
    /// The variants that were not accepted, in the order of the plan.
    pub(super) refused: Vec<RefusedVariant>,
    /// Whether some node was moved for the sake of a variant.
    pub(super) has_reordered: bool,
    /// Whether no other order has a lower peak, overlaps aside.
    pub(super) has_best_order: bool,
    pub(super) peak: Peak,
    pub(super) tie_break: TieBreak,
    /// The bound on all plans with these forms.
    pub(super) bound: Rc<LowerBound>,
}

/// The most bytes that are live at once.
#[derive(Clone, Copy)]
pub(super) struct Peak {
    pub(super) bytes: usize,
    /// How many nodes reach that.
    pub(super) nodes: usize,
    /// The position of the first of them.
    pub(super) position: usize,
}

impl Trial<'_> {
    /// The score that it has if it packs without a gap.
    pub(super) fn best_case(&self) -> Score {
        Score { arena: self.peak.bytes, tie_break: self.tie_break }
    }

    /// The variants that one node was refused.
    pub(super) fn refused_to(&self, value: Value) -> &[RefusedVariant] {
        let start = self.refused.partition_point(|refused| refused.value < value);
        let end = self.refused.partition_point(|refused| refused.value <= value);
        &self.refused[start..end]
    }
}

/// Runs trials, and holds what is the same for all of them.
pub(super) struct TrialRunner<'a> {
    pub(super) oracle: &'a dyn Oracle,
    /// Parameters come first in every trial's plan, so these hold for all of them.
    pub(super) arrivals: &'a Arrivals,
    pub(super) shared_weights: &'a [Value],
    pub(super) priorities: Priorities<'a>,
    pub(super) arithmetic: ArithmeticLimit<'a>,
    /// Whether the pass lets nodes be moved for the sake of a variant.
    pub(super) reordering: Reordering,
    pub(super) may_overlap: bool,
    pub(super) depth: Depth,
}

impl<'a> TrialRunner<'a> {
    /// The trial that takes each variant that it can, in the order of their ranks.
    pub(super) fn run<'s>(&self, strategy: Strategy<'s>) -> Checked<Trial<'s>> {
        let (draft, offers) = self.draft(&strategy)?;
        self.complete(strategy, draft, offers)
    }

    /// As [`Self::run`], unless the forms add arithmetic, or the bound shows that they can't fit
    /// in `limit` bytes.
    pub(super) fn run_within<'s>(
        &self,
        strategy: Strategy<'s>,
        limit: usize,
    ) -> Checked<Option<Trial<'s>>> {
        if !self.arithmetic.allows(&strategy.selection) {
            return Ok(None);
        }
        let (draft, offers) = self.draft(&strategy)?;
        draft.bound.may_fit(limit).then(|| self.complete(strategy, draft, offers)).transpose()
    }

    /// The plan of a strategy's forms with nothing in place, and the variants on offer.
    pub(super) fn draft(&self, strategy: &Strategy<'_>) -> Checked<(Draft<'a>, Vec<VariantOffer>)> {
        let extracted = extract_graph(&strategy.selection);
        let plain = plain_segment(self.oracle, &extracted.graph, self.shared_weights)?;
        let classes = Rc::new(classes_in_plan(&extracted, &plain));
        let model = AliasModel::new(self.oracle, plain.plan, self.arrivals, strategy.reordering)?;
        let offers = ranked_offers(&model, strategy, &classes, &self.priorities);

        let bound = Rc::new(match self.depth {
            Depth::Full { .. } => self.bound(&model, &offers),
            Depth::None | Depth::Quick => LowerBound::default(),
        });
        let is_twin = |&&class: &&ClassId| strategy.selection.form(class).is_twin;
        let twins = classes.iter().flatten().filter(is_twin).count();
        Ok((Draft { model, classes, refused: Vec::new(), twins, bound }, offers))
    }

    /// The bound on the plans that a model can come to, if it may yet take the `open` variants.
    pub(super) fn bound(&self, model: &AliasModel<'_>, open: &[VariantOffer]) -> LowerBound {
        LowerBound::new(model, open, &self.arrivals.kept, self.may_overlap)
    }

    fn complete<'s>(
        &self,
        mut strategy: Strategy<'s>,
        mut draft: Draft<'a>,
        mut offers: Vec<VariantOffer>,
    ) -> Checked<Trial<'s>> {
        loop {
            for offer in &offers {
                self.oracle.poll();
                if strategy.banned.contains(offer.class, &offer.variant) {
                    draft.decline(offer);
                } else {
                    draft.take(offer);
                }
            }
            if !give_up_refused_twins(&mut strategy, &draft) {
                return self.finish(strategy, draft);
            }
            (draft, offers) = self.draft(&strategy)?;
        }
    }

    /// Schedules a draft whose variants are all decided.
    pub(super) fn finish<'s>(
        &self,
        strategy: Strategy<'s>,
        draft: Draft<'_>,
    ) -> Checked<Trial<'s>> {
        let tie_break = draft.best_tie_break(&[]);
        let has_reordered = draft.model.has_reordered();
        let aliased = draft.model.finish();

        let Schedule { order, profile, is_optimal, .. } =
            self.scheduling(&aliased.plan, schedule)?;
        let scheduled = aliased.plan.reordered(&order);

        // Both of those stages moved nodes, so what is known of each must follow it.
        let moved = aliased.moved.then(&scheduled.moved);
        Ok(Trial {
            strategy,
            classes: renumber_classes(&draft.classes, &moved, &scheduled.plan),
            refused: renumber_refusals(&draft.refused, &moved),
            has_reordered,
            has_best_order: is_optimal,
            peak: self.measure(&scheduled.plan, profile)?,
            tie_break,
            bound: draft.bound,
            plan: scheduled.plan,
        })
    }

    /// Up to `most` orders of a trial's plan that have a peak as low as its own.
    pub(super) fn other_orders(&self, trial: &Trial<'_>, most: usize) -> Checked<Orders> {
        self.scheduling(&trial.plan, |plan, asked| orders_as_low(plan, asked, most))
    }

    /// The same trial in another order.
    pub(super) fn reorder<'s>(&self, trial: &Trial<'s>, order: &[Value]) -> Checked<Trial<'s>> {
        let profile = Footprint::of(&trial.plan, &self.arrivals.kept).profile(order);
        let EditedPlan { plan, moved } = trial.plan.reordered(order);
        Ok(Trial {
            strategy: trial.strategy.clone(),
            classes: renumber_classes(&trial.classes, &moved, &plan),
            refused: renumber_refusals(&trial.refused, &moved),
            peak: self.measure(&plan, profile)?,
            bound: trial.bound.clone(),
            plan,
            ..*trial
        })
    }

    /// The peak of a scheduled plan, which has this many bytes live at each position before it
    /// takes any overlap.
    fn measure(&self, plan: &Plan, mut profile: Vec<usize>) -> Checked<Peak> {
        if self.may_overlap {
            profile = self.overlapping(|asked| overlapped_profile(self.oracle, plan, asked))?;
        }
        let bytes = profile.iter().copied().max().unwrap_or(0);
        let nodes = profile.iter().filter(|&&live| live == bytes).count();
        let position = profile.iter().position(|&live| live == bytes).unwrap_or(0);
        Ok(Peak { bytes, nodes, position })
    }

    /// The arena that a trial's plan takes once it is lowered and packed.
    pub(super) fn packed_arena(&self, trial: &Trial<'_>) -> Checked<ArenaEstimate> {
        let asked = Estimating {
            kept: &self.arrivals.kept,
            feeds_back: matches!(self.depth, Depth::Full { is_whole_graph: true, .. }),
            effort: PACKING_EFFORT,
            poll: &|| self.oracle.poll(),
        };
        let mut plan = trial.plan.clone();
        if self.may_overlap {
            self.overlapping(|asked| take_overlaps(self.oracle, &mut plan, asked))?;
        }
        Ok(estimate_arena(plan, asked))
    }

    /// Asks something about the overlaps that the priorities allow.
    fn overlapping<T>(&self, ask: impl FnOnce(Overlapping<'_>) -> T) -> T {
        let is_allowed =
            &|node: &Node, operand: usize| self.priorities.allows_overlap(node, operand);
        ask(Overlapping { kept: &self.arrivals.kept, is_allowed })
    }

    /// Asks the scheduler something about a plan.
    fn scheduling<T>(
        &self,
        plan: &Plan,
        ask: impl FnOnce(&Plan, Scheduling<'_>) -> T,
    ) -> Checked<T> {
        let asked = Scheduling {
            kept: &self.arrivals.kept,
            priorities: &BTreeMap::new(),
            fetches: &tuck_plan::fetches(self.oracle, plan)?,
            effort: SCHEDULING_EFFORT,
            poll: &|| self.oracle.poll(),
        };
        Ok(ask(plan, asked))
    }
}

/// The class of each value in the plain plan of an extracted graph.
fn classes_in_plan(extracted: &Extracted, plain: &EditedPlan) -> ValueMap<Option<ClassId>> {
    let planned = &plain.plan.graph;
    let sources = plain.moved.sources(planned);
    let class = |value: Value| {
        let source = sources[value]?;
        // The last op of a body that was written out gives the class's value, but it is not the
        // class's form, and so doesn't have that form's variants.
        let is_same_form = extracted.graph[source].op == planned[value].op;
        is_same_form.then_some(extracted.classes[source])
    };
    planned.values().map(class).collect()
}

/// The class of each value of a plan whose nodes have moved.
fn renumber_classes(
    classes: &ValueMap<Option<ClassId>>,
    moved: &Renumbering,
    plan: &Plan,
) -> ValueMap<Option<ClassId>> {
    moved.sources(&plan.graph).iter().map(|&source| classes[source?]).collect()
}

/// The same refusals in a plan whose nodes have moved, in the order of that plan.
fn renumber_refusals(refusals: &[RefusedVariant], moved: &Renumbering) -> Vec<RefusedVariant> {
    let mut refusals: Vec<_> = refusals.iter().map(|it| it.renumbered(moved)).collect();
    refusals.sort_by(|a, b| (a.value, &a.variant).cmp(&(b.value, &b.variant)));
    refusals
}
