//! No command replaces a file that it reads, or a read-only one.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::{Folder, NEGATION, floats};
use crate::onnx::{reshaping, scaling};

const READ: &str = "which this command reads";
const SCALED: &str = "graph main(x: f32[2], w: weight f32[2]) {\n  y = mul(x, w)\n  return y\n}\n";

/// Every file at any depth under a folder, in order.
fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        match entry.file_type().unwrap().is_dir() {
            true => files.extend(files_under(&entry.path())),
            false => files.push(entry.path()),
        }
    }
    files.sort();
    files
}

fn contents(folder: &Folder) -> Vec<(Option<Vec<u8>>, PathBuf)> {
    files_under(folder.root()).into_iter().map(|path| (fs::read(&path).ok(), path)).collect()
}

/// Asserts that a command is refused for a cause, and changes no file.
#[track_caller]
fn spares(folder: &Folder, arguments: &str, cause: &str) {
    let before = contents(folder);
    let [_, errors] = folder.tuck(arguments, 1);
    assert!(errors.contains(cause), "`tuck {arguments}` doesn't say {cause:?}:\n{errors}");
    assert!(contents(folder) == before, "`tuck {arguments}` changed a file");
}

fn make_read_only(folder: &Folder, file: &str) {
    fs::set_permissions(folder.path(file), PermissionsExt::from_mode(0o444)).unwrap();
}

#[test]
fn no_file_of_a_pipeline_is_replaced_under_any_name() {
    let folder = Folder::with(NEGATION);
    folder
        .write("p.yaml", "extends: ./base.yaml\nops: [./ops.yaml]\ntarget: ./target.yaml\n")
        .write("base.yaml", "passes: [./pass.yaml, inplace, schedule, lower, pack]\n")
        .write("pass.yaml", "engine: fold\n")
        .write("ops.yaml", "[]\n")
        .write("target.yaml", "alignment: 16\n");
    let path = |file: &str| folder.path(file);
    symlink(".", path("here")).unwrap();
    for file in ["a.tuck", "p.yaml", "base.yaml", "pass.yaml", "ops.yaml", "target.yaml"] {
        symlink(file, path(&format!("soft-{file}"))).unwrap();
        fs::hard_link(path(file), path(&format!("hard-{file}"))).unwrap();
        for prefix in ["", "./here/", "soft-", "hard-", "new/../"] {
            spares(&folder, &format!("compile a.tuck --pipeline p.yaml -o {prefix}{file}"), READ);
        }
    }
    spares(&folder, "compile a.tuck --pipeline p.yaml --watch -o pass.yaml", READ);
    folder.succeeds("compile a.tuck -o p.yaml");
}

#[test]
fn no_file_of_an_onnx_model_is_replaced() {
    let folder = Folder::with("");
    let data = [[0; 8], 2i64.to_le_bytes(), 1i64.to_le_bytes()].concat();
    folder.write("m.onnx", reshaping("model.weights")).write("model.weights", &data);
    folder.write("n.onnx", reshaping("y.npy")).write("y.npy", &data);
    folder.write("inline.onnx", scaling("1", [2.0, 3.0]));
    spares(&folder, "compile m.onnx --emit c -o .", READ);
    spares(&folder, "compile m.onnx -o model.weights", READ);
    spares(&folder, "run n.onnx --inputs . --outputs .", READ);
    spares(&folder, "compile inline.onnx -o inline.onnx", READ);
    spares(&folder, "compile inline.onnx --watch -o inline.onnx", READ);
}

#[test]
fn no_input_or_problem_is_replaced() {
    let folder = Folder::with(&NEGATION.replace("return y", "return y, y as x"));
    folder.write("in/x.npy", floats("(2, 3)", &[1.0; 6]));
    folder.write("p.csv", "id,lower,upper,size\na,0,1,4\n");
    spares(&folder, "run a.tuck --inputs in --outputs in", READ);
    spares(&folder, "pack p.csv -o ./p.csv", READ);
    folder.write("a.tuck", NEGATION).succeeds("run a.tuck --inputs in --outputs in");
}

#[test]
fn loaded_weights_are_replaced_only_by_saving_them() {
    let folder = Folder::with(SCALED);
    for file in ["in/x.npy", "in/targets.npy", "in/w.npy"] {
        folder.write(file, floats("(2,)", &[2.0, 3.0]));
    }
    let train = "run a.tuck --pipeline train --inputs in --outputs out";
    folder.succeeds(&format!("{train} --save kept"));
    let first = folder.read("kept/w.npy");
    folder.succeeds(&format!("{train} --weights kept --save ./kept"));
    assert_ne!(folder.read("kept/w.npy"), first);

    spares(&folder, &format!("{train} --weights kept --save in"), READ);
    folder.write("b.tuck", SCALED.replace("return y", "return y as w"));
    spares(&folder, "run b.tuck --inputs in --weights kept --outputs kept", READ);
    make_read_only(&folder, "kept/w.npy");
    spares(&folder, &format!("{train} --weights kept --save kept"), "is read-only");
}

#[test]
fn a_read_only_file_stops_every_file_of_its_command() {
    let folder = Folder::with(NEGATION);
    folder.write("in/x.npy", floats("(2, 3)", &[1.0; 6]));
    folder.write("p.csv", "id,lower,upper,size\na,0,1,4\n");
    folder.write("tests/a.tuck", NEGATION).write("tests/b.tuck", NEGATION);
    for (arguments, file) in [
        ("compile a.tuck -o summary", "summary"),
        ("compile a.tuck --emit c -o c", "c/model.weights"),
        ("run a.tuck --inputs in --outputs out", "out/y.npy"),
        ("pack p.csv -o packed.csv", "packed.csv"),
        ("test --accept", "snapshots/b.snap"),
    ] {
        make_read_only(folder.write(file, "as it was"), file);
        spares(&folder, arguments, "is read-only");
    }
}

#[test]
fn no_snapshot_is_called_accepted_if_a_later_one_is_refused() {
    let folder = Folder::with(NEGATION);
    folder.write("tests/a.tuck", NEGATION).write("tests/b.tuck", NEGATION);
    make_read_only(folder.write("snapshots/b.snap", "as it was"), "snapshots/b.snap");
    let [report, errors] = folder.tuck("test --accept", 1);
    assert_eq!(report, "");
    assert!(errors.contains("is read-only"), "{errors}");
}

/// The guards hold for a new command only if it reads through `tuck_files`, and writes through
/// `Staged` or `deliver`.
#[test]
fn no_command_goes_round_the_guards() {
    const DIRECT: [&str; 10] = [
        "File::open",
        "File::create",
        "File::options",
        "OpenOptions",
        "fs::read(",
        "fs::read_to_string",
        "fs::write",
        "fs::copy",
        "fs::rename",
        "fs::remove_",
    ];
    // A snapshot is read only to be replaced.
    const EXEMPT: [&str; 3] = ["cli/staged.rs", "cli/output.rs", "cli/project/snapshot.rs"];
    let crates = Path::new(env!("CARGO_MANIFEST_DIR")).join("crates");
    let files =
        ["cli", "library", "run/src", "driver/src"].map(|folder| files_under(&crates.join(folder)));
    for file in files.concat().iter().filter(|file| !EXEMPT.iter().any(|it| file.ends_with(it))) {
        let text = String::from_utf8_lossy(&fs::read(file).unwrap()).into_owned();
        let code = text.split("#[cfg(test)]").next().unwrap();
        let call = DIRECT.iter().find(|call| code.contains(**call));
        assert_eq!(call, None, "{} reaches the disk by itself", file.display());
    }
}
