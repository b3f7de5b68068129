//! From `tuck_ide`'s answers to the protocol's types.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gen_lsp_types as lsp;
use lsp::{CompletionItemKind, Uri};
use serde_json::{Value, json};
use tuck_config::BUILT_IN;
use tuck_ide::{Completion, Edit, Hint, Hover, Lens, Location, NameKind, Problem};
use tuck_ir::{Name, Severity};

use crate::abilities::Abilities;
use crate::commands;
use crate::files::EditorFiles;
use crate::text::IndexedText;

/// Converts what may lie in any file, and indexes each file once.
pub(crate) struct LocationConverter<'a> {
    files: &'a EditorFiles,
    /// Each file's URI and text, unless it lacks either.
    seen: BTreeMap<Name, Option<(Uri, Arc<IndexedText>)>>,
}

impl<'a> LocationConverter<'a> {
    pub(crate) fn new(files: &'a EditorFiles) -> Self {
        Self { files, seen: BTreeMap::new() }
    }

    pub(crate) fn location(&mut self, location: &Location) -> Option<lsp::Location> {
        let Location { file, span } = location;
        let look_up = || self.files.uri(file).zip(self.files.text(file));
        let (uri, text) = self.seen.entry(file.clone()).or_insert_with(look_up).as_ref()?;
        Some(lsp::Location { uri: uri.clone(), range: text.range(span) })
    }

    /// All of some edits, or why one of them can't be made.
    pub(crate) fn edits(&mut self, edits: &[Edit]) -> Result<lsp::WorkspaceEdit, String> {
        let mut changes: HashMap<Uri, Vec<lsp::TextEdit>> = HashMap::new();
        for Edit { location, text } in edits {
            // A built-in file has a URI too, but only that of a copy.
            let place = self.location(location).filter(|_| !location.file.starts_with(BUILT_IN));
            let place = place.ok_or_else(|| format!("`{}` can't be changed", location.file))?;
            let edit = lsp::TextEdit { range: place.range, new_text: text.clone() };
            changes.entry(place.uri).or_default().push(edit);
        }
        Ok(lsp::WorkspaceEdit { changes: Some(changes), ..Default::default() })
    }

    /// `text` is that of the file which has the problem.
    pub(crate) fn diagnostic(
        &mut self,
        client: &Abilities,
        text: &IndexedText,
        problem: &Problem,
    ) -> lsp::Diagnostic {
        let mut related = Vec::new();
        if client.related_places {
            for place in &problem.related {
                if let Some(location) = self.location(&place.location) {
                    let message = place.text.clone();
                    related.push(lsp::DiagnosticRelatedInformation { location, message });
                }
            }
        }
        lsp::Diagnostic {
            range: text.range(&problem.span),
            severity: Some(match problem.severity {
                Severity::Error => lsp::DiagnosticSeverity::Error,
                Severity::Warning => lsp::DiagnosticSeverity::Warning,
                Severity::Note => lsp::DiagnosticSeverity::Information,
            }),
            code: Some(lsp::Code::String(problem.code.into())),
            source: Some("tuck".into()),
            message: lsp::Message::String(problem.message.clone()),
            related_information: (!related.is_empty()).then_some(related),
            ..Default::default()
        }
    }
}

fn markdown(value: String) -> lsp::MarkupContent {
    lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value }
}

pub(crate) fn hover(client: &Abilities, text: &IndexedText, hover: Hover) -> Value {
    // A bare string is the older form of the same.
    let contents = if client.markdown_hovers {
        json!(markdown(hover.markdown))
    } else {
        json!(hover.markdown)
    };
    json!({ "contents": contents, "range": text.range(&hover.span) })
}

pub(crate) fn hint(text: &IndexedText, hint: Hint) -> lsp::InlayHint {
    let is_type = hint.label.starts_with(':');
    lsp::InlayHint {
        position: text.position(hint.offset),
        label: lsp::Label::String(hint.label),
        kind: is_type.then_some(lsp::InlayHintKind::Type),
        tooltip: hint.tooltip.map(markdown).map(lsp::Tooltip::MarkupContent),
        padding_left: Some(!is_type),
        padding_right: None,
        text_edits: None,
        data: None,
    }
}

pub(crate) fn lens(text: &IndexedText, uri: Option<&Uri>, lens: Lens) -> lsp::CodeLens {
    let range = text.range(&lens.span);
    let command = if lens.needs_model {
        commands::choose_model(lens.title)
    } else {
        commands::show_lowered(lens.title, uri, range.start)
    };
    lsp::CodeLens { range, command: Some(command), data: None }
}

pub(crate) fn completion(
    client: &Abilities,
    text: &IndexedText,
    rank: usize,
    completion: Completion,
) -> lsp::CompletionItem {
    let edit = lsp::TextEdit { range: text.range(&completion.span), new_text: completion.text };
    lsp::CompletionItem {
        label: completion.label,
        kind: Some(completion_icon(completion.kind, client.completion_kinds)),
        detail: completion.detail,
        documentation: completion.docs.map(|docs| match client.markdown_completions {
            true => lsp::Documentation::MarkupContent(markdown(docs)),
            false => lsp::Documentation::String(docs),
        }),
        // Editors sort by this text, so its zeros keep the order of the ranks.
        sort_text: Some(format!("{rank:06}")),
        text_edit: Some(lsp::CompletionItemTextEdit::TextEdit(edit)),
        ..Default::default()
    }
}

/// How a kind of name is drawn. Without `any_kind`, it is in a way that every client knows.
fn completion_icon(kind: NameKind, any_kind: bool) -> CompletionItemKind {
    match kind {
        NameKind::Type if !any_kind => CompletionItemKind::Class,
        NameKind::Choice if !any_kind => CompletionItemKind::Value,
        NameKind::Graph | NameKind::Op => CompletionItemKind::Function,
        NameKind::Value => CompletionItemKind::Variable,
        NameKind::Attribute | NameKind::Option => CompletionItemKind::Property,
        NameKind::Type => CompletionItemKind::Struct,
        NameKind::Keyword => CompletionItemKind::Keyword,
        NameKind::Pipeline => CompletionItemKind::Module,
        NameKind::Pass => CompletionItemKind::Class,
        NameKind::Rule => CompletionItemKind::Method,
        NameKind::Choice => CompletionItemKind::EnumMember,
        NameKind::File => CompletionItemKind::File,
    }
}
