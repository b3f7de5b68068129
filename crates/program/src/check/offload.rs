//! The proof for values in remote memory.
//!
//! A spilled buffer is written once: by one spill, or by those that a join holds in their places.
//! So it is always intact, and what is left to show is that only transfers reach it. A spill over a
//! weight is for `updates` to prove.

use tuck_ir::{Diagnostic, OpClass, Plan, StorageKind, Value, Variant, View};
use tuck_ops::{Checked, Meaning, Oracle};

use super::fault::require;
use super::in_place::reads;
use crate::Program;

/// Checks that a node which is not a view reaches remote memory if, and only as, its op does.
pub(super) fn check_node(plan: &Plan, value: Value, meaning: &Meaning) -> Checked<()> {
    let node = &plan.graph[value];
    let name = &node.name;
    for (position, &operand) in node.operands.iter().enumerate() {
        let kind = plan.kind(operand);
        if meaning.fetches(position) {
            require(kind != StorageKind::Arena, name, "fetches a value that lies in the arena")?;
        } else if kind == StorageKind::Remote && reads(meaning, position) {
            let is_held = plan[value].variant.holds(position);
            require(is_held, name, "reads a spilled value without fetching it")?;
        }
    }

    if plan.kind(value) == StorageKind::Remote {
        check_remote_result(plan, value, meaning)
    } else {
        let is_sound = !meaning.spills() || plan.is_update(value);
        require(is_sound, name, "is spilled, but doesn't lie in remote memory")
    }
}

fn check_remote_result(plan: &Plan, value: Value, meaning: &Meaning) -> Checked<()> {
    let node = &plan.graph[value];
    let storage = &plan[value];

    // This also refuses a weight, or a lazy value, that is marked as remote: neither is a spill.
    let is_stored = match &storage.variant {
        Variant::Fresh => meaning.spills() || node.op.class() == OpClass::Input,
        Variant::Holds(held) => held.len() == node.operands.len() && !plan.does_work(value),
        _ => false,
    };
    require(is_stored, &node.name, "lies in remote memory, but is not spilled there")?;

    let owner = storage.buffer;
    let is_placed = if owner == value {
        storage.view == View::dense(&node.ty.shape)
    } else {
        let position = plan.graph[owner].operands.iter().position(|&part| part == value);
        position.is_some_and(|position| plan[owner].variant.holds(position))
    };
    require(is_placed, &node.name, "is neither a dense buffer of remote memory, nor held in one")
}

/// Proves that all that a program keeps local is in its arena: only transfers read or write a
/// weight.
pub fn check_weights_are_remote(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let plan = &program.plan;
    for (step, node) in plan.graph.iter().filter(|&(step, _)| plan.does_work(step)) {
        let meaning = oracle.meaning(&plan.graph, step)?;
        for (position, &operand) in node.operands.iter().enumerate() {
            let reads_directly = reads(&meaning, position) && !meaning.fetches(position);
            if reads_directly && plan.is_sizeable_weight(operand) {
                return Err(direct_access(plan, step, "reads", operand));
            }
        }

        let written = plan[step].buffer;
        if !meaning.spills() && plan.is_sizeable_weight(written) {
            return Err(direct_access(plan, step, "writes", written));
        }
    }
    Ok(())
}

fn direct_access(plan: &Plan, step: Value, verb: &str, weight: Value) -> Diagnostic {
    let step = &plan.graph[step].name;
    let weight = &plan.graph[weight].name;
    let message = format!("`{step}` {verb} the remote weight `{weight}` directly");
    let help = "give `fit` a `graph`, which it adds the fetches to, and run rules that make \
                weights before it";
    Diagnostic::error("unfetched", message).at_value(step, "here").help(help)
}
