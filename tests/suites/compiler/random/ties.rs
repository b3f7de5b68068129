//! Graphs with state: those of the other generators, with random values tied into their inputs.
//!
//! A next value may be anything of its input's type. So it may be a result too, a view, a part of a
//! larger value, another input, or the state itself.

use fastrand::Rng;
use tuck_ir::syntax::parse_file;
use tuck_ir::{Graph, Output, Value};
use tuck_ops::{Oracle, elaborate};
use tuck_program::Program;

use super::pipelines::{self, Fit};
use super::trial::Trial;
use super::{calls, for_each_graph, layers, states, streams, views, well_scaled, whole_numbers};

/// A machine on which the arguments and the results lie in the caller's buffers. State can't.
const TWO_MEMORIES: &str = "
target:
  memories: { sram: { size: 600 }, dram: { size: 1MiB } }
  inputs: caller
  outputs: caller
passes: [fuse, inplace, schedule, lower, { pack: { effort: 2000 } }]
";

fn with_state(oracle: &dyn Oracle, text: &str, seed: u64) -> String {
    let file = "drawn.tuck".into();
    let (units, _) = parse_file(&file, text);
    let mut graph = Graph::clone(&elaborate(oracle, &file, &units).unwrap().graph);
    let mut rng = Rng::with_seed(seed);

    let inputs: Vec<Value> = graph.inputs().map(|(input, _)| input).collect();
    for input in inputs {
        let mut alike: Vec<Value> = graph.values().collect();
        alike.retain(|&value| graph[value].ty == graph[input].ty);
        // Late values are the likeliest next values of a real model.
        let reach = if rng.bool() { alike.len() } else { alike.len().min(2) };
        let next = alike[alike.len() - 1 - rng.usize(..reach)];
        if rng.u8(..5) == 0 {
            continue;
        }
        if rng.u8(..4) > 0 {
            graph.outputs.retain(|output| output.value != next || output.into.is_some());
        }
        let name = graph[input].name.clone();
        graph.outputs.push(Output::tied(format!("next_{name}").into(), next, name));
    }
    graph.to_string()
}

/// How many of a program's states are updated by a copy that lowering has added, and how many not.
fn copied_and_direct(program: &Program) -> (usize, usize) {
    let graph = &program.plan.graph;
    let states = graph.states();
    let copied = states.iter().filter(|state| graph[state.next].name.contains(".next")).count();
    (copied, states.len() - copied)
}

#[test]
fn state_is_updated_in_place_or_by_a_copy() {
    let generate =
        |oracle: &dyn Oracle, seed| with_state(oracle, &states::graph(oracle, seed), seed);
    let mut tried = 0;
    let mut copied = 0;
    let mut direct = 0;
    for_each_graph(120, generate, whole_numbers, |trial, rng| {
        let counts = copied_and_direct(&trial.pipeline("default", None));
        tried += 1;
        copied += counts.0;
        direct += counts.1;
        trial.pipeline("reference", None);
        trial.custom(pipelines::perverse(&trial.graph, rng));
        trial.custom(pipelines::tiled(rng));
        trial.custom(TWO_MEMORIES.into());
    });
    assert!(tried < 120 || copied.min(direct) >= 20, "{copied} were copied, and {direct} not");
}

#[test]
fn state_survives_views_and_segments() {
    let vary = |trial: &mut Trial<'_>, rng: &mut Rng| {
        trial.pipeline("default", None);
        trial.custom(pipelines::perverse(&trial.graph, rng));
    };
    let of_views =
        |oracle: &dyn Oracle, seed| with_state(oracle, &views::graph(oracle, seed), seed);
    for_each_graph(80, of_views, whole_numbers, vary);
    let long = |oracle: &dyn Oracle, seed| with_state(oracle, &streams::graph(oracle, seed), seed);
    for_each_graph(8, long, whole_numbers, vary);
}

#[test]
fn state_survives_calls() {
    let generate =
        |oracle: &dyn Oracle, seed| with_state(oracle, &calls::graph(oracle, seed), seed);
    for_each_graph(50, generate, whole_numbers, |trial, rng| {
        trial.custom(pipelines::with_calls(rng));
    });
}

#[test]
fn state_survives_splitting_and_offloading() {
    let deep = |oracle: &dyn Oracle, seed| with_state(oracle, &layers::graph(oracle, seed), seed);
    for_each_graph(6, deep, well_scaled, |trial, _| {
        trial.pipeline("smallest", None);
        trial.pipeline("offload", None);
    });
    let small = |oracle: &dyn Oracle, seed| with_state(oracle, &states::graph(oracle, seed), seed);
    for_each_graph(20, small, whole_numbers, |trial, rng| {
        trial.custom(pipelines::any(rng, Fit::With));
    });
}
