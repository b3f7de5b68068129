//! Activations, and other functions of one operand.
//!
//! A costly function of a byte is computed here for all 256 of them, and the graph gets the table.

use std::ops::RangeInclusive;

use tuck_ir::{DType, Op, Scalar, Tensor, Type, Value};
use tuck_ops::Checked;

use super::arithmetic::product_factor;
use super::encoding::{Encoding, Quantized};
use super::factor::{Attributes, FactorExt, FixedFactor};
use crate::conversion::OpConversion;
use crate::errors::{malformed, unsupported};

const BYTES: &[DType] = &[DType::I8, DType::U8];
const SIGNED: &[DType] = &[DType::I8, DType::I16];

/// `RELU6`. TensorFlow Lite Micro takes its result to have its input's encoding.
pub(super) fn relu6(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    c.hold_within(x.value, x.encoding, &(0.0..=6.0))
}

/// `LEAKY_RELU`, which is a PReLU whose slope is one step of the size `alpha`.
pub(super) fn leaky_relu(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let result = c.output_encoding()?;
    let sloped = FixedFactor::of(x.encoding.scale * f64::from(c.float("alpha")?) / result.scale)?;
    let plain = FixedFactor::of(x.encoding.scale / result.scale)?;
    let slope = c.scalar(DType::I8, Scalar::Int(1))?;
    let attributes =
        [rescaling(&x, plain, result), sloped.named("slope_multiplier", "slope_shift")];
    c.call("fixed_prelu", &[x.value, slope], attributes)
}

pub(super) fn prelu(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let slope = c.quantized_input(1)?;
    let result = c.output_encoding()?;
    let sloped = product_factor(x.encoding, slope.encoding, result)?;
    let plain = FixedFactor::of(x.encoding.scale / result.scale)?;
    let attributes = [
        rescaling(&x, plain, result),
        sloped.named("slope_multiplier", "slope_shift"),
        vec![("slope_zero", slope.encoding.zero.into())],
    ];
    c.call("fixed_prelu", &[x.value, slope.value], attributes)
}

pub(super) fn abs(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let result = c.output_encoding()?;
    let factor = FixedFactor::of(x.encoding.scale / result.scale)?;
    c.call("fixed_abs", &[x.value], [rescaling(&x, factor, result)])
}

pub(super) fn rsqrt(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let result = c.output_encoding()?;
    let factor = FixedFactor::of(1.0 / (x.encoding.scale.sqrt() * result.scale))?;
    let op = Op::named("fixed_rsqrt", rescaling(&x, factor, result));
    if x.ty.dtype.is_byte() { tabulated(c, &x, &op) } else { c.builder.add(&op, &[x.value]) }
}

/// The attributes of an op that takes `x` to a result by a factor.
fn rescaling(x: &Quantized, factor: FixedFactor, result: Encoding) -> Attributes {
    let mut attributes = factor.attributes();
    attributes.push(("x_zero", x.encoding.zero.into()));
    attributes.push(("zero", result.zero.into()));
    attributes
}

pub(super) fn logistic(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    match x.encoding.of_types(SIGNED)?.dtype {
        DType::I8 => tabulated(c, &x, &Op::named("fixed_sigmoid_i8", to_q4(x.encoding)?)),
        _ => c.call("fixed_sigmoid_i16", &[x.value], [to_curve_scale(x.encoding, -12..=-12)?]),
    }
}

pub(super) fn tanh(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    match x.encoding.of_types(SIGNED)?.dtype {
        DType::I8 => tabulated(c, &x, &Op::named("fixed_tanh_i8", to_q4(x.encoding)?)),
        _ => c.call("fixed_tanh_i16", &[x.value], [to_curve_scale(x.encoding, -12..=-11)?]),
    }
}

/// The attributes that take an i8 to a number with 4 integer bits.
fn to_q4(x: Encoding) -> Checked<Attributes> {
    // An i32 with a sign and 4 integer bits has 27 bits of fraction.
    let factor = FixedFactor::of(libm::ldexp(x.scale, 27))?;
    let mut attributes = factor.attributes();
    attributes.push(("x_zero", x.zero.into()));
    attributes.push(("radius", factor.radius(4).into()));
    Ok(attributes)
}

