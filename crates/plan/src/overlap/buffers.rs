//! What an overlap needs to know of a plan's buffers: when their bytes live, and which other axis
//! orders they could have.

use std::cell::OnceCell;
use std::ops::Range;

use tuck_ir::{Operands, Plan, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::{Checked, Oracle};

use crate::alias::{Remap, is_strided, with_outermost};
use crate::footprint::{Footprint, PartId, PartMap};

/// The order of a buffer's axes.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct AxisOrder {
    pub(super) buffer: Value,
    /// The view of the buffer's owner, from which all the others follow.
    pub(super) view: View,
}

/// The buffers of a plan whose nodes are in the order that they run.
pub(super) struct Buffers<'a> {
    pub(super) oracle: &'a dyn Oracle,
    pub(super) plan: &'a Plan,
    footprint: Footprint,
    live_ranges: PartMap<Range<usize>>,
    // Most plans have no offer at their peak, and never need these two.
    families: OnceCell<ValueMap<Operands>>,
    users: OnceCell<ValueMap<Operands>>,
}

impl<'a> Buffers<'a> {
    pub(super) fn of(oracle: &'a dyn Oracle, plan: &'a Plan, kept: &[Value]) -> Self {
        let footprint = Footprint::of(plan, kept);
        let order: Vec<Value> = plan.graph.values().collect();
        let live_ranges = footprint.live_ranges(&order);
        Self {
            oracle,
            plan,
            footprint,
            live_ranges,
            families: OnceCell::new(),
            users: OnceCell::new(),
        }
    }

    /// The bytes that are live at each node.
    pub(super) fn profile(&self) -> Vec<usize> {
        self.footprint.profile(&self.plan.graph.values().collect::<Vec<_>>())
    }

    /// The values that share a value's buffer, itself included.
    fn family(&self, value: Value) -> &[Value] {
        let families = self.families.get_or_init(|| {
            let mut families = self.plan.graph.table(Operands::new());
            for (member, storage) in self.plan.storage.iter_enumerated() {
                families[storage.buffer].push(member);
            }
            families
        });
        &families[self.plan[value].buffer]
    }

    fn users(&self, value: Value) -> &[Value] {
        &self.users.get_or_init(|| self.plan.graph.users())[value]
    }

    /// Whether a value lies in the arena, in one stretch of bytes with no gap.
    fn is_compact(&self, value: Value) -> bool {
        let view = &self.plan[value].view;
        self.plan.kind(value) == StorageKind::Arena
            && view.span().len() == view.elements()
            && !view.repeats()
    }

    /// Whether a step's result is compact, and none of its bytes is in use before it.
    pub(super) fn allocates(&self, step: Value) -> bool {
        let starts_here = |part: PartId| self.live_ranges[part].start == step.index();
        self.is_compact(step) && self.footprint.parts_of(step).all(starts_here)
    }

    /// Whether an operand is compact, and the step is the last to use any of its bytes.
    pub(super) fn frees(&self, step: Value, operand: Value) -> bool {
        let ends_here = |part: PartId| {
            self.live_ranges[part].end == step.index() + 1
                && !self.footprint.parts[part].is_live_out
        };
        self.is_compact(operand) && self.footprint.parts_of(operand).all(ends_here)
    }

    /// Whether a result may become an output, and its operand lie in an input that could be state.
    /// Those must be the same bytes or apart, so the packer could make no use of an overlap.
    pub(super) fn may_be_state(&self, result: Value, operand: Value) -> bool {
        let graph = &self.plan.graph;
        let is_returned = |part: PartId| self.footprint.parts[part].is_live_out;
        let is_fed_back = |&member: &Value| {
            graph[member].op.is_parameter()
                && graph.results().any(|output| graph[output.value].ty == graph[member].ty)
        };
        self.footprint.parts_of(result).any(is_returned)
            && self.family(operand).iter().any(is_fed_back)
    }

    /// The nodes besides `step` that read the bytes of one of its operands, unless the step follows
    /// them already.
    pub(super) fn other_readers(&self, step: Value, position: usize) -> Vec<Value> {
        let plan = self.plan;
        let operands = &plan.graph[step].operands;
        let operand = operands[position];
        let mut writer = operand;
        while plan[writer].variant == Variant::View {
            writer = plan.graph[writer].operands[0];
        }
        // Whatever read the bytes before a write in place precedes that write. The parts of a
        // concat are written at several times, so no such cut-off holds for them.
        let is_concat = matches!(plan[writer].variant, Variant::Holds(_));

        let mut readers = Vec::new();
        for &member in self.family(operand).iter().filter(|&&it| plan.spans_meet(it, operand)) {
            readers.extend(self.users(member).iter().filter(|&&user| {
                (is_concat || user > writer)
                    && user < step
                    && user != writer
                    && plan.does_work(user)
                    && !operands.contains(&user)
            }));
        }
        readers
    }

    /// The order that a value's buffer has now.
    pub(super) fn present_order(&self, value: Value) -> AxisOrder {
        let buffer = self.plan[value].buffer;
        AxisOrder { buffer, view: self.plan[buffer].view.clone() }
    }

    /// The order in which an axis of a compact value is outermost, if its buffer can have that.
    pub(super) fn order_with_outermost(
        &self,
        value: Value,
        axis: usize,
    ) -> Checked<Option<AxisOrder>> {
        if !self.may_reorder(value)? {
            return Ok(None);
        }
        let plan = self.plan;
        let buffer = plan[value].buffer;
        let wanted = with_outermost(&plan.graph[value].ty.shape, axis);
        let remap = Remap::new(&plan[value].view, &wanted);
        let Some(view) = remap.apply(&plan[buffer].view) else { return Ok(None) };
        let order = AxisOrder { buffer, view };

        // Kernels want their last axis contiguous, unless that is the very axis to be outermost.
        let stays_quick = |(member, view): &(Value, View)| {
            is_strided(&wanted) || !is_strided(view) || is_strided(&plan[*member].view)
        };
        let is_possible = self.views_in(&order).is_some_and(|views| views.iter().all(stays_quick));
        Ok(is_possible.then_some(order))
    }

    /// Whether the axes of a compact value's buffer may be put in another order.
    fn may_reorder(&self, value: Value) -> Checked<bool> {
        let plan = self.plan;
        let buffer = plan[value].buffer;
        let whole = 0..plan.graph[buffer].ty.elements() as isize;
        // Another order would interleave parts that are freed at different times.
        let spans_whole = |&member: &Value| plan[member].view.span() == whole;
        // The caller reads and writes in row-major order.
        let is_private = |part: PartId| {
            let part = &self.footprint.parts[part];
            !part.is_live_in && !part.is_live_out
        };
        let family = self.family(value);
        if !self.is_compact(buffer)
            || !family.iter().all(spans_whole)
            || !self.footprint.parts_of(value).all(is_private)
        {
            return Ok(false);
        }

        for &member in family {
            for &node in self.users(member).iter().chain([&member]) {
                if !self.oracle.meaning(&plan.graph, node)?.takes_any_strides() {
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    /// Each value of a buffer with its view under a new order. There are none if that is the
    /// present order, or if strides can't describe some value in it.
    pub(super) fn views_in(&self, order: &AxisOrder) -> Option<Vec<(Value, View)>> {
        let present = &self.plan[order.buffer].view;
        if *present == order.view {
            return None;
        }
        let remap = Remap::new(present, &order.view);
        let moved = |&member: &Value| Some((member, remap.apply(&self.plan[member].view)?));
        self.family(order.buffer).iter().map(moved).collect()
    }
}
