//! `.tuck` files in each of their forms, and ONNX models.

use std::fs;
use std::sync::LazyLock;

use tuck_config::Overrides;
use tuck_driver::Request;
use tuck_ir::syntax::Form;
use tuck_ops::{Declaration, Oracle};

use super::stages::{follow, request};
use super::{damage_bytes, files, fuzz, is_tried, protobuf, text};
use crate::{database, gradients, onnx};

const KEYWORDS: &str = "weight view lazy unset over holds remote @ strides after merged within on from by device io \
                        whole piece buffer into as true false none f16 i64 bool fused for main";

/// The keywords, and the names of the built-in ops.
pub(super) static WORDS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let db = database();
    let (_, oracle) = db.pipeline("reference", &Overrides::default()).unwrap();
    let ops = oracle.library().iter().map(|op: &Declaration| op.header().name.to_string());
    KEYWORDS.split_whitespace().map(String::from).chain(ops).collect()
});

/// Each test program, as its path and its text.
pub(super) fn programs() -> impl Iterator<Item = (String, String)> {
    files("tests", ".tuck")
        .into_iter()
        .map(|path| (path.clone(), fs::read_to_string(path).unwrap()))
}

/// A small program for each op that has a gradient, by its expression.
pub(super) fn cases() -> Vec<(String, String)> {
    gradients::cases(&gradients::read_cases())
        .map(|(expression, text)| (expression.into(), text))
        .collect()
}

fn fuzz_texts(samples: impl Iterator<Item = (String, (String, String))>) {
    fuzz(1, samples.collect(), |bench, (path, text)| {
        let damaged = text::damage(&mut bench.rng, text, &WORDS);
        bench.set_file(path, damaged);
        follow(bench, Request::new(path, "default"))
    });
}

#[test]
fn graphs() {
    fuzz_texts(
        programs()
            .filter(|(path, _)| is_tried(path, 4))
            .map(|(path, text)| (path.clone(), (path, text))),
    );
}

#[test]
fn calls_of_each_op() {
    fuzz(
        1,
        cases().into_iter().filter(|(expression, _)| is_tried(expression, 3)).collect(),
        |bench, text| {
            let damaged = text::damage(&mut bench.rng, text, &WORDS);
            let pipeline = bench
                .rng
                .choice(["default", "reference", "gradients", "smallest", "tiled", "offload"])
                .unwrap();
            bench.set_file("case.tuck", damaged);
            follow(bench, Request::new("case.tuck", pipeline))
        },
    );
}

#[test]
fn plans_and_programs() {
    let (db, mut samples) = (database(), Vec::new());
    for (path, text) in programs().filter(|(path, _)| is_tried(path, 6)) {
        let header: String =
            text.split_inclusive('\n').take_while(|line| line.starts_with('#')).collect();
        let Ok(compilation) =
            request(&db, Request::new(&path, "default")).and_then(|it| Ok(db.compile(&it)?))
        else {
            continue;
        };
        let stages: Vec<_> = (0..=compilation.pipeline().passes.len())
            .map_while(|count| compilation.after(count).ok())
            .collect();
        for form in [Form::Plan, Form::Program] {
            let Some(last) = stages.iter().rfind(|stage| stage.form() == form) else { continue };
            samples.push((
                format!("the {} of {path}", form.keyword()),
                (path.clone(), format!("{header}{last}")),
            ));
        }
    }
    fuzz_texts(samples.into_iter());
}

/// `TUCK_FUZZ_ONNX=DIR` adds the models under a folder to the samples.
#[test]
fn onnx_models() {
    const OPS: &str = "Add Mul Div Pow Relu Conv ConvTranspose MatMul Gemm MaxPool AveragePool Reshape Transpose Concat \
                       Slice Gather GatherND ScatterND Squeeze Unsqueeze Flatten Expand Tile Pad Resize Split Shape Cast \
                       Range ConstantOfShape Constant Softmax ReduceMean TopK OneHot Where Einsum If axis axes perm pads \
                       strides dilations group kernel_shape ceil_mode to value x y w";
    static WORDS: LazyLock<Vec<String>> =
        LazyLock::new(|| OPS.split_whitespace().map(String::from).collect());
    let more = std::env::var("TUCK_FUZZ_ONNX").map_or(Vec::new(), |folder| files(&folder, ".onnx"));
    let paths = ["examples/firmware/stripes.onnx", "tests/models/resnet18.onnx"]
        .map(String::from)
        .into_iter();
    let samples = paths.chain(more).map(|path| (path.clone(), fs::read(path).unwrap()));
    fuzz(
        10,
        samples.chain([("a product".into(), onnx::scaling("3", [2.0, 3.0]))]).collect(),
        |bench, bytes| {
            let damaged = match bench.rng.u8(..6) {
                0 => damage_bytes(&mut bench.rng, bytes.clone()),
                _ => protobuf::damage(&mut bench.rng, bytes, &WORDS),
            };
            bench.set_file("model.onnx", damaged);
            follow(
                bench,
                Request::new(
                    "model.onnx",
                    if bytes.len() < 4096 { "default" } else { "reference" },
                ),
            )
        },
    );
}
