//! What older opsets said in another way. Each node is brought up to date before it is converted.

use tuck_ir::{DType, Name, Scalar, listed};
use tuck_ops::Checked;

use crate::axes::resolve_axis;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing, training_mode, unsupported};
use crate::tensors;

/// The first opset in which an operator imports. Before it, the specification contradicts itself.
pub(crate) fn first_supported_opset(op: &str) -> i64 {
    match op {
        "Pad" => 2,
        "Tile" => 6,
        _ => 1,
    }
}

/// Changes the inputs and attributes of a standard operator's node to those of the newest opset.
pub(super) fn upgrade(cx: &mut NodeConversion) -> Checked<()> {
    let op = cx.node.op.as_str();
    let first_opset = first_supported_opset(op);
    if cx.opset < first_opset {
        let error = unsupported(format_args!("this before opset {first_opset}"));
        return Err(error.help("export the model for opset 13 or later"));
    }
    // This was a hint of which inputs may be overwritten.
    cx.ignore(&["consumed_inputs"]);
    match (op, cx.opset) {
        (
            "Add" | "And" | "Div" | "Equal" | "Greater" | "Less" | "Mul" | "Or" | "Pow" | "Sub"
            | "Xor",
            ..7,
        ) => upgrade_broadcast(cx)?,
        ("BatchNormalization", ..7) => refuse_training(cx)?,
        ("Cast", ..6) => {
            let name = cx.text("to")?.ok_or_else(|| missing("to"))?;
            cx.set("to", tensors::dtype_named(&name)?);
        }
        ("Concat", ..4) => cx.set_default("axis", 1),
        ("Dropout", ..7) => upgrade_dropout(cx)?,
        ("Gemm", ..7) => cx.ignore(&["broadcast"]),
        ("GridSample", ..20) => {
            upgrade_mode(cx)?;
        }
        ("OneHot", ..11) => upgrade_one_hot(cx)?,
        // The slope was one for each channel, or else shared.
        ("PRelu", ..7) if cx.input_type(1)?.rank() == 1 && cx.input_type(0)?.rank() > 1 => {
            align_second_input(cx, 1)?;
        }
        ("RoiAlign", ..16) => cx.set("coordinate_transformation_mode", "output_half_pixel"),
        ("Selu", ..6) => {
            cx.set_default("alpha", 1.6732);
            cx.set_default("gamma", 1.0507);
        }
        _ => {}
    }
    Ok(())
}

/// A node used to say whether it broadcasts, and could name the axis at which it does.
fn upgrade_broadcast(cx: &mut NodeConversion) -> Checked<()> {
    let broadcasts = cx.flag("broadcast")?;
    match cx.int("axis")? {
        Some(axis) if broadcasts => align_second_input(cx, axis),
        _ => Ok(()),
    }
}

/// Appends axes of one element to the second input, until its first axis lines up with this axis of
/// the first input. So `[3]` at axis 1 of `[2, 3, 4, 5]` becomes `[3, 1, 1]`.
fn align_second_input(cx: &mut NodeConversion, axis: i64) -> Checked<()> {
    let rank = cx.input_type(0)?.rank();
    let ty = cx.input_type(1)?;
    if ty.elements() == 1 && !ty.is_bounded() {
        return Ok(());
    }
    let mut shape = ty.extents();
    let aligned_rank = rank - resolve_axis(axis, rank)?;
    if aligned_rank < shape.len() {
        return Err(malformed(format!(
            "[{}] doesn't fit from axis {axis} of a rank of {rank}",
            listed(&shape)
        )));
    }
    shape.resize(aligned_rank, 1_usize.into());
    cx.map_input(1, |cx, input| cx.reshape_to(input, &shape))
}

/// Training used to be the default.
fn refuse_training(cx: &mut NodeConversion) -> Checked<()> {
    if cx.flag("is_test")? { Ok(()) } else { Err(training_mode()) }
}

fn upgrade_dropout(cx: &mut NodeConversion) -> Checked<()> {
    let drops_nothing = cx.number("ratio")?.is_some_and(|ratio| ratio.as_f64() == 0.0);
    let is_test = cx.flag("is_test")?;
    if is_test || drops_nothing { Ok(()) } else { Err(training_mode()) }
}

/// A negative index was out of range, where it now counts from the end. So it is replaced by one
/// that is still out of range.
fn upgrade_one_hot(cx: &mut NodeConversion) -> Checked<()> {
    cx.map_input(0, |cx, indices| {
        let indices = cx.cast(indices, DType::I64)?;
        let zero = cx.scalar(DType::I64, Scalar::Int(0))?;
        let out_of_range = cx.scalar(DType::I64, Scalar::Int(i32::MAX.into()))?;
        let is_negative = cx.op("less", &[indices, zero])?;
        cx.op("where", &[is_negative, out_of_range, indices])
    })
}

/// Passes the mode of an interpolation on under today's name, and gives that. Modes used to be
/// named for two axes, as `bilinear` is.
pub(super) fn upgrade_mode(cx: &mut NodeConversion) -> Checked<Option<Name>> {
    let Some(old_name) = cx.text("mode")? else { return Ok(None) };
    let mode = old_name.strip_prefix("bi").unwrap_or(&old_name);
    cx.set("mode", mode);
    Ok(Some(mode.into()))
}
