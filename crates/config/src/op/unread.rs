//! Ops that are read only when they are needed.

use serde::Deserialize;
use tuck_ir::{Diagnostic, Name};

use super::declaration::{OnnxName, OpDeclaration, TfliteName};
use super::file::{op_entries, read_op};
use crate::yaml::Document;

/// What an op can be looked up by.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
pub struct OpKeys {
    /// Its name.
    pub op: Name,
    /// The ONNX op that imports as it.
    pub onnx: Option<OnnxName>,
    /// The TensorFlow Lite operator that imports as it.
    pub tflite: Option<TfliteName>,
}

/// An op of which only the keys have been read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnreadOp {
    /// What it can be looked up by.
    pub keys: OpKeys,
    entry: Document,
}

impl UnreadOp {
    /// Each op of a file.
    pub fn all_in(document: &Document) -> Result<Vec<Self>, Diagnostic> {
        let unread = |entry: Document| Ok(Self { keys: entry.read()?, entry });
        op_entries(document).into_iter().map(unread).collect()
    }

    /// Reads the rest of it.
    pub fn read(&self) -> Result<OpDeclaration, Diagnostic> {
        read_op(&self.entry)
    }
}
