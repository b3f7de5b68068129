//! `tuck list`.

use clap::{Args, ValueEnum};
use serde_json::Value;
use tuck_config::options::Bytes;
use tuck_config::{BUILT_IN, Files, Folder, Pass, Pipeline, Target, read_pipeline};
use tuck_driver::Outcome;
use tuck_ir::{Size, counted, listed};
use tuck_ops::{Checked, Declaration, Oracle};
use tuck_report::table;

use super::Session;
use super::show::{pass_doc, read_pass, read_target};
use crate::output::deliver;
use crate::reference::{description, engines, unwrapped};

/// The most characters in a line, and in an option's type or value.
const WIDTH: usize = 110;
const BRIEF: usize = 32;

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
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let (pipeline, oracle) = session.db.pipeline(&self.pipeline, &Default::default())?;
        let files = &session.db.yaml();
        let is_own = !pipeline.file.starts_with(BUILT_IN);
        let mut entries = Vec::new();
        match self.subject {
            Subject::Ops => entries.extend(oracle.library().iter().map(op_entry)),
            Subject::Passes => entries = pass_entries(files, pipeline)?,
            Subject::Pipelines => {
                for name in Folder::Pipelines.names(files) {
                    entries.push(pipeline_entry(
                        &name,
                        &read_pipeline(files, &name, &Default::default())?,
                    ));
                }
                entries.extend(is_own.then(|| pipeline_entry(&self.pipeline, pipeline)));
            }
            Subject::Targets => {
                let mut is_listed = false;
                for name in Folder::Targets.names(files) {
                    let target = read_target(files, &name)?;
                    is_listed |= target == pipeline.target;
                    entries.push(target_entry(&name, &target));
                }
                entries.extend((!is_listed).then(|| {
                    target_entry(&format!("the target of {}", self.pipeline), &pipeline.target)
                }));
            }
        }
        Ok(deliver(None, &entries.join("\n"))?)
    }
}

/// A heading, its doc, and a row for each option. Long lines are wrapped, a row's within its last
/// column.
fn entry<const N: usize>(heading: &str, doc: &str, options: &[[String; N]]) -> String {
    let wrapped = |start: &str, text: &str| {
        let indent = " ".repeat(start.chars().count());
        let layout = textwrap::Options::new(WIDTH).initial_indent(start).subsequent_indent(&indent);
        textwrap::fill(text, layout.break_words(false)).trim_end().to_string() + "\n"
    };
    let mut text = wrapped("", heading);
    text.extend((!doc.is_empty()).then(|| wrapped("  ", &unwrapped(doc))));
    for (line, row) in table(options).lines().zip(options) {
        let last = &row[N - 1];
        text += &wrapped(&format!("  {}", line.strip_suffix(last).unwrap_or(line)), last);
    }
    text
}

/// An option's type or value on one line, cut short if it is long. `tuck show` gives all of it.
fn brief(value: &str) -> String {
    let value = unwrapped(value);
    value.char_indices().nth(BRIEF).map_or(value.clone(), |(end, _)| format!("{}…", &value[..end]))
}

fn op_entry(op: &Declaration) -> String {
    let attribute = |slot: &tuck_config::AttributeSlot| {
        let default =
            slot.default.as_ref().map_or(String::new(), |code| format!(" = {}", brief(&code.text)));
        [format!("{}: {}{default}", slot.name, brief(&slot.type_name())), unwrapped(&slot.doc)]
    };
    entry(
        &op.usage(),
        &op.header().doc,
        &op.header().attributes.iter().map(attribute).collect::<Vec<_>>(),
    )
}

fn pipeline_entry(name: &str, pipeline: &Pipeline) -> String {
    let passes = ["passes".into(), listed(pipeline.passes.iter().map(|(pass, _)| &pass.name))];
    let parameters =
        pipeline.parameters.iter().map(|(name, value)| [format!("${name}"), value.clone()]);
    entry(name, &pipeline.doc, &std::iter::once(passes).chain(parameters).collect::<Vec<_>>())
}

fn target_entry(name: &str, target: &Target) -> String {
    let size =
        |bytes: Option<Bytes>| bytes.map_or("no limit".into(), |bytes| Size(bytes.0).to_string());
    let mut rows =
        vec![("alignment", target.alignment.0.to_string()), ("memory", size(target.memory))];
    let counts = [
        ("devices", target.devices, 1),
        ("tiles", target.tiles, 1),
        ("io_tiles", target.io_tiles, 0),
    ];
    rows.extend(
        counts
            .iter()
            .filter(|(_, count, usual)| count != usual)
            .map(|row| (row.0, row.1.to_string())),
    );
    let limits = [
        ("tile_memory", target.tile_memory),
        ("remote_memory", target.remote_memory),
        ("code_memory", target.code_memory),
    ];
    rows.extend(limits.iter().filter(|row| row.1.is_some()).map(|row| (row.0, size(row.1))));
    rows.extend(target.narrow_integers.then(|| ("narrow_integers", "true".into())));
    entry(
        name,
        &target.doc,
        &Vec::from_iter(rows.into_iter().map(|(key, value)| [key.into(), value])),
    )
}

/// The built-in passes, and then the pipeline's own.
fn pass_entries(files: &dyn Files, pipeline: &Pipeline) -> Checked<Vec<String>> {
    let (engines, mut names) = (engines(), Folder::Passes.names(files));
    names.sort_by_key(|name| name.contains('/'));
    let mut entries = Vec::new();
    for name in &names {
        let (pass, doc) = read_pass(files, name)?;
        entries.push(pass_entry(name, &doc, &pass, &engines));
    }
    for pass in pipeline.passes.iter().flat_map(|(pass, _)| pass.with_nested()) {
        if &*pass.name != "repeat" && !names.contains(&pass.name.to_string()) {
            names.push(pass.name.to_string());
            entries.push(pass_entry(&pass.name, &pass_doc(files, pipeline, pass), pass, &engines));
        }
    }
    Ok(entries)
}

fn pass_entry(name: &str, doc: &str, pass: &Pass, engines: &[Value]) -> String {
    let set = pass.expanded();
    let schema =
        engines.iter().find(|engine| engine["title"] == set["engine"]).unwrap_or(&Value::Null);
    let option = |(key, option): (&String, &Value)| {
        let value = match (key.as_str(), &set[key]) {
            (_, Value::Null) => String::new(),
            ("rules", Value::Array(rules)) => counted(rules.len(), "rule"),
            ("measure" | "replan", Value::Array(passes)) => {
                listed(passes.iter().filter_map(Value::as_object).flat_map(|entry| entry.keys()))
            }
            (_, Value::Object(keys)) => format!("{} set", keys.len()),
            (_, Value::String(text)) => text.clone(),
            (_, value) => value.to_string().replace('"', ""),
        };
        [key.clone(), brief(&value), description(option)]
    };
    let options = schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "engine" && *key != "doc");
    let heading = format!("{name} (engine {})", set["engine"].as_str().unwrap_or_default());
    entry(&heading, doc, &options.map(option).collect::<Vec<_>>())
}
