//! Expressions inside YAML strings. A [`Source`] is the text, and [`Code`] is its parsed form.

use std::borrow::Cow;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_yaml::Value;
use tuck_ir::syntax::{Block, Expr, VariantNote, parse_block, parse_expression, split_variant};
use tuck_ir::{Diagnostic, Scalar, Site, listed};

/// A parsed expression or block, with the string that it came from.
#[derive(Clone, Debug, Eq)]
pub struct Code<T = Expr> {
    /// The syntax tree.
    pub tree: T,
    /// Its text.
    pub text: String,
    /// The YAML node that holds the text.
    pub site: Site,
    /// The variant that it ends in, which only a side of a rule may.
    pub variant: Option<VariantNote>,
}

/// Two are equal if they parse alike and lie in the same place.
impl<T: PartialEq> PartialEq for Code<T> {
    fn eq(&self, other: &Self) -> bool {
        self.tree == other.tree && self.site == other.site && self.variant == other.variant
    }
}

impl Code {
    /// Parses one expression.
    pub fn expression(text: &str, site: Site) -> Result<Self, Diagnostic> {
        Ok(Self { tree: parse_expression(text, &site)?, text: text.into(), site, variant: None })
    }
}

impl Code<Block> {
    pub(crate) fn block(text: &str, site: Site) -> Result<Self, Diagnostic> {
        Ok(Self { tree: parse_block(text, &site)?, text: text.into(), site, variant: None })
    }

    /// Parses a rule's replacement, which is a block that may end in a variant.
    pub(crate) fn replacement(text: &str, site: Site) -> Result<Self, Diagnostic> {
        let (block, variant) = split_variant(text, &site)?;
        Ok(Self { tree: parse_block(block, &site)?, text: text.into(), site, variant })
    }
}

/// The text of an expression. YAML reads `2` and `[0, 1]` as a number and a list, so those are
/// turned back into text.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Source {
    pub(crate) text: String,
}

impl Source {
    pub(crate) fn parse(&self, site: Site) -> Result<Code, Diagnostic> {
        Code::expression(&self.text, site)
    }
}

/// Parses the expression under `key` of the mapping at `site`, if there is one.
pub(crate) fn parse_optional(
    source: Option<&Source>,
    site: &Site,
    key: &str,
) -> Result<Option<Code>, Diagnostic> {
    source.map(|source| source.parse(site.field(key))).transpose()
}

impl TryFrom<Value> for Source {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let text = match value {
            Value::String(text) => text,
            Value::Bool(truth) => truth.to_string(),
            // A float must still read as one, even if it is whole.
            Value::Number(number) if number.is_f64() => {
                Scalar::Float(number.as_f64().unwrap_or_default()).to_string()
            }
            Value::Number(number) => number.to_string(),
            Value::Sequence(items) => {
                let mut texts = Vec::new();
                for item in items {
                    texts.push(Self::try_from(item)?.text);
                }
                format!("[{}]", listed(texts))
            }
            // These are worded as serde words its own errors: what was found, then what was wanted.
            Value::Null => return Err("nothing, expected an expression"),
            _ => return Err("a mapping, expected an expression (in quotes, if it holds `: `)"),
        };
        Ok(Self { text })
    }
}

impl JsonSchema for Source {
    fn schema_name() -> Cow<'static, str> {
        "Expression".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": ["string", "number", "boolean", "array"] })
    }
}
