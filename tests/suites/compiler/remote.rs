//! Remote buffers, from text to results.

use tuck::{Compiler, Tensor};

const SWAP: &str = "graph main(x: f32[2], row: i32[]) {
  old = remote_load(x, row, buffer=0, rows=2)
  remote_store(x, row, buffer=0)
  return old
}";

#[test]
fn rows_start_as_zeros_last_between_runs_and_are_checked_when_running() {
    let program = Compiler::new().compile_text(SWAP).unwrap();
    let mut runner = program.runner().build().unwrap();
    let mut swap = |x: [f32; 2], row: i32| {
        let x = Tensor::new(&[2], &x).unwrap();
        let row = Tensor::new(&[], &[row]).unwrap();
        runner.run(&[("x", &x), ("row", &row)]).map(|outputs| outputs["old"].to_vec::<f32>())
    };
    assert_eq!(swap([1.0, 2.0], 0).unwrap(), [0.0, 0.0]);
    assert_eq!(swap([3.0, 4.0], 1).unwrap(), [0.0, 0.0]);
    assert_eq!(swap([5.0, 6.0], 1).unwrap(), [3.0, 4.0]);
    assert_eq!(swap([7.0, 8.0], 0).unwrap(), [1.0, 2.0]);
    for row in [-1, 2] {
        assert!(swap([0.0; 2], row).unwrap_err().to_string().contains("is out of range"));
    }
}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[test]
fn a_file_size_limit_is_a_diagnostic_and_leaves_no_file() {
    let folder = tempfile::tempdir().unwrap();
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cases/remote/merged.tuck");
    let arguments =
        ["-c", r#"ulimit -f 0; exec "$0" verify "$1""#, env!("CARGO_BIN_EXE_tuck"), model];
    let output = std::process::Command::new("sh")
        .args(arguments)
        .env("TMPDIR", folder.path())
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("has room"));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
