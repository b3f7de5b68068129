//! Where a tensor's elements lie in memory.

use half::f16;
use tuck_ir::{DType, Region, Scalar, View};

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
    /// The address of a word whose first bytes hold an element.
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

    #[inline(always)]
    pub(crate) fn offset(self, elements: isize) -> Self {
        Self {
            address: self
                .address
                .wrapping_offset(elements.wrapping_mul(self.dtype.bytes() as isize)),
            ..self
        }
    }

    #[inline(always)]
    pub(crate) unsafe fn read<T>(self) -> T {
        self.address.cast::<T>().read_unaligned()
    }

    #[inline(always)]
    pub(crate) unsafe fn write<T>(self, value: T) {
        self.address.cast::<T>().write_unaligned(value);
    }

    #[inline]
    pub(crate) unsafe fn get(self) -> Scalar {
        match self.dtype {
            DType::F16 => Scalar::Float(self.read::<f16>().to_f64()),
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
        match (self.dtype, value) {
            (DType::F16, _) => self.write(f16::from_f64(value.as_f64())),
            (DType::F32, _) => self.write(value.as_f64() as f32),
            (DType::F64, _) => self.write(value.as_f64()),
            (DType::Bool, _) => self.write(u8::from(value.as_f64() != 0.0)),
            (dtype, _) => {
                let bits =
                    if let Scalar::Int(bits) = value { bits } else { value.cast(dtype).as_int() };
                match dtype.bytes() {
                    1 => self.write(bits as u8),
                    2 => self.write(bits as u16),
                    4 => self.write(bits as u32),
                    _ => self.write(bits as u64),
                }
            }
        }
    }
}

/// A strided view of raw memory. It borrows nothing, and its elements need not be aligned.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Place {
    buffer: Pointer,
    pub(crate) view: View,
}

impl Place {
    /// The elements that `view` picks from a buffer that starts at `buffer`.
    pub fn new(buffer: *mut u8, dtype: DType, view: View) -> Self {
        Self { buffer: Pointer { address: buffer, dtype }, view }
    }

    /// A box of the elements.
    pub fn region(&self, region: &Region) -> Self {
        self.with(self.view.region(region))
    }

    /// The element at a row-major position.
    ///
    /// # Safety
    /// The position must be in range, and the elements readable.
    pub unsafe fn get(&self, position: usize) -> Scalar {
        self.at(position).get()
    }

    /// Writes the element at a row-major position, converted as by `cast`.
    ///
    /// # Safety
    /// The position must be in range, and the elements writable.
    pub unsafe fn set(&self, position: usize, value: Scalar) {
        self.at(position).set(value);
    }

    fn at(&self, position: usize) -> Pointer {
        self.origin().offset(offset_of(self.view.axes(), position))
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self.buffer.dtype
    }

    /// Where the elements lie in their buffer.
    pub fn view(&self) -> &View {
        &self.view
    }

    /// The address of the element at index zero.
    pub fn address(&self) -> *mut u8 {
        self.origin().address
    }

    /// The element at index zero.
    pub(crate) fn origin(&self) -> Pointer {
        self.buffer.offset(self.view.offset())
    }

    /// Another view of the same buffer.
    pub(crate) fn with(&self, view: View) -> Self {
        Self { buffer: self.buffer, view }
    }
}

/// An extent, and a stride in elements.
pub(crate) type Axis = (usize, isize);

/// How far a row-major position lies from position zero.
#[inline]
pub(crate) fn offset_of(axes: &[Axis], mut position: usize) -> isize {
    let Some((outermost, inner)) = axes.split_first() else { return 0 };
    let mut offset = 0;
    for &(extent, stride) in inner.iter().rev() {
        offset += (position % extent) as isize * stride;
        position /= extent;
    }
    offset + position as isize * outermost.1
}
