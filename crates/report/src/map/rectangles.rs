//! The arena as rectangles: some bytes, for as long as they hold one tensor.
//!
//! Each member of a buffer has its own live range, and so starts as one rectangle. But steps write
//! one tensor over another within it. So the writes are replayed in order, and each cuts the
//! rectangles that it touches, by address and by time.
//!
//! Time is counted in columns: 0 is before the run, step `n` is column `n`, and one more is after
//! the run.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use tuck_ir::Value;
use tuck_program::{Block, Member, Program, TileSlots};

use crate::figures::is_in_place;

/// What some bytes hold, which gives them their colour.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum TensorRole {
    Input,
    Output,
    State,
    Intermediate,
    Weight,
}

/// Some bytes, for as long as they hold one tensor.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Rectangle {
    tensor: usize,
    columns: Range<usize>,
    bytes: Range<usize>,
    role: TensorRole,
    /// Whether the tensor was written over an operand.
    in_place: bool,
}

impl Rectangle {
    /// Bytes that hold one tensor, which was not written over another.
    pub(super) fn new(
        tensor: Value,
        role: TensorRole,
        columns: Range<usize>,
        bytes: Range<usize>,
    ) -> Self {
        Self { tensor: tensor.index(), columns, bytes, role, in_place: false }
    }

    /// Whether this lies directly on top of `below`, and is otherwise the same.
    fn continues(&self, below: &Self) -> bool {
        self.tensor == below.tensor
            && self.columns == below.columns
            && self.role == below.role
            && self.bytes.start == below.bytes.end
    }
}

pub(super) fn column_after_run(steps: &[Value]) -> usize {
    steps.len() + 1
}

/// The rectangles of each tile, by tensor.
pub(super) fn of_tiles(program: &Program, steps: &[Value]) -> Vec<Vec<Rectangle>> {
    let mut accesses = accesses(program, steps);
    let mut tiles: Vec<Vec<Rectangle>> = (0..program.arena_count()).map(|_| Vec::new()).collect();
    for buffer in &program.buffers {
        for block in &buffer.blocks {
            let key = BlockKey { owner: buffer.owner, tile: block.tile };
            let BlockAccesses { writes, outlasting } = accesses.remove(&key).unwrap_or_default();
            let strips = replay(steps, buffer.owner, block, writes).into_iter();
            for strip in strips.flat_map(|strip| yield_to_overlap(program, steps, block, strip)) {
                tiles[block.tile].push(Rectangle {
                    tensor: strip.tensor.index(),
                    bytes: block.offset + strip.bytes.start..block.offset + strip.bytes.end,
                    role: role(program, steps, &strip, &outlasting),
                    in_place: is_in_place(program, strip.tensor),
                    columns: strip.columns,
                });
            }
        }
    }
    tiles.into_iter().map(merge_adjacent).collect()
}

/// Identifies a block: one buffer's bytes on one tile.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct BlockKey {
    owner: Value,
    tile: usize,
}

/// What a run does to one block. Bytes are counted from the block's start.
#[derive(Default)]
struct BlockAccesses {
    /// In the order that they happen.
    writes: Vec<BlockWrite>,
    outlasting: Outlasting,
}

/// The bytes of a block that matter between runs.
#[derive(Default)]
struct Outlasting {
    /// Those that the caller reads.
    returned: Vec<Range<usize>>,
    /// Those that the next run reads.
    state: Vec<Range<usize>>,
}

struct BlockWrite {
    tensor: Value,
    column: usize,
    bytes: Range<usize>,
}

fn accesses(program: &Program, steps: &[Value]) -> BTreeMap<BlockKey, BlockAccesses> {
    let graph = &program.plan.graph;
    let mut accesses = BTreeMap::<BlockKey, BlockAccesses>::new();

    // The caller writes the inputs before the run.
    let inputs = program.plan.arena_inputs().map(|(input, _)| (input, 0));
    for (tensor, column) in inputs.chain(steps.iter().copied().zip(1..)) {
        for_each_run(program, tensor, |key, bytes| {
            accesses.entry(key).or_default().writes.push(BlockWrite { tensor, column, bytes });
        });
    }
    for output in graph.results() {
        for_each_run(program, output.value, |key, bytes| {
            accesses.entry(key).or_default().outlasting.returned.push(bytes);
        });
    }
    for state in graph.states() {
        for_each_run(program, state.next, |key, bytes| {
            accesses.entry(key).or_default().outlasting.state.push(bytes);
        });
    }
    accesses
}

/// Visits each contiguous run of bytes that a value takes in the blocks of its buffer.
fn for_each_run(program: &Program, value: Value, mut visit: impl FnMut(BlockKey, Range<usize>)) {
    let owner = program.plan[value].buffer;
    let element_bytes = program.plan.graph[value].ty.dtype.bytes();
    for TileSlots { tile, slots } in program.slots(value) {
        for run in tuck_plan::runs(&slots) {
            visit(BlockKey { owner, tile }, run.start * element_bytes..run.end * element_bytes);
        }
    }
}

