//! The element types of a matmul or a conv. It works in one of four ways:
//!
//! - Plainly, with one type for the operands and the result.
//! - With `zero_points`, reading 8-bit operands and summing in i32.
//! - As `wide`, reading halves or f32 and giving f32, or reading signed integers and giving i64.
//! - With `zero_points` and `scales`, which only a conv has. It reads floats and an 8-bit weight,
//!   and gives f32.

use tuck_ir::{DType, Type};

use super::conv::SCALES;
use super::{FIX_ATTRIBUTES, FIX_DTYPES, Misfit, PieceBounds, require, same_dtype};
use crate::half::is_summed_in_f32;

/// The element type of a product's result, which has this many `channels`. It also puts the two
/// attributes in normal form.
pub(super) fn check(
    zero_points: &mut Vec<i64>,
    wide: &mut bool,
    operands: &[Type],
    channels: usize,
) -> Result<DType, Misfit> {
    let has_scales = operands.len() > SCALES;
    require(
        !has_scales || !zero_points.is_empty(),
        "with `scales`, it needs zero points",
        FIX_ATTRIBUTES,
    )?;
    if *wide {
        require(zero_points.is_empty(), "with `wide`, it has no zero points", FIX_ATTRIBUTES)?;
        let dtype = wide_result(operands)?;
        // A product of the wide type alone is a plain one.
        *wide = operands.iter().any(|ty| ty.dtype != dtype);
        return Ok(dtype);
    }
    if zero_points.is_empty() {
        same_dtype(operands)?;
        require(operands[0].dtype != DType::Bool, "it works on numbers", FIX_DTYPES)?;
        return Ok(operands[0].dtype);
    }

    if has_scales {
        check_floats_by_codes(zero_points[0], operands)?;
    } else {
        check_quantized(zero_points[0], operands)?;
    }
    check_second(&zero_points[1..], &operands[1], channels)?;
    // Zero points that are the same for every channel become one.
    if zero_points[1..].iter().all(|&zero| zero == zero_points[1]) {
        zero_points.truncate(2);
    }
    Ok(if has_scales { DType::F32 } else { DType::I32 })
}

/// The type that a `wide` product of these operands sums in.
fn wide_result(operands: &[Type]) -> Result<DType, Misfit> {
    use DType::{F32, I8, I16, I32, I64};
    if operands.iter().all(|ty| matches!(ty.dtype, I8 | I16 | I32 | I64)) {
        return Ok(I64);
    }
    let are_floats = operands.iter().all(is_summed_in_f32);
    require(
        are_floats,
        "with `wide`, it works on f16, bf16 and f32, or on signed integers",
        FIX_DTYPES,
    )?;
    Ok(F32)
}

/// Checks the types of an integer product, and the zero point of its `first` operand.
fn check_quantized(first: i64, operands: &[Type]) -> Result<(), Misfit> {
    let (factors, bias) = operands.split_at(2);
    let are_bytes = factors.iter().all(|ty| ty.dtype.is_byte());
    require(are_bytes, "with zero points, it works on u8 and i8", FIX_DTYPES)?;
    let is_bias_i32 = bias.iter().all(|ty| ty.dtype == DType::I32);
    require(is_bias_i32, "with zero points, the bias must be i32", FIX_DTYPES)?;
    check_range(&[first], &factors[0])
}

/// The same for a product of floats with a weight of 8 bits.
fn check_floats_by_codes(first: i64, operands: &[Type]) -> Result<(), Misfit> {
    let (factors, vectors) = operands.split_at(2);
    let why = "with `scales`, the weight must be u8 or i8";
    require(factors[1].dtype.is_byte(), why, FIX_DTYPES)?;
    let are_floats = is_summed_in_f32(&factors[0]) && vectors.iter().all(is_summed_in_f32);
    let why = "with `scales`, every operand but the weight must be f16, bf16 or f32";
    require(are_floats, why, FIX_DTYPES)?;
    require(first == 0, "the zero point of floats must be 0", FIX_ATTRIBUTES)
}

/// Checks the zero points of the second operand.
fn check_second(zeros: &[i64], operand: &Type, channels: usize) -> Result<(), Misfit> {
    let is_per_channel = zeros.len() == channels && channels > 0;
    let why = format_args!("the second operand needs one zero point, or {channels}");
    require(zeros.len() == 1 || is_per_channel, why, FIX_ATTRIBUTES)?;
    check_range(zeros, operand)
}

fn check_range(zeros: &[i64], operand: &Type) -> Result<(), Misfit> {
    let range = operand.dtype.integer_range();
    let holds = |&zero: &i64| range.is_some_and(|(low, high)| (low..=high).contains(&zero.into()));
    let why = "a zero point is not a value of its operand's type";
    require(zeros.iter().all(holds), why, FIX_ATTRIBUTES)
}

/// Keeps the zero points of a piece's own channels, which run along `axis` of the result.
pub(super) fn restrict(zero_points: &mut Vec<i64>, axis: usize, piece: &PieceBounds<'_>) {
    let is_per_channel = zero_points.len() > 2;
    if is_per_channel && piece.axis == axis {
        let (first, channels) = zero_points.split_at(1);
        *zero_points = [first, &channels[piece.range.clone()]].concat();
    }
}
