//! Letting the packer put a result over its operand.
//!
//! The packer knows only that members which are alive together share no byte. So each step is
//! stretched to three instants, and an overlapping step uses them like this:
//!
//! ```text
//!            before      during        after
//! operand    all of it   its start     nothing
//! result     nothing     its start     all of it
//! ```
//!
//! The two starts keep the result from beginning just before the operand or just after it, which
//! are the distances that are unsafe in both directions. Every other buffer is alive throughout, and
//! so stays clear of both. Where the result ends up then decides the direction of its bands.

use std::ops::Range;
use std::sync::Arc;

use tuck_ir::{Sweep, SweepDirection, Value, Variant};
use tuck_pack::{Group, Member};
use tuck_program::Program;

use crate::feedback::bytes_in_buffer;
use crate::ranges::intersect;

/// The instants of each step.
const INSTANTS: usize = 3;

/// A step whose result may lie over an operand.
pub(super) struct Permission {
    step: Value,
    /// The arena that both lie in.
    arena: usize,
    lead: usize,
    sweep: Sweep,
    result: BytesInGroup,
    operand: BytesInGroup,
}

struct BytesInGroup {
    value: Value,
    /// The position of its buffer among those of the arena.
    group: usize,
    bytes: Range<usize>,
}

impl BytesInGroup {
    /// The first of the bytes, for one instant.
    fn start(&self, length: usize, instant: usize) -> Member {
        let end = self.bytes.start + length.clamp(1, self.bytes.len());
        Member { bytes: self.bytes.start..end, lifetime: instant..instant + 1 }
    }

    /// Changes the lifetimes that these bytes have in their group, and leaves those of the rest.
    fn edit_lifetimes(&self, groups: &mut [Group], edit: impl Fn(&mut Range<usize>)) {
        let members = &mut groups[self.group].members;
        let mut outside = Vec::new();
        for member in members.iter_mut().filter(|member| intersect(&member.bytes, &self.bytes)) {
            let Member { bytes, lifetime } = member.clone();
            edit(&mut member.lifetime);
            if member.lifetime == lifetime {
                continue;
            }
            member.bytes = bytes.start.max(self.bytes.start)..bytes.end.min(self.bytes.end);
            for rest in [bytes.start..member.bytes.start, member.bytes.end..bytes.end] {
                outside.push(Member { bytes: rest, lifetime: lifetime.clone() });
            }
        }
        members.extend(outside.into_iter().filter(|member| !member.bytes.is_empty()));
    }
}

/// The overlaps of a program that the packer can use, in the order of their steps. Lowering may
/// have taken one away, by merging two buffers or by putting them in different memories.
pub(super) fn permissions(program: &Program) -> Vec<Permission> {
    let plan = &program.plan;
    let has_overlaps = plan.storage.iter().any(|it| matches!(it.variant, Variant::Overlaps { .. }));
    if !has_overlaps || program.tiles > 1 {
        return Vec::new();
    }
    let mut owners = vec![Vec::new(); program.arena_count()];
    for buffer in &program.buffers {
        for block in &buffer.blocks {
            owners[block.tile].push(buffer.owner);
        }
    }
    let in_group = |value: Value, arena: usize| {
        // A layout may store the elements in another order than the lead was found for.
        program.address(value)?;
        let group = owners[arena].binary_search(&plan[value].buffer).ok()?;
        let bytes = bytes_in_buffer(plan, value);
        (!bytes.is_empty()).then_some(BytesInGroup { value, group, bytes })
    };

    let permission = |step: Value| {
        let Variant::Overlaps { operand, lead, sweep } = plan[step].variant else { return None };
        let arena = program.arena_of(step).filter(|_| plan.stands_alone(step, operand))?;
        let operand = in_group(plan.graph[step].operands[operand], arena)?;
        Some(Permission { step, arena, lead, sweep, result: in_group(step, arena)?, operand })
    };
    plan.graph.values().filter_map(permission).collect()
}

