//! The refusal of a program that is over its budget.

use tuck_config::{Engine, Pipeline};
use tuck_ir::{Diagnostic, Size, Value};
use tuck_program::Program;

/// Says how far off the budget is, which step sets the arena, and what would help.
///
/// `is_plain` says whether the model was given as a graph without pieces.
pub(crate) fn refusal(program: &Program, budget: usize, pipeline: &Pipeline, is_plain: bool) -> Diagnostic {
    let (graph, arena) = (&program.plan.graph, program.arena_bytes());
    let total = |values: &mut dyn Iterator<Item = Value>| values.map(|value| graph[value].ty.bytes()).sum::<usize>();
    let inputs = total(&mut graph.inputs().map(|(value, _)| value));
    let outputs =
        total(&mut graph.returned().into_iter().zip(graph.values()).filter(|output| output.0).map(|output| output.1));
    let fits = pipeline.passes.iter().any(|(pass, _)| matches!(pass.engine, Engine::Fit { .. }));
    let help = if inputs.max(outputs) > budget {
        let (what, bytes) = if inputs >= outputs { ("inputs", inputs) } else { ("outputs", outputs) };
        format!(
            "the {what} alone take {}, so no plan can fit: use smaller dimensions, or `--budget {arena}`",
            Size(bytes)
        )
    } else if fits && !is_plain {
        "`fit` splits only a `graph` without pieces, so it passed this model over: start from that graph".into()
    } else if fits {
        format!(
            "use `--budget {arena}` or smaller dimensions, or replace that step's op if it can't be cut; \
             `tuck explain` shows what is alive there, and `tuck show pass fit` what limits the search"
        )
    } else {
        "this pipeline splits nothing: try `--pipeline smallest`".into()
    };
    let message = format!(
        "the budget of {} can't be met: the least arena reached is {} ({arena} bytes)",
        Size(budget),
        Size(arena)
    );
    let peak = program.peak().map(|(value, live)| (&graph[value], live));
    peak.into_iter().fold(Diagnostic::error("over-budget", message).help(help), |error, (node, live)| {
        error.at_value(&node.name, format!("this step ({}) sets it, with {} alive", node.op.label(), Size(live)))
    })
}
