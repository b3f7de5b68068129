//! The requests, and the answers that need no plan.

use gen_lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, DocumentHighlight, InlayHintParams,
    ReferenceParams, RenameParams, TextDocumentIdentifier, TextDocumentPositionParams, TextEdit,
    Uri, WorkspaceSymbolParams,
};
use lsp_server::{ErrorCode, Request, RequestId};
use serde::Deserialize;
use serde_json::{Value, json};
use tuck_driver::is_model;
use tuck_ide::Unplanned;
use tuck_ir::Span;

use crate::commands;
use crate::convert::{self, LocationConverter};
use crate::files::FileSnapshot;
use crate::question::SlowQuestion;
use crate::reply::{Reply, failure, parameters, refusal};
use crate::server::Server;

/// The file that a request is about, for those whose other parameters change nothing.
fn document_uri(params: Value) -> Reply<Uri> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct DocumentParams {
        text_document: TextDocumentIdentifier,
    }
    Ok(parameters::<DocumentParams>(params)?.text_document.uri)
}

impl Server {
    /// The result of a request, or none if the worker has it.
    pub(crate) fn answer(&mut self, request: Request) -> Reply<Option<Value>> {
        let Request { id, method, params } = request;
        match method.as_str() {
            "textDocument/hover" => self.hover(id, &parameters(params)?),
            "textDocument/inlayHint" => {
                let InlayHintParams { text_document, range, .. } = parameters(params)?;
                let snapshot = self.files.snapshot_at(&text_document.uri)?;
                self.defer(id, &snapshot, SlowQuestion::Hints(snapshot.text.span(range)))
            }
            "textDocument/codeLens" => {
                let snapshot = self.files.snapshot_at(&document_uri(params)?)?;
                self.defer(id, &snapshot, SlowQuestion::Lenses)
            }
            "workspace/executeCommand" => self.execute(id, parameters(params)?),
            _ => self.answer_at_once(&method, params).map(Some),
        }
    }

    fn answer_at_once(&mut self, method: &str, params: Value) -> Reply {
        match method {
            "textDocument/completion" => self.completions(&parameters(params)?),
            "textDocument/definition" => self.definition(&parameters(params)?),
            "textDocument/references" => self.references(&parameters(params)?),
            "textDocument/documentHighlight" => self.highlights(&parameters(params)?),
            "textDocument/prepareRename" => self.prepare_rename(&parameters(params)?),
            "textDocument/rename" => self.rename(&parameters(params)?),
            "textDocument/documentSymbol" => self.outline(&document_uri(params)?),
            // The options are left unread, since there is one format.
            "textDocument/formatting" => self.format(&document_uri(params)?),
            "textDocument/codeAction" => self.actions(&parameters(params)?),
            "workspace/symbol" => {
                let WorkspaceSymbolParams { query, .. } = parameters(params)?;
                Ok(self.search_symbols(&query))
            }
            _ => Err(refusal(ErrorCode::MethodNotFound, format!("tuck doesn't answer `{method}`"))),
        }
    }

    /// The file that a request points into, which becomes the active one, and the offset there.
    fn cursor(&mut self, params: &TextDocumentPositionParams) -> Reply<(FileSnapshot, usize)> {
        let snapshot = self.files.snapshot_at(&params.text_document.uri)?;
        self.active = Some(snapshot.path.clone());
        let offset = snapshot.text.offset(params.position)?;
        Ok((snapshot, offset))
    }

    fn hover(
        &mut self,
        id: RequestId,
        params: &TextDocumentPositionParams,
    ) -> Reply<Option<Value>> {
        let (snapshot, offset) = self.cursor(params)?;
        // Where there is no quick hover, a new plan has nothing to add to.
        if snapshot.language.hover(snapshot.context(&self.files.db), offset).is_none() {
            return Ok(Some(self.unplanned_hover(&snapshot, offset, Unplanned::Broken)));
        }
        self.defer(id, &snapshot, SlowQuestion::Hover(offset))
    }

    fn completions(&mut self, params: &TextDocumentPositionParams) -> Reply {
        let (snapshot, offset) = self.cursor(params)?;
        let completions = snapshot.language.completions(snapshot.context(&self.files.db), offset);
        let mut items = Vec::new();
        for (rank, completion) in completions.into_iter().enumerate() {
            items.push(convert::completion(&self.abilities, &snapshot.text, rank, completion));
        }
        Ok(json!(items))
    }

    fn definition(&mut self, params: &TextDocumentPositionParams) -> Reply {
        let (snapshot, offset) = self.cursor(params)?;
        let found = snapshot.language.definition(snapshot.context(&self.files.db), offset);
        Ok(json!(
            found.and_then(|location| LocationConverter::new(&self.files).location(&location))
        ))
    }

