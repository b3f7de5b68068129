//! Calls: making functions, and writing their calls out.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{
    Function, FunctionBody, Graph, Invocation, Limit, Name, Node, Op, OpKind, Operands, Origin,
    Plan, Provenance, Renumbering, Storage, Value, ValueMap,
};

use crate::{Checked, Editor, Library, Oracle};

/// The graph that is compiled unless another is named.
pub const MAIN: &str = "main";

/// The function that a graph is. A call copies its arguments in, so a weight among its parameters
/// becomes an input.
pub fn function(
    library: &Library,
    name: &str,
    mut graph: Graph,
    storage: Option<ValueMap<Storage>>,
) -> Arc<Function> {
    for node in &mut graph.nodes {
        if node.op.is_parameter() {
            node.op = OpKind::Input.into();
        }
    }
    let has_effects = graph.nodes.iter().any(|node| library.has_effects(&node.op));
    let body = match storage {
        Some(storage) => FunctionBody::Plan(Plan { graph, storage }),
        None => FunctionBody::Graph(graph),
    };
    Arc::new(Function { name: function_name(library, name), body, has_effects })
}

/// What a graph is called as a function. In a printed program, a function would hide the op of its
/// name.
pub fn function_name(library: &Library, name: &str) -> Name {
    if library.find(name).is_some() || name == MAIN {
        format!("{name}.graph").into()
    } else {
        name.into()
    }
}

/// Refuses a graph whose calls are nested too deep to be written out.
pub(crate) fn check_nesting(graph: &Graph) -> Checked<()> {
    let mut depths: FxHashMap<&Name, usize> = FxHashMap::default();
    for function in graph.functions() {
        let callees = function.graph().nodes.iter().filter_map(|node| node.op.invocation());
        let depth = 1 + callees.map(|callee| depths[&callee.function.name]).max().unwrap_or(0);
        // The call of `graph` is one more.
        Limit::CALL_DEPTH.check(depth + 1, "this nesting")?;
        depths.insert(&function.name, depth);
    }
    Ok(())
}

/// For each node that is the first result of a call, all the nodes that are results of that call.
pub fn call_results(graph: &Graph) -> FxHashMap<Value, Operands> {
    let mut calls: FxHashMap<Value, Operands> = FxHashMap::default();
    // The first result of the latest call of each function on each list of arguments.
    let mut latest: FxHashMap<(&Name, &[Value]), Value> = FxHashMap::default();
    let position_of = |value: Value| graph[value].op.invocation().map(|call| call.result);

    for (value, node) in graph.iter() {
        let Some(Invocation { function, result }) = node.op.invocation() else { continue };
        // The results of a call with side effects stay in order, whatever a pass makes of their
        // operands.
        let arguments = if function.has_effects { &[] } else { &node.operands[..] };
        let first = latest.entry((&function.name, arguments)).or_insert(value);

        // A call gives each result once, so a result that comes again starts another call.
        let mut earlier_results = calls.get(first).into_iter().flatten();
        if earlier_results.any(|&earlier| position_of(earlier) == Some(*result)) {
            *first = value;
        }
        calls.entry(*first).or_default().push(value);
    }
    calls
}

/// The graph with each function that it calls replaced by what `edit` makes of it. Callees are
/// edited first. There is no result for a graph that calls nothing.
pub fn map_functions(
    graph: &Graph,
    mut edit: impl FnMut(Function) -> Checked<Arc<Function>>,
) -> Checked<Option<Graph>> {
    let mut edited = FxHashMap::default();
    for function in graph.functions() {
        let body = with_callees_replaced(function.graph(), &edited);
        let replacement = edit(function.with_graph(body))?;
        edited.insert(function.name.clone(), replacement);
    }
    Ok((!edited.is_empty()).then(|| with_callees_replaced(graph, &edited)))
}

/// The graph in which each call goes to the one of `functions` that has its callee's name.
fn with_callees_replaced(graph: &Graph, functions: &FxHashMap<Name, Arc<Function>>) -> Graph {
    let mut graph = graph.clone();
    // Making a call's op hashes the whole function, so equal calls share one op.
    let mut ops: FxHashMap<(Name, usize), Op> = FxHashMap::default();
    for node in &mut graph.nodes {
        let Some(call) = node.op.invocation() else { continue };
        let name = &call.function.name;
        let op = ops.entry((name.clone(), call.result)).or_insert_with(|| {
            let function = functions[name].clone();
            OpKind::Call(Invocation { function, result: call.result }).into()
        });
        node.op = op.clone();
    }
    graph
}

/// The graph with its calls written out, but for those of the functions that it `keeps`.
pub fn inline_calls(
    oracle: &dyn Oracle,
    graph: &Graph,
    keeps: &dyn Fn(&Function) -> bool,
) -> Checked<Graph> {
    let inline_within = |old: Function| {
        // An edit would cost a planned function its plan.
        if keeps(&old) && old.plan().is_some() {
            return Ok(Arc::new(old));
        }
        let graph = write_out(oracle, old.graph(), keeps)?;
        Ok(Arc::new(old.with_body(FunctionBody::Graph(graph))))
    };
    // Callees come first, so that one level is all that is left to write out in each caller.
    match map_functions(graph, inline_within)? {
        Some(caller) => write_out(oracle, &caller, keeps),
        None => Ok(graph.clone()),
    }
}

/// Writes out one level of calls.
fn write_out(
    oracle: &dyn Oracle,
    graph: &Graph,
    keeps: &dyn Fn(&Function) -> bool,
) -> Checked<Graph> {
    let calls = call_results(graph);
    let mut editor = Editor::new(oracle, graph);
    for (value, node) in graph.iter() {
        let Some(call) = node.op.invocation().filter(|call| !keeps(&call.function)) else {
            editor.keep(value);
            continue;
        };
        // All the results of a call are defined together, at the first of them.
        let Some(results) = calls.get(&value) else { continue };
        let function = &call.function;
        let arguments = editor.operands(value);
        let outputs = copy_body(&mut editor, function, node, &arguments);

        for &result in results {
            let position = graph[result].op.invocation().map_or(0, |call| call.result);
            let origin = graph[result].origin.remade_by(Provenance::Named(function.name.clone()));
            // The output may be an argument or another result, and so can't simply be renamed.
            editor.redefine(result, origin, |builder| {
                builder.call("identity", &[outputs[position]], [])
            })?;
        }
    }
    Ok(editor.finish_pruned().graph)
}

/// Adds the nodes of a function for one `call` of it, and gives its outputs.
///
/// A value `h` of the call that gives `y` is named `y/h`.
fn copy_body(
    editor: &mut Editor<'_>,
    function: &Function,
    call: &Node,
    arguments: &[Value],
) -> Vec<Value> {
    let body = function.graph();
    let mut copies = Renumbering::empty(body);
    for (parameter, &argument) in body.values().zip(arguments) {
        copies.set(parameter, argument);
    }

    let builder = editor.builder();
    for (value, node) in body.iter().skip(arguments.len()) {
        let name = builder.names().fresh(&format!("{}/{}", call.name, node.name).into());
        let placement = node.origin.placement.or(call.origin.placement);
        let origin = Origin::made_by(Provenance::Named(function.name.clone())).placed(placement);
        let operands = copies.all(&node.operands);
        copies.set(value, builder.copy(&Node { name, origin, ..node.clone() }, &operands));
    }
    body.outputs.iter().map(|output| copies[output.value]).collect()
}
