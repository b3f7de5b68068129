//! Bringing each operand of a call to the kernel: as it lies, as a cut, or as a copy.

use tuck_ir::{Node, Op, Operands, Origin, Scalar, Storage, Type, Value, Variant, View};
use tuck_ops::Primitive;
use tuck_ops::primitive::{self, Cut};

use super::Stager;
use crate::memories::call::{Call, CallTensor};
use crate::memories::demand::Demand;

/// All of a value, in a kernel's memory.
#[derive(Clone, Copy)]
pub(super) struct StagedCopy {
    pub(super) copy: Value,
    /// The last step that has used it.
    pub(super) last_use: Value,
}

#[derive(PartialEq, Eq, Hash)]
pub(super) struct CopyKey {
    value: Value,
    memory: usize,
    view: View,
}

impl CopyKey {
    pub(super) fn of(tensor: &CallTensor, memory: usize) -> Self {
        Self { value: tensor.value, memory, view: tensor.copy_view.clone() }
    }
}

impl Stager<'_> {
    pub(super) fn supply_operands(&mut self, demand: &Demand<'_>, call: &Call) -> Operands {
        let mut supplied = Operands::new();
        for operand in &call.operands {
            let earlier = call.operands.iter().position(|other| other.is_same(operand));
            let known = earlier.and_then(|position| supplied.get(position).copied());
            supplied.push(known.unwrap_or_else(|| self.supply(demand, operand)));
        }
        supplied
    }

    /// A value that has an operand's region, where and how the kernel needs it.
    fn supply(&mut self, demand: &Demand<'_>, operand: &CallTensor) -> Value {
        let Demand { step, memory, .. } = *demand;
        let node = &self.old.graph[operand.value];
        let ty = node.ty.with_shape(operand.region.shape());
        let is_whole = operand.is_whole(self.old);
        if !is_whole && operand.region.is_empty() {
            let empty = tuck_ir::Tensor::from_fn(ty.clone(), |_| Scalar::Int(0));
            return self.add_numbered(step, format!("{}.none", node.name), empty.into(), &[], ty);
        }

        let source = self.cut(step, operand);
        if operand.buffer.is_none() && !operand.is_well_stored {
            let stem = format!("{}.packed", node.name);
            let packed = self.add_numbered(step, stem, primitive::copy(), &[source], ty);
            let storage = &mut self.inserter.plan.storage[packed];
            storage.variant = Variant::Lazy;
            storage.view = operand.copy_view.clone();
            return packed;
        }
        if !operand.is_staged(&self.residency(memory)) {
            return source;
        }
        if is_whole && let Some(copy) = self.kept_copy(demand, operand) {
            return copy;
        }

        let stem = format!("{}.{}", node.name, self.machine.memories[memory].name);
        let name = if is_whole { stem.into() } else { self.numbered(stem) };
        let copy =
            self.add_copy(demand, operand, self.machine.move_node(name, source, &ty, memory));
        if is_whole {
            self.copies.insert(CopyKey::of(operand, memory), StagedCopy { copy, last_use: step });
        }
        copy
    }

    /// An earlier copy of an operand, if the memory has room to keep it until this step.
    fn kept_copy(&mut self, demand: &Demand<'_>, operand: &CallTensor) -> Option<Value> {
        let Demand { step, memory, .. } = *demand;
        let known = self.copies.get_mut(&CopyKey::of(operand, memory))?;
        let between = (known.last_use.index() + 1..step.index()).map(Value::at);
        let load = &mut self.loads[memory];
        let room = self.machine.room(memory).checked_sub(operand.copy_bytes)?;
        if between.clone().any(|node| load[node] > room) {
            return None;
        }
        between.for_each(|node| load[node] += operand.copy_bytes);
        known.last_use = step;
        Some(known.copy)
    }

    /// A view of just an operand's region.
    fn cut(&mut self, step: Value, operand: &CallTensor) -> Value {
        let node = &self.old.graph[operand.value];
        let mut value = operand.value;
        for (axis, &extent) in node.ty.shape.iter().enumerate() {
            let range = operand.region.range(axis);
            if range.len() == extent {
                continue;
            }
            let plan = &self.inserter.plan;
            let ty = plan.graph[value].ty.with_extent(axis, range.len());
            let buffer = plan[value].buffer;
            let view = plan[value].view.stepped(axis, range.start, range.len(), 1);

            let op = Primitive::Cut(Cut { axis, start: range.start, end: range.end }).op();
            value = self.add_numbered(step, format!("{}.cut", node.name), op, &[value], ty);
            let storage = &mut self.inserter.plan.storage[value];
            *storage = Storage { variant: Variant::View, buffer, view, ..storage.clone() };
        }
        value
    }

    /// Adds a numbered node that only passes a value on.
    fn add_numbered(
        &mut self,
        step: Value,
        stem: String,
        op: Op,
        operands: &[Value],
        ty: Type,
    ) -> Value {
        let name = self.numbered(stem);
        let node = Node { name, op, operands: operands.into(), ty, origin: Origin::default() };
        self.inserter.before(step, node, &[])
    }
}
