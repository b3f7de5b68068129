//! The order in which values get their layouts: ops as soon as they can, then the tensors that are
//! ready.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Graph, Operands, Value, ValueMap};

/// What a tensor that no kernel allocates waits for: any one of these sets.
pub(super) type Alternatives = Vec<Vec<Value>>;

/// What to lay out next.
pub(super) enum Turn {
    /// A value whose dependencies exist.
    Ready(Value),
    /// A tensor that waits for itself by way of the value given, and must do without its
    /// dependencies.
    Demoted(Value, Value),
}

pub(super) struct Agenda<'a> {
    graph: &'a Graph,
    users: &'a ValueMap<Operands>,
    tensors: BTreeMap<Value, Alternatives>,
    /// For each value, the ops and tensors that wait for it.
    waiting: Vec<Vec<Value>>,
    /// For each op, how many of its distinct operands are yet to come.
    missing: Vec<usize>,
    exists: Vec<bool>,
    /// No value before this one is yet to come.
    settled: usize,
    ops: BTreeSet<Value>,
    /// The tensors that are ready, by their first consumer and their position among its operands.
    ready: BTreeSet<(Option<(Value, usize)>, Value)>,
}

impl<'a> Agenda<'a> {
    /// Every value but the `tensors` waits for its operands.
    pub(super) fn new(
        graph: &'a Graph,
        users: &'a ValueMap<Operands>,
        tensors: BTreeMap<Value, Alternatives>,
    ) -> Self {
        let (mut waiting, mut missing) = (vec![Vec::new(); users.len()], vec![0; users.len()]);
        for (value, node) in graph.iter() {
            let needs: BTreeSet<_> = match tensors.get(&value) {
                Some(alternatives) => alternatives.iter().flatten().collect(),
                None => node.operands.iter().collect(),
            };
            missing[value] = needs.len();
            needs.into_iter().for_each(|need| waiting[*need].push(value));
        }
        let (exists, (ops, ready)) = (vec![false; users.len()], Default::default());
        let mut agenda =
            Self { graph, users, tensors, waiting, missing, exists, settled: 0, ops, ready };
        graph.values().for_each(|value| agenda.consider(value));
        agenda
    }

    pub(super) fn exists(&self, value: Value) -> bool {
        self.exists[value]
    }

    fn consider(&mut self, value: Value) {
        let is_met = |needs: &Vec<Value>| needs.iter().all(|&need| self.exists(need));
        match self.tensors.get(&value) {
            Some(alternatives) if !self.exists(value) && alternatives.iter().any(is_met) => {
                let position = |user: Value| {
                    self.graph[user].operands.iter().position(|&operand| operand == value)
                };
                let consumer =
                    self.users[value].first().and_then(|&user| Some((user, position(user)?)));
                self.ready.insert((consumer, value));
            }
            None if self.missing[value] == 0 => drop(self.ops.insert(value)),
            _ => {}
        }
    }

    /// Records that a value has its layout.
    pub(super) fn finish(&mut self, value: Value) {
        self.exists[value] = true;
        for waiter in std::mem::take(&mut self.waiting[value]) {
            self.missing[waiter] -= 1;
            self.consider(waiter);
        }
    }

    pub(super) fn turn(&mut self) -> Option<Turn> {
        let next = self.ops.pop_first().or_else(|| self.ready.pop_last().map(|entry| entry.1));
        next.map(Turn::Ready).or_else(|| self.deadlock())
    }

    /// Follows what is waited for until it comes round, and picks the smallest tensor on that
    /// cycle.
    fn deadlock(&mut self) -> Option<Turn> {
        self.settled += self.exists[self.settled..].iter().position(|exists| !exists)?;
        let awaited = |value: Value| {
            let needs = self
                .tensors
                .get(&value)
                .map_or(&self.graph[value].operands[..], |alternatives| &alternatives[0]);
            needs.iter().copied().find(|&need| !self.exists(need))
        };
        let (mut value, mut seen) = (Value::at(self.settled), BTreeSet::new());
        while seen.insert(value) {
            value = awaited(value)?;
        }
        let cycle =
            std::iter::successors(Some(value), |&at| awaited(at).filter(|&next| next != value));
        let tensors = cycle.filter(|value| self.tensors.contains_key(value));
        let smallest = tensors.min_by_key(|&value| (self.graph[value].ty.bytes(), value))?;
        Some(Turn::Demoted(smallest, awaited(smallest)?))
    }
}
