//! The element types of a matmul or a conv. It works in one of three ways:
//!
//! - Plainly, with one type for the operands and the result.
//! - With `zero_points`, reading 8-bit operands and summing in i32.
//! - As `wide`, reading halves or f32 and giving f32, or reading signed integers and giving i64.

use tuck_ir::{DType, Type};

use super::{FIX_ATTRIBUTES, FIX_DTYPES, Misfit, PieceBounds, require, same_dtype};

/// The element type of a product's result, which has this many `channels`. It also puts the two
/// attributes in normal form.
pub(super) fn check(
    zero_points: &mut Vec<i64>,
    wide: &mut bool,
    operands: &[Type],
    channels: usize,
) -> Result<DType, Misfit> {
    if *wide {
        let dtype = wide_result(operands)?;
        require(zero_points.is_empty(), "with `wide`, it has no zero points", FIX_ATTRIBUTES)?;
        // A product of the wide type alone is a plain one.
        *wide = operands.iter().any(|ty| ty.dtype != dtype);
        return Ok(dtype);
    }
    if zero_points.is_empty() {
        same_dtype(operands)?;
        require(operands[0].dtype != DType::Bool, "it works on numbers", FIX_DTYPES)?;
        return Ok(operands[0].dtype);
    }

    check_quantized(zero_points[0], &zero_points[1..], operands, channels)?;
    // Zero points that are the same for every channel become one.
    if zero_points[1..].iter().all(|&zero| zero == zero_points[1]) {
        zero_points.truncate(2);
    }
    Ok(DType::I32)
}

/// The type that a `wide` product of these operands sums in.
fn wide_result(operands: &[Type]) -> Result<DType, Misfit> {
    use DType::{BF16, F16, F32, I8, I16, I32, I64};
    if operands.iter().all(|ty| matches!(ty.dtype, I8 | I16 | I32 | I64)) {
        return Ok(I64);
    }
    let are_floats = operands.iter().all(|ty| matches!(ty.dtype, F16 | BF16 | F32));
    require(
        are_floats,
        "with `wide`, it works on f16, bf16 and f32, or on signed integers",
        FIX_DTYPES,
    )?;
    Ok(F32)
}

/// Checks the operands of an integer product against the zero points of the `first` and `second`.
fn check_quantized(
    first: i64,
    second: &[i64],
    operands: &[Type],
    channels: usize,
) -> Result<(), Misfit> {
    let (factors, bias) = operands.split_at(2);
    let are_bytes = factors.iter().all(|ty| ty.dtype.is_byte());
    require(are_bytes, "with zero points, it works on u8 and i8", FIX_DTYPES)?;
    let is_bias_i32 = bias.iter().all(|ty| ty.dtype == DType::I32);
    require(is_bias_i32, "with zero points, the bias must be i32", FIX_DTYPES)?;

    let is_per_channel = second.len() == channels && channels > 0;
    let why = format_args!("the second operand needs one zero point, or {channels}");
    require(second.len() == 1 || is_per_channel, why, FIX_ATTRIBUTES)?;

    let holds = |ty: &Type, zero: i64| {
        ty.dtype.integer_range().is_some_and(|(low, high)| (low..=high).contains(&zero.into()))
    };
    let are_in_range = holds(&factors[0], first) && second.iter().all(|&it| holds(&factors[1], it));
    require(are_in_range, "a zero point is not a value of its operand's type", FIX_ATTRIBUTES)
}

/// Keeps the zero points of a piece's own channels, which run along `axis` of the result.
pub(super) fn restrict(zero_points: &mut Vec<i64>, axis: usize, piece: &PieceBounds<'_>) {
    let is_per_channel = zero_points.len() > 2;
    if is_per_channel && piece.axis == axis {
        let (first, channels) = zero_points.split_at(1);
        *zero_points = [first, &channels[piece.range.clone()]].concat();
    }
}