/// A rectangle in the making, with its bytes counted from the start of its block.
#[derive(Clone)]
struct Strip {
    bytes: Range<usize>,
    columns: Range<usize>,
    tensor: Value,
}

/// Replays the writes to a block over its members.
fn replay(steps: &[Value], owner: Value, block: &Block, writes: Vec<BlockWrite>) -> Vec<Strip> {
    // The strips that a later write may still cut, by their first byte.
    let mut open = BTreeMap::new();
    for member in &block.members {
        let columns = live_columns(member, steps);
        let strip = Strip { bytes: member.bytes.clone(), columns, tensor: owner };
        open.insert(member.bytes.start, strip);
    }

    let mut strips = Vec::new();
    for BlockWrite { tensor, column, bytes } in writes {
        // After these cuts, each strip lies wholly inside the write or wholly outside it.
        cut_at(&mut open, bytes.start);
        cut_at(&mut open, bytes.end);
        for (_, strip) in open.range_mut(bytes) {
            if strip.columns.contains(&column) {
                strips.push(Strip { columns: strip.columns.start..column, ..strip.clone() });
                strip.columns.start = column;
                strip.tensor = tensor;
            }
        }
    }

    strips.extend(open.into_values());
    // A member's first write ends a strip that never began.
    strips.retain(|strip| !strip.columns.is_empty());
    strips
}

/// The parts of a strip, if the result of its last step overlaps it. In that step's column, the
/// bytes that they share are drawn as the result's, just as for a write in place.
fn yield_to_overlap(program: &Program, steps: &[Value], block: &Block, strip: Strip) -> Vec<Strip> {
    let last_column = strip.columns.end - 1;
    let last_step = last_column.checked_sub(1).and_then(|position| steps.get(position));
    let Some(&step) = last_step.filter(|&&step| step != strip.tensor) else { return vec![strip] };
    let is_in_arena = program.arena_of(step) == Some(block.tile);
    let Some(shared) = program.overlapped_bytes(step).filter(|_| is_in_arena) else {
        return vec![strip];
    };

    let Range { start, end } = strip.bytes;
    let within = |byte: usize| byte.saturating_sub(block.offset).clamp(start, end);
    let shared = within(shared.start)..within(shared.end);
    let mut parts = vec![
        Strip { bytes: start..shared.start, ..strip.clone() },
        Strip { bytes: shared.end..end, ..strip.clone() },
        Strip { bytes: shared, columns: strip.columns.start..last_column, ..strip },
    ];
    parts.retain(|part| !part.bytes.is_empty() && !part.columns.is_empty());
    parts
}

/// Cuts in two the strip that lies across an address, if one does.
fn cut_at(strips: &mut BTreeMap<usize, Strip>, address: usize) {
    let Some((_, below)) = strips.range_mut(..address).next_back() else { return };
    if address < below.bytes.end {
        let above = Strip { bytes: address..below.bytes.end, ..below.clone() };
        below.bytes.end = address;
        strips.insert(address, above);
    }
}

/// The columns in which a member is alive.
fn live_columns(member: &Member, steps: &[Value]) -> Range<usize> {
    // Either end may be a node that does no work. It then moves inwards, to the nearest step.
    let first = match member.first {
        Some(first) => steps.partition_point(|&step| step < first) + 1,
        None => 0,
    };
    let last = match member.last {
        Some(last) => steps.partition_point(|&step| step <= last),
        None => column_after_run(steps),
    };
    first..last + 1
}

fn role(program: &Program, steps: &[Value], strip: &Strip, outlasting: &Outlasting) -> TensorRole {
    let outlasts_run = strip.columns.contains(&column_after_run(steps));
    let meets = |run: &Range<usize>| run.start < strip.bytes.end && strip.bytes.start < run.end;
    let is_parameter = program.plan.graph[strip.tensor].op.is_parameter();
    if (is_parameter || outlasts_run) && outlasting.state.iter().any(meets) {
        TensorRole::State
    } else if is_parameter {
        TensorRole::Input
    } else if outlasts_run && outlasting.returned.iter().any(meets) {
        TensorRole::Output
    } else {
        TensorRole::Intermediate
    }
}

/// Undoes the cuts that turned out to separate nothing.
fn merge_adjacent(mut rectangles: Vec<Rectangle>) -> Vec<Rectangle> {
    rectangles.sort_by_key(|rectangle| (rectangle.tensor, rectangle.bytes.start));
    let mut merged: Vec<Rectangle> = Vec::new();
    for rectangle in rectangles {
        match merged.last_mut() {
            Some(below) if rectangle.continues(below) => below.bytes.end = rectangle.bytes.end,
            _ => merged.push(rectangle),
        }
    }
    merged
}
