//! The proofs for what a caller does between runs: it fills the inputs, and feeds state back.

use std::collections::VecDeque;
use std::ops::Range;

use rustc_hash::FxHashMap;
use tuck_ir::{Type, Value};
use tuck_ops::Checked;

use super::memory::Memory;
use super::{Checker, fault};
use crate::Program;

/// The caller fills the inputs in any order, so even one that nothing reads needs its own bytes.
pub(super) fn check_inputs_are_apart(program: &Program) -> Checked<()> {
    let plan = &program.plan;
    let inputs: Vec<Value> = plan.graph.inputs().map(|(value, _)| value).collect();
    let mut checker = Checker { program, memory: Memory::new(plan, &inputs) };
    for &input in &inputs {
        let bytes = checker.bytes(input, &plan[input].view)?;
        checker.memory.write(input, bytes.clone());
        checker.memory.hold(input, &bytes);
    }
    for &input in &inputs {
        let bytes = checker.bytes(input, &plan[input].view)?;
        if let Some((other, _)) = checker.memory.spoiler(input, &bytes) {
            let what = format!("shares bytes with `{}`, and both are inputs", checker.name(input));
            return Err(fault(checker.name(other), what));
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
    // Inputs and outputs are row-major, so each is one range of the arena. One that a written
    // layout stores in another order has no offset to copy from or to.
    let bytes = |value: Value| -> Range<usize> {
        program.address(value).map_or(0..0, |start| start..start + graph[value].ty.bytes())
    };
    let outputs: Vec<_> = graph.results().map(|output| (output, bytes(output.value))).collect();
    let mut unpaired: FxHashMap<&Type, VecDeque<usize>> = FxHashMap::default();
    for (position, (output, _)) in outputs.iter().enumerate() {
        unpaired.entry(&graph[output.value].ty).or_default().push_back(position);
    }
    for (input, node) in graph.inputs() {
        let Some(next) = unpaired.get_mut(&node.ty).and_then(VecDeque::pop_front) else { continue };
        let (next_output, source) = &outputs[next];
        if source.is_empty() {
            continue;
        }
        let target = bytes(input);
        for (position, (output, own)) in outputs.iter().enumerate() {
            let is_apart = own.end.min(target.end) <= own.start.max(target.start);
            if is_apart || position == next && *own == target {
                continue;
            }
            let what = format!(
                "shares bytes with the output `{}`, so `{}` can't be copied back to it",
                output.name, next_output.name
            );
            return Err(fault(&node.name, what));
        }
    }
    Ok(())
}
