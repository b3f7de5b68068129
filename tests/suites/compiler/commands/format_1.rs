//! Files that an earlier release stored in format version 1 still open.
//!
//! The files are in `tests/format_1`, and are never edited. Plans may improve, so nothing here
//! asks for the arena or the offsets that the earlier release chose.

use std::fs;
use std::path::Path;

use super::Folder;

const STORED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/format_1");

/// The flags that a printed program needs to run, where its ops or its machine are not the default.
const FLAGS: [(&str, &str); 4] = [
    ("snapshots/layouts/call.snap", "--pipeline tests/layouts/small.yaml"),
    ("snapshots/ops/body.snap", "--pipeline tests/ops/pipeline.yaml"),
    ("snapshots/remote/pads.snap", "--target tests/layouts/four_tiles.yaml"),
    ("snapshots/sharding/remote.snap", "--pipeline tests/sharding/small.yaml --replicas 2"),
];

/// A copy of the stored files, under the names that they had.
struct Project {
    folder: Folder,
    files: Vec<String>,
}

impl Project {
    fn restore() -> Self {
        let folder = Folder::with("");
        let mut files = Vec::new();
        let mut pending = vec![String::new()];
        while let Some(prefix) = pending.pop() {
            for entry in fs::read_dir(Path::new(STORED).join(&prefix)).unwrap() {
                let entry = entry.unwrap();
                let path = format!("{prefix}{}", entry.file_name().display());
                if entry.path().is_dir() {
                    pending.push(format!("{path}/"));
                } else if let Some(file) = path.strip_suffix(".stored") {
                    folder.write(file, fs::read(entry.path()).unwrap());
                    files.push(file.to_string());
                }
            }
        }
        files.sort();
        Self { folder, files }
    }

    /// The files whose names end in `suffix`, of which there must be some.
    fn files(&self, suffix: &str) -> Vec<&str> {
        let files = self.files.iter().map(String::as_str);
        let found: Vec<_> = files.filter(|file| file.ends_with(suffix)).collect();
        assert!(!found.is_empty(), "no stored file ends in {suffix}");
        found
    }
}

/// The plan or the program in a snapshot: what lies between its header and its diagnostics.
fn printed_program(snapshot: &str) -> &str {
    let (_header, body) = snapshot.split_once("\n---\n").unwrap();
    // The brace that closes a function is the only one to start a line.
    let last_brace = body.rfind("\n}").unwrap();
    &body[..last_brace + "\n}".len()]
}

#[test]
fn pipelines_passes_rules_ops_and_targets_are_valid() {
    let project = Project::restore();
    for file in project.files(".yaml") {
        // One of the passes introduces an op that this pipeline declares.
        project.folder.succeeds(&format!("check {file} --pipeline tests/ops/pipeline.yaml"));
    }
}

#[test]
fn written_graphs_plans_and_programs_verify() {
    let project = Project::restore();
    for file in project.files(".tuck") {
        project.folder.succeeds(&format!("verify {file}"));
    }
}

#[test]
fn printed_plans_and_programs_verify() {
    let project = Project::restore();
    for file in project.files(".snap") {
        let snapshot = String::from_utf8(project.folder.read(file)).unwrap();
        let printed = file.replace(".snap", ".tuck");
        project.folder.write(&printed, printed_program(&snapshot));
        let command = match FLAGS.iter().find(|(snapshot, _)| *snapshot == file) {
            Some((_, flags)) => format!("verify {printed} {flags}"),
            None => format!("verify {printed}"),
        };
        project.folder.succeeds(&command);
    }
}

#[test]
fn tests_are_compared_with_their_snapshots() {
    let project = Project::restore();
    // The command fails as a whole, since some snapshots are kept without their tests.
    let [report, _] = project.folder.tuck("test", 1);
    for test in project.files(".tuck") {
        // A snapshot that tuck could not read would leave its test `new` or `failed`.
        let line = report.lines().find(|line| line.contains(test));
        let outcome = line.and_then(|line| line.split_whitespace().next());
        assert!(matches!(outcome, Some("ok" | "changed")), "{test} is {outcome:?}:\n{report}");
    }
}
