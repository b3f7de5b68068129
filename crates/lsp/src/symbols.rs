//! A file's outline, and the search of the workspace for a symbol.

use gen_lsp_types::{SymbolKind, Uri};
use serde_json::{Value, json};
use tuck_ide::{NameKind, Symbol};

use crate::reply::Reply;
use crate::server::Server;
use crate::text::IndexedText;

/// A search of the workspace gives no more symbols than this. Editors ask again as the query grows.
const MAX_MATCHES: usize = 256;

/// How well a symbol suits a query. The least comes first, and the first field counts most.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MatchRank {
    starts_otherwise: bool,
    is_nested: bool,
    name_length: usize,
}

impl Server {
    pub(crate) fn outline(&self, uri: &Uri) -> Reply {
        let snapshot = self.files.snapshot_at(uri)?;
        let symbols = snapshot.language.symbols(snapshot.context(&self.files.db));
        let any_kind = self.abilities.outline_kinds;
        if self.abilities.nested_symbols {
            return Ok(nested(&symbols, &snapshot.text, any_kind));
        }
        let flat = flattened(&symbols);
        Ok(flat.iter().map(|symbol| symbol.to_json(uri, &snapshot.text, any_kind)).collect())
    }

    /// The symbols of the workspace whose names hold the query's letters in order.
    pub(crate) fn search_symbols(&mut self, query: &str) -> Value {
        self.files.rescan();
        let query = query.to_lowercase();
        let mut matches = Vec::new();
        for path in self.files.workspace.sources.iter() {
            let Ok(snapshot) = self.files.snapshot(path) else { continue };
            let Some(uri) = self.files.uri(path) else { continue };
            let symbols = snapshot.language.symbols(snapshot.context(&self.files.db));
            for symbol in flattened(&symbols) {
                if let Some(rank) = symbol.rank(&query) {
                    let entry = symbol.to_json(&uri, &snapshot.text, self.abilities.search_kinds);
                    matches.push((rank, entry));
                }
            }
        }
        matches.sort_by_key(|(rank, _)| *rank);
        matches.into_iter().take(MAX_MATCHES).map(|(_, entry)| entry).collect()
    }
}

/// VS Code refuses a whole outline if one entry has no name.
fn has_name(symbol: &Symbol) -> bool {
    !symbol.name.trim().is_empty()
}

fn nested(symbols: &[Symbol], text: &IndexedText, any_kind: bool) -> Value {
    let to_json = |symbol: &Symbol| {
        json!({
            "name": symbol.name,
            "detail": symbol.detail.as_deref().unwrap_or_default(),
            "kind": icon(symbol.kind, any_kind),
            "range": text.range(&symbol.span),
            "selectionRange": text.range(&symbol.name_span),
            "children": nested(&symbol.children, text, any_kind),
        })
    };
    symbols.iter().filter(|symbol| has_name(symbol)).map(to_json).collect()
}

/// A symbol as an entry of a flat list.
struct FlatSymbol<'a> {
    symbol: &'a Symbol,
    /// The name of the one that holds it.
    container: Option<&'a str>,
}

/// Each symbol, before those within it.
fn flattened(symbols: &[Symbol]) -> Vec<FlatSymbol<'_>> {
    let mut flat = Vec::new();
    let mut pending: Vec<_> =
        symbols.iter().rev().map(|symbol| FlatSymbol { symbol, container: None }).collect();
    while let Some(next) = pending.pop() {
        let container = Some(next.symbol.name.as_str());
        let children = next.symbol.children.iter().rev();
        pending.extend(children.map(|symbol| FlatSymbol { symbol, container }));
        if has_name(next.symbol) {
            flat.push(next);
        }
    }
    flat
}

impl FlatSymbol<'_> {
    /// Its rank, if it matches a query in lower case.
    fn rank(&self, query: &str) -> Option<MatchRank> {
        let name = self.symbol.name.to_lowercase();
        // Each search goes on from where the last one stopped.
        let mut letters = name.chars();
        let is_match = query.chars().all(|wanted| letters.any(|letter| letter == wanted));
        is_match.then(|| MatchRank {
            starts_otherwise: !name.starts_with(query),
            is_nested: self.container.is_some(),
            name_length: name.len(),
        })
    }

    fn to_json(&self, uri: &Uri, text: &IndexedText, any_kind: bool) -> Value {
        let mut entry = json!({
            "name": self.symbol.name,
            "kind": icon(self.symbol.kind, any_kind),
            "location": { "uri": uri, "range": text.range(&self.symbol.name_span) },
        });
        if let Some(container) = self.container {
            entry["containerName"] = container.into();
        }
        entry
    }
}

/// How a kind of name is drawn. Without `any_kind`, it is in a way that every client knows.
fn icon(kind: NameKind, any_kind: bool) -> SymbolKind {
    match kind {
        NameKind::Type if !any_kind => SymbolKind::Class,
        NameKind::Keyword if !any_kind => SymbolKind::Property,
        NameKind::Choice if !any_kind => SymbolKind::Constant,
        NameKind::Graph | NameKind::Op => SymbolKind::Function,
        NameKind::Value => SymbolKind::Variable,
        NameKind::Attribute | NameKind::Option => SymbolKind::Property,
        NameKind::Type => SymbolKind::Struct,
        NameKind::Keyword => SymbolKind::Key,
        NameKind::Pipeline => SymbolKind::Module,
        NameKind::Pass => SymbolKind::Class,
        NameKind::Rule => SymbolKind::Method,
        NameKind::Choice => SymbolKind::EnumMember,
        NameKind::File => SymbolKind::File,
    }
}
