//! A pipeline run on a model: the peak after each pass.

use std::cmp::Reverse;

use tuck_config::{Folder, Kind, Pipeline};
use tuck_driver::{Compilation, Header, Outcome, Request};
use tuck_ir::{Diagnostic, Name, Severity, Site, Size, Span};
use tuck_report::Stage;

use super::family::{files, lineage, pipeline_of};
use super::problems::placed;
use super::sheet::{Purpose, Sheet, pass_name};
use crate::{Lens, Problem, Source};

const NO_MODEL: &str =
    "Choose a program or an ONNX model (the setting `model`) to see the peak after each pass";
/// The most programs that are read in search of one to measure.
const MAX_CANDIDATES: usize = 8;

/// The request that runs a pipeline on a model. The settings' overrides are for their own pipeline
/// alone.
fn request(source: Source<'_>, model: &str) -> Request {
    let mut request = source.settings.request(model);
    if *request.pipeline != **source.path {
        request.pipeline = source.path.to_string();
        request.overrides.settings.clear();
    }
    request
}

/// The chosen model. Or else a program that the pipeline can read: one that names it, or the
/// nearest.
fn model(source: Source<'_>) -> Option<Name> {
    source.settings.model.clone().or_else(|| {
        let mut programs: Vec<_> = files(source, &["tuck"]).collect();
        programs.sort_by_cached_key(|program| {
            let nearness =
                program.split('/').zip(source.path.split('/')).take_while(|(a, b)| a == b).count();
            Reverse((pipeline_of(source, program).as_ref() == Some(source.path), nearness))
        });
        let reads = |program: &&Name| {
            source.db.compile(&request(source, program)).is_ok_and(|it| it.model().is_ok())
        };
        programs.into_iter().take(MAX_CANDIDATES).find(reads).cloned()
    })
}

/// For each pass, the scalar of this file that brings it in: its own name, an `include`, or
/// `extends`.
fn anchors(sheet: &Sheet<'_>, pipeline: &Pipeline) -> Vec<Option<Span>> {
    let anchor = |(index, (_, site)): (usize, &(_, Site))| {
        let chain =
            std::iter::successors(Some(site), |site| pipeline.included_from.get(site.file()?));
        let here = chain
            .take(pipeline.included_from.len() + 1)
            .find(|site| site.file() == Some(&sheet.path))?;
        let Site::Yaml { path, .. } = here else { return None };
        let first = sheet.cells.iter().find(|cell| cell.word.path == *path)?;
        // The pipeline records only the first line that includes a file.
        let repeats =
            pipeline.passes[..index].iter().filter(|(_, earlier)| earlier == site).count();
        let includes = sheet
            .with(Purpose::File(Folder::Pipelines))
            .filter(|cell| sheet.link(cell) == sheet.link(first));
        Some(includes.into_iter().nth(repeats).unwrap_or(first).word.span.clone())
    };
    pipeline.passes.iter().enumerate().map(anchor).collect()
}

pub(super) fn lenses(sheet: &Sheet<'_>) -> Vec<Lens> {
    let source = sheet.source();
    let lens = |span: &Span, title| Lens { span: span.clone(), title, needs_model: false };
    let is_readable = || source.db.pipeline(&sheet.path, &request(source, "").overrides).is_ok();
    let Some(top) = sheet.cells.first().filter(|_| sheet.kind == Kind::Pipeline && is_readable())
    else {
        return Vec::new();
    };
    let ask = |title| Lens { needs_model: true, ..lens(&top.word.span, title) };
    let Some(model) = model(source) else { return vec![ask(NO_MODEL.into())] };
    let name = crate::file_name(&model);
    let why = |errors: &[Diagnostic]| errors.first().map(ToString::to_string).unwrap_or_default();
    let start = source
        .db
        .compile(&request(source, &model))
        .map_err(Vec::from)
        .and_then(|it| Ok((Stage::after(&it, 0)?, it)));
    let (mut last, compilation) = match start {
        Ok(start) => start,
        Err(errors) => return vec![ask(format!("{name}: {}", why(&errors)))],
    };
    let mut lenses = vec![ask(format!("{name}: peak {} as read", Size(last.peak)))];
    let pipeline = compilation.pipeline();
    for (index, ((pass, site), anchor)) in
        pipeline.passes.iter().zip(anchors(sheet, pipeline)).enumerate()
    {
        let stage = Stage::after(&compilation, index + 1);
        let figures = stage
            .as_ref()
            .map_or_else(|errors| format!("fails: {}", why(errors)), |stage| figures(stage, &last));
        let label = if site.file() == Some(&sheet.path) {
            String::new()
        } else {
            format!("{}: ", pass.name)
        };
        lenses.extend(anchor.map(|span| lens(&span, format!("{label}{figures}"))));
        lenses.extend(overrides(sheet, &pass.name).map(|span| lens(span, figures.clone())));
        let Ok(stage) = stage else { break };
        last = stage;
    }
    lenses
}

