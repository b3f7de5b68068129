//! A topological order that takes new constraints, and refuses those that close a cycle.
//!
//! This is Pearce and Kelly's algorithm. A constraint that the order already meets costs nothing.
//! Otherwise `first` lies after `second`, and only the nodes between the two can be affected:
//!
//! ```text
//! before    second  a  b  c  first      a must follow second, and first must follow c
//! after     c  first  b  second  a      those four swap places, and b stays where it is
//! ```
//!
//! Each search has a cap, so that long graphs take near-linear time.

use std::ops::RangeInclusive;

use tuck_ir::{Operands, Plan, Value, ValueMap};

/// The most edges that one search follows.
const MAX_VISITS: usize = 1024;

/// Whether nodes may be moved to meet a new constraint.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reordering {
    /// They may.
    Allowed,
    /// The nodes stay in the order that they start in.
    Forbidden,
}

/// Why one node can't be put before another.
#[derive(Clone, Copy)]
pub(crate) enum Obstacle {
    /// It depends on the other.
    Cycle,
    /// It could be, but reordering is forbidden.
    FixedOrder,
    /// The search gave up.
    TooFar,
}

#[derive(Clone, Copy)]
enum Follow {
    Successors,
    Predecessors,
}

#[derive(Clone)]
pub(crate) struct TopologicalOrder {
    positions: ValueMap<u32>,
    successors: ValueMap<Operands>,
    predecessors: ValueMap<Operands>,
    /// The number of the search that last visited each node, so that no search has marks to clear.
    visited_by: ValueMap<u32>,
    search_count: u32,
    reordering: Reordering,
    has_changed: bool,
}

impl TopologicalOrder {
    /// The order of a plan, with the constraints that the plan has already.
    pub(crate) fn new(plan: &Plan, reordering: Reordering) -> Self {
        let graph = &plan.graph;
        let mut order = Self {
            positions: (0..graph.nodes.len() as u32).collect(),
            successors: graph.table(Operands::new()),
            predecessors: graph.table(Operands::new()),
            visited_by: graph.table(0),
            search_count: 0,
            reordering,
            has_changed: false,
        };
        for value in graph.values() {
            for earlier in plan.predecessors(value) {
                order.add_edge(earlier, value);
            }
        }
        order
    }

    /// Whether `first` runs before `second` in the present order.
    pub(crate) fn precedes(&self, first: Value, second: Value) -> bool {
        self.positions[first] < self.positions[second]
    }

    /// Makes `first` run before `second`.
    pub(crate) fn require(&mut self, first: Value, second: Value) -> Result<(), Obstacle> {
        let between = self.positions[second]..=self.positions[first];
        if !between.is_empty() {
            // This search comes first even in a fixed order, since a cycle is the better reason.
            let delayed = self.reachable(second, Follow::Successors, &between, first)?;
            if self.reordering == Reordering::Forbidden {
                return Err(Obstacle::FixedOrder);
            }
            let advanced = self.reachable(first, Follow::Predecessors, &between, second)?;
            self.move_before(&advanced, &delayed);
        }
        self.add_edge(first, second);
        Ok(())
    }

    /// Makes all of `firsts` run before `second`. If it can't, it adds no constraint at all.
    pub(crate) fn require_all(&mut self, firsts: &[Value], second: Value) -> Result<(), Obstacle> {
        for (count, &first) in firsts.iter().enumerate() {
            if let Err(obstacle) = self.require(first, second) {
                for &added in firsts[..count].iter().rev() {
                    self.retract(added, second);
                }
                return Err(obstacle);
            }
        }
        Ok(())
    }

    /// Takes back the latest constraint. The nodes that it moved stay put, which is still valid.
    pub(crate) fn retract(&mut self, first: Value, second: Value) {
        self.successors[first].pop();
        self.predecessors[second].pop();
    }

    /// Whether any node has been moved.
    pub(crate) fn has_changed(&self) -> bool {
        self.has_changed
    }

    /// Every node, in order.
    pub(crate) fn into_sequence(self) -> Vec<Value> {
        let mut sequence: Vec<Value> = self.positions.keys().collect();
        sequence.sort_unstable_by_key(|&value| self.positions[value]);
        sequence
    }

    fn add_edge(&mut self, first: Value, second: Value) {
        self.successors[first].push(second);
        self.predecessors[second].push(first);
    }

    /// Deals out the positions that two groups of nodes have, first to one and then to the other.
    fn move_before(&mut self, advanced: &[Value], delayed: &[Value]) {
        let moving = || advanced.iter().chain(delayed).copied();
        let mut positions: Vec<u32> = moving().map(|value| self.positions[value]).collect();
        positions.sort_unstable();
        for (value, position) in moving().zip(positions) {
            self.positions[value] = position;
        }
        self.has_changed = true;
    }

    /// The nodes between two positions that `start` reaches, in order. Reaching `other_end` means
    /// that the new constraint would close a cycle.
    fn reachable(
        &mut self,
        start: Value,
        follow: Follow,
        between: &RangeInclusive<u32>,
        other_end: Value,
    ) -> Result<Vec<Value>, Obstacle> {
        let edges = match follow {
            Follow::Successors => &self.successors,
            Follow::Predecessors => &self.predecessors,
        };
        self.search_count += 1;

        let mut found = vec![start];
        let mut worklist = vec![start];
        let mut visits = 0;
        while let Some(value) = worklist.pop() {
            for &next in &edges[value] {
                if next == other_end {
                    return Err(Obstacle::Cycle);
                }
                visits += 1;
                if visits > MAX_VISITS {
                    return Err(Obstacle::TooFar);
                }
                let is_new = self.visited_by[next] != self.search_count;
                if is_new && between.contains(&self.positions[next]) {
                    self.visited_by[next] = self.search_count;
                    found.push(next);
                    worklist.push(next);
                }
            }
        }
        found.sort_unstable_by_key(|&value| self.positions[value]);
        Ok(found)
    }
}
