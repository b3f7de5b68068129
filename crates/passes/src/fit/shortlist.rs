//! The shortlist: the candidates that may have the least arena, found by planning a few.
//!
//! Each trial takes the start that is expected to go lowest, plans its best splits, and corrects its
//! menu by the peaks of that plan. Where the estimates were right, the first trial is the last.
//! Otherwise the next one avoids the splits that disappointed, or cuts deeper where there turned out
//! to be room.
//!
//! Only peaks steer the trials, so the shortlist is the same for every budget.

use tuck_ops::Checked;

use super::baseline::Baseline;
use super::candidates::Candidate;
use super::context::{Context, SearchLimit};
use super::problem::{Measurement, Price, Room};
use super::referee::{Planned, Referee};
use super::split::{Buffers, Outlook, SplitSelection};
use super::survey::SurveyedStart;

/// A start gets a first trial if its estimate is below this multiple of the lowest peak so far.
const WORTH_TRYING: f64 = 0.99;
/// It gets another if its corrected estimate is below this multiple.
const WORTH_TRYING_AGAIN: f64 = 0.96;
/// A start is given up after this many trials in a row that lower no peak.
const PATIENCE: usize = 2;

pub(super) struct Shortlist<'a, M> {
    /// The candidates that have been planned.
    pub(super) tried: Vec<TriedCandidate<'a, M>>,
    /// Others, which may do better if those pack badly.
    pub(super) spare: Vec<SpareCandidate>,
}

pub(super) struct TriedCandidate<'a, M> {
    pub(super) candidate: Candidate,
    pub(super) price: Price,
    /// Plans are large, so only the one with the lowest peak is kept.
    pub(super) planned: Option<Planned<'a, M>>,
}

pub(super) struct SpareCandidate {
    pub(super) candidate: Candidate,
    /// The most bytes that are expected to be alive.
    pub(super) estimate: usize,
    /// Whether that counts on no result sliding, and so leaves the packer room.
    pub(super) is_cautious: bool,
}

/// A start, and how its trials have gone.
struct TriedStart<'a> {
    surveyed: SurveyedStart<'a>,
    selections: Vec<SplitSelection>,
    /// How many trials in a row have lowered no peak.
    failures: usize,
    is_finished: bool,
}

/// No candidate that only measuring finds has fewer pieces than this. So a budget that is met with
/// as few needs no shortlist.
pub(super) fn fewest_pieces_by_trial(context: &Context<'_>, starts: &[SurveyedStart<'_>]) -> usize {
    let splits = starts.iter().flat_map(SurveyedStart::first_candidates);
    let splits = splits.filter(|candidate| matches!(candidate, Candidate::Split { .. }));
    let fewest = splits.fold(usize::MAX, |fewest, candidate| {
        candidate.piece_count_below(context, fewest).unwrap_or(fewest)
    });
    // A later trial may do with fewer pieces than any first choice. `next_trial` passes over those
    // that have under half as many, which is what makes this a bound.
    fewest / 2
}

pub(super) fn shortlist<'a, M: Measurement>(
    referee: &mut Referee<'a, M>,
    given: &Baseline,
    starts: Vec<SurveyedStart<'a>>,
) -> Checked<Shortlist<'a, M>> {
    let context = referee.context;
    let fewest_pieces = fewest_pieces_by_trial(context, &starts);
    let unedited = starts.iter().filter(|surveyed| surveyed.start.made_by.is_none());
    let mut lowest_peak =
        unedited.map(|it| it.start.baseline.peak()).fold(given.peak(), usize::min);
    let untried =
        |surveyed| TriedStart { surveyed, selections: Vec::new(), failures: 0, is_finished: false };
    let mut starts: Vec<TriedStart<'a>> = starts.into_iter().map(untried).collect();
    let mut tried: Vec<TriedCandidate<'a, M>> = Vec::new();

    while let Some(start) = starts
        .iter_mut()
        .filter(|start| !start.is_finished)
        .min_by_key(|start| start.surveyed.lowest_target())
    {
        let Some((selection, candidate)) = start.next_trial(context, lowest_peak, fewest_pieces)
        else {
            start.is_finished = true;
            continue;
        };
        let planned = referee.plan(given, &candidate, Buffers::Separate, referee.new_oracle())?;
        let price = planned.price();
        // Pieces of pieces don't tell which of a start's pieces they were cut from.
        if start.surveyed.start.baseline.graph().has_pieces() {
            start.is_finished = true;
        } else {
            start.surveyed.menu.learn(&selection, planned.live_bytes());
        }
        start.selections.push(selection);

        let is_lowest = price.arena < lowest_peak && price.room != Room::Unlowerable;
        start.failures = if is_lowest { 0 } else { start.failures + 1 };
        if is_lowest {
            lowest_peak = price.arena;
            tried.iter_mut().for_each(|earlier| earlier.planned = None);
        }
        tried.push(TriedCandidate { candidate, price, planned: is_lowest.then_some(planned) });
    }

    Ok(Shortlist { tried, spare: starts.iter().flat_map(TriedStart::spare).collect() })
}

impl TriedStart<'_> {
    /// The next splits to plan, if there are some that could beat the lowest peak so far.
    fn next_trial(
        &self,
        context: &Context<'_>,
        lowest_peak: usize,
        fewest_pieces: usize,
    ) -> Option<(SplitSelection, Candidate)> {
        let is_first = self.selections.is_empty();
        let (selection, worth) = if is_first {
            (self.surveyed.first_choices.first()?.selection.clone(), WORTH_TRYING)
        } else {
            (self.surveyed.best_selection()?, WORTH_TRYING_AGAIN)
        };
        let is_promising = (selection.peak as f64) < lowest_peak as f64 * worth;
        if !is_promising || self.failures == PATIENCE || self.has_tried(&selection) {
            return None;
        }

        let candidate = Candidate::of(&self.surveyed.start, selection.clone())?;
        if !is_first && candidate.piece_count_below(context, fewest_pieces).is_some() {
            return None;
        }
        if !is_first && self.selections.len() >= context.asked.options.trials {
            context.cut_short_by(SearchLimit::Trials);
            return None;
        }
        Some((selection, candidate))
    }

    fn has_tried(&self, selection: &SplitSelection) -> bool {
        self.selections.iter().any(|earlier| earlier.splits == selection.splits)
    }

    /// The first choices that no trial has taken, with their corrected estimates.
    fn spare(&self) -> impl Iterator<Item = SpareCandidate> {
        let SurveyedStart { start, menu, first_choices } = &self.surveyed;
        let untried = first_choices.iter().filter(|choice| !self.has_tried(&choice.selection));
        untried.filter_map(move |choice| {
            let estimate = menu.peak_of(&choice.selection.splits, choice.outlook);
            let candidate = Candidate::of(start, choice.selection.clone())?;
            Some(SpareCandidate {
                candidate,
                estimate,
                is_cautious: choice.outlook == Outlook::Rigid,
            })
        })
    }
}

impl<M> Shortlist<'_, M> {
    pub(super) fn candidates(&self) -> impl Iterator<Item = Candidate> {
        self.tried.iter().map(|tried| tried.candidate.clone())
    }
}
