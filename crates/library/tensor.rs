//! Tensors and their types.

use std::fmt;

use tuck_ir::Scalar;

use crate::Error;

/// Declares the public `DType`, with its conversions from and to the inner one.
macro_rules! dtypes {
    ($($name:ident)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum DType {
            $($name,)*
        }

        impl DType {
            fn inner(self) -> tuck_ir::DType {
                match self {
                    $(Self::$name => tuck_ir::DType::$name,)*
                }
            }

            pub(crate) fn of(inner: tuck_ir::DType) -> Self {
                match inner {
                    $(tuck_ir::DType::$name => Self::$name,)*
                }
            }
        }
    };
}

dtypes!(F16 F32 F64 Bool I8 I16 I32 I64 U8 U16 U32 U64 BF16);

impl DType {
    /// The type that programs write in this way, as in `f32`.
    pub fn named(name: &str) -> Option<Self> {
        tuck_ir::DType::named(name).map(Self::of)
    }

    /// How programs write it.
    pub fn name(self) -> &'static str {
        self.inner().name()
    }
}

/// A Rust type that holds one element: `f32`, `f64`, `bool`, or an integer of 8 to 64 bits.
pub trait Element: Copy + Sealed {}

use sealed::Sealed;

mod sealed {
    /// The supertraits let a runner lend the arena's bytes as a slice of elements.
    #[allow(unreachable_pub)]
    pub trait Sealed: bytemuck::CheckedBitPattern + bytemuck::NoUninit {
        const DTYPE: tuck_ir::DType;

        fn into_scalar(self) -> tuck_ir::Scalar;

        /// Converts as the op `cast` does.
        fn from_scalar(scalar: tuck_ir::Scalar) -> Self;
    }
}

/// Implements `Element` for the Rust types that one `$kind` of scalar holds. `$read` takes the
/// number out of such a scalar.
macro_rules! elements {
    ($kind:ident, $read:expr, $($ty:ty = $dtype:ident),*) => {$(
        impl Element for $ty {}

        impl Sealed for $ty {
            const DTYPE: tuck_ir::DType = tuck_ir::DType::$dtype;

            fn into_scalar(self) -> Scalar {
                Scalar::$kind(self.into())
            }

            fn from_scalar(scalar: Scalar) -> Self {
                $read(scalar.cast(Self::DTYPE)) as Self
            }
        }
    )*};
}

elements!(Float, Scalar::as_f64, f32 = F32, f64 = F64);
elements!(
    Int,
    Scalar::as_int,
    i8 = I8,
    i16 = I16,
    i32 = I32,
    i64 = I64,
    u8 = U8,
    u16 = U16,
    u32 = U32,
    u64 = U64
);
elements!(Bool, is_true, bool = Bool);

fn is_true(scalar: Scalar) -> bool {
    scalar == Scalar::Bool(true)
}

/// An element type and a shape. It displays as programs write it, as in `f32[2, 3]`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    inner: tuck_ir::Type,
}

impl Type {
    pub(crate) fn of(inner: &tuck_ir::Type) -> Self {
        Self { inner: inner.clone() }
    }

    /// The type of each element.
    pub fn dtype(&self) -> DType {
        DType::of(self.inner.dtype)
    }

    /// The extent of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.inner.shape
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.inner.elements()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.inner.fmt(f)
    }
}

/// A dense, row-major tensor. Its copies share their elements.
#[derive(Clone, Debug)]
pub struct Tensor {
    pub(crate) inner: tuck_ir::Tensor,
}

impl Tensor {
    /// A tensor of these elements, if they fill the shape.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self, Error> {
        let ty = checked_type(T::DTYPE, shape)?;
        let wanted = ty.elements();
        let given = elements.len();
        if given != wanted {
            return Err(Error::new(format!("{ty} has {wanted} elements, but was given {given}")));
        }
        let inner = tuck_ir::Tensor::from_fn(ty, |position| elements[position].into_scalar());
        Ok(Self { inner })
    }

    /// A tensor of these little-endian bytes, if they fill the shape. This is the way to give f16 and bf16
    /// elements.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Vec<u8>) -> Result<Self, Error> {
        let ty = checked_type(dtype.inner(), shape)?;
        if dtype == DType::Bool && !are_bools(&bytes) {
            return Err(Error::new("the byte of a bool is 0 or 1"));
        }
        let given = bytes.len();
        match tuck_ir::Tensor::from_bytes(ty.clone(), bytes) {
            Some(inner) => Ok(Self { inner }),
            None => {
                Err(Error::new(format!("{ty} takes {} bytes, but was given {given}", ty.bytes())))
            }
        }
    }

    /// The element type and the shape.
    pub fn ty(&self) -> Type {
        Type::of(self.inner.ty())
    }

    /// The elements, each converted to `T` as the op `cast` would convert it.
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        self.inner.iter().map(T::from_scalar).collect()
    }

    /// The elements' little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        self.inner.bytes()
    }
}

/// A type of this shape, unless it would be too large.
fn checked_type(dtype: tuck_ir::DType, shape: &[usize]) -> Result<tuck_ir::Type, Error> {
    let ty = tuck_ir::Type::new(dtype, shape);
    ty.check_size().map_err(|why| Error::new(why.message))?;
    Ok(ty)
}

/// Whether each byte is a valid `bool`.
pub(crate) fn are_bools(bytes: &[u8]) -> bool {
    bytes.iter().all(|&byte| byte <= 1)
}
