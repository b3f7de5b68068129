//! What a program takes of a small chip, once it is built as C.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use tuck_config::Target;
use tuck_ops::{Checked, Oracle};
use tuck_program::{Images, Program};

/// What the emitted C takes of a machine with little stack.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Firmware")]
pub(crate) struct FirmwareUse {
    /// The target's `stack`.
    pub(crate) stack_bytes: usize,
    /// The arena and the stack.
    pub(crate) ram_bytes: usize,
    /// An estimate, from the target's `graph_code` and `step_code`.
    pub(crate) code_bytes: usize,
    /// The image of the weights, and the code.
    pub(crate) flash_bytes: usize,
}

impl FirmwareUse {
    /// There is none unless the target gives its stack.
    pub(crate) fn of(
        oracle: &dyn Oracle,
        target: &Target,
        program: &Program,
    ) -> Checked<Option<Self>> {
        let Some(stack_bytes) = target.stack.map(|size| size.bytes()) else { return Ok(None) };

        // Steps that differ only in their addresses share their code, as the pieces of an op do.
        let graph = &program.plan.graph;
        let mut kinds = HashSet::new();
        for step in program.steps() {
            let node = &graph[step.value];
            kinds.insert((node.op.names(), graph.operand_types(step.value), &node.ty));
        }
        let code_bytes = program.code.of(kinds.len());
        Ok(Some(Self {
            stack_bytes,
            ram_bytes: program.arena_bytes() + stack_bytes,
            code_bytes,
            flash_bytes: Images::of(oracle, &program.plan)?.weights.bytes + code_bytes,
        }))
    }
}
