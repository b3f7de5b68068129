//! Taking the twins that rules make, such as `whiten_inplace(x) over x` for `whiten(x)`.
//!
//! A twin is preferred wherever its variant is safe and the peak is no higher. That holds in every
//! segment, so it is settled in the first plan, and not left to the search.

use std::collections::BTreeSet;

use tuck_ir::Diagnostic;
use tuck_ops::Checked;

use super::draft::{Draft, RefusedVariant};
use super::strategy::Strategy;
use super::trial::{Trial, TrialRunner};
use crate::extract::{Selection, lost_matches};
use crate::ids::{ClassId, FormId};

/// The most twins that are tried one by one, where they can't all be taken.
const MAX_SINGLE_TRIALS: usize = 64;

/// The trial `without` twins, with as many of them as leave its peak no higher.
pub(super) fn take_twins<'s>(runner: &TrialRunner<'_>, without: Trial<'s>) -> Checked<Trial<'s>> {
    let selection = &without.strategy.selection;
    let classes = selection.choices.classes.keys();
    let twins: Vec<(ClassId, FormId)> =
        classes.filter_map(|class| Some((class, next_twin(selection, class)?))).collect();
    if twins.is_empty() {
        return Ok(without);
    }

    let with = |trial: &Trial<'s>, twins: &[(ClassId, FormId)]| {
        let mut strategy = trial.strategy.clone();
        for &(class, form) in twins {
            strategy.selection.choose(class, form);
        }
        runner.run(strategy)
    };
    let all = with(&without, &twins)?;
    if all.peak.bytes <= without.peak.bytes {
        return Ok(all);
    }

    let mut best = without;
    for twin in twins.into_iter().take(MAX_SINGLE_TRIALS) {
        let trial = with(&best, &[twin])?;
        if trial.peak.bytes <= best.peak.bytes {
            best = trial;
        }
    }
    Ok(best)
}

/// Changes the form of each class whose twin the draft has refused, and says whether there was one.
/// It takes its next twin, or else its oldest form, which is never a twin.
pub(super) fn give_up_refused_twins(strategy: &mut Strategy<'_>, draft: &Draft<'_>) -> bool {
    let mut refused_classes = BTreeSet::new();
    for RefusedVariant { value, variant, reason } in &draft.refused {
        if let Some(class) = draft.classes[*value]
            && strategy.selection.form(class).is_twin
        {
            let note = reason.explain(&draft.model.plan().graph, *value, variant);
            strategy.refused_twins.insert(class, note);
            refused_classes.insert(class);
        }
    }
    for &class in &refused_classes {
        let form = next_twin(&strategy.selection, class).unwrap_or(FormId::from(0));
        strategy.selection.choose(class, form);
    }
    !refused_classes.is_empty()
}

/// What became of each match of a rule, and why the variant of each unused twin was refused.
pub(super) fn explain_matches(strategy: &Strategy<'_>) -> Vec<Diagnostic> {
    let selection = &strategy.selection;
    let mut refusals = Vec::new();
    for (&class, note) in &strategy.refused_twins {
        if selection.is_computed(class) && !selection.form(class).is_twin {
            refusals.push(note.clone());
        }
    }
    let mut notes = lost_matches(selection, "gives a plan that is as good");
    if refusals.is_empty() {
        return notes;
    }

    // Where a twin was refused, the form that won need not be as good.
    let reworded = lost_matches(selection, "needs no variant that is refused there");
    for (note, reworded) in notes.iter_mut().zip(reworded) {
        if refusals.iter().any(|refusal| refusal.subject() == note.subject()) {
            *note = reworded;
        }
    }
    notes.extend(refusals);
    notes
}

/// The first twin of a class that comes after its chosen form.
fn next_twin(selection: &Selection<'_>, class: ClassId) -> Option<FormId> {
    let mut forms = selection.choices.classes[class].forms.iter_enumerated();
    forms.find(|&(id, form)| form.is_twin && id > selection.chosen(class)).map(|(id, _)| id)
}
