//! Computing a value again for its late readers, in place of keeping it until then.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use tuck_ir::{Diagnostic, Graph, Node, Provenance, Size, StorageKind, Value};
use tuck_ops::{Builder, Oracle, prune};

use super::base::Base;
use super::growing;

/// The most ops that are run again for one value.
const MAX_OPS: usize = 6;
/// Only a value of at least this part of the arena is worth it.
const MIN_SHARE: usize = 4;

/// Ops that run again, just before a reader.
#[derive(Clone)]
pub(super) struct Rerun {
    pub(super) reader: Value,
    /// In order.
    pub(super) ops: Vec<Value>,
    /// Those of the ops whose new results serve every reader from then on.
    pub(super) replaced: Vec<Value>,
}

/// Some reruns, their arithmetic, and the decisions that they carry out.
#[derive(Clone)]
pub(super) struct Recomputation {
    pub(super) reruns: Vec<Rerun>,
    pub(super) flops: f64,
    pub(super) notes: Vec<Diagnostic>,
}

impl Recomputation {
    fn and(mut self, other: Self) -> Self {
        self.reruns.extend(other.reruns);
        self.notes.extend(other.notes);
        Self { flops: self.flops + other.flops, ..self }
    }
}

/// The cheapest way back to values that are alive anyway, or that together are at most half as
/// large.
fn candidate(base: &Base, value: Value) -> Option<Recomputation> {
    let users = &base.users[value];
    let steps_between = |pair: &[Value]| {
        (pair[0].index() + 1..pair[1].index())
            .filter(|&index| base.plan.does_work(Value::at(index)))
            .count()
    };
    let reader = users
        .windows(2)
        .filter(|pair| steps_between(pair) > 0)
        .max_by_key(|pair| pair[1].index() - pair[0].index())?[1];
    let (mut ops, mut kept) = (BTreeSet::new(), BTreeSet::from([value]));
    // What was fetched is never kept, but fetched again.
    let is_fetched = |other: Value| base.meaning(base.maker(other)).fetches(0);
    while kept.iter().any(|&other| is_fetched(other))
        || kept.iter().map(|&other| base.bytes(other)).sum::<usize>() > base.bytes(value) / 2
    {
        let largest =
            kept.iter().copied().max_by_key(|&other| (is_fetched(other), base.bytes(other)))?;
        let node = &base.graph()[largest];
        let is_full = ops.iter().filter(|&&op| !is_fetched(op)).count() == MAX_OPS;
        if !is_fetched(largest)
            && (is_full || node.op.is_source() || !base.meaning(largest).is_repeatable())
        {
            return None;
        }
        kept.remove(&largest);
        ops.insert(largest);
        kept.extend(node.operands.iter().filter(|&&operand| {
            !ops.contains(&operand)
                && base.plan.kind(operand) == StorageKind::Arena
                && base.last_read[operand] < reader.index()
        }));
    }
    let flops = ops.iter().map(|&op| base.meaning(op).flops as f64).sum();
    let (name, late, saved) =
        (&base.graph()[value].name, &base.graph()[reader].name, Size(base.bytes(value)));
    let message = format!(
        "`{name}` is computed again for `{late}`, so that its {saved} needn't be kept until then"
    );
    let note = Diagnostic::note("recompute", message)
        .at_value(name, "computed twice")
        .at_value(late, "its late reader");
    let reruns = vec![Rerun { reader, ops: ops.into_iter().collect(), replaced: vec![value] }];
    let is_output = base.last_read[value] == base.graph().nodes.len();
    (!is_output).then(|| Recomputation { reruns, flops, notes: vec![note] })
}

/// The sets of recomputations to try: for the largest value alone, and then for all that the
/// allowance covers.
pub(super) fn batches(base: &Base, arena: usize, mut flops: f64) -> Vec<Recomputation> {
    let mut large: Vec<_> =
        base.graph().values().filter(|&value| base.bytes(value) > arena / MIN_SHARE).collect();
    large.sort_by_key(|&value| std::cmp::Reverse(base.bytes(value)));
    let mut candidates: Vec<_> =
        large.into_iter().filter_map(|value| candidate(base, value)).collect();
    candidates.retain(|candidate| {
        let is_covered = candidate.flops <= flops;
        flops -= if is_covered { candidate.flops } else { 0.0 };
        is_covered
    });
    growing(&candidates)
        .into_iter()
        .filter_map(|batch| batch.into_iter().reduce(Recomputation::and))
        .collect()
}

/// The base with these reruns.
pub(super) fn apply(oracle: &dyn Oracle, base: &Base, reruns: &[Rerun]) -> Graph {
    let (graph, mut before) = (base.graph(), FxHashMap::<Value, Vec<&Rerun>>::default());
    reruns.iter().for_each(|rerun| before.entry(rerun.reader).or_default().push(rerun));
    let (mut builder, mut moved) = (Builder::rebuilding(oracle, graph), Vec::<Value>::new());
    for (value, node) in graph.iter() {
        for Rerun { ops, replaced, .. } in before.remove(&value).unwrap_or_default() {
            let mut again: FxHashMap<Value, Value> = FxHashMap::default();
            for &op in ops {
                let operands: Vec<_> = graph[op]
                    .operands
                    .iter()
                    .map(|operand| again.get(operand).copied().unwrap_or(moved[*operand]))
                    .collect();
                let name = builder.names().fresh(&format!("{}.again", graph[op].name).into());
                let origin = graph[op].stood_for_by(Provenance::Recompute);
                again.insert(
                    op,
                    builder.copy(&Node { name, origin, ..graph[op].clone() }, &operands),
                );
            }
            replaced.iter().for_each(|late| moved[*late] = again[late]);
        }
        let operands: Vec<_> = node.operands.iter().map(|operand| moved[*operand]).collect();
        moved.push(builder.copy(node, &operands));
    }
    prune(oracle, &builder.finish_like(graph, &moved)).graph
}
