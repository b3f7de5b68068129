//! Refusing a program that is over its budget, or too large for a tile, with advice on what to do.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use tuck_config::{Engine, Pipeline};
use tuck_ir::{Diagnostic, Size, Value, listed};
use tuck_ops::{Checked, Oracle, return_options};
use tuck_program::Program;

use crate::ir::Ir;

/// How many of the buffers on an overfull tile are named.
const MAX_NAMED: usize = 4;

/// Says how far off the budget is, which step sets the arena, and what would help. `given` is the
/// model as it was read.
pub(crate) fn refusal(
    program: &Program,
    budget: usize,
    pipeline: &Pipeline,
    given: &Ir,
) -> Diagnostic {
    let arena = program.arena_bytes();
    let is_target_memory = pipeline.target.memory.is_some_and(|memory| memory.bytes() == budget);
    let limit = if is_target_memory { "the target's `memory`" } else { "the budget" };
    let higher_limit = if is_target_memory {
        format!("a `memory` of {arena}")
    } else {
        format!("`--budget {arena}`")
    };

    let message = format!(
        "{limit} of {} can't be met: the least arena reached is {} ({arena} bytes)",
        Size(budget),
        Size(arena)
    );
    let mut help = advice_on_ports(program, budget, &higher_limit)
        .unwrap_or_else(|| advice_on_splitting(pipeline, given, &higher_limit));
    help.extend(advice_on_outputs(program, budget));

    let error = Diagnostic::error("over-budget", message).help(help);
    let Some(peak) = program.peak() else { return error };
    let step = &program.plan.graph[peak.at];
    let label =
        format!("this step ({}) is the peak, with {} alive", step.op.label(), Size(peak.bytes));
    error.at_value(&step.name, label)
}

/// The advice if the inputs alone, or the outputs alone, are over the budget. No pass can help
/// then.
fn advice_on_ports(program: &Program, budget: usize, higher_limit: &str) -> Option<String> {
    let graph = &program.plan.graph;
    let returned = graph.returned();
    let inputs: usize = program.plan.arena_inputs().map(|(_, node)| node.ty.bytes()).sum();
    let outputs = graph.iter().filter(|&(value, _)| returned[value]);
    let outputs: usize = outputs.map(|(_, node)| node.ty.bytes()).sum();

    let bytes = inputs.max(outputs);
    if bytes <= budget {
        return None;
    }
    let (ports, remedy) = if inputs >= outputs {
        ("inputs", "use smaller dimensions, `--by-rows INPUT`")
    } else {
        ("outputs", "use smaller dimensions")
    };
    Some(format!(
        "the {ports} alone take {}, so no plan can fit: {remedy}, or {higher_limit}",
        Size(bytes)
    ))
}

pub(crate) fn advice_on_splitting(pipeline: &Pipeline, given: &Ir, higher_limit: &str) -> String {
    let has_fit =
        pipeline.passes.iter().any(|listed| matches!(listed.pass.engine, Engine::Fit { .. }));
    if !has_fit {
        return "this pipeline splits nothing: try `--pipeline smallest`".into();
    }
    if !given.is_plain() {
        return "`fit` splits only a `graph` without pieces, so it left this model as it is: start \
                from that graph"
            .into();
    }
    format!(
        "use {higher_limit} or smaller dimensions, allow more arithmetic with `fit.extra_flops`, \
         or replace that step's op if it can't be cut; `tuck explain` shows what is alive there, \
         and `tuck show pass fit` what limits the search"
    )
}

/// The advice to return only the first output, if the others take enough room to explain the
/// excess.
fn advice_on_outputs(program: &Program, budget: usize) -> Option<String> {
    let graph = &program.plan.graph;
    let mut results = graph.results();
    let first = results.next()?;
    let others: usize = results.map(|output| graph[output.value].ty.bytes()).sum();
    if program.arena_bytes().saturating_sub(others) > budget {
        return None;
    }
    Some(format!(
        "; the outputs after `{}` take {}, so name just those that you read, as in `{}`",
        first.name,
        Size(others),
        return_options([&*first.name])
    ))
}

/// What one tile must hold.
struct TileLoad {
    tile: usize,
    arena_bytes: usize,
    /// The bytes that it has of each weight.
    weights: BTreeMap<Value, usize>,
}

