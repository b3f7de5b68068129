//! Trying other choices for the classes that are alive at the peak.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::FxHashSet;
use tuck_ir::{Op, Provenance, Type, Value, Variant};
use tuck_ops::Checked;
use tuck_plan::{Footprint, Refusal};

use super::extract::{Extraction, Extractor, Stance};
use super::writers;
use crate::egraph::Maker;
use crate::selection::Selection;

/// A value takes part in the peak if it has at least this share of it.
const MIN_SHARE: usize = 32;
/// The most new classes that are searched below a form for one that a rule made.
const MAX_CONE: usize = 16;

/// One change of stance.
#[derive(Clone)]
enum Change {
    /// Gives these classes these forms.
    Forms(Vec<(usize, usize)>),
    Ban(Variant),
    Favour(Variant),
    Unshare,
}

/// What a change is, apart from where. Like layers of a model answer alike, so one trial speaks for
/// all.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Kind {
    op: Op,
    operands: Arc<[Type]>,
    nth: usize,
}

/// The peak, and then how many nodes reach it.
fn score(extraction: &Extraction<'_>) -> (usize, usize) {
    let peak = extraction.profile.iter().copied().max().unwrap_or(0);
    (peak, extraction.profile.iter().filter(|&&live| live == peak).count())
}

/// The best extraction found in so many trials.
pub(super) fn lower_peak<'s>(
    extractor: &Extractor<'_>,
    mut best: Extraction<'s>,
    mut trials: u64,
) -> Checked<Extraction<'s>> {
    if best.has_reordered && extractor.asked.options.effort >= best.plan.graph.nodes.len() as u64 {
        let calm = extractor.extract(Stance { reorder: false, ..best.stance.clone() })?;
        let is_forced = !extractor.asked.values.is_empty();
        if score(&calm).0 < score(&best).0 && !is_forced {
            best = calm;
        }
    }
    if trials > 0
        && let Some(trial) = writers::last_readers(extractor, &best)?
        && score(&trial).0 < score(&best).0
    {
        best = trial;
    }
    // Fewer nodes at the peak is progress, but is kept only once the peak itself falls.
    let mut ahead: Option<Extraction<'s>> = None;
    let (mut failed, mut helped) = (FxHashSet::default(), None);
    'improving: while trials > 0 {
        let current = ahead.as_ref().unwrap_or(&best);
        let mut changes = changes(extractor, current);
        changes.sort_by_key(|(kind, ..)| Some(kind) != helped.as_ref());
        for (kind, class, change) in changes {
            if trials == 0 || failed.contains(&kind) {
                continue;
            }
            trials -= 1;
            let trial = extractor.extract(change.applied(current.stance.clone(), class))?;
            if score(&trial) >= score(current) {
                failed.insert(kind);
            } else if score(&trial).0 < score(&best).0 {
                (best, ahead, helped) = (trial, None, Some(kind));
                failed.clear();
                continue 'improving;
            } else {
                (ahead, helped) = (Some(trial), Some(kind));
                continue 'improving;
            }
        }
        break;
    }
    Ok(best)
}

impl Change {
    fn applied<'s>(&self, mut stance: Stance<'s>, class: usize) -> Stance<'s> {
        match self {
            Self::Forms(forms) => {
                forms.iter().for_each(|&(class, form)| _ = stance.selection.switch(class, form))
            }
            Self::Ban(variant) => _ = stance.banned.insert((class, variant.clone())),
            Self::Favour(variant) => {
                stance.favoured.insert((class, variant.clone()));
                stance.reorder = true;
            }
            Self::Unshare => _ = stance.selection.unshared.insert(class),
        }
        stance
    }
}

/// The large values that are alive at the first peak, and the nodes that read them.
fn at_peak(extractor: &Extractor<'_>, extraction: &Extraction<'_>) -> BTreeSet<Value> {
    let (plan, peak) = (&extraction.plan, score(extraction).0);
    let at = extraction.profile.iter().position(|&live| live == peak).unwrap_or(0);
    let footprint = Footprint::of(plan, &extractor.kept(plan));
    let lifetimes = footprint.lifetimes(&plan.graph.values().collect::<Vec<_>>());
    let alive: FxHashSet<Value> = footprint
        .parts
        .iter()
        .zip(lifetimes)
        .filter(|(_, life)| life.contains(&at))
        .map(|(part, _)| part.buffer)
        .collect();
    let (users, returned) = (plan.graph.users(), plan.graph.returned());
    let is_alive = |value: &Value| {
        let is_needed =
            returned[*value] || users[*value].last().is_some_and(|last| last.index() >= at);
        is_needed
            && alive.contains(&plan[*value].buffer)
            && plan.graph[plan[*value].buffer].ty.bytes() >= peak / MIN_SHARE
    };
    let alive = plan.graph.values().filter(is_alive).filter(|value| {
        value.index() <= at || matches!(plan[*value].variant, Variant::View | Variant::Holds(_))
    });
    alive
        .flat_map(|value| users[value].iter().copied().chain([value]).collect::<Vec<_>>())
        .collect()
}

