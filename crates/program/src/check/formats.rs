//! The proof that a target kernel finds its tensors stored as it declares, and has its scratch.
//!
//! A kernel may write anything to its scratch and to the padding of its result. So both count as
//! writes of the step, and a value that lies there is no longer intact. It may read the padding of
//! an operand, which must therefore lie within that operand's buffer.

use tuck_ir::{StorageKind, Value};
use tuck_ops::{Checked, Format, Meaning};

use super::bytes::ByteSet;
use super::fault::{fault, require};
use crate::Program;
use crate::kernel_needs::SCRATCH_ALIGNMENT;

/// Checks the strides and the alignment of each of a step's tensors.
pub(super) fn check(program: &Program, step: Value, meaning: &Meaning) -> Checked<()> {
    let plan = &program.plan;
    if meaning.target_kernel.is_none() || !plan.does_work(step) {
        return Ok(());
    }
    let operands = plan.graph[step].operands.iter().enumerate();
    let formats = operands.map(|(position, &operand)| (operand, meaning.operand_format(position)));
    for (tensor, format) in formats.chain([(step, meaning.result_format())]) {
        if let Some(format) = format {
            check_format(program, step, tensor, format)?;
        }
    }
    Ok(())
}

fn check_format(program: &Program, step: Value, tensor: Value, format: &Format) -> Checked<()> {
    let plan = &program.plan;
    let node = &plan.graph[tensor];
    let view = &plan[tensor].view;
    let refusal = |need: String| {
        fault(&plan.graph[step].name, format!("is a kernel that needs `{}` {need}", node.name))
    };

    if view.axes() != format.view.axes() {
        let strides: Vec<isize> = format.view.axes().iter().map(|&(_, stride)| stride).collect();
        return Err(refusal(format!("with the strides {strides:?}")));
    }
    // The image of the weights aligns each buffer as far as any kernel asks.
    let within_buffer = view.offset().unsigned_abs() * node.ty.dtype.bytes();
    if !program.address(tensor).unwrap_or(within_buffer).is_multiple_of(format.alignment) {
        return Err(refusal(format!("at a multiple of {} bytes", format.alignment)));
    }
    match padded_bytes(program, tensor, format) {
        Ok(_) => Ok(()),
        Err(_) => Err(refusal("with room for its padding".into())),
    }
}

/// The bytes of a value with its padding. There are none unless it has padding in an arena. A value
/// that is spread over tiles has none, since a step gathers it first.
fn padded_bytes(program: &Program, value: Value, format: &Format) -> Checked<Option<ByteSet>> {
    let is_in_one_block = program.plan.kind(value) == StorageKind::Arena
        && program.buffer_of(value).is_some_and(|buffer| buffer.sole_block().is_some());
    if !is_in_one_block || !format.is_padded() {
        return Ok(None);
    }
    let view = format.padded.shifted(program.plan[value].view.offset());
    ByteSet::of_view(program, value, &view).map(Some)
}

/// All that a step may write of its result's buffer, if that is more than the result.
pub(super) fn padded_result(
    program: &Program,
    step: Value,
    meaning: &Meaning,
) -> Checked<Option<ByteSet>> {
    meaning.result_format().map_or(Ok(None), |format| padded_bytes(program, step, format))
}

/// The bytes of a step's scratch, once they are shown to be enough, and apart from its tensors.
pub(super) fn scratch(
    program: &Program,
    step: Value,
    meaning: &Meaning,
) -> Checked<Option<ByteSet>> {
    let plan = &program.plan;
    let needed = meaning.scratch_bytes();
    if needed == 0 || !plan.does_work(step) {
        return Ok(None);
    }
    let name = &plan.graph[step].name;
    let has_room = |&scratch: &Value| {
        plan.graph[scratch].ty.bytes() >= needed
            && plan[scratch].view.is_dense()
            && program.address(scratch).is_none_or(|it| it.is_multiple_of(SCRATCH_ALIGNMENT))
    };
    let Some(scratch) = plan.scratch(step).filter(has_room) else {
        return Err(fault(name, format!("lacks its {needed} aligned bytes of scratch")));
    };

    let bytes = ByteSet::of_value(program, scratch)?;
    let padded = padded_result(program, step, meaning)?;
    let mut meets = padded.is_some_and(|padded| padded.meets(&bytes));
    for &tensor in plan.graph[step].operands.iter().chain([&step]) {
        meets |= plan.kind(tensor) == StorageKind::Arena
            && ByteSet::of_value(program, tensor)?.meets(&bytes);
    }
    require(!meets, name, "has its scratch over one of its own tensors")?;
    Ok(Some(bytes))
}
