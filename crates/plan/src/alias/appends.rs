//! Keeping an append away from data that a trimmed view hides.
//!
//! A concat that holds a bounded operand writes its later parts right after that operand's last
//! element. In a small run those bytes lie within the operand's own place, and mean nothing. But if
//! the operand is `slice(x, ends=[n])`, they are the rest of `x`. So no version may have both.

use std::sync::Arc;

use tuck_ir::{Value, ValueMap, Variant};
use tuck_ops::Meaning;

use super::{AliasModel, Refusal};

/// Whether a graph has a view that trims and a concat that could append. Most have neither.
pub(super) fn may_append_to_trimmed(meanings: &ValueMap<Arc<Meaning>>) -> bool {
    let may_append = |meaning: &Arc<Meaning>| {
        (0..meaning.operands.len()).any(|position| meaning.appends_to(position))
    };
    meanings.iter().any(|meaning| meaning.trims()) && meanings.iter().any(may_append)
}

impl AliasModel<'_> {
    /// Refuses a node's new variant if the version that it makes would have both.
    pub(super) fn check_appends(&self, value: Value, operand: Value) -> Result<(), Refusal> {
        if !self.may_append_to_trimmed || matches!(self.plan[value].variant, Variant::Over(_)) {
            return Ok(());
        }
        let mut members =
            self.versions.of(value).values.iter().chain(&self.versions.of(operand).values);
        let appends = |&member: &Value| match &self.plan[member].variant {
            Variant::Holds(held) => held.iter().any(|&it| self.meaning(member).appends_to(it)),
            _ => false,
        };
        let trims = |&member: &Value| {
            self.plan[member].variant == Variant::View && self.meaning(member).trims()
        };
        match (members.clone().copied().find(appends), members.find(|it| trims(it))) {
            (Some(writer), Some(&value)) => Err(Refusal::AppendsToTrimmed { writer, value }),
            _ => Ok(()),
        }
    }
}