/// Edits the groups of each arena, so that its buffers may overlap as permitted.
pub(super) fn permit(program: &Program, groups_by_arena: &mut [Vec<Group>]) {
    let permissions = permissions(program);
    if permissions.is_empty() {
        return;
    }
    for (arena, groups) in groups_by_arena.iter_mut().enumerate() {
        let blocks = program.buffers.iter().filter_map(|buffer| buffer.block(arena));
        let originals = blocks.flat_map(|block| &block.members);
        let members = groups.iter_mut().flat_map(|group| &mut group.members);
        for (member, original) in members.zip(originals) {
            // What outlasts the run must not seem to end with the last step.
            let end = INSTANTS * member.lifetime.end + usize::from(original.last.is_none());
            member.lifetime = INSTANTS * member.lifetime.start..end;
        }
    }

    for Permission { step, arena, lead, sweep, result, operand } in &permissions {
        let groups = &mut groups_by_arena[*arena];
        let before = INSTANTS * step.index();
        let during = before + 1;
        let after = before + 2;
        operand.edit_lifetimes(groups, |lifetime| {
            if lifetime.end == after + 1 {
                lifetime.end = during;
            }
        });
        result.edit_lifetimes(groups, |lifetime| {
            if lifetime.start == before {
                lifetime.start = after;
            }
        });

        // How far below the operand's start the result must start, or else how far above.
        let mut below = *lead;
        let mut above = (operand.bytes.len() + lead).saturating_sub(result.bytes.len());
        match sweep.direction {
            SweepDirection::Either => {}
            SweepDirection::Forward => above = operand.bytes.len(),
            SweepDirection::Backward => below = result.bytes.len(),
        }
        groups[result.group].members.push(result.start(below, during));
        groups[operand.group].members.push(operand.start(above, during));
    }
}

/// A height that no packing of an arena is below. The groups don't show it, since at no instant do
/// they hold an operand together with its lead.
pub(super) fn floor(program: &Program, permissions: &[Permission], arena: usize) -> usize {
    let steps: Vec<Value> =
        permissions.iter().filter(|it| it.arena == arena).map(|it| it.step).collect();
    if steps.is_empty() {
        return 0;
    }
    let blocks = program.buffers.iter().filter_map(|buffer| buffer.block(arena));
    let live = program.profile(blocks.flat_map(|block| &block.members));
    let least_live = |step: Value| live[step].saturating_sub(program.plan.shared_bytes(step));
    steps.into_iter().map(least_live).max().unwrap_or(0)
}

/// Gives each overlap of a packed program the direction that its offsets call for. A result that
/// ended up apart from its operand needs no bands.
pub(super) fn settle(packed: &mut Program, permissions: &[Permission]) {
    let mut variants = Vec::new();
    for (step, storage) in packed.plan.storage.iter_enumerated() {
        let Variant::Overlaps { operand, lead, sweep } = storage.variant else { continue };
        let direction = match permissions.binary_search_by_key(&step, |it| it.step) {
            Ok(position) => direction_needed(packed, &permissions[position]),
            // A written program may overlap two values of one buffer, which no offset changes.
            Err(_) => sweep.is_ordered().then_some(sweep.direction),
        };
        let variant = direction.map_or(Variant::Fresh, |direction| Variant::Overlaps {
            operand,
            lead,
            sweep: Sweep { direction, ..sweep },
        });
        variants.push((step, variant));
    }
    for (step, variant) in variants {
        Arc::make_mut(&mut packed.plan).storage[step].variant = variant;
    }
}

fn direction_needed(packed: &Program, permission: &Permission) -> Option<SweepDirection> {
    let in_arena = |it: &BytesInGroup| {
        let offset = packed.buffer_of(it.value)?.sole_block()?.offset;
        Some(offset + it.bytes.start..offset + it.bytes.end)
    };
    let result = in_arena(&permission.result)?;
    let operand = in_arena(&permission.operand)?;
    let direction = if result.start < operand.start {
        SweepDirection::Forward
    } else {
        SweepDirection::Backward
    };
    intersect(&result, &operand).then_some(direction)
}

/// Whether a program came with offsets that beat those of `repacked`.
///
/// Packing settles the overlaps, so a stored program sets a narrower problem than the one that it
/// came from. The search may do worse on that, and the program should not grow for being stored.
pub(super) fn was_packed_better(program: &Program, repacked: &Program, alignment: usize) -> bool {
    let mut blocks = program.buffers.iter().flat_map(|buffer| &buffer.blocks);
    program.arena_bytes() < repacked.arena_bytes()
        && program.overfull_memory().is_none()
        && program.plan.graph.values().any(|step| program.overlapped_bytes(step).is_some())
        && blocks.all(|block| block.offset.is_multiple_of(alignment))
}
