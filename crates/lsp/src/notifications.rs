//! Changes to files and settings.

use std::sync::Arc;
use std::time::Instant;

use gen_lsp_types::{
    DidChangeTextDocumentParams, DidChangeWatchedFilesParams, DidChangeWorkspaceFoldersParams,
    DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    TextDocumentContentChangeEvent as ContentChange, Uri, WorkspaceFolder,
};
use lsp_server::ErrorCode;
use serde_json::{Value, json};
use tuck_ir::Name;

use crate::files::{Change, Document, Progress};
use crate::server::{Server, parameters};
use crate::settings::Choices;
use crate::text::Text;
use crate::workspace::is_model;
use crate::{Reply, refusal};

impl Server {
    /// Acts on a notification. The protocol has unknown ones ignored.
    pub(crate) fn notice(&mut self, method: &str, mut params: Value) -> Reply<()> {
        match method {
            "initialized" => self.fetch_settings(),
            "textDocument/didOpen" => self.open(parameters(params)?),
            "textDocument/didChange" => self.edit(parameters(params)?),
            "textDocument/didClose" => {
                self.close(&parameters::<DidCloseTextDocumentParams>(params)?.text_document.uri)
            }
            "workspace/didChangeWatchedFiles" => {
                let changes = parameters::<DidChangeWatchedFilesParams>(params)?.changes;
                let paths = changes.iter().filter_map(|change| self.files.disk_path(&change.uri));
                self.reload(paths.filter(|path| self.host.refresh(path)).collect());
            }
            "workspace/didChangeWorkspaceFolders" => self.move_roots(&parameters(params)?),
            "workspace/didChangeConfiguration" => match params.get_mut("settings").map(Value::take)
            {
                Some(settings @ Value::Object(_)) => {
                    self.choose(self.choices.reconfigured(settings))
                }
                _ => self.fetch_settings(),
            },
            "$/cancelRequest" => {
                let id = parameters(params.get("id").cloned().unwrap_or_default())?;
                if self.worker.cancel(&id) {
                    self.client.reply(
                        id,
                        Err(refusal(ErrorCode::RequestCanceled, "the request was cancelled")),
                    );
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn open(
        &mut self,
        DidOpenTextDocumentParams { text_document: item }: DidOpenTextDocumentParams,
    ) {
        let Some(path) = self
            .files
            .path_to_open(&item.uri, json!(item.language_id).as_str().unwrap_or_default())
        else {
            return;
        };
        self.abandon(|job| job.path == path);
        let text = Arc::new(Text::new(item.text, self.files.encoding));
        let document = Document {
            uri: item.uri,
            version: item.version,
            text: text.clone(),
            problems: Vec::new(),
            progress: Progress::Changed,
            is_slow: false,
        };
        self.files.open.insert(path.clone(), document);
        self.files.workspace.add(&path);
        self.typed(path, text);
    }

    fn edit(&mut self, params: DidChangeTextDocumentParams) {
        let Some(path) = self.files.path(&params.text_document.text_document_identifier.uri) else {
            return;
        };
        self.abandon(|job| job.path == path);
        let Some(document) = self.files.open.get_mut(&path) else { return };
        for change in params.content_changes {
            document.text = Arc::new(match change {
                ContentChange::TextDocumentContentChangePartial(part) => {
                    document.text.edited(part.range, &part.text)
                }
                ContentChange::TextDocumentContentChangeWholeDocument(whole) => {
                    Text::new(whole.text, self.files.encoding)
                }
            });
        }
        document.version = params.text_document.version;
        let text = document.text.clone();
        self.typed(path, text);
    }

    fn typed(&mut self, path: Name, text: Arc<Text>) {
        self.active = Some(path.clone());
        self.change(&path, Change::Typed(path.clone(), text));
    }

    fn close(&mut self, uri: &Uri) {
        let Some(path) = self.files.path(uri) else { return };
        self.abandon(|job| job.path == path);
        if let Some(document) = self.files.open.get_mut(&path) {
            document.problems.clear();
            self.publish(&path);
            self.files.open.remove(&path);
            self.host.refresh(&path);
            self.reload(vec![path]);
        }
    }

    /// Reads files from disk again, but for those of which the editor has the truth.
    pub(crate) fn reload(&mut self, paths: Vec<Name>) {
        for path in paths {
            if !self.files.open.contains_key(&path) {
                self.abandon(|job| job.path == path);
                self.change(&path, Change::Saved(path.clone()));
            }
        }
    }

    fn change(&mut self, path: &Name, change: Change) {
        self.worker.change(change.clone());
        change.apply(&mut self.files.db);
        // Any file may use a YAML file. Only pipelines use a program, to measure it.
        self.outdate(|other| other == path || !is_model(path) || !is_model(other));
    }

    fn outdate(&mut self, is_affected: impl Fn(&Name) -> bool) {
        self.last_change = Instant::now();
        for (_, document) in self.files.open.iter_mut().filter(|(path, _)| is_affected(path)) {
            document.progress = Progress::Changed;
        }
    }

    fn move_roots(
        &mut self,
        DidChangeWorkspaceFoldersParams { event }: &DidChangeWorkspaceFoldersParams,
    ) {
        let path = |folder: &WorkspaceFolder| folder.uri.to_file_path().ok();
        let roots = &mut self.files.workspace.roots;
        roots.retain(|root| !event.removed.iter().filter_map(path).any(|removed| removed == *root));
        roots.extend(event.added.iter().filter_map(path));
        self.files.rescan();
        self.choose(self.choices.clone());
    }

    fn fetch_settings(&mut self) {
        if self.abilities.configuration {
            self.ask_client(
                "workspace/configuration",
                json!({ "items": [{ "section": "tuck" }] }),
                |server, items| {
                    if items[0].is_object() {
                        server.choose(server.choices.reconfigured(items[0].clone()));
                    }
                },
            );
        }
    }

    /// Takes up new settings, or says why the old ones stay.
    pub(crate) fn choose(&mut self, choices: Choices) {
        match choices.settings(&self.files.workspace) {
            Err(why) => self.client.complain(&why),
            Ok(settings) => {
                choices
                    .doubts()
                    .difference(&self.choices.doubts())
                    .for_each(|doubt| self.client.complain(doubt));
                self.choices = choices;
                if settings != *self.files.settings {
                    self.files.settings = Arc::new(settings);
                    self.worker.interrupt();
                    self.files.open.values_mut().for_each(|document| document.is_slow = false);
                    self.outdate(|_| true);
                }
            }
        }
    }
}
