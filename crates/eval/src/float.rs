//! The precision and the range of each float type.

use tuck_ir::DType;

/// The gap between 1 and the next number of a float type. It is 0 for any other type.
pub(crate) fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1.0 / 1024.0,
        DType::BF16 => 1.0 / 128.0,
        DType::F32 => f32::EPSILON.into(),
        DType::F64 => f64::EPSILON,
        _ => 0.0,
    }
}

/// The largest finite magnitude of a float type.
pub(crate) fn largest(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 65504.0,
        DType::BF16 => f32::from_bits(0x7f7f_0000).into(),
        DType::F32 => f32::MAX.into(),
        _ => f64::MAX,
    }
}

/// The least magnitude that has all the digits of a float type.
pub(crate) fn least_normal(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 1.0 / 16384.0,
        DType::BF16 | DType::F32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    }
}
