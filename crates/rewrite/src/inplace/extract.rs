//! One greedy extraction: from a form for each class to a scheduled plan.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Graph, Plan, StorageKind, Value, Variant};
use tuck_ops::{Checked, Oracle};
use tuck_plan::{AliasModel, Refusal, Scheduling, kept_inputs, plain, schedule};

use super::Inplacing;
use super::priorities::Priorities;
use crate::selection::Selection;

/// How many partial orders the scheduler may try for each estimate of the peak.
const SCHEDULING_EFFORT: u64 = 20_000;

/// Everything that a revisit can change.
#[derive(Clone)]
pub(super) struct Stance<'a> {
    pub(super) selection: Selection<'a>,
    /// Variants, by class, that are not tried, and that are tried before all others.
    pub(super) banned: BTreeSet<(usize, Variant)>,
    pub(super) favoured: BTreeSet<(usize, Variant)>,
    pub(super) reorder: bool,
}

impl<'a> Stance<'a> {
    pub(super) fn new(selection: Selection<'a>, reorder: bool) -> Self {
        Self { selection, banned: BTreeSet::new(), favoured: BTreeSet::new(), reorder }
    }
}

/// What a stance comes to.
pub(super) struct Extraction<'a> {
    pub(super) stance: Stance<'a>,
    pub(super) plan: Plan,
    /// The class of each value. A copy made for an output has none, nor has a part of an inlined
    /// body.
    pub(super) classes: Vec<Option<usize>>,
    /// The bytes alive at each node.
    pub(super) profile: Vec<usize>,
    pub(super) refused: Vec<(Value, Variant, Refusal)>,
    pub(super) has_reordered: bool,
}

impl Extraction<'_> {
    /// The reason for each variant that was refused, except to a node that got another.
    pub(super) fn refusals(&self, oracle: &dyn Oracle) -> Vec<Diagnostic> {
        let matters = |(value, variant, _): &&(Value, Variant, Refusal)| {
            self.plan[*value].variant == Variant::Fresh || matches!(variant, Variant::Holds(_))
        };
        let explain = |(value, variant, why): &(Value, Variant, Refusal)| {
            let note = why.explain(&self.plan.graph, *value, variant);
            // An operand that is not read was given as a place to write, so the author expects it
            // to be used.
            let is_unwritable =
                matches!(why, Refusal::Static | Refusal::NotParallelWritable { .. })
                    && oracle
                        .meaning(&self.plan.graph, *value)
                        .is_ok_and(|meaning| !meaning.reads(variant.operand()));
            if !is_unwritable {
                return note;
            }
            Diagnostic { labels: note.labels, ..Diagnostic::warning("unwritable-target", note.message) }
                .help("it gets a buffer of its own; to load in place, give it a tensor that can be written")
        };
        self.refused.iter().filter(matters).map(explain).collect()
    }
}

pub(super) struct Extractor<'a> {
    oracle: &'a dyn Oracle,
    pub(super) asked: Inplacing<'a>,
    pub(super) priorities: Priorities<'a>,
}

/// Where each value of a plan goes when it is put in this order.
fn positions(order: &[Value]) -> Vec<Value> {
    let mut positions = order.to_vec();
    order.iter().enumerate().for_each(|(position, old)| positions[*old] = Value::at(position));
    positions
}

/// The classes of the nodes that `planned` has kept from `graph`. Inlining a body moves the nodes
/// after it.
fn carried_over(graph: &Graph, classes: Vec<usize>, planned: &Graph) -> Vec<Option<usize>> {
    let known: FxHashMap<_, _> = graph
        .nodes
        .iter()
        .zip(classes)
        .map(|(node, class)| (&node.name, (&node.op, class)))
        .collect();
    planned
        .nodes
        .iter()
        .map(|node| known.get(&node.name).filter(|known| *known.0 == node.op).map(|known| known.1))
        .collect()
}

impl<'a> Extractor<'a> {
    pub(super) fn new(oracle: &'a dyn Oracle, asked: Inplacing<'a>) -> Self {
        Self { oracle, asked, priorities: Priorities::new(asked) }
    }

    pub(super) fn kept(&self, plan: &Plan) -> Vec<Value> {
        kept_inputs(&plan.graph, |name| self.asked.keep.keeps(name))
    }

    fn schedule(&self, plan: &Plan) -> Checked<(Vec<Value>, Vec<usize>)> {
        let (kept, fetches, poll) =
            (&self.kept(plan), &tuck_plan::fetches(self.oracle, plan)?, &|| self.oracle.poll());
        Ok(schedule(
            plan,
            Scheduling {
                kept,
                priorities: &BTreeMap::new(),
                fetches,
                effort: SCHEDULING_EFFORT,
                poll,
            },
        ))
    }

    pub(super) fn extract<'s>(&self, stance: Stance<'s>) -> Checked<Extraction<'s>> {
        let (graph, classes) = stance.selection.graph();
        let plan = plain(self.oracle, &graph)?;
        let classes = carried_over(&graph, classes, &plan.graph);
        // Views are copies until they are accepted, which would mislead a scheduler. So the order
        // to start from is the source's, and it is improved once the variants are known.
        let kept = self.kept(&plan);
        let mut model = AliasModel::new(self.oracle, plan, &kept, stance.reorder)?;
        let mut refused = Vec::new();
        for (priority, value, variant) in self.candidates(&model, &stance, &classes) {
            self.oracle.poll();
            let outcome = if priority <= 0 {
                Err(Refusal::TurnedOff)
            } else if classes[value]
                .is_some_and(|class| stance.banned.contains(&(class, variant.clone())))
            {
                Err(Refusal::RaisesPeak)
            } else {
                model.propose(value, &variant)
            };
            refused.extend(outcome.err().map(|why| (value, variant, why)));
        }
        let has_reordered = model.has_reordered();
        let (plan, first_order) = model.finish();
        let (order, profile) = self.schedule(&plan)?;
        let sources: Vec<Value> = order.iter().map(|value| first_order[*value]).collect();
        let moved = positions(&sources);
        let moved = |value: Value| moved[value];
        refused.sort_by_key(|refusal| (moved(refusal.0), refusal.1.clone()));
        Ok(Extraction {
            plan: plan.reordered(&order).plan,
            classes: sources.iter().map(|value| classes[*value]).collect(),
            refused: refused
                .into_iter()
                .map(|(value, variant, why)| (moved(value), variant, why.renumbered(moved)))
                .collect(),
            stance,
            profile,
            has_reordered,
        })
    }

    /// The variants of the chosen forms: by priority, then by the size of the result, then in
    /// source order.
    fn candidates(
        &self,
        model: &AliasModel<'_>,
        stance: &Stance<'_>,
        classes: &[Option<usize>],
    ) -> Vec<(i64, Value, Variant)> {
        let (plan, mut candidates) = (model.plan(), Vec::new());
        for (value, &class) in plan
            .graph
            .values()
            .zip(classes)
            .filter(|(value, _)| plan.kind(*value) == StorageKind::Arena)
        {
            let Some(class) = class else { continue };
            let form = stance.selection.form(class);
            for variant in &form.variants {
                let declared =
                    form.meaning.declared(variant).and_then(|proposal| proposal.priority);
                let priority = self.priorities.of(model, value, variant, declared);
                let is_favoured = stance.favoured.contains(&(class, variant.clone()));
                candidates.push((
                    Reverse((is_favoured, priority, form.meaning.result.bytes())),
                    value,
                    variant.clone(),
                ));
            }
        }
        candidates.sort_unstable();
        candidates.into_iter().map(|(rank, value, variant)| (rank.0.1, value, variant)).collect()
    }
}
