//! How full each memory is, and what moves between them.

use schemars::JsonSchema;
use serde::Serialize;
use tuck_config::Target;
use tuck_ir::Size;
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

/// One arena, and the memory that it lies in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct MemoryUse {
    /// The target's name for it. Otherwise it is `arena`, or as in `tile 3` or `input.x`.
    pub name: String,
    /// The size of its arena. The weights on a tile are not counted.
    pub bytes: usize,
    /// The size of the memory, unless it has no limit.
    pub capacity: Option<usize>,
    /// Whether it is a buffer of the caller's, which holds one input or output.
    pub caller: bool,
}

/// Each arena of a program, in order: its only one, or each tile's, or each memory's.
pub fn memory_uses(target: &Target, program: &Program) -> Vec<MemoryUse> {
    let unnamed_capacity = if program.tiles > 1 { target.tile_memory } else { target.memory };
    let mut uses = Vec::new();
    for (arena, bytes) in program.tile_bytes().into_iter().enumerate() {
        let capacity = match program.memories.get(arena) {
            Some(memory) => memory.capacity,
            None => unnamed_capacity.map(|size| size.bytes()),
        };
        let name = program.arena_name(arena);
        uses.push(MemoryUse { name, bytes, capacity, caller: program.is_callers(arena) });
    }
    uses
}

impl MemoryUse {
    /// What its bytes are a part of, as in "of 64.00 KiB (92%)".
    pub(crate) fn fullness(&self) -> String {
        match self.capacity {
            _ if self.caller => "in the caller's buffer".into(),
            Some(capacity) => {
                let percent = 100.0 * self.bytes as f64 / capacity.max(1) as f64;
                format!("of {} ({percent:.0}%)", Size(capacity))
            }
            None => "with no limit".into(),
        }
    }
}

/// The copies that a run makes from one memory to another.
#[derive(Clone, Copy, Default)]
pub(crate) struct Moves {
    pub(crate) count: usize,
    pub(crate) bytes: usize,
}

pub(crate) fn moves(oracle: &dyn Oracle, program: &Program) -> Checked<Moves> {
    let mut moves = Moves::default();
    if program.memories.is_empty() {
        return Ok(moves);
    }
    for step in program.steps() {
        let meaning = oracle.meaning(&program.plan.graph, step.value)?;
        if meaning.moves_to().is_some() {
            moves.count += 1;
            moves.bytes += meaning.result.bytes();
        }
    }
    Ok(moves)
}
