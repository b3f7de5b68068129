//! The names and the provenance of backward nodes.
//!
//! The gradient of `h` is `grad.h`, and the nodes on the way to it are `grad.h.1`, `grad.h.2` and
//! so on.
//!
//! For a weight, that name is an interface: an output `grad.w` is the gradient of `w`, whether
//! `autodiff` made it or the user wrote it. Later passes find the pairs with
//! [`weights_by_gradient`].

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Graph, Name, Origin, Provenance, Value};
use tuck_ops::{Checked, taken_names};

use super::sweep::BackwardEdge;

/// The name of a value's gradient.
pub fn gradient_name(value: &str) -> Name {
    format!("grad.{value}").into()
}

/// Each weight, under the name that an output must have to be its gradient.
pub(crate) fn weights_by_gradient(graph: &Graph) -> FxHashMap<Name, Value> {
    graph.weights().map(|(weight, node)| (gradient_name(&node.name), weight)).collect()
}

/// Refuses a graph that already uses the name of a weight's gradient.
pub(super) fn check_free(graph: &Graph, weights: &[Value]) -> Checked<()> {
    let mut taken: FxHashSet<&Name> = graph.nodes.iter().map(|node| &node.name).collect();
    taken.extend(graph.outputs.iter().map(|output| &output.name));
    for &weight in weights {
        let name = gradient_name(&graph[weight].name);
        if taken.contains(&name) {
            return Err(Diagnostic::error(
                "duplicate-name",
                format!("the graph already has a `{name}`"),
            )
            .at_value(&name, "a gradient needs this name")
            .help("rename it, and run `autodiff` only once"));
        }
    }
    Ok(())
}

/// Gives all the nodes of each edge the name of the gradient that they work towards, and places
/// them with the forward op.
pub(super) fn name_after_gradients(graph: &mut Graph, edges: &[BackwardEdge]) {
    let mut end = graph.nodes.next_key();
    for edge in edges.iter().rev() {
        let name = gradient_name(&graph[edge.operand].name);
        let placement = graph[edge.reader].origin.placement;
        let origin = Origin::made_by(Provenance::Autodiff).placed(placement);
        for node in &mut graph.nodes[edge.first_node..end] {
            node.name = name.clone();
            node.origin = origin.clone();
        }
        end = edge.first_node;
    }
}

/// Makes the names of the backward nodes unique. The last node of each name is the whole gradient
/// and keeps that name, and the rest are numbered.
pub(super) fn make_unique(graph: &mut Graph, forward: &Graph) {
    let mut names = taken_names(forward);
    let mut seen = FxHashSet::default();
    let mut intermediates = Vec::new();
    // The forward graph had no dead node, so all of it is still at the front.
    for node in graph.nodes[forward.nodes.next_key()..].iter_mut().rev() {
        if seen.insert(node.name.clone()) {
            node.name = names.fresh(&node.name);
        } else {
            intermediates.push(node);
        }
    }
    for node in intermediates.into_iter().rev() {
        node.name = names.fresh(&node.name);
    }
}
