//! What each pass costs, and what it does to the peak.

use std::time::Instant;

use tuck_driver::{Compilation, Outcome};
use tuck_ir::Size;
use tuck_ir::syntax::Form;

use super::{arithmetic, flops, live_bytes, table};

/// Runs the passes one by one, so it must be the first to ask for them.
pub(crate) fn passes(compilation: &Compilation<'_>) -> Outcome<String> {
    let names = compilation.pipeline().passes.iter().map(|(pass, _)| &*pass.name);
    let mut rows =
        vec![["", "pass", "gives", "time", "steps", "arithmetic", "peak", "change", "arena"].map(String::from)];
    let mut last_peak = None;
    for (count, name) in std::iter::once("(read)").chain(names).enumerate() {
        let start = Instant::now();
        let ir = compilation.after(count)?;
        let time = start.elapsed();
        let program = ir.lowered(compilation.oracle())?;
        let peak = live_bytes(&program);
        let change = last_peak
            .replace(peak)
            .filter(|&last| last != peak)
            .map(|last| format!("{}{}", if peak < last { '-' } else { '+' }, Size(peak.abs_diff(last))));
        rows.push([
            count.to_string(),
            name.into(),
            ir.form().keyword().into(),
            format!("{:.1} ms", time.as_secs_f64() * 1e3),
            program.steps().count().to_string(),
            arithmetic(flops(compilation.oracle(), &program)?),
            Size(peak).to_string(),
            change.unwrap_or_default(),
            if ir.form() == Form::Program { Size(program.arena_bytes()).to_string() } else { String::new() },
        ]);
    }
    Ok(table("><<>>>>>>", &rows))
}
