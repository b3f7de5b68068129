//! The proof for the bytes outside the arena: only a declared update writes them, each weight has
//! at most one, and nothing reads a weight's old value afterwards.
//!
//! An update is one step, or a join that holds several in their places. Those write each element
//! once, so the new value is always intact. A weight that is updated in remote memory is reached by
//! nothing but transfers.

use tuck_ir::{Plan, Value, Variant};
use tuck_ops::{Checked, Oracle};

use super::fault;
use super::in_place::{Shared, reads, reads_in_time};
use super::strided::Strided;

/// How a weight is written.
#[derive(Clone)]
struct Update {
    value: Value,
    /// The steps, each with the bytes of the weight that it writes.
    writes: Vec<(Value, Strided)>,
    is_remote: bool,
}

fn bytes(plan: &Plan, value: Value) -> Strided {
    Strided::new(0, &plan[value].view, plan.graph[value].ty.dtype.bytes())
}

/// For each weight, its update.
fn declared(oracle: &dyn Oracle, plan: &Plan) -> Checked<Vec<Option<Update>>> {
    let graph = &plan.graph;
    let mut updates = vec![None; graph.nodes.len()];
    for (position, weight) in graph.updates() {
        let value = graph.outputs[position].value;
        let steps = match &plan[value].variant {
            Variant::Holds(held) if held.len() == graph[value].operands.len() => {
                &graph[value].operands[..]
            }
            _ => std::slice::from_ref(&value),
        };
        let spills = steps
            .iter()
            .map(|&step| Ok(oracle.meaning(graph, step)?.spills()))
            .collect::<Checked<Vec<_>>>()?;
        let is_stored =
            steps.iter().all(|&step| plan.does_work(step) && plan[step].buffer == weight)
                && spills.iter().all(|&spill| spill == spills[0])
                && (plan[value].buffer, &plan[value].view, &graph[value].ty)
                    == (weight, &plan[weight].view, &graph[weight].ty);
        let writes = steps.iter().map(|&step| (step, bytes(plan, step))).collect();
        let update = Update { value, writes, is_remote: spills.contains(&true) };
        if !is_stored || updates[weight].replace(update).is_some() {
            let what =
                format!("updates `{}`, but is not what is written there", graph[weight].name);
            return Err(fault(&graph[value].name, what));
        }
    }
    Ok(updates)
}

pub(super) fn check(oracle: &dyn Oracle, plan: &Plan) -> Checked<()> {
    let (graph, updates) = (&plan.graph, declared(oracle, plan)?);
    let name = |value: Value| &graph[value].name;
    let mut makers = Vec::<Value>::with_capacity(updates.len());
    for (value, node) in graph.iter() {
        let variant = &plan[value].variant;
        makers.push(if *variant == Variant::View { makers[node.operands[0]] } else { value });
        let is_part_of = |update: &Update| {
            update.value == value || update.writes.iter().any(|write| write.0 == value)
        };
        if plan.is_update(value) && !updates[plan[value].buffer].as_ref().is_some_and(is_part_of) {
            return Err(fault(name(value), "writes outside the arena"));
        }
        for (position, &operand) in node.operands.iter().enumerate() {
            let weight = plan[operand].buffer;
            let Some(update) = &updates[weight] else { continue };
            if *variant == Variant::Lazy {
                return Err(fault(
                    name(value),
                    format!("is computed once, but `{}` is updated", name(weight)),
                ));
            }
            if !plan.does_work(value) {
                continue;
            }
            let meaning = oracle.meaning(graph, value)?;
            if reads(&meaning, position) && meaning.fetches(position) != update.is_remote {
                let what = match update.is_remote {
                    true => format!(
                        "reads `{}` without fetching it, but its update is spilled",
                        name(weight)
                    ),
                    false => format!("fetches `{}`, but its update is not spilled", name(weight)),
                };
                return Err(fault(name(value), what));
            }
            let (is_old, read) = (!plan.is_update(makers[operand]), bytes(plan, operand));
            for &(writer, _) in update
                .writes
                .iter()
                .filter(|write| is_old && write.0 <= value && write.1.meets(&read))
            {
                if writer < value {
                    let what =
                        format!("overwrites `{}` before `{}` reads it", name(weight), name(value));
                    return Err(fault(name(writer), what).at_value(name(value), "the read"));
                }
                let shared =
                    Shared { position, operand: &plan[operand].view, result: &plan[value].view };
                if !reads_in_time(&meaning, variant, shared) {
                    let what = format!(
                        "overlaps, in a way that its op doesn't allow, `{}`",
                        name(operand)
                    );
                    return Err(fault(name(value), what));
                }
            }
        }
    }
    Ok(())
}
