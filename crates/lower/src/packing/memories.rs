//! Packing a program that has several memories. Each is packed as if it were the only arena.

use std::sync::Arc;

use tuck_config::options;
use tuck_ir::{Layout, Share};
use tuck_pack::Proof;
use tuck_program::{Buffer, Program};

/// The program with each of its memories packed.
pub(super) fn pack(
    program: &Program,
    options: &options::Pack,
    poll: &dyn Fn(),
) -> (Program, Proof) {
    let given_bytes = program.tile_bytes();
    let mut packed = program.clone();
    let mut proof = Proof::Optimal;
    for (position, memory) in program.memories.iter().enumerate() {
        if memory.is_callers {
            continue;
        }
        let mut attempt = packed.clone();
        if pack_memory(&mut attempt, position, options, poll) != Proof::Optimal {
            proof = Proof::BestFound;
        }
        // Lowering has packed a small memory until it fits, and this search may have less luck.
        if memory.holds(attempt.tile_bytes()[position]) || !memory.holds(given_bytes[position]) {
            packed = attempt;
        }
    }
    (packed, proof)
}

/// Packs one of a program's memories, and leaves the others as they are.
pub(crate) fn pack_memory(
    program: &mut Program,
    memory: usize,
    options: &options::Pack,
    poll: &dyn Fn(),
) -> Proof {
    let is_here = |buffer: &Buffer| buffer.block(memory).is_some();
    let alone = Program {
        plan: program.plan.clone(),
        buffers: program.buffers.iter().filter(|it| is_here(it)).map(on_first_tile).collect(),
        weights: program.weights.clone(),
        reorders: program.reorders.clone(),
        tiles: 1,
        memories: Vec::new(),
        code: program.code,
    };
    let asked = options.align.map_or(1, |alignment| alignment.bytes());
    let alignment = program.memories[memory].alignment.max(asked);
    let (packed, proof) = super::pack(&alone, alignment, options, poll);

    let buffers = program.buffers.iter_mut().filter(|it| is_here(it));
    for (buffer, placed) in buffers.zip(&packed.buffers) {
        buffer.blocks[0].offset = placed.blocks[0].offset;
    }
    // The offsets may have settled how a step that writes here goes about it.
    for (step, storage) in packed.plan.storage.iter_enumerated() {
        if storage.variant != program.plan[step].variant && packed.buffer_of(step).is_some() {
            Arc::make_mut(&mut program.plan).storage[step].variant = storage.variant.clone();
        }
    }
    proof
}

fn on_first_tile(buffer: &Buffer) -> Buffer {
    let mut buffer = buffer.clone();
    let shares = buffer.layout.shares().iter().map(|share| Share { tile: 0, ..share.clone() });
    buffer.layout = Layout::new(shares.collect());
    buffer.blocks.iter_mut().for_each(|block| block.tile = 0);
    buffer
}
