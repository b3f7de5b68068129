//! The proof that all calls of a function can share its code: their steps do the same things at the
//! same places.

use rustc_hash::FxHashMap;
use tuck_ir::{Frame, Name, Plan, Value};
use tuck_ops::Checked;

use super::fault::fault;

/// One call, with its steps and those of the calls that it makes.
struct CallSteps<'a> {
    function: &'a Name,
    steps: Vec<Value>,
}

pub(super) fn check(plan: &Plan) -> Checked<()> {
    if plan.storage.iter().all(|storage| storage.within.is_empty()) {
        return Ok(());
    }
    let calls = calls(plan)?;
    let mut first_calls: FxHashMap<&Name, &[Value]> = FxHashMap::default();
    for CallSteps { function, steps } in &calls {
        let first_call = *first_calls.entry(function).or_insert(steps);
        if let Some(step) = first_difference(plan, steps, first_call) {
            let what = format!(
                "makes this call of `{function}` differ from the first, whose code it shares"
            );
            return Err(fault(&plan.graph[step].name, what));
        }
    }
    Ok(())
}

/// The calls in the order that they start. It refuses one whose steps are not consecutive.
fn calls(plan: &Plan) -> Checked<Vec<CallSteps<'_>>> {
    let mut calls: Vec<CallSteps<'_>> = Vec::new();
    let mut positions: FxHashMap<&Frame, usize> = FxHashMap::default();
    let mut previous_step = None;
    for step in plan.graph.values().filter(|&value| plan.does_work(value)) {
        for frame in &plan[step].within {
            let Some(&position) = positions.get(frame) else {
                positions.insert(frame, calls.len());
                calls.push(CallSteps { function: &frame.function, steps: vec![step] });
                continue;
            };
            let steps = &mut calls[position].steps;
            if steps.last().copied() != previous_step {
                return Err(fault(&plan.graph[step].name, "is part of a call that has returned"));
            }
            steps.push(step);
        }
        previous_step = Some(step);
    }
    Ok(calls)
}

/// The first of a call's `steps` that the first call does otherwise. If one call only stops sooner
/// than the other, that is the last.
fn first_difference(plan: &Plan, steps: &[Value], first_call: &[Value]) -> Option<Value> {
    for (&step, &in_first_call) in steps.iter().zip(first_call) {
        if !is_same_code(plan, step, in_first_call) {
            return Some(step);
        }
    }
    if steps.len() == first_call.len() { None } else { steps.last().copied() }
}

fn is_same_code(plan: &Plan, a: Value, b: Value) -> bool {
    let places = |step: Value| {
        let node = &plan.graph[step];
        // A result without elements is at no place.
        let result = (node.ty.elements() > 0).then_some(step);
        let touched = node.operands.iter().copied().chain(result);
        touched.map(|value| (plan[value].buffer, &plan[value].view))
    };
    plan.graph[a].op == plan.graph[b].op
        && plan[a].variant == plan[b].variant
        && places(a).eq(places(b))
}
