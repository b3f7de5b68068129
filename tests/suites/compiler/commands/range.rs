//! The built-in rules keep a result finite and not zero, where it is so as written.

use super::{Folder, floats};

/// Runs some lines that take `x: f32[2]` to an f32 `y`, and compares each element with `expected`.
#[track_caller]
fn assert_gives(lines: &str, x: [f32; 2], expected: &[f32]) {
    let folder = Folder::with(&format!("graph main(x: f32[2]) {{\n{lines}\nreturn y\n}}\n"));
    folder.write("in/x.npy", floats("(2,)", &x)).succeeds("run a.tuck --inputs in --outputs out");
    let file = folder.read("out/y.npy");
    let actual: Vec<f32> = npyz::NpyFile::new(&file[..]).unwrap().into_vec().unwrap();
    assert_eq!(actual.len(), expected.len());
    for (actual, expected) in actual.iter().zip(expected) {
        assert!((actual - expected).abs() <= 2e-3 * expected.abs(), "{actual} is not {expected}");
    }
}

#[test]
fn two_scales() {
    assert_gives("y = softmax(mul(mul(x, -3e38), 1.442695))", [0.0, 1.0], &[1.0, 0.0]);
    assert_gives("y = mul(mul(x, 1e-30), 1e-30)", [1e30, 0.0], &[1e-30, 0.0]);
}

#[test]
fn a_scale_after_a_matmul() {
    let in_f16 = "h = matmul(cast(x, to=f16), f16[2, 1] {300, 300})\ny = cast(mul(h, 256), to=f32)";
    assert_gives(in_f16, [0.25, 0.25], &[38400.0]);
    assert_gives("y = mul(matmul(x, f32[2, 1] {2, 2}), -3.4e38)", [0.0, 0.125], &[-0.85e38]);
    assert_gives("y = mul(matmul(x, f32[2, 1] {1e-30, 0}), 1e-30)", [1e30, 0.0], &[1e-30]);
}

#[test]
fn a_batch_norm_after_a_conv() {
    let lines = "c = conv(reshape(x, shape=[1, 1, 2]), f32[1, 1, 1] {1e30})
        y = batch_normalization(c, f32[1] {1e20}, f32[1] {1}, f32[1] {0}, f32[1] {1})";
    assert_gives(lines, [0.0, 1e-30], &[1.0, 1e20]);
}

#[test]
fn a_shift_after_a_bias() {
    let lines = "h = cast(reshape(x, shape=[1, 1, 2]), to=f16)
        c = conv(h, f16[1, 1, 1] {1}, f16[1] {40000})
        y = cast(add(c, f16[1] {40000}), to=f32)";
    assert_gives(lines, [-40000.0, -60000.0], &[40000.0, 20000.0]);
}

#[test]
fn the_scales_of_a_quantized_product() {
    let huge = "bytes = cast(reshape(x, shape=[2, 1]), to=u8)
        y = matmul(dequantize_linear(bytes, 1e20), dequantize_linear(transpose(bytes), 1e20))";
    assert_gives(huge, [0.0, 0.0], &[0.0; 4]);
    let tiny = "a = dequantize_linear(cast(reshape(x, shape=[2, 1]), to=u8), 1e-30)
        y = gemm(a, f32[1, 1] {1e30}, alpha=1e-30)";
    assert_gives(tiny, [0.0, 1.0], &[0.0, 1e-30]);
}

#[test]
fn bf16_has_the_range_of_f32_and_goes_through_files() {
    let narrow = "graph main(x: f32[2]) {\nh = cast(x, to=bf16)\nreturn h\n}\n";
    let widen = "graph main(h: bf16[2]) {\ny = cast(h, to=f32)\nreturn y\n}\n";
    let folder = Folder::with(narrow);
    folder.write("b.tuck", widen).write("in/x.npy", floats("(2,)", &[2f32.powi(100), 259.0]));
    folder.succeeds("run a.tuck --inputs in --outputs half");
    folder.succeeds("run b.tuck --inputs half --outputs out");

    let file = folder.read("out/y.npy");
    let actual: Vec<f32> = npyz::NpyFile::new(&file[..]).unwrap().into_vec().unwrap();
    assert_eq!(actual, [2f32.powi(100), 260.0]);
}
