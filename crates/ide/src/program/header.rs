//! The `# key: value` lines at the top of a program: where they lead, and what could be written in
//! them.

use tuck_config::{Document, Folder, ListedPass, Overrides, Pass, Pipeline};
use tuck_driver::{Header, Request};
use tuck_ir::{Diagnostic, Site, Span};

use super::file::ProgramFile;
use crate::answers::{Completion, Location, NameKind};
use crate::spans::is_at;
use crate::yaml::{file_offers, option_names};

/// What `# set:` can set in any pipeline.
const COMMON_SETTINGS: [&str; 6] = ["keep", "fix", "return", "state", "rounding", "quantized_io"];

/// A comment that comes before anything else in a file.
struct HeaderLine<'a> {
    /// What stands before its colon, in lower case, if it has one.
    key: Option<String>,
    /// The rest, without white space round it.
    value: &'a str,
    /// The bytes of the value.
    span: Span,
}

impl<'a> ProgramFile<'a> {
    /// The line of the header whose value an offset is in.
    fn header_line(&self, offset: usize) -> Option<HeaderLine<'a>> {
        let text = self.context.text;
        let mut above = text[..offset].trim_start_matches('\u{feff}').lines().map(str::trim);
        if !above.all(|line| line.is_empty() || line.starts_with('#')) {
            return None;
        }

        let line = self.statement_span(offset);
        let (_, comment) = text[line.clone()].split_once('#')?;
        let key = comment.split_once(':').map(|(key, _)| key.trim().to_ascii_lowercase());
        let rest = comment.split_once(':').map_or(comment, |(_, rest)| rest);
        let is_after_key = offset >= line.end - rest.len();

        let value = rest.trim();
        let start = line.end - rest.trim_start().len();
        let span = if value.is_empty() { offset..offset } else { start..start + value.len() };
        (is_after_key && is_at(&span, offset)).then_some(HeaderLine { key, value, span })
    }

    /// The pipeline without any settings, since one that is half-typed would break it.
    fn bare_pipeline(&self) -> Option<&'a Pipeline> {
        let name = &self.header.request.pipeline;
        let (pipeline, _) = self.context.db.pipeline(name, &Overrides::default()).ok()?;
        Some(pipeline)
    }

    pub(super) fn header_definition(&self, offset: usize) -> Option<Location> {
        let HeaderLine { key, value, .. } = self.header_line(offset)?;
        let site = match key?.as_str() {
            "pipeline" => {
                let files = self.context.db.yaml();
                let file =
                    Folder::Pipelines.resolve(&files, value, Some(self.context.path)).ok()?;
                return self.context.top_of(file);
            }
            "stage" => self.pass_site(value)?,
            "set" => self.setting_site(value.split('=').next()?.trim())?,
            _ => return None,
        };
        self.context.locate(&site)
    }

    /// Where the pipeline lists its last pass of this name.
    fn pass_site(&self, name: &str) -> Option<Site> {
        let ListedPass { site, .. } =
            self.bare_pipeline()?.passes.iter().rfind(|listed| *listed.pass.name == *name)?;
        Some(site.clone())
    }

    /// Where a parameter is declared, or for `pass.option` where the pass is listed.
    fn setting_site(&self, name: &str) -> Option<Site> {
        let pipeline = self.bare_pipeline()?;
        if !pipeline.parameters.contains_key(name) {
            let (pass, _) = name.split_once('.')?;
            return self.pass_site(pass);
        }
        // The pipeline doesn't record which of its files declares a parameter.
        let files = [&pipeline.file].into_iter().chain(pipeline.included_from.keys());
        let mut sites = files.map(|file| Site::yaml(file).field("parameters").key(name));
        sites.find(|site| Document::at(&self.context.db.yaml(), site).is_ok())
    }

    /// There are none, rather than an empty list, if the offset is not in the header.
    pub(super) fn header_completions(&self, offset: usize) -> Option<Vec<Completion>> {
        let HeaderLine { key, value, span } = self.header_line(offset)?;
        let offer = |label: &str, kind, suffix: &str| Completion {
            text: format!("{label}{suffix}"),
            ..Completion::plain(label, kind, &span)
        };
        Some(match key.as_deref() {
            // Most comments are prose, so a key is offered only once it has been begun.
            None => {
                let keys = Header::KEYS.iter().filter(|key| key.starts_with(value));
                keys.map(|key| offer(key, NameKind::Keyword, ": ")).collect()
            }
            Some("pipeline") => file_offers(self.context, Folder::Pipelines, &span),
            Some("stage") => {
                let passes = distinct_passes(self.bare_pipeline()?);
                passes.iter().map(|pass| offer(&pass.name, NameKind::Pass, "")).collect()
            }
            Some("set") if !value.contains('=') => {
                let names = setting_names(self.bare_pipeline()?);
                names.iter().map(|name| offer(name, NameKind::Option, "=")).collect()
            }
            Some(_) => Vec::new(),
        })
    }

    /// Why the file can't be compiled as asked, blamed on the one choice that does it alone.
    pub(super) fn blamed(&self, refusal: &Diagnostic) -> Diagnostic {
        if let Some(fault) = self.faulty_override() {
            return fault;
        }
        let pipeline = match self.header.pipeline {
            Some(_) => "this pipeline",
            None => "the pipeline that the setting `pipeline` names",
        };
        prefixed(&format!("{pipeline} can't be used"), refusal.clone())
    }

    /// The fault of the first target or setting that alone breaks a pipeline which is sound.
    fn faulty_override(&self) -> Option<Diagnostic> {
        let Request { pipeline, overrides, .. } = &self.header.request;
        let fault_with =
            |overrides: Overrides| self.context.db.pipeline(pipeline, &overrides).err();
        if fault_with(Overrides::default()).is_some() {
            return None;
        }

        let target = overrides.target.clone();
        if let Some(fault) = fault_with(Overrides { target, ..Overrides::default() }) {
            return Some(prefixed("the setting `target` won't do", fault));
        }

        for (name, value) in &overrides.settings {
            let mut alone = Overrides::default();
            alone.settings.insert(name.clone(), value.clone());
            let Some(fault) = fault_with(alone) else { continue };
            return Some(match self.header.settings.get(name) {
                Some(line) => fault.first_at(line.clone(), "here"),
                None => prefixed(&format!("`{name}` in the setting `set` won't do"), fault),
            });
        }
        None
    }
}

fn prefixed(blame: &str, fault: Diagnostic) -> Diagnostic {
    Diagnostic { message: format!("{blame}: {fault}"), ..fault }
}

/// One pass of each name, in the order of their names.
fn distinct_passes(pipeline: &Pipeline) -> Vec<&Pass> {
    let mut passes: Vec<&Pass> = pipeline.passes.iter().map(|listed| &listed.pass).collect();
    passes.sort_by_key(|pass| &pass.name);
    passes.dedup_by_key(|pass| pass.name.clone());
    passes
}

/// All that `# set:` can name.
fn setting_names(pipeline: &Pipeline) -> Vec<String> {
    let mut names: Vec<String> = pipeline.parameters.keys().map(|name| name.to_string()).collect();
    names.extend(COMMON_SETTINGS.map(String::from));
    for pass in distinct_passes(pipeline) {
        let options = pass.expanded()["engine"].as_str().map(option_names).unwrap_or_default();
        names.extend(options.iter().map(|option| format!("{}.{option}", pass.name)));
    }
    names
}
