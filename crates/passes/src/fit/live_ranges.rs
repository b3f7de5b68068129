//! How long each value of a baseline is needed, whatever is written in place.

use rustc_hash::FxHashSet;
use tuck_ir::{Name, OpKind, Operands, Plan, StorageKind, Value, ValueMap, Variant};

use super::problem::LoweredCandidate;

/// A time equal to the number of nodes means the end of the run.
pub(super) struct LiveRanges {
    pub(super) roots: ValueMap<Value>,
    /// The time of the last node that reads each value itself.
    pub(super) last_read: ValueMap<usize>,
    /// For each root, the time of the last node that reads it or a view of it.
    pub(super) last_needed: ValueMap<usize>,
    /// For each root, whether the caller sees its bytes, which must then be in row-major order.
    pub(super) is_row_major: ValueMap<bool>,
}

impl LiveRanges {
    pub(super) fn of(plan: &Plan, users: &ValueMap<Operands>, kept: &FxHashSet<Name>) -> Self {
        let graph = &plan.graph;
        let end_of_run = graph.nodes.len();
        let returned = graph.returned();

        let mut ranges = Self {
            roots: graph.values().collect(),
            last_read: graph.table(0),
            last_needed: graph.table(0),
            is_row_major: graph.table(false),
        };
        for (value, node) in graph.iter() {
            if plan[value].variant == Variant::View {
                ranges.roots[value] = ranges.roots[node.operands[0]];
            }
            let last_user = users[value].last().copied().unwrap_or(value);
            let last_read = if returned[value] { end_of_run } else { last_user.index() };
            ranges.last_read[value] = last_read;

            let is_input = *node.op.kind() == OpKind::Input;
            let last_needed =
                if is_input && kept.contains(&node.name) { end_of_run } else { last_read };
            let root = ranges.roots[value];
            ranges.last_needed[root] = ranges.last_needed[root].max(last_needed);
            ranges.is_row_major[root] |= is_input || returned[value];
        }
        ranges
    }

    /// For each time, the bytes of the values that were computed before it and are still needed.
    pub(super) fn carried_bytes(&self, plan: &Plan) -> Vec<usize> {
        let mut changes = vec![0i64; plan.graph.nodes.len() + 2];
        for (value, node) in plan.graph.iter() {
            if self.roots[value] == value && plan.kind(value) == StorageKind::Arena {
                let bytes = node.ty.bytes() as i64;
                changes[value.index() + 1] += bytes;
                changes[self.last_needed[value] + 1] -= bytes;
            }
        }

        let mut carried = Vec::with_capacity(changes.len());
        let mut total = 0;
        for change in changes {
            total += change;
            carried.push(total as usize);
        }
        carried
    }
}

/// The inputs that a program keeps all of, as it does those that the pipeline lists under `keep`.
pub(super) fn kept_inputs(lowered: &LoweredCandidate) -> FxHashSet<Name> {
    let plan = &*lowered.plan;
    // A buffer also lasts to the end if an output is written over its input.
    let mut is_written = plan.graph.table(false);
    for step in plan.graph.values().filter(|&value| plan.does_work(value)) {
        is_written[plan[step].buffer] = true;
    }
    let is_kept = |input: Value| {
        let buffer = lowered.program.buffer_of(lowered.moved[input]);
        let lasts = buffer.is_some_and(|it| it.members().all(|member| member.last.is_none()));
        lasts && !is_written[plan[input].buffer]
    };
    let kept = plan.graph.inputs().filter(|&(input, _)| is_kept(input));
    kept.map(|(_, node)| node.name.clone()).collect()
}
