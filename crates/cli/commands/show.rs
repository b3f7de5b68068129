//! `tuck show`.

use clap::{Args, Subcommand, ValueEnum};
use serde_json::{Value as Json, json};
use tuck_config::{Document, Files, Kind, ListedPass, Overrides, Pipeline, read_pipeline};
use tuck_driver::Outcome;
use tuck_ir::Diagnostic;
use tuck_ops::{Checked, Declaration, Oracle};

use crate::cli::catalogue::{DocumentedPass, PLAIN_PIPELINE, all_passes};
use crate::cli::options::PipelineOptions;
use crate::cli::output::deliver;
use crate::cli::reference::{Page, unwrapped};
use crate::cli::session::Session;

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
    /// The JSON Schema of a kind of YAML file, or of the plan that `--emit json` prints
    Schema { kind: FileKind },
    /// The CMake function `tuck_add_model`, which builds a model as a library
    Cmake,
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
    Plan,
}

impl FileKind {
    fn schema(self) -> Json {
        match self {
            Self::Pipeline => Kind::Pipeline.schema(),
            Self::Pass => Kind::Pass.schema(),
            Self::Op => Kind::Ops.schema(),
            Self::Target => Kind::Target.schema(),
            Self::Plan => tuck_report::json_schema(),
        }
    }
}

impl Arguments {
    pub(crate) fn run(&self, session: &Session) -> Outcome<()> {
        let db = &session.db;
        let files = &db.yaml();
        let open = |within: &Within| db.pipeline(&within.pipeline, &Overrides::default());
        let text = match &self.subject {
            Subject::Pipeline { name, changes } => {
                let (pipeline, _) = db.pipeline(name, &changes.overrides())?;
                to_yaml(&pipeline.expanded(files)?)?
            }
            Subject::Pass { name, within } => {
                let (pipeline, _) = open(within)?;
                show_pass(files, pipeline, name)?
            }
            Subject::Op { name, within } => {
                let (_, oracle) = open(within)?;
                show_op(files, oracle.library().get(name)?)?
            }
            Subject::Target { name } => show_target(files, name)?,
            Subject::Cmake => include_str!("../../../cmake/Tuck.cmake").into(),
            Subject::Schema { kind } => format!("{:#}\n", kind.schema()),
            Subject::Reference { page, within } => {
                let (_, oracle) = open(within)?;
                page.text(oracle.library())
            }
        };
        Ok(deliver(&text)?)
    }
}

/// A target, with the ops and passes of its back end written in place.
fn show_target(files: &dyn Files, name: &str) -> Checked<String> {
    let overrides = Overrides { target: Some(name.into()), ..Overrides::default() };
    let pipeline = read_pipeline(files, PLAIN_PIPELINE, &overrides)?;
    let plain = read_pipeline(files, PLAIN_PIPELINE, &Overrides::default())?;
    let is_its_own = |listed: &&ListedPass| plain.passes.iter().all(|it| it.site != listed.site);
    let passes = pipeline.passes.iter().filter(is_its_own).map(|listed| &listed.pass);
    let passes: Vec<_> = passes.map(|pass| json!({ &*pass.name: pass.expanded() })).collect();

    let mut keys = json!(pipeline.target);
    if !pipeline.ops.is_empty() {
        keys["ops"] = pipeline.expanded(files)?["ops"].take();
    }
    if !passes.is_empty() {
        keys["passes"] = passes.into();
    }
    to_yaml(&keys)
}

/// A pass as the pipeline has it, with the options that it sets, or else as its own file does.
fn show_pass(files: &dyn Files, pipeline: &Pipeline, name: &str) -> Checked<String> {
    let DocumentedPass { pass, doc } = match all_passes(pipeline).find(|it| *it.name == *name) {
        Some(pass) => DocumentedPass::in_pipeline(files, pipeline, pass),
        None => DocumentedPass::read(files, name)?,
    };
    let mut text = String::new();
    if !doc.is_empty() {
        text += &to_yaml(&json!({ "doc": doc }))?;
    }
    Ok(text + &to_yaml(&pass.expanded())?)
}

fn show_op(files: &dyn Files, op: &Declaration) -> Checked<String> {
    let Some(declared) = op.yaml() else { return show_primitive(op) };
    let file = declared.site.file().cloned().unwrap_or_default();
    let declaration = to_yaml(&Document::at(files, &declared.site)?.to_json())?;
    Ok(format!("# Declared in {file}\n{declaration}"))
}

/// A primitive is declared in Rust, but is shown as if it were in YAML.
fn show_primitive(op: &Declaration) -> Checked<String> {
    let header = op.header();
    let mut attributes = json!({});
    for attribute in &header.attributes {
        let keys = &mut attributes[&*attribute.name];
        keys["type"] = attribute.type_name().into();
        if let Some(default) = &attribute.default {
            keys["default"] = default.text.as_str().into();
        }
        keys["doc"] = unwrapped(&attribute.doc).into();
    }
    let declaration =
        json!({ "op": header.name, "doc": unwrapped(&header.doc), "attributes": attributes });
    Ok(format!("# A primitive, called as {}\n{}", op.usage(), to_yaml(&declaration)?))
}

fn to_yaml(value: &Json) -> Checked<String> {
    serde_yaml::to_string(value).map_err(Diagnostic::bug)
}
