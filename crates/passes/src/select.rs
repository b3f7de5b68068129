//! Leaving out the outputs that nobody wants.

use tuck_ir::{Diagnostic, Graph, did_you_mean};
use tuck_ops::{Checked, Oracle, prune};

/// The graph with just the results of these names, in this order, and without the work that only
/// the others need.
///
/// Inputs and updates of weights stay, and so does everything if no name is given.
pub fn select(oracle: &dyn Oracle, graph: &Graph, names: &[String]) -> Checked<Graph> {
    if names.is_empty() {
        return Ok(graph.clone());
    }
    let known = || graph.results().map(|output| &output.name);
    if let Some(unknown) = names.iter().find(|name| known().all(|own| **own != ***name)) {
        let error = Diagnostic::error(
            "unknown-name",
            format!("`outputs` names `{unknown}`, which is no output"),
        );
        return Err(match graph.results().find(|output| *graph[output.value].name == **unknown) {
            Some(output) => {
                error.help(format!("write `{}`, the name that it is returned under", output.name))
            }
            None => error.help(did_you_mean(unknown, known())),
        });
    }
    let position = |name: &str| names.iter().position(|wanted| wanted == name);
    let mut selected = graph.clone();
    selected.outputs.retain(|output| output.into.is_some() || position(&output.name).is_some());
    selected.outputs.sort_by_key(|output| position(&output.name).unwrap_or(names.len()));
    Ok(prune(oracle, &selected).graph)
}
