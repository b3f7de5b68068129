//! Elementwise operators and reductions.

use tuck_ir::{DType, Scalar, Value};
use tuck_ops::Checked;

use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing, unsupported};

/// These bear only on floats of 8 bits or fewer, which tuck refuses.
pub(super) const ATTRIBUTES_FOR_TINY_FLOATS: &[&str] = &["saturate", "round_mode"];

/// f32 holds every integer up to this one.
const LARGEST_EXACT_F32: i128 = 1 << 24;

/// Any number of inputs, combined by `op` from the left.
pub(super) fn fold_inputs(cx: &mut NodeConversion, op: &str) -> Checked<Value> {
    let inputs = cx.all_inputs()?;
    inputs[1..].iter().try_fold(inputs[0], |total, &next| cx.op(op, &[total, next]))
}

/// The sum of all the inputs, with no partial sum rounded to f16.
fn wide_sum(cx: &mut NodeConversion) -> Checked<Value> {
    for index in 0..cx.node.inputs.len() {
        cx.map_input(index, NodeConversion::widen)?;
    }
    fold_inputs(cx, "add")
}

pub(super) fn sum(cx: &mut NodeConversion) -> Checked<Value> {
    // One addition has no partial sum to round.
    if cx.node.inputs.len() <= 2 {
        return fold_inputs(cx, "add");
    }
    let dtype = cx.input_type(0)?.dtype;
    let sum = wide_sum(cx)?;
    cx.cast(sum, dtype)
}

pub(super) fn mean(cx: &mut NodeConversion) -> Checked<Value> {
    let dtype = cx.input_type(0)?.dtype;
    let count = Scalar::Int(cx.node.inputs.len() as i128);
    let sum = wide_sum(cx)?;
    let mean = cx.op_by_number("div", sum, count)?;
    cx.cast(mean, dtype)
}

pub(super) fn remainder(cx: &mut NodeConversion) -> Checked<Value> {
    let op = if cx.flag("fmod")? { "fmod" } else { "mod" };
    cx.emit(op)
}

pub(super) fn bit_shift(cx: &mut NodeConversion) -> Checked<Value> {
    match cx.text("direction")?.as_deref() {
        Some("LEFT") => cx.emit("shift_left"),
        Some("RIGHT") => cx.emit("shift_right"),
        _ => Err(malformed("`direction` must be LEFT or RIGHT")),
    }
}

pub(super) fn bit_cast(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.input(0)?;
    let from = cx.ty(x).dtype;
    let to = cx.dtype("to")?.ok_or_else(|| missing("to"))?;
    if from.bytes() != to.bytes() {
        return Err(malformed(format!("{from} and {to} differ in width")));
    }
    // A cast between integers of one width wraps round, which keeps their bits.
    let cast_keeps_bits = from == to || (!from.is_float() && to.is_integer());
    if !cast_keeps_bits {
        return Err(unsupported(format_args!("reading the bits of {from} as {to}")));
    }
    cx.cast(x, to)
}

/// The exponent may have any type, so the power is taken in a type that holds both operands.
pub(super) fn pow(cx: &mut NodeConversion) -> Checked<Value> {
    let base = cx.input(0)?;
    let exponent = cx.input(1)?;
    let base_dtype = cx.ty(base).dtype;
    let exponent_dtype = cx.ty(exponent).dtype;
    // Rounding a large exponent could make an odd one even, and so change the power's sign.
    if base_dtype.is_float() && exponent_dtype.is_integer() && !is_exact_as_f32(cx, exponent) {
        return cx.op("pow_by_integer", &[base, exponent]);
    }
    let common = match (base_dtype.is_float(), exponent_dtype.is_float()) {
        _ if base_dtype == exponent_dtype => base_dtype,
        (true, true) => base_dtype.max(exponent_dtype),
        (true, false) => base_dtype.max(DType::F32),
        (false, true) => DType::F64,
        (false, false) => DType::I64,
    };
    let base = cx.cast(base, common)?;
    let exponent = cx.cast(exponent, common)?;
    let power = cx.op("pow", &[base, exponent])?;
    cx.cast(power, base_dtype)
}

/// Whether f32 is known to hold these integers exactly.
fn is_exact_as_f32(cx: &NodeConversion, integers: Value) -> bool {
    let node = &cx.builder[integers];
    if node.ty.dtype.bytes() <= 2 {
        return true;
    }
    let stored = || cx.statics.stored.peek(cx.builder.graph(), integers);
    let Some(elements) = node.op.constant().cloned().or_else(stored) else { return false };
    elements.iter().all(|element| element.as_int().abs() <= LARGEST_EXACT_F32)
}

/// A cast of a matrix of bytes to floats starts a dequantization that is written out.
pub(super) fn cast(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.peek(0);
    let result = super::standard::ignoring(cx, ATTRIBUTES_FOR_TINY_FLOATS)?;
    if let Some(x) = x {
        let ty = cx.ty(x);
        // A vector is more likely to be zero points, whose values the rules want to know.
        let is_matrix = ty.shape.iter().filter(|&&extent| extent > 1).count() >= 2;
        if ty.dtype.is_byte() && is_matrix && cx.ty(result).dtype.is_float() {
            cx.mark_quantized(x);
        }
    }
    Ok(result)
}

pub(super) fn cast_like(cx: &mut NodeConversion) -> Checked<Value> {
    cx.ignore(ATTRIBUTES_FOR_TINY_FLOATS);
    let x = cx.input(0)?;
    let like = cx.input(1)?;
    cx.cast(x, cx.ty(like).dtype)
}

/// Either bound may be left out.
pub(super) fn clip(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.input(0)?;
    let dtype = cx.ty(x).dtype;
    let low = clip_bound(cx, dtype, 1, "min", f32::MIN)?;
    let high = clip_bound(cx, dtype, 2, "max", f32::MAX)?;
    match (low, high) {
        (Some(low), Some(high)) => cx.op("clip", &[x, low, high]),
        (Some(low), None) => cx.op("max", &[x, low]),
        (None, Some(high)) => cx.op("min", &[x, high]),
        (None, None) => Ok(x),
    }
}

/// A bound is an input, or before opset 11 the attribute `name`.
fn clip_bound(
    cx: &mut NodeConversion,
    dtype: DType,
    index: usize,
    name: &str,
    default: f32,
) -> Checked<Option<Value>> {
    if let Some(bound) = cx.optional_input(index) {
        return Ok(Some(bound));
    }
    // These opsets default to the ends of f32, which as f16 are infinite and so bound nothing.
    let has_default = (6..11).contains(&cx.opset) && !dtype.is_half();
    let bound = match cx.number(name)? {
        Some(bound) => bound,
        None if has_default => Scalar::Float(default.into()),
        None => return Ok(None),
    };
    cx.scalar(dtype, bound).map(Some)
}

/// An empty list of axes means all of them, unless the node says that it means none.
pub(super) fn reduce(cx: &mut NodeConversion) -> Checked<Value> {
    let axes = cx.static_ints(1, "axes")?.unwrap_or_default();
    let empty_means_none = cx.flag("noop_with_empty_axes")?;
    if empty_means_none || !axes.is_empty() {
        cx.set("axes", axes);
    }
    cx.emit_declared()
}
