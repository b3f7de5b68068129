//! Each thing that the editor can ask for.

use std::fs;

use serde_json::{Value, json};

use crate::client::{Editor, assert_says, each, path_of, range};
use crate::{BLOCK, PIPELINE};

const MINE: &str = "pipelines/mine.yaml";

fn opened() -> Editor {
    let mut editor = Editor::new();
    assert!(editor.set("a.tuck", BLOCK).is_empty());
    assert!(editor.set(MINE, PIPELINE).is_empty());
    editor
}

/// Asks until the plan is in the answer, since a busy machine may give the quick half alone at
/// first.
#[track_caller]
fn assert_comes_to_say(editor: &mut Editor, method: &str, params: &Value, text: &str) {
    let mut answer = Value::Null;
    for _ in 0..100 {
        editor.lenses("a.tuck");
        answer = editor.ask(method, params.clone());
        if answer.to_string().contains(text) {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    panic!("`{text}` is not in {answer}");
}

#[test]
fn typos_have_fixes() {
    let mut editor = opened();
    for (file, text, typo, word, (line, column)) in [
        ("a.tuck", BLOCK, "sofmax", "softmax", (2, 6)),
        (MINE, PIPELINE, "inplce", "inplace", (2, 4)),
    ] {
        let marked = range(line, column, column + 6);
        assert_eq!(
            each(editor.set(file, &text.replace(word, typo)), "/range"),
            std::slice::from_ref(&marked)
        );
        let fix = &editor.ask_at("codeAction", file, line, column + 1)[0];
        assert_eq!(fix["kind"], "quickfix");
        assert_eq!(
            fix["edit"]["changes"][editor.uri(file)],
            json!([{ "range": marked, "newText": word }])
        );
    }
}

#[test]
fn yaml_that_is_not_tucks_is_left_alone() {
    let mut editor = Editor::new();
    assert!(editor.set("compose.yaml", "services:\n  web: { image: nginx }\n").is_empty());
    for method in ["codeAction", "codeLens", "completion"] {
        assert_eq!(editor.ask_at(method, "compose.yaml", 1, 3), json!([]), "{method}");
    }
}

#[test]
fn a_diagnostic_points_at_related_places() {
    let text =
        "plan main(x: f32[16]) {\n  a = relu(x) over x @ x\n  y = add(a, x)\n  return y\n}\n";
    let mut editor = Editor::new();
    editor.set("a.tuck", text);
    let found = editor.diagnostics("a.tuck", |found| !found.is_empty());
    assert_eq!((&found[0]["severity"], &found[0]["range"]), (&json!(1), &range(1, 2, 3)));
    let read = json!({ "uri": editor.uri("a.tuck"), "range": range(2, 2, 3) });
    assert!(each(&found[0]["relatedInformation"], "/location").contains(&read), "{found:?}");
}

#[test]
fn hovers_give_types_plans_and_docs() {
    let mut editor = opened();
    assert_says(editor.hover("a.tuck", 1, 2), "f32[8, 64]");
    assert_says(editor.hover("a.tuck", 2, 8), "axis");
    assert_says(editor.hover(MINE, 5, 5), "pack");
    assert_eq!(editor.ask_at("hover", "a.tuck", 6, 0), Value::Null);
    let value = editor.at("a.tuck", 3, 2);
    assert_comes_to_say(&mut editor, "textDocument/hover", &value, "of the arena");
}

#[test]
fn hints_give_types_and_in_place_choices() {
    let mut editor = opened();
    let mut params = editor.at("a.tuck", 0, 0);
    params["range"]["end"]["line"] = 1000.into();
    let first = &editor.ask("textDocument/inlayHint", params.clone())[0];
    assert_eq!(
        (&first["label"], &first["position"]),
        (&json!(": f32[8, 64]"), &json!({ "line": 1, "character": 3 }))
    );
    assert_comes_to_say(&mut editor, "textDocument/inlayHint", &params, "over ");
}

#[test]
fn the_lens_of_a_graph_opens_its_lowered_program() {
    let mut editor = opened();
    let lens = editor.lenses("a.tuck").remove(0);
    assert_says(&lens["title"], "KiB");
    let shown = editor.ask("workspace/executeCommand", lens);
    assert_says(&shown["text"], "program main(");
    assert_eq!(editor.hear("window/showDocument")["params"]["uri"], shown["uri"]);
    assert_eq!(shown["text"], fs::read_to_string(path_of(&shown["uri"])).unwrap());

    editor.hover("a.tuck", 1, 2);
    assert_eq!(
        editor.ask("workspace/executeCommand", json!({ "command": "tuck.showLowered" })),
        shown
    );
    let action = editor.ask_at("codeAction", "a.tuck", 1, 2)[0]["command"].clone();
    assert_eq!(editor.ask("workspace/executeCommand", action.clone()), shown);
    editor.set("a.tuck", &BLOCK.replace("softmax", "sofmax"));
    assert_says(editor.refused("workspace/executeCommand", action), "sofmax");

    drop(editor);
    assert!(!path_of(&shown["uri"]).exists());
}

#[test]
fn the_lenses_of_a_pipeline_measure_the_chosen_model() {
    let mut editor = Editor::new();
    editor.save("models/block.tuck", BLOCK);
    editor.save("models/wide.tuck", &BLOCK.replace("[8,", "[8192,"));
    editor.set(MINE, PIPELINE);
    let choose = editor.lenses(MINE).remove(0);
    assert_eq!(choose["command"], "tuck.chooseModel");
    editor.ask("workspace/executeCommand", choose);
    let question = editor.hear("window/showMessageRequest");
    assert_eq!(
        each(&question["params"]["actions"], "/title"),
        ["models/block.tuck", "models/wide.tuck"]
    );
    editor.send(json!({ "id": question["id"], "result": question["params"]["actions"][0] }));
    let measured = |editor: &mut Editor, unit: &str| {
        editor
            .lenses(MINE)
            .iter()
            .filter(|lens| lens["title"].as_str().unwrap().contains(unit))
            .count()
    };
    assert!(measured(&mut editor, "KiB") >= 5);
    let wide =
        json!({ "command": "tuck.chooseModel", "arguments": [editor.uri("models/wide.tuck")] });
    editor.ask("workspace/executeCommand", wide);
    assert!(measured(&mut editor, "MiB") >= 5);
}

#[test]
fn completions_fit_their_place() {
    let mut editor = opened();
    for (file, line, character, label) in [
        ("a.tuck", 3, 8, "add"),
        ("a.tuck", 3, 10, "h"),
        ("a.tuck", 2, 18, "axis"),
        (MINE, 2, 6, "inplace"),
    ] {
        let labels = each(editor.ask_at("completion", file, line, character), "/label");
        assert!(labels.contains(&json!(label)), "no `{label}` in {labels:?}");
    }
}

#[test]
fn values_are_found_and_renamed() {
    let mut editor = opened();
    let mentions = [range(1, 2, 3), range(2, 14, 15), range(3, 13, 14)];
    assert_eq!(editor.ask_at("definition", "a.tuck", 3, 13)["range"], mentions[0]);
    assert_eq!(each(editor.ask_at("references", "a.tuck", 3, 13), "/range"), mentions);
    assert_eq!(each(editor.ask_at("documentHighlight", "a.tuck", 3, 13), "/range"), mentions);
    assert_eq!(editor.ask_at("prepareRename", "a.tuck", 3, 13), mentions[2]);

    let mut params = editor.at("a.tuck", 3, 13);
    params["context"]["includeDeclaration"] = false.into();
    assert_eq!(
        each(editor.ask("textDocument/references", params.clone()), "/range"),
        mentions[1..]
    );
    params["newName"] = "hidden".into();
    let renamed = editor.ask("textDocument/rename", params.clone());
    assert_eq!(each(&renamed["changes"][editor.uri("a.tuck")], "/range"), mentions);
    params["newName"] = "s".into();
    assert_eq!(editor.refused("textDocument/rename", params)["code"], -32803);
    assert_eq!(
        editor.refused("textDocument/prepareRename", editor.at("a.tuck", 3, 7))["code"],
        -32803
    );
}

#[test]
fn a_built_in_pass_opens_as_a_file() {
    let mut editor = opened();
    let uri = editor.ask_at("definition", MINE, 2, 6)["uri"].clone();
    let text = fs::read_to_string(path_of(&uri)).unwrap();
    assert_eq!(text, include_str!("../../../passes/inplace.yaml"));
    assert!(editor.set(uri.as_str().unwrap(), &text).is_empty());
    assert!(
        Editor::new().set(uri.as_str().unwrap(), &text).is_empty(),
        "another server finds its includes too"
    );
}

#[test]
fn symbols_cover_the_file_and_the_workspace() {
    let mut editor = opened();
    let outline = editor.ask_at("documentSymbol", "a.tuck", 0, 0);
    assert_eq!(each(&outline, "/name"), ["main"]);
    assert!(each(&outline[0]["children"], "/name").contains(&json!("h")));
    assert_says(editor.ask_at("documentSymbol", MINE, 0, 0), "schedule");
    editor.save("deep/b.tuck", &BLOCK.replace("main", "attention"));
    let found = editor.ask("workspace/symbol", json!({ "query": "Attn" }));
    assert_eq!(each(&found, "/name"), ["attention"]);
    assert_eq!(path_of(&found[0]["location"]["uri"]), editor.path("deep/b.tuck"));
}

#[test]
fn formatting_keeps_line_endings_and_leaves_broken_text_alone() {
    let mut editor = opened();
    assert_eq!(editor.ask_at("formatting", "a.tuck", 0, 0), json!([]));
    let tidy = BLOCK.replace('\n', "\r\n");
    editor.set("a.tuck", &tidy.replace("  h = ", "h="));
    assert_eq!(each(editor.ask_at("formatting", "a.tuck", 0, 0), "/newText"), [tidy]);
    editor.set("a.tuck", "graph main( {");
    assert_eq!(editor.ask_at("formatting", "a.tuck", 0, 0), Value::Null);
}
