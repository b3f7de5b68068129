//! Training through the library: what the optimisers compute, and that a network learns.

use std::collections::BTreeMap;

use tuck::{Compiler, Program, Runner, Tensor};

/// Sorts points by whether their coordinates have the same sign, which no linear model can.
const NETWORK: &str =
    "graph main(x: f32[16, 2], w1: weight f32[2, 8], b1: weight f32[8], w2: weight f32[8, 2]) {
  h = tanh(add(matmul(x, w1), b1))
  y = matmul(h, w2)
  return y
}";

/// Its loss is `w²`, for a target of 0.
const PARABOLA: &str = "graph main(x: f32[1], w: weight f32[1]) {\n  y = mul(x, w)\n  return y\n}";

fn floats(shape: &[usize], element: impl Fn(usize) -> f32) -> Tensor {
    Tensor::new(shape, &(0..shape.iter().product()).map(element).collect::<Vec<_>>()).unwrap()
}

fn trainer(optimiser: &str, learning_rate: &str) -> Compiler {
    Compiler::new()
        .pipeline("train")
        .set("optimiser", optimiser)
        .set("learning_rate", learning_rate)
}

fn classifier(optimiser: &str, learning_rate: &str) -> Compiler {
    trainer(optimiser, learning_rate).set("loss", "cross_entropy")
}

fn first_weights() -> BTreeMap<String, Tensor> {
    let scattered =
        |shape: &[usize], seed: usize| floats(shape, |at| ((at * at + seed) as f32 * 2.3).sin());
    [("w1", &[2, 8][..], 1), ("b1", &[8], 2), ("w2", &[8, 2], 3)]
        .map(|(name, shape, seed)| (name.to_string(), scattered(shape, seed)))
        .into()
}

fn runner(program: &Program, weights: BTreeMap<String, Tensor>) -> Runner {
    let mut builder = program.runner();
    for (name, tensor) in weights {
        builder = builder.weight(&name, tensor);
    }
    builder.build().unwrap()
}

/// The loss before each of some steps on a grid of points.
fn losses(runner: &mut Runner, steps: usize) -> Vec<f32> {
    // The 16 points of a 4 by 4 grid, centred on the origin.
    let x = floats(&[16, 2], |at| [at / 8, at / 2 % 4][at % 2] as f32 - 1.5);
    let labels: Vec<i64> =
        x.to_vec::<f32>().chunks(2).map(|point| i64::from(point[0] * point[1] > 0.0)).collect();
    let labels = Tensor::new(&[16], &labels).unwrap();
    (0..steps)
        .map(|_| runner.run(&[("x", &x), ("labels", &labels)]).unwrap()["loss"].to_vec()[0])
        .collect()
}

#[test]
fn a_network_learns_with_either_optimiser() {
    for (optimiser, learning_rate) in [("sgd", "0.2"), ("adam", "0.05")] {
        let program = classifier(optimiser, learning_rate).compile_text(NETWORK).unwrap();
        let losses = losses(&mut runner(&program, first_weights()), 200);
        assert!(
            losses[0] > 0.6 && losses[199] < 0.01,
            "{optimiser} goes from {} to {}",
            losses[0],
            losses[199]
        );
    }
}

#[test]
fn every_machine_and_the_printed_program_learn_the_same() {
    let program = classifier("adam", "0.05").compile_text(NETWORK).unwrap();
    let expected = losses(&mut runner(&program, first_weights()), 10);
    let fitted = "extends: train\nedits: [{ after: fuse, insert: [fit] }]";
    let others = [
        classifier("adam", "0.05").target("tiles64").compile_text(NETWORK),
        classifier("adam", "0.05")
            .file("fitted.yaml", fitted)
            .pipeline("./fitted.yaml")
            .compile_text(NETWORK),
        Compiler::new().compile_text(&program.to_string()),
    ];
    for other in others.map(Result::unwrap) {
        // The printed program takes the optimiser's state as ordinary weights, so give that too.
        let weights = runner(&program, first_weights()).updated_weights().unwrap();
        let actual = losses(&mut runner(&other, weights), 10);
        assert!(
            actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-4),
            "{actual:?}, from\n{other}"
        );
    }
}

#[test]
fn a_frozen_weight_has_no_update_and_no_state() {
    let program = classifier("sgd", "0.2").set("frozen", "[w*]").compile_text(NETWORK).unwrap();
    assert_eq!(
        Vec::from_iter(runner(&program, first_weights()).updated_weights().unwrap().into_keys()),
        ["b1", "b1.velocity"]
    );
    let json: tuck::Json = program.json().unwrap().parse().unwrap();
    assert!(json["weight_bytes"].as_u64().unwrap() >= 4 * (16 + 16 + 8 + 8));
}

#[test]
fn the_statistics_of_a_batch_norm_are_not_trained() {
    let model = "graph main(x: f32[2, 2], s: weight f32[2], b: weight f32[2], m: weight f32[2], \
                 v: weight f16[2]) {
  y = batch_normalization(x, s, b, m, cast(v, to=f32))
  return y
}";
    let text = trainer("sgd", "0.1").compile_text(model).unwrap().to_string();
    assert_eq!(
        ["s", "b", "m", "v"].map(|name| text.contains(&format!("into {name}"))),
        [true, true, false, false]
    );
}

