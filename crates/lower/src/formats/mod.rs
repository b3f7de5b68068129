//! Storing each tensor as the steps that use it declare: dense, ordered, padded or aligned.
//!
//! There are two ways to give a step its [`Format`]. `restride` stores a whole buffer in that
//! format, which costs nothing: tuck's own loops take any strides. That is how the padding between
//! two kernels cancels. Whatever is still wrong then, such as an input that must stay row-major,
//! gets one of the `copies`.

mod copies;
mod restride;

use std::sync::Arc;

use tuck_ir::{Diagnostic, Operands, Plan, Renumbering, StorageKind, Value, ValueMap, View};
use tuck_ops::{Checked, Format, Oracle, StepFormats};

/// A step that needs some of its tensors in formats.
struct FormattedStep {
    step: Value,
    formats: StepFormats,
}

/// Gives every step its formats, on a machine of this many tiles, and says where the values went.
/// It gives nothing for a plan with no target kernel and no declared layout.
///
/// The `oversize` steps, which are in order, get only the formats of their weights. Their other
/// tensors will be moved to the kernel's memory in pieces, and those moves do the converting.
pub(crate) fn conform(
    oracle: &dyn Oracle,
    plan: &mut Arc<Plan>,
    tiles: usize,
    oversize: &[Value],
    notes: &mut Vec<Diagnostic>,
) -> Checked<Option<Renumbering>> {
    let mut steps = Vec::new();
    for (step, meaning) in oracle.meanings(&plan.graph)?.iter_enumerated() {
        if let Some(mut formats) = meaning.formats(tiles).filter(|_| plan.does_work(step)) {
            if tiles == 1 && meaning.has_layout_beyond_strides() {
                notes.push(unmet_layout(plan, step));
            }
            if oversize.binary_search(&step).is_ok() {
                let tensors = plan.graph[step].operands.iter().chain([&step]);
                let all = formats.operands.iter_mut().chain([&mut formats.result]);
                for (&tensor, format) in tensors.zip(all) {
                    format.take_if(|_| plan.kind(tensor) == StorageKind::Arena);
                }
            }
            steps.push(FormattedStep { step, formats });
        }
    }
    if steps.is_empty() {
        return Ok(None);
    }

    let families = families(plan);
    restride::restride_buffers(Arc::make_mut(plan), &steps, &families);
    let copied = copies::insert_copies(plan, &steps, &families, notes);
    *plan = copied.plan;
    Ok(Some(copied.moved))
}

/// The values in each buffer, by its owner.
fn families(plan: &Plan) -> ValueMap<Operands> {
    let mut families = plan.graph.table(Operands::new());
    for (value, storage) in plan.storage.iter_enumerated() {
        families[storage.buffer].push(value);
    }
    families
}

/// Whether a value would have a format, if it had this view of a buffer that is aligned.
pub(crate) fn has_format(plan: &Plan, value: Value, view: &View, format: &Format) -> bool {
    let first_byte = view.offset().unsigned_abs() * plan.graph[value].ty.dtype.bytes();
    format.has_strides_of(view) && first_byte.is_multiple_of(format.alignment)
}

fn unmet_layout(plan: &Plan, step: Value) -> Diagnostic {
    let node = &plan.graph[step];
    let message = format!(
        "a layout of `{}` interleaves the parts of an axis, which one tile can't store, so `{}` \
         goes without it",
        node.op.label(),
        node.name
    );
    Diagnostic::warning("bad-layout", message)
        .at_value(&node.name, "this step")
        .help("let the op take the tensor in the layout's `shape`, and reshape it in the caller")
}
