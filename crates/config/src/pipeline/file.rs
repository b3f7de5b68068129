//! What a pipeline file holds.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_yaml::Value;
use tuck_ir::Name;

use super::entry::PassEntry;
use crate::op::OpFile;
use crate::schema_parts::{NamedOr, Nested};
use crate::target::Target;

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
    /// Parameters, each with its default value. Write `$name` in place of an option's value to use
    /// one, and pass `--set name=value` to change it.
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
    /// The sizes of the model's named dimensions. Give each a number, or a range such as `1..128`
    /// from which each run chooses.
    #[serde(default)]
    dim: Nested<serde_json::Map<String, serde_json::Value>>,
    /// Inputs to turn into constants. Give each a number, `true`, `false` or a `.npy` file.
    #[serde(default)]
    fix: Nested<serde_json::Map<String, serde_json::Value>>,
    /// The names of the values to return instead of the model's own outputs. Whatever they don't
    /// need is not imported.
    #[serde(default, rename = "return")]
    returned: Nested<Vec<serde_json::Value>>,
    /// Inputs that become state, each with the output that is its value in the next run. A `*` in
    /// both names ties many.
    #[serde(default)]
    state: Nested<serde_json::Map<String, serde_json::Value>>,
    /// Whether rules and splits may change rounding. The default is `true`.
    #[serde(default)]
    rounding: Nested<Option<bool>>,
    /// Whether the program takes and returns quantized integers. The caller then does the model's
    /// first quantization and last dequantization. The default is `false`.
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
    /// `true` for all of them, or `false` for none.
    All(bool),
    /// The inputs with these names.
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

/// One change to the list of passes. It names a pass with exactly one of `before`, `after`,
/// `remove` and `override`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code)]
pub(crate) struct Edit {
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
