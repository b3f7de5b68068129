//! The `legalize` engine: refusing a graph that has ops which the target can't run.
//!
//! It changes nothing. The driver adds to its refusal the rules that nearly took each op.

use tuck_ir::{Cause, Diagnostic, Graph, OpKind, ValueMap, counted};
use tuck_ops::{Checked, Oracle};
use tuck_plan::{WeightReuse, may_be_lazy};

use crate::pattern::matches_any;

/// Whether one of the entries of `allow` names an op.
pub fn is_allowed(allow: &[String], op: &str) -> bool {
    matches_any(allow, op)
}

/// Refuses a graph if a run would compute an op that is not allowed. The error has a label for each
/// such value, whose text is the op.
pub fn legalize(oracle: &dyn Oracle, graph: &Graph, allow: &[String]) -> Checked<()> {
    let meanings = oracle.meanings(graph)?;
    let reuse = WeightReuse::of(graph, &meanings, &[]);
    let is_updated = graph.updated();

    let mut refusal = Diagnostic::error("illegal-op", "").because(Cause::IllegalOps);
    let mut is_static = ValueMap::<bool>::with_capacity(graph.nodes.len());
    for (value, node) in graph.iter() {
        let meaning = &meanings[value];
        let replaced = node.operands.iter().filter(|&&operand| !reuse.is_reused(operand));
        let replaced_bytes = replaced.map(|&operand| graph[operand].ty.bytes()).sum();
        let is_lazy = !node.op.is_source()
            && node.operands.iter().all(|&operand| is_static[operand])
            && (meaning.is_view()
                || may_be_lazy(meaning, replaced_bytes, reuse.is_repacked(value)));
        is_static.push(is_lazy || (node.op.is_static_source() && !is_updated[value]));

        // A function has been through this pass itself, and cuts and joins compute nothing.
        let is_op = match node.op.kind() {
            OpKind::Named { .. } => !meaning.is_part(),
            OpKind::Fused(_) | OpKind::Piece(_) => true,
            _ => false,
        };
        if is_op && !is_lazy {
            let mut illegal = node.op.names();
            illegal.retain(|op| !is_allowed(allow, op));
            illegal.sort_unstable();
            illegal.dedup();
            for op in illegal {
                refusal = refusal.at_value(&node.name, op);
            }
        }
    }

    if refusal.labels.is_empty() {
        return Ok(());
    }
    let message =
        format!("`legalize` found {} that it doesn't allow", counted(refusal.labels.len(), "op"));
    Err(Diagnostic { message, ..refusal }
        .help("write rules that replace them, or add them to `allow`"))
}
