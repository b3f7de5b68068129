//! `.tuck` files in each of their forms, and imported models.

use std::fs;
use std::sync::LazyLock;

use fastrand::Rng;
use tuck_config::Overrides;
use tuck_driver::Request;
use tuck_ir::syntax::Form;
use tuck_ops::{Declaration, Oracle};

use super::stages::{exercise, request};
use super::{Sample, damage_bytes, files, fuzz, is_tried, protobuf, text};
use crate::{database, gradients, onnx};

const KEYWORDS: &str = "weight view lazy unset over holds remote @ strides after merged within on \
                        from by device io whole piece buffer into as true false none f16 i64 bool \
                        fused for main";

/// The keywords, and the names of the built-in ops.
pub(super) static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let db = database();
    let (_, oracle) = db.pipeline("reference", &Overrides::default()).unwrap();
    let ops = oracle.library().iter().map(|op: &Declaration| op.header().name.to_string());
    KEYWORDS.split_whitespace().map(String::from).chain(ops).collect()
});

/// A `.tuck` file.
pub(super) struct TextFile {
    pub(super) path: String,
    text: String,
}

/// Each test program.
pub(super) fn programs() -> impl Iterator<Item = TextFile> {
    let read = |path: String| TextFile { text: fs::read_to_string(&path).unwrap(), path };
    files("tests", ".tuck").into_iter().map(read)
}

fn fuzz_texts(samples: Vec<Sample<TextFile>>) {
    fuzz(1, samples, |fuzzer, file| {
        let damaged = text::damage(&mut fuzzer.rng, &file.text, &WORDS);
        fuzzer.set_file(&file.path, damaged);
        exercise(fuzzer, Request::new(&file.path, "default"))
    });
}

#[test]
fn graphs() {
    let tried = programs().filter(|file| is_tried(&file.path, 4));
    fuzz_texts(tried.map(|file| Sample::new(file.path.clone(), file)).collect());
}

/// The cases for gradients serve as a small program for each op.
#[test]
fn calls_of_each_op() {
    let tried = gradients::cases().into_iter().filter(|case| is_tried(&case.expression, 3));
    let samples = tried.map(|case| Sample::new(case.expression, case.program));
    fuzz(1, samples.collect(), |fuzzer, text| {
        let damaged = text::damage(&mut fuzzer.rng, text, &WORDS);
        let pipelines = ["default", "reference", "gradients", "smallest", "tiled", "offload"];
        let pipeline = fuzzer.rng.choice(pipelines).unwrap();
        fuzzer.set_file("case.tuck", damaged);
        exercise(fuzzer, Request::new("case.tuck", pipeline))
    });
}

/// The last plan and the last program of each test, as tuck prints them, under the test's header.
#[test]
fn plans_and_programs() {
    let db = database();
    let mut samples = Vec::new();
    for TextFile { path, text } in programs().filter(|file| is_tried(&file.path, 6)) {
        let header: String =
            text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
        // Some tests are of refusals.
        let Ok(request) = request(&db, Request::new(&path, "default")) else { continue };
        let Ok(compilation) = db.compile(&request) else { continue };
        let counts = 0..=compilation.pipeline().passes.len();
        let stages: Vec<_> = counts.map_while(|count| compilation.after(count).ok()).collect();
        for form in [Form::Plan, Form::Program] {
            let Some(last) = stages.iter().rfind(|stage| stage.form() == form) else { continue };
            let file = TextFile { path: path.clone(), text: format!("{header}{last}") };
            samples.push(Sample::new(format!("the {} of {path}", form.keyword()), file));
        }
    }
    fuzz_texts(samples);
}

/// `TUCK_FUZZ_ONNX=DIR` adds the models under a folder to the samples.
#[test]
fn onnx_models() {
    const OPS: &str = "Add Mul Div Pow Relu Conv ConvTranspose MatMul Gemm MaxPool AveragePool \
                       Reshape Transpose Concat Slice Gather GatherND ScatterND Squeeze Unsqueeze \
                       Flatten Expand Tile Pad Resize Split Shape Cast Range ConstantOfShape \
                       Constant Softmax ReduceMean TopK OneHot Where Einsum If axis axes perm pads \
                       strides dilations group kernel_shape ceil_mode to value x y w";
    static WORDS: LazyLock<Vec<String>> =
        LazyLock::new(|| OPS.split_whitespace().map(String::from).collect());
    let mut paths =
        vec!["examples/stripes/stripes.onnx".to_string(), "tests/models/resnet18.onnx".to_string()];
    if let Ok(folder) = std::env::var("TUCK_FUZZ_ONNX") {
        paths.extend(files(&folder, ".onnx"));
    }
    let mut samples: Vec<_> =
        paths.iter().map(|path| Sample::new(path, fs::read(path).unwrap())).collect();
    samples.push(Sample::new("a product", onnx::scaling("3", [2.0, 3.0])));
    fuzz(10, samples, |fuzzer, bytes| {
        let damaged = match fuzzer.rng.u8(..6) {
            0 => damage_bytes(&mut fuzzer.rng, bytes.clone()),
            _ => protobuf::damage(&mut fuzzer.rng, bytes, &WORDS),
        };
        fuzzer.set_file("model.onnx", damaged);
        // Planning a large model would take most of the time.
        let pipeline = if bytes.len() < 4096 { "default" } else { "reference" };
        exercise(fuzzer, Request::new("model.onnx", pipeline))
    });
}

/// `TUCK_FUZZ_TFLITE=DIR` adds the models under a folder to the samples.
#[test]
fn tflite_models() {
    let mut paths = files("tests/models/tflite", ".tflite");
    if let Ok(folder) = std::env::var("TUCK_FUZZ_TFLITE") {
        paths.extend(files(&folder, ".tflite"));
    }
    let samples = paths.iter().map(|path| Sample::new(path, fs::read(path).unwrap()));
    fuzz(10, samples.collect(), |fuzzer, bytes| {
        let damaged = match fuzzer.rng.u8(..4) {
            0 => damage_bytes(&mut fuzzer.rng, bytes.clone()),
            _ => damage_number(&mut fuzzer.rng, bytes.clone()),
        };
        fuzzer.set_file("model.tflite", damaged);
        let pipeline = if bytes.len() < 4096 { "default" } else { "reference" };
        exercise(fuzzer, Request::new("model.tflite", pipeline))
    });
}

/// Changes one small number of a flatbuffer. Extents, indices and options are such numbers, so the
/// file mostly stays well formed, and the damage reaches the converters.
fn damage_number(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    let words = bytes.as_chunks_mut::<4>().0.iter_mut();
    let small: Vec<_> =
        words.filter(|word| (-2..200).contains(&i32::from_le_bytes(**word))).collect();
    let word = rng.choice(small).unwrap();
    let old = i32::from_le_bytes(*word);
    let new = [old - 1, old + 1, 0, -1, rng.i32(0..162), i32::MAX, i32::MIN];
    *word = rng.choice(new).unwrap().to_le_bytes();
    bytes
}
