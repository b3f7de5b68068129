//! TensorFlow Lite models, against the results that TensorFlow Lite Micro gave for them.
//!
//! The scripts in `tests/models/tflite` write the models, and record those results.

use std::fs;

use serde::Deserialize;
use tuck::{Compiler, Runner, Tensor};
use tuck_ir::{DType, Scalar, Type};

use crate::commands::folder::Folder;

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/tflite");

#[derive(Deserialize)]
struct Recorded {
    shape: Vec<usize>,
    elements: Vec<f64>,
}

#[derive(Deserialize)]
struct Run {
    inputs: Vec<Recorded>,
    outputs: Vec<Recorded>,
}

fn path(model: &str) -> String {
    format!("{MODELS}/{model}.tflite")
}

fn runs(model: &str) -> Vec<Run> {
    serde_json::from_slice(&fs::read(format!("{MODELS}/{model}.json")).unwrap()).unwrap()
}

/// The models that have recorded runs.
fn recorded_models() -> Vec<String> {
    let names = fs::read_dir(MODELS).unwrap().map(|entry| entry.unwrap().file_name());
    let mut models: Vec<String> =
        names.filter_map(|name| Some(name.to_str()?.strip_suffix(".json")?.into())).collect();
    models.sort();
    assert!(models.len() >= 8, "{models:?}");
    models
}

fn dtype_of(dtype: tuck::DType) -> DType {
    DType::named(dtype.name()).unwrap()
}

/// Gives the runner one run's inputs, and requires its outputs. Integers must be exact.
#[track_caller]
fn replay(runner: &mut Runner, run: &Run, model: &str) {
    let mut inputs = Vec::new();
    for (port, Recorded { shape, elements }) in runner.inputs().into_iter().zip(&run.inputs) {
        let dtype = port.dtype.unwrap();
        let ty = Type::new(dtype_of(dtype), shape.clone());
        let bytes = tuck_ir::Tensor::from_fn(ty, |at| Scalar::Float(elements[at])).bytes().to_vec();
        inputs.push((port.name, Tensor::from_bytes(dtype, shape, bytes).unwrap()));
    }
    let inputs: Vec<_> = inputs.iter().map(|(name, tensor)| (name.as_str(), tensor)).collect();
    let outputs = runner.run(&inputs).unwrap();

    assert_eq!(outputs.len(), run.outputs.len());
    for (port, wanted) in runner.outputs().iter().zip(&run.outputs) {
        let output = &outputs[&port.name];
        assert_eq!(output.ty().shape(), wanted.shape, "`{}` of {model}", port.name);
        let ty = Type::new(dtype_of(output.ty().dtype()), wanted.shape.clone());
        let tolerance = if ty.dtype.is_float() { 2e-5 } else { 0.0 };
        let got = tuck_ir::Tensor::from_bytes(ty, output.bytes().to_vec()).unwrap();
        let is_near = |(got, wanted): (Scalar, &f64)| {
            (got.as_f64() - wanted).abs() <= tolerance * wanted.abs().max(1.0)
        };
        let agrees = got.iter().zip(&wanted.elements).all(is_near);
        assert!(agrees, "`{}` of {model} is {got}, not {:?}", port.name, wanted.elements);
    }
}

fn runner(compiler: Compiler, model: &str) -> Runner {
    compiler.compile(path(model)).unwrap().runner().threads(1).build().unwrap()
}

/// A folder that holds this model as `m.tflite`.
fn folder_with(model: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("m.tflite", fs::read(path(model)).unwrap());
    folder
}

#[test]
fn each_model_gives_the_recorded_results_and_again_after_a_reset() {
    for model in recorded_models() {
        let mut runner = runner(Compiler::new(), &model);
        for _ in 0..2 {
            runs(&model).iter().for_each(|run| replay(&mut runner, run, &model));
            runner.reset();
        }
    }
}

#[test]
fn the_c_of_each_model_agrees_with_the_evaluator() {
    for model in recorded_models() {
        folder_with(&model).succeeds("verify m.tflite --c");
    }
}

#[test]
fn weights_may_lie_behind_the_flatbuffer() {
    let mut runner = runner(Compiler::new(), "trailing_buffers");
    replay(&mut runner, &runs("classifier")[0], "trailing_buffers");
}

#[test]
fn only_a_variable_that_changes_is_state() {
    let program = Compiler::new().compile(path("variables")).unwrap();
    let mut states: Vec<String> = program.states().iter().map(|it| it.name().into()).collect();
    states.sort();
    assert_eq!(states, ["bytes", "floats", "has_run", "zero_points", "zeros"]);
}

#[test]
fn a_fused_layer_goes_by_its_last_name_although_its_bias_has_that_too() {
    let program = Compiler::new().returning("net/relu").compile(path("classifier")).unwrap();
    assert_eq!(program.outputs()[0].ty().shape(), [1, 2, 2, 2]);
}

