//! The proof for the bytes outside the arena: only a declared update writes them, each weight has at most one, and
//! nothing reads a weight's old value afterwards.

use tuck_ir::{Plan, Value, Variant};
use tuck_ops::{Checked, Meaning, Oracle};

use super::fault;

pub(super) fn check(oracle: &dyn Oracle, plan: &Plan) -> Checked<()> {
    let graph = &plan.graph;
    let name = |value: Value| &graph[value].name;
    // For each weight, the step that writes it.
    let mut writers: Vec<Option<Value>> = vec![None; graph.nodes.len()];
    for (position, weight) in graph.updates() {
        let value = graph.outputs[position].value;
        let is_stored = plan.is_update(value)
            && (plan[value].buffer, &plan[value].view, &graph[value].ty)
                == (weight, &plan[weight].view, &graph[weight].ty);
        if !is_stored || writers[weight.index()].replace(value).is_some() {
            return Err(fault(name(value), format!("updates `{}`, but is not what is written there", name(weight))));
        }
    }
    let mut makers = Vec::<Value>::with_capacity(writers.len());
    for (value, node) in graph.iter() {
        let variant = &plan[value].variant;
        makers.push(if *variant == Variant::View { makers[node.operands[0].index()] } else { value });
        if plan.is_update(value) && writers[plan[value].buffer.index()] != Some(value) {
            return Err(fault(name(value), "writes outside the arena"));
        }
        for (position, &operand) in node.operands.iter().enumerate() {
            let weight = plan[operand].buffer;
            let Some(writer) = writers[weight.index()] else { continue };
            if *variant == Variant::Lazy {
                return Err(fault(name(value), format!("is computed once, but `{}` is updated", name(weight))));
            }
            let meaning = oracle.meaning(graph, value)?;
            if meaning.fetches(position) {
                return Err(fault(name(value), format!("fetches `{}`, whose updates stay local", name(weight))));
            }
            if !plan.does_work(value) || writer > value || makers[operand.index()] == writer {
                continue;
            }
            if writer < value {
                let what = format!("overwrites `{}` before `{}` reads it", name(weight), name(value));
                return Err(fault(name(writer), what).at_value(name(value), "the read"));
            }
            if !reads_in_time(plan, &meaning, value, position) {
                return Err(fault(
                    name(value),
                    format!("overlaps, in a way that its op doesn't allow, `{}`", name(operand)),
                ));
            }
        }
    }
    Ok(())
}

/// Whether an update reads each element of this operand, which lies in its weight, before it writes that element.
fn reads_in_time(plan: &Plan, meaning: &Meaning, update: Value, position: usize) -> bool {
    let (storage, view) = (&plan[update], &plan[plan.graph[update].operands[position]].view);
    matches!(storage.variant, Variant::Over(target) if target == position || meaning.reads_before_writing())
        && meaning.overwrites(position)
        && storage.view.reshaped(&view.shape()).as_ref() == Some(view)
}
