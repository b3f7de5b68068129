//! The copies that lowering adds to a plan.

use tuck_ir::{Name, Node, Origin, Type, Value};
use tuck_ops::primitive;

/// A node that copies `source`, whose type is `ty`.
pub(crate) fn copy_node(name: Name, source: Value, ty: &Type, origin: Origin) -> Node {
    Node { name, op: primitive::copy(), operands: [source][..].into(), ty: ty.clone(), origin }
}
