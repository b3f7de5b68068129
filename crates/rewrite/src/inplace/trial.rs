//! One trial: from a strategy to a scheduled plan and its peak.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tuck_ir::{EditedPlan, Plan, Renumbering, StorageKind, Value, ValueMap, Variant};
use tuck_ops::{Checked, Oracle};
use tuck_plan::{AliasModel, Arrivals, Refusal, Schedule, Scheduling, plain_segment, schedule};

use super::priorities::Priorities;
use super::strategy::Strategy;
use super::twins::fall_back;
use crate::extract::{Extracted, extract_graph};
use crate::ids::ClassId;

/// How many partial orders the scheduler may try in each trial. It only has to estimate the peak,
/// since the `schedule` pass comes later.
const SCHEDULING_EFFORT: u64 = 20_000;

/// What a strategy comes to.
pub(super) struct Trial<'a> {
    pub(super) strategy: Strategy<'a>,
    pub(super) plan: Plan,
    /// The class of each value of the plan. A node that planning added has none.
    pub(super) classes: ValueMap<Option<ClassId>>,
    /// The variants that were not accepted, in the order of the plan.
    pub(super) refused: Vec<RefusedVariant>,
    /// Whether some node was moved for the sake of a variant.
    pub(super) has_reordered: bool,
    pub(super) score: PeakScore,
    /// The position of the first node that reaches the peak.
    pub(super) peak_position: usize,
}

impl Trial<'_> {
    /// The variants that one node was refused.
    pub(super) fn refused_to(&self, value: Value) -> &[RefusedVariant] {
        let start = self.refused.partition_point(|refused| refused.value < value);
        let end = self.refused.partition_point(|refused| refused.value <= value);
        &self.refused[start..end]
    }
}

/// A variant that a node did not get.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct RefusedVariant {
    pub(super) value: Value,
    pub(super) variant: Variant,
    pub(super) reason: Refusal,
}

impl RefusedVariant {
    /// The same refusal in a plan whose nodes have moved.
    pub(super) fn renumbered(&self, moved: &Renumbering) -> Self {
        let reason = self.reason.renumbered(moved);
        Self { value: moved[self.value], variant: self.variant.clone(), reason }
    }
}

/// How good a plan is. Lower is better, and the fields are compared in order.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PeakScore {
    /// The most bytes that are live at once.
    pub(super) peak: usize,
    /// How many nodes reach that.
    nodes_at_peak: usize,
}

/// A variant to offer to the alias model.
struct VariantOffer {
    value: Value,
    class: ClassId,
    variant: Variant,
    is_twin: bool,
    is_favoured: bool,
    priority: i64,
    /// The size of the result.
    bytes: usize,
}

/// Runs trials, and holds what is the same for all of them.
pub(super) struct TrialRunner<'a> {
    pub(super) oracle: &'a dyn Oracle,
    /// Parameters come first in every trial's plan, so these hold for all of them.
    pub(super) arrivals: &'a Arrivals,
    pub(super) shared_weights: &'a [Value],
    pub(super) priorities: Priorities<'a>,
    pub(super) may_overlap: bool,
}

