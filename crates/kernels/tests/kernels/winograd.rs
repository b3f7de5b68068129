//! Convolutions with 3 × 3 taps, on a machine that may use Winograd's method.

use tuck_ir::Scalar;
use tuck_kernels::Simd;

use crate::harness::case;

#[test]
fn odd_sizes_and_paddings_agree_with_the_evaluator() {
    for (x, w, r, attributes) in [
        ("1, 33, 14, 15", "19, 33, 3, 3", "1, 19, 14, 15", "pads=[1, 1, 1, 1]"),
        ("1, 17, 13, 13", "70, 17, 3, 3", "1, 70, 13, 13", "pads=[1, 1, 1, 1]"),
        ("1, 16, 21, 67", "17, 16, 3, 3", "1, 17, 19, 65", "group=1"),
        ("2, 36, 9, 18", "34, 18, 3, 3", "2, 34, 12, 19", "group=2, pads=[5, 0, 0, 3]"),
        ("1, 16, 90, 2", "16, 16, 3, 3", "1, 16, 88, 4", "pads=[0, 1, 0, 3]"),
    ] {
        let parameters = format!("x: f32[{x}], w: f32[{w}], r: f32[{r}]");
        let call = format!("fused {{ relu(add(conv(x, w, {attributes}), r)) }}");
        let rounded = case(&parameters, &call).with_rounding();
        rounded.check();

        // Only another method could round differently.
        let plain = case(&parameters, &call).run_plainly(Simd::best()).unwrap();
        assert!(rounded.run_plainly(Simd::best()).unwrap() != plain, "{x} takes plain sums");
    }
}

#[test]
fn an_element_that_is_not_finite_reaches_only_the_windows_that_read_it() {
    let parameters = "x: f32[2, 36, 14, 15], w: f32[34, 18, 3, 3]";
    let extremes = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    case(parameters, "conv(x, w, group=2, pads=[1, 0, 2, 1])")
        .with(|operand, position, random| match operand {
            0 if position % 1499 == 0 => Scalar::Float(extremes[position % 3]),
            _ => random,
        })
        .with_rounding()
        .check();
}

#[test]
fn other_windows_take_plain_sums() {
    let parameters = "x: f32[1, 16, 24, 24], w: f32[16, 16, 3, 3]";
    for call in ["conv(x, w, strides=[2, 1])", "conv(x, w, dilations=[1, 2])"] {
        let plain = case(parameters, call).run_plainly(Simd::best()).unwrap();
        let rounded = case(parameters, call).with_rounding().run_plainly(Simd::best()).unwrap();
        assert!(rounded == plain, "{call}");
    }
}
