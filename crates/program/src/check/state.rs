//! The proof that state survives from one run to the next.
//!
//! The induction shows that a run finds each state's old value intact, if it was there at the start,
//! and that it leaves the next value intact. Two more things close the loop:
//!
//! - The next run looks for each element where this run has left it.
//! - Nothing writes there in between. The caller fills the arguments then, and may change the results
//!   where they lie. It may also set any other state.

use tuck_ir::{State, Value};
use tuck_ops::Checked;

use super::bytes::ByteSet;
use super::fault::{fault, require};
use super::memory::TileMemory;
use crate::Program;

pub(super) fn check(program: &Program) -> Checked<()> {
    let graph = &program.plan.graph;
    let mut states = graph.states();
    states.retain(|state| graph[state.next].ty.elements() > 0);
    if states.is_empty() {
        return Ok(());
    }

    let mut memory = TileMemory::default();
    for &state in &states {
        check_is_found_again(program, state)?;
        // The bytes go by the input's name, since two states may claim the same next value.
        let bytes = ByteSet::of_value(program, state.next)?;
        memory.write(state.input, &bytes);
        memory.hold(state.input, &bytes);
    }
    let arguments = graph.arguments().map(|(argument, _)| argument);
    let arguments = arguments.filter(|&argument| !program.plan.is_received(argument));
    for port in arguments.chain(graph.results().map(|output| output.value)) {
        memory.write(port, &ByteSet::of_value(program, port)?);
    }

    for state in states {
        let bytes = ByteSet::of_value(program, state.next)?;
        if let Some(overwrite) = memory.first_overwrite(state.input, &bytes) {
            let name = &graph[state.input].name;
            let what = format!("shares bytes with the state `{name}` between runs");
            return Err(fault(&graph[overwrite.writer].name, what));
        }
    }
    Ok(())
}

/// Checks that each index of the old value has the address of the same index of the next value.
fn check_is_found_again(program: &Program, State { input, next, .. }: State) -> Checked<()> {
    let plan = &program.plan;
    let name = |value: Value| &plan.graph[value].name;
    let old = &plan[input].view;
    let new = &plan[next].view;

    let mut axes = old.axes().iter().zip(new.axes());
    let is_first_part = axes.all(|(&(old_extent, old_stride), &(new_extent, new_stride))| {
        old_extent <= new_extent && (old_extent <= 1 || old_stride == new_stride)
    });
    let is_found_again = plan[input].buffer == plan[next].buffer
        && (old.elements() == 0 || old.offset() == new.offset())
        && is_first_part;
    let otherwise = format!("is the next value of `{}`, but lies elsewhere", name(input));
    require(is_found_again, name(next), &otherwise)?;

    let is_callers = program.arena_of(input).is_some_and(|arena| program.is_callers(arena));
    require(!is_callers, name(input), "is state, but lies in a buffer of the caller's")
}
