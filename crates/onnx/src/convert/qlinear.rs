//! ONNX Runtime's own quantized ops. Each is a standard op between `dequantize_linear` and
//! `quantize_linear`.

use tuck_ir::{DType, Scalar, Value};
use tuck_ops::{Checked, Library};

use super::Recipe;
use crate::call::Call;
use crate::malformed;

/// The standard op that each is made from.
const OPS: [(&str, &str); 11] = [
    ("QGemm", "Gemm"),
    ("QLinearAdd", "Add"),
    ("QLinearAveragePool", "AveragePool"),
    ("QLinearConcat", "Concat"),
    ("QLinearGlobalAveragePool", "GlobalAveragePool"),
    ("QLinearLeakyRelu", "LeakyRelu"),
    ("QLinearMul", "Mul"),
    ("QLinearReduceMean", "ReduceMean"),
    ("QLinearSigmoid", "Sigmoid"),
    ("QLinearSoftmax", "Softmax"),
    ("QLinearWhere", "Where"),
];

/// The operators of `com.microsoft` that import through ONNX's own.
pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    OPS.iter().map(|&(name, _)| name).chain(["DequantizeLinear", "QuantizeLinear"])
}

fn standard<'o>(library: &'o Library, op: &str) -> Option<Recipe<'o>> {
    Recipe::find(library, "", OPS.iter().find(|known| known.0 == op)?.1)
}

pub(super) fn recipe<'o>(library: &'o Library, domain: &str, op: &str) -> Option<Recipe<'o>> {
    match (domain, op) {
        ("com.microsoft", "QuantizeLinear" | "DequantizeLinear") => Recipe::find(library, "", op),
        ("com.microsoft", _) => Some(Recipe { convert, ..standard(library, op)? }),
        _ => None,
    }
}

fn convert(call: &mut Call) -> Checked<Value> {
    let node = call.source.node;
    // Where the first operand is, how many there are, and where the result's scale is. Each operand
    // is three inputs.
    let (first, count, result) = match &*node.op {
        "QGemm" => return gemm(call),
        "QLinearAdd" | "QLinearMul" => (0, 2, 6),
        "QLinearConcat" => (2, node.inputs.len().saturating_sub(2).div_ceil(3), 0),
        "QLinearWhere" => (1, 2, 7),
        _ => (0, 1, 3),
    };
    let (ty, scale, zero) =
        (call.input_type(first)?, call.input(result)?, call.optional(result + 1));
    let is_channels_last = node.op.ends_with("Pool") && call.flag("channels_last")?;
    let mut axes: Vec<usize> = (0..ty.rank()).collect();
    if is_channels_last {
        axes.get_mut(1..)
            .filter(|rest| rest.len() > 1)
            .ok_or_else(|| malformed("it has no spatial axis"))?
            .rotate_right(1);
    }
    let mut operands: Vec<_> =
        (first == 1).then(|| call.input(0)).transpose()?.into_iter().collect();
    for index in (first..).step_by(3).take(count) {
        operands.push(dequantized(call, index, 0)?.0);
    }
    if is_channels_last {
        operands[0] = call.op_with("transpose", operands[0], "perm", axes.clone())?;
    }
    if node.op == "QLinearSoftmax" {
        call.source.opset = call.int("opset")?.ok_or_else(|| malformed("it has no `opset`"))?;
        // Unlike `Softmax`, it has the same default in every opset.
        if call.source.opset < 13 {
            let axis = call.int("axis")?.unwrap_or(-1);
            let y = super::layers::softmax_from(call, operands[0], axis)?;
            return quantized(call, y, scale, zero, ty.dtype);
        }
    }
    let mut y = in_floats(call, &operands)?;
    y = quantized(call, y, scale, zero, ty.dtype)?;
    if is_channels_last {
        axes[1..].rotate_left(2);
        y = call.op_with("transpose", y, "perm", axes)?;
    }
    Ok(y)
}

/// The bias counts in steps of the product, and the result stays a float if it has no scale.
fn gemm(call: &mut Call) -> Checked<Value> {
    let (dtype, is_transposed) = (call.input_type(0)?.dtype, call.flag("transB")?);
    let alpha = call.number("alpha")?.unwrap_or(Scalar::Float(1.0));
    let ((a, a_scale), (b, b_scale)) =
        (dequantized(call, 0, 0)?, dequantized(call, 3, i64::from(!is_transposed))?);
    let mut operands = vec![a, b];
    if let Some(bias) = call.optional(6) {
        call.known.mark_quantized(bias);
        let (steps, step) = (call.cast(bias, DType::F32)?, call.op("mul", &[a_scale, b_scale])?);
        operands.push(call.op("mul", &[steps, step])?);
    }
    call.set("trans_b", is_transposed);
    call.set("alpha", alpha);
    call.set("beta", alpha);
    let result = call.optional(7).map(|scale| (scale, call.optional(8)));
    let y = in_floats(call, &operands)?;
    result.map_or(Ok(y), |(scale, zero)| quantized(call, y, scale, zero, dtype))
}

/// Takes the data, the scale and the zero point from `index` on. It gives what they stand for, and
/// the scale.
fn dequantized(call: &mut Call, index: usize, axis: i64) -> Checked<(Value, Value)> {
    let (data, scale) = (call.input(index)?, call.input(index + 1)?);
    call.known.mark_quantized(data);
    let operands: Vec<_> = [data, scale].into_iter().chain(call.optional(index + 2)).collect();
    Ok((call.builder.call("dequantize_linear", &operands, [("axis", axis.into())])?, scale))
}

fn quantized(
    call: &mut Call,
    y: Value,
    scale: Value,
    zero: Option<Value>,
    dtype: DType,
) -> Checked<Value> {
    let zero = zero.map_or_else(|| call.scalar(dtype, Scalar::Int(0)), Ok)?;
    call.op("quantize_linear", &[y, scale, zero])
}

/// The standard op on these operands, with the attributes that are left.
fn in_floats(call: &mut Call, operands: &[Value]) -> Checked<Value> {
    let node = call.source.node;
    if let Some(index) = (0..node.inputs.len()).find(|&index| call.peek(index).is_some()) {
        return Err(malformed(format!("it can't take the input `{}`", node.inputs[index])));
    }
    operands.iter().enumerate().for_each(|(index, &operand)| call.put(index, operand));
    let recipe = standard(call.builder.oracle().library(), &node.op);
    (recipe.ok_or_else(|| tuck_ir::Diagnostic::bug("a quantized op has no standard one"))?.convert)(
        call,
    )
}
