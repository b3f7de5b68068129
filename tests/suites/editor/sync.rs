//! The server sees the same texts and settings as the editor, and drops work that they make stale.

use std::fs;

use serde_json::{Value, json};

use crate::BLOCK;
use crate::client::{Editor, assert_says, each, range};

const WITH_OPS: &str = "extends: default\nops: [./twice.yaml]\n";
const TWICE: &str = "op: twice\ninputs: [x]\nbody: add(x, x)\n";
const USES_TWICE: &str = "graph main(x: f32[4]) {\n  y = twice(x)\n  return y\n}\n";

fn has_any(diagnostics: &[Value]) -> bool {
    !diagnostics.is_empty()
}

#[test]
fn columns_count_in_the_encoding_that_was_agreed() {
    let text = "\u{feff}graph main(x: f32[4]) {\r\n  `é😀` = relu(zzz)\r\n  return `é😀`\r\n}\r\n";
    for (offered, column) in [("utf-16", 15), ("utf-8", 18)] {
        let mut editor =
            Editor::with(json!({ "general": { "positionEncodings": [offered] } }), Value::Null);
        let typo = range(1, column, column + 3);
        assert_eq!(each(editor.set("a.tuck", text), "/range"), std::slice::from_ref(&typo));
        // The second change is placed in the text that the first leaves.
        let changes = json!([
            { "range": range(1, 0, 0), "text": "# 😀\r\n" },
            { "range": range(2, column, column + 3), "text": "x" },
        ]);
        assert!(editor.change("a.tuck", changes).is_empty());
        assert_eq!(
            editor.ask_at("hover", "a.tuck", 2, column)["range"],
            range(2, column, column + 1)
        );
    }
}

#[test]
fn a_file_that_was_never_saved_is_served() {
    let mut editor = Editor::new();
    assert!(editor.set("untitled:Untitled-1", BLOCK).is_empty());
    assert_eq!(
        editor.ask_at("definition", "untitled:Untitled-1", 2, 14)["uri"],
        "untitled:Untitled-1"
    );
    assert_says(editor.lenses("untitled:Untitled-1"), "KiB");
}

#[test]
fn an_unsaved_op_reaches_programs_until_it_is_closed() {
    let mut editor = Editor::with(json!({}), json!({ "pipeline": "pipelines/mine.yaml" }));
    editor.save("pipelines/mine.yaml", WITH_OPS);
    editor.save("pipelines/twice.yaml", TWICE);
    assert!(editor.set("a.tuck", USES_TWICE).is_empty());
    editor.set("pipelines/twice.yaml", &TWICE.replace("twice", "thrice"));
    assert_says(editor.diagnostics("a.tuck", has_any), "twice");
    editor.close("pipelines/twice.yaml");
    editor.diagnostics("a.tuck", <[_]>::is_empty);
}

#[test]
fn an_include_that_is_deleted_and_restored_is_noticed() {
    let mut editor = Editor::new();
    editor.save("pipelines/twice.yaml", TWICE);
    assert!(editor.set("pipelines/mine.yaml", WITH_OPS).is_empty());
    fs::remove_file(editor.path("pipelines/twice.yaml")).unwrap();
    let missing = editor.diagnostics("pipelines/mine.yaml", has_any);
    assert_says(&missing, "twice.yaml");
    assert_eq!(missing[0]["range"]["start"]["line"], 1);
    editor.save("pipelines/twice.yaml~", TWICE);
    fs::rename(editor.path("pipelines/twice.yaml~"), editor.path("pipelines/twice.yaml")).unwrap();
    editor.diagnostics("pipelines/mine.yaml", <[_]>::is_empty);
}

#[test]
fn a_change_that_the_editor_reports_is_seen_by_the_next_request() {
    let mut editor = Editor::new();
    editor.save("a.tuck", BLOCK);
    assert_says(editor.hover("a.tuck", 1, 2), "f32[8, 64]");
    editor.save("a.tuck", &format!("\u{feff}{}", BLOCK.replace("[8,", "[9,")));
    editor.notify(
        "workspace/didChangeWatchedFiles",
        json!({ "changes": [{ "uri": editor.uri("a.tuck"), "type": 2 }] }),
    );
    assert_says(editor.hover("a.tuck", 1, 2), "f32[9, 64]");
    assert_eq!(editor.ask_at("definition", "a.tuck", 1, 13)["range"], range(0, 11, 12));
}

#[test]
fn settings_are_fetched_and_pushed() {
    let workspace = json!({
        "configuration": true,
        "codeLens": { "refreshSupport": true },
        "inlayHint": { "refreshSupport": true },
    });
    let mut editor = Editor::with(json!({ "workspace": workspace }), Value::Null);
    let question = editor.hear("workspace/configuration");
    editor.send(json!({ "id": question["id"], "result": [{ "budget": "1KiB", "target": "" }] }));
    editor.set("a.tuck", BLOCK);
    assert_eq!(each(editor.diagnostics("a.tuck", has_any), "/code"), ["over-budget"]);
    editor.hear("workspace/codeLens/refresh");
    editor.hear("workspace/inlayHint/refresh");
    editor.notify(
        "workspace/didChangeConfiguration",
        json!({ "settings": { "tuck": { "pipeline": "defualt" } } }),
    );
    editor.diagnostics("a.tuck", |found| json!(found).to_string().contains("defualt"));
}

/// It swaps the operands of a `max` back and forth, and so never ends on a graph that has one.
pub(crate) const ENDLESS: &str = "passes:
  - repeat:
      limit: 1000000000000000
      passes:
        - swap: { engine: rewrite, rules: [{ name: swap, match: 'max(a, b)', to: 'max(b, a)' }] }
  - lower
";

#[test]
fn nothing_waits_for_a_pass_that_never_ends() {
    let mut editor = Editor::with(json!({}), json!({ "pipeline": "pipelines/endless.yaml" }));
    editor.save("pipelines/endless.yaml", ENDLESS);
    let text = "graph main(x: f32[1], w: f32[1]) {\n  y = max(x, w)\n  return y\n}\n";
    assert!(editor.set("a.tuck", text).is_empty());

    let cancelled = editor.start("textDocument/codeLens", editor.at("a.tuck", 0, 0));
    assert_says(editor.hover("a.tuck", 1, 2), "f32[1]");
    editor.notify("$/cancelRequest", json!({ "id": cancelled }));
    assert_eq!(editor.response(cancelled)["error"]["code"], -32800);

    // The hover left the worker on that pass, which a request about another file displaces.
    editor.hover("a.tuck", 1, 2);
    editor.set("b.tuck", &USES_TWICE.replace("twice", "sin"));
    assert_says(editor.lenses("b.tuck"), "arena");

    let stale = editor.start("textDocument/codeLens", editor.at("a.tuck", 0, 0));
    assert_says(editor.set("a.tuck", &text.replace("max(x", "max(z")), "`z`");
    assert_eq!(editor.response(stale)["error"]["code"], -32801);

    // A change to another file starts a waiting request again.
    editor.set("a.tuck", text);
    let resumed = editor.start("textDocument/codeLens", editor.at("a.tuck", 0, 0));
    editor.set("pipelines/endless.yaml", "passes: [lower]");
    assert_says(&editor.response(resumed)["result"], "arena");
}
