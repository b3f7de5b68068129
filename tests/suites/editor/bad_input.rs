//! Whatever the client sends, the server answers and goes on, until the client is gone.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::client::{Editor, assert_says, range};
use crate::{BLOCK, PIPELINE};

#[test]
fn malformed_messages_get_errors() {
    let mut editor = Editor::new();
    editor.set("a.tuck", BLOCK);
    let bodies: [(&[u8], Value, i32); 7] = [
        (b"{ not json", Value::Null, -32700),
        (b"", Value::Null, -32700),
        (b"\"\xff\"", Value::Null, -32700),
        (&[b'['; 100_000], Value::Null, -32700),
        (b"[1, 2]", Value::Null, -32600),
        (br#"{"id": "x", "method": 5}"#, json!("x"), -32600),
        (br#"{"id": 1.5, "method": "shutdown"}"#, json!(1.5), -32600),
    ];
    for (body, id, code) in bodies {
        editor.frame(body);
        assert_eq!(editor.response(id)["error"]["code"], code);
        assert_says(editor.hover("a.tuck", 1, 2), "f32[8, 64]");
    }
    for header in
        ["Content-Length: many", "Content-Length: -1", "Content-Length: 99999999999999", "Hello"]
    {
        editor.write(format!("{header}\r\n\r\n{{\"id\": 1}}").as_bytes());
        assert_eq!(editor.response(Value::Null)["error"]["code"], -32700);
        assert_says(editor.hover("a.tuck", 1, 2), "f32[8, 64]");
    }
}

#[test]
fn an_edit_with_a_lone_surrogate_is_applied() {
    let halves: [&[u8]; 4] =
        [br"\ud83d", br"\uDE00", b"\xed\xa0\xbd", br"\\ud83d\ud83d\ud83d\ude00"];
    for half in halves {
        let mut editor = Editor::new();
        editor.set("a.tuck", BLOCK);
        let document = json!({ "uri": editor.uri("a.tuck"), "version": 2 });
        let changes = json!([{ "range": range(0, 0, 0), "text": "# HALF\n\n\n" }]);
        let params = json!({ "textDocument": document, "contentChanges": changes });
        let message = json!({ "method": "textDocument/didChange", "params": params }).to_string();
        let (before, after) = message.split_once("HALF").unwrap();
        editor.frame(&[before.as_bytes(), half, after.as_bytes()].concat());
        assert_says(editor.hover("a.tuck", 4, 2), "f32[8, 64]");
    }
}

#[test]
fn bad_requests_get_errors() {
    let mut editor = Editor::new();
    editor.set("a.tuck", BLOCK);
    for (method, params, code) in [
        ("textDocument/teleport", json!({}), -32601),
        ("initialize", json!({}), -32600),
        ("textDocument/hover", json!({ "position": "here" }), -32602),
        ("textDocument/hover", editor.at("a.tuck", 999, 0), -32602),
        ("textDocument/completion", editor.at("a.tuck", u32::MAX, u32::MAX), -32602),
        ("textDocument/hover", editor.at("missing.tuck", 0, 0), -32602),
        ("textDocument/hover", editor.at("untitled:never-opened", 0, 0), -32602),
        ("workspace/executeCommand", json!({ "command": "tuck.dance" }), -32602),
        (
            "workspace/executeCommand",
            json!({ "command": "tuck.chooseModel", "arguments": ["missing.onnx"] }),
            -32803,
        ),
    ] {
        assert_eq!(editor.refused(method, params.clone())["code"], code, "{method} {params}");
    }
    editor.notify("tuck/unknown", json!({}));
    editor.send(json!({ "id": 4040, "result": null }));
    editor.notify("textDocument/didChange", json!(7));
    assert_says(editor.hear("window/showMessage"), "`textDocument/didChange` was ignored");
    assert_says(editor.hover("a.tuck", 1, 2), "f32[8, 64]");
}

#[test]
fn an_edit_past_the_end_appends() {
    let mut editor = Editor::new();
    assert!(!editor.set("a.tuck", BLOCK.strip_suffix("}\n").unwrap()).is_empty());
    assert!(editor.change("a.tuck", json!([{ "range": range(70, 5, 9), "text": "}" }])).is_empty());
}

#[test]
fn no_place_in_a_half_typed_file_makes_a_handler_panic() {
    let mut editor = Editor::new();
    for (file, text) in [
        ("a.tuck", BLOCK.replace('h', "ħ")),
        ("pipelines/p.yaml", PIPELINE.replace("pack", "päck: {a")),
    ] {
        for (end, _) in text.char_indices().step_by(3) {
            assert!(
                editor.set(file, &text[..end]).iter().all(|diagnostic| diagnostic["code"] != "bug")
            );
            let line = text[..end].matches('\n').count() as u32;
            for method in [
                "hover",
                "completion",
                "definition",
                "references",
                "documentSymbol",
                "codeLens",
                "formatting",
            ] {
                editor.ask_at(method, file, line, u32::MAX);
            }
        }
    }
}

#[test]
fn bad_settings_are_named_and_ignored() {
    let mut editor = Editor::with(json!({}), json!({ "budget": "lots" }));
    assert_says(editor.hear("window/showMessage"), "`budget`");
    editor.notify(
        "workspace/didChangeConfiguration",
        json!({ "settings": { "dims": { "n": "four" } } }),
    );
    assert_says(editor.hear("window/showMessage"), "`dims.n`");
    editor.notify(
        "workspace/didChangeConfiguration",
        json!({ "settings": { "path": "tuck", "pipline": "a" } }),
    );
    assert_says(editor.hear("window/showMessage"), "did you mean `pipeline`");
    assert!(editor.set("a.tuck", BLOCK).is_empty());
}

#[test]
fn requests_are_refused_before_the_start_and_after_the_end() {
    let mut editor = Editor::spawn();
    assert_eq!(editor.refused("workspace/symbol", json!({ "query": "" }))["code"], -32002);
    assert_eq!(editor.ask("initialize", json!({}))["serverInfo"]["name"], "tuck");
    assert_eq!(editor.ask("shutdown", Value::Null), Value::Null);
    assert_eq!(editor.refused("workspace/symbol", json!({ "query": "" }))["code"], -32600);
    editor.notify("exit", Value::Null);
    assert_eq!(editor.status().code(), Some(0));
}

#[test]
fn exit_without_shutdown_is_a_failure() {
    let mut editor = Editor::new();
    editor.notify("exit", Value::Null);
    assert_eq!(editor.status().code(), Some(1));
}

#[test]
fn the_server_ends_with_its_input_even_within_a_message() {
    let mut editor = Editor::new();
    editor.write(b"Content-Length: 100\r\n\r\n{");
    editor.hang_up();
    assert_eq!(editor.status().code(), Some(0));
}

#[test]
#[cfg(unix)]
fn the_server_ends_with_the_process_of_its_client() {
    let mut client = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
    let mut editor = Editor::spawn();
    editor.ask("initialize", json!({ "processId": client.id() }));
    client.wait().unwrap();
    assert_eq!(editor.status().code(), Some(0));
}
