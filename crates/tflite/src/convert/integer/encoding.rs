//! What the integers of a tensor stand for, and the operators that change that.

use std::ops::RangeInclusive;

use tuck_ir::{DType, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use super::factor::{Attributes, FactorExt, FixedFactor};
use crate::conversion::{Activation, OpConversion, Operand};
use crate::errors::{malformed, unsupported};
use crate::file::TensorInfo;

/// An integer `q` of `dtype` stands for `(q - zero) * scale`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Encoding {
    pub dtype: DType,
    /// It is the value of an `f32`.
    pub scale: f64,
    pub zero: i64,
}

impl Encoding {
    pub(super) fn of(tensor: &TensorInfo) -> Checked<Self> {
        let dtype = tensor.dtype()?;
        if !matches!(dtype, DType::U8 | DType::I8 | DType::I16 | DType::I32) {
            let name = &tensor.name;
            return Err(malformed(format!("`{name}` is of {dtype}, beside quantized tensors")));
        }
        let quantization = tensor.quantization()?;
        Ok(Self { dtype, scale: quantization.scale.into(), zero: quantization.zero_point })
    }

    /// All the integers of its type.
    pub(super) fn integers(self) -> RangeInclusive<i64> {
        let (least, greatest) = self.dtype.integer_range().unwrap_or_default();
        least as i64..=greatest as i64
    }

    /// The integer that is nearest to a number.
    pub(super) fn nearest(self, number: f32) -> i64 {
        let steps = (number / self.scale as f32).round() as i64;
        steps.saturating_add(self.zero).clamp(*self.integers().start(), *self.integers().end())
    }

    /// The attributes of an op whose result has this encoding, and is held within a range.
    pub(super) fn as_result(self, range: &RangeInclusive<f32>) -> Attributes {
        vec![
            ("to", self.dtype.into()),
            ("zero", self.zero.into()),
            ("low", self.nearest(*range.start()).into()),
            ("high", self.nearest(*range.end()).into()),
        ]
    }

    /// Refuses any other element type than these.
    pub(super) fn of_types(self, types: &[DType]) -> Checked<Self> {
        if !types.contains(&self.dtype) {
            return Err(unsupported(format_args!("this operator on quantized {}", self.dtype)));
        }
        Ok(self)
    }
}

pub(super) const UNBOUNDED: RangeInclusive<f32> = f32::NEG_INFINITY..=f32::INFINITY;

/// An input with one scale and one zero point.
pub(super) struct Quantized {
    pub value: Value,
    pub ty: Type,
    pub encoding: Encoding,
}

impl Quantized {
    pub(super) fn of(operand: Operand<'_>) -> Checked<Self> {
        Ok(Self { value: operand.value, ty: operand.ty, encoding: Encoding::of(operand.info)? })
    }
}

impl OpConversion<'_, '_, '_> {
    pub(super) fn quantized_input(&self, index: usize) -> Checked<Quantized> {
        Quantized::of(self.input(index)?)
    }

    pub(super) fn output_encoding(&self) -> Checked<Encoding> {
        Encoding::of(self.output())
    }

    /// The numbers that the operator's fused activation lets through.
    pub(super) fn activation_range(&self) -> Checked<RangeInclusive<f32>> {
        Ok(match self.activation()? {
            Activation::None => UNBOUNDED,
            Activation::Relu => 0.0..=f32::INFINITY,
            Activation::ReluN1To1 => -1.0..=1.0,
            Activation::Relu6 => 0.0..=6.0,
            Activation::Tanh => return Err(unsupported("a fused TANH on quantized tensors")),
        })
    }

    /// The attributes of an op that gives the operator's output, with its fused activation.
    pub(super) fn activated_result(&self) -> Checked<Attributes> {
        Ok(self.output_encoding()?.as_result(&self.activation_range()?))
    }

    /// Adds an op whose attributes come in groups.
    pub(super) fn call<const GROUPS: usize>(
        &mut self,
        name: &str,
        operands: &[Value],
        attributes: [Attributes; GROUPS],
    ) -> Checked<Value> {
        self.builder.call(name, operands, attributes.into_iter().flatten())
    }

    /// A constant of integers.
    pub(super) fn integers(&mut self, ty: Type, integers: &[i64]) -> Checked<Value> {
        self.constant(Tensor::from_fn(ty, |position| Scalar::Int(integers[position].into())))
    }

    /// Integers of this encoding, held within a range. It adds no op if they all are.
    pub(super) fn hold_within(
        &mut self,
        x: Value,
        encoding: Encoding,
        range: &RangeInclusive<f32>,
    ) -> Checked<Value> {
        let low = encoding.nearest(*range.start());
        let high = encoding.nearest(*range.end());
        if (low..=high) == encoding.integers() {
            return Ok(x);
        }
        self.clip(x, low as f64, high as f64)
    }

    /// The operands `scale` and `zero_point` of a conversion from floats or to them.
    fn parameters(&mut self, encoding: Encoding) -> Checked<[Value; 2]> {
        let scale = self.scalar(DType::F32, Scalar::Float(encoding.scale))?;
        let zero = self.scalar(encoding.dtype, Scalar::Int(encoding.zero.into()))?;
        Ok([scale, zero])
    }
}

/// `QUANTIZE`, which takes floats, or integers of another encoding.
pub(super) fn quantize(c: &mut OpConversion) -> Checked<Value> {
    let x = c.input(0)?;
    let result = c.output_encoding()?;
    if x.ty.dtype.is_float() {
        let [scale, zero] = c.parameters(result)?;
        return c.op("quantize_half_away", &[x.value, scale, zero]);
    }
    convert(c, &UNBOUNDED)
}

/// The input in the output's encoding, and held within a range.
pub(super) fn convert(c: &mut OpConversion, range: &RangeInclusive<f32>) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let result = c.output_encoding()?;
    if x.encoding == result {
        return c.hold_within(x.value, result, range);
    }
    let factor = FixedFactor::of(x.encoding.scale / result.scale)?;
    let x_zero = vec![("x_zero", x.encoding.zero.into())];
    c.call("fixed_convert", &[x.value], [x_zero, factor.attributes(), result.as_result(range)])
}

pub(super) fn dequantize(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let [scale, zero] = c.parameters(x.encoding)?;
    c.op("dequantize_linear", &[x.value, scale, zero])
}
