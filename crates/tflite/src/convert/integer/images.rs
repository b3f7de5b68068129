//! Pools and resizes. Each takes its result to have the encoding of its input.

use tuck_ir::{DType, Limit, Type, Value};
use tuck_ops::Checked;

use crate::conversion::OpConversion;
use crate::convert::convs::CHANNELS_LAST;
use crate::convert::sliding::pooled;
use crate::errors::malformed;

pub(super) fn max_pool(c: &mut OpConversion) -> Checked<Value> {
    pool(c, "max_pool")
}

pub(super) fn average_pool(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?;
    let kernel = [c.size("filter_height")?, c.size("filter_width")?];
    let is_global = x.ty.shape[1..3] == kernel && c.window(&x.ty, kernel)?.pads == [0; 4];
    if !is_global {
        return pool(c, "average_pool");
    }
    // A reduction can be summed in parts, and so needs no whole image.
    let mean = c.op_with("rounded_mean", x.value, "axes", vec![1, 2])?;
    activate(c, mean)
}

fn pool(c: &mut OpConversion, op: &str) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?;
    let y = pooled(c, op, x.value)?;
    let y = activate(c, y)?;
    c.transpose(y, CHANNELS_LAST)
}

fn activate(c: &mut OpConversion, y: Value) -> Checked<Value> {
    let encoding = c.output_encoding()?;
    let range = c.activation_range()?;
    c.hold_within(y, encoding, &range)
}

/// One pixel, in the fixed point in which a resize counts.
const PIXEL: i64 = 1 << 10;

/// Where each index of a resized axis lies in the image.
struct Neighbours {
    before: Value,
    after: Value,
    /// How far it lies past the index `before`, in a shape that broadcasts along that axis.
    distance: Value,
}

/// `RESIZE_BILINEAR`, which blends the four pixels round each point.
pub(super) fn resize_bilinear(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?;
    let [height, width] = c.resized_extents()?;
    let rows = neighbours(c, &x.ty, 1, height)?;
    let columns = neighbours(c, &x.ty, 2, width)?;

    let mut operands = Vec::new();
    for row in [rows.before, rows.after] {
        let lines = c.builder.call("gather", &[x.value, row], [("axis", 1.into())])?;
        for column in [columns.before, columns.after] {
            operands.push(c.builder.call("gather", &[lines, column], [("axis", 2.into())])?);
        }
    }
    operands.extend([rows.distance, columns.distance]);
    c.op("fixed_blend", &operands)
}

fn neighbours(c: &mut OpConversion, image: &Type, axis: usize, size: usize) -> Checked<Neighbours> {
    Limit::RESIZED_IN_C.check(size, format_args!("an extent of {size}"))?;
    let last = image.shape[axis] as i64 - 1;
    let count = size as i64;
    if last < 0 || count == 0 {
        return Err(malformed("it resizes to or from an empty image"));
    }
    let (span, steps) =
        if c.flag("align_corners")? && count > 1 { (last, count - 1) } else { (last + 1, count) };
    let stride = (PIXEL * span + steps / 2) / steps;
    let start = if c.flag("half_pixel_centers")? { stride / 2 - PIXEL / 2 } else { 0 };

    // A point beyond either end has the same pixel on both sides, so it may as well lie on that.
    let points: Vec<i64> =
        (0..count).map(|it| (start + it * stride).clamp(0, last * PIXEL)).collect();
    let mut constant = |dtype: DType, shape: &[usize], of_point: fn(i64) -> i64| {
        let integers: Vec<i64> = points.iter().copied().map(of_point).collect();
        c.integers(Type::new(dtype, shape), &integers)
    };
    let mut along_axis = [1; 4];
    along_axis[axis] = size;
    Ok(Neighbours {
        before: constant(DType::I32, &[size], |point| point / PIXEL)?,
        after: constant(DType::I32, &[size], |point| (point + PIXEL - 1) / PIXEL)?,
        distance: constant(DType::I16, &along_axis, |point| point % PIXEL)?,
    })
}
