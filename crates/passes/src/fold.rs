//! Constant folding.

use tuck_ir::{Graph, Limit, Node, Operands, Origin, Provenance, Tensor};
use tuck_ops::{Checked, Oracle, prune};

/// The graph with ops on constants computed, unless a result is over `limit` bytes and larger than
/// its operands.
///
/// Small results can take any amount of arithmetic, and grow op by op, so the work in all is
/// bounded too.
pub fn fold(oracle: &dyn Oracle, graph: &Graph, limit: usize) -> Checked<Graph> {
    let (mut folded, mut work_left) = (graph.clone(), Limit::FOLDING_WORK.most as u64);
    for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
        let constant = |operand: &tuck_ir::Value| folded[*operand].op.constant().cloned();
        let Some(operands) = node.operands.iter().map(constant).collect::<Option<Vec<Tensor>>>()
        else {
            continue;
        };
        let meaning = oracle.meaning(graph, value)?;
        let is_small = node.ty.bytes()
            <= limit.max(operands.iter().map(|operand| operand.bytes().len()).sum());
        let work = meaning.flops.saturating_add(node.ty.elements() as u64);
        if !is_small || work > work_left || !meaning.is_repeatable() || meaning.is_part() {
            continue;
        }
        work_left -= work;
        // An op that fails here, as on an index out of range, is left to fail where it runs.
        if let Ok(tensor) = tuck_eval::apply(oracle, &node.op, &operands) {
            let origin = Origin { by: Some(Provenance::Fold), ..node.origin.clone() };
            folded.nodes[value] =
                Node { op: tensor.into(), operands: Operands::new(), origin, ..node.clone() };
        }
    }
    Ok(prune(oracle, &folded).graph)
}
