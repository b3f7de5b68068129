//! `tuck compile`.

mod c;
mod depfile;
mod outline;
mod watch;

use std::borrow::Cow;
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Args, ValueEnum};
use tuck_config::{Engine, ListedPass, Pipeline};
use tuck_driver::{Compilation, Outcome};
use tuck_ir::syntax::Form;
use tuck_ir::{Diagnostic, did_you_mean};
use tuck_ops::Checked;

use self::watch::Emission;
use crate::cli::diff::Style;
use crate::cli::options::ModelOptions;
use crate::cli::output::{deliver_styled_to, tell, uses_colour};
use crate::cli::problem;
use crate::cli::session::Session;
use crate::support::terminal::{escaped, escaped_name};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Emit {
    /// The arena, what it would be with no reuse, and where the peak lies
    Summary,
    /// The lowered program, as text that tuck reads back, and that `--plan` takes
    Program,
    /// The graph or plan as it is just before it is lowered, or after the pass that `--after` names
    Ir,
    /// Sizes, memories, steps, buffers, weights and decisions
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
    /// Just the image of the weights, which the JSON's offsets refer to, in the folder that `-o`
    /// names
    Weights,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum DiffForm {
    /// A unified diff. The changed words are marked only by colour, on a terminal
    Unified,
    /// The same, but without colour it has carets under the changed words
    Words,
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
    #[arg(long, value_enum, value_name = "FORM")]
    #[arg(num_args = 0..=1, require_equals = true, default_missing_value = "unified")]
    diff: Option<DiffForm>,
    /// Write to this file, and not to standard output
    #[arg(short, long, value_name = "PATH")]
    output: Option<PathBuf>,
    /// Compile again whenever the model or a YAML file changes, and say what changed in the plan
    #[arg(long, conflicts_with = "plan")]
    watch: bool,
    #[command(flatten)]
    c: c::COptions,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        session.db.start_reading_ops();
        let emit = self.chosen_emit();
        let output = self.output.as_deref();
        if emit == Emit::C {
            let Some(folder) = output.filter(|_| !self.watch) else {
                exit_for_usage("`--emit c` needs `-o DIR`, and doesn't go with `--watch`")
            };
            let request = self.options.request(session)?;
            return self.c.emit(session, request, folder);
        }
        if emit == Emit::Weights {
            let Some(folder) = output.filter(|_| !self.watch) else {
                exit_for_usage("`--emit weights` needs `-o DIR`, and doesn't go with `--watch`")
            };
            let request = self.options.request(session)?;
            return self.c.emit_weights(session, request, folder);
        }
        if self.c.are_given() {
            exit_for_usage(
                "`--name`, `--weights`, `--const-weights`, `--step-hook` and `--depfile` go with `--emit c`",
            );
        }
        if self.watch {
            return watch::watch(session, &self.options, output, &|session, compilation| {
                let text = self.styled_text(emit, session, compilation)?;
                let ir = compilation.after(self.passes_shown(emit, compilation.pipeline())?)?;
                Ok(Emission { text, ir })
            });
        }
        let request = self.options.request(session)?;
        let compilation = session.db.compile(&request)?;
        let text = self.styled_text(emit, session, &compilation)?;
        Ok(deliver_styled_to(output, &text)?)
    }

    fn chosen_emit(&self) -> Emit {
        let implies_ir = self.after.is_some() || self.diff.is_some();
        match self.emit {
            None if implies_ir => Emit::Ir,
            None => Emit::Summary,
            Some(emit) if implies_ir && emit != Emit::Ir => {
                exit_for_usage("`--after` and `--diff` go with `--emit ir`")
            }
            Some(emit) => emit,
        }
    }

    /// What to print. It is escaped, and may have colours.
    fn styled_text(
        &self,
        emit: Emit,
        session: &Session,
        compilation: &Compilation<'_>,
    ) -> Outcome<String> {
        let text = self.text(emit, session, compilation)?;
        match self.diff {
            Some(form) => self.diff_to(&text, form, compilation),
            // The text may be many megabytes, so it is copied only if it must change.
            None => Ok(match escaped(&text) {
                Cow::Borrowed(_) => text,
                Cow::Owned(changed) => changed,
            }),
        }
    }

    fn text(
        &self,
        emit: Emit,
        session: &Session,
        compilation: &Compilation<'_>,
    ) -> Outcome<String> {
        let request = compilation.request();
        let program = || session.program(compilation);
        match emit {
            Emit::Summary => tuck_report::summary(request, compilation, &*program()?),
            Emit::Program => compilation.saved_text(&*program()?),
            Emit::Json => tuck_report::json(compilation, &*program()?),
            Emit::Html => tuck_report::html(request, compilation, &*program()?),
            Emit::Csv => Ok(problem::of_program(&*program()?, alignment(compilation.pipeline()))?),
            Emit::Ir => self.ir(session, compilation),
            Emit::Passes => {
                let table = tuck_report::passes(compilation)?;
                session.show_all_warnings(compilation);
                Ok(table)
            }
            Emit::C | Emit::Weights => Err(Diagnostic::bug("these are files, and not text").into()),
        }
    }

    /// How many passes lead to what is printed.
    fn passes_shown(&self, emit: Emit, pipeline: &Pipeline) -> Checked<usize> {
        if let Some(pass) = &self.after {
            return passes_through(pipeline, pass);
        }
        if emit != Emit::Ir {
            return Ok(pipeline.passes.len());
        }
        let before_lowering =
            pipeline.passes.iter().take_while(|listed| listed.pass.forms().gives != Form::Program);
        Ok(before_lowering.count())
    }

    fn ir(&self, session: &Session, compilation: &Compilation<'_>) -> Outcome<String> {
        let count = self.passes_shown(Emit::Ir, compilation.pipeline())?;
        let ir = compilation.after(count)?.to_string();
        session.show_warnings(compilation, count);
        Ok(ir)
    }

    /// The diff that leads to `new`, which is the IR that would be printed without `--diff`.
    fn diff_to(&self, new: &str, form: DiffForm, compilation: &Compilation<'_>) -> Outcome<String> {
        let pipeline = compilation.pipeline();
        let count = self.passes_shown(Emit::Ir, pipeline)?;
        let old_count = if self.after.is_some() { count.saturating_sub(1) } else { 0 };
        let old = compilation.after(old_count)?.to_string();
        let old_title = stage_title(pipeline, old_count);
        let new_title = stage_title(pipeline, count);
        if old == new {
            tell(format!("the IR {new_title} is the same as it is {old_title}\n"));
            return Ok(String::new());
        }

        let has_colour = self.output.is_none() && uses_colour(&std::io::stdout());
        let style = match form {
            DiffForm::Unified if !has_colour => Style::Unified,
            DiffForm::Unified | DiffForm::Words => Style::marking(has_colour),
        };
        Ok(format!("--- {old_title}\n+++ {new_title}\n{}", style.hunks(&old, new)))
    }
}

