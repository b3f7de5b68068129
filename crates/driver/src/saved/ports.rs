//! Checking that a saved program takes and gives just what its model does.

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Graph, Name, Type};
use tuck_ops::Checked;

use super::{SAVE_AGAIN, refusal};

/// The types of a graph's inputs, outputs or weights, by name.
type Ports<'g> = BTreeMap<&'g Name, &'g Type>;

/// Refuses a `saved` graph, from the file `plan`, whose ports are not those of the `source`.
pub(super) fn check(plan: &Name, saved: &Graph, source: &Graph) -> Checked<()> {
    check_same(plan, "input", &inputs(saved), &inputs(source))?;
    check_same(plan, "output", &outputs(saved), &outputs(source))?;
    // The passes may have found that a weight is never read.
    check_within(plan, "weight", &weights(saved), &weights(source))
}

fn inputs(graph: &Graph) -> Ports<'_> {
    graph.inputs().map(|(_, node)| (&node.name, &node.ty)).collect()
}

fn outputs(graph: &Graph) -> Ports<'_> {
    graph.results().map(|output| (&output.name, &graph[output.value].ty)).collect()
}

fn weights(graph: &Graph) -> Ports<'_> {
    graph.weights().map(|(_, node)| (&node.name, &node.ty)).collect()
}

fn check_same(plan: &Name, noun: &str, saved: &Ports<'_>, source: &Ports<'_>) -> Checked<()> {
    if let Some(name) = source.keys().find(|name| !saved.contains_key(*name)) {
        return Err(mismatch(format!("the plan `{plan}` has no {noun} `{name}`")));
    }
    check_within(plan, noun, saved, source)
}

/// Refuses any of the `saved` ports that the source doesn't have.
fn check_within(plan: &Name, noun: &str, saved: &Ports<'_>, source: &Ports<'_>) -> Checked<()> {
    for (name, planned) in saved {
        let Some(wanted) = source.get(name) else {
            let message = format!("the plan `{plan}` has the {noun} `{name}`, which isn't one now");
            return Err(mismatch(message));
        };
        if planned.whole() != wanted.whole() {
            let message =
                format!("the {noun} `{name}` is {wanted}, but the plan `{plan}` is for {planned}");
            return Err(mismatch(message));
        }
    }
    Ok(())
}

fn mismatch(message: String) -> Diagnostic {
    refusal(message).help(format!(
        "give the inputs, pipeline and target that the plan was saved with, or {SAVE_AGAIN}"
    ))
}
