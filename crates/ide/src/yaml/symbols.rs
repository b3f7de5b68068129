//! A file's outline: its passes, rules, ops, attributes and parameters.

use std::cmp::Reverse;

use tuck_config::{Folder, SchemaType};
use tuck_ir::YamlKey;

use super::file::YamlFile;
use super::scalar::{Purpose, YamlScalar};
use crate::answers::{NameKind, Symbol};
use crate::spans::line_at;

pub(super) fn symbols(yaml: &YamlFile<'_>) -> Vec<Symbol> {
    let mut flat: Vec<_> = yaml.scalars.iter().filter_map(|scalar| symbol(yaml, scalar)).collect();
    // In this order, each symbol comes before those that lie within it.
    flat.sort_by_key(|symbol| (symbol.span.start, Reverse(symbol.span.end)));
    flat.dedup();
    let mut outline = Vec::new();
    for symbol in flat {
        nest(&mut outline, symbol);
    }
    outline
}

fn nest(siblings: &mut Vec<Symbol>, symbol: Symbol) {
    match siblings.last_mut() {
        Some(last) if symbol.span.end <= last.span.end => nest(&mut last.children, symbol),
        _ => siblings.push(symbol),
    }
}

/// The symbol that a scalar names, if the outline has one for it.
fn symbol(yaml: &YamlFile<'_>, scalar: &YamlScalar) -> Option<Symbol> {
    let word = &scalar.word;
    if word.value.trim().is_empty() {
        return None;
    }
    let parent = scalar.parent();
    let value = &scalar.value_path()[..];
    let entry = |kind, node: &[YamlKey], detail: Option<&str>| {
        Some(entry(yaml, scalar, kind, node, detail))
    };
    match scalar.purpose {
        Purpose::NewRule => entry(NameKind::Rule, parent, yaml.field(parent, "match")),
        Purpose::NewOp => entry(NameKind::Op, parent, None),
        Purpose::NewAttribute => entry(NameKind::Attribute, value, yaml.field(value, "type")),
        Purpose::NewParameter => entry(NameKind::Value, value, yaml.field(parent, &word.value)),
        // A pass with options is a key, and one without is a value.
        _ if scalar.schema.is(SchemaType::PassEntry)
            && scalar.is_key()
            && word.value != "include" =>
        {
            entry(NameKind::Pass, value, yaml.field(value, "engine"))
        }
        _ if scalar.is_pass() => entry(NameKind::Pass, &word.path, None),
        Purpose::File(Folder::Pipelines) => entry(NameKind::Pipeline, &word.path, None),
        Purpose::File(_) => entry(NameKind::File, &word.path, None),
        _ => None,
    }
}

/// A symbol that is named by a scalar, and covers the node at a path.
fn entry(
    yaml: &YamlFile<'_>,
    name: &YamlScalar,
    kind: NameKind,
    node: &[YamlKey],
    detail: Option<&str>,
) -> Symbol {
    let name_span = name.word.span.clone();
    // What an alias brings in lies at its anchor, before the entry's own first key.
    let earliest =
        if name.is_key() { name_span.start } else { line_at(yaml.text, name_span.start).start };

    let mut span = name_span.clone();
    for word in yaml.scalars.iter().map(|scalar| &scalar.word) {
        if word.path.starts_with(node) && !word.span.is_empty() && word.span.start >= earliest {
            span = span.start.min(word.span.start)..span.end.max(word.span.end);
        }
    }
    let detail = detail.map(|detail| detail.trim().into());
    Symbol { name: name.word.value.clone(), kind, detail, span, name_span, children: Vec::new() }
}
