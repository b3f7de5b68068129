//! Landing pads, which give every access to a remote buffer the same order of elements.
//!
//! A buffer's rows are laid out as the first tensor that is transferred to or from it. A tensor
//! with another layout goes through a pad that has that one. So a segment runs in three phases: the
//! copies into pads, the transfers, and the copies out of pads.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};
use tuck_config::Target;
use tuck_ir::{Inserter, Layout, Node, Origin, Plan, Provenance, Storage, Value, Variant};
use tuck_ops::{Direction, primitive, taken_names};

use super::Descriptor;
use crate::layouts::Layouts;

struct Padder<'a> {
    inserter: Inserter,
    layouts: &'a mut Layouts,
    /// The buffers that one segment both loads and stores, which need a pad for each direction.
    two_way: FxHashSet<usize>,
    pads: FxHashMap<(usize, Option<Direction>), Value>,
    /// The values that lie in pads.
    landed: FxHashSet<Value>,
}

/// The plan with a copy before each store, and after each load, whose tensor is not laid out as its
/// buffer is.
pub(super) fn insert(
    mut plan: Plan,
    all: &[Descriptor],
    layouts: &mut Layouts,
    target: &Target,
) -> Plan {
    let rows: Vec<_> = all.iter().filter_map(|access| Some((access.buffer()?, access))).collect();
    if target.tile_count() == 1 || rows.is_empty() {
        return plan;
    }
    let tensor = |plan: &Plan, access: &Descriptor| match access.exchange.direction {
        Direction::Store => plan.graph[access.value].operands[0],
        Direction::Load => access.value,
    };
    let (mut orders, mut padded) = (BTreeMap::<usize, Layout>::new(), FxHashSet::default());
    for &(buffer, access) in &rows {
        let own = layouts.of_value(&plan, tensor(&plan, access));
        if *orders.entry(buffer).or_insert_with(|| own.clone()) != own {
            padded.insert(access.value);
        }
    }
    // A view that is taken within a segment can't be copied before it.
    let mut start = all[0].value;
    for access in all {
        let is_store = access.exchange.direction == Direction::Store;
        let is_late = is_store && padded.contains(&access.value) && tensor(&plan, access) > start;
        plan.storage[access.value].is_merged &= !is_late;
        start = if plan[access.value].is_merged { start } else { access.value };
    }
    let segments: Vec<_> = all.chunk_by(|_, next| plan[next.value].is_merged).collect();
    let repeated = |segment: &&[Descriptor]| {
        let mut seen = FxHashSet::default();
        segment
            .iter()
            .filter_map(Descriptor::buffer)
            .filter(|&buffer| !seen.insert(buffer))
            .collect::<Vec<_>>()
    };
    let (two_way, names) = (segments.iter().flat_map(repeated).collect(), taken_names(&plan.graph));
    let (pads, landed, mut posts): (_, _, FxHashMap<_, _>) = Default::default();
    let mut padder =
        Padder { inserter: Inserter::new(plan, names), layouts, two_way, pads, landed };
    for segment in segments {
        for access in segment.iter().filter(|access| padded.contains(&access.value)) {
            let Some(buffer) = access.buffer() else { continue };
            let landed = match access.exchange.direction {
                Direction::Store => padder.pre(access.value, segment[0].value),
                Direction::Load => {
                    posts.insert(
                        access.value,
                        padder.post(access.value, segment[segment.len() - 1].value),
                    );
                    access.value
                }
            };
            padder.land(landed, buffer, access.exchange.direction, &orders[&buffer]);
        }
    }
    padder.finish(&posts)
}

impl Padder<'_> {
    fn copy_of(&self, source: Value, access: Value) -> Node {
        let (ty, access) =
            (self.inserter.plan.graph[source].ty.clone(), &self.inserter.plan.graph[access]);
        Node {
            name: format!("{}.pad", access.name).into(),
            op: primitive::copy(),
            operands: [source][..].into(),
            ty,
            origin: Origin { by: Some(Provenance::Lower), ..Origin::default() },
        }
    }

    /// Makes a store read a copy of its tensor, taken before the segment's `first` transfer.
    fn pre(&mut self, store: Value, first: Value) -> Value {
        let plan = &self.inserter.plan;
        let (copy, within) =
            (self.copy_of(plan.graph[store].operands[0], store), plan[store].within.clone());
        let copy = self.inserter.before(first, copy, &within);
        self.inserter.plan.graph.nodes[store].operands[0] = copy;
        copy
    }

    /// Adds a copy after the segment's `last` transfer, which takes over a load's name and storage.
    fn post(&mut self, load: Value, last: Value) -> Value {
        let (copy, storage) = (self.copy_of(load, load), self.inserter.plan[load].clone());
        let copy = self.inserter.after(last, copy, &storage.within);
        let Plan { graph, storage: all } = &mut self.inserter.plan;
        if let Ok([load, copy]) = graph.nodes.raw.get_disjoint_mut([load.index(), copy.index()]) {
            std::mem::swap(&mut load.name, &mut copy.name);
            std::mem::swap(&mut load.origin, &mut copy.origin);
        }
        all[load] =
            Storage { variant: Variant::Fresh, view: all[copy].view.clone(), ..storage.clone() };
        all[copy] = Storage { variant: Variant::Fresh, is_merged: false, ..storage };
        copy
    }

    /// Puts a value in its buffer's pad.
    fn land(&mut self, value: Value, buffer: usize, direction: Direction, order: &Layout) {
        let pad = *self
            .pads
            .entry((buffer, self.two_way.contains(&buffer).then_some(direction)))
            .or_insert(value);
        self.inserter.plan.storage[value].buffer = pad;
        self.landed.insert(value);
        self.layouts
            .0
            .entry(self.inserter.plan.graph[pad].name.clone())
            .or_insert_with(|| order.clone());
    }

    /// The plan in which whatever used a padded load's result uses its copy.
    fn finish(mut self, posts: &FxHashMap<Value, Value>) -> Plan {
        let Plan { graph, storage } = &mut self.inserter.plan;
        let copies: FxHashSet<_> = posts.values().collect();
        let redirect = |value: &mut Value| *value = posts.get(value).copied().unwrap_or(*value);
        for ((value, node), storage) in graph.values().zip(&mut graph.nodes).zip(storage) {
            if !copies.contains(&value) {
                node.operands.iter_mut().for_each(redirect);
            }
            if !self.landed.contains(&value) {
                redirect(&mut storage.buffer);
            }
        }
        graph.outputs.iter_mut().for_each(|output| redirect(&mut output.value));
        self.inserter.finish()
    }
}
