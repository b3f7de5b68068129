//! Normalizations, dropout and softmax.

use tuck_ir::{DType, Extent, Scalar, Value};
use tuck_ops::Checked;

use crate::axes::resolve_axis;
use crate::conversion::NodeConversion;
use crate::errors::{training_mode, unsupported};

pub(super) fn batch_normalization(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.flag("training_mode")? {
        cx.select_result();
        return cx.emit("batch_normalization_training");
    }
    // Older opsets ask for training by naming the statistics as outputs.
    if cx.node.named_outputs().any(|output| output.position > 0) {
        return Err(training_mode());
    }
    cx.ignore(&["momentum"]);
    if cx.int("spatial")? == Some(0) {
        return batch_normalization_by_element(cx);
    }
    cx.emit_declared()
}

/// Each element of a sample has statistics of its own, and so is treated as a channel.
fn batch_normalization_by_element(cx: &mut NodeConversion) -> Checked<Value> {
    let shape = cx.input_type(0)?.extents();
    let (batch, sample) = shape.split_at(shape.len().min(1));
    let channels: [Extent; 1] = [sample.iter().product()];
    cx.map_input(0, |cx, x| cx.reshape_to(x, &[batch, &channels].concat()))?;
    // These are the scale, the bias, the mean and the variance.
    for index in 1..=4 {
        cx.map_input(index, |cx, input| cx.reshape_to(input, &channels))?;
    }
    let y = cx.emit_declared()?;
    cx.reshape_to(y, &shape)
}

/// In inference nothing is dropped. The outputs are the operand, and a mask that keeps all of it.
pub(super) fn dropout(cx: &mut NodeConversion) -> Checked<Value> {
    cx.ignore(&["ratio", "seed"]);
    let is_zero = |elements: Vec<Scalar>| elements.iter().all(|element| element.as_f64() == 0.0);
    let is_training = !cx.optional_static_input(2, "training_mode")?.is_none_or(is_zero);
    if is_training && !cx.optional_static_input(1, "ratio")?.is_some_and(is_zero) {
        return Err(training_mode());
    }
    cx.ignore_input(1);
    let x = cx.input(0)?;
    if cx.output_position() == 0 {
        return Ok(x);
    }
    let ty = cx.ty(x);
    let mask_dtype = if cx.opset < 10 { ty.dtype } else { DType::Bool };
    let kept = cx.scalar(mask_dtype, Scalar::Bool(true))?;
    cx.expand(kept, &ty.extents())
}

/// `stash_type` is the precision of the statistics. Kernels work in f32, or in f64 on operands of
/// that type, which meets every request but one.
pub(super) fn normalization(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.dtype("stash_type")? == Some(DType::F64) && cx.input_type(0)?.dtype != DType::F64 {
        return Err(unsupported("f64 as the `stash_type` of narrower operands"));
    }
    cx.emit_declared()
}

/// `Softmax`, `LogSoftmax` and `Hardmax`.
pub(super) fn softmax(cx: &mut NodeConversion) -> Checked<Value> {
    if cx.opset >= 13 {
        return cx.emit_declared();
    }
    let x = cx.input(0)?;
    let axis = cx.int("axis")?.unwrap_or(1);
    legacy_softmax(cx, x, axis)
}

/// Before opset 13, these operators worked on all the axes from `axis` on, as if they were one.
pub(super) fn legacy_softmax(cx: &mut NodeConversion, x: Value, axis: i64) -> Checked<Value> {
    let shape = cx.ty(x).extents();
    let (outer, inner) = shape.split_at(resolve_axis(axis, shape.len())?);
    let rows = cx.reshape_to(x, &[outer, &[inner.iter().product()]].concat())?;
    cx.put_input(0, rows);
    let y = cx.emit_declared()?;
    cx.reshape_to(y, &shape)
}
