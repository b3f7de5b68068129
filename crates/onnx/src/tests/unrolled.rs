//! Recurrent layers, and other ops that are written out step by step.

use super::{case, node};

/// With these, every activation passes a positive number on unchanged.
const LINEAR: &str = "'Relu', 'Relu'";

#[test]
fn each_direction_runs_over_each_samples_own_length() {
    case(&format!(
        "y, h = RNN(f32[2, 2, 1] {{1, 2, 3, 4}}, f32[2, 1, 1] {{1, 1}}, f32[2, 1, 1] {{10, 100}}, \
         _, i32[2] {{2, 1}}, direction='bidirectional', activations=[{LINEAR}])
         output y; output h"
    ))
    .gives(&["f32[2, 2, 2, 1] {1, 2, 301, 2, 13, 0, 3, 0}", "f32[2, 2, 1] {13, 2, 301, 2}"]);
}

#[test]
fn a_gru_resets_before_or_after_its_product() {
    // The update is 0.25 and the reset 0.5, and the candidate's recurrent part is `3 * h + 8`.
    let inputs = "f32[1, 1, 1] {1}, f32[1, 3, 1] {0.25, 0.5, 1}, f32[1, 3, 1] {0, 0, 3}, \
        f32[1, 6] {0, 0, 0, 0, 0, 8}";
    let gru = |after| {
        node(&format!(
            "GRU({inputs}, _, f32[1, 1, 1] {{2}}, activations=[{LINEAR}], \
             linear_before_reset={after})"
        ))
    };
    gru(0).gives(&["f32[1, 1, 1, 1] {9.5}"]);
    gru(1).gives(&["f32[1, 1, 1, 1] {6.5}"]);
}

#[test]
fn an_lstm_has_its_gates_in_onnxs_order() {
    // The cell is `5 * 1 + 2 * 7`, and the output gate `3 + cell`.
    case(&format!(
        "_, h, c = LSTM(f32[1, 1, 1] {{1}}, f32[1, 4, 1] {{2, 3, 5, 7}}, \
         f32[1, 4, 1] {{0, 0, 0, 0}}, _, _, _, f32[1, 1, 1] {{1}}, f32[1, 3] {{0, 1, 0}}, \
         activations=[{LINEAR}, 'Relu']); output h; output c"
    ))
    .gives(&["f32[1, 1, 1] {418}", "f32[1, 1, 1] {19}"]);
}

#[test]
fn a_layer_is_unrolled_once_for_all_its_results() {
    let layer = case(
        "input x: f32[3, 1, 1]; w = f32[1, 1, 1] {1}; y, h = RNN(x, w, w); output y; output h",
    );
    assert_eq!(layer.nodes().iter().filter(|node| node.ends_with("tanh")).count(), 3);
}

#[test]
fn a_layer_is_refused_if_it_is_misshapen_or_too_long() {
    let layer = |steps, op| {
        case(&format!(
            "input x: f32[{steps}, 1, 1]; w = f32[1, 1, 1] {{1}}; y = {op}(x, w, w); output y"
        ))
    };
    layer(2, "LSTM").is_refused(&["needs the shape [1, 4, 1]"]);
    layer(100_000, "RNN").is_refused(&["past the limit of 16,384 steps"]);
}

#[test]
fn linear_attention_corrects_what_its_state_recalls() {
    case(
        "x = f32[1, 2, 1] {1, 2}; half = f32[1, 2, 1] {0.5, 0.5}
         y, state = LinearAttention(x, x, f32[1, 2, 1] {4, 10}, _, _, half, q_num_heads=1, \
         kv_num_heads=1, update_rule='delta'); output y; output state",
    )
    .opset(29)
    .gives(&["f32[1, 2, 1] {2, 16}", "f32[1, 1, 1, 1] {8}"]);
}

#[test]
fn running_totals_neither_overflow_nor_underflow() {
    node("CumProd(i32[3] {2, 3, 4}, i64[] {0}, exclusive=1, reverse=1)")
        .opset(26)
        .gives(&["i32[3] {12, 4, 1}"]);
    node("LogCumSumExp(f32[5] {-inf, -inf, -500, 500, 500})")
        .opset(29)
        .gives(&["f32[5] {-inf, -inf, -500, 500, 500.693}"]);
}

#[test]
fn a_determinant_pivots() {
    node("Det(f32[2, 2, 2] {0, 2, 3, 4, 0, 1, 0, 5})").gives(&["f32[2] {-6, 0}"]);
}
