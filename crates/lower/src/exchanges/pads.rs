//! Landing pads, which give every access to a remote buffer the same order of elements.
//!
//! A buffer's rows are laid out as the first tensor that is transferred to or from it. A tensor
//! with another layout goes through a **pad**, a temporary that has that one. So a segment runs in
//! three phases: the copies into pads, the transfers, and the copies out of pads.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_ir::{
    EditedPlan, Inserter, Layout, Node, Origin, Plan, Provenance, Storage, Value, Variant,
};
use tuck_ops::{Direction, taken_names};

use super::step::ExchangeStep;
use crate::copy::copy_node;
use crate::layouts::Layouts;

/// The plan with a copy before each store, and after each load, whose tensor is not laid out as its
/// remote buffer is. The `layouts` become those of the new plan.
pub(super) fn insert(mut plan: Plan, steps: &[ExchangeStep], layouts: &mut Layouts) -> EditedPlan {
    let mut row_layouts: BTreeMap<usize, Layout> = BTreeMap::new();
    let mut needs_pad = FxHashSet::default();
    for step in steps {
        let Some(buffer) = step.remote_buffer() else { continue };
        let layout = layouts.of_value(&plan, transferred(&plan, step));
        if *row_layouts.entry(buffer).or_insert_with(|| layout.clone()) != layout {
            needs_pad.insert(step.value);
        }
    }
    if row_layouts.is_empty() {
        return EditedPlan::unchanged(plan);
    }

    split_at_late_stores(&mut plan, steps, &needs_pad);
    let segments: Vec<_> = steps.chunk_by(|_, next| plan[next.value].is_merged).collect();

    let mut padder = PadInserter::new(plan, &segments);
    for segment in segments {
        let first = segment[0].value;
        let last = segment[segment.len() - 1].value;
        for step in segment.iter().filter(|step| needs_pad.contains(&step.value)) {
            let Some(buffer) = step.remote_buffer() else { continue };
            let in_pad = match step.exchange.direction {
                Direction::Store => padder.copy_before_store(step.value, first),
                Direction::Load => {
                    padder.copy_after_load(step.value, last);
                    step.value
                }
            };
            padder.put_in_pad(in_pad, buffer, step.exchange.direction);
        }
    }
    padder.finish(layouts, &row_layouts)
}

/// The tensor that a step stores or loads.
fn transferred(plan: &Plan, step: &ExchangeStep) -> Value {
    match step.exchange.direction {
        Direction::Store => plan.graph[step.value].operands[0],
        Direction::Load => step.value,
    }
}

/// Starts a new segment at each padded store whose tensor is a view taken within its segment, since
/// that can't be copied before the segment starts.
fn split_at_late_stores(plan: &mut Plan, steps: &[ExchangeStep], needs_pad: &FxHashSet<Value>) {
    let mut segment_start = steps[0].value;
    for step in steps {
        let is_padded_store =
            step.exchange.direction == Direction::Store && needs_pad.contains(&step.value);
        if is_padded_store && transferred(plan, step) > segment_start {
            plan.storage[step.value].is_merged = false;
        }
        if !plan[step.value].is_merged {
            segment_start = step.value;
        }
    }
}

/// Which transfers use a pad.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct PadUse {
    remote_buffer: usize,
    /// `None` if the loads and the stores share the pad.
    direction: Option<Direction>,
}

struct PadInserter {
    inserter: Inserter,
    /// The remote buffers that one segment both loads and stores, which need a pad for each.
    two_way_buffers: FxHashSet<usize>,
    /// The owner of each pad, which is the first value to lie in it.
    pads: FxHashMap<PadUse, Value>,
    values_in_pads: FxHashSet<Value>,
    /// For each padded load, the copy that takes its result out of the pad.
    copies_of_loads: FxHashMap<Value, Value>,
}

