//! The requests, and the answers that need no plan.

use gen_lsp_types::{
    CodeAction, CodeActionKind, CodeActionParams, CodeLensParams, DocumentHighlight,
    DocumentSymbolParams, InlayHintParams, ReferenceParams, RenameParams,
    TextDocumentPositionParams, TextEdit, Uri, WorkspaceSymbolParams,
};
use lsp_server::{ErrorCode, Request};
use serde_json::{Value, json};

use crate::convert::{self, Places};
use crate::files::Subject;
use crate::server::{Server, parameters};
use crate::worker::Question;
use crate::workspace::is_model;
use crate::{Reply, commands, refusal};

/// A search of the workspace gives no more symbols than this. Editors ask again as the query grows.
const MAX_SYMBOLS: usize = 256;

impl Server {
    /// The result of a request, or none if the worker has it.
    pub(crate) fn answer(
        &mut self,
        Request { id, method, params }: Request,
    ) -> Reply<Option<Value>> {
        let result = match method.as_str() {
            "textDocument/hover" => {
                let (subject, offset) = self.cursor(&parameters(params)?)?;
                if subject.language.hover(subject.source(&self.files.db), offset).is_some() {
                    return self.defer(id, &subject, Question::Hover(offset));
                }
                Value::Null
            }
            "textDocument/inlayHint" => {
                let InlayHintParams { text_document, range, .. } = parameters(params)?;
                let subject = self.files.subject_at(&text_document.uri)?;
                return self.defer(id, &subject, Question::Hints(subject.text.span(range)));
            }
            "textDocument/codeLens" => {
                let subject = self
                    .files
                    .subject_at(&parameters::<CodeLensParams>(params)?.text_document.uri)?;
                return self.defer(id, &subject, Question::Lenses);
            }
            "workspace/executeCommand" => return self.execute(id, parameters(params)?),
            "textDocument/completion" => self.completions(&parameters(params)?)?,
            "textDocument/definition" => {
                let (subject, offset) = self.cursor(&parameters(params)?)?;
                let found = subject.language.definition(subject.source(&self.files.db), offset);
                json!(found.and_then(|location| Places::new(&self.files).location(&location)))
            }
            "textDocument/references" => self.references(&parameters(params)?)?,
            "textDocument/documentHighlight" => self.highlights(&parameters(params)?)?,
            "textDocument/prepareRename" => {
                let (subject, offset) = self.cursor(&parameters(params)?)?;
                let span = subject
                    .language
                    .renamable(subject.source(&self.files.db), offset)
                    .map_err(failure)?;
                json!(subject.text.range(&span))
            }
            "textDocument/rename" => self.rename(&parameters(params)?)?,
            "textDocument/documentSymbol" => {
                self.outline(&parameters::<DocumentSymbolParams>(params)?.text_document.uri)?
            }
            "workspace/symbol" => self.search(&parameters::<WorkspaceSymbolParams>(params)?.query),
            "textDocument/formatting" => {
                // The options are left unread, since there is one format.
                let subject = self
                    .files
                    .subject_at(&parameters::<DocumentSymbolParams>(params)?.text_document.uri)?;
                json!(self.format(&subject))
            }
            "textDocument/codeAction" => {
                let actions = self.actions(&parameters(params)?)?;
                match self.abilities.literal_actions {
                    true => json!(actions),
                    false => actions
                        .into_iter()
                        .filter_map(|action| action.command)
                        .map(|it| json!(it))
                        .collect(),
                }
            }
            _ => {
                return Err(refusal(
                    ErrorCode::MethodNotFound,
                    format!("tuck doesn't answer `{method}`"),
                ));
            }
        };
        Ok(Some(result))
    }

    fn cursor(&mut self, params: &TextDocumentPositionParams) -> Reply<(Subject, usize)> {
        let subject = self.files.subject_at(&params.text_document.uri)?;
        self.active = Some(subject.path.clone());
        subject.text.offset(params.position).map(|offset| (subject, offset))
    }

    fn completions(&mut self, params: &TextDocumentPositionParams) -> Reply {
        let (subject, offset) = self.cursor(params)?;
        let ranked = subject
            .language
            .completions(subject.source(&self.files.db), offset)
            .into_iter()
            .enumerate();
        Ok(ranked
            .map(|(rank, completion)| {
                json!(convert::completion(&self.abilities, &subject.text, rank, completion))
            })
            .collect())
    }

    fn references(&mut self, params: &ReferenceParams) -> Reply {
        self.files.rescan();
        let (subject, offset) = self.cursor(&params.text_document_position_params)?;
        let (source, mut places) = (subject.source(&self.files.db), Places::new(&self.files));
        let left_out = subject
            .language
            .definition(source, offset)
            .filter(|_| !params.context.include_declaration);
        let mentions = subject.language.references(source, offset);
        let wanted = mentions.iter().filter(|mention| Some(*mention) != left_out.as_ref());
        Ok(wanted
            .filter_map(|mention| places.location(mention))
            .map(|location| json!(location))
            .collect())
    }

