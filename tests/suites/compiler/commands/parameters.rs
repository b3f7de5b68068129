//! Which of an ONNX model's tensors are trained, and that what is saved is what is loaded.

use super::checkpoints::elements;
use super::{Folder, floats};

const TRAIN: &str =
    "run m.onnx --pipeline train --set learning_rate=0.1 --inputs in --outputs out --save saved";

fn varint(mut number: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while number >= 128 {
        bytes.push(number as u8 | 128);
        number >>= 7;
    }
    bytes.push(number as u8);
    bytes
}

fn field(number: usize, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    [&varint(number << 3 | 2), &varint(content.len()), content].concat()
}

fn integer(number: usize, value: usize) -> Vec<u8> {
    [varint(number << 3), varint(value)].concat()
}

fn bytes(elements: &[f32]) -> Vec<u8> {
    elements.iter().flat_map(|element| element.to_le_bytes()).collect()
}

/// A float tensor, whose elements `data` holds or points to.
fn tensor(name: &str, shape: &[usize], data: Vec<u8>) -> Vec<u8> {
    let dims = shape.iter().flat_map(|&extent| integer(1, extent)).collect();
    [dims, integer(2, 1), field(8, name), data].concat()
}

fn initializer(name: &str, shape: &[usize], elements: &[f32]) -> Vec<u8> {
    field(5, tensor(name, shape, field(9, bytes(elements))))
}

/// A float tensor that lies at the start of the file `data`.
fn external(name: &str, shape: &[usize]) -> Vec<u8> {
    let location = field(13, [field(1, "location"), field(2, "data")].concat());
    tensor(name, shape, [location, integer(14, 1)].concat())
}

/// The content of a node that is written as `y = Op a b`.
fn node(text: &str) -> Vec<u8> {
    let words: Vec<_> = text.split(' ').collect();
    let inputs = words[3..].iter().flat_map(|input| field(1, input)).collect();
    [inputs, field(2, words[0]), field(4, words[2])].concat()
}

/// A folder whose `m.onnx` takes `x: f32[1, 2]` to `y`, with `x = [1, 2]` and targets of zero for
/// `columns` results. `parts` are further fields of the graph, and `rest` of the model.
fn folder_with(nodes: &[&str], parts: &[Vec<u8>], rest: Vec<u8>, columns: usize) -> Folder {
    let shape = [field(1, integer(1, 1)), field(1, integer(1, 2))].concat();
    let ty = field(2, field(1, [integer(1, 1), field(2, shape)].concat()));
    let graph = [
        parts.concat(),
        nodes.iter().flat_map(|text| field(1, node(text))).collect(),
        field(11, [field(1, "x"), ty].concat()),
        field(12, field(1, "y")),
    ];
    let model = [integer(1, 8), field(7, graph.concat()), field(8, integer(2, 17)), rest];
    let folder = Folder::with("");
    folder.write("m.onnx", model.concat());
    folder.write("in/x.npy", floats("(1, 2)", &[1.0, 2.0]));
    folder.write("in/targets.npy", floats(&format!("(1, {columns})"), &vec![0.0; columns]));
    folder
}

fn folder(nodes: &[&str], parts: &[Vec<u8>]) -> Folder {
    folder_with(nodes, parts, Vec::new(), 2)
}

#[track_caller]
fn assert_holds(folder: &Folder, file: &str, expected: &[f32]) {
    let actual = elements(folder, file);
    let is_near = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3);
    assert!(is_near && actual.len() == expected.len(), "{file} is {actual:?}, not {expected:?}");
}

/// Asserts what the model gives with the weights in `saved`, under several pipelines.
#[track_caller]
fn assert_infers(folder: &Folder, expected: &[f32]) {
    for pipeline in ["reference", "default", "smallest", "tiled"] {
        let options = format!("m.onnx --pipeline {pipeline} --inputs in --weights saved");
        let [_, said] = folder.tuck(&format!("run {options} --outputs after"), 0);
        assert!(!said.contains("not read"), "{said}");
        assert_holds(folder, "after/y.npy", expected);
        folder.succeeds(&format!("verify {options}"));
    }
}

/// The names of the saved weights, without their state.
fn saved(folder: &Folder) -> Vec<String> {
    let names = folder.list("saved").into_iter().map(|file| file.replace(".npy", ""));
    names.filter(|name| !name.ends_with(".velocity")).collect()
}

#[test]
fn a_batch_norm_learns_however_it_shares_tensors_with_its_statistics() {
    let norm = "y = BatchNormalization x scale bias mean variance";
    let cases: [(&[&str], [&str; 2]); 3] = [
        (&["variance = Identity scale", "mean = Identity bias", norm], ["scale", "bias"]),
        (&["scale = Identity variance", "bias = Identity mean", norm], ["variance", "mean"]),
        (&["y = BatchNormalization x scale bias bias scale"], ["scale", "bias"]),
    ];
    for (nodes, [ones, zeros]) in cases {
        let stored = [initializer(ones, &[2], &[1.0; 2]), initializer(zeros, &[2], &[0.0; 2])];
        let folder = folder(nodes, &stored);
        folder.succeeds(TRAIN);
        assert_eq!(saved(&folder), ["bias", "scale"]);
        // `y` is `x` at first, and so is its gradient.
        assert_holds(&folder, "saved/scale.npy", &[0.9, 0.6]);
        assert_holds(&folder, "saved/bias.npy", &[-0.1, -0.2]);
        assert_infers(&folder, &[0.8, 1.0]);
        folder.succeeds(&format!("{TRAIN} --weights saved"));
        assert_holds(&folder, "out/y.npy", &[0.8, 1.0]);
    }
}

