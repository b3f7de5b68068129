//! Machine descriptions.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::options::{Alignment, Bytes};

/// The machine that a program is lowered for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Target {
    /// What the machine is.
    #[serde(default)]
    pub doc: String,
    /// What every buffer's offset is a multiple of, unless `pack` says otherwise.
    pub alignment: Alignment,
    /// The most that the arena may take. It is the budget when none is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Bytes>,
}
