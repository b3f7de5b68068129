//! Along which axes a value's bytes can be taken or freed a piece at a time.
//!
//! That needs a range of the axis to be a few runs of memory. It is so for an outer axis. The planner
//! can also move an inner axis to the outside of a buffer, unless something fixes the order.

use rustc_hash::FxHashMap;
use tuck_ir::{Plan, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::Meaning;
use tuck_plan::{MAX_RUNS, with_outermost};

/// A set of a value's axes, with one bit for each.
#[derive(Clone, Copy, Default)]
pub(super) struct AxisSet(u32);

impl AxisSet {
    pub(super) fn contains(self, axis: usize) -> bool {
        self.0 & (1 << axis) != 0
    }
}

/// For each value, the axes whose ranges can be a few runs. The caller sees the values that are
/// `row_major`, so those keep their order.
pub(super) fn contiguous_axes<'a>(
    plan: &Plan,
    meaning: impl Fn(Value) -> &'a Meaning,
    is_row_major: impl Fn(Value) -> bool,
) -> ValueMap<AxisSet> {
    // A view that merges two axes needs them side by side, in all of its buffer.
    let mut views: FxHashMap<(Value, &[usize]), Vec<&Meaning>> = FxHashMap::default();
    for view in plan.graph.values().filter(|&value| plan[value].variant == Variant::View) {
        let meaning = meaning(view);
        for ty in [&meaning.operands[0], &meaning.result] {
            let known = views.entry((plan[view].buffer, &ty.shape[..])).or_default();
            if !known.iter().any(|&other| std::ptr::eq(other, meaning)) {
                known.push(meaning);
            }
        }
    }

    let axes_of = |value: Value| {
        let shape = &plan.graph[value].ty.shape[..];
        let views = views.get(&(plan[value].buffer, shape)).map_or(&[][..], Vec::as_slice);
        let can_move = |axis: usize| {
            // Kernels need the innermost axis contiguous.
            let is_innermost = shape[axis + 1..].iter().all(|&extent| extent == 1);
            let allows = |view: &&Meaning| stays_a_view(view, shape, &with_outermost(shape, axis));
            !is_innermost && !is_row_major(value) && views.iter().all(allows)
        };
        let is_contiguous =
            |&axis: &usize| shape[..axis].iter().product::<usize>() <= MAX_RUNS || can_move(axis);
        AxisSet((0..shape.len()).filter(is_contiguous).map(|axis| 1u32 << axis).sum())
    };
    let in_arena = |value: Value| plan.kind(value) == StorageKind::Arena;
    let axes = |value: Value| if in_arena(value) { axes_of(value) } else { AxisSet(u32::MAX) };
    plan.graph.values().map(axes).collect()
}

/// Whether an op is still a view if its operand or its result, whichever has this shape, lies so.
fn stays_a_view(op: &Meaning, shape: &[usize], layout: &View) -> bool {
    if *op.operands[0].shape == *shape {
        return op.view(layout).is_some();
    }
    // A view of only some elements has no such inverse, and no need of one.
    op.operands[0].elements() != op.result.elements() || op.operand_view(layout).is_some()
}
