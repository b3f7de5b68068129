//! Steps that work along each line of one axis: running sums and sorts.

use tuck_ops::primitive::{ArgSort, Binary, CumSum};

use super::total::Total;
use crate::array::{Array, LoopPoint};
use crate::code::CCode;
use crate::count::constant_storage;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{compute_type, storage_type};

/// Opens loops over every axis but this one, and gives the start of a line.
fn loop_over_lines(code: &mut CCode, axis: usize, operand: &Array, result: &Array) -> LoopPoint {
    let other_axes = (0..result.rank()).filter(|&other| other != axis);
    let mut point = LoopPoint::origin(&result.extents);
    point.loop_over(code, other_axes, &[result, operand]);
    point
}

pub(super) fn running_sum(op: &CumSum, operand: &FixedPlace, result: &FixedPlace) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(result);
    let operand = draft.reads(operand);
    let code = &mut draft.code;

    let mut point = loop_over_lines(code, op.axis, &operand, &result);
    let length = &operand.extents[op.axis];
    let total = Total::declare(code, "total", Binary::Add, operand.dtype, length.at_bound);

    let index = code.open_loop(length);
    point.indices[op.axis] = if op.reverse { format!("({length} - 1 - {index})") } else { index };

    let take = total.take(&operand.load(&point));
    if op.exclusive {
        // The result may lie over the operand, so this is stored only after that is read.
        code.line(format_args!("const {} before = total;", compute_type(operand.dtype)));
    }
    code.line(take);
    code.line(result.store(&point, if op.exclusive { "before" } else { "total" }));
    draft
}

/// The sort itself is in `support/sort.c`. It keeps its heap in the result.
pub(super) fn sort(op: &ArgSort, operand: &FixedPlace, result: &FixedPlace) -> FunctionDraft {
    let mut draft = FunctionDraft::default();
    let result = draft.writes(result);
    let operand = draft.reads(operand);
    let code = &mut draft.code;

    let (_, stride) = operand.view.axes()[op.axis];
    let (_, heap_stride) = result.view.axes()[op.axis];
    let length = &operand.extents[op.axis];
    let kept = &result.extents[op.axis];
    let largest = u8::from(op.largest);
    let prefers_last = u8::from(op.select_last_index);
    let fields = format!("{length}, {stride}, {kept}, {heap_stride}, {largest}, {prefers_last}");
    let storage = constant_storage([length, kept]);
    code.line(format_args!("{storage} struct sorting order = {{{fields}}};"));
    // The sort reads the root of its heap, so it needs one.
    if kept.fixed().is_none() {
        code.open(format_args!("if ({kept} > 0)"));
    }

    let point = loop_over_lines(code, op.axis, &operand, &result);
    let ty = storage_type(operand.dtype);
    let line = operand.at(&point);
    let heap = result.at(&point);
    code.line(format_args!("arg_sort_{ty}(&order, &{line}, &{heap});"));
    draft
}
