//! Computing a graph node by node, whatever stands for a value.

use tuck_ir::{Graph, Tensor, Value, ValueMap};
use tuck_ops::Checked;

/// One value of a graph, on each replica.
pub(crate) type Replicated = Vec<Tensor>;

/// The operands as one replica sees them.
pub(crate) fn on_replica(replica: usize, operands: &[Replicated]) -> Vec<Tensor> {
    operands.iter().map(|operand| operand[replica].clone()).collect()
}

/// Computes every node in order, and gives the outputs.
///
/// A parameter is fetched at its first use and a value is dropped after its last, so a model's
/// weights need not all be in memory at once.
pub(crate) fn walk<T: Clone>(
    graph: &Graph,
    fetch: &mut dyn FnMut(Value) -> Checked<T>,
    mut compute: impl FnMut(Value, &[T]) -> Checked<T>,
) -> Checked<Vec<T>> {
    let users = graph.users();
    let is_returned = graph.returned();
    let mut live: ValueMap<Option<T>> = graph.table(None);
    let mut read = |live: &mut ValueMap<Option<T>>, value: Value| -> Checked<T> {
        match &live[value] {
            Some(known) => Ok(known.clone()),
            None => Ok(live[value].insert(fetch(value)?).clone()),
        }
    };

    for (value, node) in graph.iter().filter(|(_, node)| !node.op.is_parameter()) {
        let mut operands = Vec::with_capacity(node.operands.len());
        for &operand in &node.operands {
            operands.push(read(&mut live, operand)?);
        }
        live[value] = Some(compute(value, &operands)?);
        for &operand in &node.operands {
            if users[operand].last() == Some(&value) && !is_returned[operand] {
                live[operand] = None;
            }
        }
    }
    graph.outputs.iter().map(|output| read(&mut live, output.value)).collect()
}

/// Computes the one output of an op's body, given the op's operands.
pub(crate) fn walk_body<T: Clone>(
    body: &Graph,
    operands: &[T],
    compute: impl FnMut(Value, &[T]) -> Checked<T>,
) -> Checked<T> {
    // A body starts with its parameters, in the order of the operands.
    let mut fetch = |parameter: Value| Ok(operands[parameter.index()].clone());
    Ok(walk(body, &mut fetch, compute)?.swap_remove(0))
}
