//! Sizes and lifetimes to offsets. This is dynamic storage allocation, which is NP-hard.
//!
//! [`pack`] cuts the problem into subproblems that share no time (`subproblem`). It packs each by
//! first fit in a few orders (`first_fit`), which is often optimal. While effort remains, four
//! searches take turns at lowering the highest subproblem (`portfolio`):
//!
//! | Search | Takes | Complete | Good at |
//! |---|---|---|---|
//! | `evict` | anything | no | streams of many groups that interlock |
//! | `reorder` | anything | no | long programs with many local peaks |
//! | `separate` | anything | yes | a few big groups that interlock |
//! | `skyline` | plain buffers | yes | many buffers that fit with no byte to spare |
//!
//! Last, the items that had no cause to move go back to where first fit puts them (`settle`).
//!
//! A complete search can also prove that no lower packing exists. Work is counted and not timed
//! (`fuel`), and random choices have a fixed seed, so every machine finds the same packing.

mod conflicts;
mod evict;
mod first_fit;
mod fuel;
mod group;
mod item;
mod occupancy;
mod portfolio;
mod range_set;
mod reorder;
mod separate;
mod settle;
mod skyline;
mod solution;
mod subproblem;

use std::collections::BinaryHeap;

use fuel::Fuel;
pub use group::{Group, Member};
use portfolio::{Goal, Portfolio};
use subproblem::Subproblem;

/// A height is worth all the effort if it is above the lower bound by one part in this many.
const FAR_RATIO: usize = 16;

/// When to stop looking for a lower packing.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A height that is good enough. Without one, the height is minimised.
    pub capacity: Option<usize>,
    /// A height that the caller knows no packing to be below. The search stops there.
    pub floor: usize,
    /// A count of elementary work, of which a million take very roughly 10 ms. With 0, only the
    /// quick heuristics run.
    pub effort: u64,
    /// The effort that is spent however near the lower bound the height is. The last bytes can take
    /// far longer than all the others, so any more goes by the square of what is left to gain.
    pub least_effort: u64,
}

impl Limits {
    /// Limits that give the last bytes as much effort as the first.
    pub fn new(capacity: Option<usize>, effort: u64) -> Self {
        Self { capacity, floor: 0, effort, least_effort: effort }
    }

    /// The most effort to spend in all, while the height is `gap` above the lower bound.
    fn effort_for(&self, gap: usize, lower_bound: usize) -> u64 {
        let gap_worth_all = (lower_bound / FAR_RATIO).max(1);
        let share = gap.min(gap_worth_all) as f64 / gap_worth_all as f64;
        self.least_effort.max((self.effort as f64 * share * share) as u64)
    }
}

/// What is known about the packings that were not returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Proof {
    /// No lower height exists.
    Optimal,
    /// Nothing fits the capacity.
    Impossible,
    /// A lower height may exist.
    BestFound,
}

/// Offsets at which no two groups hold the same byte at the same time.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packing {
    /// The offset of each group, in the order given.
    pub offsets: Vec<usize>,
    /// The end of the highest byte that is ever occupied.
    pub height: usize,
    /// The most bytes alive at once, which no height is below.
    pub live_bytes: usize,
    /// Whether anything better exists.
    pub proof: Proof,
}

/// Gives each group an offset. The packing is always valid, even when it is over the capacity, and
/// the same arguments always give the same one.
pub fn pack(groups: &[Group], limits: Limits) -> Packing {
    pack_polling(groups, limits, &|| ())
}

/// As [`pack`], and calls `poll` often. That may unwind, to give the work up.
pub fn pack_polling(groups: &[Group], limits: Limits, poll: &dyn Fn()) -> Packing {
    let problems = Subproblem::split(groups);
    let lower_bound =
        problems.iter().map(|problem| problem.lower_bound).fold(limits.floor, usize::max);
    let goal = Goal::new(lower_bound, limits.capacity);
    let mut portfolios: Vec<Portfolio<'_>> =
        problems.iter().map(|problem| Portfolio::new(problem, goal, poll)).collect();
    let lower_bound = lower_highest(&mut portfolios, lower_bound, limits, poll);

    let found_height = portfolios.iter().map(|portfolio| portfolio.best.height).max().unwrap_or(0);

    // A group that occupies nothing is in no subproblem, and stays at 0.
    let mut offsets = vec![0; groups.len()];
    let mut height = 0;
    for (problem, portfolio) in problems.iter().zip(portfolios) {
        let solution = settle::settled(problem, portfolio.best, found_height, poll);
        height = height.max(solution.height);
        for (item, &offset) in problem.items.iter().zip(&solution.offsets) {
            offsets[item.group] = offset;
        }
    }

    let live_bytes = problems.iter().map(|problem| problem.live_bytes).max().unwrap_or(0);
    let proof = match limits.capacity {
        Some(capacity) if capacity < lower_bound => Proof::Impossible,
        _ if height == lower_bound => Proof::Optimal,
        _ => Proof::BestFound,
    };
    Packing { offsets, height, live_bytes, proof }
}

/// A subproblem in the queue for turns. The highest is the greatest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Queued {
    height: usize,
    position: usize,
}

/// Searches until every subproblem is low enough or the effort is spent. It returns the lower
/// bound, which the searches may have raised.
fn lower_highest(
    portfolios: &mut [Portfolio<'_>],
    mut lower_bound: usize,
    limits: Limits,
    poll: &dyn Fn(),
) -> usize {
    let mut queue = BinaryHeap::with_capacity(portfolios.len());
    for (position, portfolio) in portfolios.iter().enumerate() {
        queue.push(Queued { height: portfolio.best.height, position });
    }

    // Only the highest subproblem decides the height, so it always gets the next turn.
    let mut fuel = Fuel::new(limits.effort, poll);
    while let Some(mut highest) = queue.peek_mut() {
        let goal = Goal::new(lower_bound, limits.capacity);
        if highest.height <= goal.height || fuel.is_spent() {
            break;
        }
        let spent = limits.effort - fuel.left();
        if spent >= limits.effort_for(highest.height - lower_bound, lower_bound) {
            break;
        }
        let portfolio = &mut portfolios[highest.position];
        portfolio.take_turn(goal, &mut fuel);
        lower_bound = lower_bound.max(portfolio.lower_bound);
        highest.height = portfolio.best.height;
    }
    lower_bound
}
