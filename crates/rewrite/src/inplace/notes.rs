//! Telling the user why a value is not in place.

use tuck_ir::{Diagnostic, Graph, Variant};
use tuck_ops::Oracle;
use tuck_plan::Refusal;

use super::trial::{RefusedVariant, Trial};

/// The reason for each variant that was refused, where the refusal costs bytes.
pub(super) fn explain_refusals(oracle: &dyn Oracle, trial: &Trial<'_>) -> Vec<Diagnostic> {
    let graph = &trial.plan.graph;
    let mut notes = Vec::new();
    for refused in &trial.refused {
        // A node that got one variant needs no other, but a concat copies each operand that it
        // doesn't hold.
        let has_own_buffer = trial.plan[refused.value].variant == Variant::Fresh;
        if !has_own_buffer && !matches!(refused.variant, Variant::Holds(_)) {
            continue;
        }

        let note = refused.reason.explain(graph, refused.value, &refused.variant);
        if is_unwritable_target(oracle, graph, refused) {
            notes.push(unwritable_target_warning(note));
        } else {
            notes.push(note);
        }
    }
    notes
}

/// Whether the operand can't be written, although the op takes it only as a place to write. Whoever
/// wrote `remote_load(like)` expects `like` to be used, so that deserves a warning.
fn is_unwritable_target(oracle: &dyn Oracle, graph: &Graph, refused: &RefusedVariant) -> bool {
    if !matches!(refused.reason, Refusal::OutsideArena(_) | Refusal::WritesBroadcast { .. }) {
        return false;
    }
    let meaning = oracle.meaning(graph, refused.value);
    meaning.is_ok_and(|meaning| !meaning.reads(refused.variant.operand()))
}

fn unwritable_target_warning(note: Diagnostic) -> Diagnostic {
    let help =
        "it gets a buffer of its own; to load in place, give it a tensor that can be written";
    let warning = Diagnostic::warning("unwritable-target", note.message).help(help);
    Diagnostic { labels: note.labels, ..warning }
}
