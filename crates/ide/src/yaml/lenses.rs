//! A pipeline run on a model: the peak after each pass.

use std::cmp::Reverse;

use tuck_config::{Folder, Kind, ListedPass, Pipeline};
use tuck_driver::{Compilation, Header, Outcome, Request};
use tuck_ir::{Diagnostic, Name, Severity, Site, Size, Span};
use tuck_report::Stage;

use super::family::{lineage, pipeline_of};
use super::file::YamlFile;
use super::links::pass_name;
use super::problems::placed;
use super::scalar::Purpose;
use crate::answers::{Lens, Problem};
use crate::context::FileContext;
use crate::paths::{FileType, display_name};

const NO_MODEL: &str =
    "Choose a program or an ONNX model (the setting `model`) to see the peak after each pass";
/// The most programs that are read in search of one to measure.
const MAX_CANDIDATES: usize = 8;

/// The request that runs a pipeline on a model. The settings' overrides are for their own pipeline
/// alone.
fn request(context: FileContext<'_>, model: &str) -> Request {
    let mut request = context.settings.request(model);
    if *request.pipeline != **context.path {
        request.pipeline = context.path.to_string();
        request.overrides.settings.clear();
    }
    request
}

/// The chosen model. Or else a program that the pipeline can read: one that names it, or the
/// nearest.
fn model(context: FileContext<'_>) -> Option<Name> {
    if let Some(chosen) = &context.settings.model {
        return Some(chosen.clone());
    }
    let mut programs: Vec<_> = context.files(FileType::Program).collect();
    programs.sort_by_cached_key(|program| {
        let names_it = pipeline_of(context, program).as_ref() == Some(context.path);
        let folders = program.split('/').zip(context.path.split('/'));
        let shared_folders = folders.take_while(|(a, b)| a == b).count();
        Reverse((names_it, shared_folders))
    });
    let can_be_read = |program: &&Name| {
        let compilation = context.db.compile(&request(context, program));
        compilation.is_ok_and(|compilation| compilation.model().is_ok())
    };
    programs.into_iter().take(MAX_CANDIDATES).find(can_be_read).cloned()
}

/// The scalar of this file that brings in the pass at an index: its own name, an `include`, or
/// `extends`.
fn anchor(yaml: &YamlFile<'_>, pipeline: &Pipeline, index: usize) -> Option<Span> {
    let site = &pipeline.passes[index].site;
    // From where the pass is listed, go up through the files that include it.
    let upwards =
        std::iter::successors(Some(site), |site| pipeline.included_from.get(site.file()?));
    let mut upwards = upwards.take(pipeline.included_from.len() + 1);
    let Site::Yaml { path, .. } = upwards.find(|site| site.file() == Some(&yaml.path))? else {
        return None;
    };
    let first = yaml.scalars.iter().find(|scalar| scalar.word.path == *path)?;

    // The pipeline records only the first line that includes a file. So the nth time that a pass
    // comes round, it is from the nth such line.
    let repeats = pipeline.passes[..index].iter().filter(|earlier| earlier.site == *site).count();
    let includes = yaml.with(Purpose::File(Folder::Pipelines));
    let mut includes = includes.filter(|scalar| yaml.link(scalar) == yaml.link(first));
    Some(includes.nth(repeats).unwrap_or(first).word.span.clone())
}

pub(super) fn lenses(yaml: &YamlFile<'_>) -> Vec<Lens> {
    let context = yaml.context();
    let Some(top) = yaml.scalars.first() else { return Vec::new() };
    // A pipeline that can't be read has problems to show instead.
    if yaml.kind != Kind::Pipeline
        || context.db.pipeline(&yaml.path, &request(context, "").overrides).is_err()
    {
        return Vec::new();
    }

    // The top of the file says which model is measured, and a click there chooses another.
    let heading = |title| Lens { span: top.word.span.clone(), title, needs_model: true };
    let Some(model) = model(context) else { return vec![heading(NO_MODEL.into())] };
    let name = display_name(&model);
    let failure = |errors: &[Diagnostic]| vec![heading(format!("{name}: {}", first(errors)))];
    let compilation = match context.db.compile(&request(context, &model)) {
        Ok(compilation) => compilation,
        Err(error) => return failure(&[error]),
    };
    let as_read = match Stage::after(&compilation, 0) {
        Ok(stage) => stage,
        Err(errors) => return failure(&errors),
    };

    let mut lenses = vec![heading(format!("{name}: peak {} as read", Size(as_read.peak)))];
    lenses.extend(pass_lenses(yaml, &compilation, as_read));
    lenses
}

