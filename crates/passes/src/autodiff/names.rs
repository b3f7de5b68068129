//! The names and the provenance of backward nodes.

use rustc_hash::FxHashSet;
use tuck_ir::{Diagnostic, Graph, Name, Origin, Provenance, Value};
use tuck_ops::{Checked, taken_names};

use super::sweep::Step;

/// The name of a value's gradient.
pub fn gradient_name(value: &str) -> Name {
    format!("grad.{value}").into()
}

/// Refuses a graph that already uses the name of a weight's gradient.
pub(super) fn check_free(graph: &Graph, weights: &[Value]) -> Checked<()> {
    let values = graph.nodes.iter().map(|node| &node.name);
    let taken: FxHashSet<&Name> =
        values.chain(graph.outputs.iter().map(|output| &output.name)).collect();
    match weights
        .iter()
        .map(|&weight| gradient_name(&graph[weight].name))
        .find(|name| taken.contains(name))
    {
        Some(name) => {
            Err(Diagnostic::error("duplicate-name", format!("the graph already has a `{name}`"))
                .at_value(&name, "a gradient needs this name")
                .help("rename it, and run `autodiff` only once"))
        }
        None => Ok(()),
    }
}

/// Names the nodes of each step after the gradient that they work towards, and places them with the
/// forward op.
pub(super) fn attribute(graph: &mut Graph, steps: &[Step]) {
    let mut end = graph.nodes.len();
    for step in steps.iter().rev() {
        let name = gradient_name(&graph[step.operand].name);
        let placement = graph[step.reader].origin.placement;
        let origin = Origin { by: Some(Provenance::Autodiff), placement, ..Origin::default() };
        for node in &mut graph.nodes.raw[step.first_node..end] {
            (node.name, node.origin) = (name.clone(), origin.clone());
        }
        end = step.first_node;
    }
}

/// Makes the names unique. The last node of each name is the whole gradient and keeps it, and the
/// rest are numbered.
pub(super) fn numbered(mut graph: Graph, forward: &Graph) -> Graph {
    let (mut names, mut seen, mut partial) =
        (taken_names(forward), FxHashSet::default(), Vec::new());
    for node in graph.nodes.raw[forward.nodes.len()..].iter_mut().rev() {
        match seen.insert(node.name.clone()) {
            true => node.name = names.fresh(&node.name),
            false => partial.push(node),
        }
    }
    partial.into_iter().rev().for_each(|node| node.name = names.fresh(&node.name));
    graph
}
