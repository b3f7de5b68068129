//! ONNX Runtime's own quantized operators.
//!
//! Each is a standard operator between `dequantize_linear` and `quantize_linear`. A quantized
//! operand takes up three inputs of the node: its data, its scale and its zero point.

use tuck_ir::{DType, Diagnostic, Scalar, Value};
use tuck_ops::{Checked, Library};

use super::extensions::MICROSOFT;
use super::layers::legacy_softmax;
use super::standard::OperatorRecipe;
use crate::conversion::NodeConversion;
use crate::errors::{malformed, missing};
use crate::proto::OpId;

/// The operators whose names are `QLinear` and that of the standard operator that they wrap.
const QLINEAR_OPERATORS: [&str; 10] = [
    "QLinearAdd",
    "QLinearAveragePool",
    "QLinearConcat",
    "QLinearGlobalAveragePool",
    "QLinearLeakyRelu",
    "QLinearMul",
    "QLinearReduceMean",
    "QLinearSigmoid",
    "QLinearSoftmax",
    "QLinearWhere",
];

/// The operators that are the standard's, under another domain.
const SAME_AS_STANDARD: [&str; 2] = ["DequantizeLinear", "QuantizeLinear"];

/// The operators of `com.microsoft` that import through ONNX's own.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    QLINEAR_OPERATORS.into_iter().chain(["QGemm"]).chain(SAME_AS_STANDARD)
}

pub(super) fn recipe<'o>(library: &'o Library, op: OpId) -> Option<OperatorRecipe<'o>> {
    if op.domain != MICROSOFT {
        return None;
    }
    if SAME_AS_STANDARD.contains(&op.name) {
        return OperatorRecipe::standard(library, op.name);
    }
    let declaration = wrapped_recipe(library, op.name)?.declaration;
    Some(OperatorRecipe { declaration, convert: if op.name == "QGemm" { gemm } else { convert } })
}

/// The recipe of the standard operator that this one wraps.
fn wrapped_recipe<'o>(library: &'o Library, op: &str) -> Option<OperatorRecipe<'o>> {
    let wrapped = match op {
        "QGemm" => "Gemm",
        _ if QLINEAR_OPERATORS.contains(&op) => op.strip_prefix("QLinear")?,
        _ => return None,
    };
    OperatorRecipe::standard(library, wrapped)
}

/// Where a node has its inputs.
struct InputPositions {
    /// The data of the first quantized operand.
    first_operand: usize,
    operand_count: usize,
    /// The result's scale, which its zero point follows.
    result_scale: usize,
}

impl InputPositions {
    fn of(op: &str, input_count: usize) -> Self {
        match op {
            "QLinearAdd" | "QLinearMul" => {
                Self { first_operand: 0, operand_count: 2, result_scale: 6 }
            }
            "QLinearConcat" => {
                let operand_count = input_count.saturating_sub(2).div_ceil(3);
                Self { first_operand: 2, operand_count, result_scale: 0 }
            }
            "QLinearWhere" => Self { first_operand: 1, operand_count: 2, result_scale: 7 },
            _ => Self { first_operand: 0, operand_count: 1, result_scale: 3 },
        }
    }
}

/// How a node's result is quantized.
struct ResultEncoding {
    scale: Value,
    zero_point: Option<Value>,
    /// The type of the result if there is no zero point to give it.
    dtype: DType,
}

impl ResultEncoding {
    fn quantize(&self, cx: &mut NodeConversion, floats: Value) -> Checked<Value> {
        let zero_point = match self.zero_point {
            Some(given) => given,
            None => cx.scalar(self.dtype, Scalar::Int(0))?,
        };
        cx.op("quantize_linear", &[floats, self.scale, zero_point])
    }
}

/// The converter of every operator but `QGemm`.
fn convert(cx: &mut NodeConversion) -> Checked<Value> {
    let op = cx.node.op.as_str();
    let positions = InputPositions::of(op, cx.node.inputs.len());
    let first_type = cx.input_type(positions.first_operand)?;
    let encoding = ResultEncoding {
        scale: cx.input(positions.result_scale)?,
        zero_point: cx.optional_input(positions.result_scale + 1),
        dtype: first_type.dtype,
    };
    let is_channels_last = op.ends_with("Pool") && cx.flag("channels_last")?;
    if is_channels_last && first_type.rank() < 3 {
        return Err(malformed("it has no spatial axis"));
    }

    let mut operands = Vec::new();
    if op == "QLinearWhere" {
        // The condition is not quantized.
        operands.push(cx.input(0)?);
    }
    for operand in 0..positions.operand_count {
        operands.push(dequantize(cx, positions.first_operand + 3 * operand, 0)?.floats);
    }
    if is_channels_last {
        return pool_channels_last(cx, operands[0], &encoding);
    }
    let y = match op {
        "QLinearSoftmax" => softmax(cx, operands[0])?,
        _ => emit_wrapped(cx, &operands)?,
    };
    encoding.quantize(cx, y)
}

