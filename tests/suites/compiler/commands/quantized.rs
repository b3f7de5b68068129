//! Models from ONNX Runtime's quantizer, against what ONNX Runtime gives for them.

use std::process::Command;

use serde_json::Value as Json;

use super::{Folder, NEGATION, npy};
use crate::c::built::cc;

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/int8");
/// The models whose activations are quantized ahead of time.
const STATIC: [&str; 7] = [
    "classifier_pairs_i8",
    "classifier_pairs_u8",
    "classifier_ops_mixed",
    "classifier_ops_u8",
    "decoder_pairs_i8",
    "attention_pairs_i8",
    "attention_ops_u8",
];
const DYNAMIC: [&str; 2] = ["classifier_dynamic", "attention_dynamic"];
const INTEGER_PORTS: &str = "--set quantized_io=true";

/// A folder that holds one of the models as `a.onnx`, with its input in `in` and ONNX Runtime's
/// output in `expected`.
fn case(name: &str) -> Folder {
    let folder = Folder::with("");
    for (from, to) in [
        ("model.onnx", "a.onnx"),
        ("inputs/x.npy", "in/x.npy"),
        ("expected/y.npy", "expected/y.npy"),
    ] {
        folder.write(to, std::fs::read(format!("{MODELS}/{name}/{from}")).unwrap());
    }
    folder
}

fn elements<T: npyz::Deserialize>(folder: &Folder, path: &str) -> Vec<T> {
    npyz::NpyFile::new(&folder.read(path)[..]).unwrap().into_vec().unwrap()
}

fn report(folder: &Folder, options: &str) -> Json {
    serde_json::from_str(&folder.succeeds(&format!("compile a.onnx --emit json {options}")))
        .unwrap()
}

struct Quantization {
    scale: f32,
    zero_point: f32,
}

/// How a report's first input or output is quantized.
fn quantization(ports: &Json) -> Quantization {
    let number = |key: &str| ports[0][key].as_f64().unwrap() as f32;
    Quantization { scale: number("scale"), zero_point: number("zero_point") }
}

fn largest_error(folder: &Folder) -> f32 {
    let [actual, expected] =
        ["out/y.npy", "expected/y.npy"].map(|path| elements::<f32>(folder, path));
    assert_eq!(actual.len(), expected.len());
    actual
        .iter()
        .zip(expected)
        .map(|(actual, expected)| (actual - expected).abs())
        .max_by(f32::total_cmp)
        .unwrap()
}

#[test]
fn every_form_agrees_with_onnx_runtime_to_a_step_or_two() {
    for name in STATIC {
        let folder = case(name);
        let step = quantization(&report(&folder, INTEGER_PORTS)["outputs"]).scale;
        let others = if name.starts_with("attention") {
            &["offload --budget 2KiB", "tiled"][..]
        } else {
            &[]
        };
        for pipeline in ["reference", "default", "smallest"].iter().chain(others) {
            folder.succeeds(&format!("run a.onnx --pipeline {pipeline} --inputs in --outputs out"));
            let steps = largest_error(&folder) / step;
            assert!(steps < 2.5, "`{name}` is {steps} steps off under `{pipeline}`");
        }
        folder.succeeds("verify a.onnx --inputs in");
    }
}

#[test]
fn a_cortex_m_runs_every_form_in_fixed_point_unless_rounding_is_off() {
    for name in STATIC.into_iter().filter(|name| name.starts_with("classifier")) {
        let folder = case(name);
        let step = quantization(&report(&folder, INTEGER_PORTS)["outputs"]).scale;
        folder.succeeds("run a.onnx --target cortex_m4 --inputs in --outputs out");
        let steps = largest_error(&folder) / step;
        assert!(steps < 2.5, "`{name}` is {steps} steps off");
        let graph = folder.succeeds("compile a.onnx --target cortex_m4 --emit ir");
        assert!(graph.contains("cortex_add("), "{graph}");
    }

    let folder = case("classifier_pairs_i8");
    let options = format!("--target cortex_m4 --emit ir {INTEGER_PORTS}");
    let graph = folder.succeeds(&format!("compile a.onnx {options}"));
    assert!(graph.contains("cortex_depthwise(") && !graph.contains(" quantize_linear("), "{graph}");
    let graph = folder.succeeds(&format!("compile a.onnx {options} --set rounding=false"));
    assert!(!graph.contains("cortex_depthwise("), "{graph}");
}

#[test]
fn zero_points_that_only_the_run_knows_need_no_wide_operand() {
    for name in DYNAMIC {
        let folder = case(name);
        let largest = elements::<f32>(&folder, "expected/y.npy")
            .into_iter()
            .map(f32::abs)
            .fold(0.0, f32::max);
        for pipeline in ["reference", "default", "smallest"] {
            folder.succeeds(&format!("run a.onnx --pipeline {pipeline} --inputs in --outputs out"));
            assert!(largest_error(&folder) < largest / 128.0, "`{name}` under `{pipeline}`");
        }
        assert!(!folder.succeeds("compile a.onnx --emit program").contains("recenter("), "{name}");
    }
}

/// How many elements a printed line defines, if they are f32 or i32.
fn wide_elements(line: &str) -> Option<usize> {
    let (defined, _) = line.split_once(" = ")?;
    let (_, shape) = defined.split_once("f32[").or(defined.split_once("i32["))?;
    let extents = shape.trim_end_matches(']').split_terminator(", ");
    Some(extents.map(|extent| extent.parse::<usize>().unwrap()).product())
}

