//! The versions of the format and of each op.

use super::{Case, LIBRARY, case, node};

const SQUARE: &str = "f32[2, 2] {1, 2, 3, 4}";

#[test]
fn a_node_says_only_what_its_op_can_in_that_opset() {
    node("Gelu(f32[] {1})").opset(19).is_refused(&["opset 19", "opsets 20 to 29"]);
    node(&format!("Upsample({SQUARE}, f32[2] {{1, 2}})")).opset(10).is_refused(&["opsets 1 to 9"]);
    node(&format!("ReduceMax({SQUARE}, axes=[0])")).opset(18).is_refused(&["`axes`", "opset 18"]);
    node(&format!("ReduceMax({SQUARE}, i64[1] {{0}})"))
        .opset(13)
        .is_refused(&["beyond the op's 1 input"]);
    let mut twice = node(&format!("Softmax({SQUARE}, axis=0)"));
    twice.graph.nodes[0].attributes.extend_from_within(..);
    twice.is_refused(&["`axis` is given twice"]);
}

#[test]
fn tucks_own_ops_and_attributes_are_not_onnxs() {
    node(&format!("Resize({SQUARE}, _, f32[2] {{1, 2}}, transposed=1)"))
        .is_refused(&["`transposed`"]);
    node(&format!("ArgSort({SQUARE})")).is_refused(&["can't import 1 op: ArgSort"]);
    node(&format!("RELU({SQUARE})")).is_refused(&["can't import 1 op: RELU"]);
}

#[test]
fn the_opset_is_never_guessed() {
    let softmax = |ir_version: i64, opsets: &[i64]| Case {
        ir_version,
        opsets: opsets.into(),
        ..node("Softmax(f32[1, 2, 1] {0, 0})")
    };
    softmax(2, &[]).gives(&["f32[1, 2, 1] {0.5, 0.5}"]);
    softmax(8, &[11, 13]).gives(&["f32[1, 2, 1] {1, 1}"]);
    softmax(8, &[]).is_refused(&["which opset"]);
    softmax(99, &[13]).is_refused(&["IR version 99"]);
}

#[test]
fn older_opsets_broadcast_from_an_axis() {
    node(&format!("Add({SQUARE}, f32[2] {{10, 20}}, broadcast=1, axis=0)"))
        .opset(6)
        .gives(&["f32[2, 2] {11, 12, 23, 24}"]);
    node(&format!("Add({SQUARE}, f32[2] {{10, 20}}, broadcast=1)"))
        .opset(6)
        .gives(&["f32[2, 2] {11, 22, 13, 24}"]);
    let leaking = |opset| node("PRelu(f32[1, 2, 2] {-1, -1, -1, -1}, f32[2] {2, 3})").opset(opset);
    leaking(6).gives(&["f32[1, 2, 2] {-2, -2, -3, -3}"]);
    leaking(7).gives(&["f32[1, 2, 2] {-2, -3, -2, -3}"]);
}

#[test]
fn older_opsets_keep_their_defaults() {
    node("Softmax(f32[1, 2, 2] {0, 0, 0, 0})")
        .opset(11)
        .gives(&["f32[1, 2, 2] {0.25, 0.25, 0.25, 0.25}"]);
    node("Clip(f32[2] {-inf, 3}, max=2.5)").opset(9).gives(&["f32[2] {-3.40282e38, 2.5}"]);
    node("Concat(i32[1, 1] {1}, i32[1, 1] {2})").opset(3).gives(&["i32[1, 2] {1, 2}"]);
    node("OneHot(i64[2] {-1, 1}, i64[] {2}, i32[2] {0, 7})")
        .opset(9)
        .gives(&["i32[2, 2] {0, 0, 0, 7}"]);
    node("HammingWindow(i64[] {2})").opset(17).gives(&["f32[2] {0.0869565, 1}"]);
    node("HammingWindow(i64[] {2})").opset(29).gives(&["f32[2] {0.08, 1}"]);
    node("DFT(f32[1, 2, 1, 1] {1, 3})").opset(17).gives(&["f32[1, 2, 1, 2] {4, 0, -2, 0}"]);
    node("DFT(f32[1, 2, 1, 1] {1, 3})").opset(20).gives(&["f32[1, 2, 1, 2] {1, 0, 3, 0}"]);
}

#[test]
fn older_spellings_are_understood() {
    node("Cast(f32[] {2.5}, to='INT32')").opset(1).gives(&["i32[] {2}"]);
    node(&format!("Reshape({SQUARE}, shape=[-1], consumed_inputs=[0])"))
        .opset(1)
        .gives(&["f32[4] {1, 2, 3, 4}"]);
    node("Upsample(f32[1, 1, 1, 2] {0, 2}, mode='bilinear', height_scale=1.0, width_scale=2.0)")
        .opset(1)
        .gives(&["f32[1, 1, 1, 4] {0, 1, 2, 2}"]);
    let shifted = "coordinate_transformation_mode='tf_half_pixel_for_nn', nearest_mode='floor'";
    node(&format!("Resize(f32[4] {{1, 2, 3, 4}}, f32[0] {{}}, f32[1] {{0.5}}, {shifted})"))
        .opset(11)
        .gives(&["f32[2] {2, 4}"]);
    node(&format!("Pad({SQUARE}, paddings=[0, 0, 1, 0])")).opset(1).is_refused(&["before opset 2"]);
}

#[test]
fn older_layers_train_unless_told_otherwise() {
    let statistics = "f32[1, 2] {1, 2}, f32[1, 2] {0, 0}, f32[1, 2] {1, 0}, f32[1, 2] {1, 4}, \
        spatial=0, epsilon=0.0";
    let normalizing = |mode| {
        node(&format!("BatchNormalization(f32[1, 1, 2] {{3, 5}}, {statistics}{mode})")).opset(6)
    };
    normalizing(", is_test=1").gives(&["f32[1, 1, 2] {2, 5}"]);
    normalizing("").is_refused(&["training mode"]);
    case("y = Dropout(f32[] {3}, is_test=1); output y").opset(6).gives(&["f32[] {3}"]);
    node("Dropout(f32[] {3})").opset(6).is_refused(&["training mode"]);
}

#[test]
fn an_operator_is_listed_as_supported_just_if_the_walk_knows_it() {
    for operator in crate::operators(&LIBRARY) {
        let case = node(&format!("{}()", operator.name))
            .opset(operator.opsets.as_ref().map_or(29, |it| *it.end()));
        let errors = case.import_bytes(case.bytes()).err().unwrap_or_default();
        let is_unknown = errors.iter().any(|error| error.message.starts_with("tuck can't import"));
        assert_eq!(is_unknown, operator.opsets.is_none(), "{}", operator.name);
        assert!(errors.iter().all(|error| error.code != "bug"), "{errors:?}");
    }
}
