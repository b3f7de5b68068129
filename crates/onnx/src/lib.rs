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

use std::collections::BTreeSet;

use bytes::Bytes;
use prost::Message;
use tuck_import::{Bindings, Dim, Folder, Imported, InputInfo, Ports, WeightData};
use tuck_ir::{Diagnostic, Name};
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

/// A refusal of a model that breaks ONNX's own rules.
fn malformed(message: impl Into<String>) -> Diagnostic {
    Diagnostic::error("bad-onnx", message)
        .help("export the model again, and test it with `onnx.checker`")
}
