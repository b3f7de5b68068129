//! The search, which can ask two questions of the candidates:
//!
//! - **Which has the fewest pieces, of those that fit?** This is asked if there is a budget. The
//!   contenders are the rungs of the [`Ladder`], and all that the other question could choose.
//! - **Which has the least arena?** This is asked if there is no budget, or if nothing fits. See
//!   [`least`](super::least).
//!
//! A larger budget only adds contenders, and whatever fits a smaller budget fits it too. So it
//! never fails where a smaller one succeeds, and never takes more pieces. For the same reason, the
//! least arena can always be asked for as a budget.

use std::rc::Rc;

use tuck_ops::Checked;

use super::baseline::Baseline;
use super::candidates::{Candidate, Start};
use super::cost::Cost;
use super::evict;
use super::ladder::Ladder;
use super::least::find_least_arena;
use super::problem::Measurement;
use super::referee::Referee;
use super::survey::survey;

/// Leaves the answer with the referee, which starts with the given graph.
pub(super) fn run<M: Measurement>(referee: &mut Referee<'_, M>) -> Checked<()> {
    let context = referee.context;
    let measure = referee.measure;
    if context.asked.budget.is_some() && referee.best_fits()? {
        return Ok(());
    }
    let Some(baseline) = referee.baseline_of_best()? else { return Ok(()) };
    let given = Rc::new(Start { eviction: None, baseline, spent: Cost::default() });
    let baseline = &given.baseline;

    let options = context.asked.options;
    let allowance = Cost {
        flops: baseline.flops() * options.extra_flops as f64 / 100.0,
        time: baseline.time() * options.extra_time as f64 / 100.0,
    };
    // Whoever sets a limit needs it met, however slow the result.
    let slow_allowance = allowance.with_unlimited_time();

    let budget = context.asked.budget.filter(|&budget| budget >= baseline.port_bytes());
    let mut ladder = budget.map(|it| Ladder::new(baseline.peak(), it)).unwrap_or_default();
    let low = survey(context, measure, &given, allowance, &mut ladder)?;
    let mut slow = None;

    if budget.is_some() {
        let slow = slow.insert(survey(context, measure, &given, slow_allowance, &mut ladder)?);
        if let Some(checkpointing) =
            evict::checkpointing(context, baseline, baseline.peak(), allowance)
        {
            ladder.offer_checkpoints(&checkpointing);
        }
        let lowest = low.iter().chain(slow.iter()).map(|low| low.candidate.clone());
        if find_fewest_pieces(referee, baseline, ladder.into_candidates().chain(lowest).collect())?
        {
            return Ok(());
        }
    }

    find_least_arena(referee, baseline, &low)?;
    if referee.best_fits()? {
        return Ok(());
    }
    let slow = match slow {
        Some(slow) => slow,
        None => survey(context, measure, &given, slow_allowance, &mut Ladder::default())?,
    };
    find_least_arena(referee, baseline, &slow)
}

/// Keeps the contender with the fewest pieces that fits, and of equals the cheapest. It says whether
/// there is one.
fn find_fewest_pieces<M: Measurement>(
    referee: &mut Referee<'_, M>,
    given: &Baseline,
    mut contenders: Vec<Candidate>,
) -> Checked<bool> {
    // The cheapest tend to have few pieces, so once one of them fits, few others need a plan.
    contenders.sort_by(|a, b| a.penalty().total_cmp(&b.penalty()));
    contenders.dedup_by(|a, b| a.is_same(b));

    let mut fewest = usize::MAX;
    for candidate in contenders {
        let Some(count) = candidate.piece_count_below(referee.context, fewest) else { continue };
        let oracle = referee.new_oracle();
        for &buffers in candidate.storages() {
            let planned = referee.plan(given, &candidate, buffers, oracle.clone())?;
            if referee.keep_if_it_fits(planned)? {
                fewest = count;
                break;
            }
        }
    }
    Ok(fewest < usize::MAX)
}
