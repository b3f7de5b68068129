//! The options that several commands share, and the request that they make.
//!
//! The doc comments on the fields are the commands' help.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use clap::Args;
use tuck_config::{GivenValue, Overrides};
use tuck_driver::{Database, Header, Outcome, Request};
use tuck_ir::{Diagnostic, DimSize, Name, Size};
use tuck_ops::{Checked, MAIN};

use super::session::Session;

/// An argument of the form `NAME=VALUE`.
#[derive(Clone)]
pub(crate) struct Assignment<T> {
    pub(crate) name: String,
    pub(crate) value: T,
}

impl<T: FromStr<Err: Display>> FromStr for Assignment<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE")?;
        let value = value.parse().map_err(|error| format!("`{value}` won't do: {error}"))?;
        Ok(Self { name: name.into(), value })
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
    #[arg(long = "set", value_name = "NAME=VALUE")]
    settings: Vec<Assignment<String>>,
}

impl PipelineOptions {
    pub(crate) fn overrides(&self) -> Overrides {
        let settings = self.settings.iter().map(|it| (it.name.clone(), it.value.clone()));
        Overrides {
            target: self.target.clone(),
            replicas: self.replicas.map(|count| count as usize),
            settings: settings.collect(),
            ..Overrides::default()
        }
    }
}

/// What the command line changes in a model's inputs and outputs.
#[derive(Args)]
pub(crate) struct InterfaceOptions {
    /// Make an input a constant: a number, `true`, `false` or a `.npy` file
    #[arg(long = "fix", value_name = "NAME=VALUE")]
    fixed: Vec<Assignment<GivenValue>>,
    /// Return this value of the model, and import only what the returned values need
    #[arg(long = "return", value_name = "NAME")]
    returned: Vec<String>,
    /// Make an output the value of an input in the next run. A `*` in both names ties many
    #[arg(long = "state", value_name = "INPUT=OUTPUT")]
    ties: Vec<Assignment<String>>,
}

impl InterfaceOptions {
    /// Adds these options to the other changes to a pipeline.
    pub(crate) fn added_to(&self, others: Overrides) -> Checked<Overrides> {
        let mut fixed = BTreeMap::new();
        for Assignment { name, value } in &self.fixed {
            let earlier = fixed.insert(name.as_str().into(), value.clone());
            if earlier.is_some_and(|earlier| earlier != *value) {
                let message = format!("`--fix {name}` is given two different values");
                return Err(Diagnostic::error("input-type", message).help("remove one"));
            }
        }
        let returned = self.returned.iter().map(|name| name.as_str().into()).collect();
        let ties = self.ties.iter().map(|it| (it.name.as_str().into(), it.value.as_str().into()));
        Ok(Overrides { fixed, returned, ties: ties.collect(), ..others })
    }
}

/// What to compile, and how.
#[derive(Args)]
pub(crate) struct ModelOptions {
    /// An `.onnx`, `.tflite` or `.tuck` file
    model: String,
    /// Which graph of a `.tuck` file to take
    #[arg(long, value_name = "NAME", default_value = MAIN)]
    graph: String,
    /// A built-in pipeline, or a YAML file [default: the one in the model's header, or `default`;
    /// for `tradeoff`, `smallest`]
    #[arg(long, value_name = "NAME|FILE")]
    pub(crate) pipeline: Option<String>,
    /// Take this program, which `compile --emit program` saved from the model, in place of planning
    #[arg(long, value_name = "FILE")]
    plan: Option<String>,
    #[command(flatten)]
    changes: PipelineOptions,
    /// Give a named dimension its size, or a range such as `1..128` from which each run chooses
    #[arg(long = "dim", value_name = "NAME=N|LOW..HIGH")]
    dims: Vec<Assignment<DimSize>>,
    #[command(flatten)]
    interface: InterfaceOptions,
    /// Ask for an input a few rows at a time, along this axis or the first that is longer than 1.
    /// It needs a pipeline that splits, such as `smallest`
    #[arg(long, value_name = "INPUT[=AXIS]")]
    by_rows: Vec<String>,
    /// The most that the arena may take, as in `512KiB` or `1.5MB`
    #[arg(long, value_name = "SIZE")]
    budget: Option<Size>,
    /// Run the verifier after every pass
    #[arg(long)]
    verify_each: bool,
}

impl ModelOptions {
    /// The request that the options and the model's header make together.
    pub(crate) fn request(&self, session: &mut Session) -> Outcome<Request> {
        let from_flags = self.request_from_flags(session)?;
        let header = self.header(&session.db, &from_flags);
        session.model = Some(header.request.model.clone());
        session.check_header(&header)?;
        let mut request = header.request;
        session.db.apply_saved_options(&mut request)?;
        Ok(request)
    }

    /// The request that the options alone make. The session's diagnostics are about its model from
    /// now on.
    pub(crate) fn request_from_flags(&self, session: &mut Session) -> Outcome<Request> {
        let mut request = Request::new(&self.model, self.pipeline.as_deref().unwrap_or("default"));
        for Assignment { name, value: size } in &self.dims {
            if let Some(earlier) = request.bindings.dims.insert(name.as_str().into(), size.clone())
                && earlier != *size
            {
                let message = format!("`--dim {name}` is given as both {earlier} and {size}");
                return Err(Diagnostic::error("dimension", message).help("remove one").into());
            }
        }
        request.plan = self.plan.as_deref().map(Name::from);
        request.graph = Name::from(self.graph.as_str());
        session.model = Some(request.model.clone());
        session.graph = request.graph.clone();

        request.overrides = self.interface.added_to(self.changes.overrides())?;
        if !self.by_rows.is_empty() {
            request.overrides.settings.insert("fit.by_rows".into(), by_rows_setting(&self.by_rows));
        }
        request.budget = self.budget.map(|Size(bytes)| bytes);
        request.verify_each = self.verify_each;
        Ok(request)
    }

    /// The model's header. Where it and the options both set something, the options win.
    pub(crate) fn header(&self, db: &Database, from_flags: &Request) -> Header {
        let mut header = Header::of_model(db, from_flags.clone());
        if self.pipeline.is_some() {
            // A header's settings are for its own pipeline, so all but its model is set aside.
            header = header.with_model_alone(from_flags.clone());
        }
        if let Some(model) = &header.model {
            model.apply_to(&mut header.request);
        }

        let request = &mut header.request;
        request.overrides.settings.extend(from_flags.overrides.settings.clone());
        request.overrides.replicas = from_flags.overrides.replicas.or(request.overrides.replicas);
        // A header's budget is for the model, and not for the graphs that it calls.
        let header_budget = if self.graph == MAIN { request.budget } else { None };
        request.budget = from_flags.budget.or(header_budget);
        header
    }
}

/// The value of `fit.by_rows` for these arguments of `--by-rows`.
fn by_rows_setting(arguments: &[String]) -> String {
    let axis_of = |argument: &String| match argument.parse::<Assignment<usize>>() {
        Ok(Assignment { name, value }) => (name, value.into()),
        Err(_) => (argument.clone(), serde_json::Value::Null),
    };
    serde_json::Value::Object(arguments.iter().map(axis_of).collect()).to_string()
}

/// The number of threads to run on.
#[derive(Args)]
pub(crate) struct Threads {
    /// How many threads to run on [default: one for each core]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    /// The number for each of this many processes, which share the machine's cores.
    pub(crate) fn for_each_of(&self, processes: usize) -> usize {
        if let Some(threads) = self.threads {
            return threads.into();
        }
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        (cores / processes).max(1)
    }
}
