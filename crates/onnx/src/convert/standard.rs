//! Which converter each operator of ONNX's standard has.

use tuck_ir::Value;
use tuck_ops::{Checked, Declaration, Library};

use super::recurrent::{self, CellKind};
use super::{
    arithmetic, attention, constants, cumulative, einsum, indexing, layers, linear_attention, pad,
    quantized, resize, shapes, signal, sliding,
};
use crate::conversion::{Converter, NodeConversion, is_same_word};
use crate::errors::malformed;
use crate::proto::OpId;

/// How to import the nodes of one operator.
#[derive(Clone, Copy)]
pub(crate) struct OperatorRecipe<'o> {
    /// The op that the operator becomes, unless it is written out in several.
    pub declaration: Option<&'o Declaration>,
    pub convert: Converter,
}

impl<'o> OperatorRecipe<'o> {
    /// The recipe for a standard operator.
    pub(super) fn standard(library: &'o Library, name: &str) -> Option<Self> {
        let is_its_primitive = |op: &&Declaration| is_same_word(&op.header().name, name);
        let declaration = declared_in_yaml(library, OpId { domain: "", name })
            .or_else(|| library.primitives().find(is_its_primitive));
        let convert = if declaration.is_some() { adapter(name) } else { expansion(name)? };
        Some(Self { declaration, convert })
    }

    pub(crate) fn has_effects(self) -> bool {
        self.declaration.is_some_and(Declaration::has_effects)
    }
}

/// The op whose `onnx:` key names this operator.
pub(super) fn declared_in_yaml<'o>(library: &'o Library, op: OpId) -> Option<&'o Declaration> {
    library.find(&library.for_onnx(op.domain, op.name)?.header.name)
}

fn adapter(op: &str) -> Converter {
    match op {
        "AveragePool" | "LpPool" | "MaxPool" => sliding::pool,
        "BatchNormalization" => layers::batch_normalization,
        "Cast" => arithmetic::cast,
        "QuantizeLinear" => |cx| ignoring(cx, arithmetic::ATTRIBUTES_FOR_TINY_FLOATS),
        "CausalConvWithState" => |cx| with_bias_at(cx, 2),
        "Clip" => arithmetic::clip,
        "Conv" => sliding::conv,
        "ConvInteger" => quantized::conv_integer,
        "ConvTranspose" => sliding::conv_transpose,
        "CumSum" => |cx| with_second_input_as(cx, "axis"),
        "DeformConv" => |cx| with_bias_at(cx, 3),
        "DequantizeLinear" => quantized::dequantize_linear,
        "Expand" => |cx| with_second_input_as(cx, "shape"),
        "GroupNormalization" | "LayerNormalization" | "RMSNormalization" => layers::normalization,
        "Hardmax" | "LogSoftmax" | "Softmax" => layers::softmax,
        "MatMulInteger" => quantized::matmul_integer,
        "Max" => |cx| arithmetic::fold_inputs(cx, "max"),
        "Min" => |cx| arithmetic::fold_inputs(cx, "min"),
        "Mod" => arithmetic::remainder,
        "OneHot" => indexing::one_hot,
        "Pad" => pad::pad,
        "Pow" => arithmetic::pow,
        "QLinearConv" => quantized::qlinear_conv,
        "QLinearMatMul" => quantized::qlinear_matmul,
        "Reshape" => shapes::reshape,
        "Resize" => resize::resize,
        "ScatterElements" => |cx| indexing::scatter(cx, "scatter_elements"),
        "ScatterND" => |cx| indexing::scatter(cx, "scatter_nd"),
        "Slice" => shapes::slice,
        "Split" => shapes::split,
        "Squeeze" => shapes::squeeze,
        // Where the order is left open, sorted will do.
        "TopK" => |cx| ignoring(cx, &["sorted"]),
        _ if op.starts_with("Reduce") => arithmetic::reduce,
        _ => as_declared,
    }
}

fn expansion(op: &str) -> Option<Converter> {
    Some(match op {
        "Attention" => attention::attention,
        "BitCast" => arithmetic::bit_cast,
        "BitShift" => arithmetic::bit_shift,
        "BlackmanWindow" => |cx| signal::cosine_window(cx, &[0.42, -0.5, 0.08]),
        "CastLike" => arithmetic::cast_like,
        "Compress" => indexing::compress,
        "Constant" => constants::constant,
        "ConstantOfShape" => constants::constant_of_shape,
        "CumProd" => cumulative::cum_prod,
        "Det" => cumulative::determinant,
        "DFT" => signal::dft,
        "Dropout" => layers::dropout,
        "Einsum" => einsum::einsum,
        "GRU" => |cx| recurrent::unroll(cx, CellKind::Gru),
        "HammingWindow" => signal::hamming_window,
        "HannWindow" => |cx| signal::cosine_window(cx, &[0.5, -0.5]),
        "LinearAttention" => linear_attention::linear_attention,
        "LogCumSumExp" => cumulative::log_cum_sum_exp,
        "LSTM" => |cx| recurrent::unroll(cx, CellKind::Lstm),
        "Mean" => arithmetic::mean,
        "MelWeightMatrix" => signal::mel_weight_matrix,
        "NonZero" => indexing::non_zero,
        "Range" => constants::range,
        "RNN" => |cx| recurrent::unroll(cx, CellKind::Plain),
        "Scatter" => |cx| cx.emit("scatter_elements"),
        "Shape" => constants::shape,
        "Size" => constants::size,
        "STFT" => signal::stft,
        "Sum" => arithmetic::sum,
        "Upsample" => resize::upsample,
        _ => return None,
    })
}

/// The adapter of an operator that imports just as its op is declared.
pub(super) fn as_declared(cx: &mut NodeConversion) -> Checked<Value> {
    let value = cx.emit_declared()?;
    // An op with no result has an empty type, which is the cheaper thing to test.
    if cx.ty(value).elements() == 0 && cx.has_no_result(value)? && cx.node.has_output() {
        let error = malformed("it has an output, but its op is declared with none");
        return Err(error.help("add it to the op's `results:`"));
    }
    Ok(value)
}

pub(super) fn ignoring(cx: &mut NodeConversion, attributes: &[&str]) -> Checked<Value> {
    cx.ignore(attributes);
    cx.emit_declared()
}

fn with_bias_at(cx: &mut NodeConversion, index: usize) -> Checked<Value> {
    cx.fill_bias(index)?;
    cx.emit_declared()
}

fn with_second_input_as(cx: &mut NodeConversion, attribute: &str) -> Checked<Value> {
    cx.input_to_attribute(1, attribute)?;
    cx.emit_declared()
}
