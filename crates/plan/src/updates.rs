//! Writing updates into their weights.
//!
//! An update is computed straight into its weight if every other reader of the old value can run first. Otherwise it
//! is computed in the arena, and copied to the weight after the last of them. Nothing reads that copy, so it can wait.

use std::sync::Arc;

use tuck_ir::{Diagnostic, Graph, Node, Op, Operands, Plan, Storage, Value, Variant};
use tuck_ops::{Checked, Meaning, Oracle, taken_names};

use crate::order::Order;

/// The maker of the copies.
const COPIER: &str = "update";

/// For each value, whether it starts in the arena: an output does, and what an earlier plan chose to copy from there.
pub(crate) fn in_arena(graph: &Graph) -> Vec<bool> {
    let mut in_arena = graph.returned();
    let updates = graph.outputs.iter().filter(|output| output.into.is_some()).map(|output| &graph[output.value]);
    let copies = updates.filter(|node| node.origin.by.as_deref() == Some(COPIER));
    copies.flat_map(|copy| &copy.operands).for_each(|source| in_arena[source.index()] = true);
    in_arena
}

/// The plan with each update in its weight, from one that computes them all in the arena.
pub(crate) fn store(oracle: &dyn Oracle, mut plan: Plan, meanings: &[Arc<Meaning>]) -> Checked<Plan> {
    let updates = plan.graph.updates();
    if updates.is_empty() {
        return Ok(plan);
    }
    let (readers, mut order, mut names) = (readers(&plan), Order::new(&plan, true), taken_names(&plan.graph));
    let mut returns = vec![0; meanings.len()];
    plan.graph.outputs.iter().for_each(|output| returns[output.value.index()] += 1);
    let mut copies = Vec::new();
    for (position, weight) in updates {
        let value = plan.graph.outputs[position].value;
        if let Some(&fetch) = readers[weight.index()].iter().find(|reader| {
            meanings[reader.index()].fetches(0) && plan[plan.graph[**reader].operands[0]].buffer == weight
        }) {
            return Err(remote(&plan, fetch, weight));
        }
        let others = || readers[weight.index()].iter().copied().filter(|&reader| reader != value);
        let variant = writing(&plan, &meanings[value.index()], value, weight)
            .filter(|_| returns[value.index()] == 1 && order.require_all(others(), value));
        let Some(variant) = variant else {
            copies.push((position, weight));
            continue;
        };
        let storage = &mut plan.storage[value.index()];
        (storage.variant, storage.buffer) = (variant, weight);
        storage.after.extend(others().filter(|reader| !plan.graph[value].operands.contains(reader)));
    }
    let mut order = order.into_sequence();
    for (position, weight) in copies {
        let (value, copy) = (plan.graph.outputs[position].value, Value::at(order.len()));
        let Node { name, ty, .. } = &plan.graph[value];
        let op = oracle.shape(&Op::named("identity", []), std::slice::from_ref(ty))?.op.clone();
        let after = readers[weight.index()].iter().copied().filter(|&reader| reader != value).collect();
        plan.storage.push(Storage { after, ..Storage::own(weight, &ty.shape) });
        let mut origin = plan.graph[value].stood_for_by(COPIER);
        origin.placement = plan.graph[weight].origin.placement;
        let node = Node { name: names.fresh(name), op, operands: [value][..].into(), ty: ty.clone(), origin };
        plan.graph.nodes.push(node);
        plan.graph.outputs[position].value = copy;
        order.push(copy);
    }
    Ok(plan.reordered(&order))
}

fn remote(plan: &Plan, fetch: Value, weight: Value) -> Diagnostic {
    let (fetch, weight) = (&plan.graph[fetch].name, &plan.graph[weight].name);
    Diagnostic::error("update", format!("`{weight}` is updated, so it can't be fetched from remote memory"))
        .at_value(fetch, "the fetch")
        .help("keep the weights local, or freeze this one")
}

/// For each weight, the steps that read it.
fn readers(plan: &Plan) -> Vec<Operands> {
    let mut readers = vec![Operands::new(); plan.storage.len()];
    for step in plan.graph.values().filter(|&value| plan.does_work(value)) {
        plan.weights_touched(step).for_each(|buffer| readers[buffer.index()].push(step));
    }
    readers.iter_mut().for_each(|readers| readers.dedup());
    readers
}

/// The variant in which a node can write a weight, if it reads none of the old value after that is overwritten.
fn writing(plan: &Plan, meaning: &Meaning, value: Value, weight: Value) -> Option<Variant> {
    let node = &plan.graph[value];
    let is_elsewhere = node.origin.placement.is_some_and(|own| plan.graph[weight].origin.placement != Some(own));
    if is_elsewhere || plan.is_remote(value) || node.op.invocation().is_some() || node.ty.elements() == 0 {
        return None;
    }
    let mut variant = Variant::Fresh;
    for (position, &operand) in node.operands.iter().enumerate().filter(|(_, read)| plan[**read].buffer == weight) {
        let is_aligned = plan[operand].view.reshaped(&node.ty.shape).as_ref() == Some(&plan[weight].view);
        match variant {
            _ if !meaning.overwrites(position) || !is_aligned => return None,
            Variant::Fresh => variant = Variant::Over(position),
            _ if meaning.reads_before_writing() => {}
            _ => return None,
        }
    }
    Some(variant)
}
