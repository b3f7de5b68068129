//! Offsets at which a caller can [feed state back](crate::feedback), on one tile.
//!
//! The packer gets one more instant after the run, at which the outputs are alive. An input is kept
//! **apart** from them by being alive then too. Or it is **tied** to its successor: their buffers
//! become one group, in which the two have the same bytes.

use tuck_ir::Value;
use tuck_pack::{Group, Limits, Member, Packing, Proof};
use tuck_program::Program;

use crate::feedback::{FeedbackPair, bytes_in_buffer, feedback_pairs};
use crate::ranges::intersect;

/// A packing of a program's `groups` in which every successor can be copied to its input.
pub(super) fn pack(
    program: &Program,
    groups: &[Group],
    limits: Limits,
    poll: &dyn Fn(),
) -> Packing {
    // Most packings are safe as they are, so the problem is first solved without constraints.
    let unconstrained = tuck_pack::pack_polling(groups, limits, poll);
    let plan = &program.plan;
    let mut pairs = feedback_pairs(&plan.graph);
    // Only a program that was given as text has inputs that offsets can't help.
    pairs.retain(|pair| {
        let has_offset = |value: Value| program.address(value).is_some();
        // A successor in another memory must not be copied over an output in this one.
        let is_elsewhere = program.buffer_of(pair.successor).is_none();
        has_offset(pair.input)
            && (has_offset(pair.successor) || is_elsewhere)
            && !pair.is_unsafe_within_buffer(plan)
    });
    let bytes_in_arena = |value: Value| {
        let Some(buffer) = buffer_index(program, value) else { return 0..0 };
        let bytes = bytes_in_buffer(plan, value);
        let offset = unconstrained.offsets[buffer];
        offset + bytes.start..offset + bytes.end
    };
    if !pairs.iter().any(|pair| pair.is_unsafe(&plan.graph, bytes_in_arena)) {
        return unconstrained;
    }

    let apart = FeedbackProblem::keeping_apart(program, groups, &pairs);
    let mut tied = apart.clone();
    let mut has_ties = false;
    for pair in &pairs {
        has_ties |= tied.tie(pair);
    }
    let mut best = tied.solve(limits, poll);
    if has_ties {
        // Ties never add to what is alive, but a larger group is harder to place.
        if best.height > unconstrained.height {
            best = std::cmp::min_by_key(best, apart.solve(limits, poll), |packing| packing.height);
        }
        // Some mixture of the two might be lower still.
        best.proof = Proof::BestFound;
    }
    if unconstrained.proof == Proof::Optimal && best.height == unconstrained.height {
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
struct PlaceInGroup {
    group: usize,
    offset: usize,
}

/// A value's bytes at the instant after the run.
struct AfterRun {
    group: usize,
    member: Member,
}

/// The groups to pack, of which one may hold several buffers.
#[derive(Clone)]
struct FeedbackProblem<'a> {
    program: &'a Program,
    groups: Vec<Group>,
    /// For each buffer.
    places: Vec<PlaceInGroup>,
    /// The instant after the run.
    end: usize,
}

impl<'a> FeedbackProblem<'a> {
    /// The problem in which the outputs and the paired inputs are all alive after the run.
    fn keeping_apart(program: &'a Program, groups: &[Group], pairs: &[FeedbackPair]) -> Self {
        let places = (0..groups.len()).map(|group| PlaceInGroup { group, offset: 0 }).collect();
        let members = groups.iter().flat_map(|group| &group.members);
        let end = members.map(|member| member.lifetime.end).max().unwrap_or(0);
        let mut problem = Self { program, groups: groups.to_vec(), places, end };
        let outputs = program.plan.graph.results().map(|output| output.value);
        for value in outputs.chain(pairs.iter().map(|pair| pair.input)) {
            if let Some(AfterRun { group, member }) = problem.after_the_run(value) {
                problem.groups[group].members.push(member);
            }
        }
        problem
    }

    fn after_the_run(&self, value: Value) -> Option<AfterRun> {
        let place = self.places[buffer_index(self.program, value)?];
        let bytes = bytes_in_buffer(&self.program.plan, value);
        let member = Member {
            bytes: place.offset + bytes.start..place.offset + bytes.end,
            lifetime: self.end..self.end + 1,
        };
        Some(AfterRun { group: place.group, member })
    }

    /// Gives an input its successor's bytes, and says whether that could be done.
    fn tie(&mut self, pair: &FeedbackPair) -> bool {
        let Some(input) = self.after_the_run(pair.input) else { return false };
        let Some(output) = self.after_the_run(pair.successor) else { return false };
        if input.group == output.group {
            return false;
        }

        // The group in which the value comes earlier moves up, until the two coincide.
        let start = input.member.bytes.start.max(output.member.bytes.start);
        let input_shift = start - input.member.bytes.start;
        let output_shift = start - output.member.bytes.start;
        let alignment = self.groups[input.group].alignment.max(self.groups[output.group].alignment);
        if !(input_shift + output_shift).is_multiple_of(alignment) {
            return false;
        }

        // After the run the input's member stands for both. It still collides with any other output
        // that lies over the successor, which rules the tie out.
        let mut members = shifted(&self.groups[input.group].members, input_shift);
        let mut others = self.groups[output.group].members.clone();
        if let Some(position) = others.iter().rposition(|member| *member == output.member) {
            others.remove(position);
        }
        let others = shifted(&others, output_shift);
        if members.iter().any(|member| others.iter().any(|other| collide(member, other))) {
            return false;
        }

        members.extend(others);
        self.groups[input.group] = Group { members, alignment };
        self.groups[output.group].members.clear();
        for place in &mut self.places {
            if place.group == input.group {
                place.offset += input_shift;
            } else if place.group == output.group {
                *place = PlaceInGroup { group: input.group, offset: place.offset + output_shift };
            }
        }
        true
    }

    /// The packing, with an offset for each buffer.
    fn solve(&self, limits: Limits, poll: &dyn Fn()) -> Packing {
        let packing = tuck_pack::pack_polling(&self.groups, limits, poll);
        let offsets = self.places.iter().map(|place| packing.offsets[place.group] + place.offset);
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
    intersect(&a.bytes, &b.bytes) && intersect(&a.lifetime, &b.lifetime)
}
