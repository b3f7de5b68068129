//! Which converters take axes whose extents each run chooses.
//!
//! [`Type::shape`](tuck_ir::Type::shape) has such an axis at its bound. A converter that worked
//! out a padding or a divisor from that would be wrong at every other size, and nothing would
//! show it. So only those that are listed here get a bounded axis, and only as their batch. An op
//! with a body needs no list, since bodies compute with the extents themselves.

use tuck_ir::Diagnostic;
use tuck_ops::Checked;

use crate::conversion::OpConversion;
use crate::errors::unsupported;

#[rustfmt::skip]
const TAKE_A_BOUNDED_BATCH: &[&str] = &[
    "ABS", "ADD", "ADD_N", "AVERAGE_POOL_2D", "CONCATENATION", "CONV_2D", "DEPTHWISE_CONV_2D",
    "DEQUANTIZE", "DIV", "ELU", "EMBEDDING_LOOKUP", "EQUAL", "FULLY_CONNECTED", "GREATER",
    "GREATER_EQUAL", "HARD_SWISH", "L2_POOL_2D", "LEAKY_RELU", "LESS", "LESS_EQUAL", "LOGISTIC",
    "MAX_POOL_2D", "MEAN", "MUL", "NOT_EQUAL", "PACK", "PRELU", "QUANTIZE", "RELU", "RELU6",
    "RELU_0_TO_1", "RELU_N1_TO_1", "RESHAPE", "RSQRT", "SHAPE", "SOFTMAX", "SQUARED_DIFFERENCE",
    "SUB", "TANH",
];

/// Refuses the operator if its converter can't take the bounded axes of its inputs.
pub(super) fn check_bounded_axes(c: &OpConversion) -> Checked<()> {
    for input in (0..c.inputs.len()).filter_map(|index| c.optional_input(index)) {
        for (axis, _) in input.ty.bounded_axes() {
            if axis > 0 || !TAKE_A_BOUNDED_BATCH.contains(&c.name()) {
                return Err(bounded_axis(axis));
            }
        }
    }
    Ok(())
}

pub(super) fn bounded_axis(axis: usize) -> Diagnostic {
    unsupported(format_args!("a range of sizes on axis {axis} of this operator"))
        .help("give that dimension one size")
}
