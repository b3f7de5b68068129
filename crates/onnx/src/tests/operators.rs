//! The ops that need code to import.

use tuck_ir::Attr;

use super::{case, node};

const ROW: &str = "f32[1, 1, 4] {1, 2, 3, 4}";
const SQUARE: &str = "f32[2, 2] {1, 2, 3, 4}";

#[test]
fn a_float_attribute_is_its_shortest_decimal() {
    let graph = case("input x: f32[1]; y = LeakyRelu(x, alpha=0.03); output y").imported().graph;
    assert_eq!(graph[graph.outputs[0].value].op.attribute("alpha"), Some(&Attr::from(0.03)));
}

#[test]
fn automatic_padding_puts_the_odd_one_where_it_is_told() {
    let padded = |mode| node(&format!("Conv({ROW}, f32[1, 1, 2] {{1, 1}}, auto_pad='{mode}')"));
    padded("SAME_UPPER").gives(&["f32[1, 1, 4] {3, 5, 7, 4}"]);
    padded("SAME_LOWER").gives(&["f32[1, 1, 4] {1, 3, 5, 7}"]);
    padded("VALID").gives(&["f32[1, 1, 3] {3, 5, 7}"]);
}

#[test]
fn a_transposed_convolution_can_be_sized_in_three_ways() {
    let sized = |how| {
        node(&format!(
            "ConvTranspose(f32[1, 1, 2] {{1, 2}}, f32[1, 1, 3] {{1, 1, 1}}, strides=[2], {how})"
        ))
    };
    sized("output_padding=[1]").gives(&["f32[1, 1, 6] {1, 1, 3, 2, 2, 0}"]);
    sized("output_shape=[4]").gives(&["f32[1, 1, 4] {1, 3, 2, 2}"]);
    sized("auto_pad='SAME_UPPER'").gives(&["f32[1, 1, 4] {1, 1, 3, 2}"]);
}

#[test]
fn what_runtimes_disagree_on_is_refused() {
    let calls = [
        format!("ConvTranspose({ROW}, f32[1, 1, 1] {{1}}, strides=[2], auto_pad='SAME_UPPER')"),
        format!("MaxPool({ROW}, kernel_shape=[1], strides=[4], auto_pad='SAME_UPPER')"),
        format!(
            "AveragePool({ROW}, kernel_shape=[2], strides=[2], dilations=[2], ceil_mode=1, \
             count_include_pad=1)"
        ),
        format!("Squeeze({ROW}, i64[0] {{}})"),
    ];
    calls.iter().for_each(|call| node(call).is_refused(&["runtimes"]));
}

#[test]
fn negative_pads_crop_first() {
    node(&format!("Pad({ROW}, i64[2] {{-1, 2}}, _, i64[1] {{-1}}, mode='wrap')"))
        .gives(&["f32[1, 1, 5] {2, 3, 4, 2, 3}"]);
    node("Pad(f32[2] {1, 2}, i64[2] {-3, 3}, f32[] {9})").gives(&["f32[2] {9, 9}"]);
    node("Pad(f32[2] {1, 2}, i64[2] {-2, -1})").is_refused(&["crop more than there is"]);
}

#[test]
fn resize_takes_scales_or_sizes() {
    node(&format!("Resize({ROW}, _, f32[0] {{}}, i64[1] {{2}}, axes=[2], mode='linear')"))
        .gives(&["f32[1, 1, 2] {1.5, 3.5}"]);
    let third =
        "f32[1] {0.33333334}, coordinate_transformation_mode='asymmetric', nearest_mode='floor'";
    node(&format!("Resize(f32[7] {{0, 1, 2, 3, 4, 5, 6}}, _, {third})")).gives(&["f32[2] {0, 3}"]);
    node(
        "Resize(f32[4] {1, 2, 3, 4}, _, f32[1] {0.6}, mode='linear', \
         coordinate_transformation_mode='align_corners')",
    )
    .gives(&["f32[2] {1, 4}"]);
}

