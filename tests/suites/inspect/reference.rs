//! The generated schemas and pages under `docs/`. `TUCK_BLESS=1` rewrites them.

use std::path::Path;

use crate::Folder;

/// Compares a file under `docs/` with what a command prints.
fn assert_is_current(file: &str, command: &str) {
    let text = Folder::with(&[]).output(command);
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs").join(file);
    if std::env::var_os("TUCK_BLESS").is_some() {
        std::fs::write(&path, &text).unwrap();
    }
    // By lines, since a checkout may have other line endings.
    let is_current = std::fs::read_to_string(&path).is_ok_and(|kept| kept.lines().eq(text.lines()));
    assert!(is_current, "docs/{file} is stale: run `TUCK_BLESS=1 cargo test --test inspect`");
}

#[test]
fn schemas_and_reference_pages_are_current() {
    for kind in ["pipeline", "pass", "op", "target", "plan"] {
        assert_is_current(&format!("schemas/{kind}.json"), &format!("show schema {kind}"));
    }
    for page in ["yaml", "ops", "functions", "onnx", "tflite"] {
        assert_is_current(&format!("reference/{page}.md"), &format!("show reference {page}"));
    }
}
