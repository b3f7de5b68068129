//! What the client says that it can do.

use serde_json::{Value, json};

/// Those of the client's capabilities that change what the server does.
#[derive(Default)]
pub(crate) struct Abilities {
    /// Whether it can be asked for the user's settings.
    pub(crate) configuration: bool,
    /// Whether it can count columns in bytes.
    pub(crate) utf8_positions: bool,
    pub(crate) prepares_renames: bool,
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

impl Abilities {
    /// Only a few fields are read, so that a client with odd ideas about the others is still
    /// served.
    pub(crate) fn read(capabilities: &Value) -> Self {
        let at = |pointer: &str| capabilities.pointer(pointer).unwrap_or(&Value::Null);
        let can = |pointer: &str| *at(pointer) == Value::Bool(true);
        let has = |pointer: &str| !at(pointer).is_null();
        let offers = |pointer: &str, choice: &str| {
            at(pointer).as_array().is_some_and(|choices| choices.contains(&json!(choice)))
        };
        Self {
            configuration: can("/workspace/configuration"),
            utf8_positions: offers("/general/positionEncodings", "utf-8"),
            prepares_renames: can("/textDocument/rename/prepareSupport"),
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
        }
    }
}
