//! Rare element types, ranks and values that the standard operators allow.

use super::node;

#[test]
fn an_odd_exponent_keeps_the_sign_however_large_it_is() {
    node("Pow(f32[3] {-1, -1, -0.0}, i64[3] {16777217, 16777218, -16777217})")
        .gives(&["f32[3] {-1, 1, -inf}"]);
    node("Pow(f64[1] {-1}, u64[1] {9007199254740993})").gives(&["f64[1] {-1}"]);
    node("Pow(f16[2] {-1, -2}, i32[2] {2049, 3})").gives(&["f16[2] {-1, -8}"]);
}

#[test]
fn a_nan_is_the_least_element_and_the_greatest() {
    for op in ["ArgMin", "ArgMax"] {
        node(&format!("{op}(f32[4] {{1, nan, 0, nan}})")).gives(&["i64[1] {1}"]);
    }
    node("ArgMin(f32[3] {0, 1, 0}, select_last_index=1)").gives(&["i64[1] {2}"]);
    node("ArgMin(i8[2] {0, -128})").gives(&["i64[1] {1}"]);
}

#[test]
fn a_backward_slice_to_the_greatest_integer_goes_to_the_start() {
    let to = |end: i64| {
        let bounds = format!("i64[1] {{-1}}, i64[1] {{{end}}}");
        node(&format!("Slice(i8[3] {{1, 2, 3}}, {bounds}, i64[1] {{0}}, i64[1] {{-1}})"))
    };
    to(i64::MAX).gives(&["i8[3] {3, 2, 1}"]);
    to(i32::MAX.into()).gives(&["i8[3] {3, 2, 1}"]);
    assert_eq!(to(7).output_type(), "i8[0]");
}

#[test]
fn ops_of_real_numbers_take_integers() {
    node("Shrink(i32[3] {0, 1, -3})").gives(&["i32[3] {0, 1, -3}"]);
    node("Shrink(i8[3] {1, 4, -4}, lambd=1.5, bias=1.5)").gives(&["i8[3] {0, 2, -2}"]);
    node("ReduceLogSumExp(i32[3] {-3, 2, 6})").gives(&["i32[1] {6}"]);
    node("ReduceLogSum(i64[2] {10, 11})").gives(&["i64[1] {3}"]);
}

#[test]
fn a_vector_is_a_batch_of_one_channel() {
    node("BatchNormalization(f32[2] {1, 2}, f32[1] {2}, f32[1] {1}, f32[1] {0}, f32[1] {1})")
        .gives(&["f32[2] {3, 5}"]);
}

#[test]
fn a_depth_is_rounded_down() {
    node("OneHot(i64[1] {1}, f32[] {3.7}, f32[2] {0, 1})").gives(&["f32[1, 3] {0, 1, 0}"]);
}

#[test]
fn scatters_combine_bools() {
    let by = |reduction: &str| {
        let operands = "bool[2] {true, false}, i64[2] {0, 1}, bool[2] {false, true}";
        node(&format!("ScatterElements({operands}, reduction='{reduction}')"))
    };
    by("add").gives(&["bool[2] {true, true}"]);
    by("mul").gives(&["bool[2] {false, false}"]);
}

#[test]
fn the_old_resize_rounds_up_where_it_shrinks() {
    node("Resize(i8[1, 5] {0, 1, 2, 3, 4}, f32[2] {2, 0.6})")
        .opset(10)
        .gives(&["i8[2, 3] {0, 2, 4, 0, 2, 4}"]);
}

#[test]
fn partial_results_of_bf16_are_not_rounded() {
    // A bf16 has no 257.
    node("Sum(bf16[1] {256}, bf16[1] {1}, bf16[1] {1})").gives(&["bf16[1] {258}"]);
}

#[test]
fn partial_results_of_f16_are_not_rounded() {
    let large = "f16[1] {60000}";
    node(&format!("Mean({large}, {large})")).gives(&[large]);
    node(&format!("Sum({large}, {large}, f16[1] {{-60000}})")).gives(&[large]);
    node(&format!("Einsum({large}, f16[1] {{4}}, f16[1] {{0.25}}, equation='i,i,i->i')"))
        .gives(&[large]);
}
