//! Normalizations, dropout, attention and quantized ops.

use tuck_ir::{DType, Scalar, Value};
use tuck_ops::Checked;

use crate::call::{Call, unsupported};
use crate::{malformed, stored};

pub(super) fn training() -> tuck_ir::Diagnostic {
    unsupported("training mode").help("export the model for inference, as after `model.eval()`")
}

pub(super) fn batch_normalization(call: &mut Call) -> Checked<Value> {
    if call.flag("training_mode")? {
        let (operands, result) = (call.inputs()?, call.result());
        call.set("result", result);
        return call.forward("batch_normalization_training", &operands);
    }
    // Older opsets ask for training by naming the statistics as outputs.
    if call.source.node.results().any(|(index, _)| index > 0) {
        return Err(training());
    }
    call.ignore(&["momentum"]);
    if call.int("spatial")? != Some(0) {
        return call.declared();
    }
    // Each element of a sample has statistics of its own, and so is a channel.
    let shape = call.input_type(0)?.shape;
    let (batch, sample) = shape.split_at(shape.len().min(1));
    for index in 0..5 {
        let (input, outer) = (call.input(index)?, if index == 0 { batch } else { &[] });
        let flat = call.reshape(input, &[outer, &[sample.iter().product()]].concat())?;
        call.put(index, flat);
    }
    let y = call.declared()?;
    call.reshape(y, &shape)
}

pub(super) fn dropout(call: &mut Call) -> Checked<Value> {
    call.ignore(&["ratio", "seed"]);
    let is_zero = |values: Vec<Scalar>| values.iter().all(|value| value.as_f64() == 0.0);
    if !call.optional_values(2, "training_mode")?.is_none_or(is_zero)
        && !call.optional_values(1, "ratio")?.is_some_and(is_zero)
    {
        return Err(training());
    }
    call.optional(1);
    let x = call.input(0)?;
    if call.result() == 0 {
        return Ok(x);
    }
    let ty = call.ty(x);
    let kept = call
        .scalar(if call.source.opset < 10 { ty.dtype } else { DType::Bool }, Scalar::Bool(true))?;
    call.op_with("expand", kept, "shape", ty.shape.to_vec())
}

/// Kernels work in f32, or in f64 on operands of that type.
pub(super) fn normalization(call: &mut Call) -> Checked<Value> {
    let dtype = call.int("stash_type")?.map(stored::dtype).transpose()?;
    if dtype == Some(DType::F64) && call.input_type(0)?.dtype != DType::F64 {
        return Err(unsupported("f64 as the `stash_type` of narrower operands"));
    }
    call.declared()
}

/// Before opset 13, these ops worked on all the axes from `axis` on, as one.
pub(super) fn softmax(call: &mut Call) -> Checked<Value> {
    if call.source.opset >= 13 {
        return call.declared();
    }
    let x = call.input(0)?;
    let axis = call.int("axis")?.unwrap_or(1);
    softmax_from(call, x, axis)
}

/// The declared op, on all the axes of `x` from `axis` on.
pub(super) fn softmax_from(call: &mut Call, x: Value, axis: i64) -> Checked<Value> {
    let shape = call.ty(x).shape;
    let (outer, inner) = shape.split_at(super::axis(axis, shape.len())?);
    let rows = call.reshape(x, &[outer, &[inner.iter().product()]].concat())?;
    call.put(0, rows);
    let y = call.declared()?;
    call.reshape(y, &shape)
}

/// Marks the inputs that are a quantized op's data, and fills in a first zero point that is left
/// out.
pub(super) fn quantized(call: &mut Call, data: &[usize]) -> Checked<()> {
    for &index in data {
        call.peek(index).into_iter().for_each(|value| call.known.mark_quantized(value));
    }
    if call.peek(2).is_none() && call.peek(3).is_some() {
        let zero = call.scalar(call.input_type(0)?.dtype, Scalar::Int(0))?;
        call.put(2, zero);
    }
    Ok(())
}

/// The outputs are the result, the keys and the values with their past, and the scores.
pub(super) fn attention(call: &mut Call) -> Checked<Value> {
    let is_wide =
        call.int("softmax_precision")?.map(stored::dtype).transpose()? == Some(DType::F64);
    let past_length = call.peek(4).and_then(|past| call.ty(past).shape.get(2).copied());
    if call.peek(4).is_some() != call.peek(5).is_some()
        || past_length.is_some() && call.peek(6).is_some()
    {
        return Err(malformed(
            "it needs both past keys and past values or neither, and not with `nonpad_kv_seqlen`",
        ));
    }
    let heads = call.int("kv_num_heads")?.unwrap_or(0);
    let mut with_past = |index: usize| {
        let mut present = call.input(index)?;
        if call.ty(present).rank() != 4 {
            present = call.op_with("split_heads", present, "heads", heads)?;
        }
        let past = call.optional(index + 3);
        past.map_or(Ok(present), |past| {
            call.builder.call("concat", &[past, present], [("axis", 2.into())])
        })
    };
    let (keys, values) = (with_past(1)?, with_past(2)?);
    let mut operands = vec![call.input(0)?, keys, values];
    let dtype = call.ty(operands[0]).dtype;
    for operand in operands.iter_mut().filter(|_| is_wide) {
        *operand = call.cast(*operand, DType::F64)?;
    }
    operands.extend(call.optional(3));
    if let Some(lengths) = call.optional(6) {
        if operands.len() == 3 {
            operands.push(call.scalar(DType::Bool, Scalar::Bool(true))?);
        }
        operands.push(lengths);
    }
    let result = call.result();
    call.set("past_length", past_length.unwrap_or(0));
    call.set("result", result.saturating_sub(2));
    let attended = call.forward("attention", &operands)?;
    Ok(match result {
        1 => keys,
        2 => values,
        _ => call.cast(attended, dtype)?,
    })
}
