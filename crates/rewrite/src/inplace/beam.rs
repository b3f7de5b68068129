//! Improving a plan of any size, one decision at a time.
//!
//! The beam holds a **leader**, and takes the first change to it that helps. Some changes help only
//! in pairs, as when one variant must be given up before another can be had. So the beam also holds
//! the best few trials that did not help, as **detours**, and goes on from those once the leader is
//! stuck. The lower bound keeps both short: a plan whose forms can't beat the best is no detour,
//! and no variant of it is changed.

use std::rc::Rc;

use rustc_hash::FxHashSet;
use tuck_ops::Checked;

use super::changes::{Bans, ChangeKind, StrategyChange, changes_at_peak};
use super::podium::Podium;
use super::score::TieBreak;
use super::trial::{Trial, TrialRunner};
use super::verdict::Verdict;

/// How many detours the beam holds.
const DETOURS: usize = 2;
/// How many changes are tried on each.
const CHANGES_PER_DETOUR: usize = 6;

/// Enters up to `max_trials` more trials for the podium, until one has an arena of at most `enough`.
pub(super) fn search(
    runner: &TrialRunner<'_>,
    podium: &mut Podium<'_>,
    max_trials: u64,
    enough: usize,
) -> Checked<Verdict> {
    let mut beam = Beam {
        runner,
        leader: podium.best.trial.clone(),
        detours: Vec::new(),
        podium,
        trials_left: max_trials,
        is_cut_short: false,
        unhelpful: FxHashSet::default(),
        last_helpful: None,
    };
    while beam.podium.best.score.arena > enough
        && (beam.advance_leader()? || beam.follow_detours()?)
    {}
    Ok(if beam.is_cut_short { Verdict::CutShort } else { Verdict::BestFound })
}

/// What the beam steers by, since it needs no packing. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Progress {
    peak: usize,
    /// Twelve equal layers reach the peak twelve times, and it falls only once all are changed.
    nodes_at_peak: usize,
    tie_break: TieBreak,
}

impl Progress {
    fn of(trial: &Trial<'_>) -> Self {
        Self { peak: trial.peak.bytes, nodes_at_peak: trial.peak.nodes, tie_break: trial.tie_break }
    }
}

struct Beam<'b, 'r, 's> {
    runner: &'b TrialRunner<'r>,
    podium: &'b mut Podium<'s>,
    leader: Rc<Trial<'s>>,
    /// The best comes first.
    detours: Vec<Rc<Trial<'s>>>,
    trials_left: u64,
    is_cut_short: bool,
    /// The kinds of change that have failed since the peak last fell. They are not tried again.
    unhelpful: FxHashSet<ChangeKind>,
    /// Changes like it are tried first, since the next layer of the model probably needs the same.
    last_helpful: Option<StrategyChange>,
}

impl<'s> Beam<'_, '_, 's> {
    /// Makes the first change to the leader that helps, and says whether there was one.
    fn advance_leader(&mut self) -> Checked<bool> {
        let leader = self.leader.clone();
        let mut changes = self.changes_to(&leader);
        if let Some(last) = &self.last_helpful {
            changes.sort_by_key(|change| (change.kind != last.kind, change.maker != last.maker));
        }

        for change in changes {
            if self.unhelpful.contains(&change.kind) {
                continue;
            }
            if let Some(trial) = self.try_change(&leader, &change)? {
                if self.take_lead(&trial)? {
                    self.last_helpful = Some(change);
                    return Ok(true);
                }
                self.keep_as_detour(trial);
            }
            self.unhelpful.insert(change.kind);
        }
        Ok(false)
    }

    /// Looks for a change to a detour that beats the leader, and says whether there was one.
    fn follow_detours(&mut self) -> Checked<bool> {
        for detour in std::mem::take(&mut self.detours) {
            let mut changes = self.changes_to(&detour);
            // Changes of form come first, and most of those would only lead back to the leader.
            changes.sort_by_key(StrategyChange::is_of_form);
            for change in changes.iter().take(CHANGES_PER_DETOUR) {
                if let Some(trial) = self.try_change(&detour, change)?
                    && self.take_lead(&trial)?
                {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn changes_to(&self, trial: &Trial<'_>) -> Vec<StrategyChange> {
        let mut changes = changes_at_peak(self.runner, trial, Bans::Doubtful);
        if !trial.bound.may_be_below(self.podium.best.score.arena) {
            changes.retain(StrategyChange::is_of_form);
        }
        changes
    }

    /// There is no trial if the bound rules it out, or if the trials have run out.
    fn try_change(
        &mut self,
        from: &Trial<'s>,
        change: &StrategyChange,
    ) -> Checked<Option<Rc<Trial<'s>>>> {
        if self.trials_left == 0 {
            self.is_cut_short = true;
            return Ok(None);
        }
        self.trials_left -= 1;
        let strategy = change.applied_to(self.runner, &from.strategy);
        Ok(self.runner.run_within(strategy, self.podium.best.score.arena)?.map(Rc::new))
    }

    /// Makes a trial the leader if it is the best so far or ahead of the leader, and says whether
    /// it did.
    fn take_lead(&mut self, trial: &Rc<Trial<'s>>) -> Checked<bool> {
        let is_best = self.podium.enter(self.runner, trial)?;
        if !is_best && Progress::of(trial) >= Progress::of(&self.leader) {
            return Ok(false);
        }
        if trial.peak.bytes < self.leader.peak.bytes {
            self.unhelpful.clear();
            self.detours.clear();
        }
        self.leader = trial.clone();
        Ok(true)
    }

    fn keep_as_detour(&mut self, trial: Rc<Trial<'s>>) {
        let is_new = trial.plan != self.leader.plan;
        if is_new && trial.bound.may_be_below(self.podium.best.score.arena) {
            self.detours.push(trial);
            self.detours.sort_by_key(|detour| Progress::of(detour));
            self.detours.truncate(DETOURS);
        }
    }
}
