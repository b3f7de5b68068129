//! The operators that compute on quantized tensors.
//!
//! Their arithmetic is declared in `passes/ops/fixed_*.yaml`. A converter works out an op's
//! constants from the tensors' scales. To give TensorFlow Lite Micro's bytes it must round them as
//! that does: a ratio of scales is taken in `f64`, and a number is quantized in `f32`.

mod activations;
mod arithmetic;
mod encoding;
mod factor;
mod images;
mod products;
mod recurrent;
mod softmax;

use crate::conversion::Converter;

/// The converter of each operator, for when its first input or its output is quantized.
pub(crate) const CONVERTERS: &[(&str, Converter)] = &[
    ("ABS", activations::abs),
    ("ADD", |c| arithmetic::add_or_sub(c, "fixed_add")),
    ("ADD_N", arithmetic::add_n),
    ("AVERAGE_POOL_2D", images::average_pool),
    ("BATCH_MATMUL", products::batch_matmul),
    ("CONV_2D", products::conv),
    ("CUMSUM", arithmetic::cumsum),
    ("DEPTHWISE_CONV_2D", products::depthwise_conv),
    ("DEQUANTIZE", encoding::dequantize),
    ("DIV", arithmetic::div),
    ("ELU", activations::elu),
    ("EQUAL", |c| arithmetic::compare(c, "equal")),
    ("FULLY_CONNECTED", products::fully_connected),
    ("GREATER", |c| arithmetic::compare(c, "greater")),
    ("GREATER_EQUAL", |c| arithmetic::compare(c, "greater_or_equal")),
    ("HARD_SWISH", activations::hard_swish),
    ("L2_NORMALIZATION", activations::l2_normalization),
    ("LEAKY_RELU", activations::leaky_relu),
    ("LESS", |c| arithmetic::compare(c, "less")),
    ("LESS_EQUAL", |c| arithmetic::compare(c, "less_or_equal")),
    ("LOGISTIC", activations::logistic),
    ("LOG_SOFTMAX", softmax::log_softmax),
    ("MAX_POOL_2D", images::max_pool),
    ("MEAN", arithmetic::mean),
    ("MUL", arithmetic::mul),
    ("NOT_EQUAL", arithmetic::not_equal),
    ("PRELU", activations::prelu),
    ("QUANTIZE", encoding::quantize),
    ("RELU", |c| encoding::convert(c, &(0.0..=f32::INFINITY))),
    ("RELU6", activations::relu6),
    ("RELU_0_TO_1", |c| encoding::convert(c, &(0.0..=1.0))),
    ("RELU_N1_TO_1", |c| encoding::convert(c, &(-1.0..=1.0))),
    ("RESIZE_BILINEAR", images::resize_bilinear),
    ("RSQRT", activations::rsqrt),
    ("SOFTMAX", softmax::softmax),
    ("SQUARED_DIFFERENCE", arithmetic::squared_difference),
    ("SUB", |c| arithmetic::add_or_sub(c, "fixed_sub")),
    ("SUM", arithmetic::sum),
    ("SVDF", recurrent::svdf),
    ("TANH", activations::tanh),
    ("TRANSPOSE_CONV", products::transpose_conv),
    ("UNIDIRECTIONAL_SEQUENCE_LSTM", recurrent::lstm),
];
