//! `tuck list`.

use clap::{Args, ValueEnum};
use serde_json::Value as Json;
use tuck_config::options::Bytes;
use tuck_config::{BUILT_IN, Files, Folder, Overrides, Pipeline, Target, read_pipeline};
use tuck_driver::Outcome;
use tuck_ir::{Size, counted, listed};
use tuck_ops::{Checked, Declaration, Oracle};
use tuck_report::table;

use crate::cli::catalogue::{DocumentedPass, all_passes, read_target};
use crate::cli::output::deliver;
use crate::cli::reference::{description, engine_schemas, properties, unwrapped};
use crate::cli::session::Session;

/// The most characters in a line.
const LINE_WIDTH: usize = 110;
/// The most characters in an option's type or value.
const BRIEF_WIDTH: usize = 32;

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    Passes,
    Ops,
    Pipelines,
    Targets,
}

#[derive(Args)]
pub(crate) struct Arguments {
    /// What to list
    subject: Subject,
    /// Also list what this pipeline adds to the built-in ones
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    pipeline: String,
}

impl Arguments {
    pub(crate) fn run(&self, session: &Session) -> Outcome<()> {
        let (pipeline, oracle) = session.db.pipeline(&self.pipeline, &Overrides::default())?;
        let files = &session.db.yaml();
        let entries: Vec<String> = match self.subject {
            Subject::Ops => oracle.library().iter().map(op_entry).collect(),
            Subject::Passes => pass_entries(files, pipeline)?,
            Subject::Pipelines => self.pipeline_entries(files, pipeline)?,
            Subject::Targets => self.target_entries(files, &pipeline.target)?,
        };
        Ok(deliver(&entries.join("\n"))?)
    }

    /// The built-in pipelines, and then the `given` one if it is the user's own.
    fn pipeline_entries(&self, files: &dyn Files, given: &Pipeline) -> Checked<Vec<String>> {
        let mut entries = Vec::new();
        for name in Folder::Pipelines.names(files) {
            let pipeline = read_pipeline(files, &name, &Overrides::default())?;
            entries.push(pipeline_entry(&name, &pipeline));
        }
        if !given.file.starts_with(BUILT_IN) {
            entries.push(pipeline_entry(&self.pipeline, given));
        }
        Ok(entries)
    }

    /// The built-in targets, and then the `given` one if it is none of them.
    fn target_entries(&self, files: &dyn Files, given: &Target) -> Checked<Vec<String>> {
        let mut entries = Vec::new();
        let mut is_built_in = false;
        for name in Folder::Targets.names(files) {
            let target = read_target(files, &name)?;
            is_built_in |= target == *given;
            entries.push(target_entry(&name, &target));
        }
        if !is_built_in {
            entries.push(target_entry(&format!("the target of {}", self.pipeline), given));
        }
        Ok(entries)
    }
}

/// A heading, its doc, and a table of options. Long lines are wrapped, a row's within its last
/// column.
fn entry<const N: usize>(heading: &str, doc: &str, options: &[[String; N]]) -> String {
    let mut text = wrapped("", heading);
    if !doc.is_empty() {
        text += &wrapped("  ", &unwrapped(doc));
    }
    for (line, row) in table(options).lines().zip(options) {
        let last_cell = &row[N - 1];
        let other_cells = line.strip_suffix(last_cell).unwrap_or(line);
        text += &wrapped(&format!("  {other_cells}"), last_cell);
    }
    text
}

/// `text` after `prefix`, with its further lines indented as far.
fn wrapped(prefix: &str, text: &str) -> String {
    let indent = " ".repeat(prefix.chars().count());
    let options = textwrap::Options::new(LINE_WIDTH)
        .initial_indent(prefix)
        .subsequent_indent(&indent)
        .break_words(false);
    format!("{}\n", textwrap::fill(text, options).trim_end())
}

/// An option's type or value on one line, cut short if it is long. `tuck show` gives all of it.
fn brief(value: &str) -> String {
    let value = unwrapped(value);
    match value.char_indices().nth(BRIEF_WIDTH) {
        Some((end, _)) => format!("{}…", &value[..end]),
        None => value,
    }
}