#[test]
fn no_axes_means_all_unless_told_otherwise() {
    node(&format!("ReduceSum({SQUARE}, i64[0] {{}}, keepdims=0)")).gives(&["f32[] {10}"]);
    node(&format!("ReduceSumSquare({SQUARE}, noop_with_empty_axes=1)"))
        .gives(&["f32[2, 2] {1, 4, 9, 16}"]);
    node(&format!("ReduceMax({SQUARE}, axes=[-1])")).opset(13).gives(&["f32[2, 1] {2, 4}"]);
}

#[test]
fn a_zero_in_a_shape_keeps_the_extent() {
    assert_eq!(
        node(&format!("Reshape({SQUARE}, i64[3] {{0, 1, -1}})")).output_type(),
        "f32[2, 1, 2]"
    );
    assert_eq!(
        node("Reshape(f32[2, 0] {}, i64[2] {0, 5}, allowzero=1)").output_type(),
        "f32[0, 5]"
    );
}

#[test]
fn a_split_has_one_output_for_each_part() {
    node(&format!("Split({SQUARE}, num_outputs=1000000)"))
        .is_refused(&["one output for each part"]);
}

#[test]
fn mixed_types_meet_in_one_that_holds_both() {
    node("Pow(i32[2] {4, 9}, f32[] {0.5})").gives(&["i32[2] {2, 3}"]);
    node("Pow(f32[] {0.5}, i64[] {-2})").gives(&["f32[] {4}"]);
    node("CastLike(f32[] {2.5}, i8[] {0})").gives(&["i8[] {2}"]);
}

#[test]
fn ranges_round_their_count_up() {
    node("Range(i32[] {10}, i32[] {3}, i32[] {-3})").gives(&["i32[3] {10, 7, 4}"]);
    node("Range(i32[] {3}, i32[] {2}, i32[] {5})").gives(&["i32[0] {}"]);
    node("Range(i64[] {0}, i64[] {9000000000000}, i64[] {1})")
        .is_refused(&["past the limit of 2^27 operations"]);
}

#[test]
fn dropout_is_for_inference_only() {
    case("y, mask = Dropout(f32[1] {3}, f32[] {0.5}); output y; output mask")
        .gives(&["f32[1] {3}", "bool[1] {true}"]);
    node("Dropout(f32[1] {3}, f32[] {0.5}, bool[] {true})").is_refused(&["training mode"]);
}

#[test]
fn einsum_contracts_broadcasts_and_takes_diagonals() {
    node(&format!("Einsum({SQUARE}, {SQUARE}, equation='ij,kj')"))
        .gives(&["f32[2, 2] {5, 11, 11, 25}"]);
    node(&format!("Einsum({SQUARE}, equation='ii')")).gives(&["f32[] {5}"]);
    node(&format!("Einsum({SQUARE}, f32[1, 2] {{1, 10}}, equation='...i,...i->...')"))
        .gives(&["f32[2] {21, 43}"]);
    node(&format!("Einsum({SQUARE}, {SQUARE}, f32[2] {{1, 0}}, equation='ij,jk,k->i')"))
        .gives(&["f32[2] {7, 15}"]);
    node(&format!("Einsum({SQUARE}, equation='ij->k')")).is_refused(&["`ij->k`"]);
}

#[test]
fn causal_attention_sees_its_past() {
    // Equal scores make each result the mean of the values that its query sees.
    case(
        "zeros = f32[1, 2, 1] {0, 0}; v = f32[1, 2, 1] {3, 8}; old_k = f32[1, 1, 1, 1] {0}
         old_v = f32[1, 1, 1, 1] {1}
         y, _, all = Attention(zeros, zeros, v, _, old_k, old_v, is_causal=1, q_num_heads=1, \
         kv_num_heads=1)
         output y; output all",
    )
    .gives(&["f32[1, 2, 1] {2, 4}", "f32[1, 1, 3, 1] {1, 3, 8}"]);
}

