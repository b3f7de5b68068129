//! The operators whose results are known while importing.

use tuck_import::needs_static_size;
use tuck_ir::{Attr, DType, Extent, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::conversion::{NodeConversion, vector};
use crate::errors::{malformed, missing, unsupported};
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
    let shape = cx.extents(0, "shape")?.ok_or_else(|| missing("shape"))?;
    let element = cx.constant(element)?;
    cx.expand(element, &shape)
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
    let shape = cx.ty(x).extents();
    let rank = shape.len() as i64;
    let clamped = |bound: i64| {
        let from_start = if bound < 0 { bound + rank } else { bound };
        from_start.clamp(0, rank) as usize
    };
    let start = cx.int("start")?.map_or(0, clamped);
    let end = cx.int("end")?.map_or(shape.len(), clamped);
    cx.statics.add_shape(cx.builder, &shape[start.min(end)..end])
}

pub(super) fn size(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.input(0)?;
    let ty = cx.ty(x);
    if !ty.is_bounded() {
        return cx.scalar(DType::I64, Scalar::Int(ty.elements() as i128));
    }
    let shape = cx.statics.add_shape(cx.builder, &ty.extents())?;
    cx.op_with("reduce_prod", shape, "keepdims", false)
}

pub(super) fn range(cx: &mut NodeConversion) -> Checked<Value> {
    // Elements are worked out in f64, which is at least as precise as this can ask.
    cx.ignore(&["stash_type"]);
    let dtype = cx.input_type(0)?.dtype;
    if depends_on_size(cx, 0) || depends_on_size(cx, 1) {
        return bounded_range(cx, dtype);
    }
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

fn depends_on_size(cx: &mut NodeConversion, index: usize) -> bool {
    cx.peek(index).is_some_and(|input| cx.statics.dependence(cx.builder.graph(), input).on_size)
}

/// A range whose start or limit depends on the sizes of a run. It is `start + delta * index`.
fn bounded_range(cx: &mut NodeConversion, dtype: DType) -> Checked<Value> {
    let first = cx.peek(0).ok_or_else(|| missing("start"))?;
    let start = whole_number(cx, 0, "start")?;
    let limit = whole_number(cx, 1, "limit")?;
    let delta = whole_number(cx, 2, "delta")?;
    let mut dimensions = start.dimensions();
    dimensions.extend(limit.dimensions());
    dimensions.extend(delta.dimensions());
    let refusal = || needs_static_size("its length", &dimensions);
    if [&start, &limit, &delta].iter().any(|number| number.is_too_large()) {
        return Err(refusal());
    }
    let step = delta.constant().ok_or_else(refusal)?;
    if step == 0 {
        return Err(malformed("`delta` is 0"));
    }
    let distance = &(&limit - &start) * step.signum();
    let count = (&distance + (step.abs() - 1)).floor_div(step.abs());
    let count = count.greater(&Extent::default()).ok_or_else(refusal)?;
    cx.statics.spend(count.at_bound().unsigned_abs())?;

    let indices = cx.builder.indices(&count)?;
    let mut range = cx.cast(indices, dtype)?;
    if step != 1 {
        range = cx.op_by_number("mul", range, Scalar::Int(step.into()))?;
    }
    if start == Extent::default() {
        return Ok(range);
    }
    let first = cx.reshape(first, &[])?;
    cx.op("add", &[range, first])
}

/// Takes an input of a bounded range.
fn whole_number(cx: &mut NodeConversion, index: usize, name: &str) -> Checked<Extent> {
    let numbers = match cx.bounded_input(index, name)? {
        Some(extents) => Some(extents),
        None => cx.static_input(index, name)?.into_iter().map(as_whole).collect(),
    };
    match numbers.as_deref() {
        Some([only]) => Ok(only.clone()),
        Some(_) => Err(malformed("its inputs are not scalars")),
        None => Err(unsupported(format_args!("a bounded range whose `{name}` is not whole"))
            .help("give each dimension one size")),
    }
}

fn as_whole(number: Scalar) -> Option<Extent> {
    Attr::from(number.literal_of(DType::I64)?).as_extent()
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
