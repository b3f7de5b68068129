//! Looking up a pass or a target by itself, for `tuck list` and `tuck show`.

use std::path::Path;

use tuck_config::{
    Document, Files, Folder, Kind, ListedPass, Overrides, Pass, Pipeline, Target, read_pipeline,
};
use tuck_ir::{Diagnostic, Site};
use tuck_ops::Checked;

use super::reference::unwrapped;

/// The built-in pipeline that has no ops or rules of its own.
pub(crate) const PLAIN_PIPELINE: &str = "reference";

/// A [`Pass`] holds no doc, so that editing one reruns nothing.
pub(crate) struct DocumentedPass {
    pub(crate) pass: Pass,
    pub(crate) doc: String,
}

impl DocumentedPass {
    /// The pass of this name or path.
    pub(crate) fn read(files: &dyn Files, name: &str) -> Checked<Self> {
        let path = Folder::Passes.resolve(files, name, None)?;
        if Kind::of(&files.document(&path)?) == Kind::Pass {
            // A pass's file reads as a pipeline of that one pass.
            let mut pipeline = read_pipeline(files, &path, &Overrides::default())?;
            if let Some(ListedPass { pass, .. }) = pipeline.passes.pop() {
                return Ok(Self { pass, doc: pipeline.doc });
            }
        }
        Err(Diagnostic::error("bad-pass", format!("`{path}` is not a pass"))
            .at(Site::yaml(&path), "this has no `engine`")
            .help("`tuck show pipeline` shows a pipeline"))
    }

    /// One of a pipeline's passes.
    pub(crate) fn in_pipeline(files: &dyn Files, pipeline: &Pipeline, pass: &Pass) -> Self {
        Self { pass: pass.clone(), doc: find_doc(files, pipeline, pass).unwrap_or_default() }
    }
}

/// A pass is defined where the pipeline lists it, or else in an included file of its name.
fn find_doc(files: &dyn Files, pipeline: &Pipeline, pass: &Pass) -> Option<String> {
    let mut sites = Vec::new();
    for ListedPass { pass: listed, site } in &pipeline.passes {
        if listed.name == pass.name {
            sites.push(site.clone());
        }
    }
    for file in pipeline.included_from.keys() {
        if Path::new(&**file).file_stem().is_some_and(|stem| *stem == *pass.name) {
            sites.push(Site::yaml(file));
        }
    }
    // A mapping that names no engine only sets options of a pass that is defined elsewhere.
    let definition = sites
        .iter()
        .filter_map(|site| Some(Document::at(files, site).ok()?.to_json()))
        .find(|mapping| mapping.get("engine").is_some())?;
    definition["doc"].as_str().map(unwrapped)
}

/// The target of this name or path.
pub(crate) fn read_target(files: &dyn Files, name: &str) -> Checked<Target> {
    let overrides = Overrides { target: Some(name.into()), ..Overrides::default() };
    Ok(read_pipeline(files, PLAIN_PIPELINE, &overrides)?.target)
}

/// Every pass of a pipeline, with those nested in others.
pub(crate) fn all_passes(pipeline: &Pipeline) -> impl Iterator<Item = &Pass> {
    pipeline.passes.iter().flat_map(|listed| listed.pass.with_nested())
}