/// The standard's pools have their channels second, so they are moved there and back.
fn pool_channels_last(
    cx: &mut NodeConversion,
    x: Value,
    encoding: &ResultEncoding,
) -> Checked<Value> {
    let mut to_second: Vec<usize> = (0..cx.ty(x).rank()).collect();
    let mut to_last = to_second.clone();
    to_second[1..].rotate_right(1);
    to_last[1..].rotate_left(1);
    let x = cx.transpose(x, &to_second)?;
    let y = emit_wrapped(cx, &[x])?;
    let y = encoding.quantize(cx, y)?;
    cx.transpose(y, &to_last)
}

/// The node says which opset's `Softmax` it wraps.
fn softmax(cx: &mut NodeConversion, x: Value) -> Checked<Value> {
    cx.opset = cx.int("opset")?.ok_or_else(|| missing("opset"))?;
    if cx.opset >= 13 {
        return emit_wrapped(cx, &[x]);
    }
    // Unlike `Softmax`, it has the same default in every opset.
    let axis = cx.int("axis")?.unwrap_or(-1);
    legacy_softmax(cx, x, axis)
}

/// `QGemm`, whose result stays a float if it has no scale.
fn gemm(cx: &mut NodeConversion) -> Checked<Value> {
    let dtype = cx.input_type(0)?.dtype;
    let is_b_transposed = cx.flag("transB")?;
    let alpha = cx.number("alpha")?.unwrap_or(Scalar::Float(1.0));
    let column_axis = if is_b_transposed { 0 } else { 1 };
    let a = dequantize(cx, 0, 0)?;
    let b = dequantize(cx, 3, column_axis)?;
    let mut operands = vec![a.floats, b.floats];
    if let Some(bias) = cx.optional_input(6) {
        // The bias is added to the integer product, so it has that product's scale and its `alpha`.
        cx.mark_quantized(bias);
        let bias = cx.cast(bias, DType::F32)?;
        let product_scale = cx.op("mul", &[a.scale, b.scale])?;
        operands.push(cx.op("mul", &[bias, product_scale])?);
    }
    cx.set("trans_b", is_b_transposed);
    cx.set("alpha", alpha);
    cx.set("beta", alpha);
    let Some(scale) = cx.optional_input(7) else { return emit_wrapped(cx, &operands) };
    let encoding = ResultEncoding { scale, zero_point: cx.optional_input(8), dtype };
    let y = emit_wrapped(cx, &operands)?;
    encoding.quantize(cx, y)
}

struct Dequantized {
    floats: Value,
    scale: Value,
}

/// Takes an operand's three inputs, from `index` on. If it has several scales, they lie along
/// `axis`.
fn dequantize(cx: &mut NodeConversion, index: usize, axis: i64) -> Checked<Dequantized> {
    let data = cx.input(index)?;
    let scale = cx.input(index + 1)?;
    cx.mark_quantized(data);
    let mut operands = vec![data, scale];
    operands.extend(cx.optional_input(index + 2));
    let floats = cx.builder.call("dequantize_linear", &operands, [("axis", axis.into())])?;
    Ok(Dequantized { floats, scale })
}

/// Converts the wrapped operator on these operands, with the attributes that are left.
fn emit_wrapped(cx: &mut NodeConversion, operands: &[Value]) -> Checked<Value> {
    if let Some(input) = cx.untaken_input() {
        return Err(malformed(format!("it can't take the input `{input}`")));
    }
    for (index, &operand) in operands.iter().enumerate() {
        cx.put_input(index, operand);
    }
    let Some(wrapped) = wrapped_recipe(cx.builder.oracle().library(), &cx.node.op) else {
        return Err(Diagnostic::bug("a quantized op has no standard one"));
    };
    (wrapped.convert)(cx)
}
