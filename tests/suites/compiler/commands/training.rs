//! Saving, loading and verifying trained weights.

use super::{Folder, floats};

const LAYER: &str = "graph main(x: f32[2, 2], w: weight f32[2, 2], b: weight f32[2]) {
  y = tanh(add(matmul(x, w), b))
  return y
}";
const TRAIN: &str = "run a.tuck --pipeline train --set optimiser=adam --inputs in --outputs out";

fn layer() -> Folder {
    let folder = Folder::with(LAYER);
    folder.write("in/x.npy", floats("(2, 2)", &[1.0, 2.0, -1.0, 0.5]));
    folder.write("in/targets.npy", floats("(2, 2)", &[0.5, -0.5, 0.0, 0.25]));
    folder
        .write("in/w.npy", floats("(2, 2)", &[0.1, 0.2, 0.3, -0.4]))
        .write("in/b.npy", floats("(2,)", &[0.0, 0.1]));
    folder
}

#[test]
fn saving_and_going_on_equals_not_stopping() {
    let folder = layer();
    let first = folder.read("in/w.npy");
    folder.succeeds(&format!("{TRAIN} --repeat 5 --save straight"));
    folder.succeeds(&format!("{TRAIN} --repeat 2 --save resumed"));
    assert_ne!(folder.read("resumed/w.npy"), folder.read("straight/w.npy"));
    folder.succeeds(&format!("{TRAIN} --repeat 3 --weights resumed --save resumed"));
    let files = ["b.mean", "b", "b.variance", "optimiser.steps", "w.mean", "w", "w.variance"]
        .map(|it| format!("{it}.npy"));
    assert_eq!(folder.list("resumed"), files);
    for file in files {
        assert_eq!(
            folder.read(&format!("resumed/{file}")),
            folder.read(&format!("straight/{file}")),
            "{file}"
        );
    }
    assert_eq!(
        (folder.read("in/w.npy"), folder.list("out")),
        (first, vec!["loss.npy".into(), "y.npy".into()])
    );
}

#[test]
fn saved_weights_serve_inference_and_outlast_freezing() {
    let folder = layer();
    folder.succeeds(&format!("{TRAIN} --repeat 2 --save trained"));
    folder.succeeds(&format!("{TRAIN} --set frozen=[w] --weights trained --save tuned"));
    assert_eq!(folder.read("tuned/w.npy"), folder.read("trained/w.npy"));
    let [_, said] = folder.tuck("run a.tuck --inputs in --outputs after --weights trained", 0);
    assert!(!said.contains("not read"), "{said}");
    folder.succeeds("run a.tuck --inputs in --outputs before");
    assert_ne!(folder.read("after/y.npy"), folder.read("before/y.npy"));
    folder
        .write("in/w.npy", folder.read("trained/w.npy"))
        .write("in/b.npy", folder.read("trained/b.npy"));
    folder.succeeds("run a.tuck --inputs in --outputs copied");
    assert_eq!(folder.read("after/y.npy"), folder.read("copied/y.npy"));
}

#[test]
fn replicas_on_their_own_batches_save_one_set_of_weights() {
    let folder = layer();
    folder.write("in/x.npy", floats("(2, 2, 2)", &[1.0, 2.0, -1.0, 0.5, 0.0, -3.0, 2.0, 1.0]));
    folder.succeeds(&format!("{TRAIN} --replicas 2 --repeat 2 --save trained"));
    folder.succeeds("verify a.tuck --pipeline train --set optimiser=adam --weights trained");
}

#[test]
fn folders_that_make_no_sense_are_refused() {
    let folder = layer();
    folder.refuses(&format!("{TRAIN} --save ./in/../in"), &["which this command reads"]);
    folder
        .refuses("run a.tuck --inputs in --outputs out --save kept", &["there is nothing to save"]);
    folder.write("other/v.npy", floats("(1,)", &[0.0]));
    folder.refuses(&format!("{TRAIN} --weights other"), &["`other` holds no weight of this model"]);
    folder.write("other/b.npy", floats("(1,)", &[0.0]));
    folder.refuses(
        &format!("{TRAIN} --weights other"),
        &["`other/v.npy` is not read", "holds f32[1], but `b` is f32[2]"],
    );
    assert_eq!((folder.list("in").len(), folder.list("out").len()), (4, 0));
}

