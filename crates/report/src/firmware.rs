//! What a program takes of a small chip, once it is built as C.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::Serialize;
use tuck_config::Target;
use tuck_ir::{Attr, Value, View};
use tuck_ops::{CArgument, Checked, Oracle};
use tuck_program::{Images, Program};

/// What a step adds to the code that calls it, or to a loop's tables of addresses.
const CALL_BYTES: usize = 12;

/// What the emitted C takes of a machine with little stack.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Firmware")]
pub(crate) struct FirmwareUse {
    /// The target's `stack`.
    pub(crate) stack_bytes: usize,
    /// The arena and the stack.
    pub(crate) ram_bytes: usize,
    /// An estimate, from the target's `graph_code`, `step_code` and `kernel_code`.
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

        let code_bytes = estimate_code(oracle, target, program)?;
        Ok(Some(Self {
            stack_bytes,
            ram_bytes: program.arena_bytes() + stack_bytes,
            code_bytes,
            flash_bytes: Images::of(oracle, &program.plan)?.weights.bytes + code_bytes,
        }))
    }
}

/// Steps that differ only in their addresses share their code, as the pieces of an op do.
fn estimate_code(oracle: &dyn Oracle, target: &Target, program: &Program) -> Checked<usize> {
    let graph = &program.plan.graph;
    let mut kernels = HashSet::new();
    let mut loops = HashSet::new();
    for step in program.steps() {
        let node = &graph[step.value];
        match kernel_copy(oracle, program, step.value)? {
            Some(copy) => kernels.insert(copy),
            None => loops.insert((node.op.names(), graph.operand_types(step.value), &node.ty)),
        };
    }
    let of_kernels = kernels.len().saturating_mul(target.kernel_code.bytes());
    let of_calls = program.steps().count() * CALL_BYTES;
    Ok(program.code.of(loops.len()).saturating_add(of_kernels).saturating_add(of_calls))
}

/// A kernel's C function, and the constants that the C compiler may specialise it to.
#[derive(PartialEq, Eq, Hash)]
struct KernelCopy {
    function: String,
    constants: Vec<Attr>,
}

/// The copy that a step calls, if its op has a C function.
fn kernel_copy(oracle: &dyn Oracle, program: &Program, step: Value) -> Checked<Option<KernelCopy>> {
    let meaning = oracle.meaning(&program.plan.graph, step)?;
    let operands: Vec<_> = meaning.operands.iter().map(|ty| View::dense(&ty.shape)).collect();
    let operands: Vec<_> = operands.iter().collect();
    let result = View::dense(&meaning.result.shape);
    let sweep = program.plan[step].variant.ordered_sweep();
    // Only `--emit c` needs the arguments to be right, and it says what is wrong with them.
    let Ok(Some(call)) = meaning.c_call(oracle, &operands, &result, sweep) else { return Ok(None) };

    let constants = call.arguments.into_iter().filter_map(|argument| match argument {
        CArgument::Known { value, .. } => Some(value),
        _ => None,
    });
    let function = call.declared.function.to_string();
    Ok(Some(KernelCopy { function, constants: constants.collect() }))
}
