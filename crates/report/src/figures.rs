//! What a program costs, and what it holds at one step.

use std::collections::BTreeSet;

use tuck_driver::{Compilation, Ir, Outcome};
use tuck_ir::{Size, Value};
use tuck_ops::{Checked, Oracle};
use tuck_program::Program;

/// The arithmetic of a run.
pub fn flops(oracle: &dyn Oracle, program: &Program) -> Checked<u64> {
    program.steps().try_fold(0, |sum: u64, step| {
        Ok(sum.saturating_add(oracle.meaning(&program.plan.graph, step.value)?.flops))
    })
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
    let source = Ir::Graph(compilation.source()?.graph().clone().into());
    Ok(source.lowered(compilation.oracle())?.arena_bytes())
}

/// The bytes of the weights and constants that stay on each tile.
pub(crate) fn tile_weight_bytes(oracle: &dyn Oracle, program: &Program) -> Checked<Vec<usize>> {
    Ok(program.tile_weights(oracle)?.iter().map(|weights| weights.values().sum()).collect())
}

/// How evenly some bytes lie on the tiles.
pub(crate) fn balance(bytes: &[usize]) -> String {
    let (tile, most) =
        bytes.iter().copied().enumerate().rev().max_by_key(|tile| tile.1).unwrap_or_default();
    let (least, total) = (bytes.iter().copied().min().unwrap_or(0), bytes.iter().sum::<usize>());
    let ratio = if total > 0 { (most * bytes.len()) as f64 / total as f64 } else { 1.0 };
    format!("from {} to {} a tile; tile {tile} has {ratio:.2}x the mean", Size(least), Size(most))
}

/// The most that is alive at one step.
pub fn live_bytes(program: &Program) -> usize {
    program.peak().map_or(0, |(_, live)| live)
}

/// A buffer that is alive at some node.
pub(crate) struct Alive {
    /// The value that it holds there.
    pub(crate) value: Value,
    /// How many of its bytes are alive.
    pub(crate) bytes: usize,
    /// The last step to touch those bytes, or nothing if they outlast the run.
    pub(crate) until: Option<Value>,
}

/// The buffers that are alive at a node, largest first.
pub(crate) fn alive_at(program: &Program, at: Value) -> Vec<Alive> {
    let plan = &program.plan;
    // A buffer is known by the largest value that has been put in it, and of equals the latest.
    let mut holders: Vec<Option<Value>> = vec![None; plan.storage.len()];
    for (value, node) in plan.graph.iter().filter(|(value, node)| {
        node.op.is_parameter() || *value <= at && plan[*value].variant != tuck_ir::Variant::View
    }) {
        let holder = &mut holders[plan[value].buffer.index()];
        *holder = holder
            .filter(|&earlier| plan.graph[earlier].ty.bytes() > node.ty.bytes())
            .or(Some(value));
    }
    let alive = program.buffers.iter().filter_map(|buffer| {
        let members =
            || buffer.members().filter(|member| program.lifetime(member).contains(&at.index()));
        let until = members().max_by_key(|member| program.lifetime(member).end)?.last;
        Some(Alive {
            value: holders[buffer.owner.index()].unwrap_or(buffer.owner),
            bytes: members().map(|member| member.bytes.len()).sum(),
            until,
        })
    });
    let mut alive: Vec<_> = alive.collect();
    alive.sort_by_key(|alive| std::cmp::Reverse(alive.bytes));
    alive
}
