//! The best plan so far, and the runner-up.
//!
//! Packing is the dearest part of pricing a plan, and no arena is below its peak. So a trial is
//! packed only if its peak could earn it one of the two places.

use std::rc::Rc;

use tuck_ops::Checked;

use super::score::Score;
use super::trial::{Trial, TrialRunner};

/// A trial that has been packed.
pub(super) struct PackedTrial<'s> {
    pub(super) trial: Rc<Trial<'s>>,
    pub(super) score: Score,
}

pub(super) struct Podium<'s> {
    /// Of equals it is the first, so the order of the search breaks ties.
    pub(super) best: PackedTrial<'s>,
    /// The best of the trials that are worse.
    pub(super) runner_up: Option<PackedTrial<'s>>,
    /// The lowest peak of a trial whose packing was not proved optimal.
    least_doubtful_peak: usize,
}

impl<'s> Podium<'s> {
    pub(super) fn new(runner: &TrialRunner<'_>, first: Rc<Trial<'s>>) -> Checked<Self> {
        let mut least_doubtful_peak = usize::MAX;
        let best = pack(runner, first, &mut least_doubtful_peak)?;
        Ok(Self { best, runner_up: None, least_doubtful_peak })
    }

    /// Whether [`Self::enter`] would have to pack a trial. One that could at most tie with the best
    /// is passed over, since it is most likely the same plan.
    pub(super) fn may_place(&self, trial: &Trial<'_>) -> bool {
        let best_case = trial.best_case();
        best_case != self.best.score
            && self.runner_up.as_ref().is_none_or(|runner_up| best_case < runner_up.score)
    }

    /// Gives a trial the place that it earns, and says whether that is the first.
    pub(super) fn enter(
        &mut self,
        runner: &TrialRunner<'_>,
        trial: &Rc<Trial<'s>>,
    ) -> Checked<bool> {
        if !self.may_place(trial) {
            return Ok(false);
        }
        let entry = pack(runner, trial.clone(), &mut self.least_doubtful_peak)?;
        if entry.score < self.best.score {
            self.runner_up = Some(std::mem::replace(&mut self.best, entry));
            return Ok(true);
        }
        let beats_runner_up = self.runner_up.as_ref().is_none_or(|it| entry.score < it.score);
        if entry.score > self.best.score && beats_runner_up {
            self.runner_up = Some(entry);
        }
        Ok(false)
    }

    /// Whether a better packing of some trial might have beaten the best.
    pub(super) fn is_in_doubt(&self) -> bool {
        self.least_doubtful_peak < self.best.score.arena
    }
}

fn pack<'s>(
    runner: &TrialRunner<'_>,
    trial: Rc<Trial<'s>>,
    least_doubtful_peak: &mut usize,
) -> Checked<PackedTrial<'s>> {
    let estimate = runner.packed_arena(&trial)?;
    if !estimate.is_optimal {
        *least_doubtful_peak = trial.peak.bytes.min(*least_doubtful_peak);
    }
    let score = Score { arena: estimate.bytes, tie_break: trial.tie_break };
    Ok(PackedTrial { trial, score })
}
