//! One scalar of a YAML file, and what it means where it stands.

use tuck_config::{Folder, SchemaType, Word};
use tuck_ir::YamlKey;

use super::schema::NodeSchema;

/// What a scalar is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Purpose {
    /// It names a file, built in or not.
    File(Folder),
    /// It names a pass that is written in place.
    NewPass,
    /// It names the passes that an edit applies to.
    EditedPass,
    /// It names the engine of a pass.
    Engine,
    /// `$name`
    Parameter,
    /// A key under `parameters`.
    NewParameter,
    /// `add` or `add.1`, under `priorities`.
    Variant,
    /// A rule's `name`.
    NewRule,
    /// A key under a rule's `match`.
    NewRoot,
    /// An op's name, where it is declared.
    NewOp,
    /// One of an op's `inputs`.
    NewInput,
    /// A key under an op's `attributes`.
    NewAttribute,
    /// It names an input or an attribute of the op that it lies in.
    Operand,
    /// A rule's `match`.
    Pattern,
    /// An expression that computes with shapes and attributes.
    Formula,
    /// A rule's replacement, or an op's body.
    Body,
    /// The schema says all that there is to say.
    Plain,
}

impl Purpose {
    pub(super) fn is_expression(self) -> bool {
        matches!(self, Self::Pattern | Self::Formula | Self::Body)
    }
}

/// A scalar, and what it means where it stands.
pub(super) struct YamlScalar {
    pub(super) word: Word,
    pub(super) purpose: Purpose,
    /// The schema of the value, or for a key, of its mapping.
    pub(super) schema: NodeSchema,
    /// How many steps of the path lead to the rule or the op that it lies in.
    pub(super) scope_depth: Option<usize>,
}

impl YamlScalar {
    pub(super) fn is_key(&self) -> bool {
        matches!(self.word.path.last(), Some(YamlKey::Key(_)))
    }

    /// The path of the mapping or list that holds it.
    pub(super) fn parent(&self) -> &[YamlKey] {
        self.word.path.split_last().map_or(&[], |(_, parent)| parent)
    }

    /// The path of the rule or the op that it lies in.
    pub(super) fn scope(&self) -> Option<&[YamlKey]> {
        self.scope_depth.map(|depth| &self.word.path[..depth])
    }

    /// The path of its value, if it is a key.
    pub(super) fn value_path(&self) -> Vec<YamlKey> {
        field_path(self.parent(), &self.word.value)
    }

    /// The path of the node that it is, or for a key of the mapping that has it.
    pub(super) fn node_path(&self) -> &[YamlKey] {
        if self.is_key() { self.parent() } else { &self.word.path }
    }

    /// Whether it stands in a list of passes, and not in a list of rules.
    pub(super) fn is_pass(&self) -> bool {
        self.purpose == Purpose::NewPass
            || self.purpose == Purpose::File(Folder::Passes)
                && self.schema.is(SchemaType::PassEntry)
    }
}

/// The path of the value under a key of a mapping.
pub(super) fn field_path(mapping: &[YamlKey], key: &str) -> Vec<YamlKey> {
    [mapping, &[YamlKey::Field(key.into())]].concat()
}

/// The string under a key of the mapping at a path.
pub(super) fn field<'w>(
    mut words: impl Iterator<Item = &'w Word>,
    mapping: &[YamlKey],
    key: &str,
) -> Option<&'w str> {
    let path = field_path(mapping, key);
    words.find(|word| word.path == path).map(|word| &*word.value)
}
