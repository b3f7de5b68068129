//! The proof for a program that names its memories.
//!
//! Each memory is an arena of its own, so the induction over the nodes shows that no value is
//! overwritten. What is left is that each buffer lies in one memory and is aligned for it, that
//! each step finds its tensors where it must, and that the caller's buffers are the caller's.

use tuck_ir::{Memory, Name, OpKind, Size, StorageKind, Value};
use tuck_ops::Checked;

use super::Meanings;
use super::fault::{fault, require};
use crate::{Buffer, Program};

pub(super) fn check(program: &Program, meanings: &Meanings) -> Checked<()> {
    if program.memories.is_empty() {
        return Ok(());
    }
    let mut is_taken = vec![false; program.memories.len()];
    let returned = program.plan.graph.returned();
    let mut ports = vec![Vec::new(); program.memories.len()];
    for (value, node) in program.plan.graph.iter() {
        if let Some(arena) = program.arena_of(value)
            && (returned[value] || *node.op.kind() == OpKind::Input)
        {
            ports[arena].push(value);
        }
    }

    for buffer in program.buffers.iter().filter(|buffer| buffer.bytes() > 0) {
        let arena = check_buffer(program, buffer)?;
        let was_taken = std::mem::replace(&mut is_taken[arena], true);
        if program.is_callers(arena) {
            let is_port = |&port: &Value| {
                program.address(port) == Some(0)
                    && program.plan.graph[port].ty.bytes() == buffer.bytes()
            };
            let name = &program.plan.graph[buffer.owner].name;
            let otherwise =
                "lies in a buffer of the caller's, which must be just one input or output";
            require(!was_taken && ports[arena].iter().any(is_port), name, otherwise)?;
        }
    }

    for (value, meaning) in meanings.iter_enumerated() {
        if let Some(memory) = meaning.moves_to() {
            check_lies_in(program, value, memory, value)?;
        }
        if let Some(memory) = meaning.required_memory().filter(|_| program.plan.does_work(value)) {
            let operands = program.plan.graph[value].operands.iter().copied();
            for tensor in operands.chain([value]).chain(program.plan.scratch(value)) {
                check_lies_in(program, tensor, memory, value)?;
            }
        }
        if program.plan.does_work(value)
            && program.plan.graph[value].ty.elements() > 0
            && let Some(arena) = program.arena_of(value).filter(|&it| program.is_callers(it))
        {
            let is_input = |&port: &Value| program.plan.graph[port].op.is_parameter();
            let otherwise = "is written to the caller's buffer for an input, which is only read";
            require(
                !ports[arena].iter().any(is_input),
                &program.plan.graph[value].name,
                otherwise,
            )?;
        }
    }
    Ok(())
}

/// Shows that a buffer lies in one memory and is aligned for it, and gives that memory.
fn check_buffer(program: &Program, buffer: &Buffer) -> Checked<usize> {
    let name = &program.plan.graph[buffer.owner].name;
    let [block] = &buffer.blocks[..] else { return Err(fault(name, "lies in two memories")) };
    let Memory { name: memory, alignment, .. } = &program.memories[block.tile];
    if !block.offset.is_multiple_of(*alignment) {
        let offset = block.offset;
        let what = format!("starts at byte {offset} of `{memory}`, which aligns to {alignment}");
        return Err(fault(name, what));
    }
    Ok(block.tile)
}

/// Shows that a value of the arena lies in the memory that `step` needs it in.
fn check_lies_in(program: &Program, value: Value, memory: &Name, step: Value) -> Checked<()> {
    let graph = &program.plan.graph;
    if program.plan.kind(value) != StorageKind::Arena || graph[value].ty.elements() == 0 {
        return Ok(());
    }
    let found = program.arena_name(program.arena_of(value).unwrap_or(0));
    if *found == **memory {
        return Ok(());
    }
    let what = format!("needs `{}` in `{memory}`, but it lies in `{found}`", graph[value].name);
    Err(fault(&graph[step].name, what))
}

/// Proves that each memory has room for its arena.
///
/// It is apart from the other proofs since `fit` measures programs that don't fit yet.
pub fn check_capacities(program: &Program) -> Checked<()> {
    for buffer in &program.buffers {
        for block in &buffer.blocks {
            let end = block.offset + block.bytes();
            if let Some(Memory { name, capacity: Some(capacity), .. }) =
                program.memories.get(block.tile)
                && end > *capacity
            {
                let what = format!("ends at byte {end} of `{name}`, which has {}", Size(*capacity));
                return Err(fault(&program.plan.graph[buffer.owner].name, what));
            }
        }
    }
    Ok(())
}
