//! The passes' decisions, by the values that they concern.
//!
//! A decision is a note that a pass left. A **refusal** is the kind that says why a value could not
//! share an operand's bytes: as an in-place write, as a view, or by holding it.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_driver::Compilation;
use tuck_ir::{Cause, Diagnostic, Name, Severity, Site};

/// Whether a decision says why a value could not share an operand's bytes.
pub fn is_refusal(decision: &Diagnostic) -> bool {
    decision.cause == Cause::NotShared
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

/// Finds decisions, always in the order that they were made.
pub(super) struct DecisionIndex<'a> {
    all: Vec<&'a Diagnostic>,
    /// Positions in `all`, under the name of each subject.
    by_subject: FxHashMap<&'a str, Vec<usize>>,
    /// The positions of the refusals, under the name of each value that they involve.
    by_involved: FxHashMap<&'a str, Vec<usize>>,
}

impl<'a> DecisionIndex<'a> {
    pub(super) fn of(compilation: &Compilation<'a>) -> Self {
        let notes = compilation.notes(compilation.pipeline().passes.len());
        let all: Vec<_> = notes.filter(|note| note.severity == Severity::Note).collect();

        let mut by_subject = FxHashMap::<&str, Vec<usize>>::default();
        let mut by_involved = FxHashMap::<&str, Vec<usize>>::default();
        for (position, &decision) in all.iter().enumerate() {
            for name in subjects(decision) {
                by_subject.entry(name).or_default().push(position);
            }
            for name in &decision.involved {
                by_involved.entry(name).or_default().push(position);
            }
        }
        Self { all, by_subject, by_involved }
    }

    pub(super) fn refusals(&self) -> impl Iterator<Item = &'a Diagnostic> {
        self.all.iter().copied().filter(|decision| is_refusal(decision))
    }

    /// The decisions that were made for any of these values.
    pub(super) fn about(&self, names: &[&Name]) -> Vec<&'a Diagnostic> {
        self.look_up(&self.by_subject, names)
    }

    /// The refusals that involve any of these values, but were made for another.
    pub(super) fn involving(&self, names: &[&Name]) -> Vec<&'a Diagnostic> {
        let mut refusals = self.look_up(&self.by_involved, names);
        refusals.retain(|refusal| refusal.subject().is_none_or(|own| !names.contains(&own)));
        refusals
    }

    fn look_up(&self, index: &FxHashMap<&str, Vec<usize>>, names: &[&Name]) -> Vec<&'a Diagnostic> {
        let mut positions = BTreeSet::<usize>::new();
        for name in names {
            positions.extend(index.get::<str>(name).into_iter().flatten());
        }
        positions.into_iter().map(|position| self.all[position]).collect()
    }
}
