//! Element types, and single elements.

use std::fmt;
use std::hash::{Hash, Hasher};

use half::f16;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[allow(missing_docs)]
pub enum DType {
    F16,
    F32,
    F64,
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
}

impl DType {
    /// Every element type.
    pub const ALL: [Self; 12] = {
        use DType::*;
        [F16, F32, F64, Bool, I8, I16, I32, I64, U8, U16, U32, U64]
    };

    /// The name that programs use.
    pub fn name(self) -> &'static str {
        ["f16", "f32", "f64", "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64"]
            [self as usize]
    }

    /// The type that has this name.
    pub fn named(name: &str) -> Option<Self> {
        // The parser asks this of every name, and most are told apart by their first letter.
        if !matches!(name.as_bytes(), [b'f' | b'b' | b'i' | b'u', ..]) {
            return None;
        }
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// The bytes in one element.
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::F16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// The 32-bit type for a 64-bit integer, and any other as it is.
    pub fn narrowed(self) -> Self {
        match self {
            Self::I64 => Self::I32,
            Self::U64 => Self::U32,
            other => other,
        }
    }

    /// Whether this is f16, f32 or f64.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    /// Whether this is a signed or an unsigned integer.
    pub fn is_integer(self) -> bool {
        !self.is_float() && self != Self::Bool
    }

    /// Whether it is an integer of 8 bits.
    pub fn is_byte(self) -> bool {
        matches!(self, Self::I8 | Self::U8)
    }

    /// The least and the greatest value of an integer type, or of `bool`.
    pub fn integer_range(self) -> Option<(i128, i128)> {
        let bits = 8 * self.bytes();
        match self {
            Self::F16 | Self::F32 | Self::F64 => None,
            Self::Bool => Some((0, 1)),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Some((-(1 << (bits - 1)), (1 << (bits - 1)) - 1))
            }
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => Some((0, (1 << bits) - 1)),
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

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
            (_, Some((least, greatest))) => Self::Int(match self {
                Self::Float(_) => self.as_int().clamp(least, greatest),
                _ => (self.as_int().wrapping_sub(least) & (greatest - least)) + least,
            }),
            (DType::F16, _) => Self::Float(f16::from_f64(self.as_f64()).to_f64()),
            (DType::F32, _) => Self::Float(f64::from(self.as_f64() as f32)),
            _ => Self::Float(self.as_f64()),
        }
    }

    /// The value as a literal of `dtype`, unless that would change more than its rounding.
    pub fn literal_of(self, dtype: DType) -> Option<Self> {
        let cast = self.cast(dtype);
        (dtype.is_float() || (cast.as_int() == self.as_int() && cast.as_f64() == self.as_f64()))
            .then_some(cast)
    }

    fn key(self) -> (u8, i128) {
        match self {
            Self::Float(x) => (0, if x.is_nan() { f64::NAN } else { x }.to_bits().into()),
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
