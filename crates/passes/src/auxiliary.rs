//! Nodes that a pass adds to move a value about, such as `w.fetched` or `w.gathered`.

use tuck_ir::{Node, Op, Origin, Provenance, Value};
use tuck_ops::{Builder, Checked};

/// Adds `op(operand)` on behalf of `served`. The new node is called `SERVED.SUFFIX`, and is placed
/// where `served` is.
pub(crate) fn add_auxiliary(
    builder: &mut Builder<'_>,
    provenance: Provenance,
    served: &Node,
    suffix: &str,
    op: &Op,
    operand: Value,
) -> Checked<Value> {
    let name = builder.names().fresh(&format!("{}.{suffix}", served.name).into());
    let origin = Origin::made_by(provenance).placed(served.origin.placement);
    builder.define(&name, origin, |builder| builder.add(op, &[operand]))
}
