//! The C of programs with bounded dimensions, against a static compile at each size.

use std::collections::BTreeMap;

use tuck_driver::Request;
use tuck_eval::{Drawer, compare, tolerance};
use tuck_ir::{DType, Graph, Name, Node, Scalar, Sizes, Tensor};
use tuck_run::{Executor, Options, Weight};

use super::built::Built;
use super::returning;
use crate::database;
use crate::support::{value, with_program_under};

const SIZE_OUT_OF_RANGE: i32 = 3;
const CACHE_FULL: i32 = 4;

/// A dimension's name, its least size and its greatest.
type Range = (&'static str, usize, usize);

const RANGES: [Range; 3] = [("b", 1, 2), ("m", 0, 9), ("n", 1, 37)];
const PARAMETERS: &str = "x: f32[n, 6], y: f32[m, 6], image: f32[b, 4, n + 2, 5], at: i64[m], \
    w: weight f32[6, 40], table: weight f32[80, 6], filter: weight f32[4, 4, 3, 3], \
    each: weight f32[4, 1, 3, 3]";

fn with_ranges(graph: &str, ranges: impl IntoIterator<Item = Range>) -> String {
    let lines = ranges.into_iter().map(|(name, low, high)| format!("dim {name}: {low}..{high}\n"));
    lines.collect::<String>() + graph
}

/// What a graph that is compiled for just some sizes takes and gives.
struct StaticRun {
    parameters: BTreeMap<Name, Tensor>,
    outputs: Vec<Tensor>,
}

/// Runs a static graph in the executor. A weight has the same values whatever the sizes are.
fn run_static(text: &str, weights: &BTreeMap<Name, Tensor>) -> StaticRun {
    with_program_under(text, "passes: [inline, lower]", |oracle, program| {
        let graph = &program.plan.graph;
        let mut parameters = weights.clone();
        let drawer = Drawer::new(oracle, graph, 1).unwrap();
        for (_, input) in graph.inputs() {
            let tensor = match input.ty.dtype {
                // The first row and the last are the only ones that every size has.
                DType::I64 => {
                    Tensor::from_fn(input.ty.clone(), |at| Scalar::Int(-(at as i128 % 2)))
                }
                _ => drawer.draw(input),
            };
            parameters.insert(input.name.clone(), tensor);
        }

        let mut weight = |node: &Node| Ok(Weight::Tensor(weights[&node.name].clone()));
        let mut executor =
            Executor::new(oracle, &program, &mut weight, Options::default()).unwrap();
        for (_, Node { name, .. }) in graph.inputs() {
            executor.input_mut(name).unwrap().copy_from_slice(parameters[name].bytes());
        }
        executor.run().unwrap();
        let outputs = graph.outputs.iter().map(|output| {
            let bytes = executor.output(&output.name).unwrap().to_vec();
            Tensor::from_bytes(graph[output.value].ty.clone(), bytes).unwrap()
        });
        StaticRun { outputs: outputs.collect(), parameters }
    })
}

fn sizes_of(graph: &Graph, ranges: &[Range], chosen: &[usize]) -> Sizes {
    let position = |name: &str| ranges.iter().position(|range| range.0 == name).unwrap();
    Sizes::choosing(&graph.dimensions(), |dimension| chosen[position(&dimension.name)])
}

/// Asserts that one build of a graph's C agrees with a static compile for each choice of sizes, and
/// gives its text. The choices share an arena, so each meets what the one before has left.
fn agrees_at(graph: &str, ranges: &[Range], pipeline: &str, choices: &[&[usize]]) -> String {
    let mut db = database();
    db.set_file("a.tuck", with_ranges(graph, ranges.iter().copied()));
    db.set_file("pipeline.yaml", pipeline.to_string());
    let compilation = db.compile(&Request::new("a.tuck", "pipeline.yaml")).unwrap();
    let oracle = compilation.oracle();
    let program = compilation.program().unwrap();
    let source = compilation.source().unwrap();
    let drawer = Drawer::new(oracle, source.graph(), 0).unwrap();
    let weights: BTreeMap<Name, Tensor> =
        source.graph().weights().map(|(_, it)| (it.name.clone(), drawer.draw(it))).collect();
    let mut built = Built::new(oracle, &program, &|_, node| weights[&node.name].clone());

    let planned = &program.plan.graph;
    for (round, chosen) in choices.iter().enumerate() {
        let fixed = ranges.iter().zip(*chosen).map(|(&(name, ..), &size)| (name, size, size));
        let expected = run_static(&with_ranges(graph, fixed), &weights);
        built.sizes = sizes_of(planned, ranges, chosen);
        for (input, node) in planned.inputs() {
            built.fill(0, input, &expected.parameters[&node.name]);
        }
        assert_eq!(built.run(round), 0);
        for (output, expected) in planned.outputs.iter().zip(&expected.outputs) {
            let actual = built.output(0, output.value);
            assert_eq!(actual.ty(), expected.ty());
            let wrong = compare(expected, &actual, tolerance(actual.ty().dtype)).first_wrong;
            assert_eq!(wrong, None, "`{}` with {} under {pipeline}", output.name, built.sizes);
        }
    }
    built.emitted.source
}

#[test]
fn every_kind_of_step_does_the_work_of_its_own_size() {
    let lines = include_str!("bounded.txt").lines();
    let expressions = lines.filter(|line| !line.is_empty() && !line.starts_with('#'));
    let graph = returning(PARAMETERS, expressions.map(String::from));
    let choices: [&[usize]; 6] =
        [&[2, 9, 37], &[1, 0, 1], &[1, 1, 2], &[2, 4, 17], &[1, 9, 36], &[2, 3, 3]];
    for pipeline in ["passes: [inline, lower]", "passes: [inline, fuse, inplace, lower, pack]"] {
        agrees_at(&graph, &RANGES, pipeline, &choices);
    }
}

#[test]
fn pieces_bands_and_transfers_stop_at_the_end_of_a_run() {
    let graph = "graph main(x: f32[n, 64], up: weight f32[64, 256], down: weight f32[256, 32]) {
      wide = tanh(matmul(x, up))
      y = matmul(mul(wide, reduce_max(wide, axes=[1])), down)
      return y
    }";
    let choices: [&[usize]; 4] = [&[256], &[1], &[100], &[255]];
    for pipeline in ["default", "smallest", "offload"] {
        agrees_at(graph, &[("n", 1, 256)], &format!("extends: {pipeline}"), &choices);
    }
}

