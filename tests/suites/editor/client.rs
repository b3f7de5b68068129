//! A small editor, which talks to `tuck lsp` over its standard input and output.
//!
//! A thread reads all that the server sends. A test waits for the message that it wants, and the
//! others are kept for later, so no test depends on the order in which they come.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};
use tempfile::TempDir;

/// Only turns a hang into a failure. No test depends on how soon an answer comes.
const HANG: Duration = Duration::from_secs(120);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-');

pub(crate) struct Editor {
    server: Child,
    messages: Receiver<Value>,
    /// What has come, but has not been waited for yet.
    unread: VecDeque<Value>,
    folder: TempDir,
    /// How many requests were sent, which is also the id of the last.
    requests: i64,
    /// The version of each open file.
    versions: HashMap<String, i64>,
}

impl Editor {
    /// A server that has been told nothing.
    pub(crate) fn spawn() -> Self {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tuck"));
        let mut server =
            command.arg("lsp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let output = server.stdout.take().unwrap();
        let (sender, messages) = channel();
        std::thread::spawn(move || forward_messages(output, &sender));
        // Every URI then needs escapes.
        let folder = TempDir::with_prefix("a prôject #").unwrap();
        Self {
            server,
            messages,
            unread: VecDeque::new(),
            folder,
            requests: 0,
            versions: HashMap::new(),
        }
    }

    pub(crate) fn new() -> Self {
        Self::with(json!({}), Value::Null)
    }

    /// A client that has these capabilities, and can show all that tuck says about a file.
    pub(crate) fn with(mut capabilities: Value, options: Value) -> Self {
        let kinds = json!({ "valueSet": Vec::from_iter(1..=25) });
        let action_kinds = json!({ "valueSet": ["quickfix", "source"] });
        capabilities["textDocument"] = json!({
            "hover": { "contentFormat": ["markdown"] },
            "completion": {
                "completionItem": { "documentationFormat": ["markdown"] },
                "completionItemKind": kinds,
            },
            "documentSymbol": { "hierarchicalDocumentSymbolSupport": true, "symbolKind": kinds },
            "codeAction": { "codeActionLiteralSupport": { "codeActionKind": action_kinds } },
            "publishDiagnostics": { "relatedInformation": true },
            "rename": { "prepareSupport": true },
        });
        let mut editor = Self::spawn();
        let params = json!({
            "rootUri": editor.uri(""),
            "capabilities": capabilities,
            "initializationOptions": options,
        });
        editor.ask("initialize", params);
        editor.notify("initialized", json!({}));
        editor
    }

    pub(crate) fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join(file)
    }

    /// A name with a colon is a URI already.
    pub(crate) fn uri(&self, file: &str) -> String {
        if file.contains(':') {
            return file.into();
        }
        format!("file://{}", utf8_percent_encode(self.path(file).to_str().unwrap(), ESCAPED))
    }

