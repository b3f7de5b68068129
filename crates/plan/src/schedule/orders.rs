//! Listing the orders of a small plan that are as low as its own.
//!
//! Orders with one peak can still pack differently, since they keep different buffers alive
//! together.

use tuck_ir::{Plan, Value, ValueMap};

use super::greedy::Liveness;
use super::steps::{Scheduling, StepGraph};
use super::with_other_nodes;
use crate::footprint::Footprint;

/// Some orders of a plan.
pub struct Orders {
    /// Each has every node.
    pub orders: Vec<Vec<Value>>,
    /// Whether every order that is left out packs no better than one of these.
    pub is_complete: bool,
}

/// The first steps of an order.
#[derive(Clone)]
struct Prefix<'a> {
    steps: Vec<Value>,
    is_done: ValueMap<bool>,
    liveness: Liveness<'a>,
    live_bytes: usize,
}

impl Prefix<'_> {
    fn then(mut self, step: Value) -> Self {
        self.live_bytes =
            self.live_bytes.saturating_add_signed(self.liveness.growth(step) as isize);
        self.liveness.run(step);
        self.is_done[step] = true;
        self.steps.push(step);
        self
    }
}

/// Up to `most` orders of a plan whose peak is no higher than that of its own.
pub fn orders_as_low(plan: &Plan, asked: Scheduling<'_>, most: usize) -> Orders {
    let footprint = Footprint::of(plan, asked.kept);
    let steps = StepGraph::new(plan, &footprint, asked);
    let peak = steps.peak(&steps.all);

    let liveness = Liveness::new(&steps);
    let live_bytes = liveness.live_bytes();
    let is_done = plan.graph.table(false);
    let mut pending = vec![Prefix { steps: Vec::new(), is_done, liveness, live_bytes }];
    let mut orders = Vec::new();
    // A prefix may lead nowhere, so those are counted too.
    let mut prefixes_left = most.saturating_mul(steps.all.len() + 1);

    while orders.len() < most
        && prefixes_left > 0
        && let Some(prefix) = pending.pop()
    {
        (asked.poll)();
        prefixes_left -= 1;
        if prefix.steps.len() == steps.all.len() {
            orders.push(with_other_nodes(plan, prefix.steps));
            continue;
        }

        let is_ready = |&step: &Value| {
            !prefix.is_done[step] && steps.predecessors[step].iter().all(|&it| prefix.is_done[it])
        };
        let ready: Vec<Value> = steps.all.iter().copied().filter(is_ready).collect();
        // A step that allocates nothing only ends lifetimes, so no packing gains by its waiting.
        if let Some(&step) = ready.iter().find(|&&step| prefix.liveness.allocation(step) == 0) {
            pending.push(prefix.then(step));
            continue;
        }
        for step in ready.into_iter().rev() {
            if prefix.live_bytes + prefix.liveness.allocation(step) <= peak {
                pending.push(prefix.clone().then(step));
            }
        }
    }
    Orders { orders, is_complete: pending.is_empty() }
}
