//! When each buffer of a flat plan is in use, and when it is written.

use tuck_ir::{Plan, Value, ValueMap, Variant};

/// How one buffer is used. Times are positions of nodes.
#[derive(Clone, Default)]
pub(super) struct BufferUsage {
    /// When it is first filled. That of a parameter is filled at time 0.
    pub(super) first: Option<usize>,
    /// When it is last touched. That is past the last node if it outlasts the run.
    pub(super) last: usize,
    /// The times at which it is written again, in order.
    pub(super) rewrites: Vec<usize>,
    /// The values that lie in it, in order.
    pub(super) values: Vec<Value>,
}

impl BufferUsage {
    pub(super) fn last_rewrite(&self) -> Option<usize> {
        self.rewrites.last().copied()
    }
}

/// The usage of each buffer, under its owner. The `kept` inputs outlast the run.
pub(super) fn usage_of_buffers(plan: &Plan, kept: &[Value]) -> ValueMap<BufferUsage> {
    let mut usage = plan.graph.table(BufferUsage::default());
    for (value, node) in plan.graph.iter() {
        let now = value.index();
        let own = &mut usage[plan[value].buffer];
        own.values.push(value);
        if plan[value].variant == Variant::View {
            continue;
        }

        if own.first.is_none() {
            own.first = Some(if node.op.is_parameter() { 0 } else { now });
        } else if plan.does_work(value) {
            own.rewrites.push(now);
        }
        own.last = now;
        for &operand in &node.operands {
            usage[plan[operand].buffer].last = now;
        }
    }

    let outputs = plan.graph.outputs.iter().map(|output| output.value);
    for value in outputs.chain(kept.iter().copied()) {
        usage[plan[value].buffer].last = plan.storage.len();
    }
    usage
}
