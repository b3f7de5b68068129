//! The nodes that move a value to or from remote memory.

use tuck_ir::{Graph, Node, Op, Provenance, Value};
use tuck_ops::{Builder, Checked};

use crate::auxiliary::add_auxiliary;

/// Adds a node that stores `value` in remote memory. It is named after `served`.
pub(super) fn spill(builder: &mut Builder<'_>, served: &Node, value: Value) -> Checked<Value> {
    add_auxiliary(builder, Provenance::Offload, served, "spilled", &Op::named("spill", []), value)
}

/// Adds a node that loads `remote` into the arena. It is named after `served`.
pub(super) fn fetch(builder: &mut Builder<'_>, served: &Node, remote: Value) -> Checked<Value> {
    add_auxiliary(builder, Provenance::Offload, served, "fetched", &Op::named("fetch", []), remote)
}

/// Takes again the chain of views that leads from `source` to `view` in the `old` graph, starting
/// this time from a fetched `copy` of `source`.
pub(super) fn repeat_views(
    builder: &mut Builder<'_>,
    old: &Graph,
    source: Value,
    view: Value,
    copy: Value,
) -> Checked<Value> {
    let mut chain = Vec::new();
    let mut link = view;
    while link != source {
        chain.push(&old[link]);
        link = old[link].operands[0];
    }

    let mut result = copy;
    for node in chain.into_iter().rev() {
        result = add_auxiliary(builder, Provenance::Offload, node, "fetched", &node.op, result)?;
    }
    Ok(result)
}
