//! The arena that a plan will take, for a pass that chooses among plans.
//!
//! It lowers and packs as for a plain CPU, with no alignment beyond that of the elements. So it
//! sees what the peak doesn't: the gaps between buffers, and what it takes to feed state back.
//!
//! A quick packing of many buffers is far worse than the one that the `pack` pass will find, and its
//! errors would drown the differences between plans. So of a large plan only the largest buffers are
//! packed, and only a proved answer counts. That finds the gaps which no effort can close.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use tuck_config::{Target, options};
use tuck_ir::{Plan, Value};
use tuck_pack::Proof;
use tuck_program::{Block, Buffer, KernelNeeds, Program};

use crate::layouts::Layouts;
use crate::{buffers, feedback, pack};

/// The most buffers that are packed.
const MAX_BUFFERS: usize = 24;

/// What [`estimate_arena`] is asked for.
#[derive(Clone, Copy)]
pub struct Estimating<'a> {
    /// The inputs that outlast the run.
    pub kept: &'a [Value],
    /// Whether the plan's inputs and outputs are the caller's, who may feed state back.
    pub feeds_back: bool,
    /// How much work the packer may do.
    pub effort: u64,
    /// Is called often, and may unwind to give the work up.
    pub poll: &'a dyn Fn(),
}

/// The answer of [`estimate_arena`].
#[derive(Clone, Copy)]
pub struct ArenaEstimate {
    /// The size of the arena.
    pub bytes: usize,
    /// Whether the plan is known to fit in that, and in no less.
    pub is_optimal: bool,
}

/// The arena of a plan, once it is lowered and packed.
pub fn estimate_arena(plan: Plan, asked: Estimating<'_>) -> ArenaEstimate {
    let mut plan = Arc::new(plan);
    if asked.feeds_back {
        plan = feedback::detach_inputs(plan).plan;
    }
    let placed =
        buffers::describe(&plan, asked.kept, 1, &Layouts::default(), &KernelNeeds::default());
    let mut program = Program {
        buffers: placed.arena,
        weights: placed.weights,
        reorders: BTreeMap::new(),
        tiles: 1,
        memories: Vec::new(),
        code: Target::default().code_sizes(),
        plan,
    };

    let mut options = options::Pack { effort: asked.effort, feedback: false, align: None };
    if program.buffers.len() <= MAX_BUFFERS {
        options.feedback = asked.feeds_back;
        let (packed, proof) = pack(&program, 1, &options, asked.poll);
        return ArenaEstimate { bytes: packed.arena_bytes(), is_optimal: proof == Proof::Optimal };
    }

    // Until it is packed, a program counts a result and the operand that it may overlap in full.
    let least_live =
        |(step, live): (Value, usize)| live.saturating_sub(program.plan.shared_bytes(step));
    let peak = program.live_bytes().into_iter_enumerated().map(least_live).max().unwrap_or(0);
    empty_small_buffers(&mut program.buffers);
    let (packed, proof) = pack(&program, 1, &options, asked.poll);
    let needed = if proof == Proof::Optimal { packed.arena_bytes() } else { 0 };
    ArenaEstimate { bytes: needed.max(peak), is_optimal: false }
}

/// Leaves all but the largest buffers with no bytes.
fn empty_small_buffers(buffers: &mut [Buffer]) {
    let mut blocks: Vec<&mut Block> = buffers.iter_mut().flat_map(|it| &mut it.blocks).collect();
    blocks.sort_by_key(|block| Reverse(block.bytes()));
    for block in blocks.into_iter().skip(MAX_BUFFERS) {
        block.members.clear();
    }
}
