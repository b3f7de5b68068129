//! The `zero_points` of a matmul or a conv, with which it reads 8-bit operands and sums in i32,
//! and its `wide`, with which it reads f16 and gives f32.

use tuck_ir::{DType, Type};

use super::{FIX_ATTRIBUTES, FIX_DTYPES, Misfit, Part, require, same_dtype};

/// The element type of a product's result. Zero points that are the same for all its `channels`
/// become one, and a product of f32 alone is not `wide`.
pub(super) fn check(
    zero_points: &mut Vec<i64>,
    wide: &mut bool,
    operands: &[Type],
    channels: usize,
) -> Result<DType, Misfit> {
    if *wide {
        let are_floats = operands.iter().all(|ty| matches!(ty.dtype, DType::F16 | DType::F32));
        require(are_floats, "with `wide`, it works on f16 and f32", FIX_DTYPES)?;
        require(zero_points.is_empty(), "floats have no zero points", FIX_ATTRIBUTES)?;
        *wide = operands.iter().any(|ty| ty.dtype == DType::F16);
        return Ok(DType::F32);
    }
    let Some((first, second)) = zero_points.split_first() else {
        same_dtype(operands)?;
        require(operands[0].dtype != DType::Bool, "it works on numbers", FIX_DTYPES)?;
        return Ok(operands[0].dtype);
    };
    let (factors, bias) = operands.split_at(2);
    require(
        factors.iter().all(|ty| ty.dtype.is_byte()),
        "with zero points, it works on u8 and i8",
        FIX_DTYPES,
    )?;
    require(
        bias.iter().all(|ty| ty.dtype == DType::I32),
        "with zero points, the bias must be i32",
        FIX_DTYPES,
    )?;
    require(
        second.len() == 1 || second.len() == channels && channels > 0,
        format_args!("the second operand needs one zero point, or {channels}"),
        FIX_ATTRIBUTES,
    )?;
    let holds = |ty: &Type, zero: i64| {
        ty.dtype.integer_range().is_some_and(|(low, high)| (low..=high).contains(&zero.into()))
    };
    require(
        holds(&factors[0], *first) && second.iter().all(|&zero| holds(&factors[1], zero)),
        "a zero point is not a value of its operand's type",
        FIX_ATTRIBUTES,
    )?;
    if second.iter().all(|zero| *zero == second[0]) {
        zero_points.truncate(2);
    }
    Ok(DType::I32)
}

/// Keeps the zero points of a part's own channels, which run along `axis` of the result.
pub(super) fn restrict(zero_points: &mut Vec<i64>, axis: usize, part: &Part<'_>) {
    if zero_points.len() > 2 && part.axis == axis {
        *zero_points = [&zero_points[..1], &zero_points[1..][part.range.clone()]].concat();
    }
}
