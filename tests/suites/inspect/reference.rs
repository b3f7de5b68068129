//! The generated schemas and pages under `docs/`. `TUCK_BLESS=1` rewrites them.

use std::path::Path;

use crate::Folder;

#[test]
fn schemas_and_reference_pages_are_current() {
    let schemas = ["pipeline", "pass", "op", "target"]
        .map(|kind| ("schema", kind, format!("schemas/{kind}.json")));
    let pages = ["yaml", "ops", "functions", "onnx"]
        .map(|page| ("reference", page, format!("reference/{page}.md")));
    let (folder, docs) = (Folder::with(&[]), Path::new(env!("CARGO_MANIFEST_DIR")).join("docs"));
    for (subject, name, file) in schemas.into_iter().chain(pages) {
        let (text, path) = (folder.output(&format!("show {subject} {name}")), docs.join(&file));
        if std::env::var_os("TUCK_BLESS").is_some() {
            std::fs::write(&path, &text).unwrap();
        }
        let is_current =
            std::fs::read_to_string(&path).is_ok_and(|kept| kept.lines().eq(text.lines()));
        assert!(is_current, "docs/{file} is stale: run `TUCK_BLESS=1 cargo test --test inspect`");
    }
}
