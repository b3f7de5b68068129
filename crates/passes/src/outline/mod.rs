//! Outlining: making functions of the stretches of a schedule that repeat, so that their code is
//! stored once.
//!
//! 1. [`sequence`] reads the schedule as a string, in which equivalent nodes are the same letter.
//! 2. [`repeats`] finds the equal stretches of every length.
//! 3. [`select`] chooses **matches** among those: repeats that are worth a function, and that are
//!    nested in each other or apart.
//! 4. Here each match becomes a function, the innermost first, and the graph is planned again.

mod repeats;
mod select;
mod sequence;

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::options;
use tuck_ir::{
    Diagnostic, Edited, Function, FunctionBody, Graph, Name, Plan, Renumbering, Value, counted,
};
use tuck_ops::{
    Checked, Oracle, Stretch, call_results, extract_calls, inline_calls, map_functions,
};

use self::select::RepeatMatch;
use self::sequence::Sequence;

/// What `outline` is asked for.
pub struct Outlining<'a> {
    /// The pass's options.
    pub options: &'a options::Outline,
    /// Plans a graph and the functions that it calls.
    pub replan: &'a mut dyn FnMut(Graph) -> Checked<Plan>,
}

/// What `outline` makes of a plan.
pub struct Outlined {
    /// The plan with calls in place of its repeats.
    pub plan: Plan,
    /// The decisions that were made.
    pub notes: Vec<Diagnostic>,
}

/// Makes functions of the repeats in a plan.
pub fn outline(oracle: &dyn Oracle, plan: &Plan, asked: Outlining<'_>) -> Checked<Outlined> {
    let sequence = Sequence::of(oracle, plan)?;
    let repeats = repeats::find(oracle, &sequence, asked.options.effort);
    let matches = select::matches(oracle, &sequence, &repeats, asked.options);

    let outcome = format!("stay inline, since the threshold is {}", asked.options.threshold.0);
    let describe_refusal = |found: &RepeatMatch| describe(&sequence, found, &outcome);
    let mut notes: Vec<_> = matches.below_threshold.iter().map(describe_refusal).collect();
    if matches.chosen.is_empty() {
        return Ok(Outlined { plan: plan.clone(), notes });
    }

    let graph = extract(oracle, &sequence, &matches.chosen, &mut notes);
    let plan = replan(oracle, &plan.graph, graph, asked)?;
    Ok(Outlined { plan, notes })
}

/// The sequence's graph with calls in place of the matches, which come innermost first.
fn extract(
    oracle: &dyn Oracle,
    sequence: &Sequence,
    matches: &[RepeatMatch],
    notes: &mut Vec<Diagnostic>,
) -> Graph {
    let mut graph = sequence.graph.clone();
    let mut moved = Renumbering::identity(&graph);
    for level in matches.chunk_by(|a, b| a.height == b.height) {
        let Edited { graph: with_calls, moved: by_level } =
            extract_calls(oracle, &graph, &stretches(level, &moved));
        graph = with_calls;
        moved = moved.then(&by_level);

        for found in level {
            // The results of a stretch are now the results of its call.
            let results = found.instance_at(found.starts[0]).filter_map(|old| moved.get(old));
            if let Some(call) = results.rev().find_map(|result| graph[result].op.invocation()) {
                let outcome = format!("become calls of `{}`", call.function.name);
                notes.push(describe(sequence, found, &outcome));
            }
        }
    }
    graph
}

/// Where the instances of some matches lie, now that the sequence's values have `moved`.
fn stretches(matches: &[RepeatMatch], moved: &Renumbering) -> Vec<Stretch> {
    let mut stretches = Vec::new();
    for found in matches {
        for &start in &found.starts {
            // The inside of an inner match is gone, and its results are calls.
            let remaining = found.instance_at(start).filter_map(|old| moved.get(old));
            if let (Some(first), Some(last)) = (remaining.clone().min(), remaining.max()) {
                let nodes = first.index()..last.index() + 1;
                stretches.push(Stretch { nodes, name: "outlined".into(), prefix: String::new() });
            }
        }
    }
    stretches.sort_by_key(|stretch| stretch.nodes.start);
    stretches
}

/// Plans the outlined graph. Planning may find that two calls are one, and a new function that is
/// then called only once is written out again.
fn replan(
    oracle: &dyn Oracle,
    original: &Graph,
    mut outlined: Graph,
    asked: Outlining<'_>,
) -> Checked<Plan> {
    let given: FxHashSet<&Name> =
        original.functions().into_iter().map(|function| &function.name).collect();
    // Each round writes a function out, so the rounds end.
    loop {
        let planned = (asked.replan)(outlined)?;
        let counts = call_counts(&planned.graph);
        let stays =
            |name: &Name| given.contains(name) || counts.get(name).is_some_and(|&count| count > 1);
        if counts.keys().all(stays) {
            return Ok(planned);
        }
        let without_storage = |function: Function| {
            let body = FunctionBody::Graph(function.graph().clone());
            Ok(Arc::new(function.with_body(body)))
        };
        let unplanned = map_functions(&planned.graph, without_storage)?.unwrap_or(planned.graph);
        outlined = inline_calls(oracle, &unplanned, &|function| stays(&function.name))?;
    }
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

fn describe(sequence: &Sequence, found: &RepeatMatch, outcome: &str) -> Diagnostic {
    let last_name = |start: usize| &sequence.graph[Value::at(start + found.length - 1)].name;
    let message = format!(
        "{} stretches of {}, the first ending at `{}`, are worth {} each, and {outcome}",
        found.starts.len(),
        counted(found.length, "op"),
        last_name(found.starts[0]),
        found.worth
    );
    let mut note = Diagnostic::note("outline", message);
    for &start in &found.starts {
        note = note.at_value(last_name(start), "a stretch ends here");
    }
    note
}
