//! `--plan`: a program that was saved from a model, and runs with that model's weights.

use super::folder::{Folder, floats};
use crate::onnx::scaling;

const RUN: &str = "run m.onnx --plan p.tuck --inputs in --outputs out";

/// A folder with the model `m.onnx`, its plan `p.tuck` for two rows, and inputs for that.
fn folder() -> Folder {
    let folder = Folder::with("");
    folder.write("m.onnx", scaling("rows", [2.0, 3.0]));
    folder.write("in/x.npy", floats("(2, 2)", &[1.0, 2.0, 3.0, 4.0]));
    folder.succeeds("compile m.onnx --dim rows=2 --emit program -o p.tuck");
    folder
}

fn plan_text(folder: &Folder) -> String {
    String::from_utf8(folder.read("p.tuck")).unwrap()
}

#[test]
fn a_plan_runs_with_the_weights_of_its_model() {
    let folder = folder();
    folder.succeeds(RUN);
    let expected = [2.0f32, 6.0, 6.0, 12.0].map(f32::to_le_bytes).concat();
    assert!(folder.read("out/y.npy").ends_with(&expected));
    folder.succeeds("verify m.onnx --plan p.tuck");
}

#[test]
fn a_plan_brings_its_options_and_is_not_planned_again() {
    let folder = folder();
    let moved = plan_text(&folder).replace("buffer x at 0", "buffer x at 640");
    assert_ne!(moved, plan_text(&folder));
    folder.write("p.tuck", &moved);
    let [printed, _] = folder.tuck("compile m.onnx --plan p.tuck --emit program", 0);
    assert_eq!(printed, moved);
    folder.refuses("compile m.onnx --plan p.tuck --budget 100", &["budget"]);
}

#[test]
fn a_plan_is_refused_with_another_model_or_other_inputs() {
    let folder = folder();
    folder.refuses("compile m.onnx --plan p.tuck --dim rows=3", &["`x` is f32[3, 2]", "f32[2, 2]"]);
    folder.refuses("compile m.onnx --plan p.tuck --fix x=1", &["the input `x`"]);
    folder.write("m.onnx", scaling("rows", [2.0, 4.0]));
    folder.refuses(RUN, &["another model than `m.onnx`"]);
}

#[test]
fn a_plan_is_refused_with_another_fixed_value() {
    let folder = folder();
    folder.succeeds("compile m.onnx --dim rows=2 --fix x=1 --emit program -o p.tuck");
    folder.succeeds("compile m.onnx --plan p.tuck");
    folder.refuses("compile m.onnx --plan p.tuck --fix x=2", &["other values"]);
}

#[test]
fn an_edited_plan_is_proved_again() {
    let folder = folder();
    folder.write("p.tuck", plan_text(&folder).replace("0:16 live", "0:8 live"));
    folder.refuses(RUN, &["in the plan `p.tuck`"]);
}

#[test]
fn a_program_without_a_fingerprint_is_only_a_model() {
    let folder = folder();
    let text = plan_text(&folder);
    folder.write("p.tuck", &text[text.find("program main").unwrap()..]);
    folder.refuses(RUN, &["doesn't say which model"]);

    let alone = "run p.tuck --inputs in --outputs out";
    folder.refuses(alone, &["w.npy", "`--plan`"]);
    folder.write("in/w.npy", floats("(2,)", &[1.0, 1.0]));
    folder.succeeds(alone);
    folder.write("p.tuck", text);
    folder.succeeds(alone);
}
