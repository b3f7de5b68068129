//! Resampling, from tables of taps for each axis that changes.
//!
//! For axis N, `tapsN` lists the indices that are read. A resize that picks has one for each
//! output. One that blends has a weight for each in `sharesN`, and `startsN` says where each
//! output's taps begin.

use tuck_ir::{Limit, Scalar};
use tuck_ops::Checked;
use tuck_ops::primitive::Resize;

use crate::array::{Array, LoopPoint};
use crate::code::CCode;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{compute_type, literal};

pub(super) fn resize(
    op: &Resize,
    operand: &FixedPlace,
    result: &FixedPlace,
) -> Checked<FunctionDraft> {
    let shape = operand.view.shape();
    let mut axes: Vec<usize> = (0..shape.len()).collect();
    axes.retain(|&axis| !op.keeps(axis, shape[axis]));

    // The tables grow with the extents, so this comes before any is made.
    let longest = axes.iter().map(|&axis| shape[axis].max(op.sizes[axis])).max().unwrap_or(0);
    Limit::RESIZED_IN_C.check(longest, format_args!("an extent of {longest}"))?;

    let mut draft = FunctionDraft::default();
    let result = draft.writes(result);
    let operand = draft.reads(operand);
    let code = &mut draft.code;
    axes.retain(|&axis| define_tables(code, op, &operand, axis));

    let output = LoopPoint::loop_over_each_axis(code, &op.sizes);
    if op.picks() {
        let mut read = output.clone();
        for axis in axes {
            read.indices[axis] = format!("taps{axis}[{}]", output.indices[axis]);
        }
        code.line(format_args!("{} = {};", result.at(&output), operand.at(&read)));
    } else {
        code.line(format_args!("{} sum = 0;", compute_type(operand.dtype)));
        code.scope(|code| add_taps(code, &operand, &axes, &output));
        code.line(result.store(&output, "sum"));
    }
    Ok(draft)
}

/// Defines the tables of an axis, unless each output just reads its own index. It gives whether it
/// did.
fn define_tables(code: &mut CCode, op: &Resize, operand: &Array, axis: usize) -> bool {
    let (extent, stride) = operand.view.axes()[axis];
    let by_output: Vec<_> = (0..op.sizes[axis]).map(|index| op.taps(axis, extent, index)).collect();
    if by_output.iter().enumerate().all(|(index, taps)| *taps == [(index, 1.0)]) {
        return false;
    }
    let all_taps = || by_output.iter().flatten();

    // With a stride of 0 no index is mentioned, and a table that is not used draws a warning.
    if stride != 0 {
        code.table("idx", &format!("taps{axis}"), all_taps().map(|(index, _)| index));
    }
    if !op.picks() {
        let mut starts = vec![0];
        let mut end = 0;
        for taps in &by_output {
            end += taps.len();
            starts.push(end);
        }
        code.table("idx", &format!("starts{axis}"), starts);

        let ty = compute_type(operand.dtype);
        let weights = all_taps().map(|&(_, weight)| literal(Scalar::Float(weight), ty));
        code.table(ty.name(), &format!("shares{axis}"), weights);
    }
    true
}

/// Opens a loop over an output's taps along each of `axes`, and adds each element to `sum`.
fn add_taps(code: &mut CCode, operand: &Array, axes: &[usize], output: &LoopPoint) {
    let mut read = output.clone();
    let mut weights = String::new();
    for &axis in axes {
        let index = &output.indices[axis];
        let tap = code.open_range(
            format_args!("starts{axis}[{index}]"),
            format_args!("starts{axis}[{index} + 1]"),
        );
        read.indices[axis] = format!("taps{axis}[{tap}]");
        weights += &format!("shares{axis}[{tap}] * ");
    }
    code.line(format_args!("sum += {weights}{};", operand.load(&read)));
}
