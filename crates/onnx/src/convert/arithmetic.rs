//! Elementwise ops and reductions.

use tuck_ir::{DType, Scalar, Tensor, Value};
use tuck_ops::Checked;

use crate::call::{Call, unsupported};
use crate::{malformed, stored};

/// Attributes that bear only on element types that tuck refuses.
pub(super) const FOR_TINY_FLOATS: &[&str] = &["saturate", "round_mode"];

/// Any number of inputs, combined from the left.
pub(super) fn fold(call: &mut Call, op: &str) -> Checked<Value> {
    let inputs = call.inputs()?;
    inputs[1..].iter().try_fold(inputs[0], |total, &next| call.op(op, &[total, next]))
}

/// The sum of all the inputs, in the type that they are computed in.
fn wide_sum(call: &mut Call) -> Checked<Value> {
    for index in 0..call.source.node.inputs.len() {
        let input = call.input(index)?;
        let input = call.widened(input)?;
        call.put(index, input);
    }
    fold(call, "add")
}

pub(super) fn sum(call: &mut Call) -> Checked<Value> {
    // One addition has no partial sum to round.
    if call.source.node.inputs.len() <= 2 {
        return fold(call, "add");
    }
    let dtype = call.input_type(0)?.dtype;
    let sum = wide_sum(call)?;
    call.cast(sum, dtype)
}

pub(super) fn mean(call: &mut Call) -> Checked<Value> {
    let dtype = call.input_type(0)?.dtype;
    let sum = wide_sum(call)?;
    let mean = call.op_by("div", sum, Scalar::Int(call.source.node.inputs.len() as i128))?;
    call.cast(mean, dtype)
}

pub(super) fn remainder(call: &mut Call) -> Checked<Value> {
    let op = if call.flag("fmod")? { "fmod" } else { "mod" };
    super::forwarding(call, op)
}

pub(super) fn bit_shift(call: &mut Call) -> Checked<Value> {
    match call.text("direction")?.as_deref() {
        Some("LEFT") => super::forwarding(call, "shift_left"),
        Some("RIGHT") => super::forwarding(call, "shift_right"),
        _ => Err(malformed("`direction` must be LEFT or RIGHT")),
    }
}

/// Integers of one width wrap into each other, which keeps their bits.
pub(super) fn bit_cast(call: &mut Call) -> Checked<Value> {
    let (x, to) = (
        call.input(0)?,
        stored::dtype(call.int("to")?.ok_or_else(|| malformed("it has no `to`"))?)?,
    );
    match call.ty(x).dtype {
        from if from.bytes() != to.bytes() => {
            Err(malformed(format!("{from} and {to} differ in width")))
        }
        from if from == to || !from.is_float() && to.is_integer() => call.cast(x, to),
        from => Err(unsupported(format_args!("reading the bits of {from} as {to}"))),
    }
}

/// The exponent may have any type, so the power is taken in one that holds both.
pub(super) fn pow(call: &mut Call) -> Checked<Value> {
    let (base, exponent) = (call.input(0)?, call.input(1)?);
    let (own, other) = (call.ty(base).dtype, call.ty(exponent).dtype);
    if own.is_float() && other.is_integer() && !is_small(call, exponent) {
        return call.op("pow_by_integer", &[base, exponent]);
    }
    let common = match (own.is_float(), other.is_float()) {
        _ if own == other => own,
        (true, true) => own.max(other),
        (true, false) => own.max(DType::F32),
        (false, true) => DType::F64,
        (false, false) => DType::I64,
    };
    let operands = [call.cast(base, common)?, call.cast(exponent, common)?];
    let power = call.op("pow", &operands)?;
    call.cast(power, own)
}

/// Whether f32 is known to hold these integers exactly.
fn is_small(call: &Call, integers: Value) -> bool {
    let node = &call.builder[integers];
    let is_exact = |tensor: Tensor| tensor.iter().all(|it| it.as_int().abs() <= 1 << 24);
    let known = || node.op.constant().cloned().or_else(|| call.known.stored(integers, &node.ty));
    node.ty.dtype.bytes() <= 2 || known().is_some_and(is_exact)
}

pub(super) fn cast_like(call: &mut Call) -> Checked<Value> {
    call.ignore(FOR_TINY_FLOATS);
    let (x, like) = (call.input(0)?, call.input(1)?);
    call.cast(x, call.ty(like).dtype)
}

/// Either bound may be left out. They were attributes before opset 11, and from opset 6 had the
/// ends of f32 as defaults.
pub(super) fn clip(call: &mut Call) -> Checked<Value> {
    let x = call.input(0)?;
    let dtype = call.ty(x).dtype;
    let has_defaults = (6..11).contains(&call.source.opset) && dtype != DType::F16;
    let mut bound = |index: usize, name: &str, end: f32| match call.optional(index) {
        Some(bound) => Ok(Some(bound)),
        None => {
            let bound = call.number(name)?.or(has_defaults.then_some(Scalar::Float(end.into())));
            bound.map(|bound| call.scalar(dtype, bound)).transpose()
        }
    };
    match (bound(1, "min", f32::MIN)?, bound(2, "max", f32::MAX)?) {
        (Some(low), Some(high)) => call.op("clip", &[x, low, high]),
        (Some(low), None) => call.op("max", &[x, low]),
        (None, Some(high)) => call.op("min", &[x, high]),
        (None, None) => Ok(x),
    }
}

/// No axes means all of them, unless the node says otherwise.
pub(super) fn reduce(call: &mut Call) -> Checked<Value> {
    let (axes, may_be_none) =
        (call.ints_at(1, "axes")?.unwrap_or_default(), call.flag("noop_with_empty_axes")?);
    if may_be_none || !axes.is_empty() {
        call.set("axes", axes);
    }
    call.declared()
}
