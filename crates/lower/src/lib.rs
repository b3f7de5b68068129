//! Plans to programs: calls, layouts, buffers and their places. This crate knows no op by name.

mod calls;
mod code;
mod exchanges;
mod feedback;
mod layouts;
mod members;
mod method;
mod packing;
mod shards;

use tuck_config::{Target, options};
use tuck_ir::{Diagnostic, Plan, Value};
use tuck_ops::{Checked, Oracle};
pub use tuck_pack::Proof;
use tuck_program::Program;

pub use crate::packing::{groups, pack};

/// What `lower` is asked for.
#[derive(Clone, Copy)]
pub struct Lowering<'a> {
    /// The pass's options.
    pub options: &'a options::Lower,
    /// The machine.
    pub target: &'a Target,
    /// The inputs that outlast the run.
    pub kept: &'a [Value],
}

/// The program of a plan, in which no two buffers share bytes, and the decisions made.
pub fn lower(
    oracle: &dyn Oracle,
    plan: &Plan,
    asked: Lowering<'_>,
) -> Checked<(Program, Vec<Diagnostic>)> {
    let (mut plan, mut attempts) =
        calls::share(oracle, calls::flatten(oracle, plan)?, asked.kept, asked.options)?;
    if asked.target.tile_count() == 1 {
        let count = plan.storage.len();
        plan = feedback::detach_inputs(plan);
        // The new steps come straight after the parameters, and so before every copy of a call.
        let added = plan.storage.len() - count;
        let moved = |copy: Value| Value::at(copy.index() + added);
        attempts = attempts.into_iter().map(|(copy, tried)| (moved(copy), tried)).collect();
    }
    let mut shards = shards::Shards::of(oracle, &plan)?;
    let (mut layouts, mut notes) = layouts::assign(oracle, &plan, &mut shards, attempts, asked)?;
    let (plan, reorders) = shards.widen(oracle, plan)?;
    let plan = layouts::stage(oracle, plan, &mut layouts, asked.target)?;
    let code = asked.target.code_sizes();
    let plan = code::load(oracle, plan, code, &mut notes)?;
    let plan = exchanges::lower(oracle, plan, &mut layouts, asked)?;
    let reorders = reorders.in_plan(oracle, &plan)?;
    Ok((
        Program {
            code,
            reorders,
            ..members::program(plan, asked.kept, asked.target.tile_count(), &layouts)
        },
        notes,
    ))
}
