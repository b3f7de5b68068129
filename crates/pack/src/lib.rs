//! Sizes and lifetimes to offsets.
//!
//! [`pack`] cuts the problem into parts that share no time (`problem`), and packs each by first fit
//! in a few orders (`first_fit`), which is often optimal. While effort remains, four searches take
//! turns (`portfolio`) at lowering the highest part:
//!
//! | Search | Takes | Complete | Good at |
//! |---|---|---|---|
//! | `evict` | anything | no | streams of many groups that interlock |
//! | `reorder` | anything | no | long programs with many local peaks |
//! | `separate` | anything | yes | a few big groups that interlock |
//! | `skyline` | plain buffers | yes | many buffers that fit with no byte to spare |

mod budget;
mod conflicts;
mod evict;
mod first_fit;
mod portfolio;
mod problem;
mod reorder;
mod separate;
mod skyline;
mod spans;

use std::collections::BinaryHeap;
use std::ops::Range;

use budget::Budget;
use portfolio::{Goal, Portfolio};
use problem::Part;

/// Bytes that are occupied for a time. A member with no bytes or no lifetime occupies nothing.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Member {
    /// Relative to the group's offset.
    pub bytes: Range<usize>,
    /// Half-open, in any unit: only the order of the times matters.
    pub lifetime: Range<usize>,
}

/// Members that keep their relative positions, and may overlap each other. A plain buffer is a
/// group of one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Group {
    /// What the group occupies, and when.
    pub members: Vec<Member>,
    /// The group's offset is a multiple of this. At least 1.
    pub alignment: usize,
}

/// When to stop looking for a lower packing.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// A height that is good enough. Without one, the height is minimised.
    pub capacity: Option<usize>,
    /// A count of elementary work, of which a million take very roughly 10 ms. With 0, only the
    /// quick heuristics run.
    pub effort: u64,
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
    /// One a group, in the order given.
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

/// The same, and calls `poll` often. That may unwind, to give the work up.
pub fn pack_polling(groups: &[Group], limits: Limits, poll: &dyn Fn()) -> Packing {
    let parts = Part::split(groups);
    let mut bound = parts.iter().map(|part| part.bound).max().unwrap_or(0);
    let goal = |bound: usize| bound.max(limits.capacity.unwrap_or(0));
    let mut portfolios: Vec<_> =
        parts.iter().map(|part| Portfolio::new(part, goal(bound), poll)).collect();

    // Only the highest part decides the height, so it gets the next turn.
    let mut by_height: BinaryHeap<_> =
        portfolios.iter().map(|portfolio| portfolio.best.height).zip(0..).collect();
    let mut budget = Budget::new(limits.effort, poll);
    while let Some(mut highest) = by_height.peek_mut()
        && highest.0 > goal(bound)
        && !budget.is_spent()
    {
        let portfolio = &mut portfolios[highest.1];
        let is_capacity = limits.capacity == Some(goal(bound));
        portfolio.take_turn(Goal { height: goal(bound), is_capacity }, &mut budget);
        bound = bound.max(portfolio.bound);
        highest.0 = portfolio.best.height;
    }

    let mut offsets = vec![0; groups.len()];
    for (part, portfolio) in parts.iter().zip(&portfolios) {
        for (item, &offset) in part.items.iter().zip(&portfolio.best.offsets) {
            offsets[item.group] = offset;
        }
    }
    let height = by_height.peek().map_or(0, |highest| highest.0);
    let proof = match limits.capacity {
        Some(capacity) if capacity < bound => Proof::Impossible,
        _ if height == bound => Proof::Optimal,
        _ => Proof::BestFound,
    };
    Packing {
        offsets,
        height,
        live_bytes: parts.iter().map(|part| part.live_bytes).max().unwrap_or(0),
        proof,
    }
}
