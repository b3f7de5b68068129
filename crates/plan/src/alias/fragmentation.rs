//! Refusing to hold an operand where that is safe, but would fragment the arena.
//!
//! An operand that is written straight into a larger result fixes the place of that whole result,
//! for as long as the operand is live. The live bytes don't show this, but the packer pays for it.

use std::sync::Arc;

use tuck_ir::{Value, ValueMap};
use tuck_ops::Meaning;

use super::AliasModel;
use super::refusal::Refusal;

/// The nodes that can hold just one operand, which is under half of their result. The gradient of a
/// thin slice is such a pad.
pub(super) fn wide_pads(meanings: &ValueMap<Arc<Meaning>>) -> Vec<Value> {
    let is_wide_pad = |meaning: &Meaning| {
        let holds_one = meaning.held(0).is_some() && meaning.held(1).is_none();
        holds_one
            && !meaning.is_part()
            && 2 * meaning.operands[0].elements() < meaning.result.elements()
    };
    meanings.keys().filter(|&value| is_wide_pad(&meanings[value])).collect()
}

impl AliasModel<'_> {
    /// Refuses to have `holder` hold an operand that packs better in a buffer of its own.
    pub(super) fn check_packs_well(&self, operand: Value, holder: Value) -> Result<(), Refusal> {
        if self.meaning(holder).is_part() && self.is_mostly_read_after(operand, holder) {
            return Err(Refusal::PieceOutlivesJoin);
        }
        if self.waits_through_another_pad(operand, holder) {
            return Err(Refusal::WaitsInWidePad);
        }
        Ok(())
    }

    /// Whether some node after a join reads over half of one of its pieces. The piece would be left
    /// in the middle of a dead buffer, and a split graph has thousands of pieces.
    fn is_mostly_read_after(&self, piece: Value, join: Value) -> bool {
        let bytes = |value: Value| self.plan.graph[value].ty.bytes();
        let mut later_users = self.users[piece].iter().filter(|&&user| user > join);
        later_users.any(|&user| {
            let read = if self.meaning(user).is_view() { bytes(user) } else { bytes(piece) };
            2 * read > bytes(piece)
        })
    }

    /// Whether `holder` is a wide pad, and the operand's buffer is in use before the wide pad that
    /// precedes it. The two pads could then share no bytes, and the gradients of many slices would
    /// each need a place of their own.
    fn waits_through_another_pad(&self, operand: Value, holder: Value) -> bool {
        let Ok(position) = self.wide_pads.binary_search(&holder) else { return false };
        let Some(previous_pad) = self.wide_pads[..position].last() else { return false };
        self.family(operand).iter().any(|member| member < previous_pad)
    }
}
