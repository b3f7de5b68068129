//! The faults of a file that can be found without running a pass.

use serde_json::{Map, Value, json};
use tuck_config::{
    BUILT_IN, Document, Files, Kind, ListedPass, Overrides, Pipeline, read_ops, read_pipeline,
};
use tuck_ir::{Cause, Diagnostic, Label, Name, Site, Span, Typo};

use super::family::{descendants, lineage};
use super::file::YamlFile;
use super::links::{FileLink, kind_in};
use super::ops::ops;
use super::scalar::{Purpose, YamlScalar};
use crate::answers::{Edit, Location, Problem, RelatedPlace};
use crate::problem::PlacesProblems;
use crate::spans::line_at;

/// The path of the pipeline that is made up to hold the file being checked.
const FRAME: &str = "<frame>.yaml";

/// The files, and that pipeline.
struct FilesWithFrame<F> {
    files: F,
    frame: String,
}

impl<F: Files> Files for FilesWithFrame<F> {
    fn document(&self, path: &Name) -> Result<Document, Diagnostic> {
        if &**path == FRAME {
            Document::parse(path, &self.frame)
        } else {
            self.files.document(path)
        }
    }

    fn text(&self, path: &Name) -> Result<String, Diagnostic> {
        self.files.text(path)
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
pub(super) fn read_alone(yaml: &YamlFile<'_>) -> Result<Pipeline, Diagnostic> {
    let files = yaml.context().db.yaml();
    let path = &*yaml.path;
    let mut frame = match yaml.kind {
        Kind::Pipeline => json!({ "extends": path }),
        Kind::Pass => json!({ "passes": [path] }),
        Kind::Target => json!({ "passes": [], "target": path }),
        Kind::Ops => {
            for op in read_ops(&files.document(&yaml.path)?)? {
                op.check_c_file(&files)?;
            }
            json!({ "passes": [] })
        }
    };
    let mut parameters = Map::new();
    for user in lineage(yaml.context(), &yaml.path, yaml.kind).iter().skip(1) {
        if let Ok(document) = files.document(&user.path)
            && let Value::Object(declared) = document.to_json()["parameters"].take()
        {
            parameters.extend(declared);
        }
    }
    frame["parameters"] = parameters.into();
    read_pipeline(&FilesWithFrame { files, frame: frame.to_string() }, FRAME, &Overrides::default())
}

pub(super) fn problems(yaml: &YamlFile<'_>) -> Vec<Problem> {
    if yaml.path.starts_with(BUILT_IN) {
        return Vec::new();
    }
    let pipeline = read_alone(yaml);
    let mut faults = Vec::new();
    if let Err(fault) = &pipeline {
        faults.push(fault.clone());
        faults.extend(broken_links(yaml, fault));
    }

    // While some op is missing, a call of an unknown one may well be right.
    if let Some(ops) = ops(yaml) {
        if let Ok(pipeline) = &pipeline
            && ops.is_complete
        {
            for ListedPass { pass, .. } in &pipeline.passes {
                faults.extend(tuck_rewrite::check_pass(&ops.library, pass));
            }
        }
        let is_certain = |fault: &Diagnostic| ops.is_complete || fault.cause != Cause::UnknownOp;
        faults.extend(ops.faults.into_iter().filter(is_certain));
    }
    placed(yaml, faults.iter())
}

/// The reading of a pipeline stops at its first fault, so the file's other names and paths are
/// tried one by one.
fn broken_links(yaml: &YamlFile<'_>, first: &Diagnostic) -> Vec<Diagnostic> {
    let files = yaml.context().db.yaml();
    if files.document(&yaml.path).is_err() {
        return Vec::new();
    }

    let mut faults = Vec::new();
    for scalar in &yaml.scalars {
        let Purpose::File(folder) = scalar.purpose else { continue };
        if scalar.word.span.is_empty() || points_into(first, yaml, scalar) {
            continue;
        }
        let path = folder.resolve(&files, &scalar.word.value, Some(&yaml.path));
        if let Err(fault) = path.and_then(|path| files.document(&path)) {
            let site = Site::Yaml {
                file: yaml.path.clone(),
                path: scalar.word.path.clone(),
                within: None,
            };
            faults.push(fault.at(site, "named here"));
        }
    }
    faults
}

/// Whether a fault has a place within the entry that a scalar names.
fn points_into(fault: &Diagnostic, yaml: &YamlFile<'_>, scalar: &YamlScalar) -> bool {
    fault.labels.iter().any(|label| match &label.site {
        Site::Yaml { file, path, .. } => *file == yaml.path && path.starts_with(scalar.node_path()),
        _ => false,
    })
}

/// The problems for those diagnostics that lie in a file, or in one that it leads to.
pub(super) fn placed<'d>(
    yaml: &YamlFile<'_>,
    diagnostics: impl Iterator<Item = &'d Diagnostic>,
) -> Vec<Problem> {
    let mut problems: Vec<Problem> = Vec::new();
    for mut problem in diagnostics.filter_map(|diagnostic| yaml.problem(diagnostic)) {
        let is_same =
            |known: &Problem| known.span == problem.span && known.message == problem.message;
        if problems.iter().any(is_same) {
            continue;
        }
        for user in yaml.users() {
            for link in user.links_to(&yaml.path) {
                let location = user.location(&link.word.span);
                problem.related.push(RelatedPlace { location, text: "included from here".into() });
            }
        }
        problem.related.dedup();
        problems.push(problem);
    }
    problems.sort_by_key(|problem| problem.span.start);
    problems
}

impl PlacesProblems for YamlFile<'_> {
    fn path(&self) -> &Name {
        &self.path
    }

    fn locate(&self, label: &Label) -> Option<Location> {
        if label.site.file().is_some_and(|file| &**file == FRAME) {
            return None;
        }
        let found = self.context().db.locate(&label.site, None)?;
        Some(Location { span: visible(found.text, found.span), file: found.file })
    }

    fn stand_in(&self, main: Option<&Location>) -> Option<Span> {
        match main {
            Some(main) => way_to(self, &main.file),
            None => Some(self.scalars.first().map_or(0..0, |scalar| scalar.word.span.clone())),
        }
    }

    fn respelling(&self, Location { file, span }: &Location, typo: &Typo) -> Option<Edit> {
        let text = self.context().db.text(file).filter(|_| !file.starts_with(BUILT_IN))?;
        let start = span.start + text[span.clone()].find(&typo.written)?;
        let location = Location { file: file.clone(), span: start..start + typo.written.len() };
        Some(Edit { location, text: typo.meant.clone() })
    }
}

/// The scalar of this file that leads to another file.
fn way_to(yaml: &YamlFile<'_>, file: &Name) -> Option<Span> {
    let leads_there = |link: FileLink| {
        let reached = || descendants(yaml.context(), &link.path, kind_in(link.folder));
        link.path == *file || reached().iter().any(|other| other.path == *file)
    };
    let scalar = yaml.scalars.iter().find(|scalar| yaml.link(scalar).is_some_and(leads_there))?;
    Some(scalar.word.span.clone())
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