    /// Writes a file to disk, without telling the server.
    pub(crate) fn save(&self, file: &str, text: &str) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text).unwrap();
    }

    /// Sends bytes just as they are.
    pub(crate) fn write(&mut self, bytes: &[u8]) {
        self.server.stdin.as_mut().unwrap().write_all(bytes).unwrap();
    }

    /// Sends any bytes as the body of a message.
    pub(crate) fn frame(&mut self, body: &[u8]) {
        self.write(&[format!("Content-Length: {}\r\n\r\n", body.len()).as_bytes(), body].concat());
    }

    pub(crate) fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.frame(message.to_string().as_bytes());
    }

    pub(crate) fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    /// The first message that is wanted.
    pub(crate) fn wait(&mut self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.unread.iter().position(&is_wanted) {
                return self.unread.remove(at).unwrap();
            }
            match self.messages.recv_timeout(HANG) {
                Ok(message) => self.unread.push_back(message),
                Err(why) => panic!("{why}, after {:#?}", self.unread),
            }
        }
    }

    /// The next request or notification of a kind.
    pub(crate) fn hear(&mut self, method: &str) -> Value {
        self.wait(|message| message["method"] == method)
    }

    /// Sends a request, and gives its id.
    pub(crate) fn start(&mut self, method: &str, params: Value) -> i64 {
        self.requests += 1;
        self.send(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    pub(crate) fn response(&mut self, id: impl Into<Value>) -> Value {
        let id = id.into();
        self.wait(|message| message.get("id") == Some(&id) && message.get("method").is_none())
    }

    /// The result of a request, which must succeed.
    pub(crate) fn ask(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params);
        let response = self.response(id);
        response.get("result").unwrap_or_else(|| panic!("`{method}` failed: {response}")).clone()
    }

    /// The error that a request is answered with.
    pub(crate) fn refused(&mut self, method: &str, params: Value) -> Value {
        let id = self.start(method, params);
        let response = self.response(id);
        response.get("error").unwrap_or_else(|| panic!("`{method}` succeeded: {response}")).clone()
    }

    /// Parameters that suit any request about a place in a file.
    pub(crate) fn at(&self, file: &str, line: u32, character: u32) -> Value {
        json!({
            "textDocument": { "uri": self.uri(file) },
            "position": { "line": line, "character": character },
            "range": range(line, character, character),
            "context": { "includeDeclaration": true, "diagnostics": [] },
            "options": { "tabSize": 2, "insertSpaces": true },
        })
    }

    pub(crate) fn ask_at(&mut self, method: &str, file: &str, line: u32, character: u32) -> Value {
        self.ask(&format!("textDocument/{method}"), self.at(file, line, character))
    }

    /// The text of a hover, which is empty if there is none.
    pub(crate) fn hover(&mut self, file: &str, line: u32, character: u32) -> String {
        let hover = self.ask_at("hover", file, line, character);
        hover["contents"]["value"].as_str().unwrap_or_default().into()
    }

    /// The command of each of a file's code lenses.
    pub(crate) fn lenses(&mut self, file: &str) -> Vec<Value> {
        each(self.ask_at("codeLens", file, 0, 0), "/command")
    }

    /// Opens a file or replaces its text, and gives the first diagnostics of that version.
    pub(crate) fn set(&mut self, file: &str, text: &str) -> Vec<Value> {
        if self.versions.contains_key(file) {
            return self.change(file, json!([{ "text": text }]));
        }
        self.versions.insert(file.into(), 1);
        let language = if file.ends_with(".yaml") { "yaml" } else { "tuck" };
        let item =
            json!({ "uri": self.uri(file), "version": 1, "languageId": language, "text": text });
        self.notify("textDocument/didOpen", json!({ "textDocument": item }));
        self.diagnostics(file, |_| true)
    }

    /// Edits an open file, and gives the first diagnostics of the new version.
    pub(crate) fn change(&mut self, file: &str, changes: Value) -> Vec<Value> {
        *self.versions.get_mut(file).unwrap() += 1;
        let document = json!({ "uri": self.uri(file), "version": self.versions[file] });
        self.notify(
            "textDocument/didChange",
            json!({ "textDocument": document, "contentChanges": changes }),
        );
        self.diagnostics(file, |_| true)
    }

    /// Closes a file, and waits for its diagnostics to be cleared.
    pub(crate) fn close(&mut self, file: &str) {
        self.notify("textDocument/didClose", json!({ "textDocument": { "uri": self.uri(file) } }));
        self.diagnostics(file, <[_]>::is_empty);
        self.versions.remove(file);
    }

    /// Reads the diagnostics of a file's present version in order, up to the first that are wanted.
    pub(crate) fn diagnostics(
        &mut self,
        file: &str,
        is_wanted: impl Fn(&[Value]) -> bool,
    ) -> Vec<Value> {
        let uri = self.uri(file);
        let version = self.versions[file];
        loop {
            let message = self.wait(|message| {
                message["params"]["uri"] == uri && message["params"]["version"] == version
            });
            let diagnostics = each(&message["params"]["diagnostics"], "");
            if is_wanted(&diagnostics) {
                return diagnostics;
            }
        }
    }

    /// Closes the server's input.
    pub(crate) fn hang_up(&mut self) {
        self.server.stdin.take();
    }

    /// Waits for the server to end, with its input left as it is.
    pub(crate) fn status(&mut self) -> ExitStatus {
        loop {
            match self.messages.recv_timeout(HANG) {
                Ok(_) => {}
                Err(RecvTimeoutError::Disconnected) => return self.server.wait().unwrap(),
                Err(RecvTimeoutError::Timeout) => panic!("the server is still running"),
            }
        }
    }
}

/// Passes on each message of the server, until it closes its output.
fn forward_messages(output: ChildStdout, sender: &Sender<Value>) {
    let mut output = BufReader::new(output);
    let mut header = String::new();
    while output.read_line(&mut header).unwrap() > 0 {
        let length: usize = header["Content-Length:".len()..].trim().parse().unwrap();
        // The blank line after the header is read with the body, where it is only white space.
        let mut body = vec![0; "\r\n".len() + length];
        output.read_exact(&mut body).unwrap();
        _ = sender.send(serde_json::from_slice(&body).unwrap());
        header.clear();
    }
}

impl Drop for Editor {
    fn drop(&mut self) {
        self.hang_up();
        if std::thread::panicking() {
            _ = self.server.kill();
        }
        _ = self.server.wait();
    }
}

/// Some columns of one line.
pub(crate) fn range(line: u32, start: u32, end: u32) -> Value {
    json!({
        "start": { "line": line, "character": start },
        "end": { "line": line, "character": end },
    })
}

/// The part of each item of a list that a JSON pointer leads to.
pub(crate) fn each(list: impl serde::Serialize, pointer: &str) -> Vec<Value> {
    let part = |item: &Value| item.pointer(pointer).cloned().unwrap_or_default();
    json!(list).as_array().unwrap().iter().map(part).collect()
}

/// Where a `file` URI points.
pub(crate) fn path_of(uri: &Value) -> PathBuf {
    let escaped = uri.as_str().unwrap().strip_prefix("file://").unwrap();
    percent_encoding::percent_decode_str(escaped).decode_utf8().unwrap().into_owned().into()
}

/// Asserts that a value, written out, holds some text.
#[track_caller]
pub(crate) fn assert_says(value: impl serde::Serialize, text: &str) {
    let written = json!(value).to_string();
    assert!(written.contains(text), "`{text}` is not in {written}");
}
