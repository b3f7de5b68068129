//! Offsets. Each tile's arena is a packing problem of its own.

mod feedback;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::options;
use tuck_pack::{Group, Limits, Proof};
use tuck_program::{Buffer, Member, Program};

/// What buffers are aligned to until they are packed.
const ALIGNMENT: usize = 64;

/// Puts each tile's blocks one after another.
pub(crate) fn lay_end_to_end(buffers: &mut [Buffer], tiles: usize) {
    let mut ends = vec![0usize; tiles];
    for block in buffers.iter_mut().flat_map(|buffer| &mut buffer.blocks) {
        block.offset = ends[block.tile].next_multiple_of(ALIGNMENT);
        ends[block.tile] = block.offset + block.bytes();
    }
}

/// For each tile, its blocks as the packer sees them, in the order of their buffers.
pub fn groups(program: &Program, alignment: usize) -> Vec<Vec<Group>> {
    let member = |member: &Member| tuck_pack::Member {
        bytes: member.bytes.clone(),
        lifetime: program.lifetime(member),
    };
    let mut groups = vec![Vec::new(); program.tiles];
    for buffer in &program.buffers {
        let alignment = alignment.max(program.plan.graph[buffer.owner].ty.dtype.bytes());
        for block in &buffer.blocks {
            groups[block.tile]
                .push(Group { members: block.members.iter().map(member).collect(), alignment });
        }
    }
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
    let problems = groups(program, alignment);
    let distinct: FxHashSet<_> = problems.iter().filter(|groups| !groups.is_empty()).collect();
    let limits = Limits { capacity: None, effort: options.effort / distinct.len().max(1) as u64 };
    let (mut packings, mut offsets, mut proof) = (FxHashMap::default(), Vec::new(), Proof::Optimal);
    for groups in &problems {
        let packing = packings.entry(groups).or_insert_with(|| match program.tiles {
            1 if options.feedback => feedback::pack(program, groups, limits, poll),
            _ => tuck_pack::pack_polling(groups, limits, poll),
        });
        if proof == Proof::Optimal || packing.proof == Proof::Impossible {
            proof = packing.proof;
        }
        offsets.push(packing.offsets.clone().into_iter());
    }
    let mut packed = program.clone();
    for block in packed.buffers.iter_mut().flat_map(|buffer| &mut buffer.blocks) {
        block.offset = offsets[block.tile].next().unwrap_or(block.offset);
    }
    (packed, proof)
}
