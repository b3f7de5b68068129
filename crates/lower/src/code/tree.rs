//! A flat plan seen as calls within calls, so that nodes can be moved and added between them.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{Frame, Name, Names, Node, Op, Origin, Plan, Provenance, Storage, Value};
use tuck_ops::{Checked, CodeMove, MAIN, Oracle, taken_names};

use super::refusal;

#[derive(Clone, Copy)]
pub(super) enum Item {
    Node(Value),
    /// The position of the callee's run.
    Call(usize),
}

/// One run of a graph's code: `main`, or a call that does some work.
pub(super) struct Run {
    pub(super) function: Name,
    pub(super) within: Vec<Frame>,
    pub(super) items: Vec<Item>,
    /// Its function, and all those that run before it returns.
    pub(super) reach: BTreeSet<Name>,
}

pub(super) struct Tree {
    /// The nodes, in no order.
    pub(super) plan: Plan,
    /// `main`, and then the calls in the order that they start.
    pub(super) runs: Vec<Run>,
    /// The moves that the program asks for.
    pub(super) moves: BTreeMap<Value, CodeMove>,
    /// The steps and calls of each graph, without its moves and what lowering has added.
    pub(super) steps: BTreeMap<Name, usize>,
    names: Names,
}

impl Tree {
    pub(super) fn new(mut plan: Plan, moves: BTreeMap<Value, CodeMove>) -> Checked<Self> {
        for (value, node) in plan.graph.iter() {
            if node.operands.iter().any(|operand| moves.contains_key(operand)) {
                let message =
                    format!("`{}` reads the result of an op that only moves code", node.name);
                return Err(refusal(
                    message,
                    &node.name,
                    "put that op on a line of its own, without a name",
                ));
            }
            // Code is no part of what other side effects touch, so a move is ordered by its calls
            // alone.
            let is_move = moves.contains_key(&value);
            plan.storage[value].after.retain(|earlier| !is_move && !moves.contains_key(earlier));
        }
        let runs = runs(&plan);
        let is_code = |item: &&Item| match **item {
            Item::Node(value) => {
                plan.does_work(value)
                    && !moves.contains_key(&value)
                    && plan.graph[value].origin.by != Some(Provenance::Lower)
            }
            Item::Call(_) => true,
        };
        let steps = runs
            .iter()
            .map(|run| (run.function.clone(), run.items.iter().filter(is_code).count()))
            .collect();
        Ok(Self { names: taken_names(&plan.graph), plan, runs, moves, steps })
    }

    /// What an item does to code, if the program asks for that.
    pub(super) fn moved(&self, item: Item) -> Option<&CodeMove> {
        if let Item::Node(value) = item { self.moves.get(&value) } else { None }
    }

    /// Every node, in order.
    pub(super) fn order(&self) -> Vec<Value> {
        let (mut order, mut pending) = (Vec::new(), vec![Item::Call(0)]);
        while let Some(item) = pending.pop() {
            match item {
                Item::Node(value) => order.push(value),
                Item::Call(run) => pending.extend(self.runs[run].items.iter().rev()),
            }
        }
        order
    }

    /// A new node of a run, for the caller to put among its items.
    pub(super) fn add(
        &mut self,
        oracle: &dyn Oracle,
        run: usize,
        op: &Op,
        stem: String,
    ) -> Checked<Item> {
        let (meaning, value) = (oracle.shape(op, &[])?, Value::at(self.plan.storage.len()));
        let (op, ty, name) =
            (meaning.op.clone(), meaning.result.clone(), self.names.fresh(&stem.into()));
        self.plan.storage.push(Storage {
            within: self.runs[run].within.clone(),
            ..Storage::own(value, &ty.shape)
        });
        let origin = Origin { by: Some(Provenance::Lower), ..Origin::default() };
        self.plan.graph.nodes.push(Node { name, op, operands: Default::default(), ty, origin });
        Ok(Item::Node(value))
    }

    pub(super) fn finish(self) -> Plan {
        self.plan.reordered(&self.order()).plan
    }
}

/// A call starts at its first step, so one that does no work is no run.
fn runs(plan: &Plan) -> Vec<Run> {
    let run = |function: &Name, within: &[Frame]| {
        let reach = BTreeSet::from([function.clone()]);
        Run { function: function.clone(), within: within.into(), items: Vec::new(), reach }
    };
    let (mut runs, mut open) = (vec![run(&MAIN.into(), &[])], vec![0]);
    for value in plan.graph.values() {
        let within = &plan[value].within;
        while open.pop_if(|&mut last| !within.starts_with(&runs[last].within)).is_some() {}
        for depth in (open.len()..=within.len()).filter(|_| plan.does_work(value)) {
            let (function, callee) = (&within[depth - 1].function, runs.len());
            open.iter().for_each(|&caller| _ = runs[caller].reach.insert(function.clone()));
            runs[open[depth - 1]].items.push(Item::Call(callee));
            runs.push(run(function, &within[..depth]));
            open.push(callee);
        }
        runs[open[open.len() - 1]].items.push(Item::Node(value));
    }
    runs
}
