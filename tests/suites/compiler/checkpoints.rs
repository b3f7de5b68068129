//! Training within a budget: activations are computed again for their gradients, and state is
//! offloaded.

use std::collections::BTreeMap;

use tuck::{Compiler, Json, Program, Tensor};

const LAYERS: usize = 12;

/// A deep and narrow network on a large batch, whose activations are nearly all of a step's memory.
fn deep() -> String {
    let weights: String =
        (0..LAYERS).map(|layer| format!(", w{layer}: weight f32[16, 16]")).collect();
    let layer = |at: usize| format!("  h{} = add(tanh(matmul(h{at}, w{at})), h{at})\n", at + 1);
    let body: String = (0..LAYERS).map(layer).collect();
    format!("graph main(h0: f32[64, 16]{weights}) {{\n{body}  return h{LAYERS}\n}}")
}

fn figure(program: &Program, key: &str) -> f64 {
    program.json().unwrap().parse::<Json>().unwrap()[key].as_f64().unwrap()
}

fn scattered(shape: &[usize], seed: usize) -> Tensor {
    let elements =
        (0..shape.iter().product()).map(|at: usize| ((at * at + seed) as f32 * 2.3).sin() / 4.0);
    Tensor::new(shape, &elements.collect::<Vec<_>>()).unwrap()
}

fn weights_after_three_steps(program: &Program) -> BTreeMap<String, Tensor> {
    let mut builder = program.runner();
    for layer in 0..LAYERS {
        builder = builder.weight(&format!("w{layer}"), scattered(&[16, 16], layer));
    }
    let mut runner = builder.build().unwrap();
    for step in 0..3 {
        runner
            .run(&[("h0", &scattered(&[64, 16], step)), ("targets", &scattered(&[64, 16], 9))])
            .unwrap();
    }
    runner.updated_weights().unwrap()
}

fn assert_trains(program: &Program, expected: &BTreeMap<String, Tensor>) {
    let actual = weights_after_three_steps(program);
    assert!(actual.keys().eq(expected.keys()));
    for (name, weight) in actual {
        let pairs = weight.to_vec::<f32>().into_iter().zip(expected[&name].to_vec::<f32>());
        for (actual, expected) in pairs {
            assert!((actual - expected).abs() < 1e-5, "{name} differs");
        }
    }
}

#[test]
fn remote_state_and_remote_weights_train_the_same_weights() {
    let compiler = |pipeline: &str| Compiler::new().pipeline(pipeline).set("optimiser", "adam");
    let local = compiler("train").compile_text(&deep()).unwrap();
    let expected = weights_after_three_steps(&local);
    for (weights, target) in [("false", "cpu"), ("true", "cpu"), ("false", "tiles64")] {
        let compiler = compiler("train_offload")
            .set("fit.remote_weights", weights)
            .target(target)
            .budget(1 << 20);
        let program = compiler.compile_text(&deep()).unwrap();
        let spills = program.steps().iter().filter(|step| step.op() == "spill").count();
        assert_eq!(spills / LAYERS, if weights == "true" { 3 } else { 2 }, "{program}");
        assert_trains(&program, &expected);
    }
}

#[test]
fn a_lower_budget_costs_more_arithmetic_and_trains_the_same_weights() {
    let whole = Compiler::new()
        .pipeline("train")
        .set("learning_rate", "0.1")
        .compile_text(&deep())
        .unwrap();
    let expected = weights_after_three_steps(&whole);
    let mut flops = figure(&whole, "flops");
    for percent in [85, 50] {
        let budget = whole.arena_bytes() * percent / 100;
        let compiler = Compiler::new()
            .pipeline("train_smallest")
            .set("fit.moves", "[recompute]")
            .budget(budget);
        let fitted = compiler.set("learning_rate", "0.1").compile_text(&deep()).unwrap();
        assert!(fitted.arena_bytes() <= budget && fitted.json().unwrap().contains("alive across"));
        let fitted_flops = figure(&fitted, "flops");
        assert!(flops < fitted_flops);
        flops = fitted_flops;
        assert_trains(&fitted, &expected);
    }
    assert!(flops <= 1.4 * figure(&whole, "flops"));
}

#[test]
fn the_least_arena_can_be_asked_for() {
    let compiler = || Compiler::new().pipeline("train_smallest").set("fit.moves", "[recompute]");
    let least = compiler().compile_text(&deep()).unwrap().arena_bytes();
    assert!(compiler().budget(least).compile_text(&deep()).unwrap().arena_bytes() <= least);
}
