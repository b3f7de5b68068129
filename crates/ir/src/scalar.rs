//! Single elements, and how they convert between element types.

use std::fmt;
use std::hash::{Hash, Hasher};

use half::{bf16, f16};

use crate::DType;

/// One element, wide enough for any type. Floats are equal when their bits are, or both are NaN.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub enum Scalar {
    Float(f64),
    Int(i128),
    Bool(bool),
}

impl Scalar {
    /// The nearest f64.
    #[inline]
    pub fn as_f64(self) -> f64 {
        match self {
            Self::Float(x) => x,
            Self::Int(x) => x as f64,
            Self::Bool(x) => f64::from(u8::from(x)),
        }
    }

    /// The value as an integer, rounded towards zero. NaN is 0.
    #[inline]
    pub fn as_int(self) -> i128 {
        match self {
            Self::Float(x) => x as i128,
            Self::Int(x) => x,
            Self::Bool(x) => x.into(),
        }
    }

    /// The value as `cast` gives it: a float rounds or saturates, and an integer wraps.
    pub fn cast(self, dtype: DType) -> Self {
        match (dtype, dtype.integer_range()) {
            (DType::Bool, _) => Self::Bool(self.as_f64() != 0.0),
            (_, Some((least, greatest))) => Self::Int(self.within(least, greatest)),
            (DType::F16, _) => Self::Float(f16::from_f64(self.as_f64()).to_f64()),
            (DType::BF16, _) => Self::Float(bf16::from_f32(self.as_f64() as f32).to_f64()),
            (DType::F32, _) => Self::Float(f64::from(self.as_f64() as f32)),
            _ => Self::Float(self.as_f64()),
        }
    }

    /// The value in the range of an integer type.
    fn within(self, least: i128, greatest: i128) -> i128 {
        if let Self::Float(_) = self {
            return self.as_int().clamp(least, greatest);
        }
        // A type has a power of two of values, so masking the distance from the least wraps it.
        let mask = greatest - least;
        least + (self.as_int().wrapping_sub(least) & mask)
    }

    /// The value as a literal of `dtype`, unless that would change more than its rounding.
    pub fn literal_of(self, dtype: DType) -> Option<Self> {
        let cast = self.cast(dtype);
        // Integers would miss a lost fraction, and floats a change in a large number's low bits.
        let is_exact = cast.as_int() == self.as_int() && cast.as_f64() == self.as_f64();
        (dtype.is_float() || is_exact).then_some(cast)
    }

    /// What is compared and hashed: the variant's number and the bits. All NaNs are the same.
    fn key(self) -> (u8, i128) {
        match self {
            Self::Float(x) if x.is_nan() => (0, f64::NAN.to_bits().into()),
            Self::Float(x) => (0, x.to_bits().into()),
            Self::Int(x) => (1, x),
            Self::Bool(x) => (2, x.into()),
        }
    }
}

impl PartialEq for Scalar {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Scalar {}

impl Hash for Scalar {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.key().hash(state);
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Float(x) if x.is_nan() => f.write_str("nan"),
            Self::Float(x) => write!(f, "{x:?}"),
            Self::Int(x) => write!(f, "{x}"),
            Self::Bool(x) => write!(f, "{x}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_and_floats_saturate() {
        assert_eq!(Scalar::Int(200).cast(DType::I8), Scalar::Int(-56));
        assert_eq!(Scalar::Int(-1).cast(DType::U64), Scalar::Int(u64::MAX.into()));
        assert_eq!(Scalar::Float(200.7).cast(DType::I8), Scalar::Int(127));
        assert_eq!(Scalar::Float(f64::NAN).cast(DType::I32), Scalar::Int(0));
    }

    #[test]
    fn a_literal_must_fit_its_integer_type() {
        assert_eq!(Scalar::Float(2.0).literal_of(DType::U8), Some(Scalar::Int(2)));
        assert_eq!(Scalar::Float(0.5).literal_of(DType::I32), None);
        assert_eq!(Scalar::Int(256).literal_of(DType::U8), None);
    }
}
