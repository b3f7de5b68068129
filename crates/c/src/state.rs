//! `NAME_reset`, which starts a program's state afresh.

use tuck_ops::Checked;
use tuck_program::Program;

use crate::memory::MemoryMap;

const USAGE: &str = "\
/* Starts the state afresh, as zeros. Call it before the first run, unless the arena is all zeros already.
 *
 * Each run leaves the state at its offset for the next one. Between runs you may read it or write it there, but must
 * write nothing else in the arena except the inputs and the outputs. A run that fails may leave it half updated. */
";

/// The declaration of `NAME_reset`. Every program has one, so that a caller needn't know which have
/// state.
pub(crate) fn declaration(program: &Program, memory: &MemoryMap<'_>) -> String {
    let has_state = !program.plan.graph.states().is_empty();
    let usage =
        if has_state { USAGE } else { "/* Does nothing, since the model has no state. */\n" };
    format!("{usage}void @model_reset({});\n\n", memory.arena_parameter())
}

pub(crate) fn reset_function(program: &Program, memory: &MemoryMap<'_>) -> Checked<String> {
    let graph = &program.plan.graph;
    let mut body = String::new();
    for state in graph.states() {
        let bytes = graph[state.next].ty.bytes();
        // Nothing reads the elements of a cache that is empty.
        if bytes == 0 || state.starts_empty(graph) {
            continue;
        }
        let address = memory.local_place(state.next)?.address();
        let arena = memory.arena_argument(address.arena.unwrap_or(0));
        let start = address.byte;
        body +=
            &format!("    for (idx i = 0; i < {bytes}; i++) ((u8 *){arena})[{start} + i] = 0;\n");
    }
    for size in program.stored_sizes() {
        body += &format!("    {} = 0;\n", crate::sizes::word(&size, memory));
    }
    if body.is_empty() {
        let unused = if memory.has_several_arenas() { "memories" } else { "arena" };
        body = format!("    (void){unused};\n");
    }
    Ok(format!("void @model_reset({})\n{{\n{body}}}\n", memory.arena_parameter()))
}
