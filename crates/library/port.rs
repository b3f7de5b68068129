//! The inputs and outputs of a runner, whose shapes may be open.

use std::ops::RangeInclusive;

use tuck_import::PortInfo;
use tuck_ir::{Name, Type};

use crate::DType;

/// An input or an output of a [`Runner`](crate::Runner).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Port {
    /// Its name.
    pub name: String,
    /// Its element type, unless the model doesn't say.
    pub dtype: Option<DType>,
    /// Its axes, unless the model doesn't say how many there are.
    pub shape: Option<Vec<Dim>>,
    /// Whether it is an input that has an initializer, and so may be left out.
    pub is_optional: bool,
}

/// The extent of one axis of a [`Port`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dim {
    /// It is the same in every run.
    Fixed(usize),
    /// Each run chooses it, and the model has this name for it.
    Named(String),
    /// It is [bounded](crate::Compiler::bounded_dim): one plan serves every length in a range.
    Bounded {
        /// A dimension's name, or a formula such as `past + sequence`.
        name: String,
        /// The lengths that it may have.
        range: RangeInclusive<usize>,
    },
    /// Each run chooses it.
    Unnamed,
}

impl Port {
    pub(crate) fn declared(info: &PortInfo) -> Self {
        let dim = |dim: &tuck_import::Dim| match dim {
            tuck_import::Dim::Fixed(extent) => Dim::Fixed(*extent),
            tuck_import::Dim::Named(name) => Dim::Named(name.to_string()),
            tuck_import::Dim::Unknown => Dim::Unnamed,
        };
        Self {
            name: info.name.to_string(),
            dtype: info.dtype.map(DType::of),
            shape: info.dims.as_ref().map(|dims| dims.iter().map(dim).collect()),
            is_optional: info.is_optional,
        }
    }

    pub(crate) fn planned(name: &Name, ty: &Type) -> Self {
        let dim = |(axis, &bound): (usize, &usize)| match ty.bounded(axis) {
            Some(extent) => Dim::Bounded {
                name: extent
                    .as_dimension()
                    .map_or_else(|| extent.to_string(), |it| it.name.to_string()),
                range: extent.least() as usize..=bound,
            },
            None => Dim::Fixed(bound),
        };
        Self {
            name: name.to_string(),
            dtype: Some(DType::of(ty.dtype)),
            shape: Some(ty.shape.iter().enumerate().map(dim).collect()),
            is_optional: false,
        }
    }
}