fn changes(extractor: &Extractor<'_>, extraction: &Extraction<'_>) -> Vec<(Kind, usize, Change)> {
    let (plan, selection) = (&extraction.plan, &extraction.stance.selection);
    let (users, mut changes) = (plan.graph.users(), Vec::new());
    for value in at_peak(extractor, extraction) {
        let Some(class) = extraction.classes[value] else { continue };
        let (node, meaning) = (&plan.graph[value], &selection.form(class).meaning);
        let mut own: Vec<Change> =
            other_forms(selection, class).into_iter().map(Change::Forms).collect();
        // A view of part of a buffer keeps all of it alive, and a write in place may force a bad
        // order.
        let is_suspect = match plan[value].variant {
            Variant::View => node.ty.elements() < plan.graph[plan[value].buffer].ty.elements(),
            Variant::Over(_) => !plan[value].after.is_empty(),
            _ => false,
        };
        let held = (0..node.operands.len()).filter(|&part| {
            plan[value].variant.holds(part) && !plan[node.operands[part]].view.is_dense()
        });
        let suspects = is_suspect
            .then(|| plan[value].variant.clone())
            .into_iter()
            .chain(held.map(|part| Variant::Holds(vec![part])));
        own.extend(
            suspects
                .filter(|variant| extractor.priorities.forced(node, variant).is_none())
                .map(Change::Ban),
        );
        // Only a variant that lost to another can win by going first.
        let from = extraction.refused.partition_point(|refusal| refusal.0 < value);
        let refused = extraction.refused[from..].iter().take_while(|refusal| refusal.0 == value);
        let lost = refused.filter(|refusal| {
            !matches!(
                refusal.2,
                Refusal::Static
                    | Refusal::Outlives
                    | Refusal::Island
                    | Refusal::TurnedOff
                    | Refusal::RaisesPeak
                    | Refusal::TooCostly
            )
        });
        own.extend(
            lost.filter(|_| extractor.asked.values.is_empty())
                .map(|refusal| Change::Favour(refusal.1.clone())),
        );
        // Computing it for each reader adds no arithmetic if it has none, or if the source did so
        // too.
        let is_free = meaning.flops == 0 || node.origin.by == Some(Provenance::Sharing);
        if is_free
            && users[value].len() > 1
            && plan[value].variant == Variant::Fresh
            && !node.op.is_source()
            && meaning.is_repeatable()
        {
            own.push(Change::Unshare);
        }
        let operands: Arc<[Type]> = meaning.operands[..].into();
        let kind = |nth: usize| Kind { op: meaning.op.clone(), operands: operands.clone(), nth };
        changes.extend(own.into_iter().enumerate().map(|(nth, change)| (kind(nth), class, change)));
    }
    changes.sort_by_key(|(.., change)| !matches!(change, Change::Forms(_)));
    changes
}

/// The ways to give a class another form. A fused op's is its body, alone or with a rule's form
/// inside.
fn other_forms(selection: &Selection<'_>, class: usize) -> Vec<Vec<(usize, usize)>> {
    let classes = &selection.choices.classes;
    let mut ways = Vec::new();
    for (index, form) in classes[class]
        .forms
        .iter()
        .enumerate()
        .filter(|(index, _)| *index != selection.chosen(class))
    {
        let (mut cone, mut next) = (form.operands.to_vec(), 0);
        while let Some(&inner) = cone.get(next).filter(|_| next < MAX_CONE) {
            next += 1;
            if selection.computed(inner).is_none() {
                let is_other = |&other: &usize| {
                    other != selection.chosen(inner)
                        && matches!(classes[inner].forms[other].maker, Maker::Rule(_))
                };
                ways.extend(
                    (0..classes[inner].forms.len())
                        .filter(is_other)
                        .map(|other| vec![(inner, other), (class, index)]),
                );
                cone.extend(&selection.form(inner).operands);
            }
        }
        ways.push(vec![(class, index)]);
    }
    ways
}