fn op_entry(op: &Declaration) -> String {
    let mut rows = Vec::new();
    for attribute in &op.header().attributes {
        let mut signature = format!("{}: {}", attribute.name, brief(&attribute.type_name()));
        if let Some(default) = &attribute.default {
            signature += &format!(" = {}", brief(&default.text));
        }
        rows.push([signature, unwrapped(&attribute.doc)]);
    }
    entry(&op.usage(), &op.header().doc, &rows)
}

fn pipeline_entry(name: &str, pipeline: &Pipeline) -> String {
    let passes = listed(pipeline.passes.iter().map(|entry| &entry.pass.name));
    let mut rows = vec![["passes".into(), passes]];
    for (parameter, value) in &pipeline.parameters {
        rows.push([format!("${parameter}"), value.clone()]);
    }
    entry(name, &pipeline.doc, &rows)
}

/// After the alignment and the memory, only what differs from a plain CPU is shown.
fn target_entry(name: &str, target: &Target) -> String {
    let size = |Bytes(bytes)| Size(bytes).to_string();
    let unless = |usual: usize, count: usize| (count != usual).then(|| count.to_string());
    let mut rows = Vec::new();
    let mut show = |key: &str, value: Option<String>| {
        rows.extend(value.map(|value| [key.to_string(), value]));
    };
    show("alignment", Some(target.alignment.bytes().to_string()));
    show("memory", Some(target.memory.map_or("no limit".into(), size)));
    if !target.memories.is_empty() {
        let sized = |memory: tuck_ir::Memory| match memory.capacity {
            Some(capacity) => format!("{} ({})", memory.name, Size(capacity)),
            None => memory.name.to_string(),
        };
        show("memories", Some(tuck_ir::listed(target.arenas().into_iter().map(sized))));
    }
    show("devices", unless(1, target.devices));
    show("tiles", unless(1, target.tiles));
    show("io_tiles", unless(0, target.io_tiles));
    show("tile_memory", target.tile_memory.map(size));
    show("remote_memory", target.remote_memory.map(size));
    show("code_memory", target.code_memory.map(size));
    show("narrow_integers", target.narrow_integers.then(|| "true".into()));
    entry(name, &target.doc, &rows)
}

/// The built-in passes, and then the pipeline's own.
fn pass_entries(files: &dyn Files, pipeline: &Pipeline) -> Checked<Vec<String>> {
    let schemas = engine_schemas();
    let mut names = Folder::Passes.names(files);
    // Those in subfolders come last.
    names.sort_by_key(|name| name.contains('/'));
    let mut entries = Vec::new();
    for name in &names {
        entries.push(pass_entry(name, &DocumentedPass::read(files, name)?, &schemas));
    }
    for pass in all_passes(pipeline) {
        let name = pass.name.to_string();
        // A `repeat` only holds other passes.
        if name != "repeat" && !names.contains(&name) {
            let documented = DocumentedPass::in_pipeline(files, pipeline, pass);
            entries.push(pass_entry(&name, &documented, &schemas));
            names.push(name);
        }
    }
    Ok(entries)
}

fn pass_entry(name: &str, documented: &DocumentedPass, schemas: &[Json]) -> String {
    let options = documented.pass.expanded();
    let engine = &options["engine"];
    let schema = schemas.iter().find(|schema| schema["title"] == *engine).unwrap_or(&Json::Null);
    let mut rows = Vec::new();
    for (key, option) in properties(schema) {
        if key != "engine" && key != "doc" {
            let value = summarise_option(key, &options[key]);
            rows.push([key.clone(), brief(&value), description(option)]);
        }
    }
    let heading = format!("{name} (engine {})", engine.as_str().unwrap_or_default());
    entry(&heading, &documented.doc, &rows)
}

fn summarise_option(key: &str, value: &Json) -> String {
    match value {
        Json::Null => String::new(),
        Json::Array(rules) if key == "rules" => counted(rules.len(), "rule"),
        // Each nested pass is a mapping from its name to its options.
        Json::Array(passes) if key == "measure" || key == "replan" => {
            listed(passes.iter().filter_map(Json::as_object).flat_map(|pass| pass.keys()))
        }
        Json::Object(entries) => format!("{} set", entries.len()),
        Json::String(text) => text.clone(),
        _ => value.to_string().replace('"', ""),
    }
}
