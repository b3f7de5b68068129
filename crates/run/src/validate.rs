//! Checks that make a program safe to index, whoever wrote it.
//!
//! They don't show that it is right, which is the checker's job. They only keep a wrong one from
//! making the executor panic or stray outside its memory.

use tuck_ir::{Diagnostic, Plan, Value, Variant};
use tuck_ops::Checked;
use tuck_program::{Block, Program};

/// Refuses a program whose values, storage and buffers don't fit together.
pub(crate) fn check_tables(program: &Program) -> Checked<()> {
    let plan = &program.plan;
    let graph = &plan.graph;
    let fits = plan.storage.len() == graph.nodes.len()
        && graph.values().all(|value| is_value_sound(plan, value))
        && graph.outputs.iter().all(|output| exists(plan, output.value))
        && program.buffers.iter().all(|buffer| {
            exists(plan, buffer.owner)
                && buffer.blocks.iter().all(|block| is_block_sound(program, block))
        });
    if !fits {
        return Err(Diagnostic::bug(
            "the program's values, storage and buffers don't fit together",
        ));
    }
    Ok(())
}

fn exists(plan: &Plan, value: Value) -> bool {
    plan.graph.nodes.get(value).is_some()
}

fn is_value_sound(plan: &Plan, value: Value) -> bool {
    let node = &plan.graph[value];
    let holds_only_operands = match &plan[value].variant {
        Variant::Holds(held) => held.iter().all(|&position| position < node.operands.len()),
        _ => true,
    };
    let reads_only_earlier = node.operands.iter().all(|&operand| operand < value);
    holds_only_operands
        && reads_only_earlier
        && exists(plan, plan[value].buffer)
        && node.ty.check_size().is_ok()
}

fn is_block_sound(program: &Program, block: &Block) -> bool {
    let length = block.bytes();
    block.tile < program.arena_count()
        && block.offset.checked_add(length).is_some()
        && block.members.iter().all(|member| member.bytes.start.max(member.bytes.end) <= length)
}
