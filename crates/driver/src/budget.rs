//! The refusal of a program that is over its budget, or too large for a tile.

use tuck_config::{Engine, Pipeline};
use tuck_ir::{Diagnostic, Size, Value, listed};
use tuck_ops::{Checked, Oracle, return_options};
use tuck_program::Program;

/// Says how far off the budget is, which step sets the arena, and what would help.
///
/// `is_plain` says whether the model was given as a graph without pieces.
pub(crate) fn refusal(
    program: &Program,
    budget: usize,
    pipeline: &Pipeline,
    is_plain: bool,
) -> Diagnostic {
    let (graph, arena) = (&program.plan.graph, program.arena_bytes());
    let total = |values: &mut dyn Iterator<Item = Value>| {
        values.map(|value| graph[value].ty.bytes()).sum::<usize>()
    };
    let inputs = total(&mut graph.inputs().map(|(value, _)| value));
    let outputs = total(
        &mut graph
            .returned()
            .into_iter()
            .zip(graph.values())
            .filter(|output| output.0)
            .map(|output| output.1),
    );
    let fits = pipeline.passes.iter().any(|(pass, _)| matches!(pass.engine, Engine::Fit { .. }));
    let is_all_memory = pipeline.target.memory.is_some_and(|memory| memory.0 == budget);
    let (limit, more) = match is_all_memory {
        true => ("the target's `memory`", format!("a `memory` of {arena}")),
        false => ("the budget", format!("`--budget {arena}`")),
    };
    let help = if inputs.max(outputs) > budget {
        let (what, bytes) =
            if inputs >= outputs { ("inputs", inputs) } else { ("outputs", outputs) };
        format!(
            "the {what} alone take {}, so no plan can fit: use smaller dimensions, or {more}",
            Size(bytes)
        )
    } else if fits && !is_plain {
        "`fit` splits only a `graph` without pieces, so it passed this model over: start from that graph".into()
    } else if fits {
        format!(
            "use {more} or smaller dimensions, or replace that step's op if it can't be cut; \
             `tuck explain` shows what is alive there, and `tuck show pass fit` what limits the search"
        )
    } else {
        "this pipeline splits nothing: try `--pipeline smallest`".into()
    };
    let help = help + &fewer_outputs(program, budget).unwrap_or_default();
    let message = format!(
        "{limit} of {} can't be met: the least arena reached is {} ({arena} bytes)",
        Size(budget),
        Size(arena)
    );
    let peak = program.peak().map(|peak| (&graph[peak.at], peak.bytes));
    peak.into_iter().fold(
        Diagnostic::error("over-budget", message).help(help),
        |error, (node, live)| {
            error.at_value(
                &node.name,
                format!("this step ({}) sets it, with {} alive", node.op.label(), Size(live)),
            )
        },
    )
}

/// Advice to return only the first output, if the others take enough room to explain the excess.
fn fewer_outputs(program: &Program, budget: usize) -> Option<String> {
    let graph = &program.plan.graph;
    let mut results = graph.results();
    let first = results.next()?;
    let others: usize = results.map(|output| graph[output.value].ty.bytes()).sum();
    (program.arena_bytes().saturating_sub(others) <= budget).then(|| {
        format!(
            "; the outputs after `{}` take {}, so name just those that you read, as in `{}`",
            first.name,
            Size(others),
            return_options([&*first.name])
        )
    })
}

/// How many of a full tile's tenants are named.
const TENANTS: usize = 4;

/// Refuses a program if some tile's arena and weights take more than `capacity`, naming the
/// fullest.
pub(crate) fn check_tiles(oracle: &dyn Oracle, program: &Program, capacity: usize) -> Checked<()> {
    let (plan, arenas, weights) =
        (&program.plan, program.tile_bytes(), program.tile_weights(oracle)?);
    let held = |tile: usize| weights[tile].values().sum::<usize>();
    let full: Vec<_> =
        (0..program.tiles).filter(|&tile| arenas[tile] + held(tile) > capacity).collect();
    let Some(&tile) = full.iter().rev().max_by_key(|&&tile| arenas[tile] + held(tile)) else {
        return Ok(());
    };
    let blocks =
        || program.buffers.iter().filter_map(|buffer| Some((buffer.owner, buffer.block(tile)?)));
    let live = program.profile(blocks().flat_map(|(_, block)| &block.members));
    let Some(step) =
        plan.graph.values().rev().max_by_key(|&value| (live[value], plan.does_work(value)))
    else {
        return Ok(());
    };
    let alive = blocks().map(|(owner, block)| {
        let members =
            block.members.iter().filter(|member| program.lifetime(member).contains(&step.index()));
        (owner, members.map(|member| member.bytes.len()).sum())
    });
    let mut tenants: Vec<(Value, usize)> =
        alive.chain(weights[tile].clone()).filter(|tenant| tenant.1 > 0).collect();
    tenants.sort_by_key(|tenant| std::cmp::Reverse(tenant.1));
    let tenant = |&(owner, bytes): &(Value, usize)| {
        format!("`{}` ({})", plan.graph[owner].name, Size(bytes))
    };
    let needed = arenas[tile] + held(tile);
    let message = format!(
        "tile {tile} needs {} and has {}: {} of arena, fullest at `{}`, and {} of weights; its largest tenants are {}",
        Size(needed),
        Size(capacity),
        Size(arenas[tile]),
        plan.graph[step].name,
        Size(held(tile)),
        listed(tenants.iter().take(TENANTS).map(tenant)),
    );
    let fix = if held(tile) > arenas[tile] {
        "keep the weights in remote memory with `offload`"
    } else {
        "split steps with `fit`"
    };
    let label =
        format!("this step ({}) has {} alive there", plan.graph[step].op.label(), Size(live[step]));
    Err(Diagnostic::error("tile-overflow", message).at_value(&plan.graph[step].name, label).help(format!(
        "{} of {} tiles overflow: {fix}, or give the target more tiles or a `tile_memory` of {needed}",
        full.len(),
        program.tiles
    )))
}
