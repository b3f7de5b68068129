//! The firmware example, in QEMU. These need `make`, `arm-none-eabi-gcc` with newlib, and
//! `qemu-system-arm`.

use std::process::{Command, Output};

use super::{Folder, floats};

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/firmware");

fn make(settings: &[&str]) -> Output {
    let build = tempfile::tempdir().unwrap();
    let paths = [
        format!("TUCK={}", env!("CARGO_BIN_EXE_tuck")),
        format!("BUILD={}", build.path().display()),
    ];
    Command::new("make")
        .args(["-s", "-C", EXAMPLE, "run"])
        .args(paths)
        .args(settings)
        .output()
        .unwrap()
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn the_firmware_prints_what_the_unsplit_model_gives() {
    let folder = Folder::with("");
    let picture: Vec<_> = (0..64 * 64).map(|at| f32::from((at / 64 + at % 64) % 4 == 0)).collect();
    folder.write("in/picture.npy", floats("(1, 1, 64, 64)", &picture));
    folder.write("stripes.onnx", std::fs::read(format!("{EXAMPLE}/stripes.onnx")).unwrap());
    folder.succeeds("run stripes.onnx --pipeline reference --inputs in --outputs out");
    let file = folder.read("out/scores.npy");
    let scores = file[file.len() - 16..]
        .chunks(4)
        .map(|bytes| f32::from_le_bytes(bytes.try_into().unwrap()));
    let lines = ["horizontal", "vertical", "rising", "falling"].into_iter().zip(scores);
    let expected: String =
        lines.map(|(direction, score)| format!("{direction} {score:.4}\n")).collect();

    let output = make(&[]);
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let printed = String::from_utf8(output.stdout).unwrap();
    assert!(printed.ends_with(&expected), "{printed}");
    assert!(include_str!("../../../../docs/shipping/firmware.md").contains(&expected));
}

#[test]
#[ignore = "it needs the Arm toolchain and QEMU"]
fn an_arena_that_is_too_large_for_the_chip_fails_to_link() {
    let output = make(&["PLAN=--pipeline reference"]);
    assert!(!output.status.success());
    assert!(
        String::from_utf8(output.stderr).unwrap().contains("the arena doesn't fit the chip's RAM")
    );
}
