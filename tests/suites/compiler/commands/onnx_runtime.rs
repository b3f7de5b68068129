//! Operators outside ONNX's standard, against what ONNX Runtime gives for them.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::Value as Json;

use super::{Folder, npy};

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/onnx_runtime");

/// A tensor as `write_models.py` writes it.
struct Array {
    /// Its element type, as a `.npy` file names it.
    descr: String,
    shape: Vec<u64>,
    elements: Vec<f64>,
}

impl Array {
    fn all(named: &Json) -> BTreeMap<&String, Self> {
        let array = |entry: &Json| Self {
            descr: entry["descr"].as_str().unwrap().into(),
            shape: serde_json::from_value(entry["shape"].clone()).unwrap(),
            elements: serde_json::from_value(entry["elements"].clone()).unwrap(),
        };
        named.as_object().unwrap().iter().map(|(name, entry)| (name, array(entry))).collect()
    }

    fn to_npy(&self) -> Vec<u8> {
        let bytes = |&element: &f64| match &*self.descr {
            "<f4" => (element as f32).to_le_bytes().to_vec(),
            "<f8" => element.to_le_bytes().to_vec(),
            "<i4" => (element as i32).to_le_bytes().to_vec(),
            "<i8" => (element as i64).to_le_bytes().to_vec(),
            "|u1" => vec![element as u8],
            other => panic!("no input is {other}"),
        };
        let data: Vec<u8> = self.elements.iter().flat_map(bytes).collect();
        let extents: String = self.shape.iter().flat_map(|n| [n.to_string(), ",".into()]).collect();
        npy(&self.descr, "False", &format!("({extents})"), &data)
    }

    /// Reads a file, which must be of this array's type.
    fn read_alike(&self, bytes: &[u8], place: &str) -> Vec<f64> {
        let file = npyz::NpyFile::new(bytes).unwrap();
        assert_eq!(file.shape(), self.shape, "{place}");
        match &*self.descr {
            "<f4" => file.into_vec::<f32>().unwrap().into_iter().map(f64::from).collect(),
            "<i4" => file.into_vec::<i32>().unwrap().into_iter().map(f64::from).collect(),
            "<i8" => file.into_vec::<i64>().unwrap().into_iter().map(|it| it as f64).collect(),
            _ => file.into_vec::<f64>().unwrap(),
        }
    }
}

fn with_model(name: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("a.onnx", std::fs::read(format!("{MODELS}/{name}.onnx")).unwrap());
    folder
}

fn assert_agrees(name: &str, pipeline: &str) {
    let values = std::fs::read(format!("{MODELS}/{name}.json")).unwrap();
    let values: Json = serde_json::from_slice(&values).unwrap();
    let tolerance = values["tolerance"].as_f64().unwrap();
    let folder = with_model(name);
    for (input, array) in Array::all(&values["inputs"]) {
        folder.write(&format!("in/{input}.npy"), array.to_npy());
    }
    folder.succeeds(&format!("run a.onnx --pipeline {pipeline} --inputs in --outputs out"));
    for (output, expected) in Array::all(&values["outputs"]) {
        let place = format!("`{output}` of `{name}` under `{pipeline}`");
        let actual = expected.read_alike(&folder.read(&format!("out/{output}.npy")), &place);
        for (actual, expected) in actual.into_iter().zip(expected.elements) {
            let bound = tolerance * expected.abs().max(1.0);
            assert!((actual - expected).abs() <= bound, "{place} has {actual} for {expected}");
        }
    }
}

/// Whether a model is a set of single nodes, and not a network.
fn is_of_nodes(name: &str) -> bool {
    name.starts_with("nodes_")
}

/// The names of the models that are wanted, of which there must be some.
fn models(is_wanted: fn(&str) -> bool) -> Vec<String> {
    let paths = Path::new(MODELS).read_dir().unwrap().map(|entry| entry.unwrap().path());
    let mut names: Vec<_> = paths
        .filter(|path| path.extension().is_some_and(|it| it == "onnx"))
        .map(|path| path.file_stem().unwrap().display().to_string())
        .filter(|name| is_wanted(name))
        .collect();
    names.sort();
    assert!(!names.is_empty());
    names
}

#[test]
fn nodes_with_random_attributes_agree() {
    for name in models(is_of_nodes) {
        assert_agrees(&name, "reference");
        assert_agrees(&name, "default");
    }
}

#[test]
fn what_the_optimizers_and_the_quantizer_write_agrees() {
    for name in models(|name| !is_of_nodes(name)) {
        for pipeline in ["reference", "default", "smallest"] {
            assert_agrees(&name, pipeline);
        }
    }
}

#[test]
fn quantized_weights_are_multiplied_as_bytes() {
    for name in ["encoder_quantized", "encoder_fused_quantized", "tagger_quantized"] {
        let program = with_model(name).succeeds("compile a.onnx --emit program");
        assert!(program.contains("zero_points=") && !program.contains("recenter("), "{program}");
    }
}

#[test]
fn every_product_reads_the_codes_of_its_weight() {
    let program = with_model("nodes_dequantized_weights").succeeds("compile a.onnx --emit program");
    let products = program.matches("matmul(").count();
    // Two have quantized rows too, which they gather from their weight.
    assert_eq!(program.matches("zero_points=").count(), 2, "{program}");
    assert_eq!(program.matches("block_matmul(").count(), products - 2, "{program}");
}

#[test]
fn a_projects_own_declaration_takes_the_place_of_a_built_in_one() {
    let folder = with_model("nodes_gelus");
    let op = "op: bias_gelu\ninputs: [x, bias]\nbody: atan2(x, bias)\n\
              onnx: { domain: com.microsoft, name: BiasGelu }\n";
    folder.write("op.yaml", op);
    folder.write("mine.yaml", "ops: [./op.yaml]\npasses: [schedule, lower, pack]\n");
    let program = folder.succeeds("compile a.onnx --pipeline mine.yaml --emit program");
    assert!(program.contains("= bias_gelu("), "{program}");
}