#[test]
fn the_updated_weights_give_inference_what_training_had() {
    let model = "graph main(x: f32[2, 2], s: weight f32[2], b: weight f32[2]) {
  gain = f32[1] {1.0}
  y = mul(batch_normalization(x, s, b, b, identity(s)), gain)
  return y
}";
    let x = floats(&[2, 2], |at| at as f32);
    let targets = floats(&[2, 2], |_| 0.0);
    let first = [("s", 1.0), ("b", 0.0)].map(|(name, it)| (name.into(), floats(&[2], |_| it)));
    let program =
        trainer("sgd", "0.02").set("autodiff.constants", "[gain]").compile_text(model).unwrap();
    let mut training = runner(&program, first.into());
    training.run(&[("x", &x), ("targets", &targets)]).unwrap();
    let mut weights = training.updated_weights().unwrap();
    weights.retain(|name, _| !name.ends_with(".velocity"));
    let expected: Vec<f32> =
        training.run(&[("x", &x), ("targets", &targets)]).unwrap()["y"].to_vec();

    let compiler = weights.keys().fold(Compiler::new(), |it, name| it.replaceable(name));
    let inference = compiler.compile_text(model).unwrap();
    let actual: Vec<f32> = runner(&inference, weights).run(&[("x", &x)]).unwrap()["y"].to_vec();
    assert!(actual[3] < 2.9, "nothing was learnt: {actual:?}");
    assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 1e-5), "{actual:?}");
}

/// Asserts the weight after each step down the parabola from 1.
#[track_caller]
fn assert_descends(compiler: Compiler, expected: &[f32]) {
    let program = compiler.compile_text(PARABOLA).unwrap();
    let [zero, one] = [0.0, 1.0].map(|value| floats(&[1], |_| value));
    let mut runner = program.runner().weight("w", one.clone()).build().unwrap();
    for expected in expected {
        runner.run(&[("x", &one), ("targets", &zero)]).unwrap();
        let actual: f32 = runner.updated_weights().unwrap()["w"].to_vec()[0];
        assert!((actual - expected).abs() < 1e-5, "{actual} is not {expected}");
    }
}

#[test]
fn the_optimisers_take_the_steps_that_their_formulas_give() {
    assert_descends(trainer("sgd", "0.1"), &[0.8, 0.46, 0.062]);
    assert_descends(
        trainer("sgd", "0.1").set("optimiser.hyperparameters.momentum", "0"),
        &[0.8, 0.64, 0.512],
    );
    assert_descends(trainer("adam", "0.1"), &[0.9, 0.800412, 0.701586]);
}

#[test]
fn a_user_writes_a_loss_and_an_optimiser() {
    let loss = "{ engine: loss, input: targets, input_dtype: f32, input_shape: shape(output), \
        value: 'reduce_sum(abs(sub(output, target)), axes=[0], keepdims=false)' }";
    let optimiser = "{ engine: optimiser, hyperparameters: { learning_rate: 1 }, \
        update: 'sub(weight, mul(gradient, div(learning_rate, step)))' }";
    let compiler = trainer("./decaying.yaml", "0.3").set("loss", "./absolute.yaml");
    assert_descends(
        compiler.file("absolute.yaml", loss).file("decaying.yaml", optimiser),
        &[0.7, 0.55, 0.45],
    );
}

#[test]
fn what_cannot_be_trained_is_refused() {
    let own = |text: &str| trainer("./own.yaml", "1").file("own.yaml", text);
    let head = "engine: optimiser\nhyperparameters: { learning_rate: 1 }\n";
    let cases = [
        (trainer("adm", "1"), PARABOLA, "did you mean `adam`?"),
        (trainer("sgd", "-1"), PARABOLA, "learning_rate = -1"),
        (
            trainer("sgd", "1").set("optimiser.hyperparameters.momentun", "0"),
            PARABOLA,
            "did you mean `momentum`?",
        ),
        (own(head), PARABOLA, "this pass has no `update`"),
        (
            own(&format!("{head}update: sub(weight, gradeint)")),
            PARABOLA,
            "did you mean `gradient`?",
        ),
        (
            own(&format!("{head}update: cast(weight, to=f64)")),
            PARABOLA,
            "this gives f64[1] for `w`, not f32[1]",
        ),
        (
            trainer("sgd", "1"),
            "graph main(x: i32[2]) {\n  y = neg(x)\n  return y\n}",
            "is i32[2], which has no gradient",
        ),
        (trainer("sgd", "1"), &*PARABOLA.replace('x', "targets"), "--set loss.input="),
        (trainer("sgd", "1"), &*PARABOLA.replace('y', "loss"), "--set loss=given_loss"),
    ];
    for (compiler, model, wanted) in cases {
        let said = compiler.compile_text(model).unwrap_err().to_string();
        assert!(said.contains(wanted), "{wanted:?} is not in:\n{said}");
    }
}
