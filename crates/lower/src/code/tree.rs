//! A flat plan seen as calls within calls, so that nodes can be moved and added between them.

use std::collections::{BTreeMap, BTreeSet};

use tuck_ir::{
    EditedPlan, Frame, Name, Names, Node, Op, Operands, Origin, Plan, Provenance, Storage, Value,
};
use tuck_ops::{Checked, CodeMove, MAIN, Oracle, taken_names};
use typed_index_collections::TiVec;

tuck_ir::typed_id! {
    /// An activation of a call tree.
    pub(super) struct ActivationId;
}

/// The activation of `main`.
pub(super) const ROOT: ActivationId = ActivationId(0);

/// One thing that an activation does.
#[derive(Clone, Copy)]
pub(super) enum Action {
    Node(Value),
    Call(ActivationId),
}

/// One run of a graph's code: `main`, or a call that does some work.
pub(super) struct Activation {
    pub(super) function: Name,
    /// The calls that it is a part of, outermost first and itself last.
    within: Vec<Frame>,
    pub(super) actions: Vec<Action>,
    /// Its function, and all those that run before it returns.
    pub(super) reached: BTreeSet<Name>,
}

impl Activation {
    fn new(function: &Name, within: &[Frame]) -> Self {
        Self {
            function: function.clone(),
            within: within.into(),
            actions: Vec::new(),
            reached: BTreeSet::from([function.clone()]),
        }
    }
}

pub(super) struct CallTree {
    /// The nodes. The activations, and not this plan, give their order.
    pub(super) plan: Plan,
    /// `main`, and then the calls in the order that they start.
    pub(super) activations: TiVec<ActivationId, Activation>,
    /// The moves that the program asks for.
    pub(super) moves: BTreeMap<Value, CodeMove>,
    /// How many steps and calls each graph has, without its moves and what lowering has added.
    pub(super) step_counts: BTreeMap<Name, usize>,
    names: Names,
}

impl CallTree {
    pub(super) fn new(mut plan: Plan, moves: BTreeMap<Value, CodeMove>) -> Self {
        // Code is no part of what other side effects touch, so only its calls order a move.
        for (value, storage) in plan.storage.iter_mut_enumerated() {
            if moves.contains_key(&value) {
                storage.after.clear();
            } else {
                storage.after.retain(|earlier| !moves.contains_key(earlier));
            }
        }

        let activations = activations(&plan);
        let takes_code = |action: Action| match action {
            Action::Node(value) => {
                let is_added = plan.graph[value].origin.by == Some(Provenance::Lower);
                plan.does_work(value) && !moves.contains_key(&value) && !is_added
            }
            Action::Call(_) => true,
        };
        let mut step_counts = BTreeMap::new();
        for activation in &activations {
            let count = activation.actions.iter().filter(|&&action| takes_code(action)).count();
            step_counts.insert(activation.function.clone(), count);
        }
        Self { names: taken_names(&plan.graph), plan, activations, moves, step_counts }
    }

    /// The move that an action is, if it is one that the program asks for.
    pub(super) fn requested_move(&self, action: Action) -> Option<&CodeMove> {
        match action {
            Action::Node(value) => self.moves.get(&value),
            Action::Call(_) => None,
        }
    }

    /// Every node, in the order that they run.
    pub(super) fn order(&self) -> Vec<Value> {
        let mut order = Vec::new();
        let mut pending = vec![Action::Call(ROOT)];
        while let Some(action) = pending.pop() {
            match action {
                Action::Node(value) => order.push(value),
                Action::Call(callee) => {
                    pending.extend(self.activations[callee].actions.iter().rev());
                }
            }
        }
        order
    }

    /// A new node without operands, for the caller to put among the actions of an activation.
    pub(super) fn add_node(
        &mut self,
        oracle: &dyn Oracle,
        activation: ActivationId,
        op: &Op,
        name: String,
    ) -> Checked<Action> {
        let meaning = oracle.shape(op, &[])?;
        let value = self.plan.graph.nodes.push_and_get_key(Node {
            name: self.names.fresh(&name.into()),
            op: meaning.op.clone(),
            operands: Operands::new(),
            ty: meaning.result.clone(),
            origin: Origin::made_by(Provenance::Lower),
        });
        let within = self.activations[activation].within.clone();
        self.plan.storage.push(Storage { within, ..Storage::own(value, &meaning.result.shape) });
        Ok(Action::Node(value))
    }

    pub(super) fn finish(self) -> EditedPlan {
        self.plan.reordered(&self.order())
    }
}

fn activations(plan: &Plan) -> TiVec<ActivationId, Activation> {
    let mut activations: TiVec<ActivationId, Activation> = TiVec::new();
    activations.push(Activation::new(&MAIN.into(), &[]));

    // The call stack. The activation at depth d is a part of d calls.
    let mut stack = vec![ROOT];
    for value in plan.graph.values() {
        let within = &plan[value].within;
        // Leave the calls that have returned.
        while stack.pop_if(|top| !within.starts_with(&activations[*top].within)).is_some() {}

        // A call starts at its first step, so one that does no work has no activation.
        while plan.does_work(value) && stack.len() <= within.len() {
            let depth = stack.len();
            let function = &within[depth - 1].function;
            for &caller in &stack {
                activations[caller].reached.insert(function.clone());
            }

            let callee = activations.push_and_get_key(Activation::new(function, &within[..depth]));
            activations[stack[depth - 1]].actions.push(Action::Call(callee));
            stack.push(callee);
        }

        let innermost = stack[stack.len() - 1];
        activations[innermost].actions.push(Action::Node(value));
    }
    activations
}
