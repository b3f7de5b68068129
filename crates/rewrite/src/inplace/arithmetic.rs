//! Keeping rules from buying memory with arithmetic, unless they say `recompute: true`.
//!
//! A rule that is even in itself may still take in an op whose result another reader needs. That op
//! would then run twice.

use tuck_ops::Meaning;

use crate::extract::Selection;
use crate::ids::FormId;
use crate::rules::RuleSet;

/// The arithmetic of a segment as it is written.
pub(super) struct ArithmeticLimit<'a> {
    rules: &'a RuleSet,
    as_written: u128,
}

impl<'a> ArithmeticLimit<'a> {
    pub(super) fn new(as_written: &Selection<'_>, rules: &'a RuleSet) -> Self {
        Self { rules, as_written: arithmetic(as_written) }
    }

    /// Whether these forms take more arithmetic, allowed or not.
    pub(super) fn is_exceeded_by(&self, selection: &Selection<'_>) -> bool {
        arithmetic(selection) > self.as_written
    }

    /// Whether these forms take no more arithmetic, but for what rules are allowed to add.
    pub(super) fn allows(&self, selection: &Selection<'_>) -> bool {
        if !self.is_exceeded_by(selection) {
            return true;
        }
        let mut without_those = selection.clone();
        for class in selection.choices.classes.keys() {
            if selection.form(class).added_by.rule().is_some_and(|it| self.rules.may_recompute(it))
            {
                without_those.choose(class, FormId::from(0));
            }
        }
        !self.is_exceeded_by(&without_those)
    }
}

/// A class counts once even if it is rematerialised, since that only undoes sharing.
fn arithmetic(selection: &Selection<'_>) -> u128 {
    selection.computed_forms().map(|form| operations(&form.meaning)).sum()
}

fn operations(meaning: &Meaning) -> u128 {
    if let Some(chain) = &meaning.chain {
        return chain.stages.iter().map(|stage| operations(&stage.meaning)).sum();
    }
    // A sum of n terms takes n - 1 additions. Counted so, a product that is summed in two parts
    // takes just as many.
    let first_terms = if meaning.accumulates() { meaning.result.elements() } else { 0 };
    meaning.flops.saturating_sub(first_terms as u64).into()
}
