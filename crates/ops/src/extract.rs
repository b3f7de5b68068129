//! Making functions of stretches of a graph, which is the reverse of writing calls out.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{
    Function, Graph, Invocation, Name, Names, Node, OpKind, Operands, Origin, Output, Value,
};

use crate::{Builder, Oracle, function, prune};

/// Consecutive nodes that are to become a call.
#[derive(Clone, Debug)]
pub struct Stretch {
    /// Their positions. None is a parameter.
    pub nodes: Range<usize>,
    /// What to call the function, unless an equal one exists already.
    pub name: Name,
    /// What to take off the front of the nodes' names.
    pub prefix: String,
}

/// The graph with a call in place of each stretch. Stretches are disjoint and in order, and equal
/// ones share a function. One of which nothing is read later stays as it is, since a function must
/// return something.
pub fn extract_calls(oracle: &dyn Oracle, graph: &Graph, stretches: &[Stretch]) -> Graph {
    let (users, returned) = (graph.users(), graph.returned());
    let (mut builder, mut moved) =
        (Builder::rebuilding(oracle, graph), graph.values().collect::<Vec<_>>());
    let existing = graph.functions();
    let mut names: Names = existing.iter().map(|function| &function.name).collect();
    let mut functions: FxHashMap<Graph, Arc<Function>> = existing
        .into_iter()
        .map(|function| (unnamed(function.graph()), function.clone()))
        .collect();
    let (mut stretches, mut next) = (stretches.iter().peekable(), 0);
    while next < graph.nodes.len() {
        let stretch = stretches.next_if(|stretch| stretch.nodes.start == next);
        let nodes = stretch.map_or(next..next + 1, |stretch| stretch.nodes.clone());
        let escapes = |value: &Value| {
            let is_read_later = users[*value].last().is_some_and(|user| user.index() >= nodes.end);
            !graph[*value].op.is_source() && (is_read_later || returned[*value])
        };
        let results: Vec<_> = nodes.clone().map(Value::at).filter(escapes).collect();
        let stretch = stretch.filter(|_| !results.is_empty());
        next = nodes.end;
        // Constants stay, for whatever else reads them.
        for value in
            nodes.map(Value::at).filter(|&value| stretch.is_none() || graph[value].op.is_source())
        {
            let operands: Vec<_> =
                graph[value].operands.iter().map(|operand| moved[*operand]).collect();
            moved[value] = builder.copy(&graph[value], &operands);
        }
        let Some(stretch) = stretch else { continue };
        let (body, arguments) = carve(graph, stretch, &results);
        let made = || function(oracle.library(), &names.fresh(&stretch.name), body.clone(), None);
        let function = functions.entry(unnamed(&body)).or_insert_with(made);
        let arguments: Vec<_> = arguments.iter().map(|argument| moved[*argument]).collect();
        for (result, &value) in results.iter().enumerate() {
            let op = OpKind::Call(Invocation { function: function.clone(), result }).into();
            moved[value] = builder.copy(&Node { op, ..graph[value].clone() }, &arguments);
        }
    }
    prune(oracle, &builder.finish_like(graph, &moved)).graph
}

/// A stretch as a graph of its own, and the values that it reads. It has its own copy of each
/// constant.
fn carve(graph: &Graph, stretch: &Stretch, results: &[Value]) -> (Graph, Vec<Value>) {
    let steps =
        || stretch.nodes.clone().map(Value::at).filter(|&value| !graph[value].op.is_source());
    let (mut outside, mut seen) = (Vec::new(), rustc_hash::FxHashSet::default());
    for &operand in steps().flat_map(|value| &graph[value].operands) {
        let is_outside = operand.index() < stretch.nodes.start || graph[operand].op.is_source();
        outside.extend((is_outside && seen.insert(operand)).then_some(operand));
    }
    let (constants, arguments): (Vec<_>, Vec<_>) =
        outside.into_iter().partition(|&value| graph[value].op.constant().is_some());
    let (mut body, mut names, mut places) =
        (Graph::default(), Names::default(), FxHashMap::default());
    for (position, value) in arguments.iter().copied().chain(constants).chain(steps()).enumerate() {
        let old = &graph[value];
        let name = names.fresh(&old.name.strip_prefix(&stretch.prefix).unwrap_or(&old.name).into());
        let origin = Origin { sources: Default::default(), ..old.origin.clone() };
        body.nodes.push(if position < arguments.len() {
            let origin = Origin { placement: origin.placement, ..Origin::default() };
            Node {
                name,
                op: OpKind::Input.into(),
                operands: Operands::new(),
                ty: old.ty.clone(),
                origin,
            }
        } else {
            Node {
                name,
                operands: old.operands.iter().map(|operand| places[operand]).collect(),
                origin,
                ..old.clone()
            }
        });
        places.insert(value, Value::at(position));
    }
    let output = |result: &Value| Output::new(body[places[result]].name.clone(), places[result]);
    body.outputs = results.iter().map(output).collect();
    (body, arguments)
}

/// What is left of a graph without its names and provenance.
fn unnamed(graph: &Graph) -> Graph {
    let (mut graph, blank) = (graph.clone(), Name::default());
    for node in &mut graph.nodes {
        (node.name, node.origin) =
            (blank.clone(), Origin { placement: node.origin.placement, ..Origin::default() });
    }
    graph.outputs.iter_mut().for_each(|output| output.name = blank.clone());
    graph
}
