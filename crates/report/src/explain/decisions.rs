//! The passes' decisions, by the values that they concern.
//!
//! A decision is a note that a pass left. A **refusal** is the kind that says why a value could not
//! share an operand's bytes: as an in-place write, as a view, or by holding it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_driver::Compilation;
use tuck_ir::{Diagnostic, Name, Severity, Site};

/// Whether a decision says why a value could not share an operand's bytes.
pub fn is_refusal(decision: &Diagnostic) -> bool {
    ["not-in-place", "copied-in", "not-a-view"].contains(&decision.code)
}

/// The values that a decision was made for.
fn subjects(decision: &Diagnostic) -> impl Iterator<Item = &Name> {
    // A refusal's later labels point at its reasons, such as the read that forbids a write.
    let count = if is_refusal(decision) { 1 } else { decision.labels.len() };
    decision.labels.iter().take(count).filter_map(|label| match &label.site {
        Site::Value(name) => Some(name),
        _ => None,
    })
}

/// Whether a decision's message speaks of this name.
pub(super) fn mentions(decision: &Diagnostic, name: &str) -> bool {
    decision.message.contains(&format!("`{name}`"))
}

/// Finds decisions, always in the order that they were made.
pub(super) struct DecisionIndex<'a> {
    all: Vec<&'a Diagnostic>,
    /// Positions in `all`, under the name of each subject.
    by_subject: FxHashMap<&'a str, Vec<usize>>,
    /// The positions of the refusals, under each stretch of their messages between backticks.
    by_phrase: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> DecisionIndex<'a> {
    pub(super) fn of(compilation: &Compilation<'a>) -> Self {
        let notes = compilation.notes(compilation.pipeline().passes.len());
        let all: Vec<_> = notes.filter(|note| note.severity == Severity::Note).collect();

        let mut by_subject = FxHashMap::<&str, Vec<usize>>::default();
        let mut by_phrase = FxHashMap::<&str, Vec<usize>>::default();
        for (position, &decision) in all.iter().enumerate() {
            for name in subjects(decision) {
                by_subject.entry(name).or_default().push(position);
            }
            if is_refusal(decision) {
                for phrase in decision.message.split('`') {
                    by_phrase.entry(phrase).or_default().push(position);
                }
            }
        }
        Self { all, by_subject, by_phrase }
    }

    pub(super) fn refusals(&self) -> impl Iterator<Item = &'a Diagnostic> {
        self.all.iter().copied().filter(|decision| is_refusal(decision))
    }

    /// The decisions that were made for any of these values.
    pub(super) fn about(&self, names: &[&Name]) -> Vec<&'a Diagnostic> {
        let mut positions = BTreeSet::<usize>::new();
        for name in names {
            positions.extend(self.by_subject.get::<str>(name).into_iter().flatten());
        }
        positions.into_iter().map(|position| self.all[position]).collect()
    }

    /// The refusals that speak of any of these values, but were made for another.
    pub(super) fn involving(&self, names: &[&Name]) -> Vec<&'a Diagnostic> {
        let mut positions = BTreeSet::new();
        for name in names {
            // A name that holds a backtick is indexed in parts, so its first part finds candidates.
            let first_phrase = name.split('`').next().unwrap_or_default();
            for &position in self.by_phrase.get(first_phrase).into_iter().flatten() {
                let refusal = self.all[position];
                let is_own = refusal.subject().is_some_and(|subject| names.contains(&subject));
                if !is_own && mentions(refusal, name) {
                    positions.insert(position);
                }
            }
        }
        positions.into_iter().map(|position| self.all[position]).collect()
    }
}
