//! Finding what the library declares of a node's op.

use tuck_ir::{Op, OpKind};
use tuck_ops::{Declaration, Oracle};

/// The declaration of an op. A constant, a call, a piece and a fused op have none.
pub(crate) fn declaration_of<'a>(oracle: &'a dyn Oracle, op: &Op) -> Option<&'a Declaration> {
    match op.kind() {
        OpKind::Named { name, .. } => oracle.library().find(name),
        _ => None,
    }
}
