//! The handshake: what the client can do, and what the server can.

use std::time::Duration;

use crossbeam_channel::Sender;
use gen_lsp_types::Uri;
use serde_json::{Value, json};

use crate::commands;
use crate::server::{Event, Server};
use crate::settings::Choices;

/// What the client can do, of the things that the server would do otherwise without.
#[derive(Default)]
pub(crate) struct Abilities {
    pub(crate) configuration: bool,
    pub(crate) refreshes_hints: bool,
    pub(crate) refreshes_lenses: bool,
    pub(crate) markdown_hovers: bool,
    pub(crate) markdown_completions: bool,
    pub(crate) nested_symbols: bool,
    /// Whether a code action may be more than a command.
    pub(crate) literal_actions: bool,
    pub(crate) related_places: bool,
    /// Whether it copes with kinds that the first version of the protocol lacked: in outlines, in
    /// searches, and in completions.
    pub(crate) outline_kinds: bool,
    pub(crate) search_kinds: bool,
    pub(crate) completion_kinds: bool,
}

impl Server {
    /// Only a few fields are read, so that a client with odd ideas about the others is still
    /// served.
    pub(crate) fn initialize(&mut self, params: &Value) -> Value {
        let client = &params["capabilities"];
        let can = |pointer: &str| client.pointer(pointer) == Some(&Value::Bool(true));
        let has = |pointer: &str| client.pointer(pointer).is_some_and(|value| !value.is_null());
        let offers = |pointer: &str, choice: &str| {
            client
                .pointer(pointer)
                .and_then(Value::as_array)
                .is_some_and(|all| all.contains(&json!(choice)))
        };
        self.abilities = Abilities {
            configuration: can("/workspace/configuration"),
            refreshes_hints: can("/workspace/inlayHint/refreshSupport"),
            refreshes_lenses: can("/workspace/codeLens/refreshSupport"),
            markdown_hovers: offers("/textDocument/hover/contentFormat", "markdown"),
            markdown_completions: offers(
                "/textDocument/completion/completionItem/documentationFormat",
                "markdown",
            ),
            nested_symbols: can("/textDocument/documentSymbol/hierarchicalDocumentSymbolSupport"),
            literal_actions: has("/textDocument/codeAction/codeActionLiteralSupport"),
            related_places: can("/textDocument/publishDiagnostics/relatedInformation"),
            outline_kinds: has("/textDocument/documentSymbol/symbolKind/valueSet"),
            search_kinds: has("/workspace/symbol/symbolKind/valueSet"),
            completion_kinds: has("/textDocument/completion/completionItemKind/valueSet"),
        };
        let has_utf8 = offers("/general/positionEncodings", "utf-8");
        if has_utf8 {
            self.files.encoding = None;
        }
        let folders = params["workspaceFolders"]
            .as_array()
            .into_iter()
            .flatten()
            .map(|folder| &folder["uri"]);
        let roots =
            folders.chain([&params["rootUri"]]).filter_map(|uri| Uri::parse(uri.as_str()?).ok());
        self.files.workspace.roots = roots.filter_map(|uri| uri.to_file_path().ok()).collect();
        self.files.workspace.roots.dedup();
        if self.files.workspace.roots.is_empty() {
            self.files.workspace.roots.extend(params["rootPath"].as_str().map(Into::into));
        }
        self.files.rescan();
        self.choose(Choices {
            initial: params["initializationOptions"].clone(),
            ..Choices::default()
        });
        if let Some(id) = params["processId"].as_i64().and_then(|id| i32::try_from(id).ok()) {
            follow(id, self.events.clone());
        }
        let options_if =
            |is_understood: bool, options: Value| if is_understood { options } else { json!(true) };
        json!({
            "serverInfo": { "name": "tuck", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": {
                "positionEncoding": if has_utf8 { "utf-8" } else { "utf-16" },
                "textDocumentSync": { "openClose": true, "change": 2 },
                "hoverProvider": true,
                "inlayHintProvider": true,
                "codeLensProvider": { "resolveProvider": false },
                "completionProvider": { "triggerCharacters": ["(", "=", "/"] },
                "definitionProvider": true,
                "referencesProvider": true,
                "documentHighlightProvider": true,
                "renameProvider": options_if(can("/textDocument/rename/prepareSupport"), json!({ "prepareProvider": true })),
                "documentSymbolProvider": true,
                "workspaceSymbolProvider": true,
                "documentFormattingProvider": true,
                "codeActionProvider": options_if(self.abilities.literal_actions, json!({ "codeActionKinds": ["quickfix", "source"] })),
                "executeCommandProvider": { "commands": [commands::SHOW_LOWERED, commands::CHOOSE_MODEL] },
                "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
            },
        })
    }
}

/// Reports the end of the client's process, which doesn't close the input if a child of its holds
/// that open.
fn follow(process: i32, events: Sender<Event>) {
    // A client outside the server's container has an id that means nothing here.
    if process > 0 && is_alive(process) {
        std::thread::spawn(move || {
            while is_alive(process) {
                std::thread::sleep(Duration::from_secs(1));
            }
            _ = events.send(Event::ClientGone);
        });
    }
}

#[cfg(unix)]
fn is_alive(process: i32) -> bool {
    // SAFETY: the call takes no pointer, and signal 0 only asks whether the process exists.
    unsafe { libc::kill(process, 0) == 0 }
}

#[cfg(not(unix))]
fn is_alive(_process: i32) -> bool {
    false
}
