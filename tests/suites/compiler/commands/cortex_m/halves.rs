//! The kernels for 16-bit activations.

use super::layers::{Layer, Model};
use super::{BOARDS, Case, Folder};

fn layers_i16() -> Model {
    use Layer::*;
    let mut model = Model::new(4);
    // The last has more terms than one run of 32-bit sums takes.
    for shape in [[2, 5, 7, 3], [1, 3, 4, 16], [1, 4, 3, 6], [1, 2, 3, 300]] {
        for layer in [Conv, Pointwise, Depthwise] {
            let x = model.input(shape);
            let y = model.layer_i16(layer, &x);
            model.outputs.push(y.name);
        }
    }
    model
}

#[test]
fn the_portable_c_agrees_with_the_bodies() {
    let printed =
        Folder::with(&layers_i16().text()).succeeds("verify a.tuck --target cortex_m4 --c");
    assert!(
        printed.contains("cortex_conv_i16: its C agrees with its body in 8 calls"),
        "{printed}"
    );
    assert!(printed.contains("cortex_depthwise_i16: its C agrees"), "{printed}");
}

#[test]
fn a_network_is_right_in_pieces() {
    let folder = Folder::with("");
    folder.write("a.tflite", include_bytes!("../../../../models/tflite/int16_network.tflite"));
    let printed = folder.succeeds("verify a.tflite --target cortex_m4 --pipeline smallest --c");
    assert!(printed.contains("pieces") && printed.contains("cortex_conv_i16: its C"), "{printed}");
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn each_core_gives_the_references_bytes() {
    let case = Case::of(&layers_i16());
    for board in BOARDS {
        case.run_on(board, "default", "-O2");
    }
    for board in ["m4", "m55"] {
        case.run_on(board, "default", "-Os -fno-omit-frame-pointer");
    }
}
