//! Constants, shapes, and the ops that change them.

use tuck_ir::{Attr, DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use crate::call::{Call, unsupported};
use crate::malformed;
use crate::stored::vector;

pub(super) fn constant(call: &mut Call) -> Checked<Value> {
    if let Some(tensor) = call.raw_attribute("value").and_then(|value| value.tensor.as_deref()) {
        if tensor.is_external {
            return call.known.store_literal(call.builder, call.source.name, tensor);
        }
        let tensor = call.known.read(tensor)?;
        return call.constant(tensor);
    }
    if let Some(sparse) =
        call.raw_attribute("sparse_value").and_then(|value| value.sparse.as_deref())
    {
        let tensor = call.known.read_sparse(sparse)?;
        return call.constant(tensor);
    }
    for (dtype, one, many) in
        [(DType::F32, "value_float", "value_floats"), (DType::I64, "value_int", "value_ints")]
    {
        if let Some(value) = call.number(one)? {
            return call.scalar(dtype, value);
        }
        if let Some(values) = call.numbers(many)? {
            return call.constant(vector(dtype, &values));
        }
    }
    Err(unsupported("a constant that is not a tensor of numbers"))
}

/// The result is a view of one element, so it takes no memory.
pub(super) fn constant_of_shape(call: &mut Call) -> Checked<Value> {
    let element = match call.raw_attribute("value") {
        Some(value) => {
            let tensor =
                value.tensor.as_deref().map(|tensor| call.known.read(tensor)).transpose()?;
            tensor
                .and_then(|tensor| tensor.reshaped(&[]))
                .ok_or_else(|| malformed("`value` is not a single element"))?
        }
        None => Tensor::scalar(DType::F32, Scalar::Int(0)),
    };
    let (shape, element) = (call.values(0, "shape")?, call.constant(element)?);
    call.op_with("expand", element, "shape", shape)
}

pub(super) fn shape(call: &mut Call) -> Checked<Value> {
    let x = call.input(0)?;
    let shape = call.ty(x).shape;
    let rank = shape.len() as i64;
    let clamped =
        |bound: i64| (if bound < 0 { bound + rank } else { bound }).clamp(0, rank) as usize;
    let (start, end) =
        (call.int("start")?.map_or(0, clamped), call.int("end")?.map_or(shape.len(), clamped));
    let extents: Vec<_> =
        shape[start.min(end)..end].iter().map(|&extent| Scalar::Int(extent as i128)).collect();
    call.constant(vector(DType::I64, &extents))
}

pub(super) fn size(call: &mut Call) -> Checked<Value> {
    let x = call.input(0)?;
    call.scalar(DType::I64, Scalar::Int(call.ty(x).elements() as i128))
}

pub(super) fn range(call: &mut Call) -> Checked<Value> {
    // Elements are worked out in f64, which is at least as precise as this can ask.
    call.ignore(&["stash_type"]);
    let dtype = call.input_type(0)?.dtype;
    let bounds = [call.values(0, "start")?, call.values(1, "limit")?, call.values(2, "delta")?];
    // The count depends on the numbers as they are stored, and not on their decimals.
    let bounds: Vec<_> = bounds.iter().flatten().map(|bound| bound.cast(dtype)).collect();
    let [start, limit, delta] = bounds[..] else {
        return Err(malformed("its inputs are not scalars"));
    };
    let count = match (start, limit, delta) {
        _ if delta.as_f64() == 0.0 => return Err(malformed("`delta` is 0")),
        (Scalar::Int(start), Scalar::Int(limit), Scalar::Int(delta)) => {
            (limit - start + delta - delta.signum()) / delta
        }
        _ => ((limit.as_f64() - start.as_f64()) / delta.as_f64()).ceil() as i128,
    };
    let count = usize::try_from(count.max(0)).unwrap_or(usize::MAX);
    call.known.spend(count as u64)?;
    call.constant(Tensor::from_fn(Type::new(dtype, [count]), |position| match (start, delta) {
        (Scalar::Int(start), Scalar::Int(delta)) => Scalar::Int(start + position as i128 * delta),
        _ => Scalar::Float(start.as_f64() + position as f64 * delta.as_f64()),
    }))
}

/// A 0 in the shape keeps the operand's extent, unless the node says otherwise.
pub(super) fn reshape(call: &mut Call) -> Checked<Value> {
    let (old, is_literal) = (call.input_type(0)?.shape, call.flag("allowzero")?);
    let extent = |(axis, extent): (usize, i64)| match old.get(axis) {
        Some(&kept) if extent == 0 && !is_literal => Attr::from(kept),
        _ => extent.into(),
    };
    let shape = call.ints_at(1, "shape")?.ok_or_else(|| malformed("it has no `shape`"))?;
    let shape: Attr = shape.into_iter().enumerate().map(extent).collect();
    call.set("shape", shape);
    call.declared()
}

/// Exporters write the greatest integer for "to the end", whichever way the slice goes.
pub(super) fn slice(call: &mut Call) -> Checked<Value> {
    let steps = call.ints_at(4, "steps")?;
    if let Some(mut ends) = call.ints_at(2, "ends")? {
        for (end, &step) in ends.iter_mut().zip(steps.iter().flatten()) {
            if step < 0 && [i32::MAX.into(), i64::MAX].contains(end) {
                *end = i64::MIN;
            }
        }
        call.set("ends", ends);
    }
    if let Some(steps) = steps {
        call.set("steps", steps);
    }
    call.lift(1, "starts")?;
    call.lift(3, "axes")?;
    call.declared()
}

pub(super) fn squeeze(call: &mut Call) -> Checked<Value> {
    match call.ints_at(1, "axes")? {
        Some(axes) if axes.is_empty() && call.input_type(0)?.shape.contains(&1) => {
            return Err(unsupported(
                "an empty list of axes, which some runtimes read as all and some as none",
            ));
        }
        Some(axes) => call.set("axes", axes),
        None => {}
    }
    call.declared()
}

/// Without sizes, there are as many equal parts as outputs.
pub(super) fn split(call: &mut Call) -> Checked<Value> {
    let (count, sizes) =
        (call.source.node.outputs.len(), call.ints_at(1, "split")?.unwrap_or_default());
    if call.int("num_outputs")?.is_some_and(|parts| parts != count as i64)
        || ![0, count].contains(&sizes.len())
    {
        return Err(malformed("it doesn't have one output for each part"));
    }
    if sizes.is_empty() {
        call.set("num_outputs", count)
    } else {
        call.set("split", sizes)
    }
    call.declared()
}

/// Negative pads crop, which comes first.
pub(super) fn pad(call: &mut Call) -> Checked<Value> {
    let mut x = call.input(0)?;
    let (shape, rank) = (call.ty(x).shape, call.ty(x).rank());
    let axes = super::axes(call.ints_at(3, "axes")?, rank)?;
    let given = call.ints_at(1, "pads")?.filter(|pads| pads.len() == 2 * axes.len());
    let given = given.ok_or_else(|| malformed("`pads` needs two entries for each axis"))?;
    let mut pads = vec![0; 2 * rank];
    for (index, &axis) in axes.iter().enumerate() {
        (pads[axis], pads[axis + rank]) = (given[index], given[index + axes.len()]);
    }
    let mode = call.text("mode")?.unwrap_or_else(|| "constant".into());
    call.set("mode", &*mode);
    if pads.iter().any(|&pad| pad < 0) {
        let starts: Vec<_> = pads[..rank].iter().map(|pad| pad.saturating_neg().max(0)).collect();
        let ends: Vec<_> =
            (0..rank).map(|axis| (shape[axis] as i64 + pads[axis + rank].min(0)).max(0)).collect();
        for axis in 0..rank {
            // A crop beyond the operand goes on into the border on its other side.
            let sides = [pads[axis], pads[axis + rank]].map(i128::from);
            let left = shape[axis] as i128 + sides[0].min(0) + sides[1].min(0);
            if left < 0 {
                let border = i64::try_from(left + sides[0].max(sides[1]).max(0)).unwrap_or(-1);
                if border < 0 || &*mode != "constant" {
                    return Err(unsupported("pads that crop more than there is"));
                }
                (pads[axis], pads[axis + rank]) = (0, border);
            }
        }
        x = call.builder.call("slice", &[x], [("starts", starts.into()), ("ends", ends.into())])?;
    }
    call.set("pads", pads.into_iter().map(|pad| pad.max(0)).collect::<Attr>());
    if call.peek(2).is_some_and(|value| call.ty(value).elements() == 0) {
        call.optional(2);
    }
    call.lift(2, "value")?;
    call.put(0, x);
    call.declared()
}
