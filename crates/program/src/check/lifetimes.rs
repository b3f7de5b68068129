//! The proof that the live ranges which a user wrote cover every use. The packer and poisoning take
//! them on trust.
//!
//! Outside its live range a member's bytes may be anyone's. So the run is checked again, with the
//! start and the end of each range counted as a write to the member.

use std::ops::Range;

use tuck_ir::{Diagnostic, OpKind, StorageKind, Value, ValueMap, Variant, View};
use tuck_ops::{Checked, Meaning, Oracle};

use super::bytes::{ByteSet, TileBox};
use super::fault::require;
use super::holding;
use super::nodes::NodeChecker;
use super::strided::StridedBytes;
use crate::{Block, Buffer, Member, Program};

/// The members whose live ranges start or end at one node.
#[derive(Clone, Default)]
struct RangeEdges {
    starting: Vec<TileBox>,
    ending: Vec<TileBox>,
}

/// Refuses a program, which [`check`](super::check) has proved, if it uses bytes that no living
/// member holds.
pub fn check_lifetimes(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let graph = &program.plan.graph;
    let results = super::left_in_arena(graph);
    let mut checker = NodeChecker::new(program, &results);

    let meanings = oracle.meanings(graph)?;
    for (value, edges) in range_edges(program).into_iter_enumerated() {
        let meaning = &meanings[value];
        checker.memory.write(value, &ByteSet::new(edges.starting));
        checker.check_node(value, meaning).map_err(blame_live_range)?;
        check_writes_are_alive(program, value, meaning)?;
        checker.release_after(value);
        checker.memory.write(value, &ByteSet::new(edges.ending));
    }
    for value in results {
        checker.read_intact(value, None).map_err(blame_live_range)?;
    }
    Ok(())
}

fn range_edges(program: &Program) -> ValueMap<RangeEdges> {
    let mut edges = program.plan.graph.table(RangeEdges::default());
    for block in program.buffers.iter().flat_map(|buffer| &buffer.blocks) {
        for member in &block.members {
            // Bytes that pass from an operand to the result that overlaps it are never free.
            let changing_at = |step: Value| {
                program.outside_overlap(step, block, member).map(|bytes| in_arena(block, bytes))
            };
            if let Some(first) = member.first {
                edges[first].starting.extend(changing_at(first));
            }
            if let Some(last) = member.last {
                edges[last].ending.extend(changing_at(last));
            }
        }
    }
    edges
}

/// Refuses a node that writes dead bytes. Even if nothing reads them, they may be another buffer's.
fn check_writes_are_alive(program: &Program, value: Value, meaning: &Meaning) -> Checked<()> {
    let plan = &program.plan;
    let node = &plan.graph[value];
    let storage = &plan[value];
    let writes_arena = !matches!(storage.variant, Variant::View | Variant::Unset)
        && plan.kind(value) == StorageKind::Arena;
    if !writes_arena {
        return Ok(());
    }
    let Some(buffer) = program.buffer_of(value) else { return Ok(()) };

    // An input is written before the first step.
    let now = if *node.op.kind() == OpKind::Input { None } else { Some(value) };
    let dead = dead_bytes(buffer, now);
    for region in holding::written(meaning, &storage.variant) {
        let written = ByteSet::of_view(program, value, &storage.view.region(&region))?;
        let otherwise = "is written to bytes that are in no living member of its buffer";
        require(!written.meets(&dead), &node.name, otherwise)?;
    }
    Ok(())
}

/// Where some bytes of a block lie.
fn in_arena(block: &Block, bytes: Range<usize>) -> TileBox {
    let bytes = StridedBytes::new(block.offset + bytes.start, &View::dense(&[bytes.len()]), 1);
    TileBox { tile: block.tile, bytes }
}

/// The bytes of a buffer that no live member holds at a step. `None` is the time before the run.
fn dead_bytes(buffer: &Buffer, now: Option<Value>) -> ByteSet {
    let is_alive =
        |member: &&Member| member.first <= now && (member.last.is_none() || now <= member.last);

    let mut gaps = Vec::new();
    for block in &buffer.blocks {
        let mut start = 0;
        for member in block.members.iter().filter(is_alive) {
            if start < member.bytes.start {
                gaps.push(in_arena(block, start..member.bytes.start));
            }
            start = member.bytes.end;
        }
        gaps.push(in_arena(block, start..block.bytes()));
    }
    ByteSet::new(gaps)
}

/// No step overwrites what another reads, so the write that `error` is about is the start or the
/// end of a live range.
fn blame_live_range(error: Diagnostic) -> Diagnostic {
    let step = error.subject().cloned().unwrap_or_default();
    let message = format!("a member's life starts or ends at `{step}`, but its bytes are in use");
    Diagnostic { message, ..error }
}