#[test]
fn the_batch_is_the_files_unless_it_is_given() {
    let shapes = |compiler: Compiler| {
        let program = compiler.compile(path("classifier")).unwrap();
        let ports = program.inputs().into_iter().chain(program.outputs());
        ports.map(|port| format!("{} {:?}", port.name(), port.ty().shape())).collect::<Vec<_>>()
    };
    assert_eq!(shapes(Compiler::new()), ["input_0 [1, 3, 3, 1]", "scores [1, 3]"]);
    assert_eq!(shapes(Compiler::new().dim("batch", 2)), ["input_0 [2, 3, 3, 1]", "scores [2, 3]"]);
}

#[test]
fn a_batch_gives_what_its_samples_give_alone() {
    let samples = runs("classifier");
    let stacked = |pick: fn(&Run) -> &Recorded| Recorded {
        shape: [&[samples.len()], &pick(&samples[0]).shape[1..]].concat(),
        elements: samples.iter().flat_map(|run| pick(run).elements.clone()).collect(),
    };
    let batch = Run {
        inputs: vec![stacked(|run| &run.inputs[0])],
        outputs: vec![stacked(|run| &run.outputs[0])],
    };
    let mut runner = Compiler::new().runner(path("classifier")).unwrap().build().unwrap();
    for run in [&batch, &samples[0], &batch] {
        replay(&mut runner, run, "classifier");
    }
    folder_with("classifier").succeeds("verify m.tflite --dim batch=1..4");
}

#[test]
fn an_open_length_that_is_too_short_asks_for_a_size() {
    let folder = folder_with("refused/open_length");
    folder.refuses("compile m.tflite", &["--dim signal.2=N"]);
    let graph = folder.succeeds("compile m.tflite --dim signal.2=10 --emit ir");
    assert!(graph.contains("max_pool_2d_0: f32[1, 1, 4, 1]"), "{graph}");
}

#[test]
fn quantized_ports_have_their_scale_and_zero_point() {
    let folder = folder_with("classifier");
    for options in ["--set quantized_io=true", "--return net/relu;net/bias;net/conv"] {
        let json = folder.succeeds(&format!("compile m.tflite --emit json {options}"));
        let json: serde_json::Value = serde_json::from_str(&json).unwrap();
        let output = &json["outputs"][0];
        assert_eq!(output["dtype"], "i8");
        assert_eq!(output["scale"], 0.125);
        assert_eq!(output["zero_point"], -3);
    }
    let graph = folder.succeeds("compile m.tflite --emit ir --set quantized_io=true");
    assert!(graph.contains("input_0: i8[1, 3, 3, 1]") && !graph.contains("f32"), "{graph}");
}

#[test]
fn all_unsupported_operators_are_listed_at_once() {
    let error = Compiler::new().compile(path("refused/unsupported")).err().unwrap();
    let [fault] = &error.faults()[..] else { panic!("{error}") };
    let listed = [
        "can't import 5 ops",
        "the custom op `Whiten`",
        "the delegate's op `ethos-u`",
        "MATRIX_DIAG (2 nodes",
        "FULLY_CONNECTED on floats with quantized weights",
    ];
    assert!(listed.iter().all(|words| fault.message.contains(words)), "{error}");
    assert!(fault.help.as_ref().unwrap().contains("--return relu_0"), "{error}");
}

#[test]
fn a_model_imports_as_far_as_its_declared_ops_reach() {
    let folder = folder_with("refused/unsupported");
    folder.write("ops.yaml", "{ op: whiten, inputs: [x], body: erf(x), tflite: { name: Whiten } }");
    folder.write("p.yaml", "{ extends: reference, ops: [./ops.yaml] }");
    let graph = folder.succeeds("compile m.tflite --pipeline p.yaml --return whiten_1 --emit ir");
    assert!(graph.contains("whiten(relu_0)"), "{graph}");
}

#[test]
fn a_malformed_model_is_refused_with_its_place() {
    let refusals = [
        ("bad_index", "in subgraph 0: in operator 0: it names tensor 7, out of 2 tensors"),
        ("short_buffer", "its buffer has 12 bytes, and a f32[4] takes 16"),
        ("endless_loop", "past the limit of 16,384 steps"),
        ("recursion", "past the limit of 48 levels"),
    ];
    for (model, words) in refusals {
        let error = Compiler::new().compile(path(&format!("refused/{model}"))).err().unwrap();
        assert!(error.faults()[0].message.contains(words), "{error}");
    }
}

#[test]
fn a_file_that_is_cut_short_anywhere_is_refused() {
    let bytes = bytes::Bytes::from(fs::read(path("trailing_buffers")).unwrap());
    for length in 0..bytes.len() {
        let decoded = tuck_tflite::Model::decode(&"m.tflite".into(), bytes.slice(..length));
        let words = if length < 8 { "is not a TensorFlow Lite model" } else { "is cut short" };
        assert!(decoded.err().unwrap().message.contains(words), "at {length} bytes");
    }
}
