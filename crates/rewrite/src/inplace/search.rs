//! Looking for a better plan than the first.
//!
//! Two broad alternatives come first, each of which changes many decisions at once. Then a `beam`
//! search changes one decision at a time. On a small segment, its best plan is the bound from which
//! the `exact` search starts.

use std::rc::Rc;

use tuck_ir::Diagnostic;
use tuck_ops::Checked;
use tuck_plan::Reordering;

use super::changes::{Bans, changes_at_peak, has_other_forms};
use super::last_readers::try_last_readers;
use super::podium::Podium;
use super::strategy::Strategy;
use super::trial::{Trial, TrialRunner};
use super::verdict::{Verdict, verdict_notes};
use super::{beam, exact};

/// The most steps of a segment that is searched exactly.
const MAX_EXACT_STEPS: usize = 16;
/// The beam search charges a trial for each node of the segment, but for no fewer than this.
const MIN_TRIAL_COST: usize = 400;
/// However large a segment is, the beam search has this many trials.
const MIN_TRIALS: u64 = 4;

/// How far the search goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Depth {
    /// It takes the first trial.
    None,
    /// It also tries the twins, and the order of the source.
    Quick,
    /// It goes on until each search has planned `effort` nodes, or the arena is at most `enough`,
    /// which another segment needs anyway.
    Full { effort: u64, enough: usize, is_whole_graph: bool },
}

/// What the search came to.
pub(super) struct Found<'s> {
    pub(super) best: Rc<Trial<'s>>,
    /// Whether there were plans left to try when the effort ran out.
    pub(super) is_cut_short: bool,
    /// How good the plan is known to be, and the runner-up. Only a full search has these.
    pub(super) notes: Vec<Diagnostic>,
}

pub(super) fn search<'s>(runner: &TrialRunner<'_>, first: Trial<'s>) -> Checked<Found<'s>> {
    let mut start = first;
    if runner.depth != Depth::None
        && let Some(trial) = try_source_order(runner, &start)?
        && trial.peak.bytes < start.peak.bytes
    {
        start = trial;
    }
    let start = Rc::new(start);
    let Depth::Full { effort, enough, is_whole_graph } = runner.depth else {
        return Ok(Found { best: start, is_cut_short: false, notes: Vec::new() });
    };

    let mut podium = Podium::new(runner, start.clone())?;
    if start.bound.may_be_below(podium.best.score.arena)
        && let Some(trial) = try_last_readers(runner, &start)?
    {
        podium.enter(runner, &Rc::new(trial))?;
    }

    let nodes = &start.plan.graph.nodes;
    let max_trials = (effort / nodes.len().max(MIN_TRIAL_COST) as u64).max(MIN_TRIALS);
    let mut verdict = beam::search(runner, &mut podium, max_trials, enough)?;

    let best = &podium.best;
    let steps = nodes.iter().filter(|node| !node.op.is_source()).count();
    if steps <= MAX_EXACT_STEPS && best.score.arena > enough {
        verdict = exact::search(runner, &mut podium, &start, effort)?;
        find_runner_up(runner, &mut podium)?;
    } else if !best.trial.bound.may_be_below(best.trial.peak.bytes) && !has_other_forms(&start) {
        verdict = Verdict::LowestPeak;
    }

    Ok(Found {
        notes: verdict_notes(verdict, &podium, is_whole_graph),
        is_cut_short: verdict == Verdict::CutShort,
        best: podium.best.trial,
    })
}

/// The same trial with no node moved for the sake of a variant, if that could be lower.
///
/// A reader that is moved ahead of a write has its result live for longer, which may cost more than
/// the write saves.
fn try_source_order<'s>(runner: &TrialRunner<'_>, from: &Trial<'s>) -> Checked<Option<Trial<'s>>> {
    // `fit` has put pieces in the order that suits them, so few nodes move and little is lost. But an
    // update follows every read of its weight, and that may move a reader far.
    let graph = &from.plan.graph;
    if graph.has_pieces() && graph.updates().is_empty() {
        return Ok(None);
    }
    if !from.has_reordered || !from.bound.may_be_below(from.peak.bytes) {
        return Ok(None);
    }
    runner.run(Strategy { reordering: Reordering::Forbidden, ..from.strategy.clone() }).map(Some)
}

/// The bound may have ruled out every other plan unseen. The user still wants to know what the
/// choices at the peak are worth, so this tries them until one turns out to matter.
fn find_runner_up(runner: &TrialRunner<'_>, podium: &mut Podium<'_>) -> Checked<()> {
    if podium.runner_up.is_some() {
        return Ok(());
    }
    let best = podium.best.trial.clone();
    for change in changes_at_peak(runner, &best, Bans::All) {
        let strategy = change.applied_to(runner, &best.strategy);
        if let Some(trial) = runner.run_within(strategy, usize::MAX)? {
            podium.enter(runner, &Rc::new(trial))?;
        }
        if podium.runner_up.is_some() {
            break;
        }
    }
    Ok(())
}
