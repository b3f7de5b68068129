//! Resampling, from tables of taps for each axis that changes.
//!
//! For axis N, `tapsN` lists the indices that are read. A resize that picks has one for each
//! output. One that blends has a weight for each in `sharesN`, and `startsN` says where each
//! output's taps begin.

use tuck_ir::{Limit, Scalar, Sizes};
use tuck_ops::primitive::Resize;
use tuck_ops::{Checked, Meaning, Oracle, Primitive, cannot_carry};

use crate::array::{Array, LoopPoint};
use crate::code::CCode;
use crate::function::FunctionDraft;
use crate::memory::FixedPlace;
use crate::scalar::{compute_type, literal};

/// The most taps that are compared to show that the tables of a bounded axis suit every size.
const MAX_COMPARED_TAPS: usize = 1 << 24;

/// Refuses a bounded resize unless every run has the first taps of the tables, which are made for
/// the bound. Repeating each element does, and blending doesn't, since that treats the end specially.
pub(super) fn check_taps_are_fixed(oracle: &dyn Oracle, meaning: &Meaning) -> Checked<()> {
    let Some(Primitive::Resize(at_bound)) = meaning.primitive() else { return Ok(()) };
    let operand = &meaning.operands[0];
    for axis in 0..operand.rank() {
        let extent = operand.extent(axis);
        let outputs = meaning.result.extent(axis);
        let dimensions = Vec::from_iter(&extent.dimensions() | &outputs.dimensions());
        if dimensions.is_empty() || (extent == outputs && at_bound.keeps(axis, operand.shape[axis]))
        {
            continue;
        }

        let refusal = |why| cannot_carry("the C of `resize`", &dimensions, why);
        let most_sizes = MAX_COMPARED_TAPS / meaning.result.shape[axis].max(1);
        let every = Sizes::every(&dimensions, most_sizes);
        for sizes in every.ok_or_else(|| refusal("it has too many sizes to compare their taps"))? {
            let sized = meaning.at(oracle, &sizes)?;
            let Some(Primitive::Resize(resize)) = sized.primitive() else { continue };
            let agrees = |index: usize| {
                resize.taps(axis, sized.operands[0].shape[axis], index)
                    == at_bound.taps(axis, operand.shape[axis], index)
            };
            if !(0..sized.result.shape[axis]).all(agrees) {
                return Err(refusal("which elements it blends depends on the size"));
            }
        }
    }
    Ok(())
}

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

    let output = LoopPoint::loop_over_each_axis(code, &result.extents);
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
