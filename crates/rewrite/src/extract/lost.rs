//! Telling the user what became of each match of a rule.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use tuck_ir::{Cause, Diagnostic, MatchFate, Value};

use super::history::Match;
use super::selection::Selection;
use crate::ids::{RuleId, TermId};

/// A note for each rule at each value of the graph that it matched. `merit` says what a chosen form
/// is better at, as in "takes fewer ops".
pub(crate) fn lost_matches(selection: &Selection<'_>, merit: &str) -> Vec<Diagnostic> {
    let choices = selection.choices;
    if choices.history.matches.is_empty() {
        return Vec::new();
    }
    let judge = Judge::new(selection, merit);

    // A rule may match one value in several ways, of which the user hears of the most telling.
    let mut verdicts = IndexMap::<(RuleId, Value), Verdict, FxBuildHasher>::default();
    for (found, &is_chosen) in choices.history.matches.iter().zip(&judge.is_chosen) {
        let Some(value) = found.value else { continue };
        let Some(verdict) = judge.verdict(found, is_chosen) else { continue };
        let key = (found.rule, value);
        if verdicts.get(&key).is_none_or(|earlier| verdict.weight() > earlier.weight()) {
            verdicts.insert(key, verdict);
        }
    }

    let mut notes = Vec::new();
    for ((rule, value), verdict) in verdicts {
        let name = &choices.graph[value].name;
        let start = format!("`{}` matched `{name}`", choices.rules.name(rule));
        let note = verdict.into_note(&start);
        notes.push(note.at_value(name, "the match").at(choices.rules.site(rule), "the rule"));
    }
    notes
}

/// What became of a match, with the reason.
enum Verdict {
    Chosen,
    Lost(String),
    IllTyped(String),
    Unneeded(String),
}

impl Verdict {
    fn weight(&self) -> usize {
        match self {
            Self::Chosen => 2,
            Self::Lost(_) | Self::IllTyped(_) => 1,
            Self::Unneeded(_) => 0,
        }
    }

    fn into_note(self, start: &str) -> Diagnostic {
        let lost = |reason| Diagnostic::note("rule-lost", format!("{start}, but lost: {reason}"));
        match self {
            Self::Chosen => Diagnostic::note("rule-chosen", format!("{start}, and was chosen"))
                .because(Cause::RuleMatch(MatchFate::Chosen)),
            Self::Lost(reason) => lost(reason).because(Cause::RuleMatch(MatchFate::Lost)),
            Self::Unneeded(reason) => lost(reason).because(Cause::RuleMatch(MatchFate::Unneeded)),
            // This counts as a near miss, and not as a match.
            Self::IllTyped(error) => lost(format!("its replacement is ill-typed there: {error}")),
        }
    }
}

struct Judge<'s, 'a> {
    selection: &'s Selection<'a>,
    merit: &'s str,
    /// For each match, whether the selection has its replacement or something made from that.
    is_chosen: Vec<bool>,
    /// For each term of a chosen match, the rule of that match.
    takers: FxHashMap<TermId, RuleId>,
}

impl<'s, 'a> Judge<'s, 'a> {
    fn new(selection: &'s Selection<'a>, merit: &'s str) -> Self {
        let history = &selection.choices.history;
        let computed = selection.choices.classes.keys().filter(|&it| selection.is_computed(it));
        let mut in_use: FxHashSet<TermId> = computed.map(|it| selection.form(it).term).collect();
        let moved = history.originals.iter().filter(|(moved, _)| in_use.contains(moved));
        in_use.extend(moved.map(|(_, &original)| original).collect::<Vec<_>>());

        // A replacement is used too if a later match that is chosen took it as its own input.
        let mut takers = FxHashMap::default();
        let mut is_chosen = vec![false; history.matches.len()];
        for (position, found) in history.matches.iter().enumerate().rev() {
            let is_used = |term: &TermId| in_use.contains(term) || takers.contains_key(term);
            let is_computed = selection.is_computed(found.class);
            let has_own_form = selection.form(found.class).added_by.rule() == Some(found.rule);
            let is_replaced =
                !in_use.contains(&found.matched) || found.core.contains(&found.matched);
            let is_taken = if found.core.is_empty() {
                is_computed
            } else {
                found.core.iter().any(is_used) || (is_computed && has_own_form)
            };
            if found.failure.is_none() && is_replaced && is_taken {
                is_chosen[position] = true;
                for &term in &found.covered {
                    takers.insert(term, found.rule);
                    takers.extend(history.originals.get(&term).map(|&it| (it, found.rule)));
                }
            }
        }
        Self { selection, merit, is_chosen, takers }
    }

    /// There is none for an ill-typed replacement that would have made no difference.
    fn verdict(&self, found: &Match, is_chosen: bool) -> Option<Verdict> {
        let Self { selection, merit, .. } = *self;
        if is_chosen {
            return Some(Verdict::Chosen);
        }
        let rules = selection.choices.rules;
        let chosen = selection.form(found.class);
        let is_computed = selection.is_computed(found.class);
        let maker = chosen.added_by.rule().filter(|_| is_computed);
        let is_worth_telling = found.is_notable && is_computed && maker != Some(found.rule);
        if let Some(error) = &found.failure {
            return is_worth_telling.then(|| Verdict::IllTyped(error.clone()));
        }

        let reason = if let Some(winner) = maker.or(self.takers.get(&found.matched).copied()) {
            format!("the form of `{}` {merit}", rules.name(winner))
        } else if is_computed && chosen.term == found.matched {
            format!("the form as written {merit}")
        } else if is_computed {
            return Some(Verdict::Unneeded(format!("another form of that value {merit}")));
        } else {
            return Some(Verdict::Unneeded(format!("a graph without that op {merit}")));
        };
        Some(if is_worth_telling { Verdict::Lost(reason) } else { Verdict::Unneeded(reason) })
    }
}
