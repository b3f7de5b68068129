//! The survey: estimating how low each start can go, and listing the candidates that get there.
//!
//! The list depends neither on the budget nor on what has been packed.

use std::rc::Rc;

use tuck_ops::Checked;

use super::baseline::Baseline;
use super::candidates::{Candidate, Start};
use super::context::{Context, SearchLimit};
use super::cost::Cost;
use super::evict::{self, Eviction};
use super::ladder::Ladder;
use super::problem::{Measure, Measurement, Room};
use super::split::{Sliding, SplitMenu, SplitSelection};

/// The multiples of the lowest target to try. A looser one has coarser pieces, which may pack
/// better.
const LOOSER_TARGETS: [f64; 3] = [1.0, 1.08, 1.25];
/// The fractions of what splits alone can reach that checkpoints aim at. The mildest comes in
/// useful where splits fall short of their estimate.
const CHECKPOINT_FRACTIONS: [f64; 4] = [0.72, 0.6, 0.3, 0.1];
/// An estimate may be this many times the real arena.
pub(super) const OVERESTIMATE: f64 = 1.2;

/// A candidate that may have the least arena.
pub(super) struct LowCandidate {
    pub(super) candidate: Candidate,
    /// The most bytes that are expected to be alive.
    pub(super) estimate: usize,
}

/// What is kept of one start's menu.
struct SurveyedStart {
    lowest_target: usize,
    candidates: Vec<LowCandidate>,
}

/// The candidates that an allowance covers and that may have the least arena, the likeliest first.
/// Each start's splits are offered to the `ladder` on the way, so only one menu is ever alive.
pub(super) fn survey<M: Measurement>(
    context: &Context<'_>,
    measure: Measure<'_, M>,
    given: &Rc<Start>,
    allowance: Cost,
    ladder: &mut Ladder,
) -> Checked<Vec<LowCandidate>> {
    let mut survey_start = |start: &Rc<Start>| {
        let menu = SplitMenu::of(context, &start.baseline, allowance - start.spent);
        ladder.offer_splits(start, &menu);
        let lowest_target = menu.lowest_target(Sliding::Assumed);
        SurveyedStart { lowest_target, candidates: low_candidates(context, start, &menu) }
    };

    let mut starts = vec![survey_start(given)];
    let by_splits_alone = starts[0].lowest_target;
    for eviction in promising_evictions(context, &given.baseline, by_splits_alone, allowance)? {
        let Some(start) = evicted_start(context, measure, given, eviction)? else { continue };
        let surveyed = survey_start(&start);
        // Starts with the same estimate all stay, since their plans can still be far apart.
        if (surveyed.lowest_target as f64) < by_splits_alone as f64 * OVERESTIMATE {
            starts.push(surveyed);
        }
    }

    starts.sort_by_key(|start| start.lowest_target);
    Ok(starts.into_iter().flat_map(|start| start.candidates).collect())
}

/// The evictions that make starts, where splits alone are estimated to get down to `lowest` bytes.
fn promising_evictions(
    context: &Context<'_>,
    given: &Baseline,
    lowest: usize,
    allowance: Cost,
) -> Checked<Vec<Eviction>> {
    let mut evictions = evict::of_large_values(context, given, lowest, allowance)?;
    if let Some(checkpointing) = evict::checkpointing(context, given, lowest, allowance) {
        for fraction in CHECKPOINT_FRACTIONS {
            if let Some(choice) = checkpointing.choose((lowest as f64 * fraction) as usize)
                && !evictions.contains(&choice.eviction)
            {
                evictions.push(choice.eviction);
            }
        }
    }
    Ok(evictions)
}

/// The start that an eviction makes, unless remote memory can't hold it.
fn evicted_start<M: Measurement>(
    context: &Context<'_>,
    measure: Measure<'_, M>,
    given: &Start,
    eviction: Eviction,
) -> Checked<Option<Rc<Start>>> {
    let oracle = &context.oracle;
    let evicted = eviction.apply(oracle, &given.baseline)?;
    let mut measurement = measure(oracle, &evicted.graph)?;
    if measurement.price().room == Room::OverflowsRemoteMemory {
        return Ok(None);
    }
    let baseline =
        Baseline::of(oracle, &measurement.lower(oracle)?, evicted.notes, context.asked.costs)?;
    let spent = eviction.measured_cost(&given.baseline, &baseline);
    Ok(Some(Rc::new(Start { eviction: Some(Rc::new(eviction)), baseline, spent })))
}

/// The candidates for the lowest target that a menu can meet, and for a few just above it.
/// Estimates err, so any of them may turn out to be the best.
fn low_candidates(
    context: &Context<'_>,
    start: &Rc<Start>,
    menu: &SplitMenu<'_>,
) -> Vec<LowCandidate> {
    let mut selections: Vec<SplitSelection> = Vec::new();
    let mut candidates = Vec::new();
    for factor in LOOSER_TARGETS {
        // Only packing shows whether results slide, so both guesses are tried.
        for sliding in [Sliding::Assumed, Sliding::Doubted] {
            let target = (menu.lowest_target(sliding) as f64 * factor) as usize;
            let Some(selection) = menu.select(target, sliding) else { continue };
            if selections.iter().any(|earlier| earlier.splits == selection.splits) {
                continue;
            }
            selections.push(selection.clone());

            let estimate = selection.peak;
            let Some(candidate) = Candidate::of(start, selection) else { continue };
            let is_split = matches!(candidate, Candidate::Split { .. });
            if is_split && candidates.len() >= context.asked.options.trials {
                context.cut_short_by(SearchLimit::Trials);
                continue;
            }
            candidates.push(LowCandidate { candidate, estimate });
        }
    }
    candidates
}
