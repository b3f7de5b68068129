//! From `tuck_ide`'s answers to the protocol's types.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use gen_lsp_types as lsp;
use lsp::{CompletionItemKind as Item, SymbolKind as Outline, Uri};
use serde_json::{Value, json};
use tuck_config::BUILT_IN;
use tuck_ide::{Completion, Edit, Hint, Hover, Kind, Lens, Location, Problem, Symbol};
use tuck_ir::{Name, Severity};

use crate::capabilities::Abilities;
use crate::commands;
use crate::files::Files;
use crate::text::Text;

/// Converts what may lie in any file, and indexes each file once.
pub(crate) struct Places<'a> {
    files: &'a Files,
    seen: BTreeMap<Name, Option<(Uri, Arc<Text>)>>,
}

impl<'a> Places<'a> {
    pub(crate) fn new(files: &'a Files) -> Self {
        Self { files, seen: BTreeMap::new() }
    }

    pub(crate) fn location(&mut self, Location { file, span }: &Location) -> Option<lsp::Location> {
        let found = self
            .seen
            .entry(file.clone())
            .or_insert_with(|| self.files.uri(file).zip(self.files.text(file)));
        found
            .as_ref()
            .map(|(uri, text)| lsp::Location { uri: uri.clone(), range: text.range(span) })
    }

    /// All of some edits, or why one of them can't be made.
    pub(crate) fn edits(&mut self, edits: &[Edit]) -> Result<lsp::WorkspaceEdit, String> {
        let mut changes: HashMap<Uri, Vec<lsp::TextEdit>> = HashMap::new();
        for Edit { location, text } in edits {
            let place = self.location(location).filter(|_| !location.file.starts_with(BUILT_IN));
            let place = place.ok_or_else(|| format!("`{}` can't be changed", location.file))?;
            changes
                .entry(place.uri)
                .or_default()
                .push(lsp::TextEdit { range: place.range, new_text: text.clone() });
        }
        Ok(lsp::WorkspaceEdit { changes: Some(changes), ..Default::default() })
    }

    pub(crate) fn diagnostic(
        &mut self,
        client: &Abilities,
        text: &Text,
        problem: &Problem,
    ) -> lsp::Diagnostic {
        let related = problem.related.iter().filter(|_| client.related_places).filter_map(
            |(location, message)| {
                Some(lsp::DiagnosticRelatedInformation {
                    location: self.location(location)?,
                    message: message.clone(),
                })
            },
        );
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
            related_information: Some(related.collect::<Vec<_>>())
                .filter(|related| !related.is_empty()),
            ..Default::default()
        }
    }
}

fn markdown(value: String) -> lsp::MarkupContent {
    lsp::MarkupContent { kind: lsp::MarkupKind::Markdown, value }
}

pub(crate) fn hover(client: &Abilities, text: &Text, hover: Hover) -> Value {
    // A bare string is the older form of the same.
    let contents = if client.markdown_hovers {
        json!(markdown(hover.markdown))
    } else {
        json!(hover.markdown)
    };
    json!({ "contents": contents, "range": text.range(&hover.span) })
}

pub(crate) fn hint(text: &Text, hint: Hint) -> lsp::InlayHint {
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

pub(crate) fn lens(text: &Text, uri: Option<&Uri>, lens: Lens) -> lsp::CodeLens {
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
    text: &Text,
    rank: usize,
    completion: Completion,
) -> lsp::CompletionItem {
    let edit = lsp::TextEdit { range: text.range(&completion.span), new_text: completion.text };
    lsp::CompletionItem {
        label: completion.label,
        kind: Some(icons(completion.kind, client.completion_kinds).1),
        detail: completion.detail,
        documentation: completion.docs.map(|docs| match client.markdown_completions {
            true => lsp::Documentation::MarkupContent(markdown(docs)),
            false => lsp::Documentation::String(docs),
        }),
        sort_text: Some(format!("{rank:06}")),
        text_edit: Some(lsp::CompletionItemTextEdit::TextEdit(edit)),
        ..Default::default()
    }
}

/// VS Code refuses a whole outline if one entry has no name.
pub(crate) fn symbols(client: &Abilities, text: &Text, entries: Vec<Symbol>) -> Value {
    let named = entries.into_iter().filter(|symbol| !symbol.name.trim().is_empty());
    let convert = |symbol: Symbol| {
        json!({
            "name": symbol.name,
            "detail": symbol.detail.unwrap_or_default(),
            "kind": icons(symbol.kind, client.outline_kinds).0,
            "range": text.range(&symbol.span),
            "selectionRange": text.range(&symbol.name_span),
            "children": symbols(client, text, symbol.children),
        })
    };
    named.map(convert).collect()
}

/// Each symbol before those within it, and the name of the one that holds it.
pub(crate) fn flattened(symbols: &[Symbol]) -> impl Iterator<Item = (&Symbol, Option<&str>)> {
    let mut pending: Vec<_> = symbols.iter().rev().map(|top| (top, None)).collect();
    std::iter::from_fn(move || {
        let (symbol, container) = pending.pop()?;
        pending
            .extend(symbol.children.iter().rev().map(|child| (child, Some(symbol.name.as_str()))));
        Some((symbol, container))
    })
    .filter(|(symbol, _)| !symbol.name.trim().is_empty())
}

/// A symbol as an entry of a flat list.
pub(crate) fn listed(
    uri: &Uri,
    text: &Text,
    (symbol, container): (&Symbol, Option<&str>),
    any_kind: bool,
) -> Value {
    let location = json!({ "uri": uri, "range": text.range(&symbol.name_span) });
    let mut entry = json!({ "name": symbol.name, "kind": icons(symbol.kind, any_kind).0, "location": location });
    if let Some(container) = container {
        entry["containerName"] = container.into();
    }
    entry
}

/// How a kind of name is drawn in an outline, and in a list of completions. Without `any_kind`, it
/// is one of those that every client knows.
fn icons(kind: Kind, any_kind: bool) -> (Outline, Item) {
    match kind {
        Kind::Type if !any_kind => (Outline::Class, Item::Class),
        Kind::Keyword if !any_kind => (Outline::Property, Item::Keyword),
        Kind::Choice if !any_kind => (Outline::Constant, Item::Value),
        Kind::Graph | Kind::Op => (Outline::Function, Item::Function),
        Kind::Value => (Outline::Variable, Item::Variable),
        Kind::Attribute | Kind::Option => (Outline::Property, Item::Property),
        Kind::Type => (Outline::Struct, Item::Struct),
        Kind::Keyword => (Outline::Key, Item::Keyword),
        Kind::Pipeline => (Outline::Module, Item::Module),
        Kind::Pass => (Outline::Class, Item::Class),
        Kind::Rule => (Outline::Method, Item::Method),
        Kind::Choice => (Outline::EnumMember, Item::EnumMember),
        Kind::File => (Outline::File, Item::File),
    }
}
