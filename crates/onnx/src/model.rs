//! Decoding a file.

use bytes::Bytes;
use prost::Message;
use tuck_ir::{Diagnostic, Name};
use tuck_ops::Checked;

use crate::proto;
use crate::skim::Skimmed;

/// The newest version of the file format that tuck knows.
const NEWEST_IR_VERSION: i64 = 14;

/// A decoded ONNX file. Its tensors are slices of the file's bytes.
pub struct Model {
    pub(crate) ir_version: i64,
    pub(crate) graph: proto::Graph,
    pub(crate) opsets: Vec<proto::Opset>,
    pub(crate) functions: Vec<proto::Function>,
    pub(crate) training: Vec<proto::TrainingInfo>,
    pub(crate) bytes: Bytes,
}

impl Model {
    /// Decodes the bytes of `file`, which is named only in diagnostics.
    pub fn decode(file: &Name, bytes: Bytes) -> Checked<Self> {
        Self::decode_mapped(file, bytes, &|_| {})
    }

    /// As [`Model::decode`], but passes each part of the bytes to `evict` once it is done with it.
    pub fn decode_mapped(file: &Name, bytes: Bytes, evict: &dyn Fn(&[u8])) -> Checked<Self> {
        let decoded = proto::Model::decode(Skimmed::new(&bytes, evict));
        let proto::Model { ir_version, graph, opsets, training, functions } =
            decoded.map_err(|error| not_a_model(file, &bytes, &error.to_string()))?;
        let graph = graph.ok_or_else(|| not_a_model(file, &bytes, "it has no graph"))?;
        if ir_version > NEWEST_IR_VERSION {
            let message = format!(
                "`{file}` has IR version {ir_version}, and tuck knows those up to \
                 {NEWEST_IR_VERSION}"
            );
            let help = "save the model with an older `ir_version`";
            return Err(Diagnostic::error("opset", message).help(help));
        }
        Ok(Self { ir_version, graph, opsets, functions, training, bytes })
    }
}

fn not_a_model(file: &Name, bytes: &[u8], reason: &str) -> Diagnostic {
    let help = if bytes.starts_with(b"version https://git-lfs") {
        "this is a Git LFS pointer; fetch the model with `git lfs pull`"
    } else {
        "check that the file is complete, or export it again"
    };
    Diagnostic::error("bad-onnx", format!("`{file}` is not an ONNX model: {reason}")).help(help)
}
