//! The memory map: one page that draws steps against addresses, and holds every reason that
//! `explain` gives.

mod memories;
mod reasons;
mod rectangles;

use serde::Serialize;
use tuck_driver::{Compilation, Outcome, Request};
use tuck_ir::{Diagnostic, Size, Value, counted};
use tuck_program::Program;

use crate::Stage;
use crate::figures::{balance, flops, live_bytes, unshared_bytes, weight_bytes};
use crate::text::{arithmetic, grouped};

/// The page's modules, each after those that it imports.
const MODULES: [&str; 9] = [
    include_str!("../../page/text.js"),
    include_str!("../../page/tensors.js"),
    include_str!("../../page/viewport.js"),
    include_str!("../../page/chart.js"),
    include_str!("../../page/controls.js"),
    include_str!("../../page/reasons.js"),
    include_str!("../../page/search.js"),
    include_str!("../../page/overview.js"),
    include_str!("../../page/main.js"),
];

/// All that the page knows of a program.
#[derive(Serialize)]
struct Data<'a> {
    model: &'a str,
    pipeline: &'a str,
    /// The headline figures: a label, a figure and a remark.
    figures: Vec<[String; 3]>,
    passes: Vec<PassRow>,
    /// The tensor that each step computes.
    steps: Vec<usize>,
    memories: Vec<memories::Memory>,
    #[serde(flatten)]
    reasons: reasons::Reasons<'a>,
}

#[derive(Serialize)]
struct PassRow {
    name: String,
    gives: &'static str,
    steps: String,
    arithmetic: String,
    peak: usize,
    change: Option<String>,
    arena: Option<usize>,
}

/// The memory map, as one HTML file that needs no other. The same program gives the same bytes.
pub fn html(
    request: &Request,
    compilation: &Compilation<'_>,
    program: &Program,
) -> Outcome<String> {
    let steps: Vec<Value> = program.steps().map(|step| step.value).collect();
    let (arena, unshared) = (program.arena_bytes(), unshared_bytes(compilation)?);
    let work = arithmetic(flops(compilation.oracle(), program)?);
    let mut data = Data {
        model: &request.model,
        pipeline: &request.pipeline,
        figures: vec![
            ["Arena".into(), Size(arena).to_string(), format!("{} with no reuse", Size(unshared))],
            ["Peak".into(), Size(live_bytes(program)).to_string(), "alive at once".into()],
            ["Weights".into(), Size(weight_bytes(program)).to_string(), "outside the arena".into()],
            ["Arithmetic".into(), work, format!("in {}", counted(steps.len(), "step"))],
        ],
        passes: pass_rows(compilation)?,
        steps: steps.iter().map(|step| step.index()).collect(),
        memories: memories::of(program, &steps),
        reasons: reasons::of(compilation, program)?,
    };
    data.memories.extend(memories::remote(compilation.oracle(), program, &steps)?);
    if program.tiles > 1 {
        let exchanged = Size(program.exchanged_bytes(compilation.oracle())?).to_string();
        data.figures.push([
            "Simulated tiles".into(),
            grouped(program.tiles),
            balance(&program.tile_bytes()),
        ]);
        data.figures.push(["Exchanged".into(), exchanged, "between tiles".into()]);
    }
    // With no `<` left in it, no name can end its element or open a comment.
    let data = serde_json::to_string(&data).map_err(Diagnostic::bug)?.replace('<', "\\u003c");
    // Joined, the modules share one scope and have nothing left to import.
    let lines = MODULES
        .iter()
        .flat_map(|module| module.lines())
        .filter(|line| !line.starts_with("import "));
    let script = lines.collect::<Vec<_>>().join("\n");
    Ok(format!(
        include_str!("../../page/page.html"),
        style = include_str!("../../page/page.css"),
        data = data,
        script = script
    ))
}

fn pass_rows(compilation: &Compilation<'_>) -> Outcome<Vec<PassRow>> {
    let counts = 0..=compilation.pipeline().passes.len();
    let stages =
        counts.map(|count| Stage::after(compilation, count)).collect::<Outcome<Vec<_>>>()?;
    let row = |(count, stage): (usize, &Stage)| PassRow {
        name: stage.pass.as_deref().unwrap_or("as read").into(),
        gives: stage.form.keyword(),
        steps: grouped(stage.steps),
        arithmetic: arithmetic(stage.flops),
        peak: stage.peak,
        change: stage.change_from(&stages[count.saturating_sub(1)]),
        arena: stage.arena,
    };
    Ok(stages.iter().enumerate().map(row).collect())
}
