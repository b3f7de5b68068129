//! The memories that the page can draw.

use std::collections::BTreeMap;

use serde::Serialize;
use tuck_ir::Value;
use tuck_ops::{Checked, Oracle};
use tuck_program::{Offloaded, Program};

use super::rectangles::{self, Rectangle};

/// One range of addresses, and what lies in it over the run.
#[derive(Serialize)]
pub(super) struct Memory {
    name: String,
    bytes: usize,
    rectangles: Vec<Rectangle>,
}

/// The arena of each tile.
pub(super) fn of(program: &Program, steps: &[Value]) -> Vec<Memory> {
    let name =
        |tile: usize| if program.tiles > 1 { format!("tile {tile}") } else { "arena".into() };
    let tiles = program.tile_bytes().into_iter().zip(rectangles::of(program, steps)).enumerate();
    tiles
        .map(|(tile, (bytes, rectangles))| Memory { name: name(tile), bytes, rectangles })
        .collect()
}

/// Remote memory, if it is used: the spilled values, and above them the buffers and weights, which
/// last throughout.
pub(super) fn remote(
    oracle: &dyn Oracle,
    program: &Program,
    steps: &[Value],
) -> Checked<Option<Memory>> {
    let (plan, graph) = (&program.plan, &program.plan.graph);
    let (used, offloaded) = (program.remote(oracle)?, Offloaded::of(oracle, plan)?);
    let mut columns = BTreeMap::new();
    for (&step, column) in steps.iter().zip(1..) {
        for &value in graph[step].operands.iter().chain([&step]) {
            columns.entry(plan[value].buffer).or_insert(column..column).end = column + 1;
        }
    }
    let spilled = |(&value, &offset): (&Value, &usize)| {
        Some(Rectangle::plain(
            value,
            columns.get(&value)?.clone(),
            offset..offset + graph[value].ty.bytes(),
        ))
    };
    let (mut rectangles, mut end) =
        (Vec::from_iter(offloaded.spills.iter().filter_map(spilled)), offloaded.spill_bytes);
    let firsts: BTreeMap<_, _> =
        used.buffers.values().map(|buffer| (&buffer.first, buffer.bytes())).collect();
    let buffers = graph.iter().filter_map(|(value, node)| Some((value, *firsts.get(&node.name)?)));
    for (value, bytes) in
        buffers.chain(offloaded.weights.iter().map(|&weight| (weight, graph[weight].ty.bytes())))
    {
        rectangles.push(Rectangle::plain(value, 0..steps.len() + 2, end..end + bytes));
        end += bytes;
    }
    Ok((end > 0).then(|| Memory { name: "remote memory".into(), bytes: end, rectangles }))
}
