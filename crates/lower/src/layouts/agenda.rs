//! The worklist that decides which value gets its layout next.
//!
//! A step goes as soon as its operands have their layouts. A tensor goes only when no step can,
//! since each step that is laid out may be the one whose layout the tensor should match.
//!
//! A tensor may wait for a later value, as a bias waits for the data that it is added to. So
//! tensors can wait for each other in a cycle. Then the smallest of them stops waiting.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Graph, Operands, Value, ValueMap};

/// What a tensor waits for. It is ready once all the values of any one list have their layouts.
pub(super) type Prerequisites = Vec<Vec<Value>>;

/// The value to lay out next.
#[derive(Clone, Copy)]
pub(super) struct Turn {
    pub(super) value: Value,
    /// If the value was picked to end a deadlock, what it is still waiting for.
    pub(super) awaited: Option<Value>,
}

/// A tensor that can be laid out. The one that is read latest is the greatest, and goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct ReadyTensor {
    first_read: Option<OperandRead>,
    value: Value,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct OperandRead {
    reader: Value,
    /// Among the reader's operands.
    position: usize,
}

pub(super) struct Agenda<'a> {
    graph: &'a Graph,
    users: &'a ValueMap<Operands>,
    tensors: BTreeMap<Value, Prerequisites>,
    /// For each value, the steps and tensors that wait for it.
    waiters: ValueMap<Vec<Value>>,
    /// For each step, how many of its distinct operands have no layout yet.
    missing_operands: ValueMap<usize>,
    is_laid_out: ValueMap<bool>,
    /// Every value before this one has its layout.
    first_unfinished: Value,
    ready_steps: BTreeSet<Value>,
    ready_tensors: BTreeSet<ReadyTensor>,
}

impl<'a> Agenda<'a> {
    /// Every value but the `tensors` is a step, and waits for its operands.
    pub(super) fn new(
        graph: &'a Graph,
        users: &'a ValueMap<Operands>,
        tensors: BTreeMap<Value, Prerequisites>,
    ) -> Self {
        let mut waiters: ValueMap<Vec<Value>> = graph.table(Vec::new());
        let mut missing_operands = graph.table(0);
        for (value, node) in graph.iter() {
            let awaited: BTreeSet<Value> = match tensors.get(&value) {
                Some(prerequisites) => prerequisites.iter().flatten().copied().collect(),
                None => node.operands.iter().copied().collect(),
            };
            missing_operands[value] = awaited.len();
            for other in awaited {
                waiters[other].push(value);
            }
        }

        let mut agenda = Self {
            graph,
            users,
            tensors,
            waiters,
            missing_operands,
            is_laid_out: graph.table(false),
            first_unfinished: Value::at(0),
            ready_steps: BTreeSet::new(),
            ready_tensors: BTreeSet::new(),
        };
        for value in graph.values() {
            agenda.enqueue_if_ready(value);
        }
        agenda
    }

    pub(super) fn is_laid_out(&self, value: Value) -> bool {
        self.is_laid_out[value]
    }

    /// Records that a value has its layout, which may make others ready.
    pub(super) fn mark_laid_out(&mut self, value: Value) {
        self.is_laid_out[value] = true;
        for waiter in std::mem::take(&mut self.waiters[value]) {
            self.missing_operands[waiter] -= 1;
            self.enqueue_if_ready(waiter);
        }
    }

    /// The value to lay out next, until all are done.
    pub(super) fn next_turn(&mut self) -> Option<Turn> {
        if let Some(value) = self.ready_steps.pop_first() {
            return Some(Turn { value, awaited: None });
        }
        if let Some(ReadyTensor { value, .. }) = self.ready_tensors.pop_last() {
            return Some(Turn { value, awaited: None });
        }
        self.break_deadlock()
    }

    fn enqueue_if_ready(&mut self, value: Value) {
        let Some(prerequisites) = self.tensors.get(&value) else {
            if self.missing_operands[value] == 0 {
                self.ready_steps.insert(value);
            }
            return;
        };

        let is_met = |needs: &Vec<Value>| needs.iter().all(|&need| self.is_laid_out(need));
        if !self.is_laid_out(value) && prerequisites.iter().any(is_met) {
            let first_read = self.first_read(value);
            self.ready_tensors.insert(ReadyTensor { first_read, value });
        }
    }

    fn first_read(&self, value: Value) -> Option<OperandRead> {
        let reader = *self.users[value].first()?;
        let position = self.graph[reader].operands.iter().position(|&operand| operand == value)?;
        Some(OperandRead { reader, position })
    }

    /// The first value that this one is waiting for. A tensor waits for its best prerequisites.
    fn awaited_by(&self, value: Value) -> Option<Value> {
        let needs = match self.tensors.get(&value) {
            Some(prerequisites) => &prerequisites[0][..],
            None => &self.graph[value].operands[..],
        };
        needs.iter().copied().find(|&need| !self.is_laid_out(need))
    }

    /// Picks the smallest tensor on a cycle of waiting values, for which a poor layout costs least.
    fn break_deadlock(&mut self) -> Option<Turn> {
        let mut rest = (self.first_unfinished.index()..self.graph.nodes.len()).map(Value::at);
        self.first_unfinished = rest.find(|&value| !self.is_laid_out(value))?;

        // Nothing is ready, so every value waits for another, and following them must come round.
        let mut on_cycle = self.first_unfinished;
        let mut seen = BTreeSet::new();
        while seen.insert(on_cycle) {
            on_cycle = self.awaited_by(on_cycle)?;
        }

        let next_on_cycle = |&value: &Value| self.awaited_by(value).filter(|&it| it != on_cycle);
        let cycle = std::iter::successors(Some(on_cycle), next_on_cycle);
        let tensors = cycle.filter(|value| self.tensors.contains_key(value));
        let smallest = tensors.min_by_key(|&value| (self.graph[value].ty.bytes(), value))?;
        Some(Turn { value: smallest, awaited: Some(self.awaited_by(smallest)?) })
    }
}
