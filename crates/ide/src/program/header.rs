//! The `# key: value` lines at the top of a program: where they lead, and what could be written in
//! them.

use tuck_config::{Document, Folder, Overrides, Pass, Pipeline};
use tuck_driver::{Header, Request};
use tuck_ir::{Diagnostic, Site, Span};

use super::file::File;
use crate::yaml::{file_offers, option_names};
use crate::{Completion, Kind, Location};

/// A comment that comes before anything else in a file.
struct Comment<'a> {
    /// What stands before its colon, if it has one.
    key: Option<String>,
    /// The rest, without white space round it.
    value: &'a str,
    span: Span,
}

impl<'a> File<'a> {
    fn leading_comment(&self, offset: usize) -> Option<Comment<'a>> {
        let (text, line) = (self.source.text, self.line_at(offset));
        let mut before = text[..offset].trim_start_matches('\u{feff}').lines().map(str::trim);
        let is_leading = before.all(|line| line.is_empty() || line.starts_with('#'));
        let (_, comment) = text[line.clone()].split_once('#').filter(|_| is_leading)?;
        let (key, rest) =
            comment.split_once(':').map_or((None, comment), |(key, rest)| (Some(key), rest));
        let (key, value) = (key.map(|key| key.trim().to_ascii_lowercase()), rest.trim());
        let start = line.end - rest.trim_start().len();
        let span = if value.is_empty() { offset..offset } else { start..start + value.len() };
        let is_after_key = offset >= line.end - rest.len();
        (is_after_key && (span.start..=span.end).contains(&offset)).then_some(Comment {
            key,
            value,
            span,
        })
    }

    /// The pipeline without any settings, since one that is half-typed would break it.
    fn bare_pipeline(&self) -> Option<&'a Pipeline> {
        self.source
            .db
            .pipeline(&self.header.request.pipeline, &Overrides::default())
            .ok()
            .map(|(pipeline, _)| pipeline)
    }

    pub(super) fn header_definition(&self, offset: usize) -> Option<Location> {
        let (db, Comment { key, value, .. }) = (self.source.db, self.leading_comment(offset)?);
        let pass = |name: &str| {
            Some(
                self.bare_pipeline()?
                    .passes
                    .iter()
                    .rfind(|(pass, _)| *pass.name == *name)?
                    .1
                    .clone(),
            )
        };
        let site = match (key?.as_str(), value.split('=').next()?.trim()) {
            ("pipeline", _) => {
                let file =
                    Folder::Pipelines.resolve(&db.yaml(), value, Some(self.source.path)).ok()?;
                return db.text(&file).map(|_| Location { file, span: 0..0 });
            }
            ("stage", _) => pass(value)?,
            ("set", name) if self.bare_pipeline()?.parameters.contains_key(name) => {
                let pipeline = self.bare_pipeline()?;
                let sites = [&pipeline.file].into_iter().chain(pipeline.included_from.keys());
                let mut sites = sites.map(|file| Site::yaml(file).field("parameters").key(name));
                sites.find(|site| Document::at(&db.yaml(), site).is_ok())?
            }
            ("set", name) => pass(name.split_once('.')?.0)?,
            _ => return None,
        };
        db.locate(&site, None).map(|found| Location { file: found.file, span: found.span })
    }

    pub(super) fn header_completions(&self, offset: usize) -> Option<Vec<Completion>> {
        let Comment { key, value, span } = self.leading_comment(offset)?;
        let offer = |label: &str, kind, end: &str| Completion {
            text: format!("{label}{end}"),
            ..Completion::plain(label, kind, &span)
        };
        let passes = || {
            let mut passes: Vec<&Pass> =
                self.bare_pipeline()?.passes.iter().map(|(pass, _)| pass).collect();
            passes.sort_by_key(|pass| &pass.name);
            passes.dedup_by_key(|pass| pass.name.clone());
            Some(passes.into_iter())
        };
        Some(match key.as_deref() {
            None => Header::KEYS
                .iter()
                .filter(|key| key.starts_with(value))
                .map(|key| offer(key, Kind::Keyword, ": "))
                .collect(),
            Some("pipeline") => file_offers(self.source, Folder::Pipelines, &span),
            Some("stage") => passes()?.map(|pass| offer(&pass.name, Kind::Pass, "")).collect(),
            Some("set") if !value.contains('=') => {
                let shared = self.bare_pipeline()?.parameters.keys().map(|name| &**name).chain([
                    "keep",
                    "fix",
                    "return",
                    "rounding",
                    "quantized_io",
                ]);
                let names = shared.map(String::from).chain(passes()?.flat_map(options));
                names.map(|name| offer(&name, Kind::Option, "=")).collect()
            }
            Some(_) => Vec::new(),
        })
    }

    /// Why the file can't be compiled as asked, blamed on the one choice that does it alone.
    pub(super) fn blamed(&self, refusal: &Diagnostic) -> Diagnostic {
        let Request { pipeline, overrides, .. } = &self.header.request;
        let fault = |target: Option<&String>, setting: Option<(&String, &String)>| {
            let settings =
                setting.map(|(name, value)| (name.clone(), value.clone())).into_iter().collect();
            let overrides = Overrides { target: target.cloned(), settings, ..Overrides::default() };
            self.source.db.pipeline(pipeline, &overrides).err()
        };
        let because = |blame: &str, fault: &Diagnostic| Diagnostic {
            message: format!("{blame}: {fault}"),
            ..fault.clone()
        };
        if fault(None, None).is_none() {
            if let Some(fault) = fault(overrides.target.as_ref(), None) {
                return because("the setting `target` won't do", &fault);
            }
            let culprit = overrides
                .settings
                .iter()
                .find_map(|setting| Some((setting.0, fault(None, Some(setting))?)));
            if let Some((name, fault)) = culprit {
                return match self.header.settings.get(name) {
                    Some(line) => fault.first_at(line.clone(), "here"),
                    None => because(&format!("`{name}` in the setting `set` won't do"), &fault),
                };
            }
        }
        let blame = if self.header.pipeline.is_some() {
            "this pipeline"
        } else {
            "the pipeline that the setting `pipeline` names"
        };
        because(&format!("{blame} can't be used"), refusal)
    }
}

/// A pass's options, as `# set:` names them.
fn options(pass: &Pass) -> Vec<String> {
    let expanded = pass.expanded();
    let keys = expanded["engine"].as_str().map(option_names).unwrap_or_default();
    keys.into_iter().map(|key| format!("{}.{key}", pass.name)).collect()
}
