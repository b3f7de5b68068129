//! Taking the twins that rules make, such as `whiten_inplace(x) over x` for `whiten(x)`.
//!
//! A twin is preferred wherever its variant is safe and the peak is no higher. That holds in every
//! segment, so it is settled in the first plan, and not left to the search.

use tuck_ops::Checked;

use super::strategy::Strategy;
use super::trial::{Trial, TrialRunner};
use crate::extract::Selection;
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
    if all.score.peak <= without.score.peak {
        return Ok(all);
    }

    let mut best = without;
    for twin in twins.into_iter().take(MAX_SINGLE_TRIALS) {
        let trial = with(&best, &[twin])?;
        if trial.score.peak <= best.score.peak {
            best = trial;
        }
    }
    Ok(best)
}

/// Gives up a class's twin for its next one, or else for its oldest form, which is never a twin.
pub(super) fn fall_back(strategy: &mut Strategy<'_>, class: ClassId) {
    let form = next_twin(&strategy.selection, class).unwrap_or(FormId::from(0));
    strategy.selection.choose(class, form);
}

/// The first twin of a class that comes after its chosen form.
fn next_twin(selection: &Selection<'_>, class: ClassId) -> Option<FormId> {
    let mut forms = selection.choices.classes[class].forms.iter_enumerated();
    forms.find(|&(id, form)| form.is_twin && id > selection.chosen(class)).map(|(id, _)| id)
}
