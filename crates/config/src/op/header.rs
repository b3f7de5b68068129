//! How an op is called: its name, its inputs and its attributes.

use schemars::JsonSchema;
use serde::Deserialize;
use tuck_ir::{Diagnostic, Help, Name, Site, did_you_mean, listed};

use crate::code::Code;

/// What an attribute holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "AttributeType")]
pub enum AttrType {
    /// An integer.
    Int,
    /// A list of integers.
    Ints,
    /// An integer that is not negative.
    Size,
    /// A list of integers that are not negative.
    Sizes,
    /// An axis of the first input. A negative one counts from the end.
    Axis,
    /// A list of distinct axes of the first input.
    Axes,
    /// A real number.
    Float,
    /// A list of real numbers.
    Floats,
    /// A number or a truth value, kept exactly.
    Number,
    /// `true` or `false`.
    Bool,
    /// A string.
    Text,
    /// An element type.
    Dtype,
}

/// How many operands an input stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Arity {
    /// Exactly one.
    One,
    /// One, or none.
    Optional,
    /// All the rest, and at least one.
    Many,
}

/// One input of an op.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    /// Its name.
    pub name: Name,
    /// How many operands it takes.
    pub arity: Arity,
}

impl Input {
    /// Reads `x` or `bias?`.
    pub fn parse(text: &str) -> Self {
        match text.strip_suffix('?') {
            Some(name) => Self { name: name.into(), arity: Arity::Optional },
            None => Self { name: text.into(), arity: Arity::One },
        }
    }
}

/// The declaration of one attribute.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttributeSlot {
    /// Its name.
    pub name: Name,
    /// What it holds.
    pub kind: AttrType,
    /// The words that a text may be, or nothing where any will do.
    pub one_of: Vec<Name>,
    /// Its value when left out, which may read the inputs and earlier attributes.
    pub default: Option<Code>,
    /// What it means.
    pub doc: String,
}

impl AttributeSlot {
    /// Its type as YAML writes it, or the words that it may be.
    pub fn type_name(&self) -> String {
        if self.one_of.is_empty() {
            format!("{:?}", self.kind).to_lowercase()
        } else {
            listed(&self.one_of)
        }
    }
}

/// How an op is called. Primitives have one too.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OpHeader {
    /// The op's name.
    pub name: Name,
    /// What it computes.
    pub doc: String,
    /// Its inputs.
    pub inputs: Vec<Input>,
    /// Its attributes.
    pub attributes: Vec<AttributeSlot>,
}

impl OpHeader {
    pub(super) fn input_names(&self) -> impl Iterator<Item = &Name> {
        self.inputs.iter().map(|input| &input.name)
    }

    /// The position of the input that the text at `site` names.
    pub(super) fn input_position(&self, name: &Name, site: Site) -> Result<usize, Diagnostic> {
        self.input_names().position(|input| input == name).ok_or_else(|| {
            let help = did_you_mean(name, self.input_names());
            bad_op(site, format!("`{name}` is not an input"), help)
        })
    }
}

/// An error in the declaration of an op.
pub(super) fn bad_op(site: Site, message: impl Into<String>, help: impl Into<Help>) -> Diagnostic {
    Diagnostic::error("bad-op", message).at(site, "here").help(help)
}
