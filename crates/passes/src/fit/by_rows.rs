//! Taking inputs by rows.
//!
//! Every reader of such an input reads a received copy instead. That alone saves nothing. But the
//! `receive` can be split like any other op, and the input is then never whole in the arena.
//!
//! ```text
//! y = conv(x, w)      ─►      x.received = receive(x, axis=1)
//!                             y = conv(x.received, w)
//! ```

use std::collections::BTreeMap;

use tuck_ir::{Diagnostic, Graph, Node, Op, Provenance, Value, counted, did_you_mean};
use tuck_ops::{Checked, Editor, Oracle, received_inputs};

use crate::auxiliary::add_auxiliary;

/// The graph that receives these inputs, each along its axis if it has one.
pub(super) fn apply(
    oracle: &dyn Oracle,
    graph: &Graph,
    by_rows: &BTreeMap<String, Option<usize>>,
) -> Checked<Graph> {
    let received_already = received_inputs(graph, &oracle.meanings(graph)?);
    let mut axes = BTreeMap::new();
    for (name, &axis) in by_rows {
        let input = find_input(graph, name)?;
        if !received_already.contains(&input) {
            axes.insert(input, row_axis(&graph[input], axis)?);
        }
    }

    // Parameters come first, so the copies are made after the last of them.
    let (parameters, others): (Vec<Value>, Vec<Value>) =
        graph.values().partition(|&value| graph[value].op.is_parameter());
    let mut editor = Editor::new(oracle, graph);
    for parameter in parameters {
        editor.keep(parameter);
    }
    for (input, axis) in axes {
        let receive = Op::named("receive", [("axis", axis.into())]);
        let kept = editor.moved()[input];
        let builder = editor.builder();
        let copy =
            add_auxiliary(builder, Provenance::Offload, &graph[input], "received", &receive, kept)?;
        editor.redirect(input, copy);
    }
    for value in others {
        editor.keep(value);
    }
    Ok(editor.finish().graph)
}

fn find_input(graph: &Graph, name: &str) -> Checked<Value> {
    let found = graph.arguments().find(|(_, input)| *input.name == *name);
    found.map(|(input, _)| input).ok_or_else(|| {
        let message = format!("the model has no input called `{name}` to take by rows");
        let inputs = graph.arguments().map(|(_, input)| &input.name);
        Diagnostic::error("unknown-name", message).help(did_you_mean(name, inputs))
    })
}

fn row_axis(input: &Node, given: Option<usize>) -> Checked<usize> {
    let Node { name, ty, .. } = input;
    let refusal = |message: String, help: &str| {
        Diagnostic::error("by-rows", message).at_value(name, "this input").help(help)
    };
    if ty.is_bounded() {
        let message = format!("`{name}` is {ty}, and only an input of one size can come by rows");
        return Err(refusal(message, "give each of its dimensions one size, or take it whole"));
    }
    if ty.elements() <= 1 {
        return Err(refusal(format!("`{name}` is {ty}, which has no rows"), "take it whole"));
    }

    let axis = given.or(ty.shape.iter().position(|&extent| extent > 1)).unwrap_or(0);
    if axis >= ty.rank() {
        let message =
            format!("`{name}` has {}, and no axis {axis}", counted(ty.rank(), "dimension"));
        return Err(refusal(message, "axes count from 0"));
    }
    Ok(axis)
}
