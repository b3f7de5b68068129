//! The verifier of graphs. It trusts nothing that a pass recorded.
//!
//! A graph is well formed when its parameters come first, every name is unique, every operand is
//! defined before it is read, and every node has the op and the type that its declaration gives.
//! Each update goes into a weight of its own, and has its type.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Graph, Output};

use crate::{Checked, Oracle};

/// Refuses a graph that is not well formed.
pub fn verify(oracle: &dyn Oracle, graph: &Graph) -> Checked<()> {
    graph.with_callees().try_for_each(|graph| one(oracle, graph))
}

fn one(oracle: &dyn Oracle, graph: &Graph) -> Checked<()> {
    let mut names = FxHashSet::default();
    let parameters = graph.nodes.iter().take_while(|node| node.op.is_parameter()).count();
    for (value, node) in graph.iter() {
        let fault = |what: &str| {
            Err(Diagnostic::bug(format!("`{}` {what}", node.name)).at_value(&node.name, "here"))
        };
        if !names.insert(&node.name) {
            return fault("is defined twice");
        }
        if node.op.is_parameter() && value.index() >= parameters {
            return fault("is a parameter, but comes after an op");
        }
        if node.operands.iter().any(|&operand| operand >= value) {
            return fault("reads a value that is not defined yet");
        }
        let meaning = oracle.meaning(graph, value)?;
        if meaning.result != node.ty
            || node.op.constant().is_some_and(|tensor| *tensor.ty() != node.ty)
        {
            return fault(&format!("is recorded as {}, but is {}", node.ty, meaning.result));
        }
        if meaning.op != node.op {
            return fault("has attributes that are not in normal form");
        }
    }
    if let Some(output) =
        graph.outputs.iter().find(|output| output.value.index() >= graph.nodes.len())
    {
        return Err(Diagnostic::bug(format!("the output `{}` is not defined", output.name)));
    }
    let mut weights: FxHashMap<_, _> =
        graph.weights().map(|(_, node)| (&node.name, &node.ty)).collect();
    let is_astray = |output: &&Output| {
        output
            .into
            .as_ref()
            .is_some_and(|weight| weights.remove(weight) != Some(&graph[output.value].ty))
    };
    match graph.outputs.iter().find(is_astray) {
        Some(output) => {
            Err(Diagnostic::bug(format!("the update `{}` has no weight of its own", output.name)))
        }
        None => Ok(()),
    }
}
