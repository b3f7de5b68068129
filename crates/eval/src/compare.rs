//! How far a result is from what was expected.

use tuck_ir::{DType, Scalar, Tensor};

/// An element that is not what was expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Difference {
    /// Its row-major position.
    pub position: usize,
    /// What it should be.
    pub expected: Scalar,
    /// What it is.
    pub actual: Scalar,
}

/// The outcome of [`compare`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Comparison {
    /// The largest error, divided by the expected tensor's largest finite magnitude if it has one.
    pub worst: f64,
    /// The first element whose error is beyond the tolerance.
    pub first_wrong: Option<Difference>,
}

/// Compares two tensors of one type.
///
/// Integers, bools, NaN and infinities must agree exactly. Other floats may differ by `tolerance`
/// times the largest finite magnitude in `expected`, since an element near 0 may be what is left of
/// large terms.
///
/// # Panics
///
/// If the types differ.
pub fn compare(expected: &Tensor, actual: &Tensor, tolerance: f64) -> Comparison {
    assert_eq!(expected.ty(), actual.ty(), "only tensors of one type can be compared");
    let largest =
        expected.iter().map(|x| x.as_f64().abs()).filter(|x| x.is_finite()).fold(0.0, f64::max);
    let scale = if largest > 0.0 { largest } else { 1.0 };
    let is_exact = !expected.ty().dtype.is_float();
    let mut comparison = Comparison { worst: 0.0, first_wrong: None };
    for (position, (expected, actual)) in expected.iter().zip(actual.iter()).enumerate() {
        if expected == actual {
            continue;
        }
        let error = (expected.as_f64() - actual.as_f64()).abs() / scale;
        let error = if error.is_nan() { f64::INFINITY } else { error };
        comparison.worst = comparison.worst.max(error);
        if is_exact || error > tolerance {
            comparison.first_wrong.get_or_insert(Difference { position, expected, actual });
        }
    }
    comparison
}

/// What a whole program's result of this type may differ by, as [`compare`] measures it.
pub fn tolerance(dtype: DType) -> f64 {
    match dtype {
        DType::F16 => 2e-2,
        DType::BF16 => 1e-1,
        DType::F32 => 1e-3,
        DType::F64 => 1e-7,
        _ => 0.0,
    }
}
