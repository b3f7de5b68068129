//! Buffers' members as rectangles, cut wherever a step writes another tensor into them.
//!
//! Time is counted in columns: 0 is before the run, step `n` is column `n`, and one more is after the run.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use tuck_ir::{Value, Variant};
use tuck_program::{Buffer, Member, Program};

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

/// Part of a member, since it was last written.
#[derive(Clone)]
struct Strip {
    bytes: Range<usize>,
    columns: Range<usize>,
    holder: Value,
}

/// The rectangles of these buffers, by tensor.
pub(super) fn of<'p>(
    program: &Program,
    steps: &[Value],
    buffers: impl IntoIterator<Item = &'p Buffer>,
) -> Vec<Rectangle> {
    let plan = &program.plan;
    let mut writes = vec![Vec::new(); plan.graph.nodes.len()];
    for (value, column) in plan.graph.inputs().map(|(input, _)| (input, 0)).chain(steps.iter().copied().zip(1..)) {
        writes[plan[value].buffer.index()].push((value, column));
    }
    let mut returned = vec![Vec::new(); plan.graph.nodes.len()];
    for output in &plan.graph.outputs {
        returned[plan[output.value].buffer.index()].extend(runs(program, output.value));
    }
    let mut rectangles = Vec::new();
    for buffer in buffers {
        let (owner, offset) = (buffer.owner.index(), buffer.layout.offset);
        rectangles.extend(strips(program, steps, buffer, &writes[owner]).into_iter().map(|strip| {
            let meets = |run: &Range<usize>| run.start < strip.bytes.end && strip.bytes.start < run.end;
            let role = if plan.graph[strip.holder].op.is_parameter() {
                Role::Input
            } else if strip.columns.contains(&(steps.len() + 1)) && returned[owner].iter().any(meets) {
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

/// Replays the writes to a buffer, each with its column, over the buffer's members.
fn strips(program: &Program, steps: &[Value], buffer: &Buffer, writes: &[(Value, usize)]) -> Vec<Strip> {
    let whole =
        |member: &Member| Strip { bytes: member.bytes.clone(), columns: columns(member, steps), holder: buffer.owner };
    let mut open: BTreeMap<_, _> = buffer.members.iter().map(|member| (member.bytes.start, whole(member))).collect();
    let mut closed = Vec::new();
    for &(value, column) in writes {
        for run in runs(program, value) {
            for edge in [run.start, run.end] {
                if let Some((_, below)) = open.range_mut(..edge).next_back().filter(|(_, strip)| edge < strip.bytes.end)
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
    }
    closed.into_iter().chain(open.into_values()).filter(|strip| !strip.columns.is_empty()).collect()
}

/// The columns in which a member is alive.
fn columns(member: &Member, steps: &[Value]) -> Range<usize> {
    let start = member.first.map_or(0, |first| steps.partition_point(|&step| step < first) + 1);
    start..member.last.map_or(steps.len() + 1, |last| steps.partition_point(|&step| step <= last)) + 1
}

/// The bytes of its buffer that a value takes.
fn runs(program: &Program, value: Value) -> impl Iterator<Item = Range<usize>> + use<> {
    let width = program.plan.graph[value].ty.dtype.bytes();
    tuck_plan::runs(&program.plan[value].view).into_iter().map(move |run| run.start * width..run.end * width)
}
