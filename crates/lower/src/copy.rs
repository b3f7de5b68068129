//! The copies that lowering adds to a plan.

use tuck_ir::{Name, Node, Origin, Type, Value};
use tuck_ops::primitive;

/// A node that copies `source`, whose type is `ty`.
pub(crate) fn copy_node(name: Name, source: Value, ty: &Type, origin: Origin) -> Node {
    Node { name, op: primitive::copy(), operands: [source][..].into(), ty: ty.clone(), origin }
}

/// The name of a node that serves the value `name`. A piece's number stays last, as in
/// `y.scratch~3`, where it needs no quotes.
pub(crate) fn derived_name(name: &str, role: &str) -> Name {
    match name.rsplit_once('~') {
        Some((stem, number)) => format!("{stem}.{role}~{number}").into(),
        None => format!("{name}.{role}").into(),
    }
}
