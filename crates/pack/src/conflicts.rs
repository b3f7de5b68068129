//! Which relative offsets make two items overlap. With these known, a search can forget shapes and
//! times.

use std::ops::{ControlFlow, Index, Range};

use crate::fuel::Fuel;
use crate::item::{ItemId, ItemMap};
use crate::range_set::RangeSet;
use crate::subproblem::{Endpoint, Subproblem};

/// Bounds the memory that the table takes, to about 100 MB.
const MAX_PAIRS: usize = 2_000_000;

/// An item overlaps `other` if its offset, less that of `other`, is strictly between `under` and
/// `over`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Conflict {
    pub(crate) other: ItemId,
    /// The distance at which the item lies just under `other`.
    pub(crate) under: isize,
    /// The distance at which it lies just over `other`.
    pub(crate) over: isize,
}

impl Conflict {
    /// The offsets that are ruled out when `other` is at `offset`.
    pub(crate) fn forbidden(&self, offset: usize) -> Range<usize> {
        offset.saturating_add_signed(self.under + 1)..offset.saturating_add_signed(self.over)
    }

    /// The same conflict of `item`, as `other` sees it.
    pub(crate) fn mirrored(&self, item: ItemId) -> Self {
        Self { other: item, under: -self.over, over: -self.under }
    }
}

/// The conflicts of each item. Those that overlap are merged, so two staircases of any number of
/// members have only one between them.
pub(crate) struct Conflicts {
    by_item: ItemMap<Vec<Conflict>>,
}

impl Conflicts {
    /// Lists them, unless that would take too much memory or all of the fuel.
    pub(crate) fn find(problem: &Subproblem, fuel: &mut Fuel<'_>) -> Option<Self> {
        // They are counted first, so that no memory is taken for a table that is too large.
        let mut counts = problem.table(0usize);
        let mut pairs = 0;
        let counted = sweep(problem, |item, conflict| {
            counts[item] += 1;
            counts[conflict.other] += 1;
            pairs += 1;
            fuel.spend(6);
            if pairs > MAX_PAIRS || fuel.is_spent() {
                return ControlFlow::Break(());
            }
            ControlFlow::Continue(())
        });
        counted.continue_value()?;

        let mut by_item: ItemMap<Vec<Conflict>> =
            counts.into_iter().map(Vec::with_capacity).collect();
        let listed = sweep(problem, |item, conflict| {
            by_item[item].push(conflict);
            by_item[conflict.other].push(conflict.mirrored(item));
            ControlFlow::Continue(())
        });
        listed.continue_value()?;

        for conflicts in &mut by_item {
            merge_overlapping(conflicts);
        }
        Some(Self { by_item })
    }

    /// How many there are, counted from both sides.
    pub(crate) fn count(&self) -> usize {
        self.by_item.iter().map(Vec::len).sum()
    }
}

impl Index<ItemId> for Conflicts {
    type Output = [Conflict];

    fn index(&self, item: ItemId) -> &[Conflict] {
        &self.by_item[item]
    }
}

/// The start or the end of the lifetime of one member.
struct MemberEvent<'a> {
    section: usize,
    endpoint: Endpoint,
    item: ItemId,
    bytes: &'a Range<usize>,
}

/// Goes through time, and shows `visit` the conflicts of each member with what is alive at its
/// start.
fn sweep(
    problem: &Subproblem,
    mut visit: impl FnMut(ItemId, Conflict) -> ControlFlow<()>,
) -> ControlFlow<()> {
    let mut occupied = problem.table(RangeSet::default());
    let mut live_items: Vec<ItemId> = Vec::new();
    for MemberEvent { endpoint, item, bytes, .. } in member_events(problem) {
        // An item has no conflict with itself.
        live_items.retain(|&other| other != item);
        match endpoint {
            Endpoint::End => occupied[item].remove(bytes),
            Endpoint::Start => {
                for &other in &live_items {
                    for taken in occupied[other].ranges() {
                        let under = taken.start.cast_signed() - bytes.end.cast_signed();
                        let over = taken.end.cast_signed() - bytes.start.cast_signed();
                        visit(item, Conflict { other, under, over })?;
                    }
                }
                occupied[item].insert(bytes);
            }
        }
        if !occupied[item].is_empty() {
            live_items.push(item);
        }
    }
    ControlFlow::Continue(())
}

/// Every event, in the order of time.
fn member_events(problem: &Subproblem) -> Vec<MemberEvent<'_>> {
    let mut events = Vec::new();
    for (item, details) in problem.items.iter_enumerated() {
        for member in &details.members {
            let event =
                |section, endpoint| MemberEvent { section, endpoint, item, bytes: &member.bytes };
            events.push(event(member.lifetime.start, Endpoint::Start));
            events.push(event(member.lifetime.end, Endpoint::End));
        }
    }
    events.sort_by_key(|event| (event.section, event.endpoint));
    events
}

fn merge_overlapping(conflicts: &mut Vec<Conflict>) {
    conflicts.sort_unstable();
    conflicts.dedup_by(|next, kept| {
        let overlaps = next.other == kept.other && next.under < kept.over;
        if overlaps {
            kept.over = kept.over.max(next.over);
        }
        overlaps
    });
}
