//! The proofs for what a caller does between runs: it fills the inputs, and feeds state back.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{Output, Type, Value};
use tuck_ops::Checked;

use super::bytes::ByteSet;
use super::fault::fault;
use super::memory::TileMemory;
use crate::Program;

/// The caller fills the inputs in any order, so even one that nothing reads needs its own bytes.
pub(super) fn check_inputs_are_apart(program: &Program) -> Checked<()> {
    let graph = &program.plan.graph;
    let inputs: Vec<Value> = program.plan.arena_inputs().map(|(input, _)| input).collect();
    let mut memory = TileMemory::default();
    for &input in &inputs {
        let bytes = ByteSet::of_value(program, input)?;
        memory.write(input, &bytes);
        memory.hold(input, &bytes);
    }

    for &input in &inputs {
        let bytes = ByteSet::of_value(program, input)?;
        if let Some(overwrite) = memory.first_overwrite(input, &bytes) {
            let what = format!("shares bytes with `{}`, and both are inputs", graph[input].name);
            return Err(fault(&graph[overwrite.writer].name, what));
        }
    }
    Ok(())
}

/// Proves that the k-th output of a type can be copied to the k-th input of that type: those two
/// are the same bytes or apart, and no other output has a byte of the input.
///
/// [`check`](super::check) must have proved the program. Only a program for one tile has offsets
/// to copy between, so any other passes.
pub fn check_feedback(program: &Program) -> Checked<()> {
    if program.tiles > 1 {
        return Ok(());
    }
    let graph = &program.plan.graph;
    let outputs: Vec<&Output> = graph.results().collect();
    let output_bytes: Vec<Range<usize>> =
        outputs.iter().map(|output| port_bytes(program, output.value)).collect();

    // For each type, the positions of the outputs that no input has been paired with yet.
    let mut unpaired: FxHashMap<&Type, VecDeque<usize>> = FxHashMap::default();
    for (position, output) in outputs.iter().enumerate() {
        unpaired.entry(&graph[output.value].ty).or_default().push_back(position);
    }

    for (input, node) in graph.arguments() {
        let same_type = unpaired.get_mut(&node.ty);
        let Some(successor) = same_type.and_then(VecDeque::pop_front) else { continue };
        if output_bytes[successor].is_empty() {
            continue;
        }

        let input_bytes = port_bytes(program, input);
        for (position, bytes) in output_bytes.iter().enumerate() {
            if program.arena_of(outputs[position].value) != program.arena_of(input) {
                continue;
            }
            let overlaps = bytes.start.max(input_bytes.start) < bytes.end.min(input_bytes.end);
            let is_already_there = position == successor && *bytes == input_bytes;
            if overlaps && !is_already_there {
                let what = format!(
                    "shares bytes with the output `{}`, so `{}` can't be copied back to it",
                    outputs[position].name, outputs[successor].name
                );
                return Err(fault(&node.name, what));
            }
        }
    }
    Ok(())
}

/// The bytes of an input or an output. Those are row-major, so each is one range of the arena. One
/// that a written layout stores in another order has no offset to copy from or to, and gives none.
fn port_bytes(program: &Program, value: Value) -> Range<usize> {
    match program.address(value) {
        Some(start) => start..start + program.plan.graph[value].ty.bytes(),
        None => 0..0,
    }
}
