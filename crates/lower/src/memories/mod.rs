//! Placing a plan's buffers in the target's memories, and moving values to where kernels need them.
//!
//! The plan is in its final order, so what is alive at each step is known. Then:
//!
//! 1. `pins` settles the buffers whose memory is prescribed: inputs, outputs and written moves.
//! 2. `demand` lists the kernels that need their tensors in one memory, and the least room that
//!    each can run in.
//! 3. `assign` gives every other buffer its **home**. It is **resident** in a kernel's memory if
//!    that has room for its whole life, and still leaves each kernel enough.
//! 4. `stage` moves in what a kernel needs and isn't resident, and moves its result out. A kernel
//!    that has too little room for that runs in pieces, which `tiling` chooses.
//!
//! `call` gives steps 2 to 4 the room that one call of a kernel takes.
//!
//! Those steps count live bytes, but an arena also has gaps. So the small memories are packed here,
//! and if one overflows, steps 3 and 4 run again as if it were smaller.
//!
//! One memory never turns a buffer away. That is the largest, or **main**, memory. If it overflows,
//! only `fit` can help, and the driver refuses the program.

mod assign;
mod call;
mod demand;
mod pins;
mod stage;
mod tiling;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_config::{Target, options};
use tuck_ir::{
    Diagnostic, Layout, Memory, Name, Node, Origin, Plan, Provenance, Renumbering, Share, Type,
    Value, Variant,
};
use tuck_ops::primitive::Move;
use tuck_ops::{Checked, Oracle, Primitive};
use tuck_program::Program;

pub(crate) use self::demand::oversize_steps;
pub use self::demand::{check_kernels_fit, check_memory_names};
use crate::packing::{UNPACKED_ALIGNMENT, pack_memory};

/// How often a memory that overflows is planned again.
const MAX_ROUNDS: usize = 8;
/// The packer's effort on a memory that its quick heuristics don't fit.
const PACKING_EFFORT: u64 = 300_000;

/// The memory of each buffer, by its owner.
type Homes = FxHashMap<Value, usize>;

/// The memories that values are placed in.
#[derive(Clone)]
struct Machine {
    /// The target's, and then the caller's buffers.
    memories: Vec<Memory>,
    /// The positions of the target's, from the cheapest.
    by_cost: Vec<usize>,
    /// The position of the largest.
    main: usize,
    /// For each of the target's, the bytes that are set aside for the gaps in its arena.
    slack: Vec<usize>,
}

impl Machine {
    fn of(target: &Target) -> Self {
        let memories = target.arenas();
        let costs = target.memories.costs();
        let mut by_cost: Vec<usize> = (0..memories.len()).collect();
        by_cost.sort_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        // Of equals, `max_by_key` gives the last, which is the dearest.
        let size = |&memory: &usize| memories[memory].capacity.unwrap_or(usize::MAX);
        let main = by_cost.iter().copied().max_by_key(size).unwrap_or(0);
        Self { slack: vec![0; memories.len()], memories, by_cost, main }
    }

    fn find(&self, name: &Name) -> Option<usize> {
        self.memories.iter().position(|memory| memory.name == *name)
    }

    /// The most bytes that may be alive in one of the target's memories.
    fn room(&self, memory: usize) -> usize {
        let capacity = self.memories[memory].capacity.unwrap_or(usize::MAX);
        capacity.saturating_sub(self.slack[memory])
    }

    /// The memories that must not overflow, whatever it takes.
    fn small_memories(&self) -> Vec<usize> {
        let is_small = |&it: &usize| it != self.main && self.memories[it].capacity.is_some();
        self.by_cost.iter().copied().filter(is_small).collect()
    }

    /// A node that copies `source`, whose type is `ty`, to a memory.
    fn move_node(&self, name: Name, source: Value, ty: &Type, memory: usize) -> Node {
        let op = Primitive::Move(Move { to: self.memories[memory].name.clone() }).op();
        let origin = Origin::made_by(Provenance::Lower);
        Node { name, op, operands: [source][..].into(), ty: ty.clone(), origin }
    }
}

/// A program, and its value for each value of the plan that it was made from.
pub(crate) struct Assembled {
    pub(crate) program: Program,
    /// This is about the nodes' numbers, and has nothing to do with moves between memories.
    pub(crate) moved: Renumbering,
}

/// The rest of lowering, which makes a program of one arena.
pub(crate) type Assemble<'a> = &'a dyn Fn(Arc<Plan>) -> Checked<Assembled>;

