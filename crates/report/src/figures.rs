//! What a program costs, and what it holds at one step.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use tuck_driver::{Compilation, Ir, Outcome};
use tuck_ir::{Name, Node, OpKind, Size, Value, ValueMap, Variant};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

/// The arithmetic of a run.
pub fn flops(oracle: &dyn Oracle, program: &Program) -> Checked<u64> {
    let mut total: u64 = 0;
    for step in program.steps() {
        let meaning = oracle.meaning(&program.plan.graph, step.value)?;
        total = total.saturating_add(meaning.flops);
    }
    Ok(total)
}

/// The most bytes that are alive at one step.
pub fn live_bytes(program: &Program) -> usize {
    program.peak().map_or(0, |peak| peak.bytes)
}

/// The bytes of the weights and constants that steps read. A derived weight counts in place of its
/// sources.
pub(crate) fn weight_bytes(program: &Program) -> usize {
    let plan = &program.plan;
    let owners: BTreeSet<Value> =
        program.steps().flat_map(|step| plan.weights_touched(step.value)).collect();
    owners.into_iter().map(|owner| plan.graph[owner].ty.bytes()).sum()
}

/// The arena that the model would need if no two values shared bytes.
pub(crate) fn unshared_bytes(compilation: &Compilation<'_>) -> Outcome<usize> {
    // A graph that no pass has planned or packed lowers to a buffer for each value, end to end.
    let source = Ir::Graph(compilation.source()?.graph().clone().into());
    Ok(source.lowered(compilation.oracle())?.arena_bytes())
}

/// The bytes of the weights and constants that stay on each tile.
pub(crate) fn tile_weight_bytes(oracle: &dyn Oracle, program: &Program) -> Checked<Vec<usize>> {
    let tiles = program.tile_weights(oracle)?;
    Ok(tiles.iter().map(|weights| weights.values().sum()).collect())
}

/// Says how evenly some bytes lie on the tiles.
pub(crate) fn balance(bytes_by_tile: &[usize]) -> String {
    let least = bytes_by_tile.iter().copied().min().unwrap_or(0);
    let most = bytes_by_tile.iter().copied().max().unwrap_or(0);
    let fullest = bytes_by_tile.iter().position(|&bytes| bytes == most).unwrap_or(0);

    let total: usize = bytes_by_tile.iter().sum();
    let ratio = if total > 0 { (most * bytes_by_tile.len()) as f64 / total as f64 } else { 1.0 };
    format!(
        "from {} to {} a tile; tile {fullest} has {ratio:.2}x the mean",
        Size(least),
        Size(most)
    )
}

/// Whether a value is written over one of its operands, or over a part of one.
pub(crate) fn is_in_place(program: &Program, value: Value) -> bool {
    let variant = &program.plan[value].variant;
    matches!(variant, Variant::Over(_)) || variant.ordered_sweep().is_some()
}

/// The names that a node answers to: its own, those of the values that it replaced, and for a
/// piece that of its whole.
pub(crate) fn names_of(node: &Node) -> impl Iterator<Item = &Name> {
    let whole = match node.op.kind() {
        OpKind::Piece(piece) => Some(&piece.whole.name),
        _ => None,
    };
    node.known_as().chain(whole)
}

/// A buffer that is alive at some node.
pub(crate) struct LiveBuffer {
    /// The value that it holds there.
    pub(crate) value: Value,
    /// How many of its bytes are alive.
    pub(crate) bytes: usize,
    /// The last step to touch those bytes, or nothing if they outlast the run.
    pub(crate) until: Option<Value>,
}

impl LiveBuffer {
    /// Its value and type, given how to write the value's name, as in "part of `h`: f32[8, 64]".
    pub(crate) fn describe(&self, program: &Program, name: &str) -> String {
        let ty = &program.plan.graph[self.value].ty;
        let share = if self.bytes < ty.bytes() { "part of " } else { "" };
        match program.arena_of(self.value).filter(|_| program.memories.len() > 1) {
            Some(arena) => format!("{share}{name}: {ty} in {}", program.arena_name(arena)),
            None => format!("{share}{name}: {ty}"),
        }
    }
}

/// The buffers that are alive at a node, largest first.
pub(crate) fn live_buffers(program: &Program, at: Value) -> Vec<LiveBuffer> {
    let contents = buffer_contents(program, at);

    let mut live = Vec::new();
    for buffer in &program.buffers {
        if buffer.blocks.iter().any(|block| program.is_callers(block.tile)) {
            continue;
        }
        let members: Vec<_> = buffer
            .members()
            .filter(|member| program.lifetime(member).contains(&at.index()))
            .collect();
        let Some(longest_lived) = members.iter().max_by_key(|member| program.lifetime(member).end)
        else {
            continue;
        };
        live.push(LiveBuffer {
            value: contents[buffer.owner].unwrap_or(buffer.owner),
            bytes: members.iter().map(|member| member.bytes.len()).sum(),
            until: longest_lived.last,
        });
    }
    live.sort_by_key(|buffer| Reverse(buffer.bytes));
    live
}

/// For each buffer's owner, the value that best names the buffer at a node: the largest that has
/// been put in it so far, and of equals the latest.
fn buffer_contents(program: &Program, at: Value) -> ValueMap<Option<Value>> {
    let plan = &program.plan;
    let mut contents: ValueMap<Option<Value>> = plan.graph.table(None);
    for (value, node) in plan.graph.iter() {
        // A view puts nothing in its buffer, and a parameter is there from the start.
        let is_written = value <= at && plan[value].variant != Variant::View;
        if !is_written && !node.op.is_parameter() {
            continue;
        }
        let content = &mut contents[plan[value].buffer];
        if content.is_none_or(|earlier| plan.graph[earlier].ty.bytes() <= node.ty.bytes()) {
            *content = Some(value);
        }
    }
    contents
}
