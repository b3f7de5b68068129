//! One op of a library, which may not have been read yet.
//!
//! A model uses few of the built-in ops, and reading them all would take longer than compiling a
//! small one does. They are all read only to check the ops that a pipeline adds against them.

use std::sync::{Arc, OnceLock};

use tuck_config::{OnnxName, OpDeclaration, TfliteName, UnreadOp};
use tuck_ir::Name;

use super::Declaration;

#[derive(Debug)]
pub(super) enum Entry {
    Read(Declaration),
    OnDemand { unread: Box<UnreadOp>, declaration: OnceLock<Declaration> },
}

impl Entry {
    pub(super) fn of_yaml(declaration: OpDeclaration) -> Self {
        Self::Read(Declaration::Yaml(Arc::new(declaration)))
    }

    pub(super) fn on_demand(unread: UnreadOp) -> Self {
        Self::OnDemand { unread: Box::new(unread), declaration: OnceLock::new() }
    }

    /// The declaration, which is read now if it hasn't been.
    pub(super) fn declaration(&self) -> &Declaration {
        match self {
            Self::Read(declaration) => declaration,
            Self::OnDemand { unread, declaration } => declaration.get_or_init(|| {
                let read = unread.read().expect("a test reads every built-in op");
                Declaration::Yaml(Arc::new(read))
            }),
        }
    }

    pub(super) fn name(&self) -> &Name {
        match self {
            Self::Read(declaration) => &declaration.header().name,
            Self::OnDemand { unread, .. } => &unread.keys.op,
        }
    }

    pub(super) fn is_primitive(&self) -> bool {
        matches!(self, Self::Read(Declaration::Primitive(_)))
    }

    /// Whether its `onnx:` key has this domain and name.
    pub(super) fn imports_onnx(&self, domain: &str, name: &str) -> bool {
        self.onnx().is_some_and(|key| key.name == name && key.domain == domain)
    }

    /// Whether its `tflite:` key has this name.
    pub(super) fn imports_tflite(&self, name: &str) -> bool {
        self.tflite().is_some_and(|key| key.name == name)
    }

    fn onnx(&self) -> Option<&OnnxName> {
        match self {
            Self::Read(declaration) => declaration.yaml()?.onnx.as_ref(),
            Self::OnDemand { unread, .. } => unread.keys.onnx.as_ref(),
        }
    }

    fn tflite(&self) -> Option<&TfliteName> {
        match self {
            Self::Read(declaration) => declaration.yaml()?.tflite.as_ref(),
            Self::OnDemand { unread, .. } => unread.keys.tflite.as_ref(),
        }
    }
}

impl PartialEq for Entry {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            // These come with tuck, so no edit can change them.
            (Self::OnDemand { .. }, Self::OnDemand { .. }) => self.name() == other.name(),
            _ => self.declaration() == other.declaration(),
        }
    }
}

impl Eq for Entry {}
