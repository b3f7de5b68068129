//! The commands, and the options that they share.

mod c;
pub(crate) mod check;
pub(crate) mod compile;
pub(crate) mod completions;
pub(crate) mod explain;
pub(crate) mod init;
pub(crate) mod list;
pub(crate) mod lsp;
pub(crate) mod pack;
pub(crate) mod run;
pub(crate) mod show;
pub(crate) mod test;
pub(crate) mod tradeoff;
pub(crate) mod verify;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;

use clap::Args;
use tuck_config::{GivenValue, Overrides};
use tuck_driver::{Compilation, Database, Header, Outcome, Request};
use tuck_ir::{Diagnostic, Name, Severity, Size};
use tuck_ops::{Checked, MAIN};
use tuck_program::Program;

use crate::disk::Disk;
use crate::output::tell_styled;
use crate::render::Renderer;

/// The database that a command works in, and how it reports.
#[derive(Clone)]
pub(crate) struct Session {
    pub(crate) db: Database,
    /// The model that diagnostics are about.
    pub(crate) model: Option<Name>,
    graph: Name,
    colour: bool,
    /// Whether to print no diagnostics, since another process prints the same.
    is_quiet: bool,
}

impl Session {
    pub(crate) fn new(db: Database, colour: bool) -> Self {
        Self { db, model: None, graph: MAIN.into(), colour, is_quiet: false }
    }

    /// Drops all that was compiled. Diagnostics can still be shown, since their files are read
    /// again.
    pub(crate) fn forget(&mut self) {
        self.db = Database::new(Arc::new(Disk::default()));
    }

    pub(crate) fn renderer(&self) -> Renderer<'_> {
        Renderer {
            db: &self.db,
            model: self.model.as_ref(),
            graph: &self.graph,
            colour: self.colour,
        }
    }

    /// Prints diagnostics to standard error.
    pub(crate) fn show(&self, diagnostics: &[Diagnostic]) {
        if !self.is_quiet {
            tell_styled(&self.renderer().all(diagnostics));
        }
    }

    /// Refuses a header that has errors, or prints its warnings.
    pub(crate) fn heed(&self, header: &Header) -> Outcome<()> {
        if header.doubts.iter().any(|doubt| doubt.severity == Severity::Error) {
            return Err(header.doubts.clone());
        }
        self.show(&header.doubts);
        Ok(())
    }

    /// Prints the warnings of the first `count` passes.
    pub(crate) fn warn(&self, compilation: &Compilation<'_>, count: usize) {
        let warnings = compilation.notes(count).filter(|note| note.severity == Severity::Warning);
        self.show(
            &warnings
                .map(|warning| compilation.pipeline().with_includes(warning.clone()))
                .collect::<Vec<_>>(),
        );
    }

    /// The checked program, after its warnings have been shown.
    pub(crate) fn program(&self, compilation: &Compilation<'_>) -> Outcome<Arc<Program>> {
        let count = compilation.pipeline().passes.len();
        compilation.after(count)?;
        self.warn(compilation, count);
        compilation.program()
    }
}

/// What the command line changes in a pipeline.
#[derive(Args)]
pub(crate) struct PipelineOptions {
    /// The machine, by name or path, in place of the pipeline's
    #[arg(long, value_name = "NAME|FILE")]
    target: Option<String>,
    /// How many replicas run the model [default: the target's]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    replicas: Option<u32>,
    /// Set a parameter of the pipeline, or a pass's option as in `pack.align=16`
    #[arg(long = "set", value_name = "NAME=VALUE", value_parser = assignment::<String>)]
    settings: Vec<(String, String)>,
}

impl PipelineOptions {
    pub(crate) fn overrides(&self) -> Overrides {
        Overrides {
            target: self.target.clone(),
            replicas: self.replicas.map(|count| count as usize),
            settings: self.settings.iter().cloned().collect(),
            ..Overrides::default()
        }
    }
}

/// What the command line changes in a model's inputs and outputs.
#[derive(Args)]
pub(crate) struct InterfaceOptions {
    /// Make an input a constant: a number, `true`, `false` or a `.npy` file
    #[arg(long = "fix", value_name = "NAME=VALUE", value_parser = assignment::<GivenValue>)]
    fixed: Vec<(String, GivenValue)>,
    /// Return this value of the model, and import only what the returned values need
    #[arg(long = "return", value_name = "NAME")]
    returned: Vec<String>,
}