#[test]
fn equal_parameters_that_the_exporter_stored_once_are_trained_apart() {
    let nodes = ["two.bias = Identity one.bias", "a = Add x one.bias", "b = Mul a x"];
    let nodes = [&nodes[..], &["y = Add b two.bias"]].concat();
    let folder = folder(&nodes, &[initializer("one.bias", &[2], &[0.0; 2])]);
    folder.succeeds(TRAIN);
    assert_holds(&folder, "saved/one.bias.npy", &[-0.1, -0.8]);
    assert_holds(&folder, "saved/two.bias.npy", &[-0.1, -0.4]);
    assert_infers(&folder, &[0.8, 2.0]);

    folder.succeeds(&format!("{TRAIN} --set frozen=[two.bias]"));
    assert_infers(&folder, &[0.9, 2.4]);
    // A folder that has only the original gives its values to the copy too, as the graph says.
    std::fs::remove_file(folder.path("saved/two.bias.npy")).unwrap();
    assert_infers(&folder, &[0.8, 1.6]);
}

#[test]
fn a_constant_node_is_not_trained_wherever_its_data_lies() {
    let value = [field(1, "value"), field(5, external("c", &[2])), integer(20, 4)].concat();
    let constant = field(1, [node("c = Constant"), field(5, value)].concat());
    let folder =
        folder(&["a = Add x c", "y = Mul a w"], &[constant, initializer("w", &[2], &[1.0; 2])]);
    folder.write("data", bytes(&[1.0, -1.0]));
    folder.succeeds(TRAIN);
    assert_eq!(saved(&folder), ["w"]);
    assert_holds(&folder, "saved/w.npy", &[0.6, 0.9]);
    folder.succeeds(&format!("{TRAIN} --set autodiff.constants=[c]"));
    assert_holds(&folder, "saved/c.npy", &[0.8, -1.1]);
}

#[test]
fn a_lone_number_is_trained_where_the_file_shows_that_it_is_a_parameter() {
    let cases: [(&[&str], &str); 3] = [
        (&["y = Gemm x w b"], "b"),
        (&["a = MatMul x w", "y = Add a b"], "b"),
        (&["a = MatMul x w", "c = Relu a", "y = Add c head.bias"], "head.bias"),
    ];
    for (nodes, name) in cases {
        let stored = [initializer("w", &[2, 1], &[1.0, 0.0]), initializer(name, &[1], &[1.0])];
        let folder = folder_with(nodes, &stored, Vec::new(), 1);
        folder.succeeds(&format!("{TRAIN} --set frozen=[w]"));
        assert_holds(&folder, &format!("saved/{name}.npy"), &[0.6]);
        assert_infers(&folder, &[1.6]);
    }
}

#[test]
fn a_lone_number_is_left_alone_where_the_file_shows_that_it_is_a_constant() {
    let cases = [
        ("y = Mul a val_7", "val_7", 2.0),
        ("y = Mul a /act/Constant_1_output_0", "/act/Constant_1_output_0", 2.0),
        ("y = Clip a low", "low", 0.0),
        ("y = Max a fill", "fill", f32::MIN),
    ];
    for (last, name, value) in cases {
        let stored = [initializer("w", &[2], &[1.0; 2]), initializer(name, &[], &[value])];
        let folder = folder(&["a = Mul x w", last], &stored);
        folder.succeeds(TRAIN);
        assert_eq!(saved(&folder), ["w"]);
    }
}

#[test]
fn any_other_lone_number_is_refused_until_an_option_settles_it() {
    let stored = [initializer("w", &[2], &[1.0; 2]), initializer("gain", &[], &[1.0])];
    let ports = [field(4, "a"), field(4, "b"), field(5, "c"), field(9, integer(2, 17))].concat();
    let function = field(25, [field(1, "Scale"), ports, field(7, node("c = Mul a b"))].concat());
    for (last, rest) in [("y = Mul a gain", Vec::new()), ("y = Scale a gain", function)] {
        let folder = folder_with(&["a = Mul x w", last], &stored, rest, 2);
        folder.refuses(TRAIN, &["`gain`", "autodiff.constants=[gain]", "autodiff.frozen=[gain]"]);
        folder.succeeds(&format!("{TRAIN} --set autodiff.constants=[gain]"));
        assert_holds(&folder, "saved/gain.npy", &[0.5]);
        // A gain of 1 is one that rules would drop, if they took it for a constant.
        assert_infers(&folder, &[0.45, 0.6]);
        folder.succeeds("compile m.onnx --emit c --weights saved -o c");
        assert!(
            folder.read("c/model.weights") != {
                folder.succeeds("compile m.onnx --emit c -o plain");
                folder.read("plain/model.weights")
            }
        );

        folder.succeeds(&format!("{TRAIN} --set frozen=[gain] --weights saved"));
        assert_holds(&folder, "saved/gain.npy", &[0.5]);
        folder.succeeds(&format!("{TRAIN} --set autodiff.frozen=[gain]"));
        assert_eq!(saved(&folder), ["w"]);
    }
}

#[test]
fn the_plan_is_the_same_without_the_file_of_weights_or_is_refused() {
    let weighted = folder(&["y = Mul x w"], &[field(5, external("w", &[2]))]);
    let without = weighted.succeeds("compile m.onnx --emit program");
    weighted.write("data", bytes(&[1.0, 1.0]));
    let with = weighted.succeeds("compile m.onnx --emit program");
    // The first line is the fingerprint, which covers the weights if they are there.
    assert_eq!(with.split_once('\n').unwrap().1, without.split_once('\n').unwrap().1);

    let scaled = folder(&["y = Mul x val_1"], &[field(5, external("val_1", &[]))]);
    scaled.refuses("compile m.onnx", &["`val_1` is a constant", "`data`"]);
    folder(&["y = Neg x"], &[field(5, external("unread", &[]))]).succeeds("compile m.onnx");
}
