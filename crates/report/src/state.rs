//! A program's state in words, and the inputs and outputs that look as if they should be state.

use tuck_ir::{Graph, Name, Node, Output, State, Value, ValueMap, Variant, counted};
use tuck_ops::option_text;
use tuck_program::Program;

/// The most pairs that a hint spells out.
const MOST_SHOWN: usize = 3;
/// The hint is left out for a model with more inputs, each of which takes a bit of a mask.
const MOST_INPUTS: usize = u128::BITS as usize;

/// The bytes that a program's states take.
pub(crate) fn bytes(graph: &Graph) -> usize {
    graph.states().iter().map(|state| graph[state.next].ty.bytes()).sum()
}

/// Whether a state's next value is copied into it, and not computed there.
pub(crate) fn is_copied(program: &Program, state: State) -> bool {
    let plan = &program.plan;
    plan.graph[state.next].op == tuck_ops::primitive::copy()
        && plan[state.next].variant == Variant::Fresh
}

/// How many states there are and how they are updated, unless there are none.
pub(crate) fn remark(program: &Program) -> Option<String> {
    let states = program.plan.graph.states();
    let copied = states.iter().filter(|&&state| is_copied(program, state)).count();
    let how = match copied {
        0 => "updated in place".into(),
        _ => format!("{copied} updated by a copy"),
    };
    (!states.is_empty())
        .then(|| format!("of the arena, in {}; {how}", counted(states.len(), "tensor")))
}

/// An input, and an output that may be its next value.
struct Candidate<'g> {
    input: &'g Name,
    output: &'g Name,
}

/// The options that would make state of what looks like it in a model, if anything does.
pub(crate) fn hint(model: &Graph) -> Option<String> {
    let candidates = candidates(model);
    let patterns = candidates.first().and_then(|first| common_pattern(first, &candidates));
    let ties = match patterns {
        Some(pattern) => vec![pattern],
        None => candidates.iter().map(|it| format!("{}={}", it.input, it.output)).collect(),
    };
    let mut options: Vec<String> =
        ties.iter().take(MOST_SHOWN).map(|tie| option_text("--state", tie)).collect();
    if ties.len() > MOST_SHOWN {
        options.push("...".into());
    }
    // A name from the model must not steer the terminal.
    let options = options.join(" ").replace(char::is_control, "?");
    (!ties.is_empty()).then(|| format!("if outputs are fed back, try `{options}`"))
}

/// Pairs each input with an output that is computed from it and from another input, and has its
/// shape or has grown from it.
///
/// The first input and the first output are taken to be the model's real ones, as nearly every
/// exporter has them. An enhancer's have the same type, but are no state.
fn candidates(graph: &Graph) -> Vec<Candidate<'_>> {
    let inputs: Vec<(Value, &Node)> = graph.arguments().take(MOST_INPUTS).collect();
    let sources = inputs_read(graph, &inputs);
    let mut outputs: Vec<&Output> = graph.results().skip(1).collect();

    let mut candidates = Vec::new();
    for (bit, &(input, node)) in inputs.iter().enumerate().skip(1) {
        let fits = |output: &&Output| {
            let read = sources[output.value];
            let is_alike =
                graph[output.value].ty == node.ty || appends_to(graph, output.value, input);
            is_alike && read & (1 << bit) != 0 && read.count_ones() > 1
        };
        if let Some(position) = outputs.iter().position(fits) {
            candidates
                .push(Candidate { input: &node.name, output: &outputs.remove(position).name });
        }
    }
    candidates
}

/// For each value, a bit for each of the inputs that it depends on.
fn inputs_read(graph: &Graph, inputs: &[(Value, &Node)]) -> ValueMap<u128> {
    let mut read = graph.table(0);
    for (bit, &(input, _)) in inputs.iter().enumerate() {
        read[input] = 1 << bit;
    }
    for (value, node) in graph.iter() {
        for &operand in &node.operands {
            read[value] |= read[operand];
        }
    }
    read
}

/// Whether a value is made straight from an input, and is longer along one axis, as a cache is.
fn appends_to(graph: &Graph, value: Value, input: Value) -> bool {
    let old = &graph[input].ty;
    let new = &graph[value].ty;
    let axes = || old.shape.iter().zip(new.shape.iter());
    graph[value].operands.first() == Some(&input)
        && old.dtype == new.dtype
        && old.rank() == new.rank()
        && axes().all(|(old, new)| old <= new)
        && axes().filter(|(old, new)| old < new).count() == 1
}

/// One `INPUT*=OUTPUT*` that ties all of several pairs, if their names differ only in how they start.
fn common_pattern(first: &Candidate<'_>, all: &[Candidate<'_>]) -> Option<String> {
    let cuts = first.input.match_indices(['.', '_']).map(|(at, _)| first.input.split_at(at + 1));
    let mut patterns =
        cuts.filter_map(|(start, rest)| Some((start, first.output.strip_suffix(rest)?)));
    let (input, output) = patterns.find(|&(input, output)| {
        all.iter().all(|it| {
            let rest = it.input.strip_prefix(input);
            rest.is_some() && rest == it.output.strip_prefix(output)
        })
    })?;
    (all.len() > 1).then(|| format!("{input}*={output}*"))
}
