//! Constant folding.

use tuck_ir::{Graph, Node, Operands, Origin, Tensor};
use tuck_ops::{Checked, Oracle, prune};

/// The graph with ops on constants computed, unless a result is over `limit` bytes and larger than its operands.
pub fn fold(oracle: &dyn Oracle, graph: &Graph, limit: usize) -> Checked<Graph> {
    let mut folded = graph.clone();
    for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
        let constant = |operand: &tuck_ir::Value| folded[*operand].op.constant().cloned();
        let Some(operands) = node.operands.iter().map(constant).collect::<Option<Vec<Tensor>>>() else { continue };
        let meaning = oracle.meaning(graph, value)?;
        let is_small = node.ty.bytes() <= limit.max(operands.iter().map(|operand| operand.bytes().len()).sum());
        // An op that fails here, as on an index out of range, is left to fail where it runs.
        if let Some(Ok(tensor)) = (is_small && meaning.is_repeatable() && !meaning.is_part())
            .then(|| tuck_eval::apply(oracle, &node.op, &operands))
        {
            let origin = Origin { by: Some("fold".into()), ..node.origin.clone() };
            folded.nodes[value.index()] = Node { op: tensor.into(), operands: Operands::new(), origin, ..node.clone() };
        }
    }
    Ok(prune(oracle, &folded))
}
