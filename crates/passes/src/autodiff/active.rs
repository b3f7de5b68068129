//! Activity analysis: which values need a gradient.

use tuck_ir::{Graph, Value, ValueMap};
use tuck_ops::{Checked, Oracle};

/// For each value, whether it is on a path of floats from one of the `sources` to the first output.
pub(super) fn between(
    oracle: &dyn Oracle,
    graph: &Graph,
    sources: &[Value],
) -> Checked<ValueMap<bool>> {
    let varies = varying_with(oracle, graph, sources)?;
    let loss = graph.outputs[0].value;
    let mut is_active = graph.table(false);
    is_active[loss] = varies[loss];
    for (value, node) in graph.iter().rev() {
        if is_active[value] {
            for &operand in &node.operands {
                is_active[operand] = varies[operand];
            }
        }
    }
    Ok(is_active)
}

/// For each value, whether a path of floats leads to it from one of the `sources`.
fn varying_with(oracle: &dyn Oracle, graph: &Graph, sources: &[Value]) -> Checked<ValueMap<bool>> {
    let mut varies = graph.table(false);
    for &source in sources {
        varies[source] = true;
    }
    let mut varying_resources = Vec::new();
    for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_source()) {
        let meaning = oracle.meaning(graph, value)?;
        let mut operands = node.operands.iter().enumerate();
        let mut reads_varying =
            operands.any(|(position, &operand)| varies[operand] && meaning.reads(position));

        // What is loaded may be what was stored earlier, although no operand says so.
        if let Some(exchange) = meaning.exchange() {
            if varying_resources.contains(&exchange.resource) {
                reads_varying = true;
            } else if reads_varying {
                varying_resources.push(exchange.resource);
            }
        }
        varies[value] = reads_varying && node.ty.dtype.is_float();
    }
    Ok(varies)
}
