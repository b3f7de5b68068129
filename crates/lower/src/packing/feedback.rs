//! Offsets at which a caller can [feed state back](crate::feedback), on one tile.
//!
//! The packer gets one more instant after the run, at which the outputs are alive. An input is kept
//! **apart** from them by being alive then too. Or it is **tied** to its successor: their buffers
//! become one group, in which the two have the same bytes.

use tuck_ir::Value;
use tuck_pack::{Group, Limits, Member, Packing, Proof};
use tuck_program::Program;

use crate::feedback::{Feedback, bytes_in_buffer, pairs};

/// A packing of a program's `groups` in which every successor can be copied to its input.
pub(super) fn pack(
    program: &Program,
    groups: &[Group],
    limits: Limits,
    poll: &dyn Fn(),
) -> Packing {
    let free = tuck_pack::pack_polling(groups, limits, poll);
    let plan = &program.plan;
    let mut pairs = pairs(&plan.graph);
    // Only a program that was given as text has inputs that offsets can't help.
    pairs.retain(|pair| {
        let has_offset = |value: Value| program.address(value).is_some();
        has_offset(pair.input) && has_offset(pair.successor) && !pair.is_unsafe_within_buffer(plan)
    });
    let bytes_in_arena = |value: Value| {
        let Some(buffer) = buffer_index(program, value) else { return 0..0 };
        let bytes = bytes_in_buffer(plan, value);
        free.offsets[buffer] + bytes.start..free.offsets[buffer] + bytes.end
    };
    if !pairs.iter().any(|pair| pair.is_unsafe(&plan.graph, bytes_in_arena)) {
        return free;
    }

    let apart = Problem::keeping_apart(program, groups, &pairs);
    let mut tied = apart.clone();
    let mut has_ties = false;
    for pair in &pairs {
        has_ties |= tied.tie(pair);
    }
    let mut best = tied.solve(limits, poll);
    if has_ties {
        // Ties never add to what is alive, but a larger group is harder to place.
        if best.height > free.height {
            best = std::cmp::min_by_key(best, apart.solve(limits, poll), |packing| packing.height);
        }
        // Some mixture of the two might be lower still.
        best.proof = Proof::BestFound;
    }
    if free.proof == Proof::Optimal && best.height == free.height {
        best.proof = Proof::Optimal;
    }
    best
}

/// The position of a value's buffer among the program's, which on one tile is that of its group.
fn buffer_index(program: &Program, value: Value) -> Option<usize> {
    let owner = program.plan[value].buffer;
    program.buffers.binary_search_by_key(&owner, |buffer| buffer.owner).ok()
}

/// Where a buffer lies among the groups of a problem.
#[derive(Clone, Copy)]
struct Home {
    group: usize,
    offset: usize,
}

/// The groups to pack, of which one may hold several buffers.
#[derive(Clone)]
struct Problem<'a> {
    program: &'a Program,
    groups: Vec<Group>,
    /// For each buffer.
    homes: Vec<Home>,
}

impl<'a> Problem<'a> {
    fn keeping_apart(program: &'a Program, groups: &[Group], pairs: &[Feedback]) -> Self {
        let homes = (0..groups.len()).map(|group| Home { group, offset: 0 }).collect();
        let mut problem = Self { program, groups: groups.to_vec(), homes };
        let outputs = program.plan.graph.results().map(|output| output.value);
        for value in outputs.chain(pairs.iter().map(|pair| pair.input)) {
            if let Some((group, member)) = problem.after_the_run(value) {
                problem.groups[group].members.push(member);
            }
        }
        problem
    }

    /// The member that holds a value's bytes at the instant after the run, and its group.
    fn after_the_run(&self, value: Value) -> Option<(usize, Member)> {
        let home = self.homes[buffer_index(self.program, value)?];
        let bytes = bytes_in_buffer(&self.program.plan, value);
        let instant = self.program.plan.graph.nodes.len();
        let member = Member {
            bytes: home.offset + bytes.start..home.offset + bytes.end,
            lifetime: instant..instant + 1,
        };
        Some((home.group, member))
    }

    /// Gives an input its successor's bytes, and says whether that could be done.
    fn tie(&mut self, pair: &Feedback) -> bool {
        let (Some((input_group, input)), Some((output_group, output))) =
            (self.after_the_run(pair.input), self.after_the_run(pair.successor))
        else {
            return false;
        };
        if input_group == output_group {
            return false;
        }
        // The group in which the value comes earlier moves up, until the two coincide.
        let start = input.bytes.start.max(output.bytes.start);
        let input_shift = start - input.bytes.start;
        let output_shift = start - output.bytes.start;
        let alignment = self.groups[input_group].alignment.max(self.groups[output_group].alignment);
        if !(input_shift + output_shift).is_multiple_of(alignment) {
            return false;
        }

        // After the run the input's member stands for both. It still collides with any other output
        // that lies over the successor, which rules the tie out.
        let mut members = shifted(&self.groups[input_group].members, input_shift);
        let mut others = self.groups[output_group].members.clone();
        if let Some(position) = others.iter().rposition(|member| *member == output) {
            others.remove(position);
        }
        let others = shifted(&others, output_shift);
        if members.iter().any(|member| others.iter().any(|other| collide(member, other))) {
            return false;
        }

        members.extend(others);
        self.groups[input_group] = Group { members, alignment };
        self.groups[output_group].members.clear();
        for home in &mut self.homes {
            if home.group == input_group {
                home.offset += input_shift;
            } else if home.group == output_group {
                *home = Home { group: input_group, offset: home.offset + output_shift };
            }
        }
        true
    }

    /// The packing, with an offset for each buffer.
    fn solve(&self, limits: Limits, poll: &dyn Fn()) -> Packing {
        let packing = tuck_pack::pack_polling(&self.groups, limits, poll);
        let offsets = self.homes.iter().map(|home| packing.offsets[home.group] + home.offset);
        Packing { offsets: offsets.collect(), ..packing }
    }
}

fn shifted(members: &[Member], by: usize) -> Vec<Member> {
    let shift = |member: &Member| Member {
        bytes: member.bytes.start + by..member.bytes.end + by,
        lifetime: member.lifetime.clone(),
    };
    members.iter().map(shift).collect()
}

/// Whether two members hold one byte at one time.
fn collide(a: &Member, b: &Member) -> bool {
    a.bytes.start.max(b.bytes.start) < a.bytes.end.min(b.bytes.end)
        && a.lifetime.start.max(b.lifetime.start) < a.lifetime.end.min(b.lifetime.end)
}
