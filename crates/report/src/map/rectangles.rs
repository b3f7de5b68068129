//! Buffers' members as rectangles, cut wherever a step writes another tensor into them.
//!
//! Time is counted in columns: 0 is before the run, step `n` is column `n`, and one more is after
//! the run.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use tuck_ir::{Value, Variant};
use tuck_program::{Block, Member, Program};

/// What some bytes hold, which gives them their colour.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Role {
    Input,
    Output,
    Intermediate,
}

/// Some bytes, for as long as they hold one tensor.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Rectangle {
    tensor: usize,
    columns: Range<usize>,
    bytes: Range<usize>,
    role: Role,
    /// Whether the tensor was written over an operand.
    in_place: bool,
}

impl Rectangle {
    /// Bytes that hold one tensor, which is neither an input nor an output.
    pub(super) fn plain(tensor: Value, columns: Range<usize>, bytes: Range<usize>) -> Self {
        Self { tensor: tensor.index(), columns, bytes, role: Role::Intermediate, in_place: false }
    }
}

/// Part of a member, since it was last written.
#[derive(Clone)]
struct Strip {
    bytes: Range<usize>,
    columns: Range<usize>,
    holder: Value,
}

/// A value, the column in which it is written, and its bytes in one block.
type Write = (Value, usize, Range<usize>);

/// The rectangles of each tile, by tensor.
pub(super) fn of(program: &Program, steps: &[Value]) -> Vec<Vec<Rectangle>> {
    let plan = &program.plan;
    let (mut writes, mut returned) =
        (BTreeMap::<_, Vec<Write>>::new(), BTreeMap::<_, Vec<_>>::new());
    for (value, column) in
        plan.graph.inputs().map(|(input, _)| (input, 0)).chain(steps.iter().copied().zip(1..))
    {
        for (tile, run) in runs(program, value) {
            writes.entry((plan[value].buffer, tile)).or_default().push((value, column, run));
        }
    }
    for output in plan.graph.results() {
        for (tile, run) in runs(program, output.value) {
            returned.entry((plan[output.value].buffer, tile)).or_default().push(run);
        }
    }
    let mut tiles: Vec<Vec<Rectangle>> = (0..program.tiles).map(|_| Vec::new()).collect();
    for (owner, block) in program
        .buffers
        .iter()
        .flat_map(|buffer| buffer.blocks.iter().map(|block| (buffer.owner, block)))
    {
        let (key, offset) = ((owner, block.tile), block.offset);
        let (writes, returned) =
            (writes.remove(&key).unwrap_or_default(), returned.remove(&key).unwrap_or_default());
        tiles[block.tile].extend(strips(steps, owner, block, writes).into_iter().map(|strip| {
            let meets =
                |run: &Range<usize>| run.start < strip.bytes.end && strip.bytes.start < run.end;
            let role = if plan.graph[strip.holder].op.is_parameter() {
                Role::Input
            } else if strip.columns.contains(&(steps.len() + 1)) && returned.iter().any(meets) {
                Role::Output
            } else {
                Role::Intermediate
            };
            Rectangle {
                tensor: strip.holder.index(),
                columns: strip.columns,
                bytes: offset + strip.bytes.start..offset + strip.bytes.end,
                role,
                in_place: matches!(plan[strip.holder].variant, Variant::Over(_)),
            }
        }));
    }
    tiles.into_iter().map(joined).collect()
}

fn joined(mut rectangles: Vec<Rectangle>) -> Vec<Rectangle> {
    rectangles.sort_by_key(|rectangle| (rectangle.tensor, rectangle.bytes.start));
    rectangles.dedup_by(|above, below| {
        let joins = (above.tensor, &above.columns, above.role, above.bytes.start)
            == (below.tensor, &below.columns, below.role, below.bytes.end);
        if joins {
            below.bytes.end = above.bytes.end;
        }
        joins
    });
    rectangles
}

/// Replays the writes to a block over its members.
fn strips(steps: &[Value], owner: Value, block: &Block, writes: Vec<Write>) -> Vec<Strip> {
    let whole = |member: &Member| Strip {
        bytes: member.bytes.clone(),
        columns: columns(member, steps),
        holder: owner,
    };
    let mut open: BTreeMap<_, _> =
        block.members.iter().map(|member| (member.bytes.start, whole(member))).collect();
    let mut closed = Vec::new();
    for (value, column, run) in writes {
        for edge in [run.start, run.end] {
            if let Some((_, below)) =
                open.range_mut(..edge).next_back().filter(|(_, strip)| edge < strip.bytes.end)
            {
                let above = Strip { bytes: edge..below.bytes.end, ..below.clone() };
                below.bytes.end = edge;
                open.insert(edge, above);
            }
        }
        for (_, strip) in open.range_mut(run).filter(|(_, strip)| strip.columns.contains(&column)) {
            closed.push(Strip { columns: strip.columns.start..column, ..strip.clone() });
            (strip.columns.start, strip.holder) = (column, value);
        }
    }
    closed.into_iter().chain(open.into_values()).filter(|strip| !strip.columns.is_empty()).collect()
}

/// The columns in which a member is alive.
fn columns(member: &Member, steps: &[Value]) -> Range<usize> {
    let start = member.first.map_or(0, |first| steps.partition_point(|&step| step < first) + 1);
    start
        ..member.last.map_or(steps.len() + 1, |last| steps.partition_point(|&step| step <= last))
            + 1
}

/// The bytes of its buffer's blocks that a value takes, each with its tile.
fn runs(program: &Program, value: Value) -> impl Iterator<Item = (usize, Range<usize>)> + use<> {
    let width = program.plan.graph[value].ty.dtype.bytes();
    program.slots(value).into_iter().flat_map(move |(tile, slots)| {
        tuck_plan::runs(&slots)
            .into_iter()
            .map(move |run| (tile, run.start * width..run.end * width))
    })
}
