//! Ops that work out where in an image they read or write.

use super::{case, node};

const IMAGE: &str = "f32[1, 1, 2, 2] {1, 2, 3, 4}";

#[test]
fn a_grid_may_point_outside_the_image() {
    let sampled = |padding| {
        node(&format!(
            "GridSample({IMAGE}, f32[1, 1, 2, 2] {{0, -1, 2, 1}}, align_corners=1, \
             padding_mode='{padding}')"
        ))
    };
    sampled("zeros").gives(&["f32[1, 1, 1, 2] {1.5, 2}"]);
    sampled("border").gives(&["f32[1, 1, 1, 2] {1.5, 4}"]);
    sampled("reflection").gives(&["f32[1, 1, 1, 2] {1.5, 3.5}"]);
}

#[test]
fn an_affine_grid_can_transpose() {
    case(&format!(
        "grid = AffineGrid(f32[1, 2, 3] {{0, 1, 0, 1, 0, 0}}, i64[4] {{1, 1, 2, 2}})
         y = GridSample({IMAGE}, grid, mode='nearest'); output y"
    ))
    .gives(&["f32[1, 1, 2, 2] {1, 3, 2, 4}"]);
}

#[test]
fn boxes_moved_by_half_a_pixel_in_opset_16() {
    let pooled =
        |more| node(&format!("RoiAlign({IMAGE}, f32[1, 4] {{0, 0, 1, 1}}, i64[1] {{0}}{more})"));
    pooled(", sampling_ratio=1").opset(10).gives(&["f32[1, 1, 1, 1] {2.5}"]);
    pooled(", sampling_ratio=1").opset(16).gives(&["f32[1, 1, 1, 1] {1}"]);
    pooled(", mode='max'").is_refused(&["a positive `sampling_ratio`"]);
}

#[test]
fn a_bin_is_sampled_once_in_each_pixel_however_large_it_is() {
    // Of the second box's 100 samples, the 16 on and beside the image count.
    node(&format!("RoiAlign({IMAGE}, f32[2, 4] {{0, 0, 2, 2, -4, -4, 6, 6}}, i64[2] {{0, 0}})"))
        .gives(&["f32[2, 1, 1, 1] {2.5, 0.4}"]);
}

#[test]
fn a_deformed_tap_is_moved_and_masked() {
    node(
        "DeformConv(f32[1, 1, 2] {2, 4}, f32[1, 1, 1] {3}, f32[1, 1, 2] {0.5, 0.5}, _, \
         f32[1, 1, 2] {1, 10})",
    )
    .gives(&["f32[1, 1, 2] {9, 60}"]);
}

#[test]
fn overlapping_blocks_add_up() {
    node("Col2Im(f32[1, 2, 2] {1, 2, 10, 20}, i64[1] {3}, i64[1] {2})")
        .gives(&["f32[1, 1, 3] {1, 12, 20}"]);
}

#[test]
fn unpooling_puts_back_the_first_greatest_elements() {
    case(
        "y, at = MaxPool(f32[1, 2, 3] {-1, 5, 5, -2, 0, 7}, kernel_shape=[2], strides=[2], \
         pads=[1, 0])
         back = MaxUnpool(y, at, kernel_shape=[2], strides=[2], pads=[1, 0]); output at
         output back",
    )
    .gives(&["i64[1, 2, 2] {0, 1, 3, 5}", "f32[1, 2, 3] {-1, 5, 0, -2, 0, 7}"]);
}

#[test]
fn a_causal_convolution_carries_its_state() {
    case(
        "y, state = CausalConvWithState(f32[1, 1, 2] {1, 2}, f32[1, 1, 2] {10, 1}, _, \
         f32[1, 1, 1] {7})
         output y; output state",
    )
    .opset(27)
    .gives(&["f32[1, 1, 2] {71, 12}", "f32[1, 1, 1] {2}"]);
}
