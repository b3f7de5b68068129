//! Changes to files and settings.

use std::sync::Arc;
use std::time::Instant;

use gen_lsp_types::{
    DidChangeTextDocumentParams, DidChangeWatchedFilesParams, DidChangeWorkspaceFoldersParams,
    DidCloseTextDocumentParams, DidOpenTextDocumentParams,
    TextDocumentContentChangeEvent as ContentChange, Uri, WorkspaceFolder,
};
use lsp_server::{ErrorCode, RequestId};
use serde_json::{Value, json};
use tuck_driver::is_model;
use tuck_ide::LastPlan;
use tuck_ir::Name;

use crate::files::{AnalysisStage, FileChange, OpenFile};
use crate::reply::{Reply, parameters, refusal};
use crate::server::Server;
use crate::settings::SettingLayers;
use crate::text::IndexedText;

impl Server {
    /// Acts on a notification. The protocol has unknown ones ignored.
    pub(crate) fn notice(&mut self, method: &str, mut params: Value) -> Reply<()> {
        match method {
            "initialized" => self.fetch_settings(),
            "textDocument/didOpen" => self.open(parameters(params)?),
            "textDocument/didChange" => self.edit(parameters(params)?),
            "textDocument/didClose" => {
                let DidCloseTextDocumentParams { text_document } = parameters(params)?;
                self.close(&text_document.uri);
            }
            "workspace/didChangeWatchedFiles" => {
                let changes = parameters::<DidChangeWatchedFilesParams>(params)?.changes;
                let paths = changes.iter().filter_map(|change| self.files.disk_path(&change.uri));
                self.reload(paths.filter(|path| self.host.refresh(path)).collect());
            }
            "workspace/didChangeWorkspaceFolders" => self.move_roots(&parameters(params)?),
            "workspace/didChangeConfiguration" => {
                // Some clients send the new settings, and others only say that there are some.
                match params.get_mut("settings").map(Value::take) {
                    Some(settings @ Value::Object(_)) => self.reconfigure(settings),
                    _ => self.fetch_settings(),
                }
            }
            "$/cancelRequest" => self.cancel(parameters(params["id"].clone())?),
            _ => {}
        }
        Ok(())
    }

    fn cancel(&mut self, id: RequestId) {
        if self.worker.cancel(&id) {
            let error = refusal(ErrorCode::RequestCanceled, "the request was cancelled");
            self.client.reply(id, Err(error));
        }
    }

    fn open(&mut self, params: DidOpenTextDocumentParams) {
        let item = params.text_document;
        let language = json!(item.language_id);
        let language = language.as_str().unwrap_or_default();
        let Some(path) = self.files.path_to_open(&item.uri, language) else { return };
        self.answer_without_plans(|job| job.path == path);

        let text = Arc::new(IndexedText::new(item.text, self.files.encoding));
        let document = OpenFile {
            uri: item.uri,
            version: item.version,
            text: text.clone(),
            problems: Vec::new(),
            stage: AnalysisStage::Changed,
            is_slow: false,
            last_plan: LastPlan::default(),
        };
        self.files.open.insert(path.clone(), document);
        self.files.workspace.add(&path);
        self.typed(path, text);
    }

    fn edit(&mut self, params: DidChangeTextDocumentParams) {
        let Some(path) = self.files.path(&params.text_document.text_document_identifier.uri) else {
            return;
        };
        // The offsets of waiting requests are in the old text, so they are answered from that.
        self.answer_without_plans(|job| job.path == path);

        let Some(document) = self.files.open.get_mut(&path) else { return };
        for change in params.content_changes {
            document.text = Arc::new(match change {
                ContentChange::TextDocumentContentChangePartial(part) => {
                    document.text.edited(part.range, &part.text)
                }
                ContentChange::TextDocumentContentChangeWholeDocument(whole) => {
                    IndexedText::new(whole.text, self.files.encoding)
                }
            });
        }
        document.version = params.text_document.version;
        let text = document.text.clone();
        self.typed(path, text);
    }

    fn typed(&mut self, path: Name, text: Arc<IndexedText>) {
        self.active = Some(path.clone());
        self.change(&path, FileChange::Typed(path.clone(), text));
    }

    fn close(&mut self, uri: &Uri) {
        let Some(path) = self.files.path(uri) else { return };
        self.answer_without_plans(|job| job.path == path);
        if let Some(document) = self.files.open.get_mut(&path) {
            document.problems.clear();
            self.publish(&path);
            self.files.open.remove(&path);
            // Unsaved edits are gone, so the disk has the truth again.
            self.host.refresh(&path);
            self.reload(vec![path]);
        }
    }

    /// Reads files from disk again, but for those of which the editor has the truth.
    pub(crate) fn reload(&mut self, paths: Vec<Name>) {
        for path in paths {
            if !self.files.open.contains_key(&path) {
                self.answer_without_plans(|job| job.path == path);
                self.change(&path, FileChange::Saved(path.clone()));
            }
        }
    }

    /// Tells both databases of a change to a file.
    fn change(&mut self, path: &Name, change: FileChange) {
        self.worker.change(change.clone());
        change.apply(&mut self.files.db);
        // Any file may use a YAML file. Only pipelines use a program, to measure it.
        self.outdate(|other| other == path || !is_model(path) || !is_model(other));
        if !is_model(path) {
            self.forget_plans();
        }
    }

    /// A change to a pipeline or an op may bear on any line of a program, so no hint is kept.
    fn forget_plans(&mut self) {
        for document in self.files.open.values_mut() {
            document.last_plan = LastPlan::default();
        }
    }

    /// Has some of the open files checked again.
    fn outdate(&mut self, is_affected: impl Fn(&Name) -> bool) {
        self.last_change = Instant::now();
        for (_, document) in self.files.open.iter_mut().filter(|(path, _)| is_affected(path)) {
            document.stage = AnalysisStage::Changed;
        }
    }

    fn move_roots(&mut self, params: &DidChangeWorkspaceFoldersParams) {
        let event = &params.event;
        let path = |folder: &WorkspaceFolder| folder.uri.to_file_path().ok();
        let roots = &mut self.files.workspace.roots;
        roots.retain(|root| !event.removed.iter().filter_map(path).any(|removed| removed == *root));
        roots.extend(event.added.iter().filter_map(path));
        self.files.rescan();
        // Paths in the settings are relative to the first root.
        self.adopt_settings(self.layers.clone());
    }

    fn fetch_settings(&mut self) {
        if !self.abilities.configuration {
            return;
        }
        let params = json!({ "items": [{ "section": "tuck" }] });
        self.ask_client("workspace/configuration", params, |server, sections| {
            if sections[0].is_object() {
                server.reconfigure(sections[0].clone());
            }
        });
    }

    fn reconfigure(&mut self, configured: Value) {
        self.adopt_settings(self.layers.reconfigured(configured));
    }

    /// Takes up new settings, or says why the old ones stay.
    pub(crate) fn adopt_settings(&mut self, layers: SettingLayers) {
        let settings = match layers.settings(&self.files.workspace) {
            Ok(settings) => settings,
            Err(why) => return self.client.complain(&why),
        };
        // Each is said once, and not again whenever some other setting changes.
        for warning in layers.warnings().difference(&self.layers.warnings()) {
            self.client.complain(warning);
        }
        self.layers = layers;

        if settings != *self.files.settings {
            self.files.settings = Arc::new(settings);
            self.worker.interrupt();
            // Another pipeline may be quicker.
            for document in self.files.open.values_mut() {
                document.is_slow = false;
            }
            self.forget_plans();
            self.outdate(|_| true);
        }
    }
}
