//! The unsplit graph in schedule order, with what the estimates need to know of it.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Graph, OpKind, Operands, Plan, StorageKind, Value, ValueMap, Variant};
use tuck_ops::{Checked, Meaning, Oracle};

use super::Measured;

/// Time is counted in arithmetic operations. Moving a byte through memory takes about this many.
pub(super) const TIME_PER_BYTE: f64 = 6.0;
/// Moving one to or from remote memory takes about this many.
pub(super) const TIME_PER_TRANSFERRED_BYTE: f64 = 16.0;
/// A run takes at least this long, so that a small model may be split too.
const LEAST_TIME: f64 = 1e8;

pub(super) struct Base {
    pub(super) plan: Plan,
    pub(super) meanings: ValueMap<Arc<Meaning>>,
    pub(super) users: ValueMap<Operands>,
    /// The bytes alive at each node, as measured.
    pub(super) live: Vec<usize>,
    /// The bytes that must be kept from before each node to after it, by values and not by buffers.
    pub(super) carried: Vec<usize>,
    /// For each value, the last node that reads it. An output's is past the end.
    pub(super) last_read: Vec<usize>,
    /// For each value, the one that it is a view of, or itself.
    makers: Vec<Value>,
    /// For each maker, the last node that reads it or a view of it.
    last_held: Vec<usize>,
    /// For each maker, whether it is an input or an output, and so row-major.
    is_pinned: Vec<bool>,
    /// The decisions that led to this graph.
    pub(super) notes: Vec<Diagnostic>,
}

/// Each value of the plan as the program knows it.
fn lowered_values(Measured { plan, program }: &Measured) -> Checked<Vec<Value>> {
    let named: FxHashMap<_, _> =
        program.plan.graph.iter().map(|(value, node)| (&node.name, value)).collect();
    let values: Option<_> =
        plan.graph.nodes.iter().map(|node| named.get(&node.name).copied()).collect();
    values.ok_or_else(|| Diagnostic::bug("lowering lost a value of the plan"))
}

impl Base {
    pub(super) fn of(
        oracle: &dyn Oracle,
        measured: &Measured,
        notes: Vec<Diagnostic>,
    ) -> Checked<Self> {
        let (plan, graph, program) = (&*measured.plan, &measured.plan.graph, &measured.program);
        let lowered = lowered_values(measured)?;
        let (count, users, returned) = (graph.nodes.len(), graph.users(), graph.returned());
        let last = |value: Value| {
            if returned[value] { count } else { users[value].last().unwrap_or(&value).index() }
        };
        let last_read: Vec<usize> = graph.values().map(last).collect();
        let (mut makers, mut last_held, mut is_pinned) =
            (Vec::<Value>::new(), last_read.clone(), vec![false; count]);
        for (value, node) in graph.iter() {
            let maker =
                if plan[value].variant == Variant::View { makers[node.operands[0]] } else { value };
            let is_input = *node.op.kind() == OpKind::Input;
            let is_kept = is_input
                && program
                    .buffer_of(lowered[value])
                    .is_some_and(|buffer| buffer.members().all(|member| member.last.is_none()));
            last_held[maker] = last_held[maker].max(if is_kept { count } else { last_read[value] });
            is_pinned[maker] |= is_input || returned[value];
            makers.push(maker);
        }
        let mut changes = vec![0i64; count + 2];
        for value in graph
            .values()
            .filter(|&value| makers[value] == value && plan.kind(value) == StorageKind::Arena)
        {
            changes[value.index() + 1] += graph[value].ty.bytes() as i64;
            changes[last_held[value] + 1] -= graph[value].ty.bytes() as i64;
        }
        let mut total = 0;
        let carried = changes.into_iter().map(|change| {
            total += change;
            total as usize
        });
        // A step that lowering adds counts towards the node after it.
        let (meanings, lowered_live, mut next) = (oracle.meanings(graph)?, program.live_bytes(), 0);
        let live = lowered.iter().map(|value| {
            let first = std::mem::replace(&mut next, value.index() + 1).min(value.index());
            lowered_live[first..next].iter().copied().max().unwrap_or(0)
        });
        Ok(Self {
            plan: plan.clone(),
            meanings,
            users,
            live: live.collect(),
            carried: carried.collect(),
            last_read,
            makers,
            last_held,
            is_pinned,
            notes,
        })
    }

    pub(super) fn graph(&self) -> &Graph {
        &self.plan.graph
    }

    pub(super) fn meaning(&self, value: Value) -> &Meaning {
        &self.meanings[value]
    }

    pub(super) fn maker(&self, value: Value) -> Value {
        self.makers[value]
    }

    /// The last node that needs the bytes of this value.
    pub(super) fn last_held(&self, value: Value) -> usize {
        self.last_held[self.maker(value)]
    }

    /// The arena bytes that the value keeps alive.
    pub(super) fn bytes(&self, value: Value) -> usize {
        if self.plan.kind(value) != StorageKind::Arena {
            0
        } else {
            self.graph()[value].ty.bytes().min(self.graph()[self.maker(value)].ty.bytes())
        }
    }

    /// Whether a range of this axis can be made contiguous, so that it is born or freed on its own.
    pub(super) fn slides(&self, value: Value, axis: usize) -> bool {
        let shape = &self.graph()[value].ty.shape;
        let is_outermost = shape[..axis].iter().all(|&extent| extent == 1);
        let is_innermost = shape[axis + 1..].iter().all(|&extent| extent == 1);
        is_outermost || !is_innermost && !self.is_pinned[self.maker(value)]
    }

    /// Whether a concat after `last` holds the value, which settles the order of its axes.
    pub(super) fn is_held_after(&self, value: Value, last: Value) -> bool {
        self.users[value]
            .iter()
            .any(|&user| user > last && matches!(self.plan[user].variant, Variant::Holds(_)))
    }

    fn steps(&self) -> impl Iterator<Item = &Meaning> {
        self.graph()
            .values()
            .filter(|&value| self.plan.does_work(value))
            .map(|value| self.meaning(value))
    }

    pub(super) fn flops(&self) -> f64 {
        self.steps().map(|meaning| meaning.flops as f64).sum()
    }

    /// An estimate of a run's time. A gather reads no more than it writes.
    pub(super) fn time(&self) -> f64 {
        let moved = |meaning: &Meaning| {
            meaning.result.bytes()
                + meaning
                    .operands
                    .iter()
                    .filter(|_| meaning.flops > 0)
                    .map(|ty| ty.bytes())
                    .sum::<usize>()
        };
        let rate = |meaning: &Meaning| {
            meaning.exchange().map_or(TIME_PER_BYTE, |_| TIME_PER_TRANSFERRED_BYTE)
        };
        LEAST_TIME.max(
            self.flops()
                + self.steps().map(|meaning| moved(meaning) as f64 * rate(meaning)).sum::<f64>(),
        )
    }
}
