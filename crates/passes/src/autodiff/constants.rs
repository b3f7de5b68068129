//! Constants that are to be trained. An ONNX initializer of one element, such as a lone bias,
//! imports as one.

use std::collections::BTreeSet;

use tuck_ir::{Diagnostic, Graph, Node, OpKind, did_you_mean};
use tuck_ops::Checked;

fn is_float_constant(node: &Node) -> bool {
    node.op.constant().is_some() && node.ty.dtype.is_float() && node.origin.by.is_none()
}

/// The graph in which the constants of these names are weights, with a warning for each other that
/// looks like a bias: it has an axis, and meets a weight or the result of an op on one.
pub fn thaw(graph: &Graph, names: &[String]) -> Checked<(Graph, Vec<Diagnostic>)> {
    let constants = || graph.nodes.iter().filter(|node| is_float_constant(node));
    if let Some(unknown) = names.iter().find(|name| !constants().any(|node| *node.name == ***name))
    {
        return Err(Diagnostic::error(
            "unknown-name",
            format!("`constants` names `{unknown}`, which is no float constant"),
        )
        .help(did_you_mean(unknown, constants().map(|node| &node.name))));
    }
    let is_named = |node: &Node| names.iter().any(|name| **name == *node.name);
    let warn = |Node { name, .. }: &Node| {
        Diagnostic::warning(
            "not-trained",
            format!("`{name}` has one element, so it is a constant and is not trained"),
        )
        .at_value(name, "this constant")
        .help(format!("to train it, add `--set autodiff.constants=[{name}]`"))
    };
    let reads_weight =
        |node: &Node| node.operands.iter().any(|&read| *graph[read].op.kind() == OpKind::Weight);
    let layers = graph.nodes.iter().filter(|node| {
        reads_weight(node) || node.operands.iter().any(|&read| reads_weight(&graph[read]))
    });
    let biases: BTreeSet<_> = layers.flat_map(|layer| &layer.operands).collect();
    let is_lone = |node: &&Node| {
        is_float_constant(node) && node.ty.rank() > 0 && node.ty.elements() == 1 && !is_named(node)
    };
    let warnings = biases.into_iter().map(|&bias| &graph[bias]).filter(is_lone).map(warn);
    let mut thawed = graph.clone();
    thawed
        .nodes
        .iter_mut()
        .filter(|node| is_named(node))
        .for_each(|node| node.op = OpKind::Weight.into());
    let mut order: Vec<_> = thawed.values().collect();
    order.sort_by_key(|&value| !thawed[value].op.is_parameter());
    Ok((thawed.select(&order).0, warnings.collect()))
}