/// Ends the process as clap does for arguments that don't go together.
fn exit_for_usage(message: &str) -> ! {
    clap::Error::raw(ErrorKind::ArgumentConflict, format!("{message}\n")).exit()
}

/// What a diff calls the IR after this many passes.
fn stage_title(pipeline: &Pipeline, count: usize) -> String {
    match pipeline.passes[..count].last() {
        Some(ListedPass { pass, .. }) => format!("after {}", escaped_name(&pass.name)),
        None => "as read".into(),
    }
}

/// How many passes have run once this one has. `pass` is a name, or that count itself.
fn passes_through(pipeline: &Pipeline, pass: &str) -> Checked<usize> {
    let names: Vec<&str> = pipeline.passes.iter().map(|listed| &*listed.pass.name).collect();
    if let Some(last) = names.iter().rposition(|&name| name == pass) {
        return Ok(last + 1);
    }
    match pass.parse::<usize>() {
        Ok(count) if count <= names.len() => Ok(count),
        _ => Err(Diagnostic::error("unknown-name", format!("the pipeline has no pass `{pass}`"))
            .help(did_you_mean(pass, names))),
    }
}

/// What buffers are aligned to: what the last `pack` says, or else what the target does.
fn alignment(pipeline: &Pipeline) -> usize {
    let mut alignment = pipeline.target.alignment;
    for ListedPass { pass, .. } in &pipeline.passes {
        if let Engine::Pack(options) = &pass.engine {
            alignment = options.align.unwrap_or(pipeline.target.alignment);
        }
    }
    alignment.bytes()
}
