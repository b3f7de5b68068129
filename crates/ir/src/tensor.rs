//! Tensors whose values are known.

use std::fmt;
use std::sync::Arc;

use half::{bf16, f16};

use crate::{DType, Scalar, Type, listed};

/// A dense, row-major tensor that owns its little-endian bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tensor {
    ty: Type,
    bytes: Arc<Vec<u8>>,
}

impl Tensor {
    /// A tensor of these bytes, if there are as many as `ty` takes.
    pub fn from_bytes(ty: Type, bytes: Vec<u8>) -> Option<Self> {
        // The size is checked first, since measuring a type that is too large would overflow.
        if ty.check_size().is_err() || bytes.len() != ty.bytes() {
            return None;
        }
        Some(Self { ty, bytes: bytes.into() })
    }

    /// A tensor whose element at each row-major position is `element` of it, cast to the type.
    pub fn from_fn(ty: Type, mut element: impl FnMut(usize) -> Scalar) -> Self {
        let mut bytes = Vec::with_capacity(ty.bytes());
        for position in 0..ty.elements() {
            let value = element(position);
            match ty.dtype {
                DType::F16 => bytes.extend(f16::from_f64(value.as_f64()).to_le_bytes()),
                DType::BF16 => bytes.extend(bf16::from_f32(value.as_f64() as f32).to_le_bytes()),
                DType::F32 => bytes.extend((value.as_f64() as f32).to_le_bytes()),
                DType::F64 => bytes.extend(value.as_f64().to_le_bytes()),
                dtype => bytes.extend(&value.cast(dtype).as_int().to_le_bytes()[..dtype.bytes()]),
            }
        }
        Self { ty, bytes: bytes.into() }
    }

    /// A tensor of rank 0.
    pub fn scalar(dtype: DType, value: Scalar) -> Self {
        Self::from_fn(Type::new(dtype, []), |_| value)
    }

    /// The tensor's type.
    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The elements' bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The element at a row-major position.
    pub fn get(&self, position: usize) -> Scalar {
        let dtype = self.ty.dtype;
        let width = dtype.bytes();
        let mut word = [0; 8];
        word[..width].copy_from_slice(&self.bytes[position * width..][..width]);
        let bits = u64::from_le_bytes(word);
        match dtype {
            DType::F16 => Scalar::Float(f16::from_bits(bits as u16).to_f64()),
            DType::BF16 => Scalar::Float(bf16::from_bits(bits as u16).to_f64()),
            DType::F32 => Scalar::Float(f32::from_bits(bits as u32).into()),
            DType::F64 => Scalar::Float(f64::from_bits(bits)),
            // The cast wraps, which extends the sign of a signed type.
            _ => Scalar::Int(bits.into()).cast(dtype),
        }
    }

    /// The elements in row-major order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Scalar> + '_ {
        (0..self.ty.elements()).map(|position| self.get(position))
    }

    /// The only element, if there is just one.
    pub fn only(&self) -> Option<Scalar> {
        (self.ty.elements() == 1).then(|| self.get(0))
    }

    /// The same values in another element type, or the first that it can't hold.
    pub fn exactly_as(&self, dtype: DType) -> Result<Self, Scalar> {
        if dtype == self.ty().dtype {
            return Ok(self.clone());
        }
        if let Some(misfit) = self.iter().find(|value| value.literal_of(dtype).is_none()) {
            return Err(misfit);
        }
        Ok(Self::from_fn(self.ty.with_dtype(dtype), |position| self.get(position)))
    }

    /// The same elements in another shape, if it holds as many.
    pub fn reshaped(&self, shape: &[usize]) -> Option<Self> {
        let ty = self.ty.with_shape(shape);
        (ty.elements() == self.ty.elements()).then(|| Self { ty, bytes: self.bytes.clone() })
    }
}

impl fmt::Display for Tensor {
    /// Prints a literal: `0.5` for an f32 scalar, and otherwise as in `i64[2] {4, 9}`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let elements = listed(self.iter().map(|element| shortest(element, self.ty.dtype)));
        match (self.ty.rank(), self.ty.dtype) {
            (0, DType::F32) => f.write_str(&elements),
            _ => write!(f, "{} {{{elements}}}", self.ty),
        }
    }
}

/// A short text that reads back as this element.
fn shortest(element: Scalar, dtype: DType) -> String {
    if let Scalar::Float(x) = element
        && dtype != DType::F64
        && x.is_finite()
    {
        // Literals are read as f64 and then rounded, which for a rare f32 gives its neighbour.
        let short = format!("{:?}", x as f32);
        if short.parse().is_ok_and(|read: f64| read as f32 == x as f32) {
            return short;
        }
    }
    element.to_string()
}
