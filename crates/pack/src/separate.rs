//! A complete search for items of any shape and alignment.
//!
//! Two items that overlap must be separated, with one or the other on top. A set of such decisions
//! has a least solution, found by pushing items up until every decision holds. If that overflows
//! the target, so does every other solution, and if nothing in it overlaps, it is a placement. So
//! trying both ways for each overlap misses nothing.
//!
//! Each push remembers its cause, so a failure names the decisions behind it and the search jumps
//! over the rest.

use std::collections::{BTreeSet, VecDeque};

use crate::budget::{Budget, Outcome};
use crate::conflicts::{Conflict, Conflicts};
use crate::problem::Part;

/// Indices into the stack of decisions.
type Blame = BTreeSet<usize>;

/// `upper` is at least `distance` above `lower`, which may be a negative distance.
#[derive(Clone, Copy)]
struct Separation {
    lower: usize,
    upper: usize,
    distance: isize,
}

impl Separation {
    fn over(item: usize, conflict: &Conflict) -> Separation {
        Separation { lower: conflict.other, upper: item, distance: conflict.over }
    }
}

struct Decision {
    separation: Separation,
    /// The other way, until it is tried.
    alternative: Option<Separation>,
    /// The earlier decisions that made the first way fail.
    blame: Blame,
    pushes_before: usize,
}

/// One rise of one item.
struct Push {
    item: usize,
    from: usize,
    /// The item's push before this one.
    previous: Option<usize>,
    decision: usize,
    /// The push of the lower item that this one passes on.
    cause: Option<usize>,
}

struct Search<'a> {
    part: &'a Part,
    conflicts: &'a Conflicts,
    order: &'a [usize],
    /// Each item's position in `order`.
    ranks: Vec<usize>,
    target: usize,
    /// The lowest target at which some failure so far would not have happened.
    least_overflow: usize,
    offsets: Vec<usize>,
    decisions: Vec<Decision>,
    /// For each item, the decisions in which it is the lower.
    carries: Vec<Vec<usize>>,
    pushes: Vec<Push>,
    last_push: Vec<Option<usize>>,
    /// The ranks of the items that may overlap one of lower rank.
    suspects: BTreeSet<usize>,
}

/// Decides whether a placement no higher than `target` exists. Overlaps among the first in `order`
/// are settled first.
pub(crate) fn search(
    part: &Part,
    conflicts: &Conflicts,
    order: &[usize],
    target: usize,
    budget: &mut Budget,
) -> Outcome {
    let count = order.len();
    let mut ranks = vec![0; count];
    for (rank, &item) in order.iter().enumerate() {
        ranks[item] = rank;
    }
    budget.spend(count);
    let mut search = Search {
        part,
        conflicts,
        order,
        ranks,
        target,
        least_overflow: usize::MAX,
        offsets: vec![0; count],
        decisions: Vec::new(),
        carries: vec![Vec::new(); count],
        pushes: Vec::new(),
        last_push: vec![None; count],
        suspects: (0..count).collect(),
    };
    while let Some(mut decision) = search.next_overlap(budget) {
        loop {
            let failure = search.decide(decision, budget);
            if budget.is_spent() {
                return Outcome::Unknown;
            }
            match failure.map(|blame| search.backjump(blame, budget)) {
                None => break,
                Some(None) => return Outcome::Refuted { bound: search.least_overflow },
                Some(Some(next)) => decision = next,
            }
        }
    }
    Outcome::Fits(search.offsets)
}

