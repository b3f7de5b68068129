//! Data parallelism: every replica gets the mean of all their gradients.

use tuck_ir::{Diagnostic, Graph, Name, Node, Output, Value};
use tuck_ops::{Builder, Checked, Editor, Oracle};

use super::names::weights_by_gradient;

/// The graph in which each output `grad.NAME` is averaged over the replicas, in place. With one
/// replica, it is unchanged.
pub fn average_gradients(oracle: &dyn Oracle, graph: Graph) -> Checked<Graph> {
    if oracle.library().replicas() == 1 {
        return Ok(graph);
    }
    let weights_by_gradient = weights_by_gradient(&graph);

    let mut editor = Editor::new(oracle, &graph);
    for (value, node) in graph.iter() {
        if weights_by_gradient.contains_key(&node.name) {
            // The mean will take this name.
            let name = editor.builder().names().fresh(&node.name);
            let operands = editor.operands(value);
            editor.replace(value, &Node { name, ..node.clone() }, &operands);
        } else {
            editor.keep(value);
        }
    }

    let mut outputs = editor.outputs();
    for output in &mut outputs {
        if let Some(&weight) = weights_by_gradient.get(&output.name) {
            output.value = add_mean(editor.builder(), output, &graph[weight].name)?;
        }
    }
    Ok(editor.finish_with(outputs).graph)
}

/// Adds the mean over the replicas of an output, which is the gradient of `weight`.
fn add_mean(builder: &mut Builder<'_>, gradient: &Output, weight: &Name) -> Checked<Value> {
    let local = &builder[gradient.value];
    if local.ty.is_shard() {
        let message = format!("`{weight}` is a shard, so its gradients can't be averaged");
        return Err(Diagnostic::error("training", message)
            .at_value(weight, "this weight")
            .help("declare the whole weight, and let `--pipeline train_sharded` divide it"));
    }
    let origin = local.origin.clone();
    let attributes = [("op", "mean".into()), ("in_place", true.into())];
    let mean = builder.define(&gradient.name, origin, |builder| {
        builder.call("all_reduce", &[gradient.value], attributes)
    });
    mean.map_err(|error| error.at_value(weight, "this weight's gradient is averaged"))
}
