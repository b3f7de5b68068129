//! The faults of a file that can be found without running a pass.

use serde_json::{Map, json};
use tuck_config::{BUILT_IN, Document, Files, Kind, Overrides, Pipeline, read_ops, read_pipeline};
use tuck_ir::{Diagnostic, Label, Name, Site, Span};

use super::family::{descendants, lineage};
use super::ops::ops;
use super::repair::line_at;
use super::sheet::Sheet;
use crate::{Edit, Fix, Location, Problem};

/// The path of the pipeline that is made up to hold the file being checked.
const FRAME: &str = "<frame>.yaml";

/// The files, and that pipeline.
struct Framed<F> {
    files: F,
    frame: String,
}

impl<F: Files> Files for Framed<F> {
    fn document(&self, path: &Name) -> Result<Document, Diagnostic> {
        if &**path == FRAME { Document::parse(path, &self.frame) } else { self.files.document(path) }
    }

    fn built_in(&self) -> Vec<Name> {
        self.files.built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.files.engines()
    }
}

/// Reads a file as the only part of a pipeline, so that no fault of its users can hide one of its own.
/// It still has their parameters.
fn read_alone(sheet: &Sheet<'_>) -> Result<Pipeline, Diagnostic> {
    let (files, path) = (sheet.source().db.yaml(), &*sheet.path);
    let mut frame = match sheet.kind {
        Kind::Pipeline => json!({ "extends": path }),
        Kind::Pass => json!({ "passes": [path] }),
        Kind::Target => json!({ "passes": [], "target": path }),
        Kind::Ops => read_ops(&files.document(&sheet.path)?).map(|_| json!({ "passes": [] }))?,
    };
    let mut parameters = Map::new();
    for user in lineage(sheet.source(), &sheet.path, sheet.kind).iter().skip(1) {
        let declared = files.document(&user.path).map(|document| document.to_json()["parameters"].take());
        parameters.extend(declared.ok().and_then(|declared| declared.as_object().cloned()).unwrap_or_default());
    }
    frame["parameters"] = parameters.into();
    read_pipeline(&Framed { files, frame: frame.to_string() }, FRAME, &Overrides::default())
}

pub(super) fn problems(sheet: &Sheet<'_>) -> Vec<Problem> {
    if sheet.path.starts_with(BUILT_IN) {
        return Vec::new();
    }
    let (pipeline, ops) = (read_alone(sheet), ops(sheet));
    let mut faults = Vec::from_iter(pipeline.as_ref().err().cloned());
    if let Some(ops) = ops {
        let passes = pipeline.iter().filter(|_| ops.is_complete).flat_map(|pipeline| &pipeline.passes);
        faults.extend(passes.flat_map(|(pass, _)| tuck_rewrite::check_pass(&ops.library, pass)));
        faults.extend(ops.faults.into_iter().filter(|fault| ops.is_complete || fault.code != "unknown-op"));
    }
    placed(sheet, faults.iter())
}

/// The problems for those diagnostics that lie in a file, or in one that it leads to.
pub(super) fn placed<'d>(sheet: &Sheet<'_>, diagnostics: impl Iterator<Item = &'d Diagnostic>) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    for problem in diagnostics.filter_map(|diagnostic| problem(sheet, diagnostic)) {
        if !problems.iter().any(|known| (&known.span, &known.message) == (&problem.span, &problem.message)) {
            problems.push(problem);
        }
    }
    problems.sort_by_key(|problem| problem.span.start);
    problems
}

fn problem(sheet: &Sheet<'_>, diagnostic: &Diagnostic) -> Option<Problem> {
    let source = sheet.source();
    let place = |label: &Label| {
        let found = source.db.locate(&label.site, None)?;
        Some((Location { span: visible(found.text, found.span), file: found.file }, label.text.clone()))
    };
    let is_real = |label: &&Label| !matches!(&label.site, Site::Yaml { file, .. } if &**file == FRAME);
    let mut related: Vec<_> = diagnostic.labels.iter().filter(is_real).filter_map(place).collect();
    let main = related.first().map(|(main, _)| main.clone());
    let span = match (related.iter().position(|(place, _)| place.file == sheet.path), &main) {
        (Some(here), _) => related.remove(here).0.span,
        (None, Some(main)) => way_to(sheet, &main.file)?,
        (None, None) => sheet.cells.first().map_or(0..0, |cell| cell.word.span.clone()),
    };
    for user in sheet.users() {
        related.extend(
            user.links_to(&sheet.path).map(|cell| (user.location(&cell.word.span), "included from here".into())),
        );
    }
    related.dedup();
    let elsewhere = main.as_ref().filter(|main| main.file != sheet.path);
    let prefix = elsewhere.map(|main| format!("in `{}`: ", main.file.rsplit(['/', '\\']).next().unwrap_or_default()));
    let help = diagnostic.help.as_ref().map(|help| format!("\n{help}"));
    Some(Problem {
        span,
        severity: diagnostic.severity,
        code: diagnostic.code,
        message: [prefix.unwrap_or_default(), diagnostic.message.clone(), help.unwrap_or_default()].concat(),
        related,
        fixes: main.and_then(|main| respelling(sheet, diagnostic, main)).into_iter().collect(),
    })
}

/// The scalar of this file that leads to another file.
fn way_to(sheet: &Sheet<'_>, file: &Name) -> Option<Span> {
    let leads = |(path, folder): (Name, _)| {
        path == *file
            || descendants(sheet.source(), &path, super::family::kind_in(folder)).iter().any(|it| it.path == *file)
    };
    sheet.cells.iter().find(|cell| sheet.link(cell).is_some_and(leads)).map(|cell| cell.word.span.clone())
}

/// A span that an editor can show: an empty one becomes the rest of its line, or the last character before it.
fn visible(text: &str, span: Span) -> Span {
    if !span.is_empty() {
        return span;
    }
    let rest = text[span.start..line_at(text, span.start).end].trim_end();
    let before = text[..span.start].trim_end();
    match before.char_indices().next_back() {
        Some((last, _)) if rest.is_empty() => last..before.len(),
        _ => span.start..span.start + rest.len(),
    }
}

fn respelling(sheet: &Sheet<'_>, diagnostic: &Diagnostic, Location { file, span }: Location) -> Option<Fix> {
    let typo = diagnostic.typo.as_ref().filter(|_| !file.starts_with(BUILT_IN))?;
    let start = span.start + sheet.source().db.text(&file)?[span].find(&typo.written)?;
    let location = Location { file, span: start..start + typo.written.len() };
    Some(Fix {
        title: format!("Change `{}` to `{}`", typo.written, typo.meant),
        edits: vec![Edit { location, text: typo.meant.clone() }],
    })
}
