//! A group in the form that the searches work on.

use std::ops::Range;

use smallvec::SmallVec;
use typed_index_collections::TiVec;

use crate::group::{Group, Member};
use crate::range_set::RangeSet;

/// An item of a subproblem. Items are numbered in the order that their lifetimes start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct ItemId(u32);

impl From<usize> for ItemId {
    #[inline]
    fn from(position: usize) -> Self {
        Self(position as u32)
    }
}

impl From<ItemId> for usize {
    #[inline]
    fn from(ItemId(position): ItemId) -> Self {
        position as usize
    }
}

/// A table with one entry for each item of a subproblem.
pub(crate) type ItemMap<T> = TiVec<ItemId, T>;

/// A group that occupies something.
pub(crate) struct Item {
    /// Its position among the caller's groups.
    pub(crate) group: usize,
    /// They are disjoint, and none is empty. Once the item is in a subproblem, their lifetimes
    /// count its sections, and their ends are rounded up to its grain.
    pub(crate) members: SmallVec<[Member; 1]>,
    pub(crate) alignment: usize,
    /// The end of its highest byte, not rounded.
    pub(crate) extent: usize,
    /// From the first start of a member's lifetime to the last end.
    pub(crate) lifetime: Range<usize>,
}

impl Item {
    /// The item of the group at this position, unless the group occupies nothing.
    pub(crate) fn new(position: usize, group: &Group) -> Option<Self> {
        let members = disjoint(&group.members);
        let extent = members.iter().map(|member| member.bytes.end).max()?;
        let lifetime = joint_lifetime(&members);
        Some(Self { group: position, members, alignment: group.alignment.max(1), extent, lifetime })
    }

    /// The lowest offset that it may have from `offset` up.
    #[inline]
    pub(crate) fn align_up(&self, offset: usize) -> usize {
        // This is in every inner loop, where a division would show.
        if self.alignment.is_power_of_two() {
            (offset + self.alignment - 1) & !(self.alignment - 1)
        } else {
            offset.next_multiple_of(self.alignment)
        }
    }

    /// Bytes times sections.
    pub(crate) fn area(&self) -> u128 {
        let area = |member: &Member| member.bytes.len() as u128 * member.lifetime.len() as u128;
        self.members.iter().map(area).sum()
    }

    /// Whether it is one rectangle, which starts at its offset.
    pub(crate) fn is_plain(&self) -> bool {
        matches!(&self.members[..], [only] if only.bytes.start == 0)
    }
}

/// The shortest lifetime that holds those of all the members.
pub(crate) fn joint_lifetime(members: &[Member]) -> Range<usize> {
    let lifetimes = members.iter().map(|member| member.lifetime.clone());
    lifetimes.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).unwrap_or_default()
}

/// Members that occupy the same as `members`, but nothing twice.
fn disjoint(members: &[Member]) -> SmallVec<[Member; 1]> {
    let occupying =
        || members.iter().filter(|member| !member.bytes.is_empty() && !member.lifetime.is_empty());
    if members.len() <= 1 {
        return occupying().cloned().collect();
    }

    // Cut the bytes into slabs wherever a member starts or ends, and find when each slab is in use.
    let mut edges: Vec<usize> = occupying().flat_map(|it| [it.bytes.start, it.bytes.end]).collect();
    edges.sort_unstable();
    edges.dedup();
    let slab_from = |edge: usize| edges.partition_point(|&other| other < edge);
    let mut times_in_use = vec![RangeSet::default(); edges.len()];
    for member in occupying() {
        for times in &mut times_in_use[slab_from(member.bytes.start)..slab_from(member.bytes.end)] {
            times.insert(&member.lifetime);
        }
    }

    let mut pieces: SmallVec<[Member; 1]> = SmallVec::new();
    for (slab, times) in edges.windows(2).zip(&times_in_use) {
        for lifetime in times.ranges() {
            pieces.push(Member { bytes: slab[0]..slab[1], lifetime: lifetime.clone() });
        }
    }

    // Join the neighbours that have the same lifetime again.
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
