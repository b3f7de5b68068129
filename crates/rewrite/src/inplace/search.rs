//! Looking for a strategy with a lower peak than the first.
//!
//! Two broad alternatives come first, each of which changes many decisions at once. Then a hill
//! climb changes one decision at a time. It always takes the first change that helps.

use rustc_hash::FxHashSet;
use tuck_ops::Checked;
use tuck_plan::Reordering;

use super::changes::{ChangeKind, changes_at_peak};
use super::last_readers::try_last_readers;
use super::strategy::Strategy;
use super::trial::{Trial, TrialRunner};

/// The trial with the lowest peak that was found. The hill climb may run `max_trials` of them.
pub(super) fn lower_peak<'s>(
    runner: &TrialRunner<'_>,
    first: Trial<'s>,
    max_trials: u64,
) -> Checked<Trial<'s>> {
    let mut best = first;
    if let Some(trial) = try_source_order(runner, &best)?
        && trial.score.peak < best.score.peak
    {
        best = trial;
    }
    if max_trials > 0
        && let Some(trial) = try_last_readers(runner, &best)?
        && trial.score.peak < best.score.peak
    {
        best = trial;
    }

    let climb = HillClimb {
        runner,
        trials_left: max_trials,
        unhelpful: FxHashSet::default(),
        last_helpful: None,
    };
    climb.run(best)
}

/// The same trial with no node moved for the sake of a variant, if that could differ.
///
/// A reader that is moved ahead of a write has its result live for longer, which may cost more than
/// the write saves.
fn try_source_order<'s>(runner: &TrialRunner<'_>, from: &Trial<'s>) -> Checked<Option<Trial<'s>>> {
    let is_affordable = runner.asked.options.effort >= from.plan.graph.nodes.len() as u64;
    // A variant that the user asked for may need the nodes to move.
    if !from.has_reordered || !is_affordable || runner.priorities.has_forced() {
        return Ok(None);
    }
    runner.run(Strategy { reordering: Reordering::Forbidden, ..from.strategy.clone() }).map(Some)
}

struct HillClimb<'r, 'a> {
    runner: &'r TrialRunner<'a>,
    trials_left: u64,
    /// The kinds of change that have failed since the peak last fell. They are not tried again.
    unhelpful: FxHashSet<ChangeKind>,
    /// It is tried first, since the next layer of the model probably needs the same.
    last_helpful: Option<ChangeKind>,
}

impl HillClimb<'_, '_> {
    fn run<'s>(mut self, mut best: Trial<'s>) -> Checked<Trial<'s>> {
        // Twelve equal layers reach the peak twelve times, and it falls only once all are changed.
        // So a trial with fewer nodes at the peak is progress, but is returned only if that
        // happens.
        let mut on_plateau: Option<Trial<'s>> = None;
        while let Some(better) = self.improve(on_plateau.as_ref().unwrap_or(&best))? {
            if better.score.peak < best.score.peak {
                best = better;
                on_plateau = None;
                self.unhelpful.clear();
            } else {
                on_plateau = Some(better);
            }
        }
        Ok(best)
    }

    /// The trial of the first change that gives a better score, if one is found in time.
    fn improve<'s>(&mut self, current: &Trial<'s>) -> Checked<Option<Trial<'s>>> {
        if self.trials_left == 0 {
            return Ok(None);
        }
        let mut changes = changes_at_peak(self.runner, current);
        changes.sort_by_key(|change| Some(&change.kind) != self.last_helpful.as_ref());

        for change in changes {
            if self.trials_left == 0 {
                break;
            }
            if self.unhelpful.contains(&change.kind) {
                continue;
            }
            self.trials_left -= 1;
            let trial = self.runner.run(change.applied_to(&current.strategy))?;
            if trial.score < current.score {
                self.last_helpful = Some(change.kind);
                return Ok(Some(trial));
            }
            self.unhelpful.insert(change.kind);
        }
        Ok(None)
    }
}
