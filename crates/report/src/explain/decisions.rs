//! The passes' decisions, by the values that they concern.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_driver::Compilation;
use tuck_ir::{Diagnostic, Name, Severity, Site};

/// Whether a decision is the refusal of a variant.
pub fn is_refusal(decision: &Diagnostic) -> bool {
    ["not-in-place", "copied-in", "not-a-view"].contains(&decision.code)
}

/// The values that a decision was made for. A refusal also points at others, which are only its
/// reasons.
fn subjects(decision: &Diagnostic) -> impl Iterator<Item = &Name> {
    let labels = decision.labels.iter().take(if is_refusal(decision) { 1 } else { usize::MAX });
    labels.filter_map(|label| if let Site::Value(name) = &label.site { Some(name) } else { None })
}

/// Whether a decision's message speaks of this name.
pub(super) fn mentions(decision: &Diagnostic, name: &str) -> bool {
    decision.message.contains(&format!("`{name}`"))
}

/// Every answer is in the order that the decisions were made.
pub(super) struct Decisions<'a> {
    all: Vec<&'a Diagnostic>,
    by_subject: FxHashMap<&'a str, Vec<usize>>,
    /// The refusals, under each stretch of their messages between backticks.
    by_phrase: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> Decisions<'a> {
    pub(super) fn of(compilation: &Compilation<'a>) -> Self {
        let notes = compilation.notes(compilation.pipeline().passes.len());
        let all: Vec<_> = notes.filter(|note| note.severity == Severity::Note).collect();
        let (mut by_subject, mut by_phrase) =
            <(FxHashMap<_, Vec<_>>, FxHashMap<_, Vec<_>>)>::default();
        for (index, &decision) in all.iter().enumerate() {
            subjects(decision).for_each(|name| by_subject.entry(&**name).or_default().push(index));
            if is_refusal(decision) {
                decision
                    .message
                    .split('`')
                    .for_each(|phrase| by_phrase.entry(phrase).or_default().push(index));
            }
        }
        Self { all, by_subject, by_phrase }
    }

    pub(super) fn refusals(&self) -> impl Iterator<Item = &'a Diagnostic> {
        self.all.iter().copied().filter(|decision| is_refusal(decision))
    }

    /// The decisions that were made for any of these values.
    pub(super) fn about(
        &self,
        names: &[&Name],
    ) -> impl Iterator<Item = &'a Diagnostic> + use<'a, '_> {
        self.in_order(
            names.iter().filter_map(|name| self.by_subject.get(&***name)).flatten().collect(),
        )
    }

    /// The refusals that speak of any of these values, but were made for another.
    pub(super) fn involving(
        &self,
        names: &[&Name],
    ) -> impl Iterator<Item = &'a Diagnostic> + use<'a, '_> {
        let is_for_another = |refusal: &Diagnostic| {
            refusal.subject().is_none_or(|subject| !names.contains(&subject))
        };
        let speaking = names.iter().flat_map(|name| {
            // A name may itself hold a backtick.
            let candidates = name.split('`').next().and_then(|phrase| self.by_phrase.get(phrase));
            candidates.into_iter().flatten().filter(|&&index| mentions(self.all[index], name))
        });
        self.in_order(speaking.filter(|&&index| is_for_another(self.all[index])).collect())
    }

    fn in_order<'s>(
        &'s self,
        indices: BTreeSet<&'s usize>,
    ) -> impl Iterator<Item = &'a Diagnostic> + use<'a, 's> {
        indices.into_iter().map(|&index| self.all[index])
    }
}
