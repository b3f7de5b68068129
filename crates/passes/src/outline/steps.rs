//! A schedule as a string: which of its nodes are equivalent, how they are wired, and what each is
//! worth.

use std::fmt;
use std::iter::Sum;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Name, Plan, Provenance, StorageKind, Value};
use tuck_ops::{Checked, Exchange, Meaning, Oracle, Resource};

/// What it is worth to have some code only once, in tenths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Worth(u64);

impl Worth {
    const HIGH: Self = Self(10_000);
    const LOW: Self = Self(1);

    pub(super) fn get(self) -> f64 {
        self.0 as f64 / 10.0
    }
}

impl Sum for Worth {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self(parts.map(|part| part.0).sum())
    }
}

impl fmt::Display for Worth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

pub(super) struct Step {
    /// Equivalent nodes have the same kind. A node that has none is never part of a stretch.
    pub(super) kind: Option<usize>,
    pub(super) is_recomputed: bool,
    pub(super) worth: Worth,
    /// For each operand, the last place before this that names it: a node, and the operand's
    /// position there, which for its definition is past them all.
    pub(super) mentions: Vec<(usize, usize)>,
    /// The last node that reads it, if any does. An output is read after them all.
    pub(super) last_read: Option<usize>,
}

pub(super) struct Steps {
    /// The schedule, after all that is known before the run, which would otherwise lie between the
    /// steps at random.
    pub(super) graph: Graph,
    pub(super) all: Vec<Step>,
    /// For each position, the worth of all the nodes before it.
    before: Vec<Worth>,
}

impl Steps {
    pub(super) fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let (mut is_early, meanings) = (Vec::<bool>::new(), oracle.meanings(&plan.graph)?);
        for (value, node) in plan.graph.iter() {
            let is_derived =
                plan.kind(value) != StorageKind::Arena && meanings[value].is_repeatable();
            is_early.push(
                node.op.is_source()
                    || is_derived && node.operands.iter().all(|read| is_early[*read]),
            );
        }
        let mut order: Vec<_> = plan.graph.values().collect();
        order.sort_by_key(|value| !is_early[*value]);
        let graph = plan.graph.select(&order).graph;
        let meaning = |value: Value| &*meanings[order[value]];
        let (users, returned) = (graph.users(), graph.returned());
        let mut latest: Vec<_> = graph.values().map(|value| (value.index(), usize::MAX)).collect();
        let (mut kinds, mut all, mut before) =
            (FxHashMap::default(), Vec::new(), vec![Worth::default()]);
        for (value, node) in graph.iter() {
            // The proof that pieces make a whole follows them to what they read and what reads
            // them.
            let touches_piece =
                node.operands.iter().chain(&users[value]).any(|&other| meaning(other).is_part());
            let old = order[value];
            let may_join = !is_early[old]
                && plan.kind(old) == StorageKind::Arena
                && !touches_piece
                && may_move(meaning(value));
            let is_recomputed = node.origin.by == Some(Provenance::Recompute);
            let read = |&operand: &Value| {
                let operand = &graph[operand];
                (&operand.ty, operand.origin.placement, operand.op.constant().map(|_| &operand.op))
            };
            let key = (
                &node.op,
                node.origin.placement,
                is_recomputed,
                Vec::from_iter(node.operands.iter().map(read)),
            );
            let next = kinds.len();
            let is_costly = meaning(value).accumulates()
                || meaning(value).exchange().is_some()
                || meaning(value).collective().is_some();
            let worth = if is_costly { Worth::HIGH } else { Worth::LOW };
            let mention = |(position, operand): (usize, &Value)| {
                std::mem::replace(&mut latest[*operand], (value.index(), position))
            };
            let last_user = users[value].last().map(|user| user.index());
            before.push([before[value], worth].into_iter().sum());
            all.push(Step {
                kind: may_join.then(|| *kinds.entry(key).or_insert(next)),
                is_recomputed,
                worth,
                mentions: node.operands.iter().enumerate().map(mention).collect(),
                last_read: if returned[value] { Some(usize::MAX) } else { last_user },
            });
        }
        Ok(Self { graph, all, before })
    }

    pub(super) fn worth(&self, start: usize, length: usize) -> Worth {
        Worth(self.before[start + length].0 - self.before[start].0)
    }

    pub(super) fn names(
        &self,
        start: usize,
        length: usize,
    ) -> impl DoubleEndedIterator<Item = &Name> {
        self.graph.nodes.raw[start..start + length].iter().map(|node| &node.name)
    }
}

/// Whether an op does the same in a function. A move of code is ordered by the calls of its own
/// graph, a value that lies outside the arena can't be an argument, and the results of one call
/// must stay together.
fn may_move(meaning: &Meaning) -> bool {
    !meaning.is_part()
        && meaning.op.moved_function().is_none()
        && !matches!(meaning.exchange(), Some(Exchange { resource: Resource::Value, .. }))
        && (meaning.op.invocation().is_none() || meaning.outputs == 1)
}
