//! The kernels that work in ordinary registers, which serve every core up to the Cortex-M7.

use std::process::Command;

use serde_json::Value as Json;

use super::layers::{Layer, Model};
use super::{Case, Folder, RUN_ON_BOARD, instructions_in, separate_layers, series};

/// Layers whose weights have a zero point. The wide ones take their windows a row at a time.
fn asymmetric_layers() -> Model {
    use Layer::*;
    let mut model = Model::new(3);
    for w_zero in [-128, 9, 127] {
        model.w_zero = w_zero;
        let shapes = [[1, 5, 7, 3], [1, 3, 5, 128], [1, 5, 2, 6], [1, 1, 3, 7], [1, 2, 3, 5]];
        for (layer, shape) in [Conv, Conv, Depthwise, Dense, Multiplied].into_iter().zip(shapes) {
            let x = model.input(shape);
            let y = model.layer(layer, &x);
            model.outputs.push(y.name);
        }
    }
    model
}

#[test]
fn the_portable_c_of_every_kernel_agrees_with_its_body() {
    let mut printed = String::new();
    for model in [separate_layers(0), asymmetric_layers()] {
        let folder = Folder::with(&model.text());
        printed += &folder.succeeds("verify a.tuck --target cortex_m4 --c");
        let program = folder.succeeds("compile a.tuck --target cortex_m4 --emit ir");
        assert!(!program.contains("= fixed_"), "a layer has no kernel:\n{program}");
    }
    for kernel in ["conv", "depthwise", "dense", "add", "pool", "mean", "sum"] {
        let agrees = format!("cortex_{kernel}: its C agrees");
        assert!(printed.contains(&agrees), "{kernel}:\n{printed}");
    }
}

#[test]
fn a_series_of_kernels_is_right_whole_or_in_pieces() {
    let folder = Folder::with(&series(0).text());
    for pipeline in ["default", "smallest"] {
        folder.succeeds(&format!("verify a.tuck --target cortex_m4 --pipeline {pipeline} --c"));
    }
}

/// Two pixels share a word, and the padding gives each the greatest and the least products.
#[test]
fn the_largest_products_stay_in_their_half_of_a_word() {
    let folder = Folder::with(
        "graph main(x: i8[1, 4, 3, 3]) {
  w = expand(i8[2, 1, 1, 1] {-128, 127}, shape=[2, 4, 3, 3])
  bias = i32[2] {0, 0}
  m = i32[2, 1, 1] {1500000000, 1500000000}
  s = i8[2, 1, 1] {-12, -12}
  low = fixed_conv(x, w, bias, m, s, pads=[2, 2, 2, 2], x_zero=-128)
  high = fixed_conv(x, w, bias, m, s, pads=[2, 2, 2, 2], x_zero=127)
  return low, high
}",
    );
    let printed = folder.succeeds("verify a.tuck --target cortex_m3 --c");
    assert!(printed.contains("cortex_conv: its C agrees with its body in 2 calls"), "{printed}");
}

/// The convs' pieces differ in their rows and their pads, and the mean takes them as they come.
#[test]
fn the_pieces_of_a_layer_share_their_code() {
    let folder = Folder::with(
        "graph main(x: i8[1, 32, 8, 1], w: weight i8[64, 1, 3, 3], bias: weight i32[64]) {
  m = expand(i32[1, 1, 1] {1500000000}, shape=[64, 1, 1])
  s = expand(i8[1, 1, 1] {-8}, shape=[64, 1, 1])
  h = fixed_conv(transpose(x, perm=[0, 3, 1, 2]), w, bias, m, s, pads=[1, 1, 1, 1])
  y = rounded_mean(transpose(h, perm=[0, 2, 3, 1]), axes=[1, 2])
  return y
}",
    );
    let options = "a.tuck --target cortex_m4 --pipeline smallest --budget 2KiB";
    folder.succeeds(&format!("verify {options} --c"));
    folder.succeeds(&format!("compile {options} --emit c -o c"));
    let source = String::from_utf8(folder.read("c/model.c")).unwrap();
    assert_eq!(source.matches("APART void cortex_conv_").count(), 1);
}

#[test]
fn a_dense_layer_takes_an_image_a_few_rows_at_a_time() {
    let folder = Folder::with(include_str!("../../../../cases/cortex_m/dense_by_rows.tuck"));
    let printed =
        folder.succeeds("verify a.tuck --target cortex_m4 --pipeline smallest --budget 1700 --c");
    assert!(printed.contains("cortex_row_sums: its C agrees"), "{printed}");
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn each_core_takes_weights_with_a_zero_point() {
    let case = Case::of(&asymmetric_layers());
    for board in ["m0", "m3", "m4", "m55"] {
        case.run_on(board, "default", "-O2");
    }
}

/// The step of its panel takes all but one of the registers that are left.
#[test]
#[ignore = "it needs the Arm toolchain"]
fn a_grouped_conv_builds_beside_a_frame_pointer() {
    let folder = Folder::with(
        "graph main(x: i8[1, 9, 7, 16]) {
  w = expand(i8[1, 1, 3, 1] {3, -5, 7}, shape=[64, 1, 3, 3])
  bias = expand(i32[1] {9}, shape=[64])
  m = expand(i32[1, 1, 1] {1500000000}, shape=[64, 1, 1])
  s = expand(i8[1, 1, 1] {0}, shape=[64, 1, 1])
  h = fixed_conv(transpose(x, perm=[0, 3, 1, 2]), w, bias, m, s, pads=[0, 0, 1, 4], group=16,
    x_zero=65, w_zero=33, zero=-128)
  y = transpose(h, perm=[0, 2, 3, 1])
  return y
}",
    );
    folder.succeeds("compile a.tuck --target cortex_m55 --emit c -o .");
    let output = Command::new("arm-none-eabi-gcc")
        .args("-mcpu=cortex-m55 -mfloat-abi=hard -Os -fno-omit-frame-pointer -c model.c".split(' '))
        .current_dir(folder.root())
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

/// Its scales are weights, so the rules can't choose the quickest way to apply them.
#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn an_onnx_model_takes_about_the_predicted_instructions() {
    let folder = Folder::with("");
    folder
        .write("a.onnx", include_bytes!("../../../../models/int8/classifier_pairs_i8/model.onnx"));
    let compile = "compile a.onnx --target cortex_m4 --set quantized_io=true";
    let plan: Json =
        serde_json::from_str(&folder.succeeds(&format!("{compile} --emit json"))).unwrap();
    folder.succeeds(&format!("{compile} --emit c --const-weights -o c"));
    let output = Command::new("sh")
        .args([RUN_ON_BOARD, "c", "m4"])
        .current_dir(folder.root())
        .output()
        .unwrap();

    let measured = instructions_in(&String::from_utf8(output.stdout).unwrap());
    assert!(measured < 1.3 * plan["cost"].as_f64().unwrap(), "{measured}");
}

#[test]
#[ignore = "it takes minutes"]
fn the_rules_are_sound() {
    let report = Folder::with("").succeeds("check cortex_m4");
    assert!(report.contains("rules held") && !report.contains("untested"), "{report}");
}
