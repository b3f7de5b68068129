//! A topological sort of a graph's nodes.
//!
//! ONNX requires them to be sorted, but runtimes don't, and some tools write them in any order. A
//! file that is sorted keeps its own order.

use rustc_hash::FxHashMap;
use tuck_ir::Diagnostic;
use tuck_ops::Checked;

use crate::errors::malformed;
use crate::proto::Node;

#[derive(Clone, Copy, PartialEq)]
enum Progress {
    Unvisited,
    /// The search is among the nodes that must come before this one.
    Open,
    Placed,
}

/// A step of the depth-first search, on the node at this position in the file.
enum SortStep {
    Enter(usize),
    Leave(usize),
}

/// The nodes, each after those that it reads. Those with side effects keep their order in the file.
pub(crate) fn sorted<'m>(
    nodes: &'m [Node],
    mut has_effects: impl FnMut(&'m Node) -> bool,
) -> Checked<Vec<&'m Node>> {
    let mut producers = FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default());
    // For each node that has side effects, the one before it that has some.
    let mut previous_effects = vec![None; nodes.len()];
    let mut last_effect = None;
    for (position, node) in nodes.iter().enumerate() {
        producers.extend(node.output_names().map(|name| (name, position)));
        if has_effects(node) {
            previous_effects[position] = last_effect.replace(position);
        }
    }

    let mut order = Vec::with_capacity(nodes.len());
    let mut progress = vec![Progress::Unvisited; nodes.len()];
    let mut stack: Vec<SortStep> = (0..nodes.len()).rev().map(SortStep::Enter).collect();
    while let Some(visit) = stack.pop() {
        match visit {
            SortStep::Leave(position) => {
                progress[position] = Progress::Placed;
                order.push(&nodes[position]);
            }
            SortStep::Enter(position) => match progress[position] {
                Progress::Placed => {}
                Progress::Open => return Err(cycle(&nodes[position])),
                Progress::Unvisited => {
                    progress[position] = Progress::Open;
                    stack.push(SortStep::Leave(position));
                    let read = nodes[position].read_names();
                    let operands = read.filter_map(|name| producers.get(name).copied());
                    stack.extend(operands.chain(previous_effects[position]).map(SortStep::Enter));
                }
            },
        }
    }
    Ok(order)
}

fn cycle(node: &Node) -> Diagnostic {
    let error = malformed(format!("{} depends on itself", node.describe()));
    match node.output_names().next() {
        Some(name) => error.at_value(&name.into(), "this lies on a cycle"),
        None => error,
    }
}
