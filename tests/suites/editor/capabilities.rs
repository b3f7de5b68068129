//! A client is sent only the forms that it says it knows.

use serde_json::json;

use crate::BLOCK;
use crate::client::{Editor, assert_says, each};

#[test]
fn a_client_with_no_capabilities_gets_the_first_version_of_everything() {
    let mut editor = Editor::spawn();
    editor.save("saved.tuck", BLOCK);
    let server =
        editor.ask("initialize", json!({ "rootPath": editor.path(""), "capabilities": {} }));
    assert_eq!(server["capabilities"]["renameProvider"], true);
    assert_eq!(server["capabilities"]["codeActionProvider"], true);
    editor.notify("initialized", json!({}));

    let found = editor.ask("workspace/symbol", json!({ "query": "main" }));
    assert_says(&found[0]["location"], "saved.tuck");
    assert_eq!(found[0].get("containerName"), None);

    editor.set("a.tuck", BLOCK);
    assert_says(editor.ask_at("hover", "a.tuck", 1, 2)["contents"].as_str(), "f32[8, 64]");
    let outline = editor.ask_at("documentSymbol", "a.tuck", 0, 0);
    assert_eq!(
        (&outline[0]["name"], &outline[1]["containerName"]),
        (&json!("main"), &json!("main"))
    );
    assert!(each(&outline, "/location/range").iter().all(|range| range.is_object()));
    assert_eq!(each(editor.ask_at("codeAction", "a.tuck", 1, 2), "/command"), ["tuck.showLowered"]);
    // An op, and an element type.
    for (line, column) in [(1, 8), (0, 15)] {
        let offers = each(editor.ask_at("completion", "a.tuck", line, column), "");
        assert!(!offers.is_empty());
        assert!(
            offers
                .iter()
                .all(|offer| offer["kind"].as_u64() <= Some(18)
                    && !offer["documentation"].is_object())
        );
    }
    let twice = editor.set("a.tuck", &BLOCK.replace("s = ", "h = "));
    assert!(
        !twice.is_empty()
            && twice.iter().all(|problem| problem.get("relatedInformation").is_none())
    );
}

#[test]
fn a_charset_other_than_utf8_is_refused() {
    let mut editor = Editor::new();
    for (id, charset, code) in [(71, "utf-8", -32601), (72, "utf8", -32601), (73, "latin1", -32700)]
    {
        let body = json!({ "jsonrpc": "2.0", "id": id, "method": "$/unknown" }).to_string();
        let kind = format!("Content-Type: application/vscode-jsonrpc; charset={charset}");
        editor.write(format!("Content-Length: {}\r\n{kind}\r\n\r\n{body}", body.len()).as_bytes());
        assert_eq!(editor.response(id)["error"]["code"], code);
    }
}
