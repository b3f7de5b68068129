//! An ONNX model's external data, which may decide a shape, and must lie in the model's folder.
#![cfg(unix)]

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::onnx::reshaping;

/// A folder that has `model/`, and the data in both `model/inner/w` and `other/w`.
fn folder() -> TempDir {
    let root = TempDir::new().unwrap();
    let weight = [1.5f32, 2.5].map(f32::to_le_bytes).concat();
    let shape = [2i64, 1].map(i64::to_le_bytes).concat();
    let data = [weight, shape].concat();
    for place in ["model/inner", "other"] {
        fs::create_dir_all(root.path().join(place)).unwrap();
        fs::write(root.path().join(place).join("w"), &data).unwrap();
    }
    root
}

/// Runs `model/m.onnx` from its own folder, with its data at `location`, and gives any refusal.
fn run(root: &Path, location: &str) -> Result<(), String> {
    fs::write(root.join("model/m.onnx"), reshaping(location)).unwrap();
    let mut tuck = Command::new(env!("CARGO_BIN_EXE_tuck"));
    let run = tuck
        .args(["run", "m.onnx", "--inputs", ".", "--outputs", "out"])
        .current_dir(root.join("model"));
    let output = run.output().unwrap();
    if !output.status.success() {
        assert!(output.status.code() == Some(1) && !root.join("model/out").exists());
        return Err(String::from_utf8(output.stderr).unwrap());
    }
    let y = fs::read(root.join("model/out/y.npy")).unwrap();
    assert!(String::from_utf8_lossy(&y).contains("(2, 1") && y.ends_with(&2.5f32.to_le_bytes()));
    fs::remove_dir_all(root.join("model/out")).unwrap();
    Ok(())
}

#[test]
fn data_in_the_folder_gives_both_weights_and_shapes() {
    let root = folder();
    symlink("inner/w", root.path().join("model/link")).unwrap();
    assert_eq!([run(root.path(), "inner/w"), run(root.path(), "./link")], [Ok(()), Ok(())]);
}

#[test]
fn no_path_or_link_reaches_outside() {
    let root = folder();
    symlink("../other/w", root.path().join("model/file")).unwrap();
    symlink(root.path().join("other"), root.path().join("model/folder")).unwrap();
    let absolute = root.path().join("other/w");
    for location in
        ["../other/w", "inner/../../other/w", absolute.to_str().unwrap(), "file", "folder/w"]
    {
        let refusal = run(root.path(), location).unwrap_err();
        assert!(refusal.contains("outside the model's directory"), "{location}: {refusal}");
    }
}

#[test]
fn a_linked_model_may_have_its_data_beside_its_real_file() {
    let root = folder();
    symlink("../other/blob", root.path().join("model/m.onnx")).unwrap();
    symlink("../other/w", root.path().join("model/data")).unwrap();
    assert_eq!(run(root.path(), "data"), Ok(()));
}

#[test]
fn data_with_another_hard_link_is_refused() {
    let root = folder();
    fs::hard_link(root.path().join("other/w"), root.path().join("model/data")).unwrap();
    symlink("data", root.path().join("model/link")).unwrap();
    for location in ["data", "link"] {
        let refusal = run(root.path(), location).unwrap_err();
        assert!(refusal.contains("another hard link"), "{location}: {refusal}");
    }
    fs::remove_file(root.path().join("other/w")).unwrap();
    assert_eq!(run(root.path(), "data"), Ok(()));
}
