//! A lower bound on the arena, while some variants are still open.
//!
//! It plans a relaxed problem, in which every open variant is granted wherever it helps, even if
//! two of them exclude each other. If no order of that problem fits a limit, no real plan does.
//!
//! The relaxed problem counts **data**, and not buffers. Each op makes some new data. A view makes
//! none, and a concat makes only the parts that it can't hold. However the variants fall, different
//! data that is live at one time needs different bytes:
//!
//! ```text
//! a = exp(x)           makes a
//! c = concat(a, z)     makes nothing, and contains a and z
//! s = slice(c, …)      counts only while neither a nor z does, since it may lie in them
//! y = tanh(c)          makes y, which takes no room while it runs if c then dies
//! ```

use rustc_hash::FxHashSet;
use smallvec::SmallVec;
use tuck_ir::{StorageKind, Value, ValueMap, Variant};
use tuck_plan::{AliasModel, may_take_overlap};

use super::offers::VariantOffer;

/// A set of nodes, with one bit for each.
type NodeSet = u128;

/// The most sets of nodes that one question may visit.
const MAX_VISITS: usize = 512;

/// A node of the relaxed problem.
#[derive(Default)]
struct RelaxedNode {
    predecessors: NodeSet,
    operands: NodeSet,
    readers: NodeSet,
    /// The size of the data that it makes.
    new_bytes: usize,
    /// The nodes whose data is all part of its value.
    contents: NodeSet,
    /// The nodes in whose data its own may lie. That is just itself, unless it may be a slice.
    origins: NodeSet,
    /// Whether it may be a broadcast, or a view of one.
    may_repeat: bool,
    overwritable: SmallVec<[Overwritable; 2]>,
}

/// An operand that a node may write over.
struct Overwritable {
    operand: usize,
    /// The most bytes that the two then share.
    bytes: usize,
}

/// The relaxed problem of a plan. The default one knows nothing, and lets every limit pass.
#[derive(Default)]
pub(super) struct LowerBound {
    nodes: Vec<RelaxedNode>,
    inputs: NodeSet,
    /// The outputs and the kept inputs.
    live_out: NodeSet,
    slices: NodeSet,
    /// Whether some result may overlap an operand.
    pub(super) has_overlaps: bool,
}

/// The start of an order: the nodes that have run, and those of them that are still needed.
#[derive(Clone, Copy)]
struct Prefix {
    done: NodeSet,
    live: NodeSet,
}

impl LowerBound {
    /// The bound for a model that has taken some variants, and may yet take the `open` ones.
    pub(super) fn new(
        model: &AliasModel<'_>,
        open: &[VariantOffer],
        kept: &[Value],
        may_overlap: bool,
    ) -> Self {
        let plan = model.plan();
        let graph = &plan.graph;
        let mut bound = Self::default();

        // Weights, and what follows from them alone, take no room and put nothing in order.
        let mut indices: ValueMap<Option<usize>> = graph.table(None);
        let mut count = 0;
        for (value, node) in graph.iter() {
            let follows_arena = node.operands.iter().any(|&operand| indices[operand].is_some());
            if plan.kind(value) == StorageKind::Arena || follows_arena {
                indices[value] = Some(count);
                count += 1;
            }
        }
        if count > NodeSet::BITS as usize {
            return bound;
        }

        let possible = possible_variants(model, open);
        for (value, node) in graph.iter() {
            let Some(index) = indices[value] else { continue };
            let operands = set_of(&indices, node.operands.iter().copied());
            for operand in members(operands) {
                bound.nodes[operand].readers |= 1 << index;
            }
            let predecessors = operands | set_of(&indices, plan[value].after.iter().copied());
            let mut data = bound.data_of(model, value, &possible[value], &indices);
            if may_overlap && plan[value].variant == Variant::Fresh {
                let overlapped = overlappable_operands(model, value, &indices);
                bound.has_overlaps |= !overlapped.is_empty();
                data.overwritable.extend(overlapped);
            }
            bound.nodes.push(RelaxedNode { predecessors, operands, ..data });
        }
        bound.inputs = set_of(&indices, graph.inputs().map(|(input, _)| input));
        let outputs = graph.outputs.iter().map(|output| output.value);
        bound.live_out = set_of(&indices, outputs.chain(kept.iter().copied()));
        bound
    }

    /// What the next node makes and contains, if it has all of these variants.
    fn data_of(
        &mut self,
        model: &AliasModel<'_>,
        value: Value,
        variants: &[&Variant],
        indices: &ValueMap<Option<usize>>,
    ) -> RelaxedNode {
        let graph = &model.plan().graph;
        if model.plan().kind(value) != StorageKind::Arena {
            return RelaxedNode::default();
        }
        let own: NodeSet = 1 << self.nodes.len();
        let bytes = graph[value].ty.bytes();
        let mut node =
            RelaxedNode { new_bytes: bytes, contents: own, origins: own, ..RelaxedNode::default() };

        for (position, &operand) in graph[value].operands.iter().enumerate() {
            let Some(index) = indices[operand] else { continue };
            let source = &self.nodes[index];
            let operand_bytes = graph[operand].ty.bytes();

            if position == 0 && variants.contains(&&Variant::View) {
                node.may_repeat = source.may_repeat || bytes > operand_bytes;
                if bytes >= operand_bytes {
                    node.new_bytes = 0;
                    node.contents = source.contents;
                } else {
                    self.slices |= own;
                    node.origins = members(source.contents)
                        .fold(0, |origins, it| origins | self.nodes[it].origins);
                    node.new_bytes = if node.may_repeat { 0 } else { bytes };
                }
            } else if variants.iter().any(|variant| variant.holds(position)) {
                node.new_bytes = node.new_bytes.saturating_sub(operand_bytes);
                node.contents |= source.contents;
            }
            if variants.contains(&&Variant::Over(position)) {
                node.overwritable.push(Overwritable { operand: index, bytes: operand_bytes });
            }
        }
        node
    }

