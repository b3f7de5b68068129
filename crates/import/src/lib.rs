//! What every reader of a model format shares.

use std::collections::BTreeMap;

use bytes::Bytes;
use tuck_ir::{DType, Graph, Name, Roles, Tensor, Type};
use tuck_ops::Checked;

/// The names that a caller might give values for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ports {
    /// The inputs that are needed, and not fixed.
    pub inputs: Vec<InputInfo>,
    /// The initializers that are not inputs, and so always keep their values.
    pub stored: Vec<Name>,
}

/// The files beside a model, which hold its external data. A `location` is relative, and has no
/// `..`.
pub trait Folder {
    /// Whether a link takes this location out of the folder.
    fn leads_out(&self, location: &str) -> bool;

    /// Whether the file at this location has another hard link, which may lie anywhere.
    fn has_other_link(&self, location: &str) -> bool;

    /// The bytes of a file. It is asked only for those that hold a constant.
    fn read(&self, location: &str) -> Checked<Bytes>;
}

/// An input as the model declares it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InputInfo {
    /// Its name.
    pub name: Name,
    /// Its element type, if tuck has it.
    pub dtype: Option<DType>,
    /// Its axes, unless even their number is left open.
    pub dims: Option<Vec<Dim>>,
    /// Whether it has an initializer, which stands in if it is given no value.
    pub is_optional: bool,
}

/// The declared extent of one axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Dim {
    /// A number.
    Fixed(usize),
    /// A name, or an expression over names.
    Named(Name),
    /// Nothing is said. It is bound by the input's name and the axis, as in `image.0`.
    Unknown,
}

/// What the caller says of the things that a model leaves open.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Bindings {
    /// The extents of dimensions, by name.
    pub dims: BTreeMap<Name, usize>,
    /// The types of the actual inputs, which bind their dimensions too. An optional input
    /// is an input of the graph only if it is here.
    pub types: BTreeMap<Name, Type>,
    /// The values of inputs. One is used only if it decides a shape or an attribute.
    pub values: BTreeMap<Name, Tensor>,
    /// Values in place of the initializers of optional inputs, which can so remain weights.
    pub initializers: BTreeMap<Name, Tensor>,
    /// Whether gradients will be taken of the graph.
    pub is_differentiated: bool,
}

/// A model as a graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Imported {
    /// The graph.
    pub graph: Graph,
    /// Where the data of each of its weights is.
    pub weights: BTreeMap<Name, WeightData>,
    /// The inputs whose values the graph is specialised to. They remain its parameters.
    pub fixed: Vec<Name>,
    /// What the file shows of its stored tensors.
    pub roles: Roles,
}

/// Where a weight's dense, little-endian elements are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WeightData {
    /// In the model's own file.
    Inline {
        /// Where they start.
        offset: u64,
    },
    /// In another file.
    External {
        /// Its path from the model's directory, which it never leaves.
        location: String,
        /// Where they start.
        offset: u64,
    },
    /// Here, since the file holds them in another encoding.
    Decoded(Tensor),
}
