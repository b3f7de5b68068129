//! What a pipeline file holds.

use std::borrow::Cow;

use indexmap::IndexMap;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_yaml::Value;
use tuck_ir::Name;

use crate::Target;
use crate::op::OpFile;
use crate::options::Nested;
use crate::schema::{NamedOr, Options};

/// A pipeline: the passes that take a graph to a program, and what they all share.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "Pipeline")]
#[allow(dead_code)]
pub(crate) struct PipelineFile {
    /// What the pipeline is for.
    #[serde(default)]
    pub(super) doc: String,
    /// The pipeline that this one starts from, by name or path. Use `edits` to change its passes.
    pub(super) extends: Option<String>,
    /// Parameters and their defaults. `$name` stands for one as an option's value, and
    /// `--set name=value` sets it.
    #[serde(default)]
    #[schemars(with = "IndexMap<String, serde_json::Value>")]
    pub(super) parameters: IndexMap<Name, Value>,
    /// The machine, by name or path, or written in place. The default is `cpu`.
    #[serde(default)]
    target: Nested<NamedOr<Target>>,
    /// Files that declare ops, or ops written in place.
    #[serde(default)]
    ops: Nested<Vec<NamedOr<OpFile>>>,
    /// The inputs that must survive a run: a list of names, or `true` for all. Others may be
    /// overwritten.
    #[serde(default)]
    keep: Nested<Option<Keep>>,
    /// The inputs that become constants, each with a number, a truth value or a `.npy` file.
    #[serde(default)]
    fix: Nested<serde_json::Map<String, serde_json::Value>>,
    /// The names of the values that become the outputs. What they don't need is not imported.
    #[serde(default, rename = "return")]
    returned: Nested<Vec<serde_json::Value>>,
    /// Whether rules and splits may change rounding. The default is `true`.
    #[serde(default)]
    rounding: Nested<Option<bool>>,
    /// Whether the caller quantizes the inputs and dequantizes the outputs, where the model would.
    /// The default is `false`.
    #[serde(default)]
    quantized_io: Nested<Option<bool>>,
    /// The passes, in order.
    #[serde(default)]
    passes: Nested<Vec<PassEntry>>,
    /// Changes to the passes, made in order.
    #[serde(default)]
    edits: Nested<Vec<Edit>>,
}

/// Which inputs must survive a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "another value, expected a list of input names, or `true`")]
#[schemars(inline)]
pub enum Keep {
    /// All of them, or none.
    All(bool),
    /// These.
    Named(Vec<Name>),
}

impl Keep {
    /// Whether this input must survive.
    pub fn keeps(&self, input: &Name) -> bool {
        match self {
            Self::All(all) => *all,
            Self::Named(names) => names.contains(input),
        }
    }
}

/// One change to the passes. It has one of `before`, `after`, `remove` and `override`, naming a
/// pass.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code)]
pub(super) struct Edit {
    /// Puts `insert` before the first pass of this name.
    pub(super) before: Option<String>,
    /// Puts `insert` after the last pass of this name.
    pub(super) after: Option<String>,
    /// The passes to insert.
    #[serde(default)]
    insert: Nested<Vec<PassEntry>>,
    /// Removes every pass of this name.
    pub(super) remove: Option<String>,
    /// Gives every pass of this name the options in `with`.
    #[serde(rename = "override")]
    pub(super) change: Option<String>,
    /// The options to override.
    #[serde(default)]
    with: Nested<serde_json::Map<String, serde_json::Value>>,
}

/// Runs some passes again and again, until they change nothing.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code)]
pub(crate) struct Repeat {
    /// The passes. They must give the form that they take.
    passes: Nested<Vec<PassEntry>>,
    /// The most rounds. Reaching it gives a warning. The default is 8.
    pub(super) limit: Option<usize>,
}

/// One entry of a list of passes. It is read by hand, so this type only holds its schema.
#[derive(Clone, Debug)]
pub struct PassEntry;

impl JsonSchema for PassEntry {
    fn schema_name() -> Cow<'static, str> {
        "PassEntry".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A pass by name or path, alone or as the key of its options; or `include` or `repeat`. Options that name an `engine` are a new pass, written in place.",
            "anyOf": [
                { "type": "string" },
                {
                    "type": "object",
                    "minProperties": 1,
                    "maxProperties": 1,
                    "properties": {
                        "include": { "description": "A pipeline, by name or path, whose passes and ops to take.", "type": "string" },
                        "repeat": generator.subschema_for::<Repeat>(),
                    },
                    "additionalProperties": { "anyOf": [{ "type": "null" }, generator.subschema_for::<Options>()] },
                },
            ],
        })
    }
}
