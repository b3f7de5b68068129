//! Leaving out the outputs that nobody wants.

use tuck_ir::{Diagnostic, Graph, Output, did_you_mean};
use tuck_ops::{Checked, Oracle, prune};

/// The graph with just the results of these names, in this order, and without the work that only
/// the others need.
///
/// Inputs and updates of weights stay. If no name is given, everything does.
pub fn select(oracle: &dyn Oracle, graph: &Graph, names: &[String]) -> Checked<Graph> {
    if names.is_empty() {
        return Ok(graph.clone());
    }
    for name in names {
        if !graph.results().any(|output| *output.name == **name) {
            return Err(unknown_output(graph, name));
        }
    }

    let position = |output: &Output| names.iter().position(|name| **name == *output.name);
    let mut selected = graph.clone();
    selected.outputs.retain(|output| output.into.is_some() || position(output).is_some());
    // Updates go after the results.
    selected.outputs.sort_by_key(|output| position(output).unwrap_or(names.len()));
    Ok(prune(oracle, &selected).graph)
}

fn unknown_output(graph: &Graph, name: &str) -> Diagnostic {
    let message = format!("`outputs` names `{name}`, which is not an output");
    let error = Diagnostic::error("unknown-name", message);
    // The user may have named a value that is returned under another name.
    match graph.results().find(|output| *graph[output.value].name == *name) {
        Some(output) => {
            error.help(format!("write `{}`, the name that it is returned under", output.name))
        }
        None => error.help(did_you_mean(name, graph.results().map(|output| &output.name))),
    }
}
