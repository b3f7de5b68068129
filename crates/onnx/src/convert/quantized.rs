//! The quantized operators of the standard, and the products that ONNX Runtime's dynamic
//! quantization writes, which read integers and give floats.

use std::ops::Range;

use tuck_ir::{Scalar, Value};
use tuck_ops::Checked;

use super::sliding;
use crate::conversion::NodeConversion;
use crate::errors::malformed;
use crate::slices;

/// Marks the inputs that are an operator's quantized data, and fills in a first zero point that is
/// left out before a second.
fn prepare_inputs(cx: &mut NodeConversion, data_inputs: &[usize]) -> Checked<()> {
    for &index in data_inputs {
        if let Some(data) = cx.peek(index) {
            cx.mark_quantized(data);
        }
    }
    if cx.peek(2).is_none() && cx.peek(3).is_some() {
        let zero = cx.scalar(cx.input_type(0)?.dtype, Scalar::Int(0))?;
        cx.put_input(2, zero);
    }
    Ok(())
}

pub(super) fn dequantize_linear(cx: &mut NodeConversion) -> Checked<Value> {
    prepare_inputs(cx, &[0])?;
    // The zero points of blocks are as many as a small weight's elements.
    if let Some(zero_points) = cx.peek(2).filter(|&it| cx.ty(it).rank() > 1) {
        cx.mark_quantized(zero_points);
    }
    cx.emit_declared()
}

pub(super) fn matmul_integer(cx: &mut NodeConversion) -> Checked<Value> {
    prepare_inputs(cx, &[0, 1])?;
    cx.emit_declared()
}

pub(super) fn conv_integer(cx: &mut NodeConversion) -> Checked<Value> {
    prepare_inputs(cx, &[0, 1])?;
    sliding::conv(cx)
}

/// Each operand is followed by its scale and its zero point.
pub(super) fn qlinear_matmul(cx: &mut NodeConversion) -> Checked<Value> {
    prepare_inputs(cx, &[0, 3])?;
    cx.emit_declared()
}

/// The inputs are as those of [`qlinear_matmul`], with a bias of integers last.
pub(super) fn qlinear_conv(cx: &mut NodeConversion) -> Checked<Value> {
    prepare_inputs(cx, &[0, 3, 8])?;
    sliding::conv_with_weights_at(cx, 3)
}

/// What the integers of a tensor stand for: `(integer - zero_point) * scale`. Each of the two is
/// one number, or one for each column.
#[derive(Clone, Copy)]
pub(super) struct ScaleAndZero {
    pub scale: Value,
    zero_point: Value,
}

impl ScaleAndZero {
    /// The pair that spans the range of these floats, which is found at run time.
    pub(super) fn spanning(cx: &mut NodeConversion, floats: Value) -> Checked<Self> {
        let scale = cx.op_with("dynamic_quantize_linear", floats, "result", 1)?;
        let zero_point = cx.op_with("dynamic_quantize_linear", floats, "result", 2)?;
        Ok(Self { scale, zero_point })
    }

    pub(super) fn quantize(
        self,
        cx: &mut NodeConversion,
        floats: Value,
    ) -> Checked<QuantizedValue> {
        let integers = cx.op("quantize_linear", &[floats, self.scale, self.zero_point])?;
        Ok(QuantizedValue { integers, encoding: self })
    }

    /// Applies `change` to the scale, and then to the zero point.
    pub(super) fn map(self, mut change: impl FnMut(Value) -> Checked<Value>) -> Checked<Self> {
        Ok(Self { scale: change(self.scale)?, zero_point: change(self.zero_point)? })
    }

    /// The pair for some columns of a matrix, which has `width` in all.
    pub(super) fn of_columns(
        self,
        cx: &mut NodeConversion,
        columns: Range<usize>,
        width: usize,
    ) -> Checked<Self> {
        self.map(|all| match cx.ty(all) {
            ty if ty.elements() == 1 => cx.reshape(all, &[]),
            ty if *ty.shape == [width] => slices::slice(cx.builder, all, 0, columns.clone()),
            ty => Err(malformed(format!(
                "a scale or zero point is {ty}, but needs one number or one for each of {width} \
                 columns"
            ))),
        })
    }
}

/// Integers that stand for floats.
#[derive(Clone, Copy)]
pub(super) struct QuantizedValue {
    pub integers: Value,
    pub encoding: ScaleAndZero,
}

impl QuantizedValue {
    /// Takes the inputs that have these integers' scale and zero point. A zero point that is left
    /// out is 0.
    pub(super) fn take(
        cx: &mut NodeConversion,
        integers: Value,
        scale_index: usize,
        zero_point_index: usize,
    ) -> Checked<Self> {
        cx.mark_quantized(integers);
        let zero_point = match cx.optional_input(zero_point_index) {
            Some(given) => given,
            None => cx.scalar(cx.ty(integers).dtype, Scalar::Int(0))?,
        };
        let scale = cx.input(scale_index)?;
        Ok(Self { integers, encoding: ScaleAndZero { scale, zero_point } })
    }

    /// The same integers, standing for f32 if they stood for f16.
    pub(super) fn widened(mut self, cx: &mut NodeConversion) -> Checked<Self> {
        self.encoding.scale = cx.widen(self.encoding.scale)?;
        Ok(self)
    }

    /// The matrix product with `other`, as floats.
    pub(super) fn matmul(
        self,
        cx: &mut NodeConversion,
        other: Self,
        bias: Option<Value>,
    ) -> Checked<Value> {
        // The product is an op of its own, so that the rules give it a kernel that reads bytes.
        let operands =
            [self.integers, other.integers, self.encoding.zero_point, other.encoding.zero_point];
        let sums = cx.op("matmul_integer", &operands)?;
        let mut operands = vec![sums, self.encoding.scale, other.encoding.scale];
        operands.extend(bias);
        cx.op("ort_integer_to_float", &operands)
    }
}

/// `MatMulIntegerToFloat`, both of whose operands are integers already.
pub(super) fn matmul_to_float(cx: &mut NodeConversion) -> Checked<Value> {
    let a = cx.input(0)?;
    let b = cx.input(1)?;
    let a = QuantizedValue::take(cx, a, 2, 4)?;
    let b = QuantizedValue::take(cx, b, 3, 5)?;
    let bias = cx.optional_input(6);
    a.matmul(cx, b, bias)
}

/// `DynamicQuantizeMatMul`, which quantizes its first operand at run time.
pub(super) fn dynamic_matmul(cx: &mut NodeConversion) -> Checked<Value> {
    let floats = cx.input(0)?;
    let b = cx.input(1)?;
    let b = QuantizedValue::take(cx, b, 2, 3)?;
    let a = ScaleAndZero::spanning(cx, floats)?.quantize(cx, floats)?;
    let bias = cx.optional_input(4);
    a.matmul(cx, b, bias)
}
