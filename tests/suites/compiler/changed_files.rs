//! A model or a file of weights that changes while it is in use.
#![cfg(unix)]

use std::fs::{self, File};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use tuck::{Compiler, Runner, Tensor};
use tuck_driver::Request;
use tuck_ir::Node;
use tuck_run::{Executor, Options, Weight};

use crate::database;
use crate::onnx::scaling;

fn model_in(folder: &Path) -> PathBuf {
    let path = folder.join("m.onnx");
    fs::write(&path, scaling("1", [2.0, 3.0])).unwrap();
    path
}

fn writable(path: &Path) -> File {
    File::options().write(true).open(path).unwrap()
}

fn cut_short(path: &Path) {
    writable(path).set_len(0).unwrap();
}

fn rewrite(path: &Path) {
    writable(path).write_all_at(&scaling("1", [5.0, 7.0]), 0).unwrap();
}

/// As `cp -p` does, from a file of the same age.
fn rewrite_and_backdate(path: &Path) {
    let modified = fs::metadata(path).unwrap().modified().unwrap();
    rewrite(path);
    writable(path).set_modified(modified).unwrap();
}

fn rename_and_rewrite(path: &Path) {
    let moved = path.with_extension("old");
    fs::rename(path, &moved).unwrap();
    rewrite(&moved);
}

fn replace(path: &Path) {
    let new = path.with_extension("new");
    fs::write(&new, scaling("1", [5.0, 7.0])).unwrap();
    fs::rename(new, path).unwrap();
}

fn run(runner: &mut Runner) -> Result<Vec<f32>, String> {
    let x = Tensor::new(&[1, 2], &[1.0f32, 1.0]).unwrap();
    runner.run(&[("x", &x)]).map(|outputs| outputs["y"].to_vec()).map_err(|it| it.to_string())
}

#[test]
fn a_runner_refuses_a_file_that_was_written() {
    for pipeline in ["default", "offload"] {
        for change in [cut_short, rewrite, rewrite_and_backdate, rename_and_rewrite] {
            let folder = TempDir::new().unwrap();
            let model = model_in(folder.path());
            let program = Compiler::new().pipeline(pipeline).compile(&model).unwrap();
            let mut runner = program.runner().build().unwrap();
            assert_eq!(run(&mut runner), Ok(vec![2.0, 3.0]));
            change(&model);
            assert!(run(&mut runner).unwrap_err().contains("while tuck was using it"));
        }
    }
}

#[test]
fn a_runner_keeps_a_file_that_was_only_replaced_or_removed() {
    let remove = |path: &Path| fs::remove_file(path).unwrap();
    let link = |path: &Path| fs::hard_link(path, path.with_extension("backup")).unwrap();
    for change in [replace, remove, link] {
        let folder = TempDir::new().unwrap();
        let model = model_in(folder.path());
        let program = Compiler::new().compile(&model).unwrap();
        let mut runner = program.runner().build().unwrap();
        change(&model);
        assert_eq!(run(&mut runner), Ok(vec![2.0, 3.0]));
    }
}

#[test]
fn a_program_gets_no_runner_from_another_version_of_its_file() {
    for change in [cut_short, rewrite, replace] {
        let folder = TempDir::new().unwrap();
        let model = model_in(folder.path());
        let program = Compiler::new().compile(&model).unwrap();
        change(&model);
        let refusal = program.runner().build().unwrap_err().to_string();
        assert!(refusal.contains("while tuck was using it"), "{refusal}");
    }
}

/// An opaque op's kernel cuts the file short, just before the next step reads it.
#[test]
fn a_file_cut_short_between_two_steps_spoils_the_run_and_not_the_process() {
    let mut db = database();
    db.set_file("p.yaml", "extends: default\nops: [./ops.yaml]\n");
    db.set_file(
        "ops.yaml",
        "op: meddle\ninputs: [x]\nresults: [{ dtype: dtype(x), shape: shape(x) }]\n",
    );
    db.set_file(
        "p.tuck",
        "graph main(x: f32[65536], w: weight f32[65536]) {\n  h = meddle(x)\n  y = mul(h, w)\n  \
         return y\n}\n",
    );
    let compilation = db.compile(&Request::new("p.tuck", "p.yaml")).unwrap();
    let program = compilation.program().unwrap();
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("w");
    fs::write(&path, vec![1; 4 * 65536]).unwrap();

    let mut options = Options { threads: 2, ..Options::default() };
    let victim = path.clone();
    options.kernels.register("meddle", move |_| {
        cut_short(&victim);
        Ok(())
    });
    let mut weight = |_: &Node| Ok(Weight::File { path: path.clone(), offset: 0 });
    let mut executor = Executor::new(compilation.oracle(), &program, &mut weight, options).unwrap();
    assert!(executor.run().unwrap_err().message.contains("was cut short"));
    assert!(executor.output("y").is_err());
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_ends_with_a_diagnostic_and_writes_nothing() {
    use std::process::{Command, Stdio};

    use crate::commands::folder::{Folder, floats};

    for change in [cut_short, rewrite] {
        let folder = Folder::with("");
        folder.write("in/x.npy", floats("(1, 2)", &[1.0, 1.0]));
        let model = model_in(folder.root());
        let mut tuck = Command::new(env!("CARGO_BIN_EXE_tuck"))
            .args("run m.onnx --inputs in --outputs out --repeat 10000000".split(' '))
            .current_dir(folder.root())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let maps = format!("/proc/{}/maps", tuck.id());
        while !fs::read_to_string(&maps).unwrap().contains("m.onnx") {
            assert_eq!(tuck.try_wait().unwrap(), None);
            std::thread::yield_now();
        }
        change(&model);
        let ended = tuck.wait_with_output().unwrap();
        let errors = String::from_utf8(ended.stderr).unwrap();
        assert_eq!(ended.status.code(), Some(1), "{errors}");
        assert!(errors.contains("`m.onnx` was") && folder.list("out").is_empty(), "{errors}");
    }
}
