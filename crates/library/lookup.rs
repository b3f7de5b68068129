//! Finding a graph's inputs, outputs and weights by the names that a caller gives.

use tuck_ir::{Diagnostic, Graph, Name, Node, Output, did_you_mean};
use tuck_ops::Checked;

use crate::state::check_not_state;

pub(crate) fn find_input<'g>(graph: &'g Graph, name: &str) -> Checked<&'g Node> {
    let found = find_parameter(name, "input", graph.arguments().map(|(_, input)| input));
    found.map_err(|unknown| check_not_state(graph, name).err().unwrap_or(unknown))
}

pub(crate) fn find_output<'g>(graph: &'g Graph, name: &str) -> Checked<&'g Output> {
    let found = graph.results().find(|output| *output.name == *name);
    found.ok_or_else(|| unknown_name(name, "output", graph.results().map(|output| &output.name)))
}

/// The input or weight of this name. `noun` says which of the two the `parameters` are.
pub(crate) fn find_parameter<'g>(
    name: &str,
    noun: &str,
    parameters: impl Iterator<Item = &'g Node>,
) -> Checked<&'g Node> {
    let mut known = Vec::new();
    for parameter in parameters {
        if *parameter.name == *name {
            return Ok(parameter);
        }
        known.push(&parameter.name);
    }
    Err(unknown_name(name, noun, known))
}

fn unknown_name<'a>(
    name: &str,
    noun: &str,
    known: impl IntoIterator<Item = &'a Name>,
) -> Diagnostic {
    Diagnostic::error("unknown-name", format!("the model has no {noun} called `{name}`"))
        .help(did_you_mean(name, known))
}

pub(crate) fn not_given(parameter: &Node, noun: &str) -> Diagnostic {
    Diagnostic::error("missing", format!("the {noun} `{}` was not given", parameter.name))
        .at_value(&parameter.name, "declared here")
}
