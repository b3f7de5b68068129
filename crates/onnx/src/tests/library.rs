//! The built-in YAML ops.

use tuck_ir::{DType, Op, Type};
use tuck_ops::{Oracle, Uncached};

use super::{LIBRARY, case, node};

#[test]
fn activations_and_normalizations_are_one_kernel() {
    let one = "leaky_relu elu selu celu gelu swish hard_sigmoid hard_swish softplus softsign mish \
        shrink is_inf softmax log_softmax lp_normalization reduce_mean reduce_l2 \
        reduce_log_sum_exp global_average_pool";
    let more = [("rms_normalization", 2), ("layer_normalization", 3), ("clip", 3)];
    for (name, count) in one.split(' ').map(|name| (name, 1)).chain(more) {
        for dtype in [DType::F16, DType::F32] {
            let meaning = Uncached(&LIBRARY)
                .shape(&Op::named(name, []), &vec![Type::new(dtype, [2, 3, 4]); count]);
            assert!(meaning.unwrap().kernel.is_some(), "`{name}` on {dtype} is not one kernel");
        }
    }
}

#[test]
fn activations_have_their_values() {
    let cases = [
        ("Gelu", "-0.158655, 1.9545"),
        ("Elu", "-0.632121, 2"),
        ("Selu", "-1.11133, 2.1014"),
        ("Mish", "-0.303401, 1.94396"),
        ("HardSwish", "-0.333333, 1.66667"),
        ("Softsign", "-0.5, 0.666667"),
        ("Hardmax", "0, 1"),
    ];
    for (op, values) in cases {
        node(&format!("{op}(f32[2] {{-1, 2}})")).gives(&[&format!("f32[2] {{{values}}}")]);
    }
}

#[test]
fn extremes_neither_overflow_nor_cancel() {
    node("Softplus(f32[2] {200, -20})").gives(&["f32[2] {200, 2.06115e-9}"]);
    node("LogSoftmax(f32[2] {1000, 982})").gives(&["f32[2] {-1.523e-8, -18}"]);
    node("LogSoftmax(f64[3] {40, 0, 0})").gives(&["f64[3] {-8.4967e-18, -40, -40}"]);
    node("LogSoftmax(f32[4] {7, -inf, 7, 7})")
        .gives(&["f32[4] {-1.09861, -inf, -1.09861, -1.09861}"]);
    node("ReduceLogSumExp(f32[2, 2] {500, 500, -inf, -inf}, i64[1] {1})")
        .gives(&["f32[2, 1] {500.693, -inf}"]);
    node("LayerNormalization(f32[2] {100000, 100002}, f32[] {3})").gives(&["f32[2] {-3, 3}"]);
    node("RMSNormalization(f16[2] {1000, -1000}, f16[] {1})").gives(&["f16[2] {1, -1}"]);
}

#[test]
fn layers_have_their_values() {
    node(
        "Gemm(f32[2, 1] {1, 2}, f32[1, 2] {3, 4}, f32[] {1}, transA=1, transB=1, alpha=2.0, \
         beta=0.5)",
    )
    .gives(&["f32[1, 1] {22.5}"]);
    let statistics = "f32[2] {2, 1}, f32[2] {0, 5}, f32[2] {1, 2}, f32[2] {4, 1}, epsilon=0.0";
    node(&format!("BatchNormalization(f32[1, 2, 1] {{7, 3}}, {statistics})"))
        .gives(&["f32[1, 2, 1] {6, 6}"]);
    node("QuantizeLinear(f32[3] {1, 3, 999}, f32[] {2}, i8[] {1})").gives(&["i8[3] {1, 3, 127}"]);
    node("MatMulInteger(u8[1, 2] {1, 2}, u8[2, 1] {3, 4}, _, u8[] {5})").gives(&["i32[1, 1] {-4}"]);
    node("NegativeLogLikelihoodLoss(f32[2, 2] {-1, -2, -3, -4}, i64[2] {1, 9}, ignore_index=9)")
        .gives(&["f32[] {2}"]);
}

#[test]
fn rearrangements_have_their_values() {
    case("a, b = Split(i32[3] {1, 2, 3}); output a; output b")
        .gives(&["i32[2] {1, 2}", "i32[1] {3}"]);
    case("y, at = TopK(i32[3] {5, 9, 7}, i64[1] {2}); output y; output at")
        .gives(&["i32[2] {9, 7}", "i64[2] {1, 2}"]);
    node("Unsqueeze(i32[2] {1, 2}, i64[2] {-1, 0})").gives(&["i32[1, 2, 1] {1, 2}"]);
    node("Tile(i32[2, 1] {1, 2}, i64[2] {2, 2})").gives(&["i32[4, 2] {1, 1, 2, 2, 1, 1, 2, 2}"]);
    node("Trilu(i32[2, 2] {1, 2, 3, 4}, upper=0)").gives(&["i32[2, 2] {1, 0, 3, 4}"]);
    node("OneHot(i64[2] {-1, 5}, f32[] {2}, i32[2] {0, 7})").gives(&["i32[2, 2] {0, 7, 0, 0}"]);
}

#[test]
fn onnx_runtimes_quantized_ops_have_their_values() {
    // Each is a scale and a zero point.
    let unit = "f32[] {1}, u8[] {0}";
    let half = "f32[] {0.5}, u8[] {10}";
    node(&format!(
        "`com.microsoft.QLinearAdd`(u8[2] {{1, 200}}, f32[] {{2}}, _, u8[] {{14}}, \
         {half}, f32[] {{1}})"
    ))
    .gives(&["u8[2] {4, 255}"]);
    let condition = "bool[2] {true, false}";
    let a = "u8[2] {1, 2}";
    let b = "u8[2] {12, 18}";
    node(&format!("`com.microsoft.QLinearWhere`({condition}, {a}, {unit}, {b}, {half}, {half})"))
        .gives(&["u8[2] {12, 18}"]);
    node(&format!(
        "`com.microsoft.QLinearGlobalAveragePool`(u8[1, 2, 3] {{1, 2, 3, 5, 8, 11}}, {unit}, \
         {unit}, channels_last=1)"
    ))
    .gives(&["u8[1, 1, 3] {3, 5, 7}"]);
    let b = "i8[2, 2] {1, 2, 3, 4}, f32[2] {1, 10}, i8[2] {0, 1}";
    node(&format!(
        "`com.microsoft.QGemm`(u8[1, 2] {{12, 14}}, {half}, {b}, i32[2] {{2, 4}}, alpha=2.0)"
    ))
    .gives(&["f32[1, 2] {16, 180}"]);
}
