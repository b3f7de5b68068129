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

use tuck_ops::Checked;

use super::baseline::Baseline;
use super::candidates::{Candidate, Start};
use super::cost::Cost;
use super::evict;
use super::ladder::Ladder;
use super::least::find_least_arena;
use super::problem::{Measurement, Price, Room};
use super::referee::Referee;
use super::shortlist::{fewest_pieces_by_trial, shortlist};
use super::survey::{SurveyedStart, survey};

/// Leaves the answer with the referee, which starts with the given graph.
pub(super) fn run<M: Measurement>(referee: &mut Referee<'_, M>) -> Checked<()> {
    let context = referee.context;
    let measure = referee.measure;
    if context.asked.budget.is_some() && referee.best_fits()? {
        return Ok(());
    }
    let Some(baseline) = referee.baseline_of_best()? else { return Ok(()) };

    // There is nothing to gain where the inputs or the outputs take nearly all of the arena.
    let floor = Price { room: Room::Fits, arena: baseline.port_bytes() };
    if !referee.would_win(floor)? {
        return Ok(());
    }

    // Evictions edit the last of these.
    let mut unedited = vec![Start::unedited(baseline)];
    if unedited[0].baseline.has_separable_chains() {
        unedited.push(Start::unedited(referee.unchained_baseline_of_best()?));
    }
    let baseline = &unedited[unedited.len() - 1].baseline;

    let options = context.asked.options;
    let allowance = Cost {
        flops: baseline.flops() * options.extra_flops as f64 / 100.0,
        time: baseline.time() * options.extra_time as f64 / 100.0,
    };
    // Whoever sets a limit needs it met, however slow the result.
    let slow_allowance = allowance.with_unlimited_time();

    let budget = context.asked.budget.filter(|&budget| budget >= baseline.port_bytes());
    let mut ladder = budget.map(|it| Ladder::new(baseline.peak(), it)).unwrap_or_default();
    let quick = survey(context, measure, &unedited, allowance, &mut ladder)?;

    if budget.is_none() {
        let quick = shortlist(referee, baseline, quick)?;
        find_least_arena(referee, baseline, quick)?;
        if referee.best_fits()? {
            return Ok(());
        }
        let slow = survey(context, measure, &unedited, slow_allowance, &mut ladder)?;
        let slow = shortlist(referee, baseline, slow)?;
        return find_least_arena(referee, baseline, slow);
    }

    let slow = survey(context, measure, &unedited, slow_allowance, &mut ladder)?;
    if let Some(checkpointing) = evict::checkpointing(context, baseline, baseline.peak(), allowance)
    {
        ladder.offer_checkpoints(&checkpointing);
    }
    let first = quick.iter().chain(&slow).flat_map(SurveyedStart::first_candidates);
    let mut contest = FewestPieces { given: baseline, count: usize::MAX, judged: Vec::new() };
    contest.judge(referee, ladder.into_candidates().chain(first).collect())?;

    let mut shortlists = Vec::new();
    for starts in [quick, slow] {
        if contest.count == usize::MAX || fewest_pieces_by_trial(context, &starts) < contest.count {
            let shortlist = shortlist(referee, baseline, starts)?;
            contest.judge(referee, shortlist.candidates().collect())?;
            shortlists.push(shortlist);
        }
    }
    if contest.count == usize::MAX {
        for shortlist in shortlists {
            find_least_arena(referee, baseline, shortlist)?;
        }
    }
    Ok(())
}

/// The search for the contender with the fewest pieces that fits, and of equals the cheapest.
struct FewestPieces<'a> {
    given: &'a Baseline,
    /// The pieces of the best so far. It is the greatest number while none fits.
    count: usize,
    judged: Vec<Candidate>,
}

impl FewestPieces<'_> {
    /// Leaves the referee with the best of these contenders and the earlier ones.
    fn judge<M: Measurement>(
        &mut self,
        referee: &mut Referee<'_, M>,
        mut contenders: Vec<Candidate>,
    ) -> Checked<()> {
        // The cheapest tend to have few pieces, so once one of them fits, few others need a plan.
        contenders.sort_by(|a, b| a.penalty().total_cmp(&b.penalty()));
        for candidate in contenders {
            if self.judged.iter().any(|earlier| earlier.is_same(&candidate)) {
                continue;
            }
            self.judged.push(candidate.clone());
            let Some(count) = candidate.piece_count_below(referee.context, self.count) else {
                continue;
            };
            let oracle = referee.new_oracle();
            for &buffers in candidate.storages() {
                let planned = referee.plan(self.given, &candidate, buffers, oracle.clone())?;
                if referee.keep_if_it_fits(planned)? {
                    self.count = count;
                    break;
                }
            }
        }
        Ok(())
    }
}
