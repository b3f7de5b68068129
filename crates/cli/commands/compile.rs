//! `tuck compile`.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use tuck_driver::Outcome;

use super::{ModelOptions, Session};
use crate::disk::deliver;
use crate::report;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    /// The arena, what it would be with no reuse, and where the peak lies
    Summary,
    /// The lowered program, as text that tuck reads back
    Program,
    /// The graph or plan as it is just before it is lowered
    Ir,
    /// Sizes, offsets, steps, buffers and decisions
    Json,
}

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// What to print
    #[arg(long, value_enum, default_value = "summary")]
    emit: Emit,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let request = self.options.request(session)?;
        let compilation = session.db.compile(&request)?;
        let text = match self.emit {
            Emit::Summary => report::summary(&request, &compilation, &*session.program(&compilation)?)?,
            Emit::Program => session.program(&compilation)?.to_string(),
            Emit::Json => report::json(&compilation, &*session.program(&compilation)?)?,
            Emit::Ir => {
                let passes = &compilation.pipeline().passes;
                let count =
                    passes.iter().take_while(|(pass, _)| pass.forms().1 != tuck_ir::syntax::Form::Program).count();
                let ir = compilation.after(count)?;
                session.warn(&compilation, count);
                ir.to_string()
            }
        };
        Ok(deliver(self.output.as_deref(), &text)?)
    }
}
