//! The proof for the bytes outside the arena: only a declared update writes them, each weight has
//! at most one, and nothing reads a weight's old value afterwards.
//!
//! An update is one step, or a join that holds several in their places. Those write each element
//! once, so the new value is always intact. A weight that is updated in remote memory is reached by
//! nothing but transfers.

use tuck_ir::{Plan, Value, ValueMap, Variant};
use tuck_ops::{Checked, Meaning, Oracle};

use super::fault::{fault, require};
use super::in_place::{SharedViews, reads, reads_before_writing};
use super::strided::StridedBytes;

/// How a weight is written.
#[derive(Clone)]
struct WeightUpdate {
    /// The weight's new value.
    value: Value,
    writes: Vec<WeightWrite>,
    /// Whether the writes are spills.
    is_remote: bool,
}

/// One step of an update, with the bytes of the weight that it writes.
#[derive(Clone)]
struct WeightWrite {
    step: Value,
    bytes: StridedBytes,
}

impl WeightUpdate {
    fn includes(&self, node: Value) -> bool {
        self.value == node || self.writes.iter().any(|write| write.step == node)
    }
}

pub(super) fn check(oracle: &dyn Oracle, plan: &Plan) -> Checked<()> {
    let graph = &plan.graph;
    let updates = declared_updates(oracle, plan)?;

    // For each value, the one that made its bytes: itself, unless it is a view.
    let mut makers: ValueMap<Value> = graph.values().collect();
    for (value, node) in graph.iter() {
        if plan[value].variant == Variant::View {
            makers[value] = makers[node.operands[0]];
        }
        if plan.is_update(value) {
            let update = updates[plan[value].buffer].as_ref();
            let is_declared = update.is_some_and(|update| update.includes(value));
            require(is_declared, &node.name, "writes outside the arena")?;
        }

        for (position, &operand) in node.operands.iter().enumerate() {
            let weight = plan[operand].buffer;
            let Some(update) = &updates[weight] else { continue };
            if plan[value].variant == Variant::Lazy {
                let what = format!("is computed once, but `{}` is updated", graph[weight].name);
                return Err(fault(&node.name, what));
            }
            if !plan.does_work(value) {
                continue;
            }

            let meaning = oracle.meaning(graph, value)?;
            let read = WeightRead { plan, step: value, meaning: &meaning, position };
            read.check_memory(update)?;
            let is_old_value = !plan.is_update(makers[operand]);
            if is_old_value {
                read.check_not_overwritten(update)?;
            }
        }
    }
    Ok(())
}

fn bytes_in_weight(plan: &Plan, value: Value) -> StridedBytes {
    StridedBytes::new(0, &plan[value].view, plan.graph[value].ty.dtype.bytes())
}

/// For each weight, its update. It refuses one that is not stored in the weight, and a second one.
fn declared_updates(oracle: &dyn Oracle, plan: &Plan) -> Checked<ValueMap<Option<WeightUpdate>>> {
    let graph = &plan.graph;
    let mut updates: ValueMap<Option<WeightUpdate>> = graph.table(None);
    for (position, weight) in graph.updates() {
        let value = graph.outputs[position].value;
        let operands = &graph[value].operands[..];
        let steps = match &plan[value].variant {
            Variant::Holds(held) if held.len() == operands.len() => operands,
            _ => std::slice::from_ref(&value),
        };

        let mut writes = Vec::new();
        let mut spill_count = 0;
        for &step in steps {
            spill_count += usize::from(oracle.meaning(graph, step)?.spills());
            writes.push(WeightWrite { step, bytes: bytes_in_weight(plan, step) });
        }

        let is_sound =
            steps.iter().all(|&step| plan.does_work(step) && plan[step].buffer == weight)
                && (spill_count == 0 || spill_count == steps.len())
                && plan[value].buffer == weight
                && plan[value].view == plan[weight].view
                && graph[value].ty == graph[weight].ty
                && updates[weight].is_none();
        if !is_sound {
            let what =
                format!("updates `{}`, but is not what is written there", graph[weight].name);
            return Err(fault(&graph[value].name, what));
        }
        updates[weight] = Some(WeightUpdate { value, writes, is_remote: spill_count > 0 });
    }
    Ok(updates)
}

/// A step's operand that lies in a weight which is updated.
struct WeightRead<'a> {
    plan: &'a Plan,
    step: Value,
    meaning: &'a Meaning,
    /// Among the step's operands.
    position: usize,
}

impl WeightRead<'_> {
    fn operand(&self) -> Value {
        self.plan.graph[self.step].operands[self.position]
    }

    /// Checks that the weight is read from the memory that its update writes.
    fn check_memory(&self, update: &WeightUpdate) -> Checked<()> {
        let Self { plan, step, meaning, position } = *self;
        if !reads(meaning, position) || meaning.fetches(position) == update.is_remote {
            return Ok(());
        }

        let weight = &plan.graph[plan[self.operand()].buffer].name;
        let what = if update.is_remote {
            format!("reads `{weight}` without fetching it, but its update is spilled")
        } else {
            format!("fetches `{weight}`, but its update is not spilled")
        };
        Err(fault(&plan.graph[step].name, what))
    }

    /// Checks that the operand, which is a part of the weight's old value, is still there.
    fn check_not_overwritten(&self, update: &WeightUpdate) -> Checked<()> {
        let Self { plan, step, meaning, position } = *self;
        let name = |value: Value| &plan.graph[value].name;
        let operand = self.operand();
        let read = bytes_in_weight(plan, operand);

        for write in &update.writes {
            if write.step > step || !write.bytes.meets(&read) {
                continue;
            }
            if write.step < step {
                let weight = name(plan[operand].buffer);
                let what = format!("overwrites `{weight}` before `{}` reads it", name(step));
                return Err(fault(name(write.step), what).at_value(name(step), "the read"));
            }

            // The step updates the weight that it reads.
            let views =
                SharedViews { position, operand: &plan[operand].view, result: &plan[step].view };
            if !reads_before_writing(meaning, &plan[step].variant, views) {
                let what =
                    format!("overlaps, in a way that its op doesn't allow, `{}`", name(operand));
                return Err(fault(name(step), what));
            }
        }
        Ok(())
    }
}
