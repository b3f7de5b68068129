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

/// How far the search goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Depth {
    /// It takes the first trial.
    None,
    /// It also tries the order of the source.
    Quick,
    /// It also tries the last readers, and then climbs for up to this many trials.
    Full { max_trials: u64 },
}

/// What the search came to.
pub(super) struct Found<'s> {
    /// The trial with the lowest peak.
    pub(super) best: Trial<'s>,
    /// Whether there were changes left to try when the trials ran out.
    pub(super) is_cut_short: bool,
}

pub(super) fn lower_peak<'s>(
    runner: &TrialRunner<'_>,
    first: Trial<'s>,
    depth: Depth,
) -> Checked<Found<'s>> {
    let mut best = first;
    if depth != Depth::None
        && let Some(trial) = try_source_order(runner, &best)?
        && trial.score.peak < best.score.peak
    {
        best = trial;
    }
    let Depth::Full { max_trials } = depth else { return Ok(Found { best, is_cut_short: false }) };
    if let Some(trial) = try_last_readers(runner, &best)?
        && trial.score.peak < best.score.peak
    {
        best = trial;
    }

    let climb = HillClimb {
        runner,
        trials_left: max_trials,
        is_cut_short: false,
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
    // A variant that the user asked for may need the nodes to move.
    if !from.has_reordered || runner.priorities.has_forced() {
        return Ok(None);
    }
    runner.run(Strategy { reordering: Reordering::Forbidden, ..from.strategy.clone() }).map(Some)
}

struct HillClimb<'r, 'a> {
    runner: &'r TrialRunner<'a>,
    trials_left: u64,
    is_cut_short: bool,
    /// The kinds of change that have failed since the peak last fell. They are not tried again.
    unhelpful: FxHashSet<ChangeKind>,
    /// It is tried first, since the next layer of the model probably needs the same.
    last_helpful: Option<ChangeKind>,
}

impl HillClimb<'_, '_> {
    fn run<'s>(mut self, mut best: Trial<'s>) -> Checked<Found<'s>> {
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
        Ok(Found { best, is_cut_short: self.is_cut_short })
    }

    /// The trial of the first change that gives a better score, if one is found in time.
    fn improve<'s>(&mut self, current: &Trial<'s>) -> Checked<Option<Trial<'s>>> {
        let mut changes = changes_at_peak(self.runner, current);
        changes.sort_by_key(|change| Some(&change.kind) != self.last_helpful.as_ref());

        for change in changes {
            if self.unhelpful.contains(&change.kind) {
                continue;
            }
            if self.trials_left == 0 {
                self.is_cut_short = true;
                break;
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
