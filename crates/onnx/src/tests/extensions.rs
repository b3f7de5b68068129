//! Operators outside ONNX's standard. `tests/models/onnx_runtime` has ONNX Runtime's values.

use super::{Case, LIBRARY, case};

const INPUTS: &str = "input x: f32[2, 3, 4]; input long: f32[2, 5, 4]; input w: f32[4, 12]
    input b: f32[12]; input packed: f32[2, 3, 2, 3, 2]; input square: i32[2, 1, 3, 3]
    input n: i32[1]; input at: i64[1]; input table: f32[8, 1]; input rows: f32[3, 2]
    input image: f32[1, 1, 2, 2]";

fn node(domain: &str, op: &str, arguments: &str) -> Case {
    case(&format!("{INPUTS}; y = `{domain}.{op}`({arguments}); output y"))
}

#[test]
fn every_listed_operator_imports_as_an_op_that_exists() {
    let domains = crate::extensions(&LIBRARY);
    assert!(domains["ai.graphcore"].contains_key("RemapCE"));
    for (domain, operators) in domains {
        for (name, extension) in operators {
            assert!(extension.op.is_none_or(|op| LIBRARY.find(&op).is_some()), "{name}");
            for arguments in unsuitable_arguments() {
                let case = node(domain, name, &arguments);
                for error in case.import_bytes(case.bytes()).err().unwrap_or_default() {
                    let is_unknown = error.message.starts_with("tuck can't import");
                    assert!(error.code != "bug" && !is_unknown, "{error:?}");
                }
            }
        }
    }
}

/// Lists of arguments that suit hardly any operator, and must then get a plain refusal.
fn unsuitable_arguments() -> Vec<String> {
    let mut lists = vec![String::new()];
    for operand in ["x", "n", "rows", "packed", "f32[] {1}", "f32[0] {}", "u8[] {1}"] {
        for count in 1..=12 {
            let operands = vec![operand; count].join(", ");
            lists.push(format!("{operands}, num_heads=2"));
            lists.push(operands);
        }
    }
    lists
}

#[test]
fn what_is_not_supported_is_refused_with_a_remedy() {
    let refuses = |op: &str, arguments: &str, words: &[&str]| {
        node("com.microsoft", op, arguments).is_refused(words)
    };
    refuses("Attention", "x, w, b, num_heads=2, do_rotary=1", &["`do_rotary`", "before"]);
    refuses("Attention", "x, w, b, _, _, _, n, num_heads=2", &["past_sequence_length", "share"]);
    refuses("Attention", "x, w, b, square, num_heads=2", &["i32[2, 1, 3, 3]", "[2, 3, 3]"]);
    refuses("Attention", "x, w, b, num_heads=2, qkv_hidden_sizes=[4, 4, 8]", &["12 columns"]);
    refuses("Attention", "x, w, b, num_heads=2, window=2", &["the attribute `window`"]);
    refuses("MultiHeadAttention", "packed, num_heads=2", &["five axes", "packed QKV"]);
    refuses("MultiHeadAttention", "x, long, long, num_heads=2, unidirectional=1", &["unequal"]);
    refuses("RotaryEmbedding", "x, at, table, table, scale=2.0", &["`scale`", "tables"]);
    refuses("RotaryEmbedding", "x, at, table, table, is_packed_batching=1", &["packed_batching"]);
    refuses("FusedConv", "image, image, activation='Mish'", &["Mish"]);
    refuses("FusedConv", "image, image, activation='Clip'", &["two parameters"]);

    let refuses = |op: &str, arguments: &str, words: &[&str]| {
        node("ai.onnx.ml", op, &format!("rows, {arguments}")).is_refused(words)
    };
    let row = "coefficients=[1.0, 2.0]";
    refuses("LinearClassifier", &format!("{row}, classlabels_strings=['a', 'b']"), &["Encoder"]);
    refuses("LinearClassifier", &format!("{row}, classlabels_ints=[1, 2, 3]"), &["two labels"]);
    refuses("LinearRegressor", &format!("{row}, post_transform='SOFTMAX'"), &["single score"]);
    refuses("LinearRegressor", &format!("{row}, targets=2"), &["`targets` is 2"]);
    refuses("Scaler", "offset=[1.0, 2.0, 3.0]", &["one for each feature"]);
    refuses("ZipMap", "classlabels_int64s=[0, 1]", &["'zipmap': False"]);
    refuses("TreeEnsembleRegressor", "n_targets=1", &["no decision trees"]);
    node("com.microsoft.nchwc", "Conv", "image, image").is_refused(&["ORT_ENABLE_EXTENDED"]);
}

#[test]
fn a_row_that_is_all_masked_stays_finite_in_f16() {
    let operands =
        "f16[1, 1, 1] {0}, f16[1, 2, 1] {1, 2}, f16[1, 2, 1] {2, 4}, _, i32[1, 2] {0, 0}";
    let arguments = format!("{operands}, num_heads=1, mask_filter_value=-3.4e38");
    super::node(&format!("`com.microsoft.MultiHeadAttention`({arguments})"))
        .gives(&["f16[1, 1, 1] {3}"]);
}

fn microsoft(op: &str, arguments: &str) -> Case {
    super::node(&format!("`com.microsoft.{op}`({arguments})"))
}

#[test]
fn a_sum_beyond_f16_is_still_normalized() {
    let large = "f16[1, 1, 2] {40000, -40000}";
    let scale = "f16[2] {2, 3}";
    for op in ["SkipLayerNormalization", "SkipSimplifiedLayerNormalization"] {
        microsoft(op, &format!("{large}, {large}, {scale}")).gives(&["f16[1, 1, 2] {2, -3}"]);
    }
    let table = "f16[1, 2] {40000, -40000}";
    let arguments = format!("i32[1, 1] {{0}}, _, {table}, {table}, _, {scale}, f16[2] {{1, 1}}");
    microsoft("EmbedLayerNormalization", &arguments).gives(&["f16[1, 1, 2] {3, -2}"]);
}

#[test]
fn queries_and_keys_beyond_f16_still_attend() {
    // The first query and the first key are 80000, and both queries see only that key.
    let x = "f16[1, 2, 1] {40000, 1}";
    let first_value = ["f16[1, 2, 1] {40000, 40000}"];
    let projection = "f16[1, 3] {2, 2, 1}, f16[3] {0, 0, 0}";
    microsoft("Attention", &format!("{x}, {projection}, num_heads=1")).gives(&first_value);
    let bias = "f16[3] {40000, 40000, 0}";
    microsoft("MultiHeadAttention", &format!("{x}, {x}, {x}, {bias}, num_heads=1"))
        .gives(&first_value);
    let integers = "u8[1, 2, 1] {200, 1}, u8[1, 3] {2, 2, 1}, f16[3] {0, 0, 0}";
    microsoft("QAttention", &format!("{integers}, f16[] {{200}}, f16[] {{1}}, num_heads=1"))
        .gives(&first_value);
}

#[test]
fn a_mask_and_a_bias_may_add_up_to_more_than_f16_holds() {
    let operands = "f16[1, 1, 1] {0}, f16[1, 2, 1] {1, 2}, f16[1, 2, 1] {2, 4}";
    let hiding = "i32[1, 2] {0, 0}, f16[1, 1, 1, 2] {-60000, -60000}";
    microsoft("MultiHeadAttention", &format!("{operands}, _, {hiding}, num_heads=1"))
        .gives(&["f16[1, 1, 1] {3}"]);
}
