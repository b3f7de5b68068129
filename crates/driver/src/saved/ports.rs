//! Checking that a saved program takes and gives just what its model does.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Diagnostic, Graph, Name, State, Type, listed};
use tuck_ops::Checked;

use super::{SAVE_AGAIN, refusal};

/// The types of a graph's inputs, outputs or weights, by name.
type Ports<'g> = BTreeMap<&'g Name, &'g Type>;

/// Refuses a `saved` graph, from the file `plan`, whose ports are not those of the `source`.
pub(super) fn check(plan: &Name, saved: &Graph, source: &Graph) -> Checked<()> {
    check_same(plan, "input", &inputs(saved), &inputs(source))?;
    check_same(plan, "output", &outputs(saved), &outputs(source))?;
    check_ties(plan, saved, source)?;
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

/// Refuses a plan in which an input is not the state that it is now, or has another next value.
fn check_ties(plan: &Name, saved: &Graph, source: &Graph) -> Checked<()> {
    let ties = |graph: &Graph| -> BTreeSet<(Name, Name)> {
        let names =
            |it: State| (graph[it.input].name.clone(), graph.outputs[it.position].name.clone());
        graph.states().into_iter().map(names).collect()
    };
    match ties(saved).symmetric_difference(&ties(source)).next() {
        Some((input, _)) => {
            Err(mismatch(format!("the plan `{plan}` ties `{input}` in another way")))
        }
        None => Ok(()),
    }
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
            let wanted = with_ranges(wanted);
            let planned = with_ranges(planned);
            let message =
                format!("the {noun} `{name}` is {wanted}, but the plan `{plan}` is for {planned}");
            return Err(mismatch(message));
        }
    }
    Ok(())
}

/// A type in words. Two may differ only in the ranges of their dimensions.
fn with_ranges(ty: &Type) -> String {
    if ty.is_bounded() { format!("{ty} ({})", listed(ty.dimensions())) } else { ty.to_string() }
}

fn mismatch(message: String) -> Diagnostic {
    refusal(message).help(format!(
        "give the inputs, pipeline and target that the plan was saved with, or {SAVE_AGAIN}"
    ))
}
