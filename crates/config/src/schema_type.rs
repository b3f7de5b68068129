//! The types of the JSON Schemas that tools treat specially.
//!
//! A schema knows its types only by name. The names are taken here from the Rust types, so that
//! renaming one can't break the editor or the manual.

use std::borrow::Cow;

use schemars::JsonSchema;

use crate::code::Source;
use crate::op::{AttributeEntry, OnnxName, OpFile, TfliteName, VariantEntry};
use crate::pipeline::{AnyOptions, Edit, PassEntry, PipelineFile};
use crate::quantity::Bytes;
use crate::rule::RuleFile;
use crate::target::Target;

/// A type of the JSON Schemas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaType {
    /// A pipeline's file.
    Pipeline,
    /// A target.
    Target,
    /// One change to a list of passes.
    Edit,
    /// One entry of a list of passes.
    PassEntry,
    /// The options of any engine.
    Options,
    /// A rewrite rule.
    Rule,
    /// An op's declaration.
    Op,
    /// An attribute of an op.
    Attribute,
    /// A variant of an op.
    Variant,
    /// The ONNX op that an op stands for.
    Onnx,
    /// The TensorFlow Lite operator that an op stands for.
    Tflite,
    /// An expression, or a list of them.
    Expression,
    /// A number of bytes.
    Size,
}

impl SchemaType {
    const ALL: [Self; 13] = [
        Self::Pipeline,
        Self::Target,
        Self::Edit,
        Self::PassEntry,
        Self::Options,
        Self::Rule,
        Self::Op,
        Self::Attribute,
        Self::Variant,
        Self::Onnx,
        Self::Tflite,
        Self::Expression,
        Self::Size,
    ];

    /// The type that has this name in a schema, if it is one of these.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|ty| ty.name() == name)
    }

    /// Its key under `$defs`, or the title of the schema whose root it is.
    pub fn name(self) -> Cow<'static, str> {
        match self {
            Self::Pipeline => PipelineFile::schema_name(),
            Self::Target => Target::schema_name(),
            Self::Edit => Edit::schema_name(),
            Self::PassEntry => PassEntry::schema_name(),
            Self::Options => AnyOptions::schema_name(),
            Self::Rule => RuleFile::schema_name(),
            Self::Op => OpFile::schema_name(),
            Self::Attribute => AttributeEntry::schema_name(),
            Self::Variant => VariantEntry::schema_name(),
            Self::Onnx => OnnxName::schema_name(),
            Self::Tflite => TfliteName::schema_name(),
            Self::Expression => Source::schema_name(),
            Self::Size => Bytes::schema_name(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Kind;

    #[test]
    fn a_pipelines_schema_has_every_type_under_its_name() {
        let schema = Kind::Pipeline.schema();
        for ty in SchemaType::ALL {
            let name = ty.name();
            assert!(schema["title"] == *name || schema["$defs"][&*name].is_object(), "{name}");
            assert_eq!(SchemaType::named(&name), Some(ty));
        }
    }
}
