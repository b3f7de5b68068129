//! Convs and pools of floats.
//!
//! The format has an image's channels last, and tuck's ops have them second. So each op lies
//! between two transposes. Those are views, and cancel between one layer and the next.

use tuck_ir::{Attr, Value};
use tuck_ops::Checked;

use crate::conversion::OpConversion;

pub(super) const CHANNELS_SECOND: &[usize] = &[0, 3, 1, 2];
pub(super) const CHANNELS_LAST: &[usize] = &[0, 2, 3, 1];

/// `CONV_2D`, whose weights are `[results, height, width, channels of a group]`.
pub(super) fn conv(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?;
    let weights = c.input_of_rank(1, 4)?;
    let shape = &weights.ty.shape;
    let mut attributes = c.window(&x.ty, [shape[1], shape[2]])?.attributes();
    attributes.push(("group", (x.ty.shape[3] / shape[3].max(1)).into()));
    let weights = c.transpose(weights.value, CHANNELS_SECOND)?;
    layer(c, "conv", x.value, weights, 2, attributes)
}

/// `DEPTHWISE_CONV_2D`, whose weights are `[1, height, width, results]`.
pub(super) fn depthwise_conv(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?;
    let weights = c.input_of_rank(1, 4)?;
    let shape = &weights.ty.shape;
    let mut attributes = c.window(&x.ty, [shape[1], shape[2]])?.attributes();
    attributes.push(("group", x.ty.shape[3].into()));
    let weights = c.transpose(weights.value, &[3, 0, 1, 2])?;
    layer(c, "conv", x.value, weights, 2, attributes)
}

/// `TRANSPOSE_CONV`, whose weights are `[results, height, width, channels]`.
pub(super) fn transpose_conv(c: &mut OpConversion) -> Checked<Value> {
    let weights = c.input_of_rank(1, 4)?;
    let x = c.input_of_rank(2, 4)?;
    let shape = &weights.ty.shape;
    let attributes = c.transposed_window(&x.ty, [shape[1], shape[2]])?;
    let weights = c.transpose(weights.value, &[3, 0, 1, 2])?;
    layer(c, "conv_transpose", x.value, weights, 3, attributes)
}

/// Adds a conv of some kind, with the bias if the operator has the input `bias_index`.
fn layer(
    c: &mut OpConversion,
    op: &str,
    x: Value,
    weights: Value,
    bias_index: usize,
    attributes: Vec<(&str, Attr)>,
) -> Checked<Value> {
    let mut operands = vec![c.transpose(x, CHANNELS_SECOND)?, weights];
    if let Some(bias) = c.optional_input(bias_index) {
        operands.push(c.reshape(bias.value, &[bias.ty.elements()])?);
    }
    let y = c.builder.call(op, &operands, attributes)?;
    activated_image(c, y)
}

pub(super) fn pool(c: &mut OpConversion, op: &str) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?;
    let pooled = pooled(c, op, x.value)?;
    activated_image(c, pooled)
}

/// `L2_POOL_2D`, which is the root of each window's mean square.
pub(super) fn l2_pool(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input_of_rank(0, 4)?.value;
    let squares = c.op("mul", &[x, x])?;
    let means = pooled(c, "average_pool", squares)?;
    let roots = c.op("sqrt", &[means])?;
    activated_image(c, roots)
}

/// Pools an image that has its channels last. The result has them second.
pub(super) fn pooled(c: &mut OpConversion, op: &str, x: Value) -> Checked<Value> {
    let kernel = [c.size("filter_height")?, c.size("filter_width")?];
    let mut attributes = c.window(&c.ty(x), kernel)?.attributes();
    attributes.push(("kernel_shape", kernel.to_vec().into()));
    let x = c.transpose(x, CHANNELS_SECOND)?;
    c.builder.call(op, &[x], attributes)
}

/// The activation comes before the transpose, so that it can fuse with the op that it follows.
fn activated_image(c: &mut OpConversion, y: Value) -> Checked<Value> {
    let activated = c.activate(y)?;
    c.transpose(activated, CHANNELS_LAST)
}
