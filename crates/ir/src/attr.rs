//! Attributes, which are also the values that conditions compute with.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use crate::{DType, Dimension, Extent, Name, Scalar, Sizes, listed};

/// A value known while compiling.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    /// A number or a truth value.
    Scalar(Scalar),
    /// A whole number that depends on the sizes of a run. It is never a constant, and whatever
    /// wants a plain number refuses it.
    Extent(Arc<Extent>),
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

    /// The integer, whether or not it depends on the sizes of a run.
    pub fn as_extent(&self) -> Option<Extent> {
        match self {
            Self::Extent(extent) => Some(Extent::clone(extent)),
            _ => self.as_int().map(Extent::from),
        }
    }

    /// The items of a list of such integers.
    pub fn as_extents(&self) -> Option<Vec<Extent>> {
        self.as_list()?.iter().map(Self::as_extent).collect()
    }

    /// Whether it depends on the sizes of a run.
    pub fn is_bounded(&self) -> bool {
        match self {
            Self::Extent(_) => true,
            Self::List(items) => items.iter().any(Self::is_bounded),
            _ => false,
        }
    }

    /// The dimensions that it depends on.
    pub fn dimensions(&self) -> BTreeSet<Dimension> {
        match self {
            Self::Extent(extent) => extent.dimensions(),
            Self::List(items) => items.iter().flat_map(Self::dimensions).collect(),
            _ => BTreeSet::new(),
        }
    }

    /// What it is in a run of these sizes.
    pub fn at(&self, sizes: &Sizes) -> Self {
        match self {
            Self::Extent(extent) => extent.at(sizes).into(),
            Self::List(items) => items.iter().map(|item| item.at(sizes)).collect(),
            _ => self.clone(),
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
    Extent => |x| x.constant().map_or_else(|| Self::Extent(Arc::new(x)), Self::from),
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
            Self::Extent(extent) => extent.fmt(f),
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
