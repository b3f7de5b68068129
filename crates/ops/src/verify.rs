//! The verifier of graphs. It trusts nothing that a pass recorded.
//!
//! A graph is well formed when its parameters come first, every name is unique, every operand is
//! defined before it is read, and every node has the op and the type that its declaration gives.
//! Each update goes into a weight or a state of its own, and has its type.

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{Diagnostic, Graph, OpClass, State};

use crate::{Checked, Oracle};

/// Refuses a graph that is not well formed, or that calls one.
pub fn verify(oracle: &dyn Oracle, graph: &Graph) -> Checked<()> {
    for graph in graph.with_callees() {
        verify_nodes(oracle, graph)?;
        verify_outputs(graph)?;
    }
    Ok(())
}

fn verify_nodes(oracle: &dyn Oracle, graph: &Graph) -> Checked<()> {
    let mut names = FxHashSet::default();
    let mut is_past_parameters = false;
    for (value, node) in graph.iter() {
        let fault = |what: &str| {
            Err(Diagnostic::bug(format!("`{}` {what}", node.name)).at_value(&node.name, "here"))
        };
        if !names.insert(&node.name) {
            return fault("is defined twice");
        }
        if node.op.is_parameter() && is_past_parameters {
            return fault("is a parameter, but comes after an op");
        }
        is_past_parameters |= !node.op.is_parameter();
        if node.operands.iter().any(|&operand| operand >= value) {
            return fault("reads a value that is not defined yet");
        }

        let meaning = oracle.meaning(graph, value)?;
        // The meaning of a constant takes the node's word for its type, so ask the tensor too.
        let is_wrong_constant = node.op.constant().is_some_and(|tensor| *tensor.ty() != node.ty);
        if meaning.result != node.ty || is_wrong_constant {
            return fault(&format!("is recorded as {}, but is {}", node.ty, meaning.result));
        }
        if meaning.op != node.op {
            return fault("has attributes that are not in normal form");
        }
    }
    Ok(())
}

fn verify_outputs(graph: &Graph) -> Checked<()> {
    for output in &graph.outputs {
        if graph.nodes.get(output.value).is_none() {
            return Err(Diagnostic::bug(format!("the output `{}` is not defined", output.name)));
        }
    }

    let parameters = graph.nodes.iter().filter(|node| node.op.is_parameter());
    let mut unclaimed: FxHashMap<_, _> = parameters.map(|node| (&node.name, node)).collect();
    for output in &graph.outputs {
        let Some(into) = &output.into else { continue };
        let next = &graph[output.value].ty;
        let is_sound = unclaimed.remove(into).is_some_and(|old| match old.op.class() {
            OpClass::Input => State::check_types(old, &output.name, next).is_ok(),
            _ => old.ty == *next,
        });
        if !is_sound {
            let message = format!("the update `{}` has no weight or state of its own", output.name);
            return Err(Diagnostic::bug(message));
        }
    }
    graph.check_growths()
}
