//! The converters that compute with their operands' shapes.

use super::{agrees, bounded};

#[test]
fn pads_add_and_crop() {
    agrees(
        "n=3..6",
        "input x: f32[n, 2]; a = Pad(x, i64[4] {1, 0, -2, 1}); b = Pad(x, i64[4] {-1, -1, 2, 0})
         c = Pad(x, i64[4] {2, 0, 1, 0}, mode='reflect'); output a; output b; output c",
    );
    let cropping = "input x: f32[n]; y = Pad(x, i64[2] {-2, 0}); output y";
    bounded("n=1..4", cropping).is_refused(&["Pad", "dimension `n`"]);
}

#[test]
fn a_split_may_be_by_bounded_sizes() {
    agrees(
        "n=1..4",
        "input x: f32[n, 4]; a, b = Split(x, axis=1, num_outputs=2); n = Shape(x, end=1)
         most = Sub(n, i64[1] {1}); sizes = Concat(most, i64[1] {1}, axis=0)
         c, d = Split(x, sizes); output a; output b; output c; output d",
    );
}

#[test]
fn windows_slide_along_a_bounded_axis() {
    agrees(
        "n=3..8",
        "input x: f32[1, 1, n]; w = f32[1, 1, 3] {1, 2, 4}; a = Conv(x, w, strides=[2])
         b = Conv(x, w, auto_pad='SAME_UPPER'); c = MaxPool(x, kernel_shape=[2], strides=[2])
         output a; output b; output c",
    );
}

#[test]
fn same_padding_follows_the_length() {
    agrees(
        "n=1..8",
        "input x: f32[1, 1, n]; w = f32[1, 1, 3] {1, 2, 4}
         a = Conv(x, w, strides=[2], auto_pad='SAME_UPPER')
         b = Conv(x, w, strides=[3], auto_pad='SAME_LOWER'); output a; output b",
    );
    let pool = "input x: f32[1, 1, n]
        y = MaxPool(x, kernel_shape=[3], strides=[2], auto_pad='SAME_UPPER'); output y";
    bounded("n=3..8", pool).is_refused(&["MaxPool", "`auto_pad`", "dimension `n`"]);
}

#[test]
fn a_resize_keeps_a_bounded_batch() {
    agrees(
        "b=1..3",
        "input x: f32[b, 1, 2, 2]; a = Resize(x, _, f32[4] {1, 1, 1.5, 2}); outer = Shape(x, end=2)
         sizes = Concat(outer, i64[2] {3, 4}, axis=0); c = Resize(x, _, _, sizes)
         output a; output c",
    );
    let to_size = "input x: f32[n]; y = Resize(x, _, _, i64[1] {8}); output y";
    bounded("n=1..4", to_size).is_refused(&["Resize", "scale", "dimension `n`"]);
}

#[test]
fn an_einsum_contracts_bounded_axes() {
    agrees(
        "b=1..2 n=1..3",
        "input q: f32[b, n, 2]; input k: f32[b, n, 2]; s = Einsum(q, k, equation='bid,bjd->bij')
         y = Einsum(s, k, equation='bij,bjd->bid'); output y",
    );
}

#[test]
fn a_recurrent_layer_stops_at_the_runs_length() {
    agrees(
        "b=1..2 n=1..3",
        "input x: f32[n, b, 1]; input h: f32[2, b, 1]; input w: f32[2, 4, 1]; input r: f32[2, 4, 1]
         y, last, cell = LSTM(x, w, r, _, _, h, hidden_size=1, direction='bidirectional')
         output y; output last; output cell",
    );
}

#[test]
fn attention_sees_the_past() {
    agrees(
        "past=0..2 n=1..3",
        "input q: f32[1, 2, n, 2]; input k: f32[1, 1, n, 2]; input old: f32[1, 1, past, 2]
         y, keys, values = Attention(q, k, k, _, old, old, is_causal=1); output y; output keys",
    );
}

#[test]
fn onnx_runtimes_attention_takes_a_bounded_mask() {
    agrees(
        "b=1..2 n=1..3",
        "input x: f32[b, n, 4]; input w: f32[4, 12]; input bias: f32[12]; input mask: i32[b, n]
         y = com.microsoft.Attention(x, w, bias, mask, num_heads=2); output y",
    );
}

#[test]
fn a_spectrogram_has_as_many_frames_as_fit() {
    agrees("n=4..9", "input x: f32[1, n, 1]; y = STFT(x, i64[] {2}, _, i64[] {4}); output y");
    agrees("n=72..80", "input x: f32[1, n, 1]; y = STFT(x, i64[] {5}, _, i64[] {72}); output y");
}

#[test]
fn a_mean_counts_the_runs_elements() {
    agrees(
        "n=1..4",
        "input x: f32[n, 2]; mean = ReduceMean(x, i64[1] {0}); y, kept = Dropout(x)
         sums = CumSum(x, i64[] {0}); output mean; output kept; output sums",
    );
}

#[test]
fn an_old_softmax_flattens_bounded_axes() {
    bounded("n=1..3", "input x: f32[2, n, n]; y = Softmax(x, axis=1); output y")
        .opset(11)
        .agrees_at_every_size();
}

#[test]
fn what_is_unrolled_needs_a_static_length() {
    for (op, call) in [
        ("CumProd", "CumProd(x, i64[] {0})"),
        ("DFT", "DFT(x)"),
        ("Compress", "Compress(x, bool[1] {true})"),
    ] {
        let model = bounded("n=1..4", &format!("input x: f32[n, 2, 1]; y = {call}; output y"));
        model.opset(26).is_refused(&[op, "dimension `n`", "--dim n=4"]);
    }
    bounded("n=1..4", "input x: f32[n]; y = Scan(x, num_scan_inputs=1); output y")
        .holding("Scan", "body", "input item; z = Neg(item); output z")
        .is_refused(&["Scan", "number of steps", "dimension `n`"]);
}
