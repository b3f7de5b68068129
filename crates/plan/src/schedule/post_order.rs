//! A depth-first walk that needs no recursion.

use tuck_ir::{Graph, Operands, Value};

enum Visit {
    Enter(Value),
    /// All its predecessors are in the order.
    Leave(Value),
}

/// Each root in turn, after those of its predecessors that haven't come yet.
pub(super) fn post_order(
    graph: &Graph,
    roots: impl IntoIterator<Item = Value>,
    predecessors: impl Fn(Value) -> Operands,
) -> Vec<Value> {
    let mut order = Vec::with_capacity(graph.nodes.len());
    let mut is_entered = graph.table(false);
    let mut stack = Vec::new();
    for root in roots {
        stack.push(Visit::Enter(root));
        while let Some(visit) = stack.pop() {
            match visit {
                Visit::Leave(value) => order.push(value),
                Visit::Enter(value) if is_entered[value] => {}
                Visit::Enter(value) => {
                    is_entered[value] = true;
                    stack.push(Visit::Leave(value));
                    stack.extend(predecessors(value).into_iter().rev().map(Visit::Enter));
                }
            }
        }
    }
    order
}
