//! Data parallelism: every replica gets the mean of all their gradients.

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Graph, Node};
use tuck_ops::{Builder, Checked, Oracle};

use super::gradient_name;

/// The graph in which each output `grad.NAME` is averaged over the replicas, in place. One replica
/// needs nothing.
pub fn average_gradients(oracle: &dyn Oracle, graph: Graph) -> Checked<Graph> {
    if oracle.library().replicas() == 1 {
        return Ok(graph);
    }
    let weight_of: FxHashMap<_, _> =
        graph.weights().map(|(_, node)| (gradient_name(&node.name), &node.name)).collect();
    let (mut builder, mut outputs) = (Builder::rebuilding(oracle, &graph), graph.outputs.clone());
    for node in &graph.nodes {
        // The mean takes the gradient's name.
        let name = if weight_of.contains_key(&node.name) {
            builder.names().fresh(&node.name)
        } else {
            node.name.clone()
        };
        builder.copy(&Node { name, ..node.clone() }, &node.operands);
    }
    for output in &mut outputs {
        let Some(weight) = weight_of.get(&output.name) else { continue };
        if graph[output.value].ty.is_shard() {
            return Err(Diagnostic::error(
                "training",
                format!("`{weight}` is a shard, so its gradients can't be averaged"),
            )
            .at_value(weight, "this weight")
            .help("declare the whole weight, and let `--pipeline train_sharded` divide it"));
        }
        let (local, attributes) =
            (output.value, [("op", "mean".into()), ("in_place", true.into())]);
        let origin = graph[local].origin.clone();
        let mean = builder.define(&output.name, origin, |builder| {
            builder.call("all_reduce", &[local], attributes)
        });
        output.value =
            mean.map_err(|error| error.at_value(weight, "this weight's gradient is averaged"))?;
    }
    Ok(Graph { outputs, ..builder.finish([]) })
}
