//! Attributes, which are also the values that conditions compute with.

use std::fmt;
use std::sync::Arc;

use crate::{DType, Name, Scalar, listed};

/// A value known while compiling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    /// A number or a truth value.
    Scalar(Scalar),
    /// A string, such as a mode.
    Text(Name),
    /// An element type.
    DType(DType),
    /// A list, such as a shape.
    List(Arc<[Attr]>),
}

impl Attr {
    /// The integer, if this is one that fits 64 bits.
    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Scalar(Scalar::Int(x)) => i64::try_from(*x).ok(),
            _ => None,
        }
    }

    /// The truth value. As in ONNX, 0 and 1 will do.
    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Self::Scalar(Scalar::Bool(x)) => Some(*x),
            Self::Scalar(Scalar::Int(x @ 0..=1)) => Some(*x == 1),
            _ => None,
        }
    }

    /// The number or truth value.
    pub fn as_scalar(&self) -> Option<Scalar> {
        match self {
            Self::Scalar(x) => Some(*x),
            _ => None,
        }
    }

    /// The element type, if this is one.
    pub fn as_dtype(&self) -> Option<DType> {
        match self {
            Self::DType(dtype) => Some(*dtype),
            _ => None,
        }
    }

    /// The string, if this is one.
    pub fn as_text(&self) -> Option<&Name> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The items of a list.
    pub fn as_list(&self) -> Option<&[Attr]> {
        match self {
            Self::List(items) => Some(items),
            _ => None,
        }
    }
}

macro_rules! attr_from {
    ($($source:ty => |$x:ident| $attr:expr,)*) => {$(
        impl From<$source> for Attr {
            fn from($x: $source) -> Self {
                $attr
            }
        }
    )*};
}

attr_from! {
    Scalar => |x| Self::Scalar(x),
    i64 => |x| Self::Scalar(Scalar::Int(x.into())),
    i32 => |x| Self::Scalar(Scalar::Int(x.into())),
    usize => |x| Self::Scalar(Scalar::Int(x as i128)),
    f64 => |x| Self::Scalar(Scalar::Float(x)),
    bool => |x| Self::Scalar(Scalar::Bool(x)),
    DType => |x| Self::DType(x),
    &str => |x| Self::Text(x.into()),
}

impl<T: Into<Attr>> FromIterator<T> for Attr {
    fn from_iter<I: IntoIterator<Item = T>>(items: I) -> Self {
        Self::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: Into<Attr>> From<Vec<T>> for Attr {
    fn from(items: Vec<T>) -> Self {
        items.into_iter().collect()
    }
}

impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(x) => x.fmt(f),
            Self::Text(text) => f.write_str(&crate::syntax::enclosed(text, '"')),
            Self::DType(dtype) => dtype.fmt(f),
            Self::List(items) => write!(f, "[{}]", listed(items.iter())),
        }
    }
}

/// One named attribute of an op.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Attribute {
    /// The attribute's name.
    pub name: Name,
    /// Its value.
    pub value: Attr,
    /// Whether leaving it out would mean the same, so that it needn't be printed or matched.
    pub implied: bool,
}
