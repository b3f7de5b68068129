//! Models that compute in integers alone. `tflite` replays their recorded results.

use std::fs;

use serde_json::Value as Json;

use crate::commands::folder::Folder;

const MODELS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/models/tflite");

/// A folder that holds this model as `m.tflite`.
fn folder_with(model: &str) -> Folder {
    let folder = Folder::with("");
    folder.write("m.tflite", fs::read(format!("{MODELS}/{model}.tflite")).unwrap());
    folder
}

/// The lines of emitted C that name one of these types, other than to define it.
fn lines_with(folder: &Folder, types: &[&str]) -> Vec<String> {
    let source = String::from_utf8(folder.read("c/model.c")).unwrap();
    let names_one = |line: &&str| {
        let mut words = line.split(|letter: char| !letter.is_ascii_alphanumeric());
        words.any(|word| types.contains(&word))
    };
    let is_code =
        |line: &&str| !["typedef", "#include", "/*"].iter().any(|it| line.trim().starts_with(it));
    source.lines().filter(is_code).filter(names_one).map(String::from).collect()
}

#[test]
fn the_c_of_an_integer_model_has_no_floats() {
    for model in ["int8_layers", "int16_layers", "int8_functions", "integer_recurrent"] {
        let folder = folder_with(model);
        folder.succeeds("compile m.tflite --target cortex_m3 --emit c -o c");
        assert_eq!(lines_with(&folder, &["f32", "f64", "float", "double"]), [""; 0], "{model}");
    }
}

#[test]
fn steps_share_the_table_that_they_read() {
    let folder = folder_with("integer_recurrent");
    folder.succeeds("compile m.tflite --emit c -o c");
    let source = String::from_utf8(folder.read("c/model.c")).unwrap();
    assert_eq!(source.matches("32768, 33451, 34133").count(), 1);
}

#[test]
fn the_c_of_an_f32_model_has_no_doubles() {
    let folder = Folder::with(
        "graph main(x: f32[1, 2, 40, 40], w: weight f32[1600, 3]) {
           pooled = average_pool(x, kernel_shape=[40, 40])
           rows = reshape(x, shape=[2, 1600])
           shares = softmax(matmul(cum_sum(rows, axis=1), w))
           mean = reduce_mean(rows)
           return pooled, shares, mean
         }",
    );
    for target in ["cpu", "cortex_m4"] {
        folder.succeeds(&format!("compile a.tuck --target {target} --emit c -o c"));
        assert_eq!(lines_with(&folder, &["f64", "double"]), [""; 0], "{target}");
    }
}

#[test]
fn no_sums_of_a_layer_lie_in_the_arena() {
    for model in ["int8_layers", "int16_layers", "int8_elementwise", "int16_elementwise"] {
        let report = folder_with(model).succeeds("compile m.tflite --emit json");
        let report: Json = serde_json::from_str(&report).unwrap();
        let steps = report["steps"].as_array().unwrap();
        let reads = steps.iter().flat_map(|step| step["reads"].as_array().unwrap());
        let in_arena: Vec<&Json> = reads.filter(|read| read["memory"] == "arena").collect();
        let is_wide = |read: &&&Json| read["dtype"] == "i32" || read["dtype"] == "i64";
        assert!(!in_arena.is_empty());
        assert_eq!(in_arena.iter().find(is_wide), None, "{model}");
    }
}

#[test]
fn pieces_and_kernels_give_the_same_bytes() {
    for model in ["int8_network", "int16_network"] {
        let folder = folder_with(model);
        for target in ["cpu", "cortex_m4"] {
            let options = format!("--pipeline smallest --target {target}");
            let summary = folder.succeeds(&format!("verify m.tflite --c {options}"));
            assert!(summary.contains(" pieces"), "{summary}");
        }
    }
}
