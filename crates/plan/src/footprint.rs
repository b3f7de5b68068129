//! Liveness: which bytes of which buffers each node touches.
//!
//! A buffer is divided wherever some access starts or ends. Each part is alive from the first node
//! that touches it to the last, so the finished rows of an input and the unwritten part of a concat
//! are free.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};
use tuck_ir::{OpKind, Plan, StorageKind, Value, Variant, View};

/// The most runs that one access is taken as. A finer one holds the gaps between its runs too.
const MAX_RUNS: usize = 8;
/// The most parts of one buffer.
const MAX_PARTS: usize = 2048;

/// Bytes of a buffer that every node touches either all of or none of.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Part {
    /// The buffer.
    pub buffer: Value,
    /// The bytes.
    pub bytes: Range<usize>,
    /// Whether they hold an input, which is there before the run.
    pub from_start: bool,
    /// Whether they must outlast the run.
    pub to_end: bool,
}

/// The parts of a plan's buffers, and those that each node touches. It holds for any order of the
/// nodes.
pub struct Footprint {
    /// The parts, by buffer and then by position.
    pub parts: Vec<Part>,
    touches: Vec<SmallVec<[Range<u32>; 3]>>,
    /// The parts that each value lies in.
    extents: Vec<SmallVec<[Range<u32>; 1]>>,
}

/// Ranges of elements that cover a view.
pub fn runs(view: &View) -> SmallVec<[Range<usize>; 2]> {
    let span = view.span();
    if span.is_empty() {
        return SmallVec::new();
    }
    let (mut starts, mut length): (SmallVec<[usize; MAX_RUNS]>, _) =
        (smallvec![span.start as usize], span.len());
    for &(extent, stride) in view.by_stride().iter().rev().filter(|axis| axis.1 > 0) {
        let inner = length - stride * (extent - 1);
        if inner >= stride || starts.len() * extent > MAX_RUNS {
            break;
        }
        starts = starts
            .iter()
            .flat_map(|start| (0..extent).map(move |index| start + index * stride))
            .collect();
        length = inner;
    }
    starts.into_iter().map(|start| start..start + length).collect()
}

impl Footprint {
    /// The footprint of a plan, in which the `kept` inputs outlast the run.
    pub fn of(plan: &Plan, kept: &[Value]) -> Self {
        let graph = &plan.graph;
        let bytes_of = |value: Value| {
            let size = graph[value].ty.dtype.bytes();
            let runs = if plan.kind(value) != StorageKind::Arena {
                SmallVec::new()
            } else {
                runs(&plan[value].view)
            };
            runs.into_iter()
                .map(move |run| run.start * size..run.end * size)
                .collect::<SmallVec<[_; 2]>>()
        };
        let extents: Vec<_> = graph.values().map(bytes_of).collect();
        let mut edges: Vec<SmallVec<[usize; 2]>> = vec![SmallVec::new(); extents.len()];
        for (value, runs) in graph.values().zip(&extents) {
            edges[plan[value].buffer].extend(runs.iter().flat_map(|run| [run.start, run.end]));
        }
        let (mut parts, mut first_part) = (Vec::new(), Vec::with_capacity(edges.len()));
        for (buffer, edges) in graph.values().zip(&mut edges) {
            edges.sort_unstable();
            edges.dedup();
            if edges.len() > MAX_PARTS {
                edges.drain(1..edges.len() - 1);
            }
            first_part.push(parts.len() as u32);
            parts.extend(edges.windows(2).map(|pair| Part {
                buffer,
                bytes: pair[0]..pair[1],
                from_start: false,
                to_end: false,
            }));
        }
        let parts_of = |value: Value| {
            let buffer = plan[value].buffer.index();
            let (edges, first) = (&edges[buffer], first_part[buffer]);
            extents[value].iter().map(move |run| {
                first + edges.partition_point(|&edge| edge <= run.start) as u32 - 1
                    ..first + edges.partition_point(|&edge| edge < run.end) as u32
            })
        };
        for (value, _) in graph.inputs() {
            parts_of(value).flatten().for_each(|part| parts[part as usize].from_start = true);
        }
        for value in graph.outputs.iter().map(|output| output.value).chain(kept.iter().copied()) {
            parts_of(value).flatten().for_each(|part| parts[part as usize].to_end = true);
        }
        let touched_by = |value: Value| {
            let node = &graph[value];
            let is_idle = matches!(plan[value].variant, Variant::View | Variant::Unset)
                || *node.op.kind() == OpKind::Input;
            merged(
                node.operands
                    .iter()
                    .chain([&value])
                    .filter(|_| !is_idle)
                    .flat_map(|&value| parts_of(value))
                    .collect(),
            )
        };
        let touches = graph.values().map(touched_by).collect();
        Self {
            touches,
            extents: graph.values().map(|value| parts_of(value).collect()).collect(),
            parts,
        }
    }

    /// The parts that a value lies in.
    pub fn parts_of(&self, value: Value) -> impl Iterator<Item = usize> + '_ {
        self.extents[value].iter().cloned().flatten().map(|part| part as usize)
    }

    /// The parts that a node reads or writes, each once.
    pub fn touched(&self, value: Value) -> impl Iterator<Item = usize> + '_ {
        self.touches[value].iter().cloned().flatten().map(|part| part as usize)
    }

    /// For each part, the first and the last position in `order` that touches it.
    pub fn uses(&self, order: impl IntoIterator<Item = Value>) -> Vec<Option<(usize, usize)>> {
        let mut uses = vec![None; self.parts.len()];
        for (position, value) in order.into_iter().enumerate() {
            self.touched(value)
                .for_each(|part| uses[part].get_or_insert((position, position)).1 = position);
        }
        uses
    }

    /// For each part, the positions in `order` at which it is alive. An input that nothing reads
    /// dies at once.
    pub fn lifetimes(&self, order: &[Value]) -> Vec<Range<usize>> {
        let lifetime = |(part, uses): (&Part, Option<(usize, usize)>)| {
            let used = uses.map_or(0..0, |(first, last)| first..last + 1);
            (if part.from_start { 0 } else { used.start })..if part.to_end {
                order.len()
            } else {
                used.end
            }
        };
        self.parts.iter().zip(self.uses(order.iter().copied())).map(lifetime).collect()
    }

    /// The bytes that are alive at each position of `order`.
    pub fn profile(&self, order: &[Value]) -> Vec<usize> {
        let (mut born, mut dead) = (vec![0; order.len() + 1], vec![0; order.len() + 1]);
        for (part, lifetime) in self.parts.iter().zip(self.lifetimes(order)) {
            born[lifetime.start] += part.bytes.len();
            dead[lifetime.end] += part.bytes.len();
        }
        let mut live = 0;
        (0..order.len())
            .map(|position| {
                live = live + born[position] - dead[position];
                live
            })
            .collect()
    }
}

fn merged(mut ranges: SmallVec<[Range<u32>; 3]>) -> SmallVec<[Range<u32>; 3]> {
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
