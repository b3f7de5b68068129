//! What each pass costs, and what it does to the peak.

use std::time::Instant;

use tuck_driver::{Compilation, Outcome};
use tuck_ir::syntax::Form;
use tuck_ir::{Name, Size};

use crate::figures::{flops, live_bytes};
use crate::text::{arithmetic, table};

/// What the model would cost if the pipeline stopped after some of its passes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stage {
    /// The last pass to have run, or nothing for the model as it was read.
    pub pass: Option<Name>,
    /// The form that the model is in.
    pub form: Form,
    /// How many steps it has.
    pub steps: usize,
    /// Its arithmetic.
    pub flops: u64,
    /// The most bytes that are alive at one step.
    pub peak: usize,
    /// The bytes of its arena, once it has one.
    pub arena: Option<usize>,
}

impl Stage {
    /// The figures after the first `count` passes.
    pub fn after(compilation: &Compilation<'_>, count: usize) -> Outcome<Self> {
        let ir = compilation.after(count)?;
        let program = ir.lowered(compilation.oracle())?;
        Ok(Self {
            pass: count
                .checked_sub(1)
                .map(|last| compilation.pipeline().passes[last].0.name.clone()),
            form: ir.form(),
            steps: program.steps().count(),
            flops: flops(compilation.oracle(), &program)?,
            peak: live_bytes(&program),
            arena: (ir.form() == Form::Program).then(|| program.arena_bytes()),
        })
    }

    /// How the peak differs from an earlier stage's, as in `-1.50 MiB`, unless it doesn't.
    pub fn change_from(&self, earlier: &Self) -> Option<String> {
        let sign = if self.peak < earlier.peak { '-' } else { '+' };
        (self.peak != earlier.peak)
            .then(|| format!("{sign}{}", Size(self.peak.abs_diff(earlier.peak))))
    }
}

/// A table of each pass's time and effect. It runs the passes one by one, so it must be the first
/// to ask for them.
pub fn passes(compilation: &Compilation<'_>) -> Outcome<String> {
    let mut rows = vec![
        ["", "pass", "gives", "time", "steps", "arithmetic", "peak", "change", "arena"]
            .map(String::from),
    ];
    let mut last = None;
    for count in 0..=compilation.pipeline().passes.len() {
        let start = Instant::now();
        compilation.after(count)?;
        let time = start.elapsed();
        let stage = Stage::after(compilation, count)?;
        rows.push([
            count.to_string(),
            stage.pass.as_deref().unwrap_or("(read)").into(),
            stage.form.keyword().into(),
            format!("{:.1} ms", time.as_secs_f64() * 1e3),
            stage.steps.to_string(),
            arithmetic(stage.flops),
            Size(stage.peak).to_string(),
            last.and_then(|last| stage.change_from(&last)).unwrap_or_default(),
            stage.arena.map(|arena| Size(arena).to_string()).unwrap_or_default(),
        ]);
        last = Some(stage);
    }
    Ok(table("><<>>>>>>", &rows))
}
