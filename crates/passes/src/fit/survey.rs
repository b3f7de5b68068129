//! The survey: making the starts, and estimating how low each can go.
//!
//! What it finds depends neither on the budget nor on what has been packed.

use std::rc::Rc;

use tuck_ops::Checked;

use super::baseline::Baseline;
use super::candidates::{Candidate, Start};
use super::context::{Context, SearchLimit};
use super::cost::Cost;
use super::evict::{self, Eviction};
use super::ladder::Ladder;
use super::problem::{Measure, Measurement, Planning, Room};
use super::split::{Buffers, Outlook, SplitMenu, SplitSelection};

/// The multiple of the lowest target that is aimed at. The last percents take many more pieces.
const AIM: f64 = 1.02;
/// What else is worth a try if that packs badly: coarser pieces, and results that don't slide.
const SPARE_AIMS: [(Outlook, f64); 3] =
    [(Outlook::Sliding, 1.1), (Outlook::Rigid, AIM), (Outlook::Sliding, 1.25)];
/// The fractions of what splits alone can reach that checkpoints aim at. The mildest comes in
/// useful where splits fall short of their estimate.
const CHECKPOINT_FRACTIONS: [f64; 4] = [0.72, 0.6, 0.3, 0.1];
/// A second cut must be estimated to leave at most this fraction, since it multiplies the pieces.
const WORTH_CUTTING_AGAIN: f64 = 0.75;

/// A start, and its splits for the lowest targets.
pub(super) struct SurveyedStart<'a> {
    pub(super) start: Rc<Start>,
    pub(super) menu: SplitMenu<'a>,
    /// What the menu offers before anything is measured, the likeliest first.
    pub(super) first_choices: Vec<FirstChoice>,
}

pub(super) struct FirstChoice {
    pub(super) selection: SplitSelection,
    pub(super) outlook: Outlook,
}

impl SurveyedStart<'_> {
    pub(super) fn lowest_target(&self) -> usize {
        self.menu.lowest_target(Outlook::Sliding)
    }

    /// The splits that are now expected to give about the lowest peak.
    pub(super) fn best_selection(&self) -> Option<SplitSelection> {
        select_near_lowest(&self.menu, Outlook::Sliding, AIM)
    }

    pub(super) fn first_candidates(&self) -> impl Iterator<Item = Candidate> {
        let selections = self.first_choices.iter().map(|choice| choice.selection.clone());
        selections.filter_map(|selection| Candidate::of(&self.start, selection))
    }
}

/// The starts that an allowance covers and that may lead to the least arena. Each start's splits are
/// offered to the `ladder` on the way. Evictions are made from the last of the `unedited` starts.
pub(super) fn survey<'a, M: Measurement>(
    context: &'a Context<'a>,
    measure: Measure<'_, M>,
    unedited: &[Rc<Start>],
    allowance: Cost,
    ladder: &mut Ladder,
) -> Checked<Vec<SurveyedStart<'a>>> {
    let given = &unedited[unedited.len() - 1];
    let mut surveyor = Surveyor { context, measure, given, allowance, ladder, starts: Vec::new() };
    let mut by_splits_alone = 0;
    for start in unedited {
        let surveyed = surveyor.survey_start(start.clone());
        by_splits_alone = surveyed.lowest_target();
        surveyor.starts.push(surveyed);
    }

    surveyor.evict_large_values(by_splits_alone)?;
    surveyor.keep_checkpoints(by_splits_alone)?;
    surveyor.cut_again()?;
    Ok(surveyor.starts)
}

struct Surveyor<'a, 's, M> {
    context: &'a Context<'a>,
    measure: Measure<'s, M>,
    given: &'s Start,
    allowance: Cost,
    ladder: &'s mut Ladder,
    starts: Vec<SurveyedStart<'a>>,
}

