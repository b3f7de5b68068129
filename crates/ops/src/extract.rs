//! Making functions of stretches of a graph, which is the reverse of writing calls out.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{
    Edited, Function, Graph, Invocation, Name, Names, Node, OpKind, Operands, Origin, Output,
    Value, ValueMap,
};

use crate::{Editor, Library, Oracle, function};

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

impl Stretch {
    fn values(&self) -> impl Iterator<Item = Value> + use<> {
        self.nodes.clone().map(Value::at)
    }

    fn contains(&self, value: Value) -> bool {
        self.nodes.contains(&value.index())
    }
}

/// The graph with a call in place of each stretch. Stretches are disjoint and in order, and equal
/// ones share a function. One of which nothing is read later stays as it is, since a function must
/// return something.
pub fn extract_calls(oracle: &dyn Oracle, graph: &Graph, stretches: &[Stretch]) -> Edited {
    let users = graph.users();
    let returned = graph.returned();
    let mut functions = FunctionTable::of(graph);
    let mut editor = Editor::new(oracle, graph);

    let mut stretches = stretches.iter().peekable();
    let mut next = 0;
    while next < graph.nodes.len() {
        let Some(stretch) = stretches.next_if(|stretch| stretch.nodes.start == next) else {
            editor.keep(Value::at(next));
            next += 1;
            continue;
        };
        next = stretch.nodes.end;

        let results = escaping(graph, stretch, &users, &returned);
        for value in stretch.values() {
            // Constants stay, for whatever else reads them.
            if results.is_empty() || graph[value].op.is_source() {
                editor.keep(value);
            }
        }
        if results.is_empty() {
            continue;
        }

        let CarvedStretch { body, arguments } = carve(graph, stretch, &results);
        let function = functions.intern(oracle.library(), &stretch.name, body);
        let arguments = editor.moved().all(&arguments);
        for (result, &value) in results.iter().enumerate() {
            let op = OpKind::Call(Invocation { function: function.clone(), result }).into();
            editor.replace(value, &Node { op, ..graph[value].clone() }, &arguments);
        }
    }
    editor.finish_pruned()
}

/// The values that a stretch computes for the rest of the graph.
fn escaping(
    graph: &Graph,
    stretch: &Stretch,
    users: &ValueMap<Operands>,
    returned: &ValueMap<bool>,
) -> Vec<Value> {
    let escapes = |&value: &Value| {
        let is_read_later = users[value].last().is_some_and(|&user| !stretch.contains(user));
        !graph[value].op.is_source() && (is_read_later || returned[value])
    };
    stretch.values().filter(escapes).collect()
}

/// The functions of a model, by what they compute.
struct FunctionTable {
    names: Names,
    /// The keys are [`unnamed`], so that bodies which differ only in names share a function.
    by_body: FxHashMap<Graph, Arc<Function>>,
}

impl FunctionTable {
    fn of(graph: &Graph) -> Self {
        let existing = graph.functions();
        let names = existing.iter().map(|function| &function.name).collect();
        let entries =
            existing.iter().map(|&function| (unnamed(function.graph()), function.clone()));
        Self { names, by_body: entries.collect() }
    }

    /// The function with this body. If there is none yet, one is made and named after `stem`.
    fn intern(&mut self, library: &Library, stem: &Name, body: Graph) -> Arc<Function> {
        let entry = self.by_body.entry(unnamed(&body));
        entry.or_insert_with(|| function(library, &self.names.fresh(stem), body, None)).clone()
    }
}

/// A stretch as a graph of its own.
struct CarvedStretch {
    /// It has its own copy of each constant that it reads.
    body: Graph,
    /// The value of the caller that each of its parameters stands for.
    arguments: Vec<Value>,
}

/// Copies a stretch into a graph that returns `results`.
fn carve(graph: &Graph, stretch: &Stretch, results: &[Value]) -> CarvedStretch {
    let steps: Vec<_> = stretch.values().filter(|&value| !graph[value].op.is_source()).collect();
    let mut arguments = Vec::new();
    let mut constants = Vec::new();
    let mut seen = FxHashSet::default();
    for &operand in steps.iter().flat_map(|&step| &graph[step].operands) {
        if !seen.insert(operand) {
            continue;
        }
        if graph[operand].op.constant().is_some() {
            constants.push(operand);
        } else if graph[operand].op.is_parameter() || !stretch.contains(operand) {
            arguments.push(operand);
        }
    }

    let mut names = Names::default();
    let mut local_name = |node: &Node| {
        let stem = node.name.strip_prefix(&stretch.prefix).unwrap_or(&node.name);
        names.fresh(&stem.into())
    };
    let mut body = Graph::default();
    // An editor's table has an entry for every value, which would be too dear for each stretch.
    let mut copies: FxHashMap<Value, Value> = FxHashMap::default();
    for &argument in &arguments {
        let old = &graph[argument];
        let parameter = Node {
            name: local_name(old),
            op: OpKind::Input.into(),
            operands: Operands::new(),
            ty: old.ty.clone(),
            origin: Origin::default().placed(old.origin.placement),
        };
        copies.insert(argument, body.nodes.push_and_get_key(parameter));
    }
    for value in constants.into_iter().chain(steps) {
        let old = &graph[value];
        let copy = Node {
            name: local_name(old),
            operands: old.operands.iter().map(|operand| copies[operand]).collect(),
            // The sources are names in the caller, and other callers have others.
            origin: Origin { sources: Default::default(), ..old.origin.clone() },
            ..old.clone()
        };
        copies.insert(value, body.nodes.push_and_get_key(copy));
    }
    for result in results {
        let output = Output::new(body[copies[result]].name.clone(), copies[result]);
        body.outputs.push(output);
    }
    CarvedStretch { body, arguments }
}

/// What is left of a graph without its names and provenance.
fn unnamed(graph: &Graph) -> Graph {
    let blank = Name::default();
    let mut graph = graph.clone();
    for node in &mut graph.nodes {
        node.name = blank.clone();
        node.origin = Origin::default().placed(node.origin.placement);
    }
    for output in &mut graph.outputs {
        output.name = blank.clone();
    }
    graph
}
