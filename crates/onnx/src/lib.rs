//! ONNX models to graphs.
//!
//! A [`Model`] is the decoded protobuf, and [`import`] makes it a typed graph with static shapes.
//! This crate opens no file and reads no weight: it says where each weight's bytes lie.

mod call;
mod convert;
mod demand;
mod dependence;
mod frame;
mod functions;
mod inputs;
mod known;
mod order;
mod proto;
mod roles;
mod schema;
mod steps;
mod stored;
#[cfg(test)]
mod tests;
mod unsupported;
mod walk;

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use prost::Message;
use tuck_ir::{DType, Diagnostic, Graph, Name, Roles, Tensor, Type};
use tuck_ops::{Checked, Interface, Library};

pub use schema::{Extension, Operator, extensions, operators};
pub use walk::import;

/// The newest version of the file format that tuck knows.
const IR_VERSION: i64 = 14;

/// A decoded ONNX file. Its tensors are slices of the file's bytes.
pub struct Model {
    ir_version: i64,
    graph: proto::Graph,
    opsets: Vec<proto::Opset>,
    functions: Vec<proto::Function>,
    bytes: Bytes,
}

impl Model {
    /// Decodes the bytes of `file`, which is named only in diagnostics.
    pub fn decode(file: &Name, bytes: Bytes) -> Checked<Self> {
        let corrupt = |why: &str| {
            let help = match bytes.starts_with(b"version https://git-lfs") {
                true => "this is a Git LFS pointer; fetch the model with `git lfs pull`",
                false => "check that the file is complete, or export it again",
            };
            Diagnostic::error("bad-onnx", format!("`{file}` is not an ONNX model: {why}"))
                .help(help)
        };
        let model =
            proto::Model::decode(bytes.clone()).map_err(|error| corrupt(&error.to_string()))?;
        let graph = model.graph.ok_or_else(|| corrupt("it has no graph"))?;
        if model.ir_version > IR_VERSION {
            let message = format!(
                "`{file}` has IR version {}, and tuck knows those up to {IR_VERSION}",
                model.ir_version
            );
            return Err(Diagnostic::error("opset", message)
                .help("save the model with an older `ir_version`"));
        }
        Ok(Self {
            ir_version: model.ir_version,
            graph,
            opsets: model.opsets,
            functions: model.functions,
            bytes,
        })
    }

    /// The inputs, with those that have an initializer to fall back on.
    pub fn inputs(&self) -> Vec<InputInfo> {
        let filled: BTreeSet<_> = self.graph.filled().collect();
        let info = |input: &proto::ValueInfo| InputInfo {
            name: input.name.as_str().into(),
            dtype: input.tensor().and_then(|tensor| stored::dtype(tensor.dtype.into()).ok()),
            dims: input.dims(),
            is_optional: filled.contains(&*input.name),
        };
        self.graph.inputs.iter().map(info).collect()
    }

    /// What a caller may supply under this interface, and what it may not.
    pub fn ports(&self, library: &Library, interface: &Interface) -> Ports {
        let wanted = demand::Wanted::new(self, library, interface);
        let demand = wanted.map(|wanted| wanted.of_main(&self.graph));
        let mut inputs = self.inputs();
        let listed: BTreeSet<_> = self.graph.inputs.iter().map(|input| &*input.name).collect();
        inputs.retain(|input| !interface.fixed.contains_key(&input.name));
        inputs.retain(|input| demand.as_ref().is_none_or(|demand| demand.has_name(&input.name)));
        let stored = self.graph.filled().filter(|name| !listed.contains(name));
        Ports { inputs, stored: stored.map(Name::from).collect() }
    }
}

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

/// A refusal of a model that breaks ONNX's own rules.
fn malformed(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("bad-onnx", message)
        .help("export the model again, and test it with `onnx.checker`")
}