    fn highlights(&mut self, params: &TextDocumentPositionParams) -> Reply {
        let (subject, offset) = self.cursor(params)?;
        // Editors ask on every move of the cursor, so no other file is searched.
        let source = tuck_ide::Source {
            workspace: std::slice::from_ref(&subject.path),
            ..subject.source(&self.files.db)
        };
        let here = subject
            .language
            .references(source, offset)
            .into_iter()
            .filter(|found| found.file == subject.path);
        Ok(here
            .map(|found| {
                json!(DocumentHighlight { range: subject.text.range(&found.span), kind: None })
            })
            .collect())
    }

    fn rename(&mut self, params: &RenameParams) -> Reply {
        self.files.rescan();
        let (subject, offset) = self.cursor(&params.text_document_position_params)?;
        let edits = subject
            .language
            .rename(subject.source(&self.files.db), offset, &params.new_name)
            .map_err(failure)?;
        Ok(json!(Places::new(&self.files).edits(&edits).map_err(failure)?))
    }

    fn outline(&self, uri: &Uri) -> Reply {
        let (subject, client) = (self.files.subject_at(uri)?, &self.abilities);
        let symbols = subject.language.symbols(subject.source(&self.files.db));
        if client.nested_symbols {
            return Ok(convert::symbols(client, &subject.text, symbols));
        }
        Ok(convert::flattened(&symbols)
            .map(|it| convert::listed(uri, &subject.text, it, client.outline_kinds))
            .collect())
    }

    /// The symbols of the workspace whose names hold the query's letters in order.
    fn search(&mut self, query: &str) -> Value {
        self.files.rescan();
        let (query, mut found) = (query.to_lowercase(), Vec::new());
        for subject in
            self.files.workspace.sources.iter().filter_map(|path| self.files.subject(path).ok())
        {
            let Some(uri) = self.files.uri(&subject.path) else { continue };
            let symbols = subject.language.symbols(subject.source(&self.files.db));
            for (symbol, container) in convert::flattened(&symbols) {
                let name = symbol.name.to_lowercase();
                let mut letters = name.chars();
                if query.chars().all(|letter| letters.any(|other| other == letter)) {
                    let entry = convert::listed(
                        &uri,
                        &subject.text,
                        (symbol, container),
                        self.abilities.search_kinds,
                    );
                    found.push((
                        (!name.starts_with(&query), container.is_some(), name.len()),
                        entry,
                    ));
                }
            }
        }
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().take(MAX_SYMBOLS).map(|(_, entry)| entry).collect()
    }

    /// The edit that formats a file, and keeps its line endings and byte order mark.
    fn format(&self, subject: &Subject) -> Option<Vec<TextEdit>> {
        let (whole, formatted) =
            (subject.text.as_str(), subject.language.formatted(subject.source(&self.files.db))?);
        let old = whole.trim_start_matches('\u{feff}');
        let mut new_text = formatted.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        if old.contains("\r\n") {
            new_text = new_text.replace('\n', "\r\n");
        }
        let range = subject.text.range(&(whole.len() - old.len()..whole.len()));
        Some(Vec::from_iter((new_text != old).then_some(TextEdit { range, new_text })))
    }

    fn actions(&self, params: &CodeActionParams) -> Reply<Vec<CodeAction>> {
        let subject = self.files.subject_at(&params.text_document.uri)?;
        let (span, mut places, mut actions) =
            (subject.text.span(params.range), Places::new(&self.files), Vec::new());
        let problems =
            self.files.open.get(&subject.path).into_iter().flat_map(|document| &document.problems);
        for problem in problems
            .filter(|problem| problem.span.start <= span.end && span.start <= problem.span.end)
        {
            for (rank, fix) in problem.fixes.iter().enumerate() {
                let Ok(edit) = places.edits(&fix.edits) else { continue };
                actions.push(CodeAction {
                    title: fix.title.clone(),
                    kind: Some(CodeActionKind::QuickFix),
                    diagnostics: Some(vec![places.diagnostic(
                        &self.abilities,
                        &subject.text,
                        problem,
                    )]),
                    is_preferred: Some(rank == 0),
                    edit: Some(edit),
                    ..CodeAction::default()
                });
            }
        }
        // The editor sends every YAML file, and one that isn't tuck's has no outline.
        if is_model(&subject.path)
            || !subject.language.symbols(subject.source(&self.files.db)).is_empty()
        {
            actions.extend(commands::actions(
                &subject.path,
                &params.text_document.uri,
                params.range.start,
            ));
        }
        if let Some(only) = &params.context.only {
            actions.retain(|action| action.kind.as_ref().is_some_and(|kind| only.contains(kind)));
        }
        Ok(actions)
    }
}

/// The refusal of a request that was well formed.
pub(crate) fn failure(why: impl ToString) -> lsp_server::ResponseError {
    refusal(ErrorCode::RequestFailed, why)
}