impl<'a, M: Measurement> Surveyor<'a, '_, M> {
    fn survey_start(&mut self, start: Rc<Start>) -> SurveyedStart<'a> {
        let context = self.context;
        let allowance = self.allowance - start.spent;
        if self.ladder.has_rungs() {
            let menu = SplitMenu::for_all_targets(context, &start.baseline, allowance);
            self.ladder.offer_splits(&start, &menu);
        }
        let menu = SplitMenu::for_low_targets(context, &start.baseline, allowance);
        SurveyedStart { start, first_choices: first_choices(context, &menu), menu }
    }

    /// The start that a candidate makes, unless it can't be lowered.
    fn survey_candidate(&mut self, made_by: Candidate) -> Checked<Option<SurveyedStart<'a>>> {
        let Context { oracle, asked, .. } = self.context;
        let given = &self.given.baseline;
        let edited = made_by.write(oracle, asked, given, Buffers::Shared)?;
        let mut measurement = (self.measure)(oracle, &edited.graph, Planning::ForBaseline)?;
        if measurement.price().room == Room::Unlowerable {
            return Ok(None);
        }
        let baseline =
            Baseline::of(oracle, &measurement.lower(oracle)?, edited.notes, asked.costs)?;
        let spent = match &made_by {
            Candidate::Evicted(eviction) => eviction.measured_cost(given, &baseline),
            Candidate::Split { start, selection } => start.spent + selection.cost,
        };
        let start = Start { made_by: Some(made_by), baseline: Rc::new(baseline), spent };
        Ok(Some(self.survey_start(Rc::new(start))))
    }

    fn survey_eviction(&mut self, eviction: Eviction) -> Checked<Option<SurveyedStart<'a>>> {
        self.survey_candidate(Candidate::Evicted(Rc::new(eviction)))
    }

    /// Adds the evictions of large values that go lower than splits alone, which reach `lowest`.
    fn evict_large_values(&mut self, lowest: usize) -> Checked<()> {
        let given = &self.given.baseline;
        for series in evict::of_large_values(self.context, given, lowest, self.allowance)? {
            // Each of a series evicts fewer values than the last, and so gains less unless that one
            // did harm.
            let mut kept: Option<SurveyedStart<'a>> = None;
            for eviction in series {
                let Some(surveyed) = self.survey_eviction(eviction)? else { continue };
                let reached = surveyed.lowest_target();
                let is_about = |other: usize| reached.abs_diff(other) <= other / 32;
                // A dear eviction may have left too little for the splits that would follow it up.
                let is_cheap = surveyed.start.spent.flops <= self.allowance.flops / 4.0;
                match kept.as_ref().map(SurveyedStart::lowest_target) {
                    // Of two that go as low, the later adds less to a run.
                    Some(earlier) if reached > earlier + earlier / 64 => break,
                    None if is_about(lowest) && is_cheap => break,
                    None if reached > lowest || is_about(lowest) => {}
                    _ => kept = Some(surveyed),
                }
            }
            self.starts.extend(kept);
        }
        Ok(())
    }

    /// Adds some choices of checkpoints. Those with the same estimate all stay, since their plans
    /// can still be far apart.
    fn keep_checkpoints(&mut self, lowest: usize) -> Checked<()> {
        let given = &self.given.baseline;
        let mut evictions = Vec::new();
        if let Some(checkpointing) =
            evict::checkpointing(self.context, given, lowest, self.allowance)
        {
            for fraction in CHECKPOINT_FRACTIONS {
                if let Some(choice) = checkpointing.choose((lowest as f64 * fraction) as usize)
                    && !evictions.contains(&choice.eviction)
                {
                    evictions.push(choice.eviction);
                }
            }
        }
        for eviction in evictions {
            let surveyed = self.survey_eviction(eviction)?;
            self.starts.extend(surveyed);
        }
        Ok(())
    }

    /// Adds a start that has pieces already, if cutting those again could go far lower.
    fn cut_again(&mut self) -> Checked<()> {
        let Some(best) = self.starts.iter().min_by_key(|start| start.lowest_target()) else {
            return Ok(());
        };
        let worth = (best.lowest_target() as f64 * WORTH_CUTTING_AGAIN) as usize;
        if self.context.asked.options.trials == 0
            || best.menu.select(worth, Outlook::CutAgain).is_none()
        {
            return Ok(());
        }
        let selection = select_near_lowest(&best.menu, Outlook::CutAgain, AIM);
        if let Some(first_round) = selection.and_then(|it| Candidate::of(&best.start, it)) {
            let surveyed = self.survey_candidate(first_round)?;
            self.starts.extend(surveyed);
        }
        Ok(())
    }
}

fn select_near_lowest(menu: &SplitMenu<'_>, outlook: Outlook, aim: f64) -> Option<SplitSelection> {
    let lowest = menu.lowest_target(outlook);
    // The cheapest splits for a higher target may add more arithmetic than is allowed.
    menu.select((lowest as f64 * aim) as usize, outlook).or_else(|| menu.select(lowest, outlook))
}

fn first_choices(context: &Context<'_>, menu: &SplitMenu<'_>) -> Vec<FirstChoice> {
    let mut choices: Vec<FirstChoice> = Vec::new();
    for (outlook, aim) in [(Outlook::Sliding, AIM)].into_iter().chain(SPARE_AIMS) {
        let Some(selection) = select_near_lowest(menu, outlook, aim) else { continue };
        if choices.iter().any(|earlier| earlier.selection.splits == selection.splits) {
            continue;
        }
        if !selection.splits.is_empty() && choices.len() >= context.asked.options.trials {
            context.cut_short_by(SearchLimit::Trials);
            continue;
        }
        choices.push(FirstChoice { selection, outlook });
    }
    choices
}
