//! A complete search for items of any shape and alignment.
//!
//! Two items that overlap must be separated, with one or the other on top. A set of such decisions
//! has a least solution, found by pushing items up until every decision holds. If that overflows
//! the target, so does every other solution, and if nothing in it overlaps, it is the answer. So
//! trying both ways for each overlap misses nothing.
//!
//! Each push remembers its cause. So a failure names the decisions behind it, and the search jumps
//! back over the rest. That is conflict-directed backjumping.

use std::collections::{BTreeSet, VecDeque};

use crate::conflicts::{Conflict, Conflicts};
use crate::fuel::Fuel;
use crate::item::{ItemId, ItemMap};
use crate::solution::SearchVerdict;
use crate::subproblem::Subproblem;

/// A position in the stack of decisions.
type Level = usize;

/// The decisions that together cause a failure.
type Blame = BTreeSet<Level>;

/// `upper` is at least `distance` above `lower`. The distance may be negative, if their shapes
/// nest.
#[derive(Clone, Copy)]
struct Separation {
    lower: ItemId,
    upper: ItemId,
    distance: isize,
}

impl Separation {
    /// Settles a conflict of `item` with that item on top.
    fn on_top(item: ItemId, conflict: &Conflict) -> Self {
        Self { lower: conflict.other, upper: item, distance: conflict.over }
    }
}

/// How one overlap is settled.
struct SeparationChoice {
    separation: Separation,
    /// The other way, until it is tried.
    alternative: Option<Separation>,
    /// The earlier decisions that made the first way fail.
    blame: Blame,
    /// How many pushes there were when it was made.
    pushes_before: usize,
}

/// One rise of one item. Other pushes are known by their positions in the trail.
struct Push {
    item: ItemId,
    old_offset: usize,
    /// The item's push before this one.
    previous: Option<usize>,
    /// The decision that called for it.
    level: Level,
    /// The push of the lower item that this one passes on.
    cause: Option<usize>,
}

/// Decides whether a solution no higher than `target` exists. Overlaps among the first items in
/// `order` are settled first.
pub(crate) fn search(
    problem: &Subproblem,
    conflicts: &Conflicts,
    order: &[ItemId],
    target: usize,
    fuel: &mut Fuel<'_>,
) -> SearchVerdict {
    fuel.spend(order.len());
    let mut search = SeparationSearch::new(problem, conflicts, order, target);
    while let Some(mut decision) = search.next_overlap(fuel) {
        loop {
            let outcome = search.decide(decision, fuel);
            if fuel.is_spent() {
                return SearchVerdict::Unknown;
            }
            let Err(blame) = outcome else { break };
            match search.backjump(blame, fuel) {
                Some(other_way) => decision = other_way,
                None => return SearchVerdict::Refuted { lower_bound: search.least_overflow },
            }
        }
    }
    SearchVerdict::Fits(search.offsets)
}

struct SeparationSearch<'a> {
    problem: &'a Subproblem,
    conflicts: &'a Conflicts,
    order: &'a [ItemId],
    /// Each item's position in `order`.
    ranks: ItemMap<usize>,
    target: usize,
    /// The lowest target at which some failure so far would not have happened.
    least_overflow: usize,

    /// The least offsets at which all the decisions hold.
    offsets: ItemMap<usize>,
    decisions: Vec<SeparationChoice>,
    /// For each item, the decisions in which it is the lower.
    supports: ItemMap<Vec<Level>>,
    /// The trail, from which pushes are undone.
    pushes: Vec<Push>,
    last_push: ItemMap<Option<usize>>,
    /// The ranks of the items that may overlap one of lower rank.
    suspects: BTreeSet<usize>,
}

impl<'a> SeparationSearch<'a> {
    /// Every item starts at offset 0.
    fn new(
        problem: &'a Subproblem,
        conflicts: &'a Conflicts,
        order: &'a [ItemId],
        target: usize,
    ) -> Self {
        let mut ranks = problem.table(0);
        for (rank, &item) in order.iter().enumerate() {
            ranks[item] = rank;
        }
        Self {
            problem,
            conflicts,
            order,
            ranks,
            target,
            least_overflow: usize::MAX,
            offsets: problem.table(0),
            decisions: Vec::new(),
            supports: problem.table(Vec::new()),
            pushes: Vec::new(),
            last_push: problem.table(None),
            suspects: (0..order.len()).collect(),
        }
    }

