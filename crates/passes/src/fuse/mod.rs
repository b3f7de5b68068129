//! Fusion: ops that can run as one kernel become one node, so the values between them take no room.
//!
//! [`groups`] decides which ops to fuse. Groups grow backwards from their results. An op joins the
//! group of its readers if they are all in the same one, if the group remains one kernel, and if
//! that neither repeats arithmetic nor keeps more tensors alive together.
//!
//! What lies between two groups is stored, so a group should end at a **narrow** value, of 8 bits
//! or of f16, and not at the wider floats on either side of it. Two things see to that. First,
//! [`widen`] gives each reader of a widened value its own copy of the widening op. Second, groups
//! grow over the wide values before any grows over a narrow one.

mod analysis;
mod groups;
mod widen;

use tuck_ir::{Body, Graph};
use tuck_ops::{Checked, Oracle};
use tuck_plan::plain;

use self::analysis::{Fusability, is_narrow};
use self::groups::Fuser;

/// The graph with its bodies written out, and then with kernels of up to `max_ops` ops formed.
pub fn fuse(oracle: &dyn Oracle, graph: &Graph, max_ops: usize) -> Checked<Graph> {
    let mut plan = plain(oracle, graph)?;
    if plan.graph.nodes.iter().any(|node| is_narrow(node.ty.dtype)) {
        let widened = widen::for_each_reader(oracle, &Fusability::of(oracle, &plan)?);
        plan = plain(oracle, &widened)?;
    }

    let fusability = Fusability::of(oracle, &plan)?;
    let mut fuser = Fuser::new(oracle, &fusability, max_ops.min(Body::MAX_STEPS));
    let graph = &plan.graph;
    let returned = graph.returned();
    let inner = graph.values().rev().filter(|&value| !returned[value]);
    let (narrow, wide): (Vec<_>, Vec<_>) =
        inner.partition(|&value| is_narrow(graph[value].ty.dtype));
    for value in wide.into_iter().chain(narrow) {
        fuser.try_to_join_readers(value);
    }
    Ok(fuser.finish())
}
