//! Ordering a plan's nodes for the least peak.
//!
//! The best of three quick orders is the start. Then the steps round the peak are reordered by a
//! search that is exact where few orders are possible, and a beam elsewhere, until the peak can't
//! be lowered.

mod greedy;
mod window;

use std::collections::BTreeMap;

use tuck_ir::{Name, Operands, Plan, StorageKind, Value};
use tuck_ops::{Checked, Oracle};

use crate::Footprint;

/// What the scheduler is asked for.
#[derive(Clone, Copy)]
pub struct Scheduling<'a> {
    /// The inputs that outlast the run.
    pub kept: &'a [Value],
    /// Values whose steps run as early as they can, or as late if negative. This comes before the
    /// peak.
    pub priorities: &'a BTreeMap<Name, i64>,
    /// The plan's [`fetches`], each of which runs just before it is needed.
    pub fetches: &'a [Value],
    /// How many partial orders the search may try.
    pub effort: u64,
    /// Is called often, and may unwind to give the work up.
    pub poll: &'a dyn Fn(),
}

/// The nodes that take part in liveness, and what each must follow. The rest run when first needed.
struct Steps<'a> {
    footprint: &'a Footprint,
    /// In the plan's order.
    all: Vec<Value>,
    before: Vec<Operands>,
    priorities: Vec<i64>,
    /// For each value, whether it runs as soon as it can.
    is_prompt: Vec<bool>,
}

impl Steps<'_> {
    fn peak(&self, order: &[Value]) -> usize {
        self.footprint.profile(order).into_iter().max().unwrap_or(0)
    }
}

/// The plan's nodes in the best order found, and the bytes alive at each.
pub fn schedule(plan: &Plan, asked: Scheduling<'_>) -> (Vec<Value>, Vec<usize>) {
    let footprint = Footprint::of(plan, asked.kept);
    let steps = steps(plan, &footprint, asked);
    let starts = [steps.all.clone(), greedy::depth_first(&steps), greedy::most_freeing(&steps)];
    let starts =
        starts.map(|order| greedy::updates_first(&steps, greedy::by_priority(&steps, order)));
    let mut order = starts.into_iter().min_by_key(|order| steps.peak(order)).unwrap_or_default();
    window::lower_peak(&steps, &mut order, asked.effort, asked.poll);
    hoist_spills(plan, &steps, &mut order);
    let order = greedy::updates_first(&steps, order);
    let parameters = plan.graph.values().filter(|&value| plan.graph[value].op.is_parameter());
    let roots = parameters.chain(order).chain(plan.graph.values());
    let order =
        post_order(plan.graph.nodes.len(), roots, |value| plan.predecessors(value).collect());
    let profile = footprint.profile(&order);
    (order, profile)
}

/// The steps that only copy a value into the arena, in order. Running one later frees bytes and
/// takes none.
pub fn fetches(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<Value>> {
    let mut fetches = Vec::new();
    for (value, node) in plan.graph.iter().filter(|&(value, _)| plan.does_work(value)) {
        if matches!(node.operands[..], [only] if plan.kind(only) != StorageKind::Arena)
            && oracle.meaning(&plan.graph, value)?.fetches(0)
        {
            fetches.push(value);
        }
    }
    Ok(fetches)
}

/// Runs each spill as soon as it can. It takes no bytes of the arena, and may free some.
fn hoist_spills(plan: &Plan, steps: &Steps<'_>, order: &mut [Value]) {
    let mut ranks = vec![0; steps.before.len()];
    for (position, step) in order.iter().enumerate() {
        let ready = steps.before[*step].iter().map(|earlier| ranks[*earlier]).max();
        let is_hoisted = plan.kind(*step) == StorageKind::Remote && steps.priorities[*step] == 0;
        ranks[*step] = if is_hoisted { ready.unwrap_or(0) } else { position + 1 };
    }
    order.sort_by_key(|step| ranks[*step]);
}

/// The updates, which allocate nothing, and the scalars that follow from updated weights alone,
/// which they may wait for.
fn prompt(plan: &Plan) -> Vec<bool> {
    let mut is_prompt = Vec::<bool>::with_capacity(plan.storage.len());
    for (value, node) in plan.graph.iter() {
        let follows = node.operands.iter().any(|operand| is_prompt[*operand])
            && node
                .operands
                .iter()
                .all(|&operand| is_prompt[operand] || plan.kind(operand) == StorageKind::Weights);
        is_prompt.push(plan.is_update(value) || follows && node.ty.elements() == 1);
    }
    is_prompt
}

fn steps<'a>(plan: &Plan, footprint: &'a Footprint, asked: Scheduling<'_>) -> Steps<'a> {
    let count = plan.graph.nodes.len();
    let mut steps = Steps {
        footprint,
        all: Vec::new(),
        before: Vec::with_capacity(count),
        priorities: Vec::with_capacity(count),
        is_prompt: prompt(plan),
    };
    let mut is_step = Vec::<bool>::with_capacity(count);
    // For each node that is no step, the first step that reads it, and so makes it run.
    let mut needed_by: Vec<Option<Value>> = vec![None; count];
    for (value, node) in plan.graph.iter() {
        let mut before = Operands::new();
        // To follow a fetch is to follow its reader, or the fetch would be made early and its bytes
        // not be counted.
        let awaited =
            plan[value].after.iter().map(|&earlier| needed_by[earlier].unwrap_or(earlier));
        for earlier in node.operands.iter().copied().chain(awaited) {
            if is_step[earlier] {
                before.push(earlier)
            } else {
                before.extend_from_slice(&steps.before[earlier])
            }
        }
        before.sort_unstable();
        before.dedup();
        steps.before.push(before);
        let priority =
            node.known_as().find_map(|name| asked.priorities.get(name)).copied().unwrap_or(0);
        steps.priorities.push(priority);
        let waits = priority == 0 && asked.fetches.binary_search(&value).is_ok();
        is_step
            .push(!waits && (plan.does_work(value) || footprint.touched(value).next().is_some()));
        steps.all.extend(is_step[value].then_some(value));
        let mut pending = if is_step[value] { node.operands.clone() } else { Operands::new() };
        while let Some(read) = pending.pop() {
            if !is_step[read] && needed_by[read].is_none() {
                needed_by[read] = Some(value);
                pending.extend_from_slice(&plan.graph[read].operands);
            }
        }
    }
    steps
}

/// Each root in turn, after those of its predecessors that haven't come yet.
fn post_order(
    count: usize,
    roots: impl IntoIterator<Item = Value>,
    before: impl Fn(Value) -> Operands,
) -> Vec<Value> {
    let (mut order, mut is_seen, mut pending) =
        (Vec::with_capacity(count), vec![false; count], Vec::new());
    for root in roots {
        pending.push((root, false));
        while let Some((value, is_ready)) = pending.pop() {
            if is_ready {
                order.push(value);
            } else if !std::mem::replace(&mut is_seen[value], true) {
                pending.push((value, true));
                pending.extend(before(value).into_iter().rev().map(|earlier| (earlier, false)));
            }
        }
    }
    order
}
