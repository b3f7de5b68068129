//! Pointers to elements whose type is known only at run time.

use half::{bf16, f16};
use tuck_ir::{DType, Scalar};

/// The address of an element, which need not be aligned. Only reading or writing through it is
/// unsafe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Pointer {
    pub(crate) address: *mut u8,
    pub(crate) dtype: DType,
}

// SAFETY: a pointer is only a number until it is used, and each use is unsafe.
unsafe impl Send for Pointer {}
// SAFETY: as above.
unsafe impl Sync for Pointer {}

impl Pointer {
    /// The address of a word whose first bytes hold an element. It must only be read.
    pub(crate) fn to_word(word: &u64, dtype: DType) -> Self {
        Self { address: std::ptr::from_ref(word).cast_mut().cast(), dtype }
    }

    /// The word whose first bytes hold `value`.
    pub(crate) fn word(value: Scalar, dtype: DType) -> u64 {
        let mut word = 0u64;
        // SAFETY: a word has room for an element of any type.
        unsafe { Self { address: (&raw mut word).cast(), dtype }.set(value) };
        word
    }

    /// The pointer to a later element, or an earlier one. It wraps, so it may point into the
    /// padding of an image as long as it is not used there.
    #[inline(always)]
    pub(crate) fn offset(self, elements: isize) -> Self {
        let bytes = elements.wrapping_mul(self.dtype.bytes() as isize);
        Self { address: self.address.wrapping_offset(bytes), ..self }
    }

    #[inline(always)]
    pub(crate) unsafe fn read<T>(self) -> T {
        self.address.cast::<T>().read_unaligned()
    }

    #[inline(always)]
    pub(crate) unsafe fn write<T>(self, value: T) {
        self.address.cast::<T>().write_unaligned(value);
    }

    /// Reads an element of any type.
    #[inline]
    pub(crate) unsafe fn get(self) -> Scalar {
        match self.dtype {
            DType::F16 => Scalar::Float(self.read::<f16>().to_f64()),
            DType::BF16 => Scalar::Float(self.read::<bf16>().to_f64()),
            DType::F32 => Scalar::Float(self.read::<f32>().into()),
            DType::F64 => Scalar::Float(self.read()),
            DType::Bool => Scalar::Bool(self.read::<u8>() != 0),
            DType::I8 => Scalar::Int(self.read::<i8>().into()),
            DType::I16 => Scalar::Int(self.read::<i16>().into()),
            DType::I32 => Scalar::Int(self.read::<i32>().into()),
            DType::I64 => Scalar::Int(self.read::<i64>().into()),
            DType::U8 => Scalar::Int(self.read::<u8>().into()),
            DType::U16 => Scalar::Int(self.read::<u16>().into()),
            DType::U32 => Scalar::Int(self.read::<u32>().into()),
            DType::U64 => Scalar::Int(self.read::<u64>().into()),
        }
    }

    /// Writes `value` as `cast` would convert it.
    #[inline]
    pub(crate) unsafe fn set(self, value: Scalar) {
        match self.dtype {
            DType::F16 => self.write(f16::from_f64(value.as_f64())),
            DType::BF16 => self.write(bf16::from_f32(value.as_f64() as f32)),
            DType::F32 => self.write(value.as_f64() as f32),
            DType::F64 => self.write(value.as_f64()),
            DType::Bool => self.write(u8::from(value.as_f64() != 0.0)),
            integer => {
                // An integer wraps, so its low bits will do. A float saturates.
                let bits = match value {
                    Scalar::Int(bits) => bits,
                    _ => value.cast(integer).as_int(),
                };
                match integer.bytes() {
                    1 => self.write(bits as u8),
                    2 => self.write(bits as u16),
                    4 => self.write(bits as u32),
                    _ => self.write(bits as u64),
                }
            }
        }
    }
}