/// The edits that set options of the passes of a name.
fn overrides<'s>(sheet: &'s Sheet<'_>, name: &'s str) -> impl Iterator<Item = &'s Span> {
    let edits = sheet
        .with(Purpose::EditedPass)
        .filter(|cell| sheet.field(cell.parent(), "override").is_some());
    edits.filter(move |cell| pass_name(&cell.word.value) == name).map(|cell| &cell.word.span)
}

fn figures(stage: &Stage, earlier: &Stage) -> String {
    let change =
        stage.change_from(earlier).map(|change| format!(" ({change})")).unwrap_or_default();
    let arena = stage.arena.map(|arena| format!(", arena {}", Size(arena))).unwrap_or_default();
    format!("peak {}{change}{arena}", Size(stage.peak))
}

/// The nearest pipeline that a file is part of, which may be the file itself, on its model.
fn compilation<'a>(source: Source<'a>, kind: Kind) -> Outcome<Compilation<'a>> {
    let lineage = lineage(source, source.path, kind);
    let Some(pipeline) = lineage.iter().find(|file| file.kind == Kind::Pipeline) else {
        return Err(Diagnostic::error("no-pipeline", "no pipeline uses this file")
            .help("list it in one")
            .into());
    };
    let no_model =
        || Diagnostic::error("no-model", "there is no model to run the pipeline on").help(NO_MODEL);
    let model = model(pipeline.source()).ok_or_else(no_model)?;
    Ok(source.db.compile(&request(pipeline.source(), &model))?)
}

/// The faults of a file that show only when it meets a model, such as a priority for a value that
/// isn't there.
pub(super) fn plan_problems(sheet: &Sheet<'_>) -> Vec<Problem> {
    let source = sheet.source();
    // A model that is only a guess need not suit the pipeline.
    let Some(compilation) =
        source.settings.model.as_ref().and_then(|_| compilation(source, sheet.kind).ok())
    else {
        return Vec::new();
    };
    let count = compilation.pipeline().passes.len();
    let errors = compilation.after(count).err().unwrap_or_default();
    let warnings = compilation.notes(count).filter(|note| note.severity == Severity::Warning);
    let is_in_yaml = |fault: &&Diagnostic| {
        fault.labels.iter().any(|label| matches!(label.site, Site::Yaml { .. }))
    };
    placed(sheet, errors.iter().chain(warnings).filter(is_in_yaml))
}

pub(super) fn lowered(source: Source<'_>, offset: Option<usize>) -> Outcome<String> {
    let sheet = Sheet::of(source)
        .ok_or_else(|| Diagnostic::error("no-pipeline", "this is not one of tuck's files"))?;
    let compilation = compilation(source, sheet.kind)?;
    let pipeline = compilation.pipeline();
    let holds = |span: &Span| offset.is_some_and(|offset| span.contains(&offset));
    let is_here = |((pass, _), anchor): (&(tuck_config::Pass, _), Option<Span>)| {
        anchor.iter().chain(overrides(&sheet, &pass.name)).any(holds)
    };
    let last = pipeline.passes.iter().zip(anchors(&sheet, pipeline)).rposition(is_here);
    let ir = compilation.after(last.map_or(pipeline.passes.len(), |last| last + 1))?;
    Ok(format!("{}{ir}", Header::lines_for(compilation.request())))
}
