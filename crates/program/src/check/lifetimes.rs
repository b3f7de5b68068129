//! The proof that the lifetimes which a user wrote cover every use. The packer and poisoning take
//! them on trust.
//!
//! Outside its life a member's bytes may be anyone's, so its birth and its death each count as a
//! write to them.

use std::ops::Range;

use tuck_ir::{Diagnostic, OpKind, StorageKind, Value, Variant, View};
use tuck_ops::{Checked, Oracle};

use super::memory::{Bytes, Memory};
use super::strided::Strided;
use super::{Checker, fault, holding};
use crate::{Block, Buffer, Member, Program};

/// Refuses a program, which [`check`](super::check) has proved, if it uses bytes that no living
/// member holds.
pub fn check_lifetimes(oracle: &dyn Oracle, program: &Program) -> Checked<()> {
    let (plan, graph) = (&program.plan, &program.plan.graph);
    let mut changes = vec![[Vec::new(), Vec::new()]; graph.nodes.len()];
    for block in program.buffers.iter().flat_map(|buffer| &buffer.blocks) {
        for member in &block.members {
            for (end, step) in [member.first, member.last].into_iter().enumerate() {
                step.into_iter()
                    .for_each(|step| changes[step][end].push(stretch(block, member.bytes.clone())));
            }
        }
    }
    let results: Vec<_> = graph.results().map(|output| output.value).collect();
    let mut checker = Checker { program, memory: Memory::new(plan, &results) };
    for (value, [born, dead]) in graph.values().zip(changes) {
        let (node, storage, meaning) = (&graph[value], &plan[value], oracle.meaning(graph, value)?);
        checker.memory.write(value, Bytes::from_iter(born));
        checker.node(value, &meaning).map_err(cut_short)?;
        let is_written = !matches!(storage.variant, Variant::View | Variant::Unset)
            && plan.kind(value) == StorageKind::Arena;
        if let Some(buffer) = program.buffer_of(value).filter(|_| is_written) {
            // An input is written before the first step.
            let now = Some(value).filter(|_| *node.op.kind() != OpKind::Input);
            let unheld = unheld(buffer, now);
            for region in holding::written(&meaning, &storage.variant) {
                if checker.bytes(value, &storage.view.region(&region))?.meets(&unheld) {
                    return Err(fault(
                        &node.name,
                        "is written to bytes that are in no living member of its buffer",
                    ));
                }
            }
        }
        checker.memory.release(value);
        checker.memory.write(value, Bytes::from_iter(dead));
    }
    results.into_iter().try_for_each(|value| checker.read(value, None).map(drop).map_err(cut_short))
}

fn stretch(block: &Block, bytes: Range<usize>) -> (usize, Strided) {
    (block.tile, Strided::new(block.offset + bytes.start, &View::dense(&[bytes.len()]), 1))
}

/// The bytes of a buffer that are in no member that is alive at a step, or without one at the
/// start.
fn unheld(buffer: &Buffer, now: Option<Value>) -> Bytes {
    let is_alive =
        |member: &&Member| member.first <= now && (member.last.is_none() || now <= member.last);
    let mut gaps = Vec::new();
    for block in &buffer.blocks {
        let mut start = 0;
        for member in block.members.iter().filter(is_alive) {
            gaps.extend(
                (start < member.bytes.start).then(|| stretch(block, start..member.bytes.start)),
            );
            start = member.bytes.end;
        }
        gaps.push(stretch(block, start..block.bytes()));
    }
    Bytes::from_iter(gaps)
}

/// No step spoils what another reads, so the write that `error` is about is a birth or a death.
fn cut_short(error: Diagnostic) -> Diagnostic {
    let step = error.subject().cloned().unwrap_or_default();
    Diagnostic {
        message: format!("a member's life starts or ends at `{step}`, but its bytes are in use"),
        ..error
    }
}