impl Search<'_> {
    /// The two ways to settle the first overlap, of which the first lifts the item of higher rank.
    fn next_overlap(&mut self, budget: &mut Budget) -> Option<Decision> {
        while let Some(&rank) = self.suspects.first() {
            let item = self.order[rank];
            budget.spend(8 + self.conflicts[item].len() / 4);
            let overlaps = self.conflicts[item]
                .iter()
                .filter(|c| self.ranks[c.other] < rank && self.overlaps(item, c));
            if let Some(conflict) = overlaps.min_by_key(|conflict| self.ranks[conflict.other]) {
                return Some(Decision {
                    separation: Separation::over(item, conflict),
                    alternative: Some(Separation::over(conflict.other, &conflict.mirrored(item))),
                    blame: Blame::new(),
                    pushes_before: self.pushes.len(),
                });
            }
            self.suspects.pop_first();
        }
        None
    }

    fn overlaps(&self, item: usize, conflict: &Conflict) -> bool {
        conflict.forbidden(self.offsets[conflict.other]).contains(&self.offsets[item])
    }

    /// Adds a decision and pushes items up until all hold. If they can't, says which are to blame.
    fn decide(&mut self, decision: Decision, budget: &mut Budget) -> Option<Blame> {
        let (root, pushes_before) = (decision.separation.lower, decision.pushes_before);
        let mut pending = VecDeque::from([self.decisions.len()]);
        self.carries[root].push(self.decisions.len());
        self.decisions.push(decision);
        while let Some(decision) = pending.pop_front()
            && !budget.is_spent()
        {
            budget.spend(2);
            let Separation { lower, upper, distance } = self.decisions[decision].separation;
            let from = self.offsets[upper];
            let offset = self.part.items[upper]
                .align_up(self.offsets[lower].saturating_add_signed(distance));
            if offset <= from {
                continue;
            }
            let previous = self.last_push[upper].replace(self.pushes.len());
            self.pushes.push(Push {
                item: upper,
                from,
                previous,
                decision,
                cause: self.last_push[lower],
            });
            self.move_to(upper, offset, budget);
            let height = offset + self.part.items[upper].extent;
            if height > self.target {
                self.least_overflow = self.least_overflow.min(height);
                return Some(self.chain(0).collect());
            }
            // A cycle would climb for ever, unless all that it gained came of rounding up to an
            // alignment.
            if upper == root {
                let cycle: Vec<usize> = self.chain(pushes_before).collect();
                budget.spend(cycle.len());
                if cycle
                    .iter()
                    .map(|&decision| self.decisions[decision].separation.distance)
                    .sum::<isize>()
                    > 0
                {
                    return Some(cycle.into_iter().collect());
                }
            }
            pending.extend(&self.carries[upper]);
        }
        None
    }

    /// The decisions behind the last push and its causes, as far back as the push at `first`.
    fn chain(&self, first: usize) -> impl Iterator<Item = usize> {
        let cause = move |push: &&Push| {
            push.cause.filter(|&cause| cause >= first).map(|cause| &self.pushes[cause])
        };
        std::iter::successors(self.pushes.last(), cause).map(|push| push.decision)
    }

    fn move_to(&mut self, item: usize, offset: usize, budget: &mut Budget) {
        self.offsets[item] = offset;
        budget.spend(8 + self.conflicts[item].len() / 2);
        for conflict in &self.conflicts[item] {
            if self.overlaps(item, conflict) {
                self.suspects.insert(self.ranks[item].max(self.ranks[conflict.other]));
            }
        }
    }

    /// Undoes decisions back to the last one in `blame` that has another way, and returns that way.
    fn backjump(&mut self, mut blame: Blame, budget: &mut Budget) -> Option<Decision> {
        while let Some(mut decision) = self.decisions.pop() {
            self.carries[decision.separation.lower].pop();
            for push in self.pushes.split_off(decision.pushes_before).into_iter().rev() {
                self.last_push[push.item] = push.previous;
                self.move_to(push.item, push.from, budget);
            }
            if blame.remove(&self.decisions.len()) {
                budget.spend(20 + 2 * (blame.len() + decision.blame.len()));
                blame.append(&mut decision.blame);
                if let Some(separation) = decision.alternative {
                    return Some(Decision { separation, alternative: None, blame, ..decision });
                }
            }
        }
        None
    }
}
