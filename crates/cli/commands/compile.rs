//! `tuck compile`.

use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, ValueEnum};
use similar::TextDiff;
use tuck_config::{Engine, Pipeline};
use tuck_driver::{Compilation, Database, Outcome, Request};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, did_you_mean};
use tuck_ops::Checked;

use super::watch::watch;
use super::{ModelOptions, Session, c};
use crate::output::{deliver, tell};
use crate::problem;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    /// The arena, what it would be with no reuse, and where the peak lies
    Summary,
    /// The lowered program, as text that tuck reads back
    Program,
    /// The graph or plan as it is just before it is lowered, or after the pass that `--after` names
    Ir,
    /// Sizes, offsets, steps, buffers and decisions
    Json,
    /// Each pass's time, and its effect on the peak
    Passes,
    /// The buffers' sizes and lifetimes, as `tuck pack` reads them
    Csv,
    /// A memory map, as one page for a browser
    Html,
    /// C99 that runs in the planned arena, with its header and its weights, in the folder that `-o`
    /// names
    C,
}

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(flatten)]
    options: ModelOptions,
    /// What to print [default: summary]
    #[arg(long, value_enum)]
    emit: Option<Emit>,
    /// Print the IR after the last pass of this name, or after this many passes
    #[arg(long, value_name = "PASS|N")]
    after: Option<String>,
    /// Print the IR as a diff: of what that pass changed, or without `--after`, of what they all
    /// did
    #[arg(long)]
    diff: bool,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Compile again whenever the model or a YAML file changes, and say what changed in the plan
    #[arg(long)]
    watch: bool,
    #[command(flatten)]
    c: c::Options,
}

fn misuse(message: &str) -> ! {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let emit = match (self.emit, self.after.is_some() || self.diff) {
            (emit, false) => emit.unwrap_or(Emit::Summary),
            (None | Some(Emit::Ir), true) => Emit::Ir,
            _ => misuse("`--after` and `--diff` go with `--emit ir`"),
        };
        if emit == Emit::C {
            let Some(folder) = self.output.as_deref().filter(|_| !self.watch) else {
                misuse("`--emit c` needs `-o DIR`, and doesn't go with `--watch`")
            };
            let mut request = self.options.request(session)?;
            crate::saved::bind_weights(&mut request, self.c.weights())?;
            return self.c.emit(session, &request, &session.db.compile(&request)?, folder);
        }
        if self.c.are_given() {
            misuse("`--name`, `--weights` and `--const-weights` go with `--emit c`");
        }
        if self.watch {
            let flags = self.options.flags(session)?;
            let header = |db: &Database| self.options.header(db, &flags);
            return watch(
                session,
                header,
                self.output.as_deref(),
                &|session, request, compilation| {
                    let text = self.text(emit, session, request, compilation)?;
                    Ok((text, compilation.after(self.passes_run(emit, compilation.pipeline())?)?))
                },
            );
        }
        let request = self.options.request(session)?;
        let compilation = session.db.compile(&request)?;
        let text = self.text(emit, session, &request, &compilation)?;
        Ok(deliver(self.output.as_deref(), &text)?)
    }

    fn text(
        &self,
        emit: Emit,
        session: &Session,
        request: &Request,
        compilation: &Compilation<'_>,
    ) -> Outcome<String> {
        Ok(match emit {
            Emit::Summary => {
                tuck_report::summary(request, compilation, &*session.program(compilation)?)?
            }
            Emit::Program => session.program(compilation)?.to_string(),
            Emit::Json => tuck_report::json(compilation, &*session.program(compilation)?)?,
            Emit::Html => tuck_report::html(request, compilation, &*session.program(compilation)?)?,
            Emit::Csv => problem::of_program(
                &*session.program(compilation)?,
                alignment(compilation.pipeline()),
            )?,
            Emit::C => return Err(Diagnostic::bug("C is several files, and not one text").into()),
            Emit::Ir => self.ir(session, compilation)?,
            Emit::Passes => {
                let table = tuck_report::passes(compilation)?;
                session.warn(compilation, compilation.pipeline().passes.len());
                table
            }
        })
    }

    /// How many passes lead to what is printed.
    fn passes_run(&self, emit: Emit, pipeline: &Pipeline) -> Checked<usize> {
        let before_program = || {
            pipeline.passes.iter().take_while(|(pass, _)| pass.forms().1 != Form::Program).count()
        };
        match &self.after {
            Some(pass) => count_through(pipeline, pass),
            None => Ok(if emit == Emit::Ir { before_program() } else { pipeline.passes.len() }),
        }
    }

    fn ir(&self, session: &Session, compilation: &Compilation<'_>) -> Outcome<String> {
        let passes = &compilation.pipeline().passes;
        let count = self.passes_run(Emit::Ir, compilation.pipeline())?;
        let text = compilation.after(count)?.to_string();
        session.warn(compilation, count);
        if !self.diff {
            return Ok(text);
        }
        let earlier = if self.after.is_some() { count.saturating_sub(1) } else { 0 };
        let title = |count: usize| {
            count
                .checked_sub(1)
                .map_or("as read".into(), |last| format!("after {}", passes[last].0.name))
        };
        let before = compilation.after(earlier)?.to_string();
        if before == text {
            tell(format_args!("the IR {} is the same as it is {}\n", title(count), title(earlier)));
        }
        Ok(TextDiff::from_lines(&before, &text)
            .unified_diff()
            .header(&title(earlier), &title(count))
            .to_string())
    }
}

/// How many passes have run once this one has. It is a name, or that count itself.
fn count_through(pipeline: &Pipeline, pass: &str) -> Checked<usize> {
    let names = || pipeline.passes.iter().map(|(pass, _)| &*pass.name);
    let named = names().rposition(|name| name == pass).map(|index| index + 1);
    named.or_else(|| pass.parse().ok().filter(|&count| count <= pipeline.passes.len())).ok_or_else(
        || {
            Diagnostic::error("unknown-name", format!("the pipeline has no pass `{pass}`"))
                .help(did_you_mean(pass, names()))
        },
    )
}

/// What the pipeline aligns buffers to.
fn alignment(pipeline: &Pipeline) -> usize {
    let mut packs = pipeline.passes.iter().filter_map(|(pass, _)| match &pass.engine {
        Engine::Pack(options) => Some(options.align),
        _ => None,
    });
    packs.next_back().flatten().unwrap_or(pipeline.target.alignment).0
}
