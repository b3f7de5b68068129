//! `tuck show`.

use std::path::Path;

use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value, json};
use tuck_config::{
    AttributeSlot, Document, Files, Folder, Kind, Overrides, Pass, Pipeline, Target, read_pipeline,
};
use tuck_driver::Outcome;
use tuck_ir::{Diagnostic, Name, Site};
use tuck_ops::{Checked, Declaration, Oracle};

use super::{PipelineOptions, Session};
use crate::output::deliver;
use crate::reference::{Page, unwrapped};

#[derive(Args)]
pub(crate) struct Arguments {
    #[command(subcommand)]
    subject: Subject,
}

#[derive(Subcommand)]
enum Subject {
    /// A pipeline as one YAML file, with its target, ops, passes and rules written in place
    Pipeline {
        #[arg(value_name = "NAME|FILE", default_value = "default")]
        name: String,
        #[command(flatten)]
        changes: PipelineOptions,
    },
    /// A pass, with all its options and rules
    Pass {
        #[arg(value_name = "NAME|FILE")]
        name: String,
        #[command(flatten)]
        within: Within,
    },
    /// An op's declaration
    Op {
        name: String,
        #[command(flatten)]
        within: Within,
    },
    /// A target
    Target {
        #[arg(value_name = "NAME|FILE", default_value = "cpu")]
        name: String,
    },
    /// The JSON Schema of a kind of YAML file
    Schema { kind: FileKind },
    /// A reference page, as Markdown
    Reference {
        page: Page,
        #[command(flatten)]
        within: Within,
    },
}

#[derive(Args)]
struct Within {
    /// The pipeline whose passes and ops to look among
    #[arg(long, value_name = "NAME|FILE", default_value = "default")]
    pipeline: String,
}

#[derive(Clone, Copy, ValueEnum)]
enum FileKind {
    Pipeline,
    Pass,
    #[value(alias = "ops")]
    Op,
    Target,
}

impl Arguments {
    pub(crate) fn run(&self, session: &mut Session) -> Outcome<()> {
        let (db, files) = (&session.db, &session.db.yaml());
        let open = |within: &Within| db.pipeline(&within.pipeline, &Overrides::default());
        let text = match &self.subject {
            Subject::Pipeline { name, changes } => {
                yaml(&db.pipeline(name, &changes.overrides())?.0.expanded(files)?)?
            }
            Subject::Pass { name, within } => {
                let (pipeline, _) = open(within)?;
                let mut passes = pipeline.passes.iter().flat_map(|(pass, _)| pass.with_nested());
                let (pass, doc) = match passes.find(|pass| *pass.name == **name) {
                    Some(pass) => (pass.clone(), pass_doc(files, pipeline, pass)),
                    None => read_pass(files, name)?,
                };
                let doc = if doc.is_empty() { doc } else { yaml(&json!({ "doc": doc }))? };
                doc + &yaml(&pass.expanded())?
            }
            Subject::Op { name, within } => op(files, open(within)?.1.library().get(name)?)?,
            Subject::Target { name } => yaml(&json!(read_target(files, name)?))?,
            Subject::Schema { kind } => {
                let kind = match kind {
                    FileKind::Pipeline => Kind::Pipeline,
                    FileKind::Pass => Kind::Pass,
                    FileKind::Op => Kind::Ops,
                    FileKind::Target => Kind::Target,
                };
                format!("{:#}\n", kind.schema())
            }
            Subject::Reference { page, within } => page.text(open(within)?.1.library()),
        };
        Ok(deliver(None, &text)?)
    }
}

fn yaml(value: &Value) -> Checked<String> {
    serde_yaml::to_string(value).map_err(Diagnostic::bug)
}

fn op(files: &dyn Files, op: &Declaration) -> Checked<String> {
    if let Some(declared) = op.yaml() {
        let file = declared.site.file().cloned().unwrap_or_default();
        return Ok(format!("# Declared in {file}\n")
            + &yaml(&Document::at(files, &declared.site)?.to_json())?);
    }
    let attribute = |slot: &AttributeSlot| {
        let default = slot.default.as_ref().map(|code| ("default", code.text.clone()));
        let keys = [Some(("type", slot.type_name())), default, Some(("doc", unwrapped(&slot.doc)))];
        (slot.name.to_string(), keys.into_iter().flatten().collect::<Value>())
    };
    let header = op.header();
    let attributes: Value = header.attributes.iter().map(attribute).collect();
    let declaration =
        json!({ "op": header.name, "doc": unwrapped(&header.doc), "attributes": attributes });
    Ok(format!("# A primitive, called as {}\n", op.usage()) + &yaml(&declaration)?)
}

/// The pass of this name or path, and its doc.
pub(super) fn read_pass(files: &dyn Files, name: &str) -> Checked<(Pass, String)> {
    let path = Folder::Passes.resolve(files, name, None)?;
    let is_pass = Kind::of(&files.document(&path)?) == Kind::Pass;
    let read = is_pass.then(|| read_pipeline(files, &path, &Overrides::default())).transpose()?;
    read.and_then(|mut pipeline| Some((pipeline.passes.pop()?.0, pipeline.doc))).ok_or_else(|| {
        Diagnostic::error("bad-pass", format!("`{path}` is not a pass"))
            .at(Site::yaml(&path), "this has no `engine`")
            .help("`tuck show pipeline` shows a pipeline")
    })
}

/// The target of this name or path.
pub(super) fn read_target(files: &dyn Files, name: &str) -> Checked<Target> {
    let overrides = Overrides { target: Some(name.into()), ..Overrides::default() };
    Ok(read_pipeline(files, "reference", &overrides)?.target)
}

/// The doc of one of a pipeline's passes. A [`Pass`] holds none, so that editing it reruns nothing.
pub(super) fn pass_doc(files: &dyn Files, pipeline: &Pipeline, pass: &Pass) -> String {
    let is_named =
        |file: &&Name| Path::new(&***file).file_stem().is_some_and(|stem| *stem == *pass.name);
    let entries = pipeline
        .passes
        .iter()
        .filter(|(entry, _)| entry.name == pass.name)
        .map(|(_, site)| site.clone());
    let sites = entries.chain(pipeline.included_from.keys().filter(is_named).map(Site::yaml));
    let mut written = sites.filter_map(|site| Some(Document::at(files, &site).ok()?.to_json()));
    let own = written.find(|mapping| mapping.get("engine").is_some());
    own.and_then(|own| own["doc"].as_str().map(unwrapped)).unwrap_or_default()
}
