//! Liveness: which bytes of which buffers each node touches.
//!
//! A buffer is divided into **parts** wherever some access starts or ends. Each part is live from
//! the first node that touches it to the last. So the rows of an input that have been read for the
//! last time are free, and so is the end of a concat that has not been written yet.
//!
//! ```text
//! c = concat(a, b), with a and b written straight into c
//!
//!            a = …   b = …   c   y = f(c)
//! part 0     ├──────────────────────────┤
//! part 1             ├──────────────────┤
//! ```

use std::ops::Range;

use smallvec::SmallVec;
use tuck_ir::{Graph, Name, OpClass, Plan, StorageKind, Value, ValueMap, Variant};
use typed_index_collections::TiVec;

use crate::runs::runs;

/// A buffer that would have more parts than this is left in one.
const MAX_PARTS: usize = 2048;

/// The inputs that must survive a run, given which names the user asked to keep.
pub fn kept_inputs(graph: &Graph, keeps: impl Fn(&Name) -> bool) -> Vec<Value> {
    graph.arguments().filter(|(_, node)| keeps(&node.name)).map(|(value, _)| value).collect()
}

tuck_ir::typed_id! {
    /// One of the parts of a [`Footprint`].
    pub struct PartId;
}

/// A table with one entry for each part of a [`Footprint`].
pub type PartMap<T> = TiVec<PartId, T>;

/// Parts that follow each other, as a range of their numbers.
type PartRange = Range<u32>;

/// Bytes of a buffer that every node touches either all of or none of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BufferPart {
    /// The buffer.
    pub buffer: Value,
    /// The bytes, counted from the start of the buffer.
    pub bytes: Range<usize>,
    /// Whether they hold an input, which is there before the run.
    pub is_live_in: bool,
    /// Whether they hold an output or a kept input, which must outlast the run.
    pub is_live_out: bool,
}

/// The parts of a plan's buffers in the arena, and those that each node touches.
///
/// It does not depend on the order of the nodes, so one footprint can price many orders.
pub struct Footprint {
    /// The parts, by buffer and then by position.
    pub parts: PartMap<BufferPart>,
    /// The parts that each value lies in.
    occupied: ValueMap<SmallVec<[PartRange; 1]>>,
    /// The parts that each node reads or writes.
    touched: ValueMap<SmallVec<[PartRange; 3]>>,
    /// The bytes that each node's result may share with an operand that it overlaps.
    shared: ValueMap<usize>,
}

impl Footprint {
    /// The footprint of a plan, in which the `kept` inputs outlast the run.
    pub fn of(plan: &Plan, kept: &[Value]) -> Self {
        let graph = &plan.graph;
        let bytes: ValueMap<_> = graph.values().map(|value| arena_bytes(plan, value)).collect();

        let mut divisions = graph.table(Division::default());
        for (value, ranges) in bytes.iter_enumerated() {
            let edges = &mut divisions[plan[value].buffer].edges;
            let own_edges = ranges.iter().flat_map(|range| [range.start, range.end]);
            // Most values of a buffer fill it, and so add nothing.
            if !own_edges.clone().eq(edges.iter().copied()) {
                edges.extend(own_edges);
            }
        }
        let mut parts = PartMap::new();
        for (buffer, division) in divisions.iter_mut_enumerated() {
            division.make_parts(buffer, &mut parts);
        }

        let mut occupied = ValueMap::<SmallVec<[PartRange; 1]>>::with_capacity(bytes.len());
        for (value, ranges) in bytes.iter_enumerated() {
            let division = &divisions[plan[value].buffer];
            occupied.push(match &ranges[..] {
                [only] => SmallVec::from_buf([division.parts_covering(only)]),
                _ => ranges.iter().map(|range| division.parts_covering(range)).collect(),
            });
        }

        for (input, _) in graph.inputs() {
            for part in each_part(&occupied[input]) {
                parts[part].is_live_in = true;
            }
        }
        let outputs = graph.outputs.iter().map(|output| output.value);
        for value in outputs.chain(kept.iter().copied()) {
            for part in each_part(&occupied[value]) {
                parts[part].is_live_out = true;
            }
        }

        let touched = graph.values().map(|value| touched_by(plan, &occupied, value)).collect();
        let shared = graph.values().map(|value| plan.shared_bytes(value)).collect();
        Self { parts, occupied, touched, shared }
    }

    /// A table that holds `initial` for each part.
    pub fn table<T: Clone>(&self, initial: T) -> PartMap<T> {
        vec![initial; self.parts.len()].into()
    }

