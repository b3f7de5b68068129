//! An order in which nodes can be imported. A file that is sorted keeps its own.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::Diagnostic;
use tuck_ops::Checked;

use crate::malformed;
use crate::proto::{Graph, Node};

#[derive(Clone, Copy, PartialEq)]
enum Visit {
    New,
    Open,
    Done,
}

/// The nodes, each after those that it reads. Those with side effects keep their order in the file.
pub(crate) fn sorted<'m>(
    nodes: &'m [Node],
    mut has_effects: impl FnMut(&'m Node) -> bool,
) -> Checked<Vec<&'m Node>> {
    let mut producers = FxHashMap::with_capacity_and_hasher(nodes.len(), Default::default());
    for (index, node) in nodes.iter().enumerate() {
        producers.extend(node.results().map(|(_, name)| (name, index)));
    }
    let mut last_effect = None;
    let after = |(index, node)| has_effects(node).then(|| last_effect.replace(index)).flatten();
    let earlier_effects: Vec<_> = nodes.iter().enumerate().map(after).collect();

    let (mut order, mut visits) = (Vec::with_capacity(nodes.len()), vec![Visit::New; nodes.len()]);
    // An entry says whether the node's own operands have been dealt with.
    let mut pending: Vec<_> = (0..nodes.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, is_ready)) = pending.pop() {
        match visits[index] {
            Visit::Done => {}
            Visit::Open if is_ready => {
                visits[index] = Visit::Done;
                order.push(&nodes[index]);
            }
            Visit::Open => return Err(cycle(&nodes[index])),
            Visit::New => {
                visits[index] = Visit::Open;
                pending.push((index, true));
                let before = reads(&nodes[index]).filter_map(|name| producers.get(name).copied());
                pending.extend(before.chain(earlier_effects[index]).map(|before| (before, false)));
            }
        }
    }
    Ok(order)
}

fn cycle(node: &Node) -> Diagnostic {
    let error = malformed(format!("{} depends on itself", node.describe()));
    node.results()
        .take(1)
        .fold(error, |error, (_, name)| error.at_value(&name.into(), "this lies on a cycle"))
}

/// The names that a node reads, those that its subgraphs capture included.
pub(crate) fn reads(node: &Node) -> impl Iterator<Item = &str> {
    let subgraphs = node.attributes.iter().filter_map(|attribute| attribute.graph.as_deref());
    node.inputs.iter().map(String::as_str).chain(subgraphs.flat_map(captures))
}

/// This recurses only as deep as the decoder lets messages nest.
fn captures(graph: &Graph) -> Vec<&str> {
    let own: FxHashSet<_> = graph.defined().collect();
    let outputs = graph.outputs.iter().map(|output| output.name.as_str());
    graph.nodes.iter().flat_map(reads).chain(outputs).filter(|name| !own.contains(name)).collect()
}
