//! A topological order that takes new constraints, and refuses those that close a cycle.
//!
//! This is Pearce and Kelly's algorithm, with a cap on each search so that long graphs stay near
//! linear.

use tuck_ir::{Operands, Plan, Value};

use crate::Refusal;

const MAX_VISITS: usize = 1024;

/// Why one node can't be put before another.
pub(crate) enum Obstacle {
    Cycle,
    FixedOrder,
    TooFar,
}

impl Obstacle {
    pub(crate) fn refusal(self, writer: Value, reader: Value, value: Value) -> Refusal {
        match self {
            Self::Cycle => Refusal::Cycle { writer, reader, value },
            Self::FixedOrder | Self::TooFar => Refusal::ReadLater { writer, reader, value },
        }
    }
}

pub(crate) struct Order {
    position: Vec<u32>,
    /// The successors, and the predecessors, of each node.
    edges: [Vec<Operands>; 2],
    /// The search that last visited each node.
    visited: Vec<u32>,
    searches: u32,
    may_change: bool,
    has_changed: bool,
}

impl Order {
    pub(crate) fn new(plan: &Plan, may_change: bool) -> Self {
        let count = plan.graph.nodes.len();
        let edges = [vec![Operands::new(); count], vec![Operands::new(); count]];
        let mut order = Self {
            position: (0..count as u32).collect(),
            edges,
            visited: vec![0; count],
            searches: 0,
            may_change,
            has_changed: false,
        };
        for value in plan.graph.values() {
            plan.predecessors(value).for_each(|earlier| order.link(earlier, value));
        }
        order
    }

    fn link(&mut self, first: Value, second: Value) {
        self.edges[0][first].push(second);
        self.edges[1][second].push(first);
    }

    /// Takes back the latest constraint. The order that it brought about is still a valid one.
    pub(crate) fn retract(&mut self, first: Value, second: Value) {
        self.edges[0][first].pop();
        self.edges[1][second].pop();
    }

    /// Makes `first` run before `second`.
    pub(crate) fn require(&mut self, first: Value, second: Value) -> Result<(), Obstacle> {
        let between = self.position[second]..=self.position[first];
        if !between.is_empty() {
            let later = self.reachable(second, 0, &between, first)?;
            if !self.may_change {
                return Err(Obstacle::FixedOrder);
            }
            let earlier = self.reachable(first, 1, &between, second)?;
            let mut slots: Vec<u32> =
                earlier.iter().chain(&later).map(|value| self.position[*value]).collect();
            slots.sort_unstable();
            earlier
                .iter()
                .chain(&later)
                .zip(slots)
                .for_each(|(value, slot)| self.position[*value] = slot);
            self.has_changed = true;
        }
        self.link(first, second);
        Ok(())
    }

    /// Makes all of `firsts` run before `second`, or says that it can't and adds no constraint.
    pub(crate) fn require_all(
        &mut self,
        firsts: impl Iterator<Item = Value>,
        second: Value,
    ) -> bool {
        let mut added = Vec::new();
        for first in firsts {
            if self.require(first, second).is_err() {
                added.into_iter().rev().for_each(|first| self.retract(first, second));
                return false;
            }
            added.push(first);
        }
        true
    }

    /// The nodes between two positions that `start` reaches in one direction, in order.
    fn reachable(
        &mut self,
        start: Value,
        direction: usize,
        between: &std::ops::RangeInclusive<u32>,
        target: Value,
    ) -> Result<Vec<Value>, Obstacle> {
        self.searches += 1;
        let (mut found, mut pending, mut visits) = (vec![start], vec![start], 0);
        while let Some(value) = pending.pop() {
            for &next in &self.edges[direction][value] {
                visits += 1;
                if next == target {
                    return Err(Obstacle::Cycle);
                } else if visits > MAX_VISITS {
                    return Err(Obstacle::TooFar);
                } else if between.contains(&self.position[next])
                    && self.visited[next] != self.searches
                {
                    self.visited[next] = self.searches;
                    found.push(next);
                    pending.push(next);
                }
            }
        }
        found.sort_unstable_by_key(|value| self.position[*value]);
        Ok(found)
    }

    pub(crate) fn has_changed(&self) -> bool {
        self.has_changed
    }

    pub(crate) fn into_sequence(self) -> Vec<Value> {
        let mut sequence: Vec<_> = (0..self.position.len()).map(Value::at).collect();
        sequence.sort_unstable_by_key(|value| self.position[*value]);
        sequence
    }
}
