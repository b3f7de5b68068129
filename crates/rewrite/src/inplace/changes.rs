//! The changes of strategy that might lower the peak of a trial.
//!
//! Only a large value that is live at the peak, or a node that reads one, is worth a change.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tuck_ir::{Op, Operands, Plan, Provenance, StorageKind, Type, Value, ValueMap, Variant};
use tuck_ops::ChainFinder;
use tuck_plan::Footprint;

use super::strategy::Strategy;
use super::trial::{Trial, TrialRunner};
use crate::egraph::AddedBy;
use crate::extract::{Form, Selection};
use crate::ids::{ClassId, FormId};

/// A buffer is large if it is at least one part in this many of the peak.
const LARGE_FRACTION: usize = 32;
/// The most classes below a form that are searched for a form that a rule made.
const MAX_INNER_CLASSES: usize = 16;

/// One decision about one class, made otherwise.
pub(super) struct StrategyChange {
    pub(super) kind: ChangeKind,
    /// The rewrite that made its form, if it takes such a form.
    pub(super) maker: Option<AddedBy>,
    class: ClassId,
    action: Action,
}

/// What a change is, apart from where it is made. The equal layers of a model answer alike, so one
/// trial speaks for all changes of a kind.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct ChangeKind {
    op: Op,
    operand_types: Arc<[Type]>,
    /// Its position among the changes for that node.
    position: usize,
}

enum Action {
    /// Compute the class in another form, perhaps with another form for a class that this needs.
    UseForm { form: FormId, inner: Option<InnerForm> },
    /// Give up a variant that was accepted.
    Ban(Variant),
    /// Try a refused variant before all others.
    Favour(Variant),
    /// Compute the class once for each of its readers.
    Rematerialise,
}

impl Action {
    fn maker(&self, selection: &Selection<'_>, class: ClassId) -> Option<AddedBy> {
        let &Self::UseForm { form, inner } = self else { return None };
        let InnerForm { class, form } = inner.unwrap_or(InnerForm { class, form });
        let added_by = selection.choices.classes[class].forms[form].added_by;
        added_by.value().is_none().then_some(added_by)
    }
}

/// A form for a class that is not computed yet.
#[derive(Clone, Copy)]
struct InnerForm {
    class: ClassId,
    form: FormId,
}

/// Which of the variants that a plan has are tried without.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Bans {
    /// Those that may cost more than they save.
    Doubtful,
    All,
}

impl StrategyChange {
    /// Whether it changes the graph, and not just a variant.
    pub(super) fn is_of_form(&self) -> bool {
        matches!(self.action, Action::UseForm { .. } | Action::Rematerialise)
    }

    pub(super) fn applied_to<'s>(
        &self,
        runner: &TrialRunner<'_>,
        strategy: &Strategy<'s>,
    ) -> Strategy<'s> {
        let mut strategy = strategy.clone();
        match &self.action {
            Action::UseForm { form, inner } => {
                if let Some(inner) = inner {
                    strategy.selection.choose(inner.class, inner.form);
                }
                strategy.selection.choose(self.class, *form);
            }
            Action::Ban(variant) => strategy.banned.insert(self.class, variant),
            Action::Favour(variant) => {
                strategy.favoured.insert(self.class, variant);
                // What refused it may have been the order.
                strategy.reordering = runner.reordering;
            }
            Action::Rematerialise => strategy.selection.rematerialise(self.class),
        }
        strategy
    }
}

/// The changes to try: first to forms that rewrites made, then to other forms, then the rest. Each
/// group is in the order of the plan.
pub(super) fn changes_at_peak(
    runner: &TrialRunner<'_>,
    trial: &Trial<'_>,
    bans: Bans,
) -> Vec<StrategyChange> {
    let plan = &trial.plan;
    let selection = &trial.strategy.selection;
    let users = plan.graph.users();

    let mut changes = Vec::new();
    for value in nodes_at_peak(runner, trial, &users) {
        let Some(class) = trial.classes[value] else { continue };
        let meaning = &selection.form(class).meaning;

        let mut actions = other_forms(selection, class);
        actions.extend(variants_to_ban(plan, value, bans).into_iter().map(Action::Ban));
        for refused in trial.refused_to(value) {
            if refused.reason.may_succeed_if_first() {
                actions.push(Action::Favour(refused.variant.clone()));
            }
        }
        // Only a value with a buffer of its own frees one in this way.
        if plan[value].variant == Variant::Fresh && is_free_to_rematerialise(trial, &users, value) {
            actions.push(Action::Rematerialise);
        }

        let types: Arc<[Type]> = meaning.operands[..].into();
        for (position, action) in actions.into_iter().enumerate() {
            let kind =
                ChangeKind { op: meaning.op.clone(), operand_types: types.clone(), position };
            let maker = action.maker(selection, class);
            changes.push(StrategyChange { kind, maker, class, action });
        }
    }
    changes.sort_by_key(|change| {
        (change.maker.is_none(), !matches!(change.action, Action::UseForm { .. }))
    });
    changes
}

/// The values that are live in a large buffer at the first peak, and the nodes that read them.
fn nodes_at_peak(
    runner: &TrialRunner<'_>,
    trial: &Trial<'_>,
    users: &ValueMap<Operands>,
) -> BTreeSet<Value> {
    let plan = &trial.plan;
    let now = trial.peak.position;
    let live_buffers = buffers_live_at(plan, &runner.arrivals.kept, now);
    let is_output = plan.graph.returned();

    let mut nodes = BTreeSet::new();
    for value in plan.graph.values() {
        let buffer = plan[value].buffer;
        let is_large = plan.graph[buffer].ty.bytes() >= trial.peak.bytes / LARGE_FRACTION;
        // The bytes of a view, or of a node that holds its operands, are there before the node is.
        let has_begun = value.index() <= now
            || matches!(plan[value].variant, Variant::View | Variant::Holds(_));
        let is_still_needed =
            is_output[value] || users[value].last().is_some_and(|last| last.index() >= now);
        if is_large && has_begun && is_still_needed && live_buffers.contains(&buffer) {
            nodes.insert(value);
            nodes.extend(&users[value]);
            nodes.extend(chains_after(trial, users, value));
        }
    }
    nodes
}