#[test]
fn a_called_graph_is_handed_the_sizes() {
    let graph = "graph twice(a: f32[n, 8]) {
      b = softmax(add(a, a), axis=0)
      return b
    }
    graph main(x: f32[n, 8]) {
      y = twice(twice(x))
      return y
    }";
    let source = agrees_at(graph, &[("n", 1, 9)], "passes: [fuse, lower, pack]", &[&[9], &[4]]);
    assert!(source.contains("(void *arena, idx dim_n)"), "{source}");
}

#[test]
fn a_cache_is_appended_to_until_it_is_full_and_a_refused_run_writes_nothing() {
    let graph = "graph main(x: f32[2, new], cache: state f32[2, past]) {
      all = concat(cache, x, axis=1)
      y = reduce_sum(all, axes=[1])
      return y, all into cache
    }";
    let ranges = [("new", 1, 3), ("past", 0, 5)];
    with_program_under(&with_ranges(graph, ranges), "extends: default", |oracle, program| {
        let planned = &program.plan.graph;
        let mut built = Built::new(oracle, &program, &|_, _| unreachable!("it has no weight"));
        let mut append = |round: usize, count: usize, given: usize| {
            built.sizes = sizes_of(planned, &ranges, &[count, 0]);
            let ty = planned[value(&program, "x")].ty.at(&built.sizes);
            built.fill(0, value(&program, "x"), &Tensor::from_fn(ty, |_| Scalar::Float(1.0)));
            built.resets = round == 0;
            built.sizes = sizes_of(planned, &ranges, &[given, 0]);

            let before = built.arena(0);
            match built.run(round) {
                0 => Ok(built.output(0, planned.outputs[0].value).get(1).as_f64()),
                status => {
                    assert_eq!(built.arena(0), before);
                    Err(status)
                }
            }
        };
        assert_eq!(append(0, 3, 3), Ok(3.0));
        assert_eq!(append(1, 1, 1), Ok(4.0));
        assert_eq!(append(2, 2, 2), Err(CACHE_FULL));
        assert_eq!(append(3, 1, 0), Err(SIZE_OUT_OF_RANGE));
        assert_eq!(append(4, 1, 4), Err(SIZE_OUT_OF_RANGE));
        assert_eq!(append(5, 1, 1), Ok(5.0));
        assert_eq!(append(0, 2, 2), Ok(2.0));
    });
}
