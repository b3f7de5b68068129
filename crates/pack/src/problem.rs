//! The caller's groups in the form that the searches work on.

use std::collections::BinaryHeap;
use std::ops::Range;

use smallvec::SmallVec;

use crate::spans::Spans;
use crate::{Group, Member};

/// A group that occupies something.
pub(crate) struct Item {
    /// Its index among the caller's groups.
    pub(crate) group: usize,
    /// Disjoint and not empty. In a [`Part`], lifetimes count sections and ends are rounded up to
    /// the grain.
    pub(crate) members: SmallVec<[Member; 1]>,
    pub(crate) alignment: usize,
    /// The end of its highest byte, not rounded.
    pub(crate) extent: usize,
    /// From the first birth of a member to the last death.
    pub(crate) lifetime: Range<usize>,
}

impl Item {
    fn new(index: usize, group: &Group) -> Option<Item> {
        let members = disjoint(&group.members);
        let extent = members.iter().map(|member| member.bytes.end).max()?;
        Some(Item {
            group: index,
            lifetime: hull(&members),
            members,
            alignment: group.alignment.max(1),
            extent,
        })
    }

    /// The lowest offset that it may have from `offset` up.
    #[inline]
    pub(crate) fn align_up(&self, offset: usize) -> usize {
        if self.alignment.is_power_of_two() {
            (offset + self.alignment - 1) & !(self.alignment - 1)
        } else {
            offset.next_multiple_of(self.alignment)
        }
    }

    /// Bytes times sections.
    pub(crate) fn area(&self) -> u128 {
        self.members
            .iter()
            .map(|member| member.bytes.len() as u128 * member.lifetime.len() as u128)
            .sum()
    }
}

/// Items that share no time with any others, and so are packed on their own.
///
/// Time is cut into *sections*, one for each maximal set of members that are alive together.
pub(crate) struct Part {
    /// In order of birth.
    pub(crate) items: Vec<Item>,
    pub(crate) sections: usize,
    /// Divides the address of every member, so rounding their ends up to it makes no new overlap.
    pub(crate) grain: usize,
    pub(crate) live_bytes: usize,
    /// No packing is lower.
    pub(crate) bound: usize,
}

/// An offset for each item of a part.
pub(crate) struct Placement {
    pub(crate) offsets: Vec<usize>,
    pub(crate) height: usize,
}

impl Placement {
    pub(crate) fn new(part: &Part, offsets: Vec<usize>) -> Placement {
        let height = part
            .items
            .iter()
            .zip(&offsets)
            .map(|(item, offset)| offset + item.extent)
            .max()
            .unwrap_or(0);
        Placement { offsets, height }
    }
}

impl Part {
    /// Cuts the problem at every time that no group lives across.
    pub(crate) fn split(groups: &[Group]) -> Vec<Part> {
        let mut items: Vec<Item> =
            groups.iter().enumerate().filter_map(|(i, group)| Item::new(i, group)).collect();
        items.sort_by_key(|item| item.lifetime.start);
        let mut runs: Vec<Vec<Item>> = Vec::new();
        let mut last_death = 0;
        for item in items {
            let lifetime = item.lifetime.clone();
            match runs.last_mut() {
                Some(run) if lifetime.start < last_death => run.push(item),
                _ => runs.push(vec![item]),
            }
            last_death = last_death.max(lifetime.end);
        }
        runs.into_iter().map(Part::new).collect()
    }

    fn new(mut items: Vec<Item>) -> Part {
        let grain = grain(&items);
        let mut members: Vec<&mut Member> =
            items.iter_mut().flat_map(|item| &mut item.members).collect();
        let sections = number_sections(&mut members);
        let (live_bytes, bound) = peaks(&mut members, sections, grain);
        for member in members {
            member.bytes.end = member.bytes.end.next_multiple_of(grain);
        }
        let mut part = Part { items, sections, grain, live_bytes, bound };
        for item in &mut part.items {
            item.lifetime = hull(&item.members);
            part.bound = part.bound.max(item.extent);
        }
        part
    }
}

