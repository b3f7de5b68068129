//! The weights that are measured from data, and so must not be learnt.

use tuck_ir::{Graph, OpKind};
use tuck_ops::{Checked, Oracle, inline_calls};

/// The names of the weights that some op takes for one of its `statistics`.
pub fn statistics(oracle: &dyn Oracle, graph: &Graph) -> Checked<Vec<String>> {
    let graph = inline_calls(oracle, graph, &|_| false)?;
    let is_statistic = marks(oracle, &graph)?;
    Ok(graph
        .weights()
        .filter(|(value, _)| is_statistic[value.index()])
        .map(|(_, node)| node.name.to_string())
        .collect())
}

/// For each value, whether it is a statistic, or all that one is made from. It recurses only as
/// deep as ops are defined.
fn marks(oracle: &dyn Oracle, graph: &Graph) -> Checked<Vec<bool>> {
    let mut is_statistic = vec![false; graph.nodes.len()];
    for (value, node) in graph.iter().rev() {
        let declared = match node.op.kind() {
            OpKind::Named { name, .. } => oracle.library().find(name).and_then(|op| op.yaml()),
            _ => None,
        };
        let within =
            oracle.meaning(graph, value)?.body().map(|body| marks(oracle, body)).transpose()?;
        let passes_on = is_statistic[value.index()] && node.operands.len() == 1;
        for (position, operand) in node.operands.iter().enumerate() {
            is_statistic[operand.index()] |= passes_on
                || declared.is_some_and(|op| op.statistics.contains(&position))
                || within.as_ref().is_some_and(|within| within[position]);
        }
    }
    Ok(is_statistic)
}
