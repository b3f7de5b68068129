//! The memories that the page can draw: each tile's arena, and remote memory.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use tuck_ir::Value;
use tuck_ops::{Checked, Oracle};
use tuck_program::{Offloaded, Program};

use super::rectangles::{self, Rectangle};

/// One range of addresses, and what lies in it over the run.
#[derive(Serialize)]
pub(super) struct DrawnMemory {
    name: String,
    bytes: usize,
    rectangles: Vec<Rectangle>,
}

/// The arena of each tile.
pub(super) fn arenas(program: &Program, steps: &[Value]) -> Vec<DrawnMemory> {
    let tile_bytes = program.tile_bytes();
    let mut arenas = Vec::new();
    for (tile, rectangles) in rectangles::of_tiles(program, steps).into_iter().enumerate() {
        let name = program.arena_name(tile);
        arenas.push(DrawnMemory { name, bytes: tile_bytes[tile], rectangles });
    }
    arenas
}

/// Remote memory, if it is used. The spilled values lie at the bottom. Above them are the remote
/// buffers and weights, which last throughout.
pub(super) fn remote(
    oracle: &dyn Oracle,
    program: &Program,
    steps: &[Value],
) -> Checked<Option<DrawnMemory>> {
    let graph = &program.plan.graph;
    let remote = program.remote(oracle)?;
    let offloaded = Offloaded::of(oracle, &program.plan)?;

    let live_ranges = live_ranges(program, steps);
    let mut rectangles = Vec::new();
    for (&value, &offset) in &offloaded.spills {
        if let Some(columns) = live_ranges.get(&value) {
            let bytes = offset..offset + graph[value].ty.bytes();
            rectangles.push(Rectangle::intermediate(value, columns.clone(), bytes));
        }
    }

    let mut top = offloaded.spill_bytes;
    let mut stack = |value: Value, bytes: usize| {
        let whole_run = 0..rectangles::column_after_run(steps) + 1;
        rectangles.push(Rectangle::intermediate(value, whole_run, top..top + bytes));
        top += bytes;
    };
    // A remote buffer is no value, so it is drawn as the first op that reaches it.
    let buffer_bytes: BTreeMap<_, _> =
        remote.buffers.values().map(|buffer| (&buffer.first, buffer.bytes())).collect();
    for (value, node) in graph.iter() {
        if let Some(&bytes) = buffer_bytes.get(&node.name) {
            stack(value, bytes);
        }
    }
    for &weight in &offloaded.weights {
        stack(weight, graph[weight].ty.bytes());
    }

    Ok((top > 0).then(|| DrawnMemory { name: "remote memory".into(), bytes: top, rectangles }))
}

/// For each buffer's owner, the columns from the first step that touches the buffer to the last.
fn live_ranges(program: &Program, steps: &[Value]) -> BTreeMap<Value, Range<usize>> {
    let plan = &program.plan;
    let mut ranges = BTreeMap::new();
    for (&step, column) in steps.iter().zip(1..) {
        for &value in plan.graph[step].operands.iter().chain([&step]) {
            let range = ranges.entry(plan[value].buffer).or_insert(column..column);
            range.end = column + 1;
        }
    }
    ranges
}
