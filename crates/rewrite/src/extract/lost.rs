//! Telling the user why a rule that matched was not used.

use rustc_hash::FxHashSet;
use tuck_ir::Diagnostic;

use super::choices::SourceMatch;
use super::selection::Selection;

/// A note for each rule that matched a value of the graph and lost. `merit` says what a chosen form
/// is better at, as in "takes fewer ops".
pub(crate) fn lost_matches(selection: &Selection<'_>, merit: &str) -> Vec<Diagnostic> {
    let choices = selection.choices;
    let mut notes = Vec::new();
    let mut reported = FxHashSet::default();
    for found in &choices.matches {
        let rule = found.application.rule;
        let Some(reason) = why_lost(selection, found, merit) else { continue };
        if !reported.insert((rule, found.value)) {
            continue;
        }

        let name = &choices.graph[found.value].name;
        let message =
            format!("`{}` matched `{name}`, but lost: {reason}", choices.rules.name(rule));
        let note = Diagnostic::note("rule-lost", message)
            .at_value(name, "the match")
            .at(choices.rules.site(rule), "the rule");
        notes.push(note);
    }
    notes
}

/// There is no reason if the rule won, or if what it matched is not computed anyway.
fn why_lost(selection: &Selection<'_>, found: &SourceMatch, merit: &str) -> Option<String> {
    let application = &found.application;
    let chosen = selection.form(found.class);
    let winner = chosen.added_by.rule();
    if !selection.is_computed(found.class) || winner == Some(application.rule) {
        return None;
    }

    if let Some(failure) = &application.failure {
        Some(format!("its replacement is ill-typed there: {failure}"))
    } else if let Some(winner) = winner {
        Some(format!("the form of `{}` {merit}", selection.choices.rules.name(winner)))
    } else if chosen.term == application.matched {
        Some(format!("the form as written {merit}"))
    } else {
        None
    }
}
