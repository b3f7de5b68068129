//! The memories that the page can draw: each arena, and remote memory.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::Serialize;
use tuck_config::Target;
use tuck_ir::Value;
use tuck_ops::{Checked, Oracle};
use tuck_program::{Images, Program};

use super::rectangles::{self, Rectangle, TensorRole};
use crate::figures::tile_weight_bytes;
use crate::memories::memory_uses;

/// One range of addresses, and what lies in it over the run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct DrawnMemory {
    name: String,
    /// How far the addresses that are drawn reach.
    bytes: usize,
    /// All that takes room in it, drawn or not.
    contents: Vec<MemoryShare>,
    capacity: Option<usize>,
    /// Whether its peak is the program's, which `explain` describes.
    is_sole_arena: bool,
    rectangles: Vec<Rectangle>,
}

/// The room that one kind of thing takes in a memory.
#[derive(Serialize)]
struct MemoryShare {
    what: &'static str,
    /// The name of a colour in the style sheet.
    colour: &'static str,
    bytes: usize,
}

impl MemoryShare {
    fn weights(bytes: usize) -> Self {
        Self { what: "weights", colour: "weight", bytes }
    }
}

/// The arena of each tile, or of each of the target's memories.
pub(super) fn arenas(
    oracle: &dyn Oracle,
    target: &Target,
    program: &Program,
    steps: &[Value],
) -> Checked<Vec<DrawnMemory>> {
    // A tile holds its share of the weights beside its arena. Elsewhere they lie apart.
    let holds_weights = program.tiles > 1 || target.tile_memory.is_some();
    let weights = if holds_weights { tile_weight_bytes(oracle, program)? } else { Vec::new() };

    let uses = memory_uses(target, program);
    let is_sole_arena = uses.len() == 1;
    let mut arenas = Vec::new();
    for (used, rectangles) in uses.into_iter().zip(rectangles::of_tiles(program, steps)) {
        let mut contents = vec![MemoryShare { what: "arena", colour: "fresh", bytes: used.bytes }];
        contents.extend(weights.get(arenas.len()).copied().map(MemoryShare::weights));
        arenas.push(DrawnMemory {
            name: used.name,
            bytes: used.bytes,
            contents,
            capacity: target.tile_memory.map(|size| size.bytes()).or(used.capacity),
            is_sole_arena,
            rectangles,
        });
    }
    Ok(arenas)
}

/// Remote memory, if it is used, at the addresses that the emitted C gives it.
pub(super) fn remote(
    oracle: &dyn Oracle,
    target: &Target,
    program: &Program,
    steps: &[Value],
) -> Checked<Option<DrawnMemory>> {
    let images = Images::of(oracle, &program.plan)?;
    if images.remote_bytes == 0 {
        return Ok(None);
    }
    let weights = images.remote.bytes;
    let tensors = images.remote_bytes - weights;
    let mut contents = vec![
        MemoryShare::weights(weights),
        MemoryShare { what: "tensors", colour: "fresh", bytes: tensors },
    ];
    contents.retain(|share| share.bytes > 0);
    Ok(Some(DrawnMemory {
        name: "remote memory".into(),
        bytes: images.remote_bytes,
        contents,
        capacity: target.remote_memory.map(|size| size.bytes()),
        is_sole_arena: false,
        rectangles: remote_rectangles(program, &images, steps),
    }))
}

/// Weights and remote buffers last throughout, and a spilled value until its last fetch. They come
/// in the order of their tensors.
fn remote_rectangles(program: &Program, images: &Images, steps: &[Value]) -> Vec<Rectangle> {
    let whole_run = 0..rectangles::column_after_run(steps) + 1;
    let live_ranges = live_ranges(program, steps);
    // A remote buffer is no value, so it is drawn as the first op that reaches it.
    let buffers: BTreeMap<_, _> =
        images.remote_buffers.values().map(|placed| (&placed.buffer.first, placed)).collect();

    let mut rectangles = Vec::new();
    for (value, node) in program.plan.graph.iter() {
        let mut add = |role, columns: &Range<usize>, start: usize, length: usize| {
            rectangles.push(Rectangle::new(value, role, columns.clone(), start..start + length));
        };
        if let Some(&start) = images.remote.starts.get(&value) {
            add(TensorRole::Weight, &whole_run, start, node.ty.bytes());
        } else if let Some(placed) = buffers.get(&node.name) {
            add(TensorRole::Intermediate, &whole_run, placed.start, placed.buffer.bytes());
        } else if let Some(&start) = images.spills.get(&value)
            && let Some(columns) = live_ranges.get(&value)
        {
            add(TensorRole::Intermediate, columns, start, node.ty.bytes());
        }
    }
    rectangles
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
