//! Putting each state's next value where the next run looks for it.
//!
//! Until now a state has been an input, and its next value an output with a place of its own. A
//! state is **settled** once the two lie in the same bytes, and no result lies there too. The search
//! for variants often leaves it so. For any other state there are three rounds:
//!
//! 1. The steps that compute the next value write it straight into the state (`relocate`), if every
//!    reader of the old value can run first (`hazards`).
//! 2. Otherwise the next value is computed apart, and a copy of it is placed in that way.
//! 3. If even the copy must come before a reader of the old value, as where two states swap, a
//!    second copy ends the run. Nothing is left to wait for then.
//!
//! Between the last read of the old value and the first write of the new one, a state's bytes are
//! free for other values.

mod hazards;
mod relocate;

use tuck_ir::{
    Diagnostic, EditedPlan, Node, Operands, Plan, Provenance, Region, Renumbering, State, Storage,
    Value, Variant,
};
use tuck_ops::{Checked, Oracle, primitive, taken_names};

use self::relocate::Settler;
use crate::intersection::may_overlap;

/// The three rounds above. Each copies the next values that the one before could not settle.
const ROUNDS: usize = 3;

/// The plan with every state settled. Its parameters keep their positions.
pub fn settle_states(oracle: &dyn Oracle, mut plan: Plan) -> Checked<EditedPlan> {
    let mut moved = Renumbering::identity(&plan.graph);
    let mut copied = outputs_in_the_way(&plan);
    for _ in 0..ROUNDS {
        append_copies(&mut plan, &copied);
        let mut settler = Settler::new(oracle, plan)?;
        copied = settler.settle_all();
        let settled = settler.finish();
        moved = moved.then(&settled.moved);
        plan = settled.plan;
        if copied.is_empty() {
            return Ok(EditedPlan { plan, moved });
        }
    }

    // Only a view that no strides can describe within a growing state's buffer leads here.
    let name = plan.graph.outputs[copied[0]].into.clone().unwrap_or_default();
    let message = format!("the state `{name}` can't lie at the start of its next value");
    Err(Diagnostic::error("state", message)
        .at_value(&name, "this state")
        .help("turn off the views of it, with `--set inplace.priority=0`"))
}

/// Whether a state's old value is its next value's first part, or all of it.
fn is_in_place(plan: &Plan, state: State) -> bool {
    let old = &plan[state.input];
    let new = &plan[state.next];
    let first_part = Region::whole(&plan.graph[state.input].ty.shape);
    plan.graph[state.next].ty.elements() == 0
        || (old.buffer == new.buffer && old.view == new.view.region(&first_part))
}

/// The positions of the outputs that need bytes of their own before any state can be settled.
///
/// One that is a state's old value would be overwritten. A result that shares bytes with a state
/// would let a caller who changes the one spoil the other.
fn outputs_in_the_way(plan: &Plan) -> Vec<usize> {
    let is_state = plan.graph.state_input_table();
    let mut in_place = plan.graph.states();
    in_place.retain(|&state| is_in_place(plan, state));

    let mut positions = Vec::new();
    for (position, output) in plan.graph.outputs.iter().enumerate() {
        if in_place.iter().any(|state| state.position == position) {
            continue;
        }
        let storage = &plan[output.value];
        let shares_bytes = |state: &State| {
            let next = &plan[state.next];
            next.buffer == storage.buffer && may_overlap(&next.view, &storage.view)
        };
        if is_state[viewed(plan, output.value)] || in_place.iter().any(shares_bytes) {
            positions.push(position);
        }
    }
    positions
}

/// The value that this one is a view of, through any number of views.
fn viewed(plan: &Plan, mut value: Value) -> Value {
    while plan[value].variant == Variant::View {
        value = plan.graph[value].operands[0];
    }
    value
}

/// Replaces the outputs at these positions by copies, which end the run. Every other value keeps its
/// number.
fn append_copies(plan: &mut Plan, positions: &[usize]) {
    let mut names = taken_names(&plan.graph);
    let states = plan.graph.states();
    for &position in positions {
        let source = plan.graph.outputs[position].value;
        let node = &plan.graph[source];
        let origin = node.stood_for_by(Provenance::Lower);
        let (name, origin) = match states.iter().find(|state| state.position == position) {
            Some(state) => {
                let old = &plan.graph[state.input];
                (format!("{}.next", old.name), origin.placed(old.origin.placement))
            }
            None => (format!("{}.copy", node.name), origin),
        };
        let copy = Node {
            name: names.fresh(&name.into()),
            op: primitive::copy(),
            operands: Operands::from_slice(&[source]),
            ty: node.ty.clone(),
            origin,
        };
        let value = plan.graph.nodes.next_key();
        plan.storage.push(Storage::own(value, &copy.ty.shape));
        plan.graph.nodes.push(copy);
        plan.graph.outputs[position].value = value;
    }
}