/// The bytes that a buffer or a weight takes on one tile.
struct Occupant {
    owner: Value,
    bytes: usize,
}

/// The tiles whose arena and weights take more than `capacity`.
fn overfull_tiles(
    oracle: &dyn Oracle,
    program: &Program,
    capacity: usize,
) -> Checked<Vec<TileLoad>> {
    let arenas = program.tile_bytes();
    let mut overfull = Vec::new();
    for (tile, weights) in program.tile_weights(oracle)?.into_iter().enumerate() {
        let load = TileLoad { tile, arena_bytes: arenas[tile], weights };
        if load.total_bytes() > capacity {
            overfull.push(load);
        }
    }
    Ok(overfull)
}

/// Whether each tile's arena and weights are within `capacity`.
pub(crate) fn tiles_hold(oracle: &dyn Oracle, program: &Program, capacity: usize) -> Checked<bool> {
    Ok(overfull_tiles(oracle, program, capacity)?.is_empty())
}

/// Refuses a program unless the [tiles hold](tiles_hold) it. The error describes the fullest tile.
pub(crate) fn check_tiles(oracle: &dyn Oracle, program: &Program, capacity: usize) -> Checked<()> {
    let overfull = overfull_tiles(oracle, program, capacity)?;
    let Some(fullest) = overfull.iter().min_by_key(|load| Reverse(load.total_bytes())) else {
        return Ok(());
    };
    let Some(error) = fullest.describe(program, capacity) else { return Ok(()) };

    let remedy = if fullest.weight_bytes() > fullest.arena_bytes {
        "keep the weights in remote memory with `offload`"
    } else {
        "split steps with `fit`"
    };
    Err(error.help(format!(
        "{} of {} tiles overflow: {remedy}, or give the target more tiles or a `tile_memory` of {}",
        overfull.len(),
        program.tiles,
        fullest.total_bytes()
    )))
}

impl TileLoad {
    fn weight_bytes(&self) -> usize {
        self.weights.values().sum()
    }

    fn total_bytes(&self) -> usize {
        self.arena_bytes + self.weight_bytes()
    }

    /// Says when the tile is fullest, and with what. A program without nodes has no such time.
    fn describe(&self, program: &Program, capacity: usize) -> Option<Diagnostic> {
        let plan = &program.plan;
        let blocks = program.buffers.iter().filter_map(|buffer| buffer.block(self.tile));
        let live = program.profile(blocks.flat_map(|block| &block.members));
        // Of the nodes with the most bytes alive, take the first that does work.
        let step = plan
            .graph
            .values()
            .min_by_key(|&value| Reverse((live[value], plan.does_work(value))))?;
        let node = &plan.graph[step];

        let occupants = self.occupants_at(program, step);
        let described = |occupant: &Occupant| {
            format!("`{}` ({})", plan.graph[occupant.owner].name, Size(occupant.bytes))
        };
        let message = format!(
            "tile {} needs {} and has {}: {} of arena, fullest at `{}`, and {} of weights; its \
             largest buffers are {}",
            self.tile,
            Size(self.total_bytes()),
            Size(capacity),
            Size(self.arena_bytes),
            node.name,
            Size(self.weight_bytes()),
            listed(occupants.iter().take(MAX_NAMED).map(described)),
        );
        let label = format!("this step ({}) has {} alive there", node.op.label(), Size(live[step]));
        Some(Diagnostic::error("tile-overflow", message).at_value(&node.name, label))
    }

    /// What lies on the tile while a step runs, from the largest.
    fn occupants_at(&self, program: &Program, step: Value) -> Vec<Occupant> {
        let mut occupants = Vec::new();
        for buffer in &program.buffers {
            let Some(block) = buffer.block(self.tile) else { continue };
            let alive = block
                .members
                .iter()
                .filter(|member| program.lifetime(member).contains(&step.index()));
            let bytes = alive.map(|member| member.bytes.len()).sum();
            occupants.push(Occupant { owner: buffer.owner, bytes });
        }
        occupants.extend(self.weights.iter().map(|(&owner, &bytes)| Occupant { owner, bytes }));
        occupants.retain(|occupant| occupant.bytes > 0);
        occupants.sort_by_key(|occupant| Reverse(occupant.bytes));
        occupants
    }
}
