//! Tensors and their types.

use std::fmt;

use tuck_ir::Scalar;

use super::Error;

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

            fn of(inner: tuck_ir::DType) -> Self {
                match inner {
                    $(tuck_ir::DType::$name => Self::$name,)*
                }
            }
        }
    };
}

dtypes!(F16 F32 F64 Bool I8 I16 I32 I64 U8 U16 U32 U64);

/// A Rust type that holds one element: `f32`, `f64`, `bool`, or an integer of 8 to 64 bits.
pub trait Element: Copy + Sealed {}

pub(super) use sealed::Sealed;

mod sealed {
    #[allow(unreachable_pub)]
    pub trait Sealed {
        const DTYPE: tuck_ir::DType;

        fn into_scalar(self) -> tuck_ir::Scalar;

        /// Converts as the op `cast` does.
        fn from_scalar(scalar: tuck_ir::Scalar) -> Self;
    }
}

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
pub struct Type(pub(super) tuck_ir::Type);

impl Type {
    /// The type of each element.
    pub fn dtype(&self) -> DType {
        DType::of(self.0.dtype)
    }

    /// The extent of each axis, outermost first.
    pub fn shape(&self) -> &[usize] {
        &self.0.shape
    }

    /// The number of elements.
    pub fn elements(&self) -> usize {
        self.0.elements()
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A dense, row-major tensor. Its copies share their elements.
#[derive(Clone, Debug)]
pub struct Tensor(pub(super) tuck_ir::Tensor);

impl Tensor {
    /// A tensor of these elements, if they fill the shape.
    pub fn new<T: Element>(shape: &[usize], elements: &[T]) -> Result<Self, Error> {
        let ty = tuck_ir::Type::new(T::DTYPE, shape);
        ty.check_size().map_err(|why| Error::new(why.message))?;
        if ty.elements() != elements.len() {
            return Err(Error::new(format!(
                "{ty} has {} elements, but was given {}",
                ty.elements(),
                elements.len()
            )));
        }
        Ok(Self(tuck_ir::Tensor::from_fn(ty, |position| elements[position].into_scalar())))
    }

    /// A tensor of these little-endian bytes, if they fill the shape. This is the way to give f16
    /// elements.
    pub fn from_bytes(dtype: DType, shape: &[usize], bytes: Vec<u8>) -> Result<Self, Error> {
        let (ty, given) = (tuck_ir::Type::new(dtype.inner(), shape), bytes.len());
        ty.check_size().map_err(|why| Error::new(why.message))?;
        if dtype == DType::Bool && bytes.iter().any(|&byte| byte > 1) {
            return Err(Error::new("the byte of a bool is 0 or 1"));
        }
        let misfit = Error::new(format!("{ty} takes {} bytes, but was given {given}", ty.bytes()));
        tuck_ir::Tensor::from_bytes(ty, bytes).map(Self).ok_or(misfit)
    }

    /// The element type and the shape.
    pub fn ty(&self) -> Type {
        Type(self.0.ty().clone())
    }

    /// The elements, each converted to `T` as the op `cast` would convert it.
    pub fn to_vec<T: Element>(&self) -> Vec<T> {
        self.0.iter().map(T::from_scalar).collect()
    }

    /// The elements' little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        self.0.bytes()
    }
}
