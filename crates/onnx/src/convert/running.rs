//! Arithmetic in which each step needs the one before, unrolled.

use tuck_ir::{DType, Scalar, Value};
use tuck_ops::Checked;

use crate::call::Call;
use crate::{malformed, steps};

/// The running total by `op` along an axis, or with `exclusive` that of the earlier elements, from
/// `neutral`.
fn running(call: &mut Call, op: &str, axis: i64, neutral: Scalar) -> Checked<Value> {
    let (x, is_exclusive, is_reversed) =
        (call.input(0)?, call.flag("exclusive")?, call.flag("reverse")?);
    let (ty, axis) = (call.ty(x), super::axis(axis, call.ty(x).rank())?);
    let (count, each) = (steps::bounded(ty.shape[axis])?, steps::without(&ty, axis));
    let wide = if ty.dtype == DType::F16 { DType::F32 } else { ty.dtype };
    let neutral = call.scalar(wide, neutral)?;
    let (mut total, mut totals) =
        (call.op_with("expand", neutral, "shape", each.shape.to_vec())?, Vec::new());
    for step in 0..count {
        let next =
            steps::pick(call.builder, x, axis, if is_reversed { count - 1 - step } else { step })?;
        let (before, next) = (total, call.cast(next, wide)?);
        total = if step == 0 { next } else { call.op(op, &[total, next])? };
        totals.push(call.cast(if is_exclusive { before } else { total }, ty.dtype)?);
    }
    if is_reversed {
        totals.reverse();
    }
    steps::stack(call.builder, &totals, &each, axis)
}

pub(super) fn cum_prod(call: &mut Call) -> Checked<Value> {
    let axis = call.int_at(1, "axis")?.ok_or_else(|| malformed("it has no `axis`"))?;
    running(call, "mul", axis, Scalar::Int(1))
}

pub(super) fn log_cum_sum_exp(call: &mut Call) -> Checked<Value> {
    let axis = call.int("axis")?.unwrap_or(0);
    running(call, "log_add_exp", axis, Scalar::Float(f64::NEG_INFINITY))
}

pub(super) fn determinant(call: &mut Call) -> Checked<Value> {
    let x = call.input(0)?;
    let ty = call.ty(x);
    let (outer, count) = match &*ty.shape {
        [outer @ .., rows, columns] if rows == columns => (outer, *rows),
        _ => return Err(malformed(format!("{ty} is not square"))),
    };
    let wide = ty.dtype.max(DType::F32);
    let (mut rest, one) = (call.cast(x, wide)?, call.scalar(wide, Scalar::Int(1))?);
    let mut product = call.op_with("expand", one, "shape", outer.to_vec())?;
    for _ in 0..steps::bounded(count)? {
        let pivot = call.op_with("eliminate", rest, "result", 1)?;
        (product, rest) = (call.op("mul", &[product, pivot])?, call.op("eliminate", &[rest])?);
    }
    call.cast(product, ty.dtype)
}
