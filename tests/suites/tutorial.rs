//! A user's project, through the binary: every `console` block of the manual, and the corners of
//! `init` and `test`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use similar::TextDiff;
use tempfile::TempDir;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// What `tuck` prints, and then its status unless that is 0.
fn tuck(folder: &Path, arguments: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tuck"));
    let output = command.args(arguments.split(' ')).current_dir(folder).output().unwrap();
    let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    let text: String = text.trim_end().lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
    if output.status.success() {
        text
    } else {
        format!("{text}[exit {}]\n", output.status.code().unwrap())
    }
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap().replace('\r', "")
}

fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// The name in the comment that starts a block, as in `# passes/algebra.yaml` or `/* conv.c */`.
fn file_name<'a>(language: &str, text: &'a str) -> Option<&'a str> {
    let first_line = text.lines().next()?;
    let name = match language {
        "yaml" | "tuck" => first_line.strip_prefix("# ")?,
        "c" => first_line.strip_prefix("/* ")?.strip_suffix(" */")?,
        _ => return None,
    };
    name.ends_with(&format!(".{language}")).then_some(name)
}

/// Runs the commands of a `console` block, and gives each one followed by its true output.
fn replay_session(folder: &mut PathBuf, text: &str) -> String {
    let mut session = String::new();
    for line in text.lines().filter_map(|line| line.strip_prefix("$ ")) {
        session += &format!("$ {line}\n");
        match line.split_once(' ') {
            Some(("tuck", arguments)) => session += &tuck(folder, arguments),
            Some(("cat", file)) => session += &read(&folder.join(file)),
            Some(("cd", inner)) => folder.push(inner),
            _ => panic!("can't run `{line}`"),
        }
    }
    session
}

/// The page as it would be with the true output in each `console` block. The commands run in a
/// scratch folder, which holds the guides' example models and each file that the page has given.
fn replay_page(page: &str) -> String {
    let scratch = TempDir::new().unwrap();
    let mut folder = scratch.path().to_path_buf();
    for model in ["examples/stripes/stripes.onnx", "examples/firmware/motion.tflite"] {
        let model = Path::new(ROOT).join(model);
        fs::copy(&model, folder.join(model.file_name().unwrap())).unwrap();
    }

    let mut parts: Vec<String> = page.split("```").map(String::from).collect();
    for block in parts.iter_mut().skip(1).step_by(2) {
        let (language, text) = block.split_once('\n').unwrap();
        if language == "console" {
            *block = format!("console\n{}", replay_session(&mut folder, text));
        } else if let Some(name) = file_name(language, text) {
            write(&folder.join(name), text);
        }
    }
    parts.join("```")
}

/// The pages under `docs/` that have a `console` block.
fn pages_with_sessions() -> Vec<PathBuf> {
    let mut pages = Vec::new();
    for section in fs::read_dir(Path::new(ROOT).join("docs")).unwrap() {
        for entry in fs::read_dir(section.unwrap().path()).unwrap() {
            let path = entry.unwrap().path();
            if path.extension().is_some_and(|it| it == "md") && read(&path).contains("```console") {
                pages.push(path);
            }
        }
    }
    pages.sort();
    pages
}

#[test]
fn the_docs_show_what_tuck_prints() {
    let pages = pages_with_sessions();
    assert!(pages.iter().any(|path| path.ends_with("tutorial.md")));
    for path in pages {
        let page = read(&path);
        let actual = replay_page(&page);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            write(&path, &actual);
            continue;
        }
        let diff = TextDiff::from_lines(&page, &actual).unified_diff().to_string();
        assert!(diff.is_empty(), "{path:?} is stale; UPDATE_DOCS=1 rewrites it:\n{diff}");
    }
}

fn project() -> TempDir {
    let folder = TempDir::new().unwrap();
    assert!(tuck(folder.path(), "init .").starts_with("Wrote"));
    folder
}

#[track_caller]
fn assert_says(folder: &TempDir, arguments: &str, words: &[&str]) {
    let said = tuck(folder.path(), arguments);
    assert!(words.iter().all(|word| said.contains(word)), "{said}");
    assert_eq!(said.contains("[exit"), words.contains(&"[exit 1]"), "{said}");
}

