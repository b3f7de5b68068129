//! Arithmetic in which each step needs the one before, unrolled.

use tuck_ir::{DType, Scalar, Value};
use tuck_ops::Checked;

use crate::axes::resolve_axis;
use crate::conversion::{NodeConversion, compute_dtype};
use crate::errors::{malformed, missing};
use crate::slices;

pub(super) fn cum_prod(cx: &mut NodeConversion) -> Checked<Value> {
    let axis = cx.static_int(1, "axis")?.ok_or_else(|| missing("axis"))?;
    running_totals(cx, "mul", axis, Scalar::Int(1))
}

pub(super) fn log_cum_sum_exp(cx: &mut NodeConversion) -> Checked<Value> {
    let axis = cx.int("axis")?.unwrap_or(0);
    running_totals(cx, "log_add_exp", axis, Scalar::Float(f64::NEG_INFINITY))
}

/// Each element combined by `op` with those before it along an axis. With `exclusive`, the element
/// itself is left out, so the first total is the op's `identity`.
fn running_totals(
    cx: &mut NodeConversion,
    op: &str,
    axis: i64,
    identity: Scalar,
) -> Checked<Value> {
    let x = cx.input(0)?;
    let is_exclusive = cx.flag("exclusive")?;
    let is_reversed = cx.flag("reverse")?;
    let ty = cx.ty(x);
    let axis = resolve_axis(axis, ty.rank())?;
    let steps = slices::steps_along(&ty, axis)?;
    let slice_type = slices::without_axis(&ty, axis);
    let wide = compute_dtype(ty.dtype);

    let identity = cx.scalar(wide, identity)?;
    let mut total = cx.expand(identity, &slice_type.extents())?;
    let mut totals = Vec::new();
    for step in 0..steps {
        let index = if is_reversed { steps - 1 - step } else { step };
        let next = slices::pick(cx.builder, x, axis, index)?;
        let next = cx.cast(next, wide)?;
        let previous_total = total;
        total = if step == 0 { next } else { cx.op(op, &[total, next])? };
        let result = if is_exclusive { previous_total } else { total };
        totals.push(cx.cast(result, ty.dtype)?);
    }
    if is_reversed {
        totals.reverse();
    }
    slices::stack(cx.builder, &totals, &slice_type, axis)
}

/// The product of the pivots of Gaussian elimination.
pub(super) fn determinant(cx: &mut NodeConversion) -> Checked<Value> {
    let x = cx.input(0)?;
    let ty = cx.ty(x);
    let extents = ty.extents();
    let (batch, order) = match &extents[..] {
        [batch @ .., rows, columns] if rows == columns => {
            (batch, slices::steps_along(&ty, batch.len())?)
        }
        _ => return Err(malformed(format!("{ty} is not square"))),
    };
    let wide = ty.dtype.max(DType::F32);
    let mut matrix = cx.cast(x, wide)?;
    let one = cx.scalar(wide, Scalar::Int(1))?;
    let mut product = cx.expand(one, batch)?;
    for _ in 0..order {
        // The op gives the matrix that is left after one column, and then that column's pivot.
        let pivot = cx.op_with("eliminate", matrix, "result", 1)?;
        product = cx.op("mul", &[product, pivot])?;
        matrix = cx.op("eliminate", &[matrix])?;
    }
    cx.cast(product, ty.dtype)
}
