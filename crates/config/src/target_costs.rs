//! The figures that say how long a program takes on a target.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::quantity::{Bytes, Threshold};

/// What things cost on a machine. `fit` weighs splits with these figures, and `tradeoff` estimates
/// times. The defaults suit a desktop processor, and their unit is one arithmetic operation in
/// tuck's own loops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Costs {
    /// One arithmetic operation in tuck's own loops.
    pub operation: Threshold,
    /// One unit of the `cost` that a kernel declares. It lets machines of different speeds share
    /// their kernels.
    pub kernel: Threshold,
    /// Starting one step.
    pub step: Threshold,
    /// Reading or writing one byte.
    pub byte: Threshold,
    /// Moving one byte to or from remote memory.
    pub remote_byte: Threshold,
    /// Starting the transfer of some bytes that are contiguous in remote memory.
    pub remote_run: Threshold,
    /// The size of the cache. An operand that fits costs half as much to read again.
    pub cache: Bytes,
    /// How many elements of the last axis tuck's own loops work on at once. A thinner piece takes
    /// as long as one of this width.
    pub lanes: Threshold,
    /// The least that a whole run counts as. `fit` may add a percentage of a run's time, so this
    /// leaves a small model some time to spend.
    pub least_run: Threshold,
}

impl Default for Costs {
    fn default() -> Self {
        Self {
            operation: Threshold(1.0),
            kernel: Threshold(1.0),
            step: Threshold(1e5),
            byte: Threshold(6.0),
            remote_byte: Threshold(16.0),
            remote_run: Threshold(3e4),
            cache: Bytes(512 << 10),
            lanes: Threshold(32.0),
            least_run: Threshold(1e8),
        }
    }
}
