//! The faults of a file that can be found without running a pass.

use serde_json::{Map, json};
use tuck_config::{BUILT_IN, Document, Files, Kind, Overrides, Pipeline, read_ops, read_pipeline};
use tuck_ir::{Diagnostic, Label, Name, Site, Span, Typo};

use super::family::{descendants, lineage};
use super::ops::ops;
use super::repair::line_at;
use super::sheet::{Cell, Purpose, Sheet};
use crate::problem::Placing;
use crate::{Edit, Location, Problem};

/// The path of the pipeline that is made up to hold the file being checked.
const FRAME: &str = "<frame>.yaml";

/// The files, and that pipeline.
struct Framed<F> {
    files: F,
    frame: String,
}

impl<F: Files> Files for Framed<F> {
    fn document(&self, path: &Name) -> Result<Document, Diagnostic> {
        if &**path == FRAME {
            Document::parse(path, &self.frame)
        } else {
            self.files.document(path)
        }
    }

    fn built_in(&self) -> Vec<Name> {
        self.files.built_in()
    }

    fn engines(&self) -> Vec<Name> {
        self.files.engines()
    }
}

/// Reads a file as the only part of a pipeline, so that no fault of its users can hide one of its
/// own. It still has their parameters.
pub(super) fn read_alone(sheet: &Sheet<'_>) -> Result<Pipeline, Diagnostic> {
    let (files, path) = (sheet.source().db.yaml(), &*sheet.path);
    let mut frame = match sheet.kind {
        Kind::Pipeline => json!({ "extends": path }),
        Kind::Pass => json!({ "passes": [path] }),
        Kind::Target => json!({ "passes": [], "target": path }),
        Kind::Ops => read_ops(&files.document(&sheet.path)?).map(|_| json!({ "passes": [] }))?,
    };
    let mut parameters = Map::new();
    for user in lineage(sheet.source(), &sheet.path, sheet.kind).iter().skip(1) {
        let declared =
            files.document(&user.path).map(|document| document.to_json()["parameters"].take());
        parameters.extend(
            declared.ok().and_then(|declared| declared.as_object().cloned()).unwrap_or_default(),
        );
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
    faults.extend(
        pipeline.as_ref().err().map(|first| broken_links(sheet, first)).unwrap_or_default(),
    );
    if let Some(ops) = ops {
        let passes =
            pipeline.iter().filter(|_| ops.is_complete).flat_map(|pipeline| &pipeline.passes);
        faults.extend(passes.flat_map(|(pass, _)| tuck_rewrite::check_pass(&ops.library, pass)));
        faults.extend(
            ops.faults.into_iter().filter(|fault| ops.is_complete || fault.code != "unknown-op"),
        );
    }
    placed(sheet, faults.iter())
}

/// The reading of a pipeline stops at its first fault, so the file's other names and paths are
/// tried one by one.
fn broken_links(sheet: &Sheet<'_>, first: &Diagnostic) -> Vec<Diagnostic> {
    let files = sheet.source().db.yaml();
    if files.document(&sheet.path).is_err() {
        return Vec::new();
    }
    let is_reported = |cell: &Cell| {
        let entry = if cell.is_key() { cell.parent() } else { &cell.word.path };
        let is_within = |label: &Label| matches!(&label.site, Site::Yaml { file, path, .. } if *file == sheet.path && path.starts_with(entry));
        first.labels.iter().any(is_within)
    };
    let fault = |cell: &Cell| {
        let Purpose::File(folder) = cell.purpose else { return None };
        let read = folder
            .resolve(&files, &cell.word.value, Some(&sheet.path))
            .and_then(|path| files.document(&path));
        let site =
            Site::Yaml { file: sheet.path.clone(), path: cell.word.path.clone(), within: None };
        Some(read.err()?.at(site, "named here"))
    };
    sheet
        .cells
        .iter()
        .filter(|cell| !cell.word.span.is_empty() && !is_reported(cell))
        .filter_map(fault)
        .collect()
}

/// The problems for those diagnostics that lie in a file, or in one that it leads to.
pub(super) fn placed<'d>(
    sheet: &Sheet<'_>,
    diagnostics: impl Iterator<Item = &'d Diagnostic>,
) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    for mut problem in diagnostics.filter_map(|diagnostic| sheet.problem(diagnostic)) {
        if !problems
            .iter()
            .any(|known| (&known.span, &known.message) == (&problem.span, &problem.message))
        {
            for user in sheet.users() {
                let links = user.links_to(&sheet.path);
                problem.related.extend(
                    links.map(|cell| (user.location(&cell.word.span), "included from here".into())),
                );
            }
            problem.related.dedup();
            problems.push(problem);
        }
    }
    problems.sort_by_key(|problem| problem.span.start);
    problems
}

impl Placing for Sheet<'_> {
    fn path(&self) -> &Name {
        &self.path
    }

    fn locate(&self, label: &Label) -> Option<Location> {
        let site =
            Some(&label.site).filter(|site| site.file().is_none_or(|file| &**file != FRAME))?;
        let found = self.source().db.locate(site, None)?;
        Some(Location { span: visible(found.text, found.span), file: found.file })
    }

    fn stand_in(&self, main: Option<&Location>) -> Option<Span> {
        match main {
            Some(main) => way_to(self, &main.file),
            None => Some(self.cells.first().map_or(0..0, |cell| cell.word.span.clone())),
        }
    }

    fn respelling(&self, Location { file, span }: &Location, typo: &Typo) -> Option<Edit> {
        let text = self.source().db.text(file).filter(|_| !file.starts_with(BUILT_IN))?;
        let start = span.start + text[span.clone()].find(&typo.written)?;
        let location = Location { file: file.clone(), span: start..start + typo.written.len() };
        Some(Edit { location, text: typo.meant.clone() })
    }
}

/// The scalar of this file that leads to another file.
fn way_to(sheet: &Sheet<'_>, file: &Name) -> Option<Span> {
    let leads = |(path, folder): (Name, _)| {
        path == *file
            || descendants(sheet.source(), &path, super::family::kind_in(folder))
                .iter()
                .any(|it| it.path == *file)
    };
    sheet
        .cells
        .iter()
        .find(|cell| sheet.link(cell).is_some_and(leads))
        .map(|cell| cell.word.span.clone())
}

/// A span that an editor can show: an empty one becomes the rest of its line, or the last character
/// before it.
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
