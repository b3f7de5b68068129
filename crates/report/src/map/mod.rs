//! The memory map: one page that draws steps against addresses, and holds every reason that
//! `explain` gives.
//!
//! The page's script and style are in `page/`. This module gathers what they show as JSON, and
//! puts all three into one HTML file. The JSON refers to a tensor by its position in `tensors`,
//! where the program's values come first and in order.

mod memories;
mod reasons;
mod rectangles;

use serde::Serialize;
use tuck_driver::{Compilation, Outcome, Request};
use tuck_ir::{Diagnostic, Size, Value, counted};
use tuck_program::Program;

use self::memories::DrawnMemory;
use self::reasons::PageReasons;
use crate::figures::{balance, flops, live_bytes, unshared_bytes, weight_bytes};
use crate::passes::Stage;
use crate::text::{arithmetic, grouped};

/// The page's modules, each after those that it imports.
const MODULES: [&str; 12] = [
    include_str!("../../page/text.js"),
    include_str!("../../page/tensors.js"),
    include_str!("../../page/viewport.js"),
    include_str!("../../page/chart.js"),
    include_str!("../../page/controls.js"),
    include_str!("../../page/sentences.js"),
    include_str!("../../page/reasons.js"),
    include_str!("../../page/memory.js"),
    include_str!("../../page/address.js"),
    include_str!("../../page/search.js"),
    include_str!("../../page/overview.js"),
    include_str!("../../page/main.js"),
];

/// All that the page knows of a program.
#[derive(Serialize)]
struct PageData<'a> {
    model: &'a str,
    pipeline: &'a str,
    figures: Vec<Headline>,
    passes: Vec<PassRow>,
    /// The tensor that each step computes.
    steps: Vec<usize>,
    memories: Vec<DrawnMemory>,
    #[serde(flatten)]
    reasons: PageReasons<'a>,
}

/// One of the figures at the top of the page.
#[derive(Serialize)]
struct Headline {
    label: &'static str,
    figure: String,
    remark: String,
}

impl Headline {
    fn new(label: &'static str, figure: impl ToString, remark: impl Into<String>) -> Self {
        Self { label, figure: figure.to_string(), remark: remark.into() }
    }
}

/// A row of the table of passes.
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
    let oracle = compilation.oracle();
    let target = &compilation.pipeline().target;
    let mut memories = memories::arenas(oracle, target, program, &steps)?;
    memories.extend(memories::remote(oracle, target, program, &steps)?);
    let data = PageData {
        model: &request.model,
        pipeline: &request.pipeline,
        figures: headlines(compilation, program)?,
        passes: pass_rows(compilation)?,
        steps: steps.iter().map(|step| step.index()).collect(),
        memories,
        reasons: PageReasons::of(compilation, program)?,
    };

    // With no `<` left in it, no name can end its element or open a comment.
    let data = serde_json::to_string(&data).map_err(Diagnostic::bug)?.replace('<', "\\u003c");
    Ok(format!(
        include_str!("../../page/page.html"),
        style = include_str!("../../page/page.css"),
        data = data,
        script = script()
    ))
}

/// The modules as one script. Joined, they share a scope and have nothing left to import.
fn script() -> String {
    let lines = MODULES.iter().flat_map(|module| module.lines());
    let kept: Vec<_> = lines.filter(|line| !line.starts_with("import ")).collect();
    kept.join("\n")
}

fn headlines(compilation: &Compilation<'_>, program: &Program) -> Outcome<Vec<Headline>> {
    let oracle = compilation.oracle();
    let unshared = Size(unshared_bytes(compilation)?);
    let steps = counted(program.steps().count(), "step");
    let mut headlines = vec![
        Headline::new("Arena", Size(program.arena_bytes()), format!("{unshared} with no reuse")),
        Headline::new("Peak", Size(live_bytes(program)), "alive at once"),
        Headline::new("Weights", Size(weight_bytes(program)), "outside the arena"),
        Headline::new("Arithmetic", arithmetic(flops(oracle, program)?), format!("in {steps}")),
    ];
    if let Some(remark) = crate::state::remark(program) {
        let bytes = Size(crate::state::bytes(&program.plan.graph));
        headlines.push(Headline::new("State", bytes, remark));
    }
    if program.tiles > 1 {
        let balance = balance(&program.tile_bytes());
        let exchanged = Size(program.exchanged_bytes(oracle)?);
        headlines.push(Headline::new("Simulated tiles", grouped(program.tiles), balance));
        headlines.push(Headline::new("Exchanged", exchanged, "between tiles"));
    }
    Ok(headlines)
}

fn pass_rows(compilation: &Compilation<'_>) -> Outcome<Vec<PassRow>> {
    let mut rows = Vec::new();
    let mut previous = None;
    for count in 0..=compilation.pipeline().passes.len() {
        let stage = Stage::after(compilation, count)?;
        rows.push(PassRow {
            name: stage.pass.as_deref().unwrap_or("as read").into(),
            gives: stage.form.keyword(),
            steps: grouped(stage.steps),
            arithmetic: arithmetic(stage.flops),
            peak: stage.peak,
            change: previous.and_then(|previous| stage.change_from(&previous)),
            arena: stage.arena,
        });
        previous = Some(stage);
    }
    Ok(rows)
}
