//! Ordering a plan's nodes for the least peak.
//!
//! Only the nodes that change what is live are ordered (`steps`). The best of three quick orders is
//! the start (`greedy`). Then the steps round the peak are reordered again and again, until the
//! peak can't be lowered (`search`). Last, every other node is put just before the first that needs
//! it.
//!
//! The `schedule` pass does that for each segment of a plan (`segments`). Where the packing
//! matters too, `orders` lists the others that have as low a peak.

mod greedy;
mod orders;
mod post_order;
mod search;
mod segments;
mod steps;

pub use orders::{Orders, orders_as_low};
use post_order::post_order;
pub use segments::{Reordered, ScheduleTask, ScheduledSegment, schedule_by_segments};
use steps::StepGraph;
pub use steps::{Scheduling, fetches};
use tuck_ir::{Plan, StorageKind, Value};

use crate::footprint::Footprint;

/// An order for the nodes of a plan.
pub struct Schedule {
    /// Every node, in the order that they run.
    pub order: Vec<Value>,
    /// The number of bytes that are live at each position of that order.
    pub profile: Vec<usize>,
    /// Whether the search used up its effort, so that more might give a lower peak.
    pub is_cut_short: bool,
    /// Whether no order has a lower peak.
    pub is_optimal: bool,
}

/// The order with the lowest peak that was found.
pub fn schedule(plan: &Plan, asked: Scheduling<'_>) -> Schedule {
    let footprint = Footprint::of(plan, asked.kept);
    let steps = StepGraph::new(plan, &footprint, asked);

    let mut order = best_quick_order(&steps);
    let work = search::lower_peak(&steps, &mut order, asked.effort, asked.poll);
    hoist_spills(plan, &steps, &mut order);
    // The search may have delayed an update where that made no difference to the peak.
    let order = greedy::updates_first(&steps, order);

    let order = with_other_nodes(plan, order);
    let is_cut_short = asked.effort > 0 && work.effort_left == 0;
    let is_optimal = work.effort_left > 0 && work.is_exhaustive;
    Schedule { profile: footprint.profile(&order), order, is_cut_short, is_optimal }
}

/// The lowest of the quick orders. The plan's own order wins a tie.
fn best_quick_order(steps: &StepGraph<'_>) -> Vec<Value> {
    let orders = [steps.all.clone(), greedy::depth_first(steps), greedy::most_freeing(steps)];
    let orders =
        orders.map(|order| greedy::updates_first(steps, greedy::by_priority(steps, order)));
    orders.into_iter().min_by_key(|order| steps.peak(order)).unwrap_or_default()
}

/// Runs each spill as soon as it can. It takes no bytes of the arena, and may free some.
fn hoist_spills(plan: &Plan, steps: &StepGraph<'_>, order: &mut [Value]) {
    // A spill gets the rank of its last predecessor, and the stable sort leaves it just after that.
    let mut ranks = plan.graph.table(0);
    for (position, &step) in order.iter().enumerate() {
        let is_hoisted = plan.kind(step) == StorageKind::Remote && steps.priorities[step] == 0;
        ranks[step] = if is_hoisted {
            steps.predecessors[step].iter().map(|&earlier| ranks[earlier]).max().unwrap_or(0)
        } else {
            position + 1
        };
    }
    order.sort_by_key(|&step| ranks[step]);
}

/// An order of all the nodes, from one of the steps. Parameters come first. Any other node comes
/// just before the first step that needs it, or at the end if none does.
fn with_other_nodes(plan: &Plan, steps: Vec<Value>) -> Vec<Value> {
    let graph = &plan.graph;
    let parameters = graph.values().filter(|&value| graph[value].op.is_parameter());
    let roots = parameters.chain(steps).chain(graph.values());
    post_order(graph, roots, |value| plan.predecessors(value).collect())
}
