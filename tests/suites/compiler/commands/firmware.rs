//! The firmware example, in QEMU. These need CMake, `make`, `arm-none-eabi-gcc` with newlib, and
//! `qemu-system-arm`.

use std::fs;
use std::process::Command;
use std::time::{Duration, SystemTime};

use super::Folder;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What TensorFlow Lite Micro makes of the example's frames.
const MOTIONS: &str = "still 97%\nleft 98%\nright 98%\nup 97%\ndown 97%\n";
const COMPILING: &str = "Compiling motion.tflite with tuck";

/// A copy of the example, configured in `build`.
fn configured_example() -> Folder {
    let folder = Folder::with("");
    folder.write("cmake/Tuck.cmake", folder.succeeds("show cmake"));
    for entry in fs::read_dir(format!("{ROOT}/examples/firmware")).unwrap() {
        let path = entry.unwrap().path();
        if path.is_file() {
            let name = path.file_name().unwrap().to_str().unwrap();
            folder.write(&format!("examples/firmware/{name}"), fs::read(&path).unwrap());
        }
    }
    let tuck = format!("-DTUCK_EXECUTABLE={}", env!("CARGO_BIN_EXE_tuck"));
    cmake(&folder, &["-S", "examples/firmware", "-B", "build", &tuck]);
    folder
}

/// What CMake prints, where it succeeds.
fn cmake(folder: &Folder, arguments: &[&str]) -> String {
    let output = Command::new("cmake").args(arguments).current_dir(folder.root()).output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(output.status.success(), "{printed}");
    printed
}

#[test]
#[ignore = "it needs CMake, the Arm toolchain and QEMU"]
fn the_firmware_tells_each_motion() {
    let printed = cmake(&configured_example(), &["--build", "build", "--target", "run"]);
    assert!(printed.contains(MOTIONS), "{printed}");
    assert!(include_str!("../../../../docs/shipping/firmware.md").contains(MOTIONS));
}

#[test]
#[ignore = "it needs CMake and the Arm toolchain"]
fn the_c_is_written_again_only_when_the_model_changes() {
    let folder = configured_example();
    let build = || cmake(&folder, &["--build", "build"]);
    assert!(build().contains(COMPILING));
    assert!(!build().contains(COMPILING));

    let model = fs::File::open(folder.path("examples/firmware/motion.tflite")).unwrap();
    model.set_modified(SystemTime::now() + Duration::from_secs(2)).unwrap();
    assert!(build().contains(COMPILING));
}