/// The attributes that take an i16 to steps of 1/12,288. A scale that is near one of these `powers`
/// of two counts as that.
fn to_curve_scale(x: Encoding, powers: RangeInclusive<i32>) -> Checked<Attributes> {
    if x.zero != 0 {
        return Err(malformed("its input is of i16, whose zero point must be 0"));
    }
    if let Some(power) = power_of_two(x.scale).filter(|power| powers.contains(power)) {
        return Ok(curve_scale_of_power(power));
    }
    // The multiplier is doubled until it fills 15 bits, and the op shifts as many bits out again.
    let mut multiplier = x.scale * 12_288.0;
    let mut bits = 0;
    while multiplier <= 32_767.0 / 2.0 && bits <= 30 {
        multiplier *= 2.0;
        bits += 1;
    }
    Ok(vec![("multiplier", (multiplier as i32).into()), ("bits", bits.into())])
}

/// The same, for a scale that is this power of two, from -43 to 0.
pub(super) fn curve_scale_of_power(power: i32) -> Attributes {
    // 12,288 is 3 * 2^12, so the factor is 3 times a power of two.
    let left = power + 12;
    vec![("multiplier", (3 << left.max(0)).into()), ("bits", (-left).max(0).into())]
}

/// The power of two that a scale is, or is very near.
pub(super) fn power_of_two(scale: f64) -> Option<i32> {
    let power = libm::log2(scale);
    ((power - power.round()).abs() < 1e-3).then_some(power.round() as i32)
}

pub(super) fn hard_swish(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let result = c.output_encoding()?;
    let fine_scale = x.encoding.of_types(BYTES)?.scale / 128.0;
    let factor = FixedFactor::of(fine_scale / result.scale)?;
    if factor.shift > 0 {
        return Err(unsupported("a hard swish whose input has 128 times its output's scale"));
    }
    let gate = FixedFactor::of(fine_scale / (3.0 / 32_768.0))?;
    let attributes = [rescaling(&x, factor, result), gate.named("gate_multiplier", "gate_shift")];
    tabulated(c, &x, &Op::named("fixed_hard_swish", attributes.concat()))
}

/// `ELU`, whose table TensorFlow Lite Micro fills in `f32`.
pub(super) fn elu(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let result = c.output_encoding()?;
    let entry = |integer: i64| {
        let number = x.encoding.scale as f32 * (integer - x.encoding.zero) as f32;
        let y = if number < 0.0 { libm::exp(number.into()) as f32 - 1.0 } else { number };
        // It multiplies by the reciprocal, where a quantization would divide.
        Encoding { scale: 1.0, ..result }.nearest(y * (result.scale as f32).recip())
    };
    let table = x.encoding.of_types(BYTES)?.integers().map(entry).collect();
    look_up(c, &x, table)
}

/// `L2_NORMALIZATION`, whose result is always in steps of 1/128.
pub(super) fn l2_normalization(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let zero = x.encoding.of_types(&[DType::I8])?.zero;
    c.op_with("fixed_l2_normalize", x.value, "x_zero", zero)
}

/// An elementwise op of bytes, as a table.
fn tabulated(c: &mut OpConversion, x: &Quantized, op: &Op) -> Checked<Value> {
    let table = table_of(c, op, x.ty.dtype, x.encoding.integers().collect())?;
    look_up(c, x, table)
}

/// What an elementwise op gives for each of some integers of `dtype`.
pub(super) fn table_of(
    c: &mut OpConversion,
    op: &Op,
    dtype: DType,
    keys: Vec<i64>,
) -> Checked<Vec<i64>> {
    let ty = Type::new(dtype, [keys.len()]);
    c.statics.spend(c.builder.oracle().shape(op, std::slice::from_ref(&ty))?.flops)?;
    let keys = Tensor::from_fn(ty, |position| Scalar::Int(keys[position].into()));
    let entries = tuck_eval::apply(c.builder.oracle(), op, &[keys])?;
    Ok(entries.iter().map(|entry| entry.as_int() as i64).collect())
}

/// The entry for each byte, in a table that has one for every byte of its type.
fn look_up(c: &mut OpConversion, x: &Quantized, table: Vec<i64>) -> Checked<Value> {
    let first = *x.encoding.integers().start();
    c.call("lookup", &[x.value], [vec![("table", table.into()), ("first", first.into())]])
}
