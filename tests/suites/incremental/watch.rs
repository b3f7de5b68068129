//! `compile --watch`, through the binary.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use tempfile::TempDir;

use crate::{FILES, MODEL, PASS, PIPELINE, onnx};

/// Only a test that has failed waits this long.
const PATIENCE: Duration = Duration::from_secs(120);

/// The usual project, on disk.
struct Folder {
    directory: TempDir,
}

impl Folder {
    fn new() -> Self {
        let folder = Self { directory: TempDir::new().unwrap() };
        for (path, text) in FILES {
            folder.save(path, text);
        }
        folder
    }

    fn path(&self, file: &str) -> PathBuf {
        self.directory.path().join(file)
    }

    /// Saves as careful editors do, by renaming a new file over the old.
    fn save(&self, path: &str, content: impl AsRef<[u8]>) {
        let draft = self.path("draft");
        let path = self.path(path);
        fs::write(&draft, content).unwrap();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::rename(draft, path).unwrap();
    }

    fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap()
    }

    /// A model whose name starts with `headed` is left to name its own pipeline.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tuck"));
        command.arg("compile");
        if !arguments.starts_with("headed") {
            command.args(["--pipeline", "mine.yaml"]);
        }
        command.args(arguments.split(' ')).current_dir(&self.directory);
        command
    }

    /// What a compile without `--watch` prints.
    fn fresh(&self, arguments: &str) -> String {
        String::from_utf8(self.command(arguments).output().unwrap().stdout).unwrap()
    }

    fn watch(&self, arguments: &str) -> Watching {
        // One pipe for both streams keeps their lines in order.
        let (reader, writer) = std::io::pipe().unwrap();
        let (sender, lines) = channel();
        let mut command = self.command(arguments);
        let child = command
            .arg("--watch")
            .stdout(writer.try_clone().unwrap())
            .stderr(writer)
            .spawn()
            .unwrap();
        std::thread::spawn(move || {
            BufReader::new(reader).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        Watching { child, lines }
    }
}

struct Watching {
    child: Child,
    lines: Receiver<String>,
}

impl Watching {
    /// All that is printed up to the end of the next compile.
    fn round(&self) -> String {
        let mut text = String::new();
        while !text.contains("watching ") {
            match self.lines.recv_timeout(PATIENCE) {
                Ok(line) => text += &format!("{line}\n"),
                Err(why) => panic!("{why}, after:\n{text}"),
            }
        }
        text
    }

    /// Asserts that the next compile prints each of these, however it is spaced, and gives its text.
    #[track_caller]
    fn says(&self, wanted: &[&str]) -> String {
        let text = self.round();
        let words = text.split_whitespace().collect::<Vec<_>>().join(" ");
        for part in wanted {
            assert!(words.contains(part), "{part:?} is not in:\n{text}");
        }
        text
    }
}

impl Drop for Watching {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn it_says_what_changed_and_which_passes_ran() {
    let folder = Folder::new();
    let tuck = folder.watch("model.tuck");
    assert_eq!(tuck.round(), folder.fresh("model.tuck") + "watching 5 files\n");

    folder.save("model.tuck", format!("# A comment.\n{MODEL}"));
    let text = tuck.says(&["model.tuck changed ran no pass arena 4.00 KiB, as before"]);
    assert!(!text.contains("no reuse") && !text.contains("steps"), "{text}");

    folder.save("mine.yaml", PIPELINE.replace("neg: 10", "neg: 0"));
    tuck.says(&[
        "mine.yaml changed",
        "ran inplace, schedule, lower, pack",
        "in place",
        "- y over a",
    ]);

    folder.save("model.tuck", MODEL.replace("neg(a)", "floor(a)").replace("[8,", "[16,"));
    tuck.says(&[
        "ran fold, negations,",
        "arena 4.00 KiB → 8.00 KiB (+4.00 KiB)",
        "+ y (floor) ? ^^^^^ - y (neg) ? ^^^",
        "no reuse",
    ]);
}

#[test]
fn it_goes_on_after_errors_and_keeps_the_last_good_output() {
    let folder = Folder::new();
    let arguments = "model.tuck --emit program";
    folder.save("model.tuck", "graph main(");
    let tuck = folder.watch(&format!("{arguments} -o out/a.tuck"));
    tuck.says(&["model.tuck:1"]);

    folder.save("model.tuck", MODEL);
    tuck.says(&["model.tuck changed"]);
    let good = folder.read("out/a.tuck");
    assert_eq!(good, folder.fresh(arguments));

    fs::remove_file(folder.path("gate.yaml")).unwrap();
    tuck.says(&["can't read `gate.yaml`"]);
    assert_eq!(folder.read("out/a.tuck"), good);
    folder.save("gate.yaml", crate::OP);
    tuck.says(&["gate.yaml changed ran no pass"]);
    assert_eq!(fs::read_dir(folder.path("out")).unwrap().count(), 1);
}

#[test]
fn it_follows_includes_as_they_come_and_go() {
    let folder = Folder::new();
    let tuck = folder.watch("model.tuck --graph side");
    tuck.round();

    folder.save("mine.yaml", PIPELINE.replace("./negations", "./not/yet/there"));
    tuck.says(&["can't read `not/yet/there.yaml`"]);
    folder.save("not/yet/there.yaml", PASS);
    tuck.says(&["not/yet/there.yaml changed", "ran there"]);

    folder.save("negations.yaml", PASS.replace("> 0", "> 5"));
    folder.save("mine.yaml", PIPELINE);
    let text = tuck.says(&["ran negations, inplace", "+ n"]);
    assert!(text.starts_with("\nmine.yaml changed\n"), "{text}");
}

#[test]
fn every_kind_of_output_is_that_of_a_fresh_compile() {
    for emit in [
        "--emit=summary",
        "--emit=program",
        "--emit=ir",
        "--emit=json",
        "--emit=csv",
        "--after=inplace --diff",
    ] {
        let folder = Folder::new();
        let arguments = format!("model.tuck {emit}");
        let tuck = folder.watch(&format!("{arguments} -o out"));
        tuck.round();
        let before = folder.read("out");
        folder.save("model.tuck", MODEL.replace("[8,", "[16,"));
        tuck.says(&["ran fold", "peak"]);
        assert_eq!(folder.read("out"), folder.fresh(&arguments));
        assert_ne!(folder.read("out"), before);
    }
}

#[test]
fn an_onnx_model_may_be_cut_short_and_rewritten_in_place() {
    let folder = Folder::new();
    folder.save("a.onnx", onnx::scaling("64", [1.0, 2.0]));
    let tuck = folder.watch("a.onnx --emit passes");
    tuck.says(&["512 B"]);
    let mut file = fs::File::create(folder.path("a.onnx")).unwrap();
    tuck.says(&["a.onnx changed", "help:"]);
    std::io::Write::write_all(&mut file, &onnx::scaling("32", [1.0, 2.0])).unwrap();
    tuck.says(&["arena 512 B → 256 B"]);
}

#[test]
fn it_follows_external_data_that_holds_a_constant() {
    let folder = Folder::new();
    let data = |shape: [i64; 2]| [vec![0; 8], shape.map(i64::to_le_bytes).concat()].concat();
    folder.save("a.onnx", onnx::reshaping("a.data"));
    let tuck = folder.watch("a.onnx --after 0");
    tuck.says(&["can't read `a.data`"]);
    folder.save("a.data", data([2, 1]));
    tuck.says(&["a.data changed", "[2, 1]"]);
    folder.save("a.data", data([1, 2]));
    tuck.says(&["a.data changed", "[1, 2]"]);
}

#[test]
fn it_refuses_to_write_over_a_file_that_it_watches() {
    let folder = Folder::new();
    let output = folder.command("model.tuck --watch -o ./model.tuck").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8(output.stderr).unwrap().contains("would replace `model.tuck`"));
    assert_eq!(folder.read("model.tuck"), MODEL);
}

#[test]
fn it_follows_the_pipeline_that_the_header_names() {
    let folder = Folder::new();
    let program = "graph main(x: f32[4]) { return x }";
    folder.save("headed.tuck", format!("# pipeline: smalest\n{program}"));
    let tuck = folder.watch("headed.tuck");
    tuck.says(&["did you mean `smallest`"]);
    folder.save("headed.tuck", format!("# pipeline: ./mine.yaml\n{program}"));
    tuck.says(&["through the pipeline mine.yaml"]);
    folder.save("mine.yaml", "extends: default");
    tuck.says(&["mine.yaml changed"]);
    fs::remove_file(folder.path("headed.tuck")).unwrap();
    assert!(!tuck.says(&["can't read `headed.tuck`"]).contains("relative"));
}

#[test]
fn it_follows_a_header_and_the_model_that_it_names() {
    let folder = Folder::new();
    folder.save("a.onnx", onnx::scaling("64", [1.0, 2.0]));
    folder.save("b.onnx", onnx::scaling("128", [1.0, 2.0]));
    folder.save("headed.tuck", "# model: a.onnx\n");
    let tuck = folder.watch("headed.tuck");
    tuck.says(&["a.onnx, through", "watching 2 files"]);
    folder.save("a.onnx", onnx::scaling("32", [1.0, 2.0]));
    tuck.says(&["arena 512 B → 256 B"]);
    folder.save("headed.tuck", "# model: b.onnx\n");
    tuck.says(&["arena 256 B → 1.00 KiB"]);
}

#[test]
fn it_says_how_many_segments_were_planned_again() {
    // No two layers are alike, so a fresh compile plans every segment.
    let layer = |n: usize| format!("x{} = softmax(matmul(add(x{n}, {n}.5), w))\n", n + 1);
    let layers: String = (0..400).map(layer).collect();
    let program =
        format!("graph main(x0: f32[8, 8], w: weight f32[8, 8]) {{\n{layers}return x400\n}}");
    let folder = Folder::new();
    folder.save("headed.tuck", &program);
    let tuck = folder.watch("headed.tuck");
    tuck.round();

    folder.save("headed.tuck", program.replace("add(x200,", "mul(x200,"));
    let text = tuck.says(&["segments again"]);
    let row = text.lines().find_map(|line| line.strip_prefix("  planned")).unwrap();
    let counts: Vec<usize> =
        row.split(' ').filter_map(|word| word.replace(',', "").parse().ok()).collect();
    let [planned, needed] = counts[..] else { panic!("{row}") };
    assert!(0 < planned && planned * 4 < needed, "{row}");

    // The answers from before the edit are still remembered.
    folder.save("headed.tuck", &program);
    tuck.says(&["planned 0 of"]);
    folder.save("headed.tuck", format!("# A comment.\n{program}"));
    assert!(!tuck.says(&["ran no pass"]).contains("planned"));
}
