//! Hovers and hints that need only types.

use rustc_hash::FxHashMap;
use tuck_ir::syntax::{Unit, quoted};
use tuck_ir::{Name, Node, OpKind, Size, Span, Type, counted, listed};
use tuck_report::grouped;

use super::file::ProgramFile;
use super::occurrence::{NameTarget, ProgramOccurrence};
use crate::answers::{Hint, Hover};
use crate::expression::docs;
use crate::spans::touches;

/// A graph's heading, without any notes.
pub(super) fn signature(unit: &Unit) -> String {
    let parameters = unit.parameters.iter().map(|parameter| {
        format!("{}: {}{}", quoted(&parameter.name), parameter.kind.prefix(), parameter.ty)
    });
    format!("{} {}({})", unit.form.keyword(), quoted(&unit.name), listed(parameters))
}

fn describe(name: &str, ty: &Type, remark: &str) -> String {
    let bytes = ty.bytes();
    let exact = if bytes < 1024 { String::new() } else { format!(" ({} bytes)", grouped(bytes)) };
    let elements = counted(ty.elements(), "element");
    format!("```tuck\n{}: {ty}\n```\n\n{}{exact} in {elements}{remark}", quoted(name), Size(bytes))
}

/// The type and the size of a value.
pub(super) fn describe_value(node: &Node) -> String {
    let remark = match node.op.kind() {
        OpKind::Input => ", an input",
        OpKind::Weight => ", a weight",
        _ => "",
    };
    describe(&node.name, &node.ty, remark)
}

/// The types of the values within some bytes, where their lines don't give one.
pub(super) fn type_hints<'t>(
    unit: &Unit,
    span: &Span,
    type_of: impl Fn(&Name) -> Option<&'t Type>,
) -> Vec<Hint> {
    let mut hints = Vec::new();
    for line in unit.statements.iter().filter(|line| line.as_parsed().ty.is_none()) {
        for name in &line.as_parsed().names {
            let place = line.place(&name.span);
            if touches(&place, span)
                && let Some(ty) = type_of(name)
            {
                hints.push(Hint { offset: place.end, label: format!(": {ty}"), tooltip: None });
            }
        }
    }
    hints
}

/// One hint for each offset. Where the turns of a loop differ, it is the first one's, and says so.
pub(super) fn one_per_offset(mut hints: Vec<Hint>) -> Vec<Hint> {
    // The sort is stable, so the first turn stays first.
    hints.sort_by_key(|hint| hint.offset);
    let mut merged = Vec::new();
    for turns in hints.chunk_by(|a, b| a.offset == b.offset) {
        let mut hint = turns[0].clone();
        if turns.iter().any(|turn| turn.label != hint.label) {
            hint.label += " …";
        }
        merged.push(hint);
    }
    merged
}

impl<'a> ProgramFile<'a> {
    fn nodes(&self, unit: &Unit) -> &'a [Node] {
        self.typed(unit).map_or(&[], |graph| &graph.nodes.raw)
    }

    /// The type of each value of a graph that has one.
    pub(super) fn types(&self, unit: &Unit) -> FxHashMap<&'a Name, &'a Type> {
        self.nodes(unit).iter().map(|node| (&node.name, &node.ty)).collect()
    }

    pub(super) fn hover(&self, offset: usize) -> Option<Hover> {
        if let Some((unit, found)) = self.occurrence_at(offset)
            && found.target != NameTarget::Callee
        {
            return Some(Hover { markdown: self.facts(unit, &found)?, span: found.span });
        }
        let mention = self.mention_at(offset)?;
        Some(Hover { markdown: docs(self.library()?, &mention)?, span: mention.span })
    }

    fn facts(&self, unit: &Unit, found: &ProgramOccurrence) -> Option<String> {
        let name = &found.name;
        match found.target {
            NameTarget::Graph => {
                let graph = self.units.iter().find(|graph| graph.name.item == *name)?;
                let types = self.types(graph);
                let outputs =
                    graph.outputs.iter().map(|output| match types.get(&output.value.item) {
                        Some(ty) => format!("{}: {ty}", quoted(&output.name)),
                        None => quoted(&output.name),
                    });
                Some(format!("```tuck\n{}\nreturn {}\n```", signature(graph), listed(outputs)))
            }
            NameTarget::Output => {
                let value = &unit.outputs.iter().find(|output| output.name.item == *name)?.value;
                Some(describe(name, self.types(unit).get(&value.item)?, ", for the caller"))
            }
            NameTarget::Value => self.value_facts(unit, name),
            NameTarget::Local(_) | NameTarget::Callee => None,
        }
    }

    fn value_facts(&self, unit: &Unit, name: &Name) -> Option<String> {
        let nodes = self.nodes(unit);
        if let Some(node) = nodes.iter().find(|node| node.name == *name) {
            return Some(describe_value(node));
        }

        // A whole has no node, so its type is worked out from the op that its pieces are of.
        let whole = nodes.iter().find_map(|node| match node.op.kind() {
            OpKind::Piece(piece) if piece.whole.name == *name => Some(&piece.whole),
            _ => None,
        })?;
        let operands: Vec<_> = whole.operands.iter().map(|(_, ty)| ty.clone()).collect();
        let meaning = self.compilation.as_ref()?.oracle().shape(&whole.op, &operands).ok()?;
        Some(describe(name, &meaning.result, ", computed only in pieces"))
    }

    /// The types of the values whose lines don't give one.
    pub(super) fn hints(&self, span: &Span) -> Vec<Hint> {
        let mut hints = Vec::new();
        for unit in self.units.iter().filter(|unit| touches(&unit.extent.span, span)) {
            let types = self.types(unit);
            hints.extend(type_hints(unit, span, |name| types.get(name).copied()));
        }
        one_per_offset(hints)
    }
}
