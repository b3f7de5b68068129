//! Convs and pools of floats.

use tuck_ir::Value;
use tuck_ops::Checked;

use super::convs::{CHANNELS_LAST, CHANNELS_SECOND, Conv};
use crate::conversion::OpConversion;

pub(super) fn conv(c: &mut OpConversion) -> Checked<Value> {
    add_conv(Conv::plain(c)?, c)
}

pub(super) fn depthwise_conv(c: &mut OpConversion) -> Checked<Value> {
    add_conv(Conv::depthwise(c)?, c)
}

pub(super) fn transpose_conv(c: &mut OpConversion) -> Checked<Value> {
    add_conv(Conv::transposed(c)?, c)
}

fn add_conv(conv: Conv, c: &mut OpConversion) -> Checked<Value> {
    let weights = c.transpose(conv.weights.value, conv.weight_axes)?;
    let mut operands = vec![c.transpose(conv.image.value, CHANNELS_SECOND)?, weights];
    if let Some(bias) = c.optional_input(conv.bias_input) {
        operands.push(c.reshape(bias.value, &[bias.ty.elements()])?);
    }
    let op = if conv.is_transposed { "conv_transpose" } else { "conv" };
    let y = c.builder.call(op, &operands, conv.attributes)?;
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