    /// Whether some plan may have an arena that is smaller than this.
    pub(super) fn may_be_below(&self, arena: usize) -> bool {
        arena.checked_sub(1).is_some_and(|limit| self.may_fit(limit))
    }

    /// Whether some plan may fit in this many bytes. If it says no, none does.
    pub(super) fn may_fit(&self, limit: usize) -> bool {
        // The inputs are all there before the run, and the outputs after it.
        if self.bytes(self.inputs).max(self.bytes(self.live_out)) > limit {
            return false;
        }

        let start = self.without_dead(Prefix { done: self.inputs, live: self.inputs }, self.inputs);
        let mut seen = FxHashSet::default();
        let mut pending = vec![start];
        while let Some(prefix) = pending.pop() {
            // A search that gives up has ruled nothing out.
            if prefix.done.count_ones() as usize == self.nodes.len() || seen.len() > MAX_VISITS {
                return true;
            }
            // The earliest node is tried first, since the plan's own order is often good enough.
            for (index, node) in self.nodes.iter().enumerate().rev() {
                let done = prefix.done | 1 << index;
                let is_ready = done != prefix.done && node.predecessors & !prefix.done == 0;
                if !is_ready || seen.contains(&done) {
                    continue;
                }
                let during = Prefix { done, live: prefix.live | 1 << index };
                let after = self.without_dead(during, node.operands | 1 << index);
                if self.bytes(during.live) - node.bytes_saved(after.live) <= limit {
                    seen.insert(done);
                    pending.push(after);
                }
            }
        }
        false
    }

    /// Takes out of the live nodes those `candidates` that nothing needs any more.
    fn without_dead(&self, mut prefix: Prefix, candidates: NodeSet) -> Prefix {
        for index in members(candidates & !self.live_out) {
            if self.nodes[index].readers & !prefix.done == 0 {
                prefix.live &= !(1 << index);
            }
        }
        prefix
    }

    /// The fewest bytes that these values can lie in.
    fn bytes(&self, values: NodeSet) -> usize {
        let data = members(values).fold(0, |data, index| data | self.nodes[index].contents);
        let mut counted = data & !self.slices;
        let mut bytes = members(counted).map(|index| self.nodes[index].new_bytes).sum();
        for slice in members(data & self.slices).map(|index| &self.nodes[index]) {
            if slice.origins & counted == 0 {
                counted |= slice.origins;
                bytes += slice.new_bytes;
            }
        }
        bytes
    }
}

impl RelaxedNode {
    /// The most that it saves by writing over an operand, of those that are not live after it.
    fn bytes_saved(&self, live_after: NodeSet) -> usize {
        let dying = self.overwritable.iter().filter(|it| live_after >> it.operand & 1 == 0);
        dying.map(|it| it.bytes.min(self.new_bytes)).max().unwrap_or(0)
    }
}

/// The operands that a node's result may overlap. The lead is taken to be 0.
fn overlappable_operands(
    model: &AliasModel<'_>,
    value: Value,
    indices: &ValueMap<Option<usize>>,
) -> Vec<Overwritable> {
    let graph = &model.plan().graph;
    let mut operands = Vec::new();
    for (position, &operand) in graph[value].operands.iter().enumerate() {
        if let Some(index) = indices[operand]
            && may_take_overlap(model.meaning(value), position)
        {
            operands.push(Overwritable { operand: index, bytes: graph[operand].ty.bytes() });
        }
    }
    operands
}

/// For each node, the variant that it has, and the open ones that it could still take.
fn possible_variants<'a>(
    model: &'a AliasModel<'_>,
    open: &'a [VariantOffer],
) -> ValueMap<SmallVec<[&'a Variant; 3]>> {
    let storage = &model.plan().storage;
    let mut possible: ValueMap<SmallVec<[&Variant; 3]>> =
        storage.iter().map(|storage| SmallVec::from_elem(&storage.variant, 1)).collect();
    for offer in open.iter().filter(|offer| offer.is_open(model)) {
        possible[offer.value].push(&offer.variant);
    }
    possible
}

fn set_of(indices: &ValueMap<Option<usize>>, values: impl Iterator<Item = Value>) -> NodeSet {
    values.filter_map(|value| indices[value]).fold(0, |set, index| set | 1 << index)
}

/// The indices of the nodes in a set, in rising order.
fn members(mut set: NodeSet) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}