/// The program of a plan, with an arena in each of the target's memories.
pub(crate) fn place(
    oracle: &dyn Oracle,
    plan: Arc<Plan>,
    target: &Target,
    assemble: Assemble<'_>,
    notes: &mut Vec<Diagnostic>,
) -> Checked<Assembled> {
    let mut machine = Machine::of(target);
    let pinned = pins::settle(oracle, plan, target, &mut machine)?;
    let plan = &pinned.plan;
    let demands = demand::of_plan(oracle, plan, target, &machine)?;
    let buffers = assign::BufferUse::of_plan(&assemble(plan.clone())?, plan, &demands);

    for round in 1.. {
        let assignment = assign::assign(plan, &machine, &buffers, &demands, &pinned.homes);
        let staged = stage::stage(oracle, plan, &machine, &demands, assignment)?;
        let Assembled { mut program, moved } = assemble(staged.plan)?;
        let mut homes =
            staged.homes.into_iter().map(|(owner, home)| (moved[owner], home)).collect();
        place_scratch(oracle, &program.plan, &machine, &mut homes)?;
        distribute(&mut program, &machine, &homes);

        let mut has_overflowed = false;
        for memory in machine.small_memories() {
            let excess = pack_to_fit(oracle, &mut program, memory);
            if excess > 0 {
                // Doubling soon reaches the plan in which nothing is resident, which has no gaps.
                let least = machine.memories[memory].capacity.unwrap_or(0) / 64;
                machine.slack[memory] = (2 * machine.slack[memory]).max(excess).max(least);
                has_overflowed = true;
            }
        }
        // A program that still overflows is returned too, and `check_capacities` refuses it.
        if !has_overflowed || round == MAX_ROUNDS {
            notes.extend(staged.notes);
            return Ok(Assembled { program, moved: pinned.moved.then(&staged.moved).then(&moved) });
        }
    }
    unreachable!("the last round returns")
}

/// Gives each kernel's scratch the kernel's memory, if it has one.
fn place_scratch(
    oracle: &dyn Oracle,
    plan: &Plan,
    machine: &Machine,
    homes: &mut Homes,
) -> Checked<()> {
    for step in plan.graph.values() {
        if let Some(scratch) = plan.scratch(step)
            && let Some(name) = oracle.meaning(&plan.graph, step)?.required_memory()
        {
            homes.extend(machine.find(name).map(|memory| (plan[scratch].buffer, memory)));
        }
    }
    Ok(())
}

/// Takes each buffer of a program of one arena to its home, where they lie end to end.
fn distribute(program: &mut Program, machine: &Machine, homes: &Homes) {
    program.memories = machine.memories.clone();
    let mut ends = vec![0usize; machine.memories.len()];
    for buffer in &mut program.buffers {
        // A buffer without elements is in the first arena, as it is on tile 0.
        if buffer.layout.shares().is_empty() {
            buffer.blocks.iter_mut().for_each(|block| block.offset = 0);
            continue;
        }
        let home = homes.get(&buffer.owner).copied().unwrap_or(machine.main);
        let at_home = |share: &Share| Share { tile: home, ..share.clone() };
        buffer.layout = Layout::new(buffer.layout.shares().iter().map(at_home).collect());
        let alignment =
            machine.memories[home].alignment.max(buffer.alignment).max(UNPACKED_ALIGNMENT);
        for block in &mut buffer.blocks {
            // A program with memories has one tile, so `tile` holds the memory's position.
            block.tile = home;
            block.offset = ends[home].next_multiple_of(alignment);
            ends[home] = block.offset + block.bytes();
        }
    }

    // A result can't lie over an operand in another memory.
    for step in program.plan.graph.values() {
        if let Variant::Overlaps { operand, .. } = program.plan[step].variant
            && program.arena_of(program.plan.graph[step].operands[operand])
                != program.arena_of(step)
        {
            Arc::make_mut(&mut program.plan).storage[step].variant = Variant::Fresh;
        }
    }
}

/// Packs one memory, with as little effort as fits it. It gives the bytes by which that failed.
fn pack_to_fit(oracle: &dyn Oracle, program: &mut Program, memory: usize) -> usize {
    let capacity = program.memories[memory].capacity.unwrap_or(usize::MAX);
    let unpacked = program.clone();
    let mut excess = 0;
    for effort in [0, PACKING_EFFORT] {
        program.clone_from(&unpacked);
        let options = options::Pack { effort, ..Default::default() };
        pack_memory(program, memory, &options, &|| oracle.poll());
        excess = program.tile_bytes()[memory].saturating_sub(capacity);
        if excess == 0 {
            break;
        }
    }
    excess
}
