//! Hovers and hints that need only types.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use tuck_ir::syntax::{Unit, quoted};
use tuck_ir::{Name, Node, OpKind, Size, Span, Type, counted, listed};
use tuck_report::grouped;

use super::file::{File, touches};
use super::occurrence::{Occurrence, Target};
use crate::expression::docs;
use crate::{Hint, Hover};

/// A graph's heading, without any notes.
pub(super) fn signature(unit: &Unit) -> String {
    let parameters = unit.parameters.iter().map(|parameter| {
        format!(
            "{}: {}{}",
            quoted(&parameter.name),
            if parameter.is_weight { "weight " } else { "" },
            parameter.ty
        )
    });
    format!("{} {}({})", unit.form.keyword(), quoted(&unit.name), listed(parameters))
}

fn describe(name: &str, ty: &Type, remark: &str) -> String {
    let bytes = ty.bytes();
    let exact = if bytes < 1024 { String::new() } else { format!(" ({} bytes)", grouped(bytes)) };
    let elements = counted(ty.elements(), "element");
    format!("```tuck\n{}: {ty}\n```\n\n{}{exact} in {elements}{remark}", quoted(name), Size(bytes))
}

/// One hint for each offset. Where the turns of a loop differ, it is the first one's, and says so.
pub(super) fn merged(hints: impl Iterator<Item = Hint>) -> Vec<Hint> {
    let mut merged = BTreeMap::new();
    for hint in hints {
        let (first, differs) = merged.entry(hint.offset).or_insert_with(|| (hint.clone(), false));
        *differs |= first.label != hint.label;
    }
    let marked = |(hint, differs): (Hint, bool)| Hint {
        label: hint.label + if differs { " …" } else { "" },
        ..hint
    };
    merged.into_values().map(marked).collect()
}

impl<'a> File<'a> {
    fn nodes(&self, unit: &Unit) -> &'a [Node] {
        self.typed(unit).map_or(&[], |graph| &graph.nodes)
    }

    /// The type of each value of a graph that has one.
    pub(super) fn types(&self, unit: &Unit) -> FxHashMap<&'a Name, &'a Type> {
        self.nodes(unit).iter().map(|node| (&node.name, &node.ty)).collect()
    }

    pub(super) fn hover(&self, offset: usize) -> Option<Hover> {
        match self.occurrence_at(offset) {
            Some((unit, found)) if found.target != Target::Callee => {
                Some(Hover { markdown: self.facts(unit, &found)?, span: found.span })
            }
            _ => {
                let mention = self.mention_at(offset)?;
                Some(Hover { markdown: docs(self.library()?, &mention)?, span: mention.span })
            }
        }
    }

    fn facts(&self, unit: &Unit, found: &Occurrence) -> Option<String> {
        let name = &found.name;
        match found.target {
            Target::Graph => {
                let graph = self.units.iter().find(|graph| graph.name.item == *name)?;
                let types = self.types(graph);
                let outputs = graph.outputs.iter().map(|output| {
                    quoted(&output.name)
                        + &types
                            .get(&output.value.item)
                            .map_or(String::new(), |ty| format!(": {ty}"))
                });
                Some(format!("```tuck\n{}\nreturn {}\n```", signature(graph), listed(outputs)))
            }
            Target::Output => {
                let value = &unit.outputs.iter().find(|output| output.name.item == *name)?.value;
                Some(describe(name, self.types(unit).get(&value.item)?, ", for the caller"))
            }
            Target::Value => self.value_facts(unit, name),
            Target::Local(_) | Target::Callee => None,
        }
    }

    fn value_facts(&self, unit: &Unit, name: &Name) -> Option<String> {
        let nodes = self.nodes(unit);
        if let Some(node) = nodes.iter().find(|node| node.name == *name) {
            let remark = match node.op.kind() {
                OpKind::Input => ", an input",
                OpKind::Weight => ", a weight",
                _ => "",
            };
            return Some(describe(name, &node.ty, remark));
        }
        let whole = nodes.iter().find_map(|node| match node.op.kind() {
            OpKind::Piece(piece) if piece.whole.name == *name => Some(&piece.whole),
            _ => None,
        })?;
        let operands: Vec<_> = whole.operands.iter().map(|(_, ty)| ty.clone()).collect();
        let meaning = self.compilation.as_ref()?.oracle().shape(&whole.op, &operands).ok()?;
        Some(describe(name, &meaning.result, ", computed only in pieces"))
    }

    pub(super) fn hints(&self, span: &Span) -> Vec<Hint> {
        let hints =
            self.units.iter().filter(|unit| touches(&unit.extent.span, span)).flat_map(|unit| {
                let types = self.types(unit);
                let unclaimed = unit
                    .statements
                    .iter()
                    .filter(|line| line.ty.is_none())
                    .flat_map(|line| &line.names);
                unclaimed.filter(|name| touches(&name.span, span)).filter_map(move |name| {
                    Some(Hint {
                        offset: name.span.end,
                        label: format!(": {}", types.get(&name.item)?),
                        tooltip: None,
                    })
                })
            });
        merged(hints)
    }
}
