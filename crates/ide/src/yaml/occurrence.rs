//! The names in a file, and the namespace of each.

use tuck_ir::syntax::Unit;
use tuck_ir::{Name, Span, YamlKey};

use super::file::YamlFile;
use super::scalar::{Purpose, YamlScalar};
use crate::answers::Location;
use crate::expression::{self, Mention, MentionRole};
use crate::spans::is_at;

/// What tells apart things of one name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Namespace {
    /// Ops and functions.
    Ops,
    /// The attributes of this op.
    Attributes(Name),
    /// The variables of the rule or op at this place.
    Variables(Name, Vec<YamlKey>),
    Parameters,
    Types,
}

/// One appearance of a name.
#[derive(Clone)]
pub(super) struct YamlOccurrence {
    pub(super) name: Name,
    pub(super) file: Name,
    pub(super) span: Span,
    pub(super) role: MentionRole,
    pub(super) namespace: Namespace,
    /// Whether it declares the name for its whole namespace. A binding within an expression
    /// doesn't.
    pub(super) declares: bool,
}

impl YamlOccurrence {
    pub(super) fn location(&self) -> Location {
        Location { file: self.file.clone(), span: self.span.clone() }
    }

    pub(super) fn mention(&self) -> Mention {
        Mention { name: self.name.clone(), span: self.span.clone(), role: self.role.clone() }
    }

    /// Whether the two name the same thing.
    pub(super) fn names_same(&self, other: &Self) -> bool {
        self.name == other.name && self.namespace == other.namespace
    }
}

/// The names in a scalar, with spans in its string.
fn mentions(scalar: &YamlScalar) -> Vec<Mention> {
    let value = &*scalar.word.value;
    let one = |name: &str, start: usize, role| {
        vec![Mention { name: name.into(), span: start..start + name.len(), role }]
    };
    match scalar.purpose {
        _ if scalar.purpose.is_expression() => expression::mentions(value),
        Purpose::NewOp => one(value, 0, MentionRole::Callee),
        // `add.1` is the op `add`, written over its operand 1.
        Purpose::Variant => match value.rsplit_once('.') {
            Some((op, operand)) if operand.parse::<usize>().is_ok() => {
                one(op, 0, MentionRole::Callee)
            }
            _ => one(value, 0, MentionRole::Callee),
        },
        Purpose::NewInput => one(value.trim_end_matches('?'), 0, MentionRole::Variable),
        Purpose::NewAttribute | Purpose::NewRoot | Purpose::Operand | Purpose::NewParameter => {
            one(value, 0, MentionRole::Variable)
        }
        Purpose::Parameter => one(&value[1..], 1, MentionRole::Variable),
        _ => Vec::new(),
    }
}

/// The names in a scalar of a file.
pub(super) fn occurrences_in(yaml: &YamlFile<'_>, scalar: &YamlScalar) -> Vec<YamlOccurrence> {
    mentions(scalar).into_iter().map(|mention| resolve(yaml, scalar, mention)).collect()
}

fn resolve(yaml: &YamlFile<'_>, scalar: &YamlScalar, mention: Mention) -> YamlOccurrence {
    let Mention { name, span, mut role } = mention;
    let scope = scalar.scope().unwrap_or_default();

    // Within an op, its attributes are read like variables.
    let declares_it =
        |other: &YamlScalar| *other.word.value == *name && other.scope() == scalar.scope();
    if matches!(role, MentionRole::Variable | MentionRole::Binding)
        && yaml.with(Purpose::NewAttribute).any(declares_it)
    {
        role = MentionRole::Attribute(yaml.field(scope, "op").unwrap_or_default().into());
    }

    let namespace = match &role {
        _ if matches!(scalar.purpose, Purpose::Parameter | Purpose::NewParameter) => {
            Namespace::Parameters
        }
        MentionRole::Callee => Namespace::Ops,
        MentionRole::Attribute(op) => Namespace::Attributes(op.clone()),
        MentionRole::Type(_) => Namespace::Types,
        MentionRole::Binding | MentionRole::Variable => {
            Namespace::Variables(yaml.path.clone(), scope.to_vec())
        }
    };
    let declares = match scalar.purpose {
        Purpose::Pattern => matches!(role, MentionRole::Variable | MentionRole::Binding),
        Purpose::NewRoot => true,
        Purpose::NewOp | Purpose::NewInput | Purpose::NewAttribute | Purpose::NewParameter => true,
        _ => false,
    };
    let span = scalar.word.locate(yaml.text, &span);
    YamlOccurrence { name, file: yaml.path.clone(), span, role, namespace, declares }
}

/// Every name in a file.
pub(super) fn occurrences(yaml: &YamlFile<'_>) -> Vec<YamlOccurrence> {
    yaml.scalars.iter().flat_map(|scalar| occurrences_in(yaml, scalar)).collect()
}

/// The name that an offset lies in, or at the end of. A parameter's `$` counts as part of it.
pub(super) fn occurrence_at(yaml: &YamlFile<'_>, offset: usize) -> Option<YamlOccurrence> {
    let scalar = yaml.scalar_at(offset)?;
    let is_here =
        |found: &YamlOccurrence| !scalar.purpose.is_expression() || is_at(&found.span, offset);
    occurrences_in(yaml, scalar).into_iter().rfind(is_here)
}

/// The variables that the rule or op around a scalar declares, each once.
pub(super) fn variables(yaml: &YamlFile<'_>, scalar: &YamlScalar) -> Vec<Name> {
    let mut names = Vec::new();
    for other in yaml.scalars.iter().filter(|other| other.scope() == scalar.scope()) {
        if !matches!(
            other.purpose,
            Purpose::Pattern | Purpose::NewRoot | Purpose::NewInput | Purpose::NewAttribute
        ) {
            continue;
        }
        for mention in mentions(other) {
            if mention.role == MentionRole::Variable && !names.contains(&mention.name) {
                names.push(mention.name);
            }
        }
    }
    names
}

/// The ops and attributes that a program names, given its path, its text and its graphs.
pub(super) fn occurrences_in_program(
    file: &Name,
    text: &str,
    graphs: &[Unit],
) -> Vec<YamlOccurrence> {
    let mut found = Vec::new();
    for Mention { name, span, role } in expression::mentions(text) {
        // A graph hides the op of its name from all that comes after it.
        let is_op = |callee: &Name| {
            !graphs.iter().any(|it| it.name.item == *callee && it.extent.span.end <= span.start)
        };
        let namespace = match &role {
            MentionRole::Callee if is_op(&name) && !ends_in_declaration(&text[..span.start]) => {
                Namespace::Ops
            }
            MentionRole::Attribute(op) if is_op(op) => Namespace::Attributes(op.clone()),
            _ => continue,
        };
        found.push(YamlOccurrence {
            name,
            file: file.clone(),
            span,
            role,
            namespace,
            declares: false,
        });
    }
    found
}

/// Whether a name that came next would be declared, as in `graph f(`, though it looks like a call.
fn ends_in_declaration(text: &str) -> bool {
    let last_word = text.split_whitespace().next_back().unwrap_or_default();
    let is_on_this_line = !text.trim_end_matches([' ', '\t']).ends_with('\n');
    is_on_this_line
        && ["graph", "plan", "program", "whole"].contains(&last_word.trim_start_matches('\u{feff}'))
}
