//! The proof for values in remote memory.
//!
//! A spilled buffer is written once: by one spill, or by those that a join holds in their places.
//! So it is always intact, and what is left to show is that only transfers reach it. A spill over a
//! weight is for `updates` to prove.

use tuck_ir::{Diagnostic, Plan, StorageKind, Value, Variant, View};
use tuck_ops::{Checked, Meaning, Oracle};

use super::fault;
use super::in_place::reads;
use crate::Program;

/// Checks that a node which is not a view reaches remote memory if, and only as, its op does.
pub(super) fn node(plan: &Plan, value: Value, meaning: &Meaning) -> Checked<()> {
    let (node, storage) = (&plan.graph[value], &plan[value]);
    let require = |holds: bool, otherwise: &str| {
        if holds { Ok(()) } else { Err(fault(&node.name, otherwise)) }
    };
    for (position, &operand) in node.operands.iter().enumerate() {
        if meaning.fetches(position) {
            require(
                plan.kind(operand) != StorageKind::Arena,
                "fetches a value that lies in the arena",
            )?;
        } else if plan.kind(operand) == StorageKind::Remote && reads(meaning, position) {
            require(storage.variant.holds(position), "reads a spilled value without fetching it")?;
        }
    }
    if plan.kind(value) != StorageKind::Remote {
        return require(
            !meaning.spills() || plan.is_update(value),
            "is spilled, but doesn't lie in remote memory",
        );
    }
    let is_joined =
        matches!(&storage.variant, Variant::Holds(held) if held.len() == node.operands.len());
    require(
        meaning.spills() && storage.variant == Variant::Fresh
            || is_joined && !plan.does_work(value),
        "lies in remote memory, but is not spilled there",
    )?;
    let is_placed = if storage.buffer == value {
        storage.view == View::dense(&node.ty.shape)
    } else {
        let position = plan.graph[storage.buffer].operands.iter().position(|&part| part == value);
        position.is_some_and(|position| plan[storage.buffer].variant.holds(position))
    };
    require(is_placed, "is neither a dense buffer of remote memory, nor held in one")
}

/// Proves that all that a program keeps local is in its arena: only transfers read or write a
/// weight.
pub fn check_weights_are_remote(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let (plan, graph) = (&program.plan, &program.plan.graph);
    for (step, node) in graph.iter().filter(|&(step, _)| plan.does_work(step)) {
        let meaning = oracle.meaning(graph, step)?;
        let operands = node.operands.iter().enumerate();
        let read = operands
            .filter(|&(position, _)| reads(&meaning, position) && !meaning.fetches(position));
        let written = (!meaning.spills()).then_some(("writes", plan[step].buffer));
        for (verb, used) in read.map(|(_, &operand)| ("reads", operand)).chain(written) {
            if plan.is_sizeable_weight(used) {
                let message = format!(
                    "`{}` {verb} the remote weight `{}` directly",
                    node.name, graph[used].name
                );
                return Err(Diagnostic::error("unfetched", message).at_value(&node.name, "here").help(
                    "give `fit` a `graph`, which it adds the fetches to, and run rules that make weights before it",
                ));
            }
        }
    }
    Ok(())
}
