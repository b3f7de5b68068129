//! Lowering turns a plan into a program, and packing gives the program's buffers their offsets.
//!
//! A plan says in which order the nodes run, and which values share a buffer. A program also says
//! on which tile each element lies, and when each byte is alive. A CPU is a machine with one tile.
//! [`lower`] gets there in these steps, of which all but the first are modules:
//!
//! 1. [`tuck_plan::settle_states`] puts each state's next value in the bytes of its old one.
//! 2. `calls` writes every call out, and removes the copies of arguments and results where it can.
//! 3. `feedback` copies aside each input that the caller could not safely refill from an output.
//! 4. `formats` stores the tensors of target kernels as those declare, with copies where it must.
//! 5. `layouts` spreads each buffer over the tiles.
//! 6. `shards` gives each shard of a replicated tensor the length that its layout needs.
//! 7. `layouts` adds the temporaries through which some ops read an operand.
//! 8. `code` loads and evicts the code of functions, if it doesn't all fit.
//! 9. `exchanges` issues neighbouring transfers together, and gives them landing pads.
//! 10. `memories` puts each buffer in one of the target's memories, and moves values between them.
//! 11. `scratch` gives target kernels their working space.
//! 12. `buffers` lists the bytes of each buffer on each tile, with their live ranges.
//!
//! On one tile, a plan without calls needs little but the last step. [`pack`] then lets buffers
//! that are never alive together share bytes.
//!
//! A step that adds or moves nodes returns a [`Renumbering`], by which the later steps find their
//! values again. This crate knows no op by name.

mod buffers;
mod calls;
mod code;
mod copy;
mod estimate;
mod exchanges;
mod feedback;
mod formats;
mod layouts;
mod live_ranges;
mod memories;
mod method;
mod packing;
mod ranges;
mod revision;
mod scratch;
mod shards;

use std::sync::Arc;

use tuck_config::{Target, options};
use tuck_ir::{Diagnostic, Plan, Renumbering, Value};
use tuck_ops::{Checked, Oracle};
pub use tuck_pack::Proof;
use tuck_program::{KernelNeeds, Program};

pub use crate::estimate::{ArenaEstimate, Estimating, estimate_arena};
use crate::memories::Assembled;
pub use crate::memories::{check_kernels_fit, check_memory_names};
pub use crate::packing::{groups, pack};
use crate::revision::Revision;
use crate::shards::Shards;

/// What `lower` is asked for.
#[derive(Clone, Copy)]
pub struct Lowering<'a> {
    /// The pass's options.
    pub options: &'a options::Lower,
    /// The machine.
    pub target: &'a Target,
    /// The inputs that outlast the run.
    pub kept: &'a [Value],
}

/// What `lower` makes of a plan.
#[derive(Clone, Debug)]
pub struct Lowered {
    /// The program. No two of its buffers share bytes until it is [packed](pack), except in a
    /// small memory, which lowering has had to fit.
    pub program: Program,
    /// The program's value for each value of the plan. None is dropped.
    pub moved: Renumbering,
    /// The decisions that were made.
    pub notes: Vec<Diagnostic>,
}

/// The program of a plan, which shares that plan unless some step has to change it.
pub fn lower(oracle: &dyn Oracle, plan: Arc<Plan>, asked: Lowering<'_>) -> Checked<Lowered> {
    // No step moves a parameter, so `kept` means the same inputs throughout.
    let Lowering { options, target, kept } = asked;

    let settled = if plan.graph.states().is_empty() {
        Revision::unmoved(plan)
    } else {
        tuck_plan::settle_states(oracle, Arc::unwrap_or_clone(plan))?.into()
    };
    let mut flat = calls::flatten(oracle, settled.plan)?;
    let mut attempts = calls::elide_copies(oracle, &mut flat, kept, options)?;
    let mut plan = flat.plan;
    let mut moved = settled.moved.then(&flat.moved);

    // Only on one tile does a caller write its inputs straight into the arena.
    if target.tile_count() == 1 {
        let detached = feedback::detach_inputs(plan);
        attempts =
            attempts.into_iter().map(|(copy, tried)| (detached.moved[copy], tried)).collect();
        moved = moved.then(&detached.moved);
        plan = detached.plan;
    }

    let mut format_notes = Vec::new();
    let oversize = memories::oversize_steps(oracle, &plan, target)?;
    let conformed =
        formats::conform(oracle, &mut plan, target.tile_count(), &oversize, &mut format_notes)?;
    if let Some(copied) = &conformed {
        attempts = attempts.into_iter().map(|(copy, tried)| (copied[copy], tried)).collect();
        moved = moved.then(copied);
    }
    // Most plans have no step with a format or with scratch, and needn't be searched for one again.
    let has_kernels = conformed.is_some();

    let mut shards = Shards::of(oracle, &plan)?;
    let mut layouts = layouts::assign(oracle, &plan, &mut shards, &mut attempts, options, target)?;
    let mut notes = method::decisions(&plan.graph, &attempts);
    notes.extend(format_notes);
    let reorders = shards.resize(oracle, &mut plan)?;

    let staged = layouts::stage_operands(oracle, plan, &mut layouts, target)?;
    let loaded = code::load(oracle, staged.plan, target.code_sizes(), &mut notes)?;
    layouts.follow(&loaded.moved);
    let exchanged = exchanges::lower(oracle, loaded.plan, &mut layouts, options, target, kept)?;
    let moved_since_layout = staged.moved.then(&loaded.moved).then(&exchanged.moved);

    let assemble = |plan: Arc<Plan>| {
        let tiles = target.tile_count();
        let Revision { plan, moved } =
            if has_kernels { scratch::reserve(oracle, plan)? } else { Revision::unmoved(plan) };
        let mut layouts = layouts.clone();
        layouts.follow(&moved);
        if has_kernels && tiles > 1 {
            scratch::lay_out(&plan, &mut layouts);
        }
        let needs = if has_kernels {
            KernelNeeds::of(oracle, &plan, tiles)?
        } else {
            KernelNeeds::default()
        };
        let placed = buffers::describe(&plan, kept, tiles, &layouts, &needs);
        let program = Program {
            buffers: placed.arena,
            weights: placed.weights,
            reorders: shards::follow_reorders(
                oracle,
                &plan,
                reorders.clone(),
                &moved_since_layout.then(&moved),
            )?,
            tiles,
            memories: Vec::new(),
            code: target.code_sizes(),
            plan,
        };
        Ok(Assembled { program, moved })
    };
    // A target with memories has one tile and one replica, so no layout or reorder has to follow.
    let assembled = if target.places_values() {
        memories::place(oracle, exchanged.plan, target, &assemble, &mut notes)?
    } else {
        assemble(exchanged.plan)?
    };
    let moved = moved.then(&moved_since_layout).then(&assembled.moved);
    Ok(Lowered { program: assembled.program, moved, notes })
}
