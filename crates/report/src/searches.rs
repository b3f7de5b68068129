//! What the searches say of their own answers, which a report must pass on.

use indexmap::IndexSet;
use tuck_driver::Compilation;
use tuck_ir::Cause;

/// How good the plan is known to be, and what came second.
pub(crate) fn verdicts<'a>(compilation: &Compilation<'a>) -> IndexSet<&'a str> {
    // The searches count one arena, and know nothing of the moves between memories.
    if compilation.pipeline().target.places_values() {
        return IndexSet::new();
    }
    let notes = compilation.notes(compilation.pipeline().passes.len());
    notes.filter(|note| note.cause == Cause::Chosen).map(|note| &*note.message).collect()
}

/// For each search that stopped at a limit, a line that says which, and how to lift the limit.
pub(crate) fn cut_short(compilation: &Compilation<'_>) -> IndexSet<String> {
    let notes = compilation.notes(compilation.pipeline().passes.len());
    // A pass may run twice, or stop on several segments, and say the same each time.
    let mut lines = IndexSet::new();
    for note in notes.filter(|note| note.cause == Cause::CutShort) {
        lines.insert(match &note.help {
            Some(help) => format!("{note}; {help}"),
            None => note.to_string(),
        });
    }
    lines
}