impl InterfaceOptions {
    /// These options, with the other changes to a pipeline.
    fn over(&self, others: Overrides) -> Checked<Overrides> {
        let mut fixed = BTreeMap::new();
        for (name, value) in &self.fixed {
            if fixed.insert(name.as_str().into(), value.clone()).is_some_and(|old| old != *value) {
                let message = format!("`--fix {name}` is given two different values");
                return Err(Diagnostic::error("input-type", message).help("remove one"));
            }
        }
        let returned = self.returned.iter().map(|name| name.as_str().into()).collect();
        Ok(Overrides { fixed, returned, ..others })
    }
}

/// What to compile, and how.
#[derive(Args)]
pub(crate) struct ModelOptions {
    /// An `.onnx` or `.tuck` file
    pub(crate) model: String,
    /// Which graph of a `.tuck` file to take
    #[arg(long, value_name = "NAME", default_value = MAIN)]
    graph: String,
    /// A built-in pipeline, or a YAML file [default: the one in the model's header, or `default`;
    /// for `tradeoff`, `smallest`]
    #[arg(long, value_name = "NAME|FILE")]
    pub(crate) pipeline: Option<String>,
    #[command(flatten)]
    changes: PipelineOptions,
    /// Give a named dimension its size
    #[arg(long = "dim", value_name = "NAME=N", value_parser = assignment::<usize>)]
    dims: Vec<(String, usize)>,
    #[command(flatten)]
    interface: InterfaceOptions,
    /// The most that the arena may take, as in `512KiB` or `1.5MB`
    #[arg(long, value_name = "SIZE")]
    budget: Option<Size>,
    /// Run the verifier after every pass
    #[arg(long)]
    verify_each: bool,
}

impl ModelOptions {
    /// The request that the options and the model's header make. Diagnostics are about that model
    /// from now on.
    pub(crate) fn request(&self, session: &mut Session) -> Outcome<Request> {
        let flags = self.flags(session)?;
        let header = self.header(&session.db, &flags);
        session.heed(&header)?;
        Ok(header.request)
    }

    /// The model's header, with `flags` over it. It is not read once `--pipeline` is given, since
    /// it is for another.
    pub(crate) fn header(&self, db: &Database, flags: &Request) -> Header {
        let is_read = self.pipeline.is_none() && self.model.to_ascii_lowercase().ends_with(".tuck");
        let text = is_read.then(|| db.text(&flags.model)).flatten().unwrap_or_default();
        let mut header = Header::read(db, text, flags.clone());
        let request = &mut header.request;
        request.overrides.settings.extend(flags.overrides.settings.clone());
        request.overrides.replicas = flags.overrides.replicas.or(request.overrides.replicas);
        // A header's budget is for the model, and not for the graphs that it calls.
        request.budget = flags.budget.or(request.budget.filter(|_| self.graph == MAIN));
        header
    }

    /// The request that the options alone make.
    pub(crate) fn flags(&self, session: &mut Session) -> Outcome<Request> {
        let mut request = Request::new(&self.model, self.pipeline.as_deref().unwrap_or("default"));
        for (name, size) in &self.dims {
            if let Some(other) = request
                .bindings
                .dims
                .insert(name.as_str().into(), *size)
                .filter(|other| other != size)
            {
                return Err(Diagnostic::error(
                    "dimension",
                    format!("`--dim {name}` is given as both {other} and {size}"),
                )
                .help("remove one")
                .into());
            }
        }
        session.model = Some(request.model.clone());
        session.graph = self.graph.as_str().into();
        Ok(Request {
            graph: session.graph.clone(),
            overrides: self.interface.over(self.changes.overrides())?,
            budget: self.budget.map(|size| size.0),
            verify_each: self.verify_each,
            ..request
        })
    }
}

fn assignment<T: std::str::FromStr<Err: std::fmt::Display>>(
    text: &str,
) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
    Ok((name.into(), value.parse().map_err(|error| format!("`{value}` won't do: {error}"))?))
}

/// The number of threads to run on.
#[derive(Args)]
pub(crate) struct Threads {
    /// How many threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    pub(crate) fn count(&self) -> usize {
        self.among(1)
    }

    /// The number for each of some processes that share the cores.
    fn among(&self, processes: usize) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        self.threads.map_or((cores / processes).max(1), usize::from)
    }
}