#[test]
fn graphcores_collectives_import() {
    let x = "f32[1, 2] {2, 3}";
    node(&format!("ai.graphcore.ReplicatedAllGather({x})")).gives(&["f32[2] {2, 3}"]);
    node(&format!("ai.graphcore.ReplicatedReduceScatter({x}, __collectiveOperator=7)"))
        .gives(&["f32[2] {4, 9}"]);
    node(&format!(
        "ai.graphcore.ReplicatedAllReduceInplace({x}, __collectiveReplicaGrouping=[1, 1, 1])"
    ))
    .gives(&[x]);
    node(&format!("ai.graphcore.ReplicatedAllReduce({x}, __collectiveReplicaGrouping=[4, 1, 2])"))
        .is_refused(&["--replicas 4"]);
    node(&format!("ai.graphcore.ReplicatedAllReduce({x}, __collectiveOperator=9)"))
        .is_refused(&["operator 9"]);
}

#[test]
fn static_values_may_decide_what_is_selected() {
    node("NonZero(i32[2, 2] {0, 5, 7, 0})").gives(&["i64[2, 2] {0, 1, 1, 0}"]);
    node(&format!("Compress({SQUARE}, bool[2] {{false, true}}, axis=-1)"))
        .gives(&["f32[2, 1] {2, 4}"]);
    node(&format!("Compress({SQUARE}, bool[3] {{true, false, true}})")).gives(&["f32[2] {1, 3}"]);
    case("input x: f32[2]; y = NonZero(x); output y").is_refused(&["depends on the input `x`"]);
}

#[test]
fn a_scattered_mean_counts_the_old_element_and_rounds_down() {
    node(
        "ScatterElements(i8[2] {100, -4}, i64[3] {0, 0, 1}, i8[3] {120, 122, 1}, reduction='mean')",
    )
    .opset(29)
    .gives(&["i8[2] {114, -2}"]);
    node(&format!("ScatterND({SQUARE}, i64[1, 1] {{1}}, f32[1, 2] {{4, 8}}, reduction='mean')"))
        .opset(29)
        .gives(&["f32[2, 2] {1, 2, 3.5, 6}"]);
}

#[test]
fn bits_are_kept_packed_and_unpacked() {
    node("BitCast(i8[1] {-1}, to=2)").opset(26).gives(&["u8[1] {255}"]);
    node("BitCast(f32[1] {1}, to=6)").opset(26).is_refused(&["the bits of f32 as i32"]);
    node("Pack(u8[2, 3] {1, 2, 3, 31, 0, 16}, bits=5)")
        .opset(29)
        .gives(&["u8[2, 2] {65, 12, 31, 64}"]);
    node("Unpack(u8[1] {102}, i64[] {4}, radix=3, group_size=5)")
        .opset(29)
        .gives(&["u8[4] {0, 1, 2, 0}"]);
}

#[test]
fn fourier_transforms_go_both_ways() {
    let signal = "f32[1, 4, 1] {1, 2, 4, 8}";
    let spectrum = "f32[1, 3, 2] {15, 0, -3, 6, -5, 0}";
    node(&format!("DFT({signal}, onesided=1)")).gives(&[spectrum]);
    node(&format!("DFT({spectrum}, onesided=1, inverse=1)")).gives(&[signal]);
    node(&format!("STFT({signal}, i64[] {{2}}, f32[2] {{1, 3}})"))
        .gives(&["f32[1, 2, 2, 2] {7, 0, -5, 0, 28, 0, -20, 0}"]);
    node("HannWindow(i64[] {4})").gives(&["f32[4] {0, 0.5, 1, 0.5}"]);
    node(&format!("DFT({signal}, i64[] {{1000000000}})"))
        .is_refused(&["past the limit of 2^27 operations"]);
}

#[test]
fn batch_normalization_can_take_its_own_statistics() {
    case(
        "y, mean, variance = BatchNormalization(f32[2, 1] {1, 5}, f32[1] {3}, f32[1] {1}, \
         f32[1] {1}, f32[1] {2}, training_mode=1, momentum=0.5, epsilon=0.0)
         output y; output mean; output variance",
    )
    .gives(&["f32[2, 1] {-2, 4}", "f32[1] {2}", "f32[1] {3}"]);
}
