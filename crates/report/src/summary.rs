//! The plan at a glance.

use std::fmt::Write;

use tuck_driver::{Compilation, Outcome, Request};
use tuck_ir::syntax::quoted;
use tuck_ir::{OpKind, Size, Variant, counted};
use tuck_program::{CodeUse, Program};

use crate::figures::{
    alive_at, balance, flops, live_bytes, tile_weight_bytes, unshared_bytes, weight_bytes,
};
use crate::text::{arithmetic, grouped};

/// How many of the buffers at the peak are listed.
const LISTED: usize = 4;

/// The arena, what it would be with no reuse, and where the peak lies.
pub fn summary(
    request: &Request,
    compilation: &Compilation<'_>,
    program: &Program,
) -> Outcome<String> {
    let (plan, arena) = (&program.plan, program.arena_bytes());
    let unshared = unshared_bytes(compilation)?;
    let steps: Vec<_> = program.steps().map(|step| step.value).collect();
    let mut text = format!("{}, through the pipeline {}\n\n", request.model, request.pipeline);
    let mut row = |label: &str, figure: String, remark: String| {
        _ = writeln!(text, "{}", format!("  {label:<11}{figure:>12}   {remark}").trim_end())
    };
    let packing = compilation
        .notes(compilation.pipeline().passes.len())
        .filter(|note| note.code == "packing")
        .last();
    row(
        "arena",
        Size(arena).to_string(),
        format!(
            "{} bytes{}",
            grouped(arena),
            packing.map_or(String::new(), |note| format!("; the packing is {note}"))
        ),
    );
    row(
        "no reuse",
        Size(unshared).to_string(),
        if arena > 0 {
            format!("{:.1}x as much", unshared as f64 / arena as f64)
        } else {
            String::new()
        },
    );
    if let Some((at, _)) = program.peak() {
        let place = steps.iter().position(|&step| step == at).map_or(
            "with no step running".into(),
            |index| {
                format!(
                    "at step {} of {}, {} ({})",
                    index + 1,
                    steps.len(),
                    quoted(&plan.graph[at].name),
                    plan.graph[at].op.label()
                )
            },
        );
        row("peak", Size(live_bytes(program)).to_string(), format!("alive {place}"));
        let alive = alive_at(program, at);
        for part in alive.iter().take(LISTED) {
            let node = &plan.graph[part.value];
            row(
                "",
                Size(part.bytes).to_string(),
                format!(
                    "  {}{}: {}",
                    if part.bytes < node.ty.bytes() { "part of " } else { "" },
                    quoted(&node.name),
                    node.ty
                ),
            );
        }
        if let Some(rest) = alive.get(LISTED..).filter(|rest| !rest.is_empty()) {
            row(
                "",
                Size(rest.iter().map(|part| part.bytes).sum()).to_string(),
                format!("  {}", counted(rest.len(), "other buffer")),
            );
        }
    }
    row("weights", Size(weight_bytes(program)).to_string(), "outside the arena".into());
    if program.tiles > 1 {
        let oracle = compilation.oracle();
        row("tiles", grouped(program.tiles), "simulated".into());
        row("", "arena".into(), balance(&program.tile_bytes()));
        row("", "weights".into(), balance(&tile_weight_bytes(oracle, program)?));
        row(
            "exchanged",
            Size(program.exchanged_bytes(oracle)?).to_string(),
            "between tiles, in each run".into(),
        );
    }
    let remote = program.remote(compilation.oracle())?;
    if remote != Default::default() {
        let moved = format!(
            "a run loads {} and stores {}",
            Size(remote.loaded_bytes),
            Size(remote.stored_bytes)
        );
        row("remote", Size(remote.bytes).to_string(), moved);
    }
    let replicas = compilation.oracle().library().replicas();
    if replicas > 1 {
        row("replicas", grouped(replicas), "every other figure is for one of them".into());
        row(
            "sent",
            Size(program.sent_bytes(compilation.oracle())?).to_string(),
            "to the others, in each run".into(),
        );
    }
    let code = CodeUse::of(compilation.oracle(), program)?;
    if !code.functions.is_empty() {
        let (functions, loads) =
            (counted(code.functions.len(), "function"), counted(code.loads, "load"));
        let remark =
            format!("{} in main and {functions}; {loads} in a run", counted(code.steps(), "step"));
        row("code", Size(code.bytes).to_string(), remark);
    }
    row("workspace", Size(tuck_kernels::WORKSPACE_BYTES).to_string(), "for each thread".into());
    let in_place =
        steps.iter().filter(|&&step| matches!(plan[step].variant, Variant::Over(_))).count();
    let pieces = steps
        .iter()
        .filter(|&&step| matches!(plan.graph[step].op.kind(), OpKind::Piece(_)))
        .count();
    let split = if pieces > 0 { format!(", {} pieces", grouped(pieces)) } else { String::new() };
    row(
        "arithmetic",
        arithmetic(flops(compilation.oracle(), program)?),
        format!("in {}: {in_place} in place{split}", counted(steps.len(), "step")),
    );
    Ok(text)
}
