//! Which values need a gradient.

use tuck_ir::{Graph, Value};
use tuck_ops::{Checked, Oracle};

/// For each value, whether it is on a path of floats from one of the `sources` to the first output.
pub(super) fn between(oracle: &dyn Oracle, graph: &Graph, sources: &[Value]) -> Checked<Vec<bool>> {
    let mut varies = vec![false; graph.nodes.len()];
    sources.iter().for_each(|source| varies[*source] = true);
    // What is loaded may be what was stored, although no operand says so.
    let mut stored = Vec::new();
    for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
        let meaning = oracle.meaning(graph, value)?;
        let mut operands = node.operands.iter().enumerate();
        let mut is_fed =
            operands.any(|(position, operand)| varies[*operand] && meaning.reads(position));
        if let Some(exchange) = meaning.exchange() {
            match stored.contains(&exchange.resource) {
                true => is_fed = true,
                false => stored.extend(is_fed.then_some(exchange.resource)),
            }
        }
        varies[value] = is_fed && node.ty.dtype.is_float();
    }
    let (mut active, loss) = (vec![false; graph.nodes.len()], graph.outputs[0].value.index());
    active[loss] = varies[loss];
    for (value, node) in graph.iter().rev() {
        if active[value] {
            node.operands.iter().for_each(|operand| active[*operand] = varies[*operand]);
        }
    }
    Ok(active)
}