impl PadInserter {
    fn new(plan: Plan, segments: &[&[ExchangeStep]]) -> Self {
        // No segment has two transfers of a buffer in one direction.
        let mut two_way_buffers = FxHashSet::default();
        for segment in segments {
            let mut seen = FxHashSet::default();
            for buffer in segment.iter().filter_map(ExchangeStep::remote_buffer) {
                if !seen.insert(buffer) {
                    two_way_buffers.insert(buffer);
                }
            }
        }

        let names = taken_names(&plan.graph);
        Self {
            inserter: Inserter::new(plan, names),
            two_way_buffers,
            pads: FxHashMap::default(),
            values_in_pads: FxHashSet::default(),
            copies_of_loads: FxHashMap::default(),
        }
    }

    /// A copy of `source`, named after the transfer that needs it.
    fn pad_copy(&self, source: Value, transfer: Value) -> Node {
        let graph = &self.inserter.plan.graph;
        let name = format!("{}.pad", graph[transfer].name).into();
        copy_node(name, source, &graph[source].ty, Origin::made_by(Provenance::Lower))
    }

    /// Makes a store read a copy of its tensor, taken before its segment's `first` transfer.
    fn copy_before_store(&mut self, store: Value, first: Value) -> Value {
        let plan = &self.inserter.plan;
        let within = plan[store].within.clone();
        let copy = self.pad_copy(plan.graph[store].operands[0], store);

        let copy = self.inserter.before(first, copy, &within);
        self.inserter.plan.graph.nodes[store].operands[0] = copy;
        copy
    }

    /// Adds a copy of a load after its segment's `last` transfer. The copy is the value that the
    /// user knows from now on, so it takes over the load's name, origin and storage.
    fn copy_after_load(&mut self, load: Value, last: Value) {
        let old_storage = self.inserter.plan[load].clone();
        let copy = self.pad_copy(load, load);
        let copy = self.inserter.after(last, copy, &old_storage.within);
        self.copies_of_loads.insert(load, copy);

        let Plan { graph, storage } = &mut self.inserter.plan;
        let old_load = graph[load].clone();
        let pad_name = std::mem::replace(&mut graph.nodes[copy].name, old_load.name);
        let pad_origin = std::mem::replace(&mut graph.nodes[copy].origin, old_load.origin);
        graph.nodes[load].name = pad_name;
        graph.nodes[load].origin = pad_origin;

        let row_major = storage[copy].view.clone();
        storage[load] = Storage { variant: Variant::Fresh, view: row_major, ..old_storage.clone() };
        storage[copy] = Storage { variant: Variant::Fresh, is_merged: false, ..old_storage };
    }

    fn put_in_pad(&mut self, value: Value, remote_buffer: usize, direction: Direction) {
        let direction = self.two_way_buffers.contains(&remote_buffer).then_some(direction);
        let pad = *self.pads.entry(PadUse { remote_buffer, direction }).or_insert(value);
        self.inserter.plan.storage[value].buffer = pad;
        self.values_in_pads.insert(value);
    }

    /// Makes whatever used a padded load, or the buffer that was named after it, use its copy.
    fn redirect_loads(&mut self) {
        let copies: FxHashSet<Value> = self.copies_of_loads.values().copied().collect();
        let redirected = |value: Value| self.copies_of_loads.get(&value).copied().unwrap_or(value);

        let Plan { graph, storage } = &mut self.inserter.plan;
        for value in graph.values() {
            if !copies.contains(&value) {
                for operand in &mut graph.nodes[value].operands {
                    *operand = redirected(*operand);
                }
            }
            if !self.values_in_pads.contains(&value) {
                storage[value].buffer = redirected(storage[value].buffer);
            }
        }
        for output in &mut graph.outputs {
            output.value = redirected(output.value);
        }
    }

    fn finish(
        mut self,
        layouts: &mut Layouts,
        row_layouts: &BTreeMap<usize, Layout>,
    ) -> EditedPlan {
        self.redirect_loads();
        let EditedPlan { plan, moved: nodes_moved } = self.inserter.finish();

        // A padded load's node is now a pad's. Its value is found at the copy.
        let mut moved = nodes_moved.clone();
        for (&load, &copy) in &self.copies_of_loads {
            moved.set(load, nodes_moved[copy]);
        }

        layouts.follow(&moved);
        for (pad_use, &owner) in &self.pads {
            layouts.insert(nodes_moved[owner], row_layouts[&pad_use.remote_buffer].clone());
        }
        EditedPlan { plan, moved }
    }
}
