//! Plans to programs: buffers, their members, and their places. This crate knows no op by name.

use tuck_ir::{Plan, Value};
pub use tuck_pack::Proof;
use tuck_pack::{Group, Limits};
use tuck_plan::Footprint;
use tuck_program::{Buffer, Layout, Member, Program};

/// What buffers are aligned to until they are packed.
const ALIGNMENT: usize = 64;

/// The program of a plan, in which no two buffers share bytes. The `kept` inputs outlast the run.
pub fn lower(plan: &Plan, kept: &[Value]) -> Program {
    let footprint = Footprint::of(plan, kept);
    let owners = plan.graph.values().filter(|&value| plan[value].buffer == value && !plan.is_static(value));
    let mut buffers: Vec<_> =
        owners.map(|owner| Buffer { owner, layout: Layout { offset: 0 }, members: Vec::new() }).collect();
    // The caller fills every input, so even one that nothing reads lasts until the last is filled.
    let filled = plan.graph.inputs().last().map(|(value, _)| value);
    for (part, uses) in footprint.parts.iter().zip(footprint.uses(plan.graph.values())) {
        let (first, last) = uses.map(|(first, last)| (Value::at(first), Value::at(last))).unzip();
        let member = Member {
            bytes: part.bytes.clone(),
            first: first.filter(|_| !part.from_start),
            last: last.or(filled).filter(|_| !part.to_end),
        };
        let Ok(buffer) = buffers.binary_search_by_key(&part.buffer, |buffer| buffer.owner) else { continue };
        match buffers[buffer].members.last_mut() {
            _ if uses.is_none() && !part.from_start => {}
            Some(before)
                if (before.bytes.end, before.first, before.last) == (member.bytes.start, member.first, member.last) =>
            {
                before.bytes.end = member.bytes.end
            }
            _ => buffers[buffer].members.push(member),
        }
    }
    let mut end = 0usize;
    for buffer in &mut buffers {
        buffer.layout.offset = end.next_multiple_of(ALIGNMENT);
        end = buffer.layout.offset + buffer.bytes();
    }
    Program { plan: plan.clone(), buffers }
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
