//! The proof that all calls of a function can share its code: their steps do the same things at the
//! same places.

use rustc_hash::FxHashMap;
use tuck_ir::{Frame, Name, Plan, Value};
use tuck_ops::Checked;

use super::fault;

pub(super) fn check(plan: &Plan) -> Checked<()> {
    let mut steps: FxHashMap<&Frame, Vec<Value>> = FxHashMap::default();
    let (mut frames, mut before): (Vec<&Frame>, Option<Value>) = (Vec::new(), None);
    for value in plan.graph.values().filter(|&value| plan.does_work(value)) {
        for frame in &plan[value].within {
            let own = steps.entry(frame).or_default();
            if own.is_empty() {
                frames.push(frame);
            } else if own.last().copied() != before {
                return Err(fault(&plan.graph[value].name, "is part of a call that has returned"));
            }
            own.push(value);
        }
        before = Some(value);
    }
    let mut firsts: FxHashMap<&Name, &[Value]> = FxHashMap::default();
    for frame in frames {
        let own = &steps[frame];
        let first = *firsts.entry(&frame.function).or_insert(own);
        let differs = own
            .iter()
            .zip(first)
            .find(|&(&a, &b)| code(plan, a) != code(plan, b))
            .map(|pair| pair.0);
        if let Some(&value) = differs.or(own.last().filter(|_| own.len() != first.len())) {
            let what = format!(
                "makes this call of `{}` differ from the first, whose code it shares",
                frame.function
            );
            return Err(fault(&plan.graph[value].name, what));
        }
    }
    Ok(())
}

/// All that a step's code depends on.
fn code(plan: &Plan, value: Value) -> impl PartialEq + '_ {
    let (node, storage) = (&plan.graph[value], &plan[value]);
    // A result without elements is at no place.
    let result = Some(&value).filter(|_| node.ty.elements() > 0);
    let places =
        node.operands.iter().chain(result).map(|&value| (plan[value].buffer, &plan[value].view));
    (&node.op, &storage.variant, places.collect::<Vec<_>>())
}