fn first(errors: &[Diagnostic]) -> String {
    errors.first().map(ToString::to_string).unwrap_or_default()
}

/// The figures after each pass, up to the first that fails.
fn pass_lenses(yaml: &YamlFile<'_>, compilation: &Compilation<'_>, as_read: Stage) -> Vec<Lens> {
    let pipeline = compilation.pipeline();
    let mut lenses = Vec::new();
    let mut previous = as_read;
    for (index, ListedPass { pass, site }) in pipeline.passes.iter().enumerate() {
        let stage = Stage::after(compilation, index + 1);
        let figures = match &stage {
            Ok(stage) => figures(stage, &previous),
            Err(errors) => format!("fails: {}", first(errors)),
        };

        if let Some(span) = anchor(yaml, pipeline, index) {
            // An `include` has a lens for each of its passes, so each must say which it is.
            let is_listed_here = site.file() == Some(&yaml.path);
            let title =
                if is_listed_here { figures.clone() } else { format!("{}: {figures}", pass.name) };
            lenses.push(Lens { span, title, needs_model: false });
        }
        for span in overrides(yaml, &pass.name) {
            lenses.push(Lens { span: span.clone(), title: figures.clone(), needs_model: false });
        }

        let Ok(stage) = stage else { break };
        previous = stage;
    }
    lenses
}

/// The edits that set options of the passes of a name.
fn overrides<'s>(yaml: &'s YamlFile<'_>, name: &'s str) -> impl Iterator<Item = &'s Span> {
    let edits = yaml
        .with(Purpose::EditedPass)
        .filter(|scalar| yaml.field(scalar.parent(), "override").is_some());
    edits
        .filter(move |scalar| pass_name(&scalar.word.value) == name)
        .map(|scalar| &scalar.word.span)
}

fn figures(stage: &Stage, earlier: &Stage) -> String {
    let mut text = format!("peak {}", Size(stage.peak));
    if let Some(change) = stage.change_from(earlier) {
        text += &format!(" ({change})");
    }
    if let Some(arena) = stage.arena {
        text += &format!(", arena {}", Size(arena));
    }
    text
}

/// The nearest pipeline that a file is part of, which may be the file itself, on its model.
pub(super) fn compilation<'a>(context: FileContext<'a>, kind: Kind) -> Outcome<Compilation<'a>> {
    let lineage = lineage(context, context.path, kind);
    let Some(pipeline) = lineage.iter().find(|file| file.kind == Kind::Pipeline) else {
        return Err(Diagnostic::error("no-pipeline", "no pipeline uses this file")
            .help("list it in one")
            .into());
    };
    let no_model =
        || Diagnostic::error("no-model", "there is no model to run the pipeline on").help(NO_MODEL);
    let model = model(pipeline.context()).ok_or_else(no_model)?;
    Ok(context.db.compile(&request(pipeline.context(), &model))?)
}

/// The faults of a file that show only when it meets a model, such as a priority for a value that
/// isn't there.
pub(super) fn plan_problems(yaml: &YamlFile<'_>) -> Vec<Problem> {
    let context = yaml.context();
    // A model that is only a guess need not suit the pipeline.
    if context.settings.model.is_none() {
        return Vec::new();
    }
    let Ok(compilation) = compilation(context, yaml.kind) else { return Vec::new() };

    let count = compilation.pipeline().passes.len();
    let errors = compilation.after(count).err().unwrap_or_default();
    let warnings = compilation.notes(count).filter(|note| note.severity == Severity::Warning);
    let is_in_yaml = |fault: &&Diagnostic| {
        fault.labels.iter().any(|label| matches!(label.site, Site::Yaml { .. }))
    };
    placed(yaml, errors.iter().chain(warnings).filter(is_in_yaml))
}

pub(super) fn lowered(context: FileContext<'_>, offset: Option<usize>) -> Outcome<String> {
    let yaml = YamlFile::of(context)
        .ok_or_else(|| Diagnostic::error("no-pipeline", "this is not one of tuck's files"))?;
    let compilation = compilation(context, yaml.kind)?;
    let pipeline = compilation.pipeline();

    // Of the passes that one `include` brings in, the last is shown.
    let is_here = |span: &Span| offset.is_some_and(|offset| span.contains(&offset));
    let mut count = pipeline.passes.len();
    for (index, ListedPass { pass, .. }) in pipeline.passes.iter().enumerate() {
        let anchor = anchor(&yaml, pipeline, index);
        if anchor.iter().chain(overrides(&yaml, &pass.name)).any(is_here) {
            count = index + 1;
        }
    }
    let ir = compilation.after(count)?;
    Ok(format!("{}{ir}", Header::lines_for(compilation.request())))
}
