//! The docs of ops, attributes, functions and element types, as Markdown.

use tuck_config::{AttributeSlot, OpDefinition};
use tuck_ir::{DType, Site, counted};
use tuck_ops::{Declaration, Library};

use super::functions::FunctionHelp;
use super::mention::{Mention, MentionRole};

/// The docs of what a name stands for, unless it is a variable or unknown.
pub(crate) fn docs(library: &Library, mention: &Mention) -> Option<String> {
    match &mention.role {
        MentionRole::Callee => {
            // `max` is an op on tensors and a function on numbers.
            let mut all = Vec::new();
            all.extend(library.find(&mention.name).map(op_docs));
            all.extend(FunctionHelp::named(&mention.name).map(|function| function.docs()));
            (!all.is_empty()).then(|| all.join("\n\n---\n\n"))
        }
        MentionRole::Attribute(op) => {
            slot(library, op, &mention.name).map(|slot| attribute_docs(op, slot))
        }
        MentionRole::Type(dtype) => Some(type_docs(*dtype)),
        MentionRole::Binding | MentionRole::Variable => None,
    }
}

/// Where YAML declares the op or the attribute that a name stands for. A primitive is declared in
/// none.
pub(crate) fn declaration(library: &Library, mention: &Mention) -> Option<Site> {
    let site = |op: &str| library.find(op)?.yaml().map(|op| &op.site);
    match &mention.role {
        MentionRole::Callee => Some(site(&mention.name)?.field("op")),
        MentionRole::Attribute(op) => {
            slot(library, op, &mention.name)?;
            Some(site(op)?.field("attributes").key(&mention.name))
        }
        _ => None,
    }
}

pub(super) fn slot<'a>(
    library: &'a Library,
    op: &str,
    attribute: &str,
) -> Option<&'a AttributeSlot> {
    library.find(op)?.header().attributes.iter().find(|slot| &*slot.name == attribute)
}

/// How an op is called, what it computes, its attributes and its body.
pub(crate) fn op_docs(op: &Declaration) -> String {
    let header = op.header();
    let mut text = format!("```tuck\n{}\n```\n\n{}\n", op.usage(), header.doc);
    for slot in &header.attributes {
        text += &format!("\n- `{}`: {}", signature(slot), slot.doc.trim());
    }
    if let Some(OpDefinition::Body(body)) = op.yaml().map(|op| &op.definition) {
        text += &format!("\n\nIt is defined as:\n\n```tuck\n{}\n```", body.text.trim_end());
    }
    text.trim_end().into()
}

/// An attribute's name, type and default, as in `axis: axis = -1`.
pub(super) fn signature(slot: &AttributeSlot) -> String {
    let default =
        slot.default.as_ref().map_or(String::new(), |code| format!(" = {}", code.text.trim()));
    format!("{}: {}{default}", slot.name, slot.type_name())
}

pub(super) fn attribute_docs(op: &str, slot: &AttributeSlot) -> String {
    let need = if slot.default.is_some() { "An" } else { "A required" };
    format!("```tuck\n{}\n```\n\n{need} attribute of `{op}`. {}", signature(slot), slot.doc.trim())
}

pub(super) fn type_docs(dtype: DType) -> String {
    let values = match dtype.integer_range() {
        _ if dtype == DType::Bool => "`true` or `false`".into(),
        Some((least, most)) => format!("An integer from {least} to {most}"),
        None => "A float".into(),
    };
    format!("```tuck\n{dtype}\n```\n\n{values}, in {}.", counted(dtype.bytes(), "byte"))
}
