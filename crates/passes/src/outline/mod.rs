//! The `outline` engine: making functions of the stretches of a schedule that repeat.
//!
//! `steps` says which nodes are equivalent and what each is worth, `repeats` finds the equal
//! stretches of every length, and `select` chooses matches that are nested or apart. Here they
//! become calls, the innermost first.

mod repeats;
mod select;
mod steps;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use select::Match;
use steps::Steps;
use tuck_config::options;
use tuck_ir::{Diagnostic, Function, FunctionBody, Graph, Name, Plan, Value, counted};
use tuck_ops::{
    Checked, Oracle, Stretch, call_results, extract_calls, inline_calls, map_functions,
};

/// What `outline` is asked for.
pub struct Outlining<'a> {
    /// The pass's options.
    pub options: &'a options::Outline,
    /// Plans a graph and the functions that it calls.
    pub replan: &'a mut dyn FnMut(Graph) -> Checked<Plan>,
}

/// The plan with calls in place of its repeats, and the decisions made.
pub fn outline(
    oracle: &dyn Oracle,
    plan: &Plan,
    asked: Outlining<'_>,
) -> Checked<(Plan, Vec<Diagnostic>)> {
    let steps = Steps::of(oracle, plan)?;
    let (kept, passed_over) = select::matches(
        oracle,
        &steps,
        &repeats::find(oracle, &steps, asked.options),
        asked.options,
    );
    let threshold = asked.options.threshold.0;
    let refused = |found: &Match| {
        decision(&steps, found, &format!("stay, since the threshold is {threshold}"))
    };
    let mut notes: Vec<_> = passed_over.iter().map(refused).collect();
    if kept.is_empty() {
        return Ok((plan.clone(), notes));
    }
    let mut graph = steps.graph.clone();
    for level in kept.chunk_by(|a, b| a.height == b.height) {
        graph = extract_calls(oracle, &graph, &stretches(&steps, &graph, level)).graph;
        let calls = graph
            .nodes
            .iter()
            .filter_map(|node| Some((&node.name, &node.op.invocation()?.function.name)));
        let calls: FxHashMap<_, _> = calls.collect();
        for found in level {
            // Nothing in a stretch reads its last step, which is a result unless it is only a side
            // effect.
            let function =
                steps.names(found.starts[0], found.length).rev().find_map(|name| calls.get(name));
            notes.extend(
                function.map(|function| {
                    decision(&steps, found, &format!("become calls of `{function}`"))
                }),
            );
        }
    }
    let given: FxHashSet<_> =
        plan.graph.functions().into_iter().map(|function| &function.name).collect();
    // Planning may find that two calls are one. Each round writes a function out, so the rounds
    // end.
    loop {
        let planned = (asked.replan)(graph)?;
        let counts = call_counts(&planned.graph);
        let keeps =
            |name: &Name| given.contains(name) || counts.get(name).is_some_and(|&count| count > 1);
        if counts.keys().all(keeps) {
            return Ok((planned, notes));
        }
        let unplanned = |function: Function| {
            let body = FunctionBody::Graph(function.graph().clone());
            Ok(Arc::new(function.with_body(body)))
        };
        let open = map_functions(&planned.graph, unplanned)?.unwrap_or(planned.graph);
        graph = inline_calls(oracle, &open, &|function| keeps(&function.name))?;
    }
}

/// Where the instances of some matches lie in a graph whose inner matches are calls already.
fn stretches(steps: &Steps, graph: &Graph, matches: &[Match]) -> Vec<Stretch> {
    let positions: FxHashMap<_, _> =
        graph.iter().map(|(value, node)| (&node.name, value.index())).collect();
    let stretch = |(start, length): (usize, usize)| {
        let left = || steps.names(start, length).filter_map(|name| positions.get(name).copied());
        Some(Stretch {
            nodes: left().min()?..left().max()? + 1,
            name: "outlined".into(),
            prefix: String::new(),
        })
    };
    let instances =
        matches.iter().flat_map(|found| found.starts.iter().map(|&start| (start, found.length)));
    let mut stretches: Vec<_> = instances.filter_map(stretch).collect();
    stretches.sort_by_key(|stretch| stretch.nodes.start);
    stretches
}

/// How many calls of each function are written, in a graph and the functions that it calls.
fn call_counts(graph: &Graph) -> FxHashMap<Name, usize> {
    let mut counts = FxHashMap::default();
    for graph in graph.with_callees() {
        for call in call_results(graph).keys().filter_map(|&first| graph[first].op.invocation()) {
            *counts.entry(call.function.name.clone()).or_default() += 1;
        }
    }
    counts
}

fn decision(steps: &Steps, found: &Match, outcome: &str) -> Diagnostic {
    let last = |start: usize| &steps.graph[Value::at(start + found.length - 1)].name;
    let (count, ops, first) =
        (found.starts.len(), counted(found.length, "op"), last(found.starts[0]));
    let message = format!(
        "{count} stretches of {ops}, like that to `{first}`, are worth {} each, and {outcome}",
        found.worth
    );
    let label =
        |note: Diagnostic, &start: &usize| note.at_value(last(start), "a stretch ends here");
    found.starts.iter().fold(Diagnostic::note("outline", message), label)
}
