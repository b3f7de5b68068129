//! Plans to programs: calls, layouts, buffers and their places. This crate knows no op by name.

mod calls;
mod layouts;
mod members;
mod method;

use tuck_config::{Target, options};
use tuck_ir::{Diagnostic, Plan, Value};
use tuck_ops::{Checked, Oracle};
pub use tuck_pack::Proof;
use tuck_pack::{Group, Limits};
use tuck_program::{Buffer, Layout, Member, Program};

/// What buffers are aligned to until they are packed.
const ALIGNMENT: usize = 64;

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
pub fn lower(oracle: &dyn Oracle, plan: &Plan, asked: Lowering<'_>) -> Checked<(Program, Vec<Diagnostic>)> {
    let (plan, attempts) = calls::share(oracle, calls::flatten(oracle, plan)?, asked.kept, asked.options)?;
    let (mut layouts, notes) = layouts::assign(oracle, &plan, attempts, asked)?;
    let plan = layouts::stage(oracle, plan, &mut layouts, asked.target)?;
    let (mut buffers, mut end) = (members::buffers(&plan, asked.kept), 0usize);
    for buffer in &mut buffers {
        buffer.layout.offset = end.next_multiple_of(ALIGNMENT);
        end = buffer.layout.offset + buffer.bytes();
    }
    Ok((Program { plan, buffers }, notes))
}

/// A program's buffers as the packer sees them.
pub fn groups(program: &Program, alignment: usize) -> Vec<Group> {
    let group = |buffer: &Buffer| {
        let member =
            |member: &Member| tuck_pack::Member { bytes: member.bytes.clone(), lifetime: program.lifetime(member) };
        let alignment = alignment.max(program.plan.graph[buffer.owner].ty.dtype.bytes());
        Group { members: buffer.members.iter().map(member).collect(), alignment }
    };
    program.buffers.iter().map(group).collect()
}

/// The same program with its buffers as close as was found, and how good that is known to be.
pub fn pack(
    program: &Program,
    alignment: usize,
    capacity: Option<usize>,
    effort: u64,
    poll: &dyn Fn(),
) -> (Program, Proof) {
    let packing = tuck_pack::pack_polling(&groups(program, alignment), Limits { capacity, effort }, poll);
    let mut packed = program.clone();
    packed.buffers.iter_mut().zip(packing.offsets).for_each(|(buffer, offset)| buffer.layout = Layout { offset });
    (packed, packing.proof)
}
