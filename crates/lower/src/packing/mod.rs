//! Packing: giving each buffer its offset. Each tile's arena is a problem of its own.
//!
//! `tuck_pack` does the search, and sees only bytes and live ranges. This module states a program
//! in those terms, and writes the answer back.

mod feedback;
mod memories;
mod overlaps;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::options;
use tuck_pack::{Group, Limits, Proof};
use tuck_program::{Buffer, Member, Program};

pub(crate) use self::memories::pack_memory;

/// What buffers are aligned to until they are packed.
pub(crate) const UNPACKED_ALIGNMENT: usize = 64;

/// Puts each tile's blocks one after another, so that none shares a byte.
pub(crate) fn lay_end_to_end(buffers: &mut [Buffer], tiles: usize) {
    let mut ends = vec![0usize; tiles];
    for buffer in buffers {
        let alignment = buffer.alignment.max(UNPACKED_ALIGNMENT);
        for block in &mut buffer.blocks {
            block.offset = ends[block.tile].next_multiple_of(alignment);
            ends[block.tile] = block.offset + block.bytes();
        }
    }
}

/// For each tile, its blocks as the packer sees them, in the order of their buffers.
pub fn groups(program: &Program, alignment: usize) -> Vec<Vec<Group>> {
    let for_packer = |member: &Member| tuck_pack::Member {
        bytes: member.bytes.clone(),
        lifetime: program.lifetime(member),
    };

    let mut groups = vec![Vec::new(); program.arena_count()];
    for buffer in &program.buffers {
        let element_bytes = program.plan.graph[buffer.owner].ty.dtype.bytes();
        let least = element_bytes.max(buffer.alignment);
        for block in &buffer.blocks {
            let members = block.members.iter().map(for_packer).collect();
            let memory = program.memories.get(block.tile);
            let alignment = memory.map_or(alignment, |memory| memory.alignment).max(least);
            groups[block.tile].push(Group { members, alignment });
        }
    }
    overlaps::permit(program, &mut groups);
    groups
}

/// The same program with its buffers as close as was found, and how good that is known to be.
///
/// Tiles that set the same problem get one answer, and the different problems share the effort.
pub fn pack(
    program: &Program,
    alignment: usize,
    options: &options::Pack,
    poll: &dyn Fn(),
) -> (Program, Proof) {
    if !program.memories.is_empty() {
        return memories::pack(program, options, poll);
    }
    let problems = groups(program, alignment);
    let distinct: FxHashSet<_> = problems.iter().filter(|groups| !groups.is_empty()).collect();
    let effort = options.effort / distinct.len().max(1) as u64;
    let permissions = overlaps::permissions(program);
    // A split program is one of several that `fit` packs, and seldom reaches its lower bound. Nor
    // does one with overlaps, whose bound knows nothing of alignment.
    let misses_bound = program.plan.graph.has_pieces() || !permissions.is_empty();
    let least_effort = if misses_bound { effort / 10 } else { effort };
    let solve = |arena: usize, groups: &[Group]| {
        let floor = overlaps::floor(program, &permissions, arena);
        let limits = Limits { capacity: None, floor, effort, least_effort };
        if program.tiles == 1 && options.feedback {
            feedback::pack(program, groups, limits, poll)
        } else {
            tuck_pack::pack_polling(groups, limits, poll)
        }
    };

    let mut solved = FxHashMap::default();
    let mut offsets_by_tile = Vec::new();
    let mut proof = Proof::Optimal;
    for (arena, groups) in problems.iter().enumerate() {
        let packing = solved.entry(groups).or_insert_with(|| solve(arena, groups));
        // The whole is known to be only as good as its worst tile.
        if proof == Proof::Optimal || packing.proof == Proof::Impossible {
            proof = packing.proof;
        }
        offsets_by_tile.push(packing.offsets.clone().into_iter());
    }

    // The blocks come in the same order as they did in `groups`.
    let mut packed = program.clone();
    for block in packed.buffers.iter_mut().flat_map(|buffer| &mut buffer.blocks) {
        block.offset = offsets_by_tile[block.tile].next().unwrap_or(block.offset);
    }
    overlaps::settle(&mut packed, &permissions);
    if overlaps::was_packed_better(program, &packed, alignment)
        && (!options.feedback || tuck_program::check_feedback(program).is_ok())
    {
        return (program.clone(), Proof::BestFound);
    }
    (packed, proof)
}
