//! Calls: making functions, and writing their calls out.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{
    Function, FunctionBody, Graph, Invocation, Limit, Name, Node, OpKind, Operands, Origin, Plan,
    Provenance, Storage, Value, ValueMap,
};

use crate::{Builder, Checked, Library, Oracle, prune};

/// The function that a graph is. A call copies its arguments in, so a weight among its parameters
/// becomes an input.
pub fn function(
    library: &Library,
    name: &str,
    mut graph: Graph,
    storage: Option<ValueMap<Storage>>,
) -> Arc<Function> {
    graph
        .nodes
        .iter_mut()
        .filter(|node| node.op.is_parameter())
        .for_each(|node| node.op = OpKind::Input.into());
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
    if library.find(name).is_some() || name == "main" {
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
    let mut latest: FxHashMap<(&Name, &[Value]), Value> = FxHashMap::default();
    let result = |value: Value| graph[value].op.invocation().map(|call| call.result);
    for (value, node) in graph.iter() {
        let Some(Invocation { function, .. }) = node.op.invocation() else { continue };
        // The results of a call with side effects stay in order, whatever a pass makes of their
        // operands.
        let operands = if function.has_effects { &[] } else { &node.operands[..] };
        let first = latest.entry((&function.name, operands)).or_insert(value);
        if calls
            .get(first)
            .is_some_and(|results| results.iter().any(|&other| result(other) == result(value)))
        {
            *first = value;
        }
        calls.entry(*first).or_default().push(value);
    }
    calls
}

/// The graph with each function that it calls replaced by what `edit` makes of it. Callees are
/// edited first.
pub fn map_functions(
    graph: &Graph,
    mut edit: impl FnMut(Function) -> Checked<Arc<Function>>,
) -> Checked<Option<Graph>> {
    let mut edited: FxHashMap<Name, Arc<Function>> = FxHashMap::default();
    let relinked = |graph: &Graph, edited: &FxHashMap<Name, Arc<Function>>| {
        let (mut graph, mut ops) = (graph.clone(), FxHashMap::default());
        for node in &mut graph.nodes {
            if let Some(Invocation { function, result }) = node.op.invocation().cloned() {
                let call = || {
                    OpKind::Call(Invocation { function: edited[&function.name].clone(), result })
                        .into()
                };
                node.op = tuck_ir::Op::clone(
                    ops.entry((function.name.clone(), result)).or_insert_with(call),
                );
            }
        }
        graph
    };
    for function in graph.functions() {
        let made = edit(function.with_graph(relinked(function.graph(), &edited)))?;
        edited.insert(function.name.clone(), made);
    }
    Ok((!edited.is_empty()).then(|| relinked(graph, &edited)))
}

/// The graph with its calls written out, but for those of the functions that it `keeps`.
pub fn inline_calls(
    oracle: &dyn Oracle,
    graph: &Graph,
    keeps: &dyn Fn(&Function) -> bool,
) -> Checked<Graph> {
    let inlined = |graph: &Graph| write_out(oracle, graph, keeps);
    let edit = |old: Function| match keeps(&old) && old.plan().is_some() {
        true => Ok(Arc::new(old)),
        false => Ok(Arc::new(old.with_body(FunctionBody::Graph(inlined(old.graph())?)))),
    };
    map_functions(graph, edit)?.map_or_else(|| Ok(graph.clone()), |graph| inlined(&graph))
}

/// Writes out one level of calls. A value `h` of the call that gives `y` is named `y/h`.
fn write_out(
    oracle: &dyn Oracle,
    graph: &Graph,
    keeps: &dyn Fn(&Function) -> bool,
) -> Checked<Graph> {
    let (mut builder, calls) = (Builder::rebuilding(oracle, graph), call_results(graph));
    let mut moved: Vec<Value> = graph.values().collect();
    for (value, node) in graph.iter() {
        let mut inner: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        let Some(Invocation { function, .. }) =
            node.op.invocation().filter(|call| !keeps(&call.function))
        else {
            moved[value] = builder.copy(node, &inner);
            continue;
        };
        let Some(results) = calls.get(&value) else { continue };
        let origin = |own: &Origin| Origin {
            sources: Default::default(),
            by: Some(Provenance::Named(function.name.clone())),
            placement: own.placement.or(node.origin.placement),
        };
        for own in &function.graph().nodes.raw[inner.len()..] {
            let name = builder.names().fresh(&format!("{}/{}", node.name, own.name).into());
            let operands: Vec<_> = own.operands.iter().map(|operand| inner[*operand]).collect();
            inner.push(
                builder.copy(&Node { name, origin: origin(&own.origin), ..own.clone() }, &operands),
            );
        }
        for &result in results {
            let position = graph[result].op.invocation().map_or(0, |call| call.result);
            let output = inner[function.graph().outputs[position].value];
            let origin = Origin {
                by: Some(Provenance::Named(function.name.clone())),
                ..graph[result].origin.clone()
            };
            moved[result] = builder.define(&graph[result].name, origin, |builder| {
                builder.call("identity", &[output], [])
            })?;
        }
    }
    Ok(prune(oracle, &builder.finish_like(graph, &moved)).graph)
}