#[test]
fn verify_judges_the_change_in_each_weight() {
    let folder = layer();
    let said = folder
        .succeeds("verify a.tuck --pipeline train --set optimiser=adam --set learning_rate=0.1");
    assert!(said.contains("7 updates: each change agrees, within"), "{said}");
    let wrong = "{ name: wrong, match: 'sub(w, mul(g, rate))', when: is_constant(rate), to: w }";
    folder.write(
        "plain.yaml",
        "{ engine: optimiser, hyperparameters: { learning_rate: 1 }, \
        update: 'sub(weight, mul(gradient, learning_rate))' }",
    );
    folder.write(
        "wrong.yaml",
        format!("extends: train\nedits: [{{ override: simplify, with: {{ rules: [{wrong}] }} }}]"),
    );
    let plain = "--set optimiser=./plain.yaml --set learning_rate";
    folder.refuses(
        &format!("verify a.tuck --pipeline wrong.yaml {plain}=0.0001"),
        &["the update of `b` differs"],
    );
    folder.refuses(
        &format!("verify a.tuck --pipeline wrong.yaml {plain}=1e-12"),
        &["every update is lost in rounding"],
    );
}

#[test]
fn a_gradient_that_is_all_rounding_is_told_from_a_wrong_one() {
    // A softmax takes no notice of `b`, so its gradient is what is left of terms that cancel.
    let folder = Folder::with(
        "graph main(x: f32[24, 8], w: weight f32[8, 8], b: weight f32[8]) {
  y = matmul(softmax(matmul(x, transpose(add(matmul(x, w), b)))), x)
  return y
}",
    );
    for pipeline in ["gradients", "train", "train --set optimiser=adam"] {
        let said = folder.succeeds(&format!("verify a.tuck --pipeline {pipeline}"));
        assert!(
            said.contains("agrees, within") && said.contains("too near rounding to show much"),
            "{said}"
        );
    }
}

#[test]
fn fit_splits_a_step_round_its_updates() {
    let folder = Folder::with(
        "graph main(x: f32[256, 4], w: weight f32[4, 4], up: weight f32[4, 64], \
         down: weight f32[64, 4], v: weight f32[4, 2]) {
  y = matmul(matmul(add(matmul(matmul(x, w), up), 1.0), down), v)
  return y
}",
    );
    // A chain would save what `fit` is to save.
    folder.write(
        "whole.yaml",
        "extends: train\nedits: [{ override: inplace, with: { chains: false } }]",
    );
    let measure = "[{ inplace: { chains: false } }, schedule, lower, pack]";
    let fit = format!("{{ fit: {{ trials: 2, max_pieces: 8, measure: {measure} }} }}");
    folder.write(
        "fit.yaml",
        format!("extends: ./whole.yaml\nedits: [{{ after: fuse, insert: [{fit}] }}]"),
    );
    let arena = |pipeline: &str| {
        let json = folder.succeeds(&format!(
            "compile a.tuck --pipeline {pipeline} --set frozen=[up,down] --emit json"
        ));
        json.parse::<tuck::Json>().unwrap()["arena_bytes"].as_u64().unwrap()
    };
    assert!(2 * arena("fit.yaml") < arena("whole.yaml"));
    folder.succeeds("verify a.tuck --pipeline fit.yaml --set frozen=[up,down]");
}

#[test]
fn the_updates_of_the_snapshot_cases_are_right_on_every_machine() {
    for case in ["update_in_place", "update_by_copy", "swap", "scale_stays_apart"] {
        let model = std::fs::read_to_string(format!(
            "{}/tests/cases/training/{case}.tuck",
            env!("CARGO_MANIFEST_DIR")
        ));
        let folder = Folder::with(&model.unwrap());
        for pipeline in ["reference", "default", "smallest", "tiled"] {
            assert!(
                folder
                    .succeeds(&format!("verify a.tuck --pipeline {pipeline}"))
                    .contains("each change agrees")
            );
        }
    }
}