    fn references(&mut self, params: &ReferenceParams) -> Reply {
        // Files that no database has read are not watched, so new ones go unnoticed until now.
        self.files.rescan();
        let (snapshot, offset) = self.cursor(&params.text_document_position_params)?;
        let context = snapshot.context(&self.files.db);

        let mut mentions = snapshot.language.references(context, offset);
        if !params.context.include_declaration
            && let Some(definition) = snapshot.language.definition(context, offset)
        {
            mentions.retain(|mention| *mention != definition);
        }
        let mut converter = LocationConverter::new(&self.files);
        let locations = mentions.iter().filter_map(|mention| converter.location(mention));
        Ok(locations.map(|location| json!(location)).collect())
    }

    fn highlights(&mut self, params: &TextDocumentPositionParams) -> Reply {
        let (snapshot, offset) = self.cursor(params)?;
        // Editors ask on every move of the cursor, so no other file is searched.
        let mut context = snapshot.context(&self.files.db);
        context.workspace = std::slice::from_ref(&snapshot.path);

        let mut highlights = Vec::new();
        for mention in snapshot.language.references(context, offset) {
            if mention.file == snapshot.path {
                let range = snapshot.text.range(&mention.span);
                highlights.push(DocumentHighlight { range, kind: None });
            }
        }
        Ok(json!(highlights))
    }

    fn prepare_rename(&mut self, params: &TextDocumentPositionParams) -> Reply {
        let (snapshot, offset) = self.cursor(params)?;
        let context = snapshot.context(&self.files.db);
        let span = snapshot.language.renamable(context, offset).map_err(failure)?;
        Ok(json!(snapshot.text.range(&span)))
    }

    fn rename(&mut self, params: &RenameParams) -> Reply {
        self.files.rescan();
        let (snapshot, offset) = self.cursor(&params.text_document_position_params)?;
        let context = snapshot.context(&self.files.db);
        let edits = snapshot.language.rename(context, offset, &params.new_name).map_err(failure)?;
        let edit = LocationConverter::new(&self.files).edits(&edits).map_err(failure)?;
        Ok(json!(edit))
    }

    /// The edit that formats a file, and keeps its line endings and byte order mark.
    fn format(&self, uri: &Uri) -> Reply {
        let snapshot = self.files.snapshot_at(uri)?;
        let Some(formatted) = snapshot.language.formatted(snapshot.context(&self.files.db)) else {
            return Ok(Value::Null);
        };

        let whole = snapshot.text.as_str();
        let old_text = whole.trim_start_matches('\u{feff}');
        let mut new_text = formatted.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if old_text.contains("\r\n") {
            new_text = new_text.replace('\n', "\r\n");
        }
        if new_text == old_text {
            return Ok(json!([]));
        }
        let range = snapshot.text.range(&(whole.len() - old_text.len()..whole.len()));
        Ok(json!([TextEdit { range, new_text }]))
    }

    fn actions(&self, params: &CodeActionParams) -> Reply {
        let uri = &params.text_document.uri;
        let snapshot = self.files.snapshot_at(uri)?;
        let mut actions = self.quick_fixes(&snapshot, &snapshot.text.span(params.range));

        // The editor sends every YAML file, and one that isn't tuck's has no outline.
        let is_ours = is_model(&snapshot.path)
            || !snapshot.language.symbols(snapshot.context(&self.files.db)).is_empty();
        if is_ours {
            actions.extend(commands::actions(&snapshot.path, uri, params.range.start));
        }
        if let Some(only) = &params.context.only {
            actions.retain(|action| action.kind.as_ref().is_some_and(|kind| only.contains(kind)));
        }

        if self.abilities.literal_actions {
            return Ok(json!(actions));
        }
        let commands = actions.into_iter().filter_map(|action| action.command);
        Ok(commands.map(|command| json!(command)).collect())
    }

    /// The fixes of the problems that touch some bytes.
    fn quick_fixes(&self, snapshot: &FileSnapshot, span: &Span) -> Vec<CodeAction> {
        let Some(document) = self.files.open.get(&snapshot.path) else { return Vec::new() };
        let mut converter = LocationConverter::new(&self.files);
        let mut actions = Vec::new();
        for problem in &document.problems {
            if problem.span.end < span.start || span.end < problem.span.start {
                continue;
            }
            for (rank, fix) in problem.fixes.iter().enumerate() {
                let Ok(edit) = converter.edits(&fix.edits) else { continue };
                let diagnostic = converter.diagnostic(&self.abilities, &snapshot.text, problem);
                actions.push(CodeAction {
                    title: fix.title.clone(),
                    kind: Some(CodeActionKind::QuickFix),
                    diagnostics: Some(vec![diagnostic]),
                    is_preferred: Some(rank == 0),
                    edit: Some(edit),
                    ..CodeAction::default()
                });
            }
        }
        actions
    }
}
