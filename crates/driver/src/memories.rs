//! The limits that a target's memories set, and the refusal of a program that is past one.

use tuck_config::{Pipeline, Target};
use tuck_ir::{Diagnostic, Graph, Memory, Size};
use tuck_ops::Checked;
use tuck_program::Program;

use crate::budget::advice_on_splitting;
use crate::ir::Ir;

/// The bytes of all the target's memories together.
pub(crate) fn total_capacity(target: &Target) -> usize {
    let sizes = target.arenas().into_iter().map(|memory| memory.capacity.unwrap_or(usize::MAX));
    sizes.fold(0, usize::saturating_add)
}

/// The bytes of the inputs and outputs that lie in the caller's own buffers.
pub(crate) fn callers_bytes(graph: &Graph, target: &Target) -> usize {
    let inputs = graph.arguments().filter(|(_, node)| target.inputs.is_callers(&node.name));
    let outputs = graph.results().filter(|output| target.outputs.is_callers(&output.name));
    let values = inputs.map(|(input, _)| input).chain(outputs.map(|output| output.value));
    values.map(|value| graph[value].ty.bytes()).sum()
}

/// Refuses a program that one of its memories can't hold. `given` is the model as it was read.
pub(crate) fn check(program: &Program, pipeline: &Pipeline, given: &Ir) -> Checked<()> {
    let Err(fault) = tuck_program::check_capacities(program) else { return Ok(()) };
    // A written program has its own memories, so neither the target nor a pass is to blame.
    let overfull = program.overfull_memory().filter(|_| !matches!(given, Ir::Program(_)));
    let Some(position) = overfull else { return Err(fault) };

    let Memory { name, capacity, .. } = &program.memories[position];
    let bytes = program.tile_bytes()[position];
    let message = format!(
        "`{name}` has {}, but the least arena reached there is {} ({bytes} bytes)",
        Size(capacity.unwrap_or(0)),
        Size(bytes)
    );
    let error = Diagnostic::error("over-budget", message);
    let mut error = pipeline.target.point_at(error, &["memories", name, "size"], "its size");
    if let Some(peak) = program.peak_in(position) {
        let step = &program.plan.graph[peak.at];
        let label = format!("this step ({}) has {} alive there", step.op.label(), Size(peak.bytes));
        error = error.at_value(&step.name, label);
    }
    Err(error.help(advice_on_splitting(pipeline, given, &format!("a `size` of {bytes}"))))
}