#[test]
fn this_repository_is_a_project() {
    // On a copy, so that a failure leaves no `.snap.new` file to race with insta's.
    let root = Path::new(ROOT);
    let copy = TempDir::new().unwrap();
    let mut paths = vec![root.join("tests"), root.join("snapshots")];
    while let Some(path) = paths.pop() {
        if path.is_dir() {
            paths.extend(fs::read_dir(&path).unwrap().map(|entry| entry.unwrap().path()));
        } else if let Ok(bytes) = fs::read(&path) {
            let file = copy.path().join(path.strip_prefix(root).unwrap());
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, bytes).unwrap();
        }
    }
    assert_says(&copy, "test", &["ok       tests/cases/lowering/residual_block.tuck"]);
}

#[test]
fn init_overwrites_nothing() {
    let folder = TempDir::new().unwrap();
    let manifest = folder.path().join("Cargo.toml");
    let pass = folder.path().join("passes/algebra.yaml");
    write(&manifest, "mine");
    write(&pass, "mine");
    assert_says(&folder, "init .", &["algebra.yaml` is there already", "[exit 1]"]);
    assert!(fs::read_to_string(&pass).unwrap() == "mine" && !folder.path().join("tests").exists());
    fs::remove_file(pass).unwrap();
    assert_says(&folder, "init .", &["Wrote"]);
    assert_eq!(fs::read_to_string(manifest).unwrap(), "mine");
}

#[test]
fn a_change_waits_for_review() {
    let folder = project();
    let snapshot = folder.path().join("snapshots/residual.snap");
    let pending = folder.path().join("snapshots/residual.snap.new");
    let good = fs::read_to_string(&snapshot).unwrap();
    write(&snapshot, &format!("{good}a stray line\n"));
    assert_says(
        &folder,
        "test",
        &["changed  tests/residual.tuck: the arena is still", "-a stray line", "[exit 1]"],
    );
    assert_eq!(fs::read_to_string(&pending).unwrap(), good);
    assert_says(&folder, "test --accept", &["1 ok, 1 accepted"]);
    assert!(fs::read_to_string(&snapshot).unwrap() == good && !pending.exists());
}

#[test]
fn stale_snapshots_are_reported_and_removed() {
    let folder = project();
    let foreign = folder.path().join("snapshots/other.snap");
    write(&foreign, "---\nsource: tests/other.rs\nexpression: report\n---\ntext\n");
    fs::remove_file(folder.path().join("tests/negation.tuck")).unwrap();
    assert_says(
        &folder,
        "test",
        &["stale    snapshots/negation.snap", "1 ok, 1 stale", "[exit 1]"],
    );
    assert_says(&folder, "test --accept", &["1 ok, 1 removed"]);
    assert!(foreign.exists() && !folder.path().join("snapshots/negation.snap").exists());
}

#[test]
fn a_windows_checkout_passes() {
    let folder = project();
    for file in ["tests/negation.tuck", "snapshots/negation.snap", "pipelines/main.yaml"] {
        let path = folder.path().join(file);
        write(
            &path,
            &format!("\u{feff}{}", fs::read_to_string(&path).unwrap().replace('\n', "\r\n")),
        );
    }
    assert_says(&folder, "test", &["2 ok"]);
}

#[test]
fn accepting_never_hides_a_failure() {
    let folder = project();
    for (header, op, words) in [
        ("", "rleu", "did you mean `relu`?"),
        ("# expect: too large", "relu", "no diagnostic says what this test expects"),
        ("# pipline: default", "relu", "did you mean `pipeline`?"),
        ("# pipeline: defualt", "relu", "did you mean `default`?"),
        ("# stage: fuze", "relu", "did you mean `fuse`?"),
        ("# stage: fold\n# stage: fuse", "relu", "given twice"),
        ("# stage:", "relu", "has no value"),
        ("# set: pack", "relu", "NAME=VALUE"),
        ("# budget: lots", "relu", "512KiB"),
    ] {
        let text = format!("{header}\ngraph main(x: f32[4]) {{\n  y = {op}(x)\n  return y\n}}\n");
        write(&folder.path().join("tests/bad.tuck"), &text);
        assert_says(
            &folder,
            "test --accept",
            &[words, "[tests/bad.tuck:", "2 ok, 1 failed", "[exit 1]"],
        );
        assert!(!folder.path().join("snapshots/bad.snap").exists());
    }
}
