//! A schedule as a string: which of its nodes are equivalent, how they are wired, and what each is
//! worth.

use std::fmt;
use std::iter::Sum;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tuck_ir::{Graph, Op, Placement, Plan, Provenance, StorageKind, Type, Value, ValueMap};
use tuck_ops::{Checked, Exchange, Meaning, Oracle, Resource};

/// What it is worth to have some code only once. It is held in tenths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Worth {
    tenths: u64,
}

impl Worth {
    /// The code of a matmul, a conv or a transfer is far larger than that of any other op.
    fn of(meaning: &Meaning) -> Self {
        let is_large =
            meaning.accumulates() || meaning.exchange().is_some() || meaning.collective().is_some();
        Self { tenths: if is_large { 10_000 } else { 1 } }
    }

    pub(super) fn get(self) -> f64 {
        self.tenths as f64 / 10.0
    }
}

impl Sum for Worth {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        Self { tenths: parts.map(|part| part.tenths).sum() }
    }
}

impl fmt::Display for Worth {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

/// One node of the string.
pub(super) struct Letter {
    /// Equivalent nodes have the same kind. A node without one is never part of a stretch.
    pub(super) kind: Option<usize>,
    /// Whether `fit` added it to compute a value again. No stretch mixes such nodes with others.
    pub(super) is_recomputed: bool,
    pub(super) worth: Worth,
    /// For each operand, where it was last mentioned before this.
    pub(super) mentions: Vec<Occurrence>,
    /// The position of the last node that reads it, if any does. An output is read after them all.
    pub(super) last_read: Option<usize>,
}

/// A place where a value is defined or read.
#[derive(Clone, Copy)]
pub(super) struct Occurrence {
    pub(super) position: usize,
    /// Which operand of the node at that position it is. `None` means the node's result.
    pub(super) operand: Option<usize>,
}

/// A plan's nodes as a string.
pub(super) struct Sequence {
    /// The nodes in schedule order. All that is known before the run has been moved to the front,
    /// since it would otherwise lie between the steps at random.
    pub(super) graph: Graph,
    pub(super) letters: ValueMap<Letter>,
    /// For each position, the worth of all the nodes before it, in tenths.
    worth_before: Vec<u64>,
}

/// All that two nodes must have in common to share their code.
#[derive(PartialEq, Eq, Hash)]
struct KindKey<'a> {
    op: &'a Op,
    placement: Option<Placement>,
    is_recomputed: bool,
    operands: Vec<OperandKey<'a>>,
}

#[derive(PartialEq, Eq, Hash)]
struct OperandKey<'a> {
    ty: &'a Type,
    placement: Option<Placement>,
    /// A constant becomes a part of the function, and is no argument.
    constant: Option<&'a Op>,
}

impl<'a> KindKey<'a> {
    fn of(graph: &'a Graph, value: Value, is_recomputed: bool) -> Self {
        let operand_key = |&operand: &Value| {
            let node = &graph[operand];
            let constant = node.op.constant().map(|_| &node.op);
            OperandKey { ty: &node.ty, placement: node.origin.placement, constant }
        };
        let node = &graph[value];
        let operands = node.operands.iter().map(operand_key).collect();
        Self { op: &node.op, placement: node.origin.placement, is_recomputed, operands }
    }
}

impl Sequence {
    pub(super) fn of(oracle: &dyn Oracle, plan: &Plan) -> Checked<Self> {
        let meanings = oracle.meanings(&plan.graph)?;
        let is_static = known_before_run(plan, &meanings);
        let mut order: Vec<Value> = plan.graph.values().collect();
        order.sort_by_key(|&value| !is_static[value]);
        let graph = plan.graph.select(&order).graph;
        let in_plan = ValueMap::from(order);

        let users = graph.users();
        let returned = graph.returned();
        let definition = |value: Value| Occurrence { position: value.index(), operand: None };
        let mut latest_mentions: ValueMap<Occurrence> = graph.values().map(definition).collect();
        let mut kinds = FxHashMap::default();
        let mut letters = ValueMap::new();
        for (value, node) in graph.iter() {
            let old = in_plan[value];
            // The checker's proof that pieces make a whole can't follow them through a call.
            let mut neighbours = node.operands.iter().chain(&users[value]);
            let touches_piece = neighbours.any(|&other| meanings[in_plan[other]].is_part());
            let may_be_outlined = !is_static[old]
                && plan.kind(old) == StorageKind::Arena
                && !touches_piece
                && works_in_function(&meanings[old]);

            let is_recomputed = node.origin.by == Some(Provenance::Recompute);
            let mut kind = None;
            if may_be_outlined {
                let unused = kinds.len();
                kind =
                    Some(*kinds.entry(KindKey::of(&graph, value, is_recomputed)).or_insert(unused));
            }

            let mut mentions = Vec::new();
            for (place, &operand) in node.operands.iter().enumerate() {
                mentions.push(latest_mentions[operand]);
                latest_mentions[operand] =
                    Occurrence { position: value.index(), operand: Some(place) };
            }
            let last_user = users[value].last().map(|user| user.index());
            let last_read = if returned[value] { Some(usize::MAX) } else { last_user };
            let worth = Worth::of(&meanings[old]);
            letters.push(Letter { kind, is_recomputed, worth, mentions, last_read });
        }

        let mut worth_before = vec![0];
        let mut total = 0;
        for letter in &letters {
            total += letter.worth.tenths;
            worth_before.push(total);
        }
        Ok(Self { graph, letters, worth_before })
    }

    pub(super) fn len(&self) -> usize {
        self.letters.len()
    }

    /// The worth of a stretch.
    pub(super) fn worth(&self, start: usize, length: usize) -> Worth {
        Worth { tenths: self.worth_before[start + length] - self.worth_before[start] }
    }
}

/// For each value, whether it is a parameter, a constant, or derived from those outside the arena.
fn known_before_run(plan: &Plan, meanings: &ValueMap<Arc<Meaning>>) -> ValueMap<bool> {
    let mut is_known = plan.graph.table(false);
    for (value, node) in plan.graph.iter() {
        let is_derived = plan.kind(value) != StorageKind::Arena
            && meanings[value].is_repeatable()
            && node.operands.iter().all(|&operand| is_known[operand]);
        is_known[value] = node.op.is_source() || is_derived;
    }
    is_known
}

/// Whether an op would do the same inside a function.
fn works_in_function(meaning: &Meaning) -> bool {
    // A move of code is ordered by the calls of its own graph.
    let moves_code = meaning.op.moved_function().is_some();
    // A value outside the arena can't be an argument or a result.
    let is_fetch_or_spill =
        matches!(meaning.exchange(), Some(Exchange { resource: Resource::Value, .. }));
    // The results of one call must stay together.
    let is_part_of_call = meaning.op.invocation().is_some() && meaning.outputs != 1;
    !meaning.is_part() && !moves_code && !is_fetch_or_spill && !is_part_of_call
}
