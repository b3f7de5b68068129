//! The part of a plan that the scheduler orders.
//!
//! Many nodes make no difference to what is live, such as views and weights. A fetch does, but its
//! best place is known: just before its first reader. The scheduler leaves all of these out, and
//! sees only the other nodes, which are its **steps**.

use std::collections::BTreeMap;

use tuck_ir::{Graph, Name, Operands, Plan, StorageKind, Value, ValueMap};
use tuck_ops::{Checked, Oracle};

use crate::footprint::Footprint;

/// What the scheduler is asked for.
#[derive(Clone, Copy)]
pub struct Scheduling<'a> {
    /// The inputs that outlast the run.
    pub kept: &'a [Value],
    /// The user's priorities for values. A step with a positive one runs as early as it can, and a
    /// step with a negative one as late, whatever that does to the peak.
    pub priorities: &'a BTreeMap<Name, i64>,
    /// The plan's [`fetches`], each of which runs just before it is needed.
    pub fetches: &'a [Value],
    /// How many partial orders the search may try.
    pub effort: u64,
    /// Is called often, and may unwind to give the work up.
    pub poll: &'a dyn Fn(),
}

/// The nodes that only copy a value into the arena, in order. Running one later frees bytes and
/// takes none.
pub fn fetches(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<Value>> {
    let mut fetches = Vec::new();
    for (value, node) in plan.graph.iter() {
        if let [operand] = node.operands[..]
            && plan.does_work(value)
            && plan.kind(operand) != StorageKind::Arena
            && oracle.meaning(&plan.graph, value)?.fetches(0)
        {
            fetches.push(value);
        }
    }
    Ok(fetches)
}

/// The steps of a plan, and what each must follow.
pub(super) struct StepGraph<'a> {
    pub(super) graph: &'a Graph,
    pub(super) footprint: &'a Footprint,
    /// The steps, in the plan's order.
    pub(super) all: Vec<Value>,
    /// For each node, the steps that it must follow, directly or through nodes that are not steps.
    /// They are sorted.
    pub(super) predecessors: ValueMap<Operands>,
    /// The user's priority for each node, or 0.
    pub(super) priorities: ValueMap<i64>,
    /// For each node, whether it runs as soon as it can.
    pub(super) is_eager: ValueMap<bool>,
}

impl<'a> StepGraph<'a> {
    pub(super) fn new(plan: &'a Plan, footprint: &'a Footprint, asked: Scheduling<'_>) -> Self {
        let graph = &plan.graph;
        let priority = |value: Value| {
            let given = graph[value].known_as().find_map(|name| asked.priorities.get(name));
            given.copied().unwrap_or(0)
        };
        let priorities: ValueMap<i64> = graph.values().map(priority).collect();

        let is_step = |value: Value| {
            let waits_for_reader =
                priorities[value] == 0 && asked.fetches.binary_search(&value).is_ok();
            let touches_arena = footprint.touched(value).next().is_some();
            !waits_for_reader && (touches_arena || plan.does_work(value))
        };
        let is_step: ValueMap<bool> = graph.values().map(is_step).collect();

        Self {
            graph,
            footprint,
            all: graph.values().filter(|&value| is_step[value]).collect(),
            predecessors: preceding_steps(plan, &is_step),
            priorities,
            is_eager: eager_nodes(plan),
        }
    }

    /// The most bytes that are live at once in this order.
    pub(super) fn peak(&self, order: &[Value]) -> usize {
        self.footprint.profile(order).into_iter().max().unwrap_or(0)
    }
}

/// For each node, the nearest steps that it must follow.
fn preceding_steps(plan: &Plan, is_step: &ValueMap<bool>) -> ValueMap<Operands> {
    let graph = &plan.graph;
    let mut preceding = ValueMap::<Operands>::with_capacity(is_step.len());
    // For each node that is no step, the first step that reads it, and so makes it run.
    let mut first_reader: ValueMap<Option<Value>> = graph.table(None);

    for (value, node) in graph.iter() {
        // To follow a fetch is to follow its reader. Otherwise the fetch would be made early, and
        // the search would not count its bytes.
        let awaited = plan[value].after.iter().map(|&it| first_reader[it].unwrap_or(it));
        let mut steps = Operands::new();
        for earlier in node.operands.iter().copied().chain(awaited) {
            if is_step[earlier] {
                steps.push(earlier);
            } else {
                steps.extend_from_slice(&preceding[earlier]);
            }
        }
        steps.sort_unstable();
        steps.dedup();
        preceding.push(steps);

        if is_step[value] {
            let mut worklist = node.operands.clone();
            while let Some(read) = worklist.pop() {
                if !is_step[read] && first_reader[read].is_none() {
                    first_reader[read] = Some(value);
                    worklist.extend_from_slice(&graph[read].operands);
                }
            }
        }
    }
    preceding
}

/// Marks the updates, which allocate nothing. It also marks the scalars that follow from updates
/// and weights alone, such as a step size, since other updates may wait for those.
fn eager_nodes(plan: &Plan) -> ValueMap<bool> {
    let mut is_eager = plan.graph.table(false);
    for (value, node) in plan.graph.iter() {
        let is_at_hand = |&it: &Value| is_eager[it] || plan.kind(it) == StorageKind::Weights;
        let follows_updates = node.operands.iter().any(|&operand| is_eager[operand])
            && node.operands.iter().all(is_at_hand);
        is_eager[value] = plan.is_update(value) || (follows_updates && node.ty.elements() == 1);
    }
    is_eager
}
