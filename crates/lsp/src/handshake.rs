//! `initialize`: the client says what it can do, and the server answers in kind.

use std::path::PathBuf;
use std::time::Duration;

use crossbeam_channel::Sender;
use gen_lsp_types::Uri;
use serde_json::{Value, json};

use crate::abilities::Abilities;
use crate::commands;
use crate::event::Event;
use crate::server::Server;
use crate::settings::SettingLayers;

impl Server {
    pub(crate) fn initialize(&mut self, params: &Value) -> Value {
        self.abilities = Abilities::read(&params["capabilities"]);
        if self.abilities.utf8_positions {
            self.files.encoding = None;
        }

        self.files.workspace.roots = roots(params);
        self.files.rescan();
        let initial = params["initializationOptions"].clone();
        self.adopt_settings(SettingLayers { initial, ..SettingLayers::default() });

        if let Some(id) = params["processId"].as_i64().and_then(|id| i32::try_from(id).ok()) {
            follow(id, self.events.clone());
        }
        json!({
            "serverInfo": { "name": "tuck", "version": env!("CARGO_PKG_VERSION") },
            "capabilities": server_capabilities(&self.abilities),
        })
    }
}

/// The workspace's folders. The protocol has had three ways to give them, and clients use all.
fn roots(params: &Value) -> Vec<PathBuf> {
    let folders = params["workspaceFolders"].as_array().into_iter().flatten();
    let uris = folders.map(|folder| &folder["uri"]).chain([&params["rootUri"]]);
    let path = |uri: &Value| Uri::parse(uri.as_str()?).ok()?.to_file_path().ok();

    let mut roots: Vec<PathBuf> = uris.filter_map(path).collect();
    roots.dedup();
    if roots.is_empty() {
        roots.extend(params["rootPath"].as_str().map(PathBuf::from));
    }
    roots
}

fn server_capabilities(client: &Abilities) -> Value {
    // The protocol allows options in place of `true` only where the client understands them.
    let options_if =
        |is_understood: bool, options| if is_understood { options } else { json!(true) };
    let rename = options_if(client.prepares_renames, json!({ "prepareProvider": true }));
    let actions =
        options_if(client.literal_actions, json!({ "codeActionKinds": ["quickfix", "source"] }));
    json!({
        "positionEncoding": if client.utf8_positions { "utf-8" } else { "utf-16" },
        // 2 asks for each edit, and not the whole text.
        "textDocumentSync": { "openClose": true, "change": 2 },
        "hoverProvider": true,
        "inlayHintProvider": true,
        "codeLensProvider": { "resolveProvider": false },
        "completionProvider": { "triggerCharacters": ["(", "=", "/"] },
        "definitionProvider": true,
        "referencesProvider": true,
        "documentHighlightProvider": true,
        "renameProvider": rename,
        "documentSymbolProvider": true,
        "workspaceSymbolProvider": true,
        "documentFormattingProvider": true,
        "codeActionProvider": actions,
        "executeCommandProvider": { "commands": [commands::SHOW_LOWERED, commands::CHOOSE_MODEL] },
        "workspace": { "workspaceFolders": { "supported": true, "changeNotifications": true } },
    })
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