    /// The parts that a value lies in.
    pub fn parts_of(&self, value: Value) -> impl Iterator<Item = PartId> + '_ {
        each_part(&self.occupied[value])
    }

    /// The parts that a node reads or writes, each once.
    pub fn touched(&self, value: Value) -> impl Iterator<Item = PartId> + '_ {
        each_part(&self.touched[value])
    }

    /// By how many bytes a node needs less than its parts, since its result overlaps an operand.
    pub fn shared_bytes(&self, value: Value) -> usize {
        self.shared[value]
    }

    /// For each part, the positions in `order` at which it is live. An input that nothing reads
    /// dies at once.
    pub fn live_ranges(&self, order: &[Value]) -> PartMap<Range<usize>> {
        let mut ranges = self.table(0..0);
        for (position, &value) in order.iter().enumerate() {
            for part in self.touched(value) {
                let range: &mut Range<usize> = &mut ranges[part];
                let is_first_touch = range.end == 0;
                if is_first_touch {
                    range.start = position;
                }
                range.end = position + 1;
            }
        }
        for (range, part) in ranges.iter_mut().zip(&self.parts) {
            if part.is_live_in {
                range.start = 0;
            }
            if part.is_live_out {
                range.end = order.len();
            }
        }
        ranges
    }

    /// The number of bytes that are live at each position of `order`.
    pub fn profile(&self, order: &[Value]) -> Vec<usize> {
        let mut allocated = vec![0; order.len() + 1];
        let mut freed = vec![0; order.len() + 1];
        for (part, range) in self.parts.iter().zip(self.live_ranges(order)) {
            allocated[range.start] += part.bytes.len();
            freed[range.end] += part.bytes.len();
        }

        let mut live: usize = 0;
        let mut profile = Vec::with_capacity(order.len());
        for (position, &value) in order.iter().enumerate() {
            live = live + allocated[position] - freed[position];
            profile.push(live.saturating_sub(self.shared[value]));
        }
        profile
    }
}

/// How one buffer is divided into parts.
#[derive(Clone, Default)]
struct Division {
    /// The bytes at which some access starts or ends. A part lies between two neighbours.
    edges: SmallVec<[usize; 2]>,
    /// The number of the buffer's first part.
    first_part: u32,
}

impl Division {
    /// Puts the edges in order, and adds the parts between them to `parts`.
    fn make_parts(&mut self, buffer: Value, parts: &mut PartMap<BufferPart>) {
        self.edges.sort_unstable();
        self.edges.dedup();
        if self.edges.len() > MAX_PARTS {
            self.edges.drain(1..self.edges.len() - 1);
        }

        self.first_part = parts.len() as u32;
        for pair in self.edges.windows(2) {
            let bytes = pair[0]..pair[1];
            parts.push(BufferPart { buffer, bytes, is_live_in: false, is_live_out: false });
        }
    }

    fn parts_covering(&self, bytes: &Range<usize>) -> PartRange {
        let start = self.edges.partition_point(|&edge| edge <= bytes.start) - 1;
        let end = self.edges.partition_point(|&edge| edge < bytes.end);
        self.first_part + start as u32..self.first_part + end as u32
    }
}

/// The bytes of its buffer that a value lies in. There are none unless that is in the arena.
fn arena_bytes(plan: &Plan, value: Value) -> SmallVec<[Range<usize>; 2]> {
    if plan.kind(value) != StorageKind::Arena {
        return SmallVec::new();
    }
    let width = plan.graph[value].ty.dtype.bytes();
    let mut runs = runs(&plan[value].view);
    for run in &mut runs {
        *run = run.start * width..run.end * width;
    }
    runs
}

/// The parts that a node's operands and its result lie in, unless it runs nothing.
fn touched_by(
    plan: &Plan,
    occupied: &ValueMap<SmallVec<[PartRange; 1]>>,
    value: Value,
) -> SmallVec<[PartRange; 3]> {
    let node = &plan.graph[value];
    let mut ranges = SmallVec::<[PartRange; 3]>::new();
    let runs_nothing = matches!(plan[value].variant, Variant::View | Variant::Unset);
    if runs_nothing || node.op.class() == OpClass::Input {
        return ranges;
    }

    for &accessed in node.operands.iter().chain([&value]).chain(&plan.scratch(value)) {
        occupied[accessed].iter().for_each(|range| ranges.push(range.clone()));
    }
    // An operand may share parts with the result or with another operand, and each must count once.
    ranges.sort_unstable_by_key(|range| range.start);
    ranges.dedup_by(|next, kept| {
        let joins = next.start <= kept.end;
        if joins {
            kept.end = kept.end.max(next.end);
        }
        joins
    });
    ranges
}

fn each_part(ranges: &[PartRange]) -> impl Iterator<Item = PartId> + '_ {
    ranges.iter().cloned().flatten().map(PartId)
}