    /// The two ways to settle the first overlap, of which the first lifts the item of higher rank.
    fn next_overlap(&mut self, fuel: &mut Fuel<'_>) -> Option<SeparationChoice> {
        while let Some(&rank) = self.suspects.first() {
            let item = self.order[rank];
            fuel.spend(8 + self.conflicts[item].len() / 4);
            let is_open = |it: &&Conflict| self.ranks[it.other] < rank && self.overlaps(item, it);
            let open = self.conflicts[item].iter().filter(is_open);
            if let Some(conflict) = open.min_by_key(|conflict| self.ranks[conflict.other]) {
                return Some(SeparationChoice {
                    separation: Separation::on_top(item, conflict),
                    alternative: Some(Separation::on_top(conflict.other, &conflict.mirrored(item))),
                    blame: Blame::new(),
                    pushes_before: self.pushes.len(),
                });
            }
            self.suspects.pop_first();
        }
        None
    }

    fn overlaps(&self, item: ItemId, conflict: &Conflict) -> bool {
        conflict.forbidden(self.offsets[conflict.other]).contains(&self.offsets[item])
    }

    /// Adds a decision, and pushes items up until all hold. If they can't, says which are to blame.
    fn decide(&mut self, decision: SeparationChoice, fuel: &mut Fuel<'_>) -> Result<(), Blame> {
        let base = decision.separation.lower;
        let pushes_before = decision.pushes_before;
        let new_level = self.decisions.len();
        self.supports[base].push(new_level);
        self.decisions.push(decision);

        let mut worklist = VecDeque::from([new_level]);
        while let Some(level) = worklist.pop_front()
            && !fuel.is_spent()
        {
            fuel.spend(2);
            let Some(pushed) = self.enforce(level, fuel) else { continue };

            let top = self.offsets[pushed] + self.problem.items[pushed].extent;
            if top > self.target {
                self.least_overflow = self.least_overflow.min(top);
                return Err(self.causes_of_last_push(0).collect());
            }
            // The pushes have come round to the item that they started from.
            if pushed == base {
                self.check_cycle(pushes_before, fuel)?;
            }
            worklist.extend(&self.supports[pushed]);
        }
        Ok(())
    }

    /// Pushes the upper item of a decision up, unless the decision holds already. Gives that item.
    fn enforce(&mut self, level: Level, fuel: &mut Fuel<'_>) -> Option<ItemId> {
        let Separation { lower, upper, distance } = self.decisions[level].separation;
        let old_offset = self.offsets[upper];
        let least_offset = self.offsets[lower].saturating_add_signed(distance);
        let offset = self.problem.items[upper].align_up(least_offset);
        if offset <= old_offset {
            return None;
        }

        let previous = self.last_push[upper].replace(self.pushes.len());
        let cause = self.last_push[lower];
        self.pushes.push(Push { item: upper, old_offset, previous, level, cause });
        self.move_to(upper, offset, fuel);
        Some(upper)
    }

    /// Blames a cycle of decisions that would climb for ever. It wouldn't if all that it has gained
    /// came of rounding up to alignments.
    fn check_cycle(&self, first_push: usize, fuel: &mut Fuel<'_>) -> Result<(), Blame> {
        let cycle: Vec<Level> = self.causes_of_last_push(first_push).collect();
        fuel.spend(cycle.len());
        let gain: isize = cycle.iter().map(|&it| self.decisions[it].separation.distance).sum();
        if gain > 0 { Err(cycle.into_iter().collect()) } else { Ok(()) }
    }

    /// The decisions behind the last push and its causes, as far back as `first_push`.
    fn causes_of_last_push(&self, first_push: usize) -> impl Iterator<Item = Level> {
        let cause = move |push: &&Push| {
            push.cause.filter(|&cause| cause >= first_push).map(|cause| &self.pushes[cause])
        };
        std::iter::successors(self.pushes.last(), cause).map(|push| push.level)
    }

    /// Gives an item another offset, and notes the overlaps that this makes.
    fn move_to(&mut self, item: ItemId, offset: usize, fuel: &mut Fuel<'_>) {
        self.offsets[item] = offset;
        fuel.spend(8 + self.conflicts[item].len() / 2);
        for conflict in &self.conflicts[item] {
            if self.overlaps(item, conflict) {
                self.suspects.insert(self.ranks[item].max(self.ranks[conflict.other]));
            }
        }
    }

    /// Undoes decisions back to the last one in `blame` that has another way, and returns that way.
    fn backjump(&mut self, mut blame: Blame, fuel: &mut Fuel<'_>) -> Option<SeparationChoice> {
        while let Some(mut decision) = self.decisions.pop() {
            self.supports[decision.separation.lower].pop();
            for push in self.pushes.split_off(decision.pushes_before).into_iter().rev() {
                self.last_push[push.item] = push.previous;
                self.move_to(push.item, push.old_offset, fuel);
            }

            let level = self.decisions.len();
            if !blame.remove(&level) {
                continue;
            }
            // If both ways have failed, the blame passes to the causes of either failure.
            fuel.spend(20 + 2 * (blame.len() + decision.blame.len()));
            blame.append(&mut decision.blame);
            if let Some(separation) = decision.alternative {
                return Some(SeparationChoice { separation, alternative: None, blame, ..decision });
            }
        }
        None
    }
}
