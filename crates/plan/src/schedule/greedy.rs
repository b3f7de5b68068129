//! Quick orders of the steps, each in near-linear time.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tuck_ir::{Operands, Value, ValueMap};

use super::post_order::post_order;
use super::steps::StepGraph;
use crate::footprint::{Footprint, PartMap};

/// How many of the ready steps are compared for each choice, from each end of the plan's order.
const COMPARED: usize = 16;

/// Finishes one branch before it starts another, the deepest first.
pub(super) fn depth_first(steps: &StepGraph<'_>) -> Vec<Value> {
    let mut depths = steps.graph.table(0usize);
    let mut is_sink = steps.graph.table(true);
    for &step in &steps.all {
        for &earlier in &steps.predecessors[step] {
            depths[step] = depths[step].max(depths[earlier] + 1);
            is_sink[earlier] = false;
        }
    }

    let deepest_first = |step: Value| {
        let mut predecessors = steps.predecessors[step].clone();
        predecessors.sort_by_key(|&earlier| Reverse(depths[earlier]));
        predecessors
    };
    let sinks = steps.all.iter().copied().filter(|&step| is_sink[step]);
    post_order(steps.graph, sinks, deepest_first)
}

/// Takes a step that frees as much as it allocates when there is one, and otherwise keeps to the
/// plan's order.
pub(super) fn most_freeing(steps: &StepGraph<'_>) -> Vec<Value> {
    let mut liveness = Liveness::new(steps);
    let choose = |ready: &BTreeSet<Ready<()>>| {
        let earliest = ready.iter().take(COMPARED);
        let latest = ready.iter().skip(COMPARED).rev().take(COMPARED);
        let compared = earliest.chain(latest).map(|it| it.step);
        // All steps that add bytes count alike, so that the first of them is taken.
        let step = compared.min_by_key(|&step| liveness.growth(step).min(1))?;
        liveness.run(step);
        Some(step)
    };
    list_schedule(steps, |_| (), choose)
}

/// The same order, except that steps of higher priority come first, with all that they need.
pub(super) fn by_priority(steps: &StepGraph<'_>, order: Vec<Value>) -> Vec<Value> {
    if steps.priorities.iter().all(|&priority| priority == 0) {
        return order;
    }

    // A step that is wanted early passes its priority on to its predecessors.
    let mut priorities = steps.priorities.clone();
    for &step in order.iter().rev() {
        let own = priorities[step];
        if own > 0 {
            for &earlier in &steps.predecessors[step] {
                priorities[earlier] = priorities[earlier].max(own);
            }
        }
    }
    sorted_by_key(steps, &order, |step| Reverse(priorities[step]))
}

/// The same order, except that each update runs as soon as it can, unless it was asked to be late.
pub(super) fn updates_first(steps: &StepGraph<'_>, order: Vec<Value>) -> Vec<Value> {
    if !steps.is_eager.contains(&true) {
        return order;
    }
    let waits = |step: Value| !steps.is_eager[step] || steps.priorities[step] < 0;
    sorted_by_key(steps, &order, waits)
}

/// Always takes the ready step with the least key, and of equals the first in `order`.
fn sorted_by_key<K: Ord>(
    steps: &StepGraph<'_>,
    order: &[Value],
    key: impl Fn(Value) -> K,
) -> Vec<Value> {
    let mut positions = steps.graph.table(0);
    for (position, &step) in order.iter().enumerate() {
        positions[step] = position;
    }
    list_schedule(steps, |step| (key(step), positions[step]), |ready| Some(ready.first()?.step))
}

/// A step whose predecessors have all run. These sort by their key, and then in the plan's order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Ready<K> {
    key: K,
    step: Value,
}

/// List scheduling: `choose` takes one of the ready steps, until none is left.
fn list_schedule<K: Ord>(
    steps: &StepGraph<'_>,
    key: impl Fn(Value) -> K,
    mut choose: impl FnMut(&BTreeSet<Ready<K>>) -> Option<Value>,
) -> Vec<Value> {
    let mut awaited: ValueMap<usize> = steps.predecessors.iter().map(Operands::len).collect();
    let mut successors = steps.graph.table(Operands::new());
    for &step in &steps.all {
        for &earlier in &steps.predecessors[step] {
            successors[earlier].push(step);
        }
    }

    let as_ready = |step: Value| Ready { key: key(step), step };
    let sources = steps.all.iter().copied().filter(|&step| awaited[step] == 0);
    let mut ready: BTreeSet<_> = sources.map(as_ready).collect();
    let mut order = Vec::with_capacity(steps.all.len());
    while let Some(step) = choose(&ready) {
        ready.remove(&as_ready(step));
        order.push(step);
        for &later in &successors[step] {
            awaited[later] -= 1;
            if awaited[later] == 0 {
                ready.insert(as_ready(later));
            }
        }
    }
    order
}

/// What is live after the steps that have been taken so far.
#[derive(Clone)]
pub(super) struct Liveness<'a> {
    footprint: &'a Footprint,
    is_allocated: PartMap<bool>,
    /// A part that outlasts the run has one more, so that no step frees it.
    touches_left: PartMap<usize>,
}

impl<'a> Liveness<'a> {
    pub(super) fn new(steps: &StepGraph<'a>) -> Self {
        let footprint = steps.footprint;
        let is_allocated = footprint.parts.iter().map(|part| part.is_live_in).collect();
        let mut touches_left: PartMap<usize> =
            footprint.parts.iter().map(|part| usize::from(part.is_live_out)).collect();
        for &step in &steps.all {
            for part in footprint.touched(step) {
                touches_left[part] += 1;
            }
        }
        Self { footprint, is_allocated, touches_left }
    }

    /// The bytes that are allocated and still needed.
    pub(super) fn live_bytes(&self) -> usize {
        let parts = self.footprint.parts.iter_enumerated();
        let live = parts.filter(|&(id, _)| self.is_allocated[id] && self.touches_left[id] > 0);
        live.map(|(_, part)| part.bytes.len()).sum()
    }

    /// The bytes that a step would allocate.
    pub(super) fn allocation(&self, step: Value) -> usize {
        let new = self.footprint.touched(step).filter(|&part| !self.is_allocated[part]);
        new.map(|part| self.footprint.parts[part].bytes.len()).sum()
    }

    /// The bytes that a step would allocate, less those that it would free.
    pub(super) fn growth(&self, step: Value) -> i64 {
        let mut growth = 0;
        for part in self.footprint.touched(step) {
            let bytes = self.footprint.parts[part].bytes.len() as i64;
            if !self.is_allocated[part] {
                growth += bytes;
            }
            if self.touches_left[part] == 1 {
                growth -= bytes;
            }
        }
        growth
    }

    pub(super) fn run(&mut self, step: Value) {
        for part in self.footprint.touched(step) {
            self.is_allocated[part] = true;
            self.touches_left[part] -= 1;
        }
    }
}
