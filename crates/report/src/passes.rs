//! What each pass costs, and what it does to the peak.

use std::time::Instant;

use tuck_driver::{Compilation, Outcome};
use tuck_ir::syntax::Form;
use tuck_ir::{Name, Size};

use crate::figures::{flops, live_bytes};
use crate::text::{Justify, arithmetic, justified_table};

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
        let last_pass = compilation.pipeline().passes[..count].last();
        Ok(Self {
            pass: last_pass.map(|listed| listed.pass.name.clone()),
            form: ir.form(),
            steps: program.steps().count(),
            flops: flops(compilation.oracle(), &program)?,
            peak: live_bytes(&program),
            arena: (ir.form() == Form::Program).then(|| program.arena_bytes()),
        })
    }

    /// How the peak differs from an earlier stage's, as in `-1.50 MiB`, unless it doesn't.
    pub fn change_from(&self, earlier: &Self) -> Option<String> {
        if self.peak == earlier.peak {
            return None;
        }
        let sign = if self.peak < earlier.peak { '-' } else { '+' };
        Some(format!("{sign}{}", Size(self.peak.abs_diff(earlier.peak))))
    }
}

/// A table of each pass's time and effect.
///
/// Call it before anything else has run the passes, or it will time the cached results.
pub fn passes(compilation: &Compilation<'_>) -> Outcome<String> {
    use Justify::{Left, Right};

    let headings = ["", "pass", "gives", "time", "steps", "arithmetic", "peak", "change", "arena"];
    let columns = [Right, Left, Left, Right, Right, Right, Right, Right, Right];
    let mut rows = vec![headings.map(String::from)];

    let mut previous = None;
    for count in 0..=compilation.pipeline().passes.len() {
        // The earlier passes are cached by now, so this times one pass.
        let start = Instant::now();
        compilation.after(count)?;
        let time = start.elapsed();

        let stage = Stage::after(compilation, count)?;
        let change = previous.and_then(|previous| stage.change_from(&previous));
        rows.push([
            count.to_string(),
            stage.pass.as_deref().unwrap_or("(read)").into(),
            stage.form.keyword().into(),
            format!("{:.1} ms", time.as_secs_f64() * 1e3),
            stage.steps.to_string(),
            arithmetic(stage.flops),
            Size(stage.peak).to_string(),
            change.unwrap_or_default(),
            stage.arena.map(|arena| Size(arena).to_string()).unwrap_or_default(),
        ]);
        previous = Some(stage);
    }
    Ok(justified_table(columns, &rows))
}
