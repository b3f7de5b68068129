//! Softmaxes, which take their exponentials from tables that are made here.

use tuck_ir::{DType, Op, Value};
use tuck_ops::Checked;

use super::activations::table_of;
use super::encoding::Encoding;
use super::factor::{FactorExt, FixedFactor};
use crate::conversion::OpConversion;
use crate::errors::unsupported;

/// The integer bits of the exponent that a byte is taken to.
const EXPONENT_BITS: i32 = 5;
/// An exponential below this adds nothing to a total, and gives the least result.
const LEAST_EXPONENTIAL: i64 = 1 << 11;

pub(super) fn softmax(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let beta = f64::from(c.float("beta")?);
    if beta < 0.0 {
        return Err(unsupported("a quantized softmax with a negative `beta`"));
    }
    if x.ty.dtype == DType::I16 {
        let factor = FixedFactor::of(x.encoding.scale * beta / (10.0 / 65_535.0))?;
        let exp = |x: f32| libm::exp(x.into()) as f32;
        let tables = vec![
            ("exponentials", chords(exp, -10.0, 0.0).into()),
            ("reciprocals", chords(|x| 1.0 / (1.0 + x), 0.0, 1.0).into()),
        ];
        return c.call("fixed_softmax_i16", &[x.value], [factor.attributes(), tables]);
    }
    let factor = to_exponent(x.encoding, beta)?;
    let attributes = vec![
        ("exponentials", exponentials(c, factor)?.into()),
        ("to", c.output_encoding()?.dtype.into()),
    ];
    c.call("fixed_softmax", &[x.value], [attributes])
}

pub(super) fn log_softmax(c: &mut OpConversion) -> Checked<Value> {
    let x = c.quantized_input(0)?;
    let factor = to_exponent(x.encoding.of_types(&[DType::I8])?, 1.0)?;
    let attributes = vec![
        ("exponentials", exponentials(c, factor)?.into()),
        ("radius", factor.radius(EXPONENT_BITS).into()),
    ];
    c.call("fixed_log_softmax", &[x.value], [factor.attributes(), attributes])
}

/// The factor that takes a difference of bytes to an exponent.
fn to_exponent(x: Encoding, beta: f64) -> Checked<FixedFactor> {
    FixedFactor::of(libm::ldexp(beta * x.scale, 31 - EXPONENT_BITS).min(i32::MAX.into()))
}

/// The exponential of each difference from the greatest byte, until they no longer matter.
fn exponentials(c: &mut OpConversion, factor: FixedFactor) -> Checked<Vec<i64>> {
    let farthest = factor.radius(EXPONENT_BITS).min(255) as i64;
    let differences = (0..=farthest).map(|steps| -steps).collect();
    let rescale = Op::named("rescale_by", factor.attributes());
    let exponents = table_of(c, &rescale, DType::I32, differences)?;

    let exp = Op::named("fixed_exp", [("integer_bits", EXPONENT_BITS.into())]);
    let mut table = table_of(c, &exp, DType::I32, exponents)?;
    let needed = table.iter().rposition(|&entry| entry >= LEAST_EXPONENTIAL);
    table.truncate(needed.map_or(0, |last| last + 1));
    table.push(0);
    Ok(table)
}

/// The ends of 512 chords of a function from `start` to `end`, in steps of 1/32,768.
///
/// Each entry is moved by half the next chord's error at its middle, which spreads that error. All
/// this is in `f32`, in TensorFlow Lite Micro's order.
fn chords(function: fn(f32) -> f32, start: f32, end: f32) -> Vec<i64> {
    const CHORDS: u16 = 512;

    let step = (end - start) / f32::from(CHORDS);
    let steps_at = |x: f32| function(x) * 32_768.0;
    let entry = |index: u16| {
        let x = start + f32::from(index) * step;
        let here = steps_at(x).round();
        let next = steps_at(start + f32::from(index + 1) * step);
        let error = ((here + next) / 2.0).round() - steps_at(x + step / 2.0).round();
        here - (error / 2.0).round()
    };
    let entries = (0..CHORDS).map(entry).chain([steps_at(end).round()]);
    entries.map(|entry| i64::from(entry as i16)).collect()
}
