//! Cutting the problem into subproblems, and making each as small as it can be.
//!
//! Only which members are alive together matters, not when. So time is cut into **sections**, one
//! for each maximal set of members that are alive together. Three members alive over `0..5`, `2..9`
//! and `7..20` need just two: the middle one has both, and the others one each.

use std::collections::BinaryHeap;

use crate::group::{Group, Member};
use crate::item::{Item, ItemMap, joint_lifetime};

/// Items that share no time with any others, and so are packed on their own.
pub(crate) struct Subproblem {
    pub(crate) items: ItemMap<Item>,
    /// The number of sections.
    pub(crate) sections: usize,
    /// It divides the address of every member, so rounding their ends up to it makes no new
    /// overlap.
    pub(crate) grain: usize,
    /// The most bytes that are alive at once.
    pub(crate) live_bytes: usize,
    /// No packing is lower.
    pub(crate) lower_bound: usize,
}

impl Subproblem {
    /// Cuts the problem at every time that no group lives across.
    pub(crate) fn split(groups: &[Group]) -> Vec<Self> {
        let as_item = |(position, group)| Item::new(position, group);
        let mut items: Vec<Item> = groups.iter().enumerate().filter_map(as_item).collect();
        items.sort_by_key(|item| item.lifetime.start);

        let mut clusters: Vec<Vec<Item>> = Vec::new();
        let mut latest_end = 0;
        for item in items {
            let overlaps_earlier = item.lifetime.start < latest_end;
            latest_end = latest_end.max(item.lifetime.end);
            match clusters.last_mut() {
                Some(cluster) if overlaps_earlier => cluster.push(item),
                _ => clusters.push(vec![item]),
            }
        }
        clusters.into_iter().map(Self::new).collect()
    }

    fn new(mut items: Vec<Item>) -> Self {
        let grain = grain(&items);
        let mut members: Vec<&mut Member> =
            items.iter_mut().flat_map(|item| &mut item.members).collect();
        let sections = number_sections(&mut members);
        let loads = peak_loads(&mut members, sections, grain);
        for member in members {
            member.bytes.end = member.bytes.end.next_multiple_of(grain);
        }

        let mut lower_bound = loads.padded;
        for item in &mut items {
            item.lifetime = joint_lifetime(&item.members);
            // A group whose members take turns is higher than it is ever full.
            lower_bound = lower_bound.max(item.extent);
        }
        Self { items: items.into(), sections, grain, live_bytes: loads.exact, lower_bound }
    }

    /// A table that holds `initial` for each item.
    pub(crate) fn table<T: Clone>(&self, initial: T) -> ItemMap<T> {
        vec![initial; self.items.len()].into()
    }
}

/// The greatest number that divides every address at which a member can start.
fn grain(items: &[Item]) -> usize {
    let alignments = items.iter().map(|item| item.alignment);
    let starts = items.iter().flat_map(|item| &item.members).map(|member| member.bytes.start);
    alignments.chain(starts).fold(0, gcd)
}

/// The greatest common divisor.
pub(crate) fn gcd(mut a: usize, mut b: usize) -> usize {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

/// An end of a lifetime. At one time, the lifetimes that end come before those that start.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Endpoint {
    End,
    Start,
}

/// Rewrites the lifetimes in sections, and counts those.
fn number_sections(members: &mut [&mut Member]) -> usize {
    let mut events = Vec::with_capacity(2 * members.len());
    for (position, member) in members.iter().enumerate() {
        events.push((member.lifetime.start, Endpoint::Start, position));
        events.push((member.lifetime.end, Endpoint::End, position));
    }
    events.sort_unstable();

    let mut sections = 0;
    let mut previous = Endpoint::End;
    for (_, endpoint, position) in events {
        let lifetime = &mut members[position].lifetime;
        match endpoint {
            Endpoint::Start => lifetime.start = sections,
            Endpoint::End => {
                // The set of live members has stopped growing, so it was a maximal one.
                if previous == Endpoint::Start {
                    sections += 1;
                }
                lifetime.end = sections;
            }
        }
        previous = endpoint;
    }
    sections
}

/// The greatest loads of any section.
#[derive(Default)]
struct PeakLoads {
    /// The bytes that are alive.
    exact: usize,
    /// Those, with every member but the top one padded to the grain.
    padded: usize,
}

/// The bytes of some members, and the padding that rounds each up to the grain.
#[derive(Clone, Copy, Default)]
struct Load {
    bytes: usize,
    padding: usize,
}

/// The padding of one member. The greatest is at the top of a heap.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct MemberPadding {
    bytes: usize,
    lifetime_end: usize,
}

fn peak_loads(members: &mut [&mut Member], sections: usize, grain: usize) -> PeakLoads {
    members.sort_by_key(|member| member.lifetime.start);
    let mut upcoming = members.iter().peekable();
    let mut ending_at = vec![Load::default(); sections + 1];
    let mut paddings = BinaryHeap::new();
    let mut live = Load::default();
    let mut peaks = PeakLoads::default();

    for section in 0..sections {
        live.bytes -= ending_at[section].bytes;
        live.padding -= ending_at[section].padding;
        while let Some(member) = upcoming.next_if(|member| member.lifetime.start == section) {
            let padding = member.bytes.end.next_multiple_of(grain) - member.bytes.end;
            for load in [&mut live, &mut ending_at[member.lifetime.end]] {
                load.bytes += member.bytes.len();
                load.padding += padding;
            }
            paddings.push(MemberPadding { bytes: padding, lifetime_end: member.lifetime.end });
        }

        // The top member needs no padding, and at best it is the one that has most.
        while paddings.peek().is_some_and(|padding| padding.lifetime_end <= section) {
            paddings.pop();
        }
        let spared = paddings.peek().map_or(0, |padding| padding.bytes);
        peaks.exact = peaks.exact.max(live.bytes);
        peaks.padded = peaks.padded.max(live.bytes + live.padding - spared);
    }
    peaks
}
