//! Which relative offsets make two items overlap. With these known, a search can forget shapes and
//! times.

use std::ops::{Index, Range};

use crate::budget::Budget;
use crate::problem::Part;
use crate::spans::Spans;

/// An item overlaps `other` if its offset, less that of `other`, is strictly between `under` and
/// `over`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Conflict {
    pub(crate) other: usize,
    pub(crate) under: isize,
    pub(crate) over: isize,
}

impl Conflict {
    /// The offsets that are ruled out when `other` is at `offset`.
    pub(crate) fn forbidden(&self, offset: usize) -> Range<usize> {
        offset.saturating_add_signed(self.under + 1)..offset.saturating_add_signed(self.over)
    }

    /// The same conflict of `item`, as `other` sees it.
    pub(crate) fn mirrored(&self, item: usize) -> Conflict {
        Conflict { other: item, under: -self.over, over: -self.under }
    }
}

/// The conflicts of each item. Two staircases of any number of members have only one between them.
pub(crate) struct Conflicts(Vec<Vec<Conflict>>);

/// Bounds the memory that the table takes, to about 100 MB.
const MOST_PAIRS: usize = 2_000_000;

impl Conflicts {
    /// Lists them, unless that would take too much memory or all of the budget.
    pub(crate) fn find(part: &Part, budget: &mut Budget) -> Option<Conflicts> {
        let mut counts = vec![0; part.items.len()];
        let mut pairs = 0;
        sweep(part, |item, conflict| {
            counts[item] += 1;
            counts[conflict.other] += 1;
            pairs += 1;
            budget.spend(6);
            (pairs <= MOST_PAIRS && !budget.is_spent()).then_some(())
        })?;
        let mut table: Vec<Vec<Conflict>> = counts.into_iter().map(Vec::with_capacity).collect();
        sweep(part, |item, conflict| {
            table[item].push(conflict);
            table[conflict.other].push(conflict.mirrored(item));
            Some(())
        })?;
        table.iter_mut().for_each(merge);
        Some(Conflicts(table))
    }

    /// How many there are, counted from both sides.
    pub(crate) fn count(&self) -> usize {
        self.0.iter().map(Vec::len).sum()
    }
}

impl Index<usize> for Conflicts {
    type Output = [Conflict];

    fn index(&self, item: usize) -> &[Conflict] {
        &self.0[item]
    }
}

/// Shows `visit` the conflicts of each member with what is alive at its birth, until it returns
/// `None`.
fn sweep(part: &Part, mut visit: impl FnMut(usize, Conflict) -> Option<()>) -> Option<()> {
    let mut events = Vec::new();
    for (index, item) in part.items.iter().enumerate() {
        for member in &item.members {
            events.push((member.lifetime.start, true, index, &member.bytes));
            events.push((member.lifetime.end, false, index, &member.bytes));
        }
    }
    events.sort_by_key(|&(section, is_birth, ..)| (section, is_birth));

    let mut occupied = vec![Spans::default(); part.items.len()];
    let mut alive: Vec<usize> = Vec::new();
    for (_, is_birth, item, bytes) in events {
        alive.retain(|&other| other != item);
        if is_birth {
            for &other in &alive {
                for span in occupied[other].ranges() {
                    let under = span.start.cast_signed() - bytes.end.cast_signed();
                    let over = span.end.cast_signed() - bytes.start.cast_signed();
                    visit(item, Conflict { other, under, over })?;
                }
            }
            occupied[item].insert(bytes);
        } else {
            occupied[item].remove(bytes);
        }
        if !occupied[item].ranges().is_empty() {
            alive.push(item);
        }
    }
    Some(())
}

fn merge(conflicts: &mut Vec<Conflict>) {
    conflicts.sort_unstable();
    conflicts.dedup_by(|next, kept| {
        let overlaps = next.other == kept.other && next.under < kept.over;
        if overlaps {
            kept.over = kept.over.max(next.over);
        }
        overlaps
    });
}