impl TrialRunner<'_> {
    pub(super) fn run<'s>(&self, mut strategy: Strategy<'s>) -> Checked<Trial<'s>> {
        loop {
            let mut trial = self.run_with_any_twins(strategy)?;
            let mut stands = true;
            for refused in &trial.refused {
                let Some(class) = trial.classes[refused.value] else { continue };
                if trial.strategy.selection.form(class).is_twin {
                    let note =
                        refused.reason.explain(&trial.plan.graph, refused.value, &refused.variant);
                    trial.strategy.refused_twins.push(note);
                    fall_back(&mut trial.strategy, class);
                    stands = false;
                }
            }
            if stands {
                return Ok(trial);
            }
            strategy = trial.strategy;
        }
    }

    fn run_with_any_twins<'s>(&self, strategy: Strategy<'s>) -> Checked<Trial<'s>> {
        // Start from the plan of the chosen forms in which nothing is in place.
        let extracted = extract_graph(&strategy.selection);
        let plain = plain_segment(self.oracle, &extracted.graph, self.shared_weights)?;
        let classes = classes_in_plan(&extracted, &plain);

        // Take what variants can be had. Views are copies until they are accepted, which would
        // mislead a scheduler, so this is done in the order of the source.
        let mut model =
            AliasModel::new(self.oracle, plain.plan, self.arrivals, strategy.reordering)?;
        let refused = self.offer_variants(&mut model, &strategy, &classes);
        let has_reordered = model.has_reordered();
        let aliased = model.finish();

        // Find a good order, which gives the peak.
        let Schedule { order, mut profile, .. } = self.schedule(&aliased.plan)?;
        let scheduled = aliased.plan.reordered(&order);
        if self.may_overlap {
            let kept = &self.arrivals.kept;
            profile = tuck_plan::overlapped_profile(self.oracle, &scheduled.plan, kept)?;
        }
        let peak = profile.iter().copied().max().unwrap_or(0);
        let nodes_at_peak = profile.iter().filter(|&&live| live == peak).count();

        // Both of those stages moved nodes, so what is known of each must follow it.
        let moved = aliased.moved.then(&scheduled.moved);
        let sources = moved.sources(&scheduled.plan.graph);
        Ok(Trial {
            strategy,
            plan: scheduled.plan,
            classes: sources.iter().map(|&source| classes[source?]).collect(),
            refused: renumber_refusals(&refused, &moved),
            has_reordered,
            score: PeakScore { peak, nodes_at_peak },
            peak_position: profile.iter().position(|&live| live == peak).unwrap_or(0),
        })
    }

    /// Offers each variant to the model, best first, and gives those that were refused.
    fn offer_variants(
        &self,
        model: &mut AliasModel<'_>,
        strategy: &Strategy<'_>,
        classes: &ValueMap<Option<ClassId>>,
    ) -> Vec<RefusedVariant> {
        let mut refused = Vec::new();
        for offer in self.ranked_offers(model, strategy, classes) {
            self.oracle.poll();
            let outcome = if offer.priority <= 0 {
                Err(Refusal::TurnedOff)
            } else if strategy.banned.contains(offer.class, &offer.variant) {
                // A ban lasts only if it lowers the peak, so that is the reason for the user.
                Err(Refusal::RaisesPeak)
            } else {
                model.propose(offer.value, &offer.variant)
            };
            if let Err(reason) = outcome {
                refused.push(RefusedVariant { value: offer.value, variant: offer.variant, reason });
            }
        }
        refused
    }

    /// The variants of the chosen forms, in the order that they are tried.
    fn ranked_offers(
        &self,
        model: &AliasModel<'_>,
        strategy: &Strategy<'_>,
        classes: &ValueMap<Option<ClassId>>,
    ) -> Vec<VariantOffer> {
        let mut offers = Vec::new();
        for (value, &class) in classes.iter_enumerated() {
            let Some(class) = class else { continue };
            let form = strategy.selection.form(class);
            if model.plan().kind(value) != StorageKind::Arena && !form.is_twin {
                continue;
            }
            for variant in &form.variants {
                offers.push(VariantOffer {
                    value,
                    class,
                    variant: variant.clone(),
                    is_twin: form.is_twin,
                    is_favoured: strategy.favoured.contains(class, variant),
                    priority: self.priorities.of(model, value, &form.meaning, variant),
                    bytes: form.meaning.result.bytes(),
                });
            }
        }

        // Larger results go first, since they save the most where two variants exclude each other.
        let rank = |it: &VariantOffer| {
            (Reverse((it.is_twin, it.is_favoured, it.priority, it.bytes)), it.value)
        };
        offers
            .sort_unstable_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| a.variant.cmp(&b.variant)));
        offers
    }

    fn schedule(&self, plan: &Plan) -> Checked<Schedule> {
        let asked = Scheduling {
            kept: &self.arrivals.kept,
            priorities: &BTreeMap::new(),
            fetches: &tuck_plan::fetches(self.oracle, plan)?,
            effort: SCHEDULING_EFFORT,
            poll: &|| self.oracle.poll(),
        };
        Ok(schedule(plan, asked))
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

/// The same refusals in a plan whose nodes have moved, in the order of that plan.
fn renumber_refusals(refusals: &[RefusedVariant], moved: &Renumbering) -> Vec<RefusedVariant> {
    let mut refusals: Vec<_> = refusals.iter().map(|it| it.renumbered(moved)).collect();
    refusals.sort_by(|a, b| (a.value, &a.variant).cmp(&(b.value, &b.variant)));
    refusals
}