#[test]
fn activations_and_weights_take_one_byte() {
    for name in STATIC {
        let program =
            case(name).succeeds(&format!("compile a.onnx --emit program {INTEGER_PORTS}"));
        let unwrapped = program.replace("\n    ", " ").replace("\n  )", ")").replace("\n  }", "}");
        for line in unwrapped.lines().filter(|line| !line.contains(") view")) {
            let Some(elements) = wide_elements(line) else { continue };
            // What is left is a number for each channel, or for each window of a pool.
            assert!(elements <= 64, "{name}: {line}");
        }
    }
}

#[test]
fn a_caller_that_quantizes_gets_the_same_answer() {
    let folder = case("classifier_pairs_i8");
    let ports = report(&folder, INTEGER_PORTS);
    assert_eq!([&ports["inputs"][0]["bytes"], &ports["outputs"][0]["bytes"]], [3 * 32 * 32, 40]);
    let input = quantization(&ports["inputs"]);
    let output = quantization(&ports["outputs"]);
    let quantize =
        |x: f32| (((x / input.scale).round_ties_even() + input.zero_point) as i8).cast_unsigned();
    let bytes: Vec<u8> = elements(&folder, "in/x.npy").into_iter().map(quantize).collect();
    folder.write("bytes/x.npy", npy("|i1", "False", "(1, 3, 32, 32)", &bytes));
    folder.succeeds(&format!("run a.onnx {INTEGER_PORTS} --inputs bytes --outputs integers"));
    folder.succeeds("run a.onnx --inputs in --outputs out");
    let dequantized = elements::<i8>(&folder, "integers/y.npy")
        .into_iter()
        .map(|y| (f32::from(y) - output.zero_point) * output.scale);
    assert_eq!(dequantized.collect::<Vec<_>>(), elements::<f32>(&folder, "out/y.npy"));

    folder.refuses(
        &format!("run a.onnx {INTEGER_PORTS} --inputs in --outputs out"),
        &["i8[1, 3, 32, 32]"],
    );
    assert_eq!(report(&folder, "--pipeline default")["inputs"][0]["scale"], Json::Null);
    Folder::with(NEGATION).refuses(
        &format!("compile a.tuck {INTEGER_PORTS}"),
        &["no input is only read to be quantized"],
    );
}

/// Quantizes its input by the header's macros, runs the model, and writes the dequantized output.
const CALLER: &str = r#"#include <math.h>
#include <stdio.h>
#include "model.h"
static _Alignas(64) signed char arena[MODEL_ARENA_BYTES];
int main(void) {
    FILE *in = fopen("x.bin", "rb"), *out = fopen("y.bin", "wb");
    float x;
    for (int i = 0; fread(&x, sizeof x, 1, in); i++) {
        float steps = rintf(x / MODEL_INPUT_X_SCALE) + MODEL_INPUT_X_ZERO_POINT;
        arena[MODEL_INPUT_X_OFFSET + i] = (signed char)fminf(fmaxf(steps, -128), 127);
    }
    int status = model_run(arena, model_weights);
    for (int i = 0; i < MODEL_OUTPUT_Y_ELEMENTS; i++) {
        float y = (arena[MODEL_OUTPUT_Y_OFFSET + i] - MODEL_OUTPUT_Y_ZERO_POINT) * MODEL_OUTPUT_Y_SCALE;
        fwrite(&y, sizeof y, 1, out);
    }
    return status;
}
"#;

#[test]
fn c_gives_the_executors_answer_by_the_scales_in_its_header() {
    let folder = case("classifier_pairs_i8");
    let bytes = |path: &str| {
        elements::<f32>(&folder, path).into_iter().flat_map(f32::to_ne_bytes).collect::<Vec<_>>()
    };
    folder
        .write("x.bin", bytes("in/x.npy"))
        .write("caller.c", CALLER)
        .succeeds("run a.onnx --inputs in --outputs out");
    folder.succeeds(&format!(
        "compile a.onnx --pipeline smallest --budget 12KiB {INTEGER_PORTS} --emit c \
         --const-weights -o c"
    ));
    let sources: Vec<_> = folder
        .list("c")
        .into_iter()
        .filter(|file| file.ends_with(".c"))
        .map(|file| format!("c/{file}"))
        .collect();
    let mut arguments = vec!["-Ic", "-o", "caller", "caller.c"];
    arguments.extend(sources.iter().map(String::as_str));
    arguments.push("-lm");
    cc(folder.root(), arguments);
    let status = Command::new(folder.path("caller")).current_dir(folder.root()).status().unwrap();
    assert!(status.success());
    assert_eq!(folder.read("y.bin"), bytes("out/y.npy"));
}

#[test]
fn verify_excuses_no_wrong_rule_as_rounding() {
    let folder = case("classifier_pairs_i8");
    let rule = "{ name: wrong, match: 'add(a, b)', when: shape(a) == shape(b), to: 'sub(a, b)' }";
    let pass = format!("{{ wrong: {{ engine: rewrite, rules: [{rule}] }} }}");
    folder.write(
        "p.yaml",
        format!("extends: default\nedits:\n  - {{ before: simplify, insert: [{pass}] }}\n"),
    );
    folder.refuses(
        "verify a.onnx --pipeline ./p.yaml --inputs in",
        &["differs from the reference evaluator"],
    );
}

#[test]
fn mobilenet_fits_in_512_kib_with_its_input() {
    let folder = Folder::with("");
    folder.write("a.onnx", std::fs::read(format!("{MODELS}/mobilenet_v2.onnx")).unwrap());
    let report = report(&folder, &format!("--pipeline smallest --budget 512KiB {INTEGER_PORTS}"));
    assert_eq!(report["inputs"][0]["bytes"], 3 * 224 * 224);
    assert!(report["arena_bytes"].as_u64().unwrap() <= 512 << 10);
    // It has 3.47 million weights, and two floats for each of 18,000 channels.
    assert!(report["weight_bytes"].as_u64().unwrap() < 3_650_000, "{}", report["weight_bytes"]);
}