fn hull(members: &[Member]) -> Range<usize> {
    let lifetimes = members.iter().map(|member| member.lifetime.clone());
    lifetimes.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// Members that occupy the same as `members`, but nothing twice.
fn disjoint(members: &[Member]) -> SmallVec<[Member; 1]> {
    let occupied =
        || members.iter().filter(|member| !member.bytes.is_empty() && !member.lifetime.is_empty());
    if members.len() <= 1 {
        return occupied().cloned().collect();
    }
    let mut edges: Vec<usize> =
        occupied().flat_map(|member| [member.bytes.start, member.bytes.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    let mut times = vec![Spans::default(); edges.len()];
    for member in occupied() {
        let slab = |edge| edges.partition_point(|&other| other < edge);
        for time in &mut times[slab(member.bytes.start)..slab(member.bytes.end)] {
            time.insert(&member.lifetime);
        }
    }
    let mut pieces: SmallVec<[Member; 1]> = SmallVec::new();
    for (slab, time) in edges.windows(2).zip(&times) {
        pieces.extend(
            time.ranges()
                .iter()
                .map(|time| Member { bytes: slab[0]..slab[1], lifetime: time.clone() }),
        );
    }
    pieces.sort_by_key(|piece| (piece.lifetime.start, piece.lifetime.end, piece.bytes.start));
    pieces.dedup_by(|upper, lower| {
        let joins = upper.lifetime == lower.lifetime && upper.bytes.start == lower.bytes.end;
        if joins {
            lower.bytes.end = upper.bytes.end;
        }
        joins
    });
    pieces
}

/// The greatest number that divides every address at which a member can start.
fn grain(items: &[Item]) -> usize {
    let starts = items.iter().flat_map(|item| &item.members).map(|member| member.bytes.start);
    items.iter().map(|item| item.alignment).chain(starts).fold(0, gcd)
}

pub(crate) fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// Rewrites the lifetimes in sections, and counts those. A section ends at the first death after a
/// birth.
fn number_sections(members: &mut [&mut Member]) -> usize {
    let mut events: Vec<(usize, bool, usize)> = Vec::with_capacity(2 * members.len());
    for (index, member) in members.iter().enumerate() {
        events.extend([(member.lifetime.start, true, index), (member.lifetime.end, false, index)]);
    }
    events.sort_unstable();
    let (mut sections, mut growing) = (0, false);
    for (_, is_birth, index) in events {
        if is_birth {
            members[index].lifetime.start = sections;
        } else {
            sections += usize::from(growing);
            members[index].lifetime.end = sections;
        }
        growing = is_birth;
    }
    sections
}

/// The most bytes alive at once, and the most when all but the top member are padded to the grain.
fn peaks(members: &mut [&mut Member], sections: usize, grain: usize) -> (usize, usize) {
    members.sort_by_key(|member| member.lifetime.start);
    let mut unborn = members.iter().peekable();
    let mut dying = vec![(0, 0); sections + 1];
    let mut paddings = BinaryHeap::new();
    let (mut live, mut padding, mut most_live, mut most_padded) = (0, 0, 0, 0);
    for section in 0..sections {
        live -= dying[section].0;
        padding -= dying[section].1;
        while let Some(Member { bytes, lifetime }) =
            unborn.next_if(|member| member.lifetime.start == section)
        {
            let pad = bytes.end.next_multiple_of(grain) - bytes.end;
            live += bytes.len();
            padding += pad;
            dying[lifetime.end].0 += bytes.len();
            dying[lifetime.end].1 += pad;
            paddings.push((pad, lifetime.end));
        }
        while paddings.peek().is_some_and(|&(_, death)| death <= section) {
            paddings.pop();
        }
        most_live = most_live.max(live);
        most_padded = most_padded.max(live + padding - paddings.peek().map_or(0, |&(pad, _)| pad));
    }
    (most_live, most_padded)
}
