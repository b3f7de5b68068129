//! Seeing inside the compiler, composing pipelines, and packing, all through the command line.

mod diffs;
mod explain;
mod limits;
mod manual;
mod map;
mod mistakes;
mod pack;
mod pipelines;
mod reference;
mod saved_text;
mod snapshots;

use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

/// `s` can't go over `a`, since `p` reads `a` later, through `t`.
const MODEL: &str = "\
graph main(x: f32[8, 64], w: weight f32[64, 64]) {
  h = matmul(x, w)
  a = relu(h)
  three = add(1.0, 2.0)
  unused = exp(x)
  t = transpose(a, perm=[1, 0])
  s = sigmoid(a)
  p = matmul(s, t)
  q = mul(p, three)
  y = matmul(q, x)
  return y
}
";

/// A scratch folder to run tuck in. It holds [`MODEL`] as `m.tuck`.
struct Folder(TempDir);

impl Folder {
    fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().unwrap());
        [("m.tuck", MODEL)].iter().chain(files).for_each(|(path, text)| folder.write(path, text));
        folder
    }

    fn path(&self, file: &str) -> PathBuf {
        self.0.path().join(file)
    }

    fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }

    /// The standard output and error of a command, which must end with this status.
    #[track_caller]
    fn run(&self, status: i32, command: &str) -> (String, String) {
        let mut tuck = Command::new(env!("CARGO_BIN_EXE_tuck"));
        let output = tuck.args(command.split(' ')).current_dir(&self.0).output().unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "tuck {command}\n{out}{error}");
        (out, error)
    }

    #[track_caller]
    fn output(&self, command: &str) -> String {
        self.run(0, command).0
    }

    #[track_caller]
    fn refusal(&self, command: &str) -> String {
        self.run(1, command).1
    }
}

/// Asserts that the text holds these parts, in this order.
#[track_caller]
fn says(text: &str, parts: &[&str]) {
    let mut rest = text;
    for part in parts {
        let Some((_, after)) = rest.split_once(part) else {
            panic!("`{part}` is missing or out of order in:\n{text}")
        };
        rest = after;
    }
}
