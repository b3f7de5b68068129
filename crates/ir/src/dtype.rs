//! Element types.

use std::fmt;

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
    /// It comes last, since the C header numbers the types in this order.
    BF16,
}

impl DType {
    /// Every element type.
    pub const ALL: [Self; 13] = {
        use DType::*;
        [F16, F32, F64, Bool, I8, I16, I32, I64, U8, U16, U32, U64, BF16]
    };

    /// The name that programs use.
    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::BF16 => "bf16",
            Self::F32 => "f32",
            Self::F64 => "f64",
            Self::Bool => "bool",
            Self::I8 => "i8",
            Self::I16 => "i16",
            Self::I32 => "i32",
            Self::I64 => "i64",
            Self::U8 => "u8",
            Self::U16 => "u16",
            Self::U32 => "u32",
            Self::U64 => "u64",
        }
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
            Self::F16 | Self::BF16 | Self::I16 | Self::U16 => 2,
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

    /// Whether this is f16 or bf16. Both are computed as f32.
    #[inline]
    pub fn is_half(self) -> bool {
        matches!(self, Self::F16 | Self::BF16)
    }

    /// Whether this is f16, bf16, f32 or f64.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::BF16 | Self::F32 | Self::F64)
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
            Self::F16 | Self::BF16 | Self::F32 | Self::F64 => None,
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
