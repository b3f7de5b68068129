//! The operators whose results are known while importing.

use tuck_ir::{DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::conversion::{NodeConversion, vector};
use crate::errors::{malformed, unsupported};
use crate::proto;

pub(super) fn constant(cx: &mut NodeConversion) -> Checked<Value> {
    if let Some(tensor) = cx.raw_attribute("value").and_then(|it| it.tensor.as_deref()) {
        if tensor.is_external {
            return external_constant(cx, tensor);
        }
        let tensor = tensor.read(cx.statics)?;
        return cx.constant(tensor);
    }
    if let Some(sparse) = cx.raw_attribute("sparse_value").and_then(|it| it.sparse.as_deref()) {
        let tensor = sparse.read(cx.statics)?;
        return cx.constant(tensor);
    }
    if let Some(float) = cx.number("value_float")? {
        return cx.scalar(DType::F32, float);
    }
    if let Some(floats) = cx.numbers("value_floats")? {
        return cx.constant(vector(DType::F32, &floats));
    }
    if let Some(int) = cx.number("value_int")? {
        return cx.scalar(DType::I64, int);
    }
    if let Some(ints) = cx.numbers("value_ints")? {
        return cx.constant(vector(DType::I64, &ints));
    }
    Err(unsupported("a constant that is not a tensor of numbers"))
}

/// A constant in another file may be large, so it is left unread and may be planned as a weight.
fn external_constant(cx: &mut NodeConversion, tensor: &proto::Tensor) -> Checked<Value> {
    let stored = &mut cx.statics.stored;
    let value = stored.add(cx.builder, cx.output_name, tensor.ty()?, tensor.data()?)?;
    stored.mark_literal(value);
    Ok(value)
}

/// The result is a view of one element, so it takes no memory.
pub(super) fn constant_of_shape(cx: &mut NodeConversion) -> Checked<Value> {
    let element = fill_element(cx)?;
    let shape = cx.static_input(0, "shape")?;
    let element = cx.constant(element)?;
    cx.op_with("expand", element, "shape", shape)
}

fn fill_element(cx: &mut NodeConversion) -> Checked<Tensor> {
    let Some(attribute) = cx.raw_attribute("value") else {
        return Ok(Tensor::scalar(DType::F32, Scalar::Int(0)));
    };
    if let Some(tensor) = &attribute.tensor
        && let Some(element) = tensor.read(cx.statics)?.reshaped(&[])
    {
        return Ok(element);
    }
    Err(malformed("`value` is not a single element"))
}

/// The extents from `start` to `end`, which are clamped as a slice's bounds are.
pub(super) fn shape(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.input(0)?;
    let shape = cx.ty(x).shape;
    let rank = shape.len() as i64;
    let clamped = |bound: i64| {
        let from_start = if bound < 0 { bound + rank } else { bound };
        from_start.clamp(0, rank) as usize
    };
    let start = cx.int("start")?.map_or(0, clamped);
    let end = cx.int("end")?.map_or(shape.len(), clamped);
    let extents = shape[start.min(end)..end].iter();
    let extents: Vec<Scalar> = extents.map(|&extent| Scalar::Int(extent as i128)).collect();
    cx.constant(vector(DType::I64, &extents))
}

pub(super) fn size(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.input(0)?;
    cx.scalar(DType::I64, Scalar::Int(cx.ty(x).elements() as i128))
}

pub(super) fn range(cx: &mut NodeConversion) -> Checked<Value> {
    // Elements are worked out in f64, which is at least as precise as this can ask.
    cx.ignore(&["stash_type"]);
    let dtype = cx.input_type(0)?.dtype;
    let mut bounds = cx.static_input(0, "start")?;
    bounds.extend(cx.static_input(1, "limit")?);
    bounds.extend(cx.static_input(2, "delta")?);
    let [start, limit, delta] = bounds[..] else {
        return Err(malformed("its inputs are not scalars"));
    };
    // The count depends on the numbers as they are stored, and not on their decimals.
    let [start, limit, delta] = [start, limit, delta].map(|bound| bound.cast(dtype));
    if delta.as_f64() == 0.0 {
        return Err(malformed("`delta` is 0"));
    }
    let count = range_length(start, limit, delta);
    cx.statics.spend(count as u64)?;
    let element = |position: usize| match (start, delta) {
        (Scalar::Int(start), Scalar::Int(delta)) => Scalar::Int(start + position as i128 * delta),
        _ => Scalar::Float(start.as_f64() + position as f64 * delta.as_f64()),
    };
    cx.constant(Tensor::from_fn(Type::new(dtype, [count]), element))
}

/// `(limit - start) / delta`, rounded up, and at least 0.
fn range_length(start: Scalar, limit: Scalar, delta: Scalar) -> usize {
    let length = match (start, limit, delta) {
        (Scalar::Int(start), Scalar::Int(limit), Scalar::Int(delta)) => {
            (limit - start + delta - delta.signum()) / delta
        }
        _ => ((limit.as_f64() - start.as_f64()) / delta.as_f64()).ceil() as i128,
    };
    usize::try_from(length.max(0)).unwrap_or(usize::MAX)
}
