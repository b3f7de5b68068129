//! A file's outline: its passes, rules, ops, attributes and parameters.

use tuck_ir::YamlKey;

use super::sheet::{Cell, Purpose, Sheet};
use crate::{Kind, Symbol};

pub(super) fn symbols(sheet: &Sheet<'_>) -> Vec<Symbol> {
    let mut flat: Vec<_> = sheet.cells.iter().filter_map(|cell| symbol(sheet, cell)).collect();
    flat.sort_by_key(|symbol| (symbol.span.start, std::cmp::Reverse(symbol.span.end)));
    flat.dedup();
    let mut outline = Vec::new();
    flat.into_iter().for_each(|symbol| nest(&mut outline, symbol));
    outline
}

fn nest(siblings: &mut Vec<Symbol>, symbol: Symbol) {
    match siblings.last_mut() {
        Some(last) if symbol.span.end <= last.span.end => nest(&mut last.children, symbol),
        _ => siblings.push(symbol),
    }
}

fn symbol(sheet: &Sheet<'_>, cell: &Cell) -> Option<Symbol> {
    let word = Some(&cell.word).filter(|word| !word.value.trim().is_empty())?;
    let own_value = [cell.parent(), &[YamlKey::Field(word.value.as_str().into())]].concat();
    let field = |mapping, key| sheet.field(mapping, key).map(|value| value.trim().to_string());
    let (kind, node, detail) = match cell.purpose {
        Purpose::NewRule => (Kind::Rule, cell.parent(), field(cell.parent(), "match")),
        Purpose::NewOp => (Kind::Op, cell.parent(), None),
        Purpose::NewAttribute => (Kind::Attribute, &own_value[..], field(&own_value, "type")),
        Purpose::NewParameter => (Kind::Value, &own_value[..], field(cell.parent(), &word.value)),
        _ if cell.shape.name == "PassEntry" && cell.is_key() && word.value != "include" => {
            (Kind::Pass, &own_value[..], field(&own_value, "engine"))
        }
        _ if cell.is_pass() => (Kind::Pass, &word.path[..], None),
        Purpose::File(tuck_config::Folder::Pipelines) => (Kind::Pipeline, &word.path[..], None),
        Purpose::File(_) => (Kind::File, &word.path[..], None),
        _ => return None,
    };
    // What an alias brings in lies at its anchor, before the entry's own first key.
    let parts = sheet
        .cells
        .iter()
        .map(|it| &it.word)
        .filter(|it| it.path.starts_with(node) && !it.span.is_empty());
    let start = if cell.is_key() {
        word.span.start
    } else {
        super::repair::line_at(sheet.text, word.span.start).start
    };
    let (starts, ends): (Vec<_>, Vec<_>) =
        parts.map(|it| (it.span.start, it.span.end)).filter(|it| it.0 >= start).unzip();
    let span = starts.into_iter().fold(word.span.start, usize::min)
        ..ends.into_iter().fold(word.span.end, usize::max);
    Some(Symbol {
        name: word.value.clone(),
        kind,
        detail,
        span,
        name_span: word.span.clone(),
        children: Vec::new(),
    })
}