/// The nodes that a value leads to through nodes of one reader, and that could be chains. A chain
/// takes in all the nodes on the way, which is how an attention does without its scores.
fn chains_after(trial: &Trial<'_>, users: &ValueMap<Operands>, value: Value) -> Vec<Value> {
    let only_reader = |&value: &Value| {
        let &first = users[value].first()?;
        users[value].iter().all(|&user| user == first).then_some(first)
    };
    let classes = &trial.strategy.selection.choices.classes;
    let has_chain = |&value: &Value| {
        let mut forms = trial.classes[value].into_iter().flat_map(|class| &classes[class].forms);
        forms.any(|form| form.added_by == AddedBy::Chain)
    };
    let readers = std::iter::successors(only_reader(&value), only_reader);
    readers.take(ChainFinder::MAX_INNER_NODES + 1).filter(has_chain).collect()
}

/// The buffers of which some part is live at a position of a plan.
fn buffers_live_at(plan: &Plan, kept: &[Value], position: usize) -> FxHashSet<Value> {
    let footprint = Footprint::of(plan, kept);
    let order: Vec<Value> = plan.graph.values().collect();
    let parts = footprint.parts.iter().zip(footprint.live_ranges(&order));
    parts.filter(|(_, range)| range.contains(&position)).map(|(part, _)| part.buffer).collect()
}

/// The variants that a node has, and that it is to be tried without.
fn variants_to_ban(plan: &Plan, value: Value, bans: Bans) -> Vec<Variant> {
    let node = &plan.graph[value];
    let storage = &plan[value];
    match &storage.variant {
        Variant::View | Variant::Over(_) if bans == Bans::All => vec![storage.variant.clone()],
        // A view of part of a buffer may keep all of it live.
        Variant::View if node.ty.elements() < plan.graph[storage.buffer].ty.elements() => {
            vec![Variant::View]
        }
        // A write that waits for other readers may force a bad order.
        Variant::Over(_) if !storage.after.is_empty() => vec![storage.variant.clone()],
        // An operand that is strided in the result keeps the gaps between its rows live too.
        Variant::Holds(held) => {
            let is_banned = |&&position: &&usize| {
                bans == Bans::All || !plan[node.operands[position]].view.is_dense()
            };
            held.iter().filter(is_banned).map(|&position| Variant::Holds(vec![position])).collect()
        }
        _ => Vec::new(),
    }
}

/// Whether a value has several readers, and computing it once for each would take no more
/// arithmetic than the model as it was written.
fn is_free_to_rematerialise(trial: &Trial<'_>, users: &ValueMap<Operands>, value: Value) -> bool {
    let Some(class) = trial.classes[value] else { return false };
    let node = &trial.plan.graph[value];
    let meaning = &trial.strategy.selection.form(class).meaning;
    let was_repeated_in_model = node.origin.by == Some(Provenance::Sharing);
    let is_step = trial.plan.kind(value) == StorageKind::Arena && !node.op.is_source();
    is_step
        && users[value].len() > 1
        && meaning.is_repeatable()
        && (meaning.flops == 0 || was_repeated_in_model)
}

/// The classes that are free to be computed once for each reader.
pub(super) fn rematerialisable_classes(trial: &Trial<'_>) -> impl Iterator<Item = ClassId> {
    let users = trial.plan.graph.users();
    let values = trial.plan.graph.values();
    let free = values.filter(move |&value| is_free_to_rematerialise(trial, &users, value));
    free.filter_map(|value| trial.classes[value])
}

/// Whether the search could come to any other graph than a trial's.
pub(super) fn has_other_forms(trial: &Trial<'_>) -> bool {
    let classes = &trial.strategy.selection.choices.classes;
    classes.iter().any(|class| class.forms.len() > 1)
        || rematerialisable_classes(trial).next().is_some()
}

/// The ways to give a class another form.
///
/// The other form of a fused op is its body, and a rule may have matched deep inside that. Opening
/// the op up helps only together with the rule's form, so such pairs are tried as one change.
fn other_forms(selection: &Selection<'_>, class: ClassId) -> Vec<Action> {
    let mut actions = Vec::new();
    for (id, form) in selection.choices.classes[class].forms.iter_enumerated() {
        if id == selection.chosen(class) {
            continue;
        }
        for inner in rule_forms_below(selection, form) {
            actions.push(Action::UseForm { form: id, inner: Some(inner) });
        }
        actions.push(Action::UseForm { form: id, inner: None });
    }
    actions
}

/// The forms that rules made for the classes that only `form` would need, nearest first.
fn rule_forms_below(selection: &Selection<'_>, form: &Form) -> Vec<InnerForm> {
    let mut found = Vec::new();
    let mut queue = form.operands.to_vec();
    for position in 0..MAX_INNER_CLASSES {
        let Some(&class) = queue.get(position) else { break };
        if selection.is_computed(class) {
            continue;
        }
        for (id, other) in selection.choices.classes[class].forms.iter_enumerated() {
            if id != selection.chosen(class) && other.added_by.rule().is_some() {
                found.push(InnerForm { class, form: id });
            }
        }
        queue.extend(&selection.form(class).operands);
    }
    found
}
