//! Every `.tuck` file under `tests/cases/` against its snapshot. To add a case, add a file: see
//! `docs/extending/snapshots.md`.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use tuck::cli::{Disk, Project};
use tuck_driver::{Database, Request};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn programs_lower_to_their_snapshots() {
    let root = Path::new(ROOT).canonicalize().unwrap();
    let project = Project::new(&root);
    insta::glob!("../cases", "**/*.tuck", |path| {
        let case = path.strip_prefix(root.join("tests")).unwrap();
        let test = format!("tests/{}", case.display()).replace('\\', "/");
        let lowered = project.lower(&test).unwrap_or_else(|why| panic!("{test} fails:\n{why}"));
        insta::with_settings!({
            snapshot_path => Path::new("../../snapshots").join(case.parent().unwrap()),
            snapshot_suffix => "",
            prepend_module_to_snapshot => false,
        }, {
            insta::assert_snapshot!(case.file_stem().unwrap().to_str().unwrap(), lowered);
        });
    });
}

#[test]
fn the_extractor_beats_priority_order() {
    let db = Database::new(Arc::new(Disk::default()));
    let mut revisited =
        Request::new(&format!("{ROOT}/tests/cases/aliasing/view_revisited.tuck"), "default");
    // As in its header. Either would make the two products smaller than the view that is at stake.
    for option in ["inplace.chains", "inplace.overlap"] {
        revisited.overrides.settings.insert(option.into(), "false".into());
    }
    let mut by_priority = revisited.clone();
    by_priority.overrides.settings.insert("inplace.effort".into(), "0".into());
    let arena = |request| db.compile(request).unwrap().program().unwrap().arena_bytes();
    let (tensor, column) = (64 * 64 * 4, 64 * 4);
    assert_eq!(arena(&revisited), 2 * tensor + column);
    assert!(arena(&by_priority) > arena(&revisited));
}

/// A snapshot shows that a plan is the one expected. This shows that it computes the right values.
#[test]
fn aliased_programs_agree_with_the_evaluator() {
    insta::glob!("../cases/aliasing", "*.tuck", |path| {
        let text = fs::read_to_string(path).unwrap();
        let flags = text.lines().filter_map(|line| line.strip_prefix("# ")?.split_once(": "));
        let flags = flags.filter(|(key, _)| ["pipeline", "set"].contains(key));
        let mut verify = Command::new(env!("CARGO_BIN_EXE_tuck"));
        verify.current_dir(path.parent().unwrap()).arg("verify").arg(path);
        let output =
            verify.args(flags.map(|(key, value)| format!("--{key}={value}"))).output().unwrap();
        assert!(
            output.status.success(),
            "{}: {}",
            path.display(),
            String::from_utf8_lossy(&output.stderr)
        );
    });
}
