//! The comments at the top of a program, which say how to lower it, and what a test expects.

use std::collections::BTreeMap;

use tuck_config::{BUILT_IN, Folder, Pipeline, Target};
use tuck_ir::{Diagnostic, Help, Name, Severity, Site, Size, check_version, did_you_mean};
use tuck_ops::Checked;

use crate::{Database, Request};

/// What a program's `# key: value` lines say.
pub struct Header {
    /// How to compile it.
    pub request: Request,
    /// Where it names its pipeline, if it does.
    pub pipeline: Option<Site>,
    /// Where it makes each of the request's settings.
    pub settings: BTreeMap<String, Site>,
    /// What the compile must say.
    pub expected: Vec<Expectation>,
    /// What is wrong with these lines, if they are a test's. A line with a fault sets nothing.
    pub faults: Vec<Diagnostic>,
    /// What is wrong with them elsewhere, where `# note: …` is a comment like any other.
    pub doubts: Vec<Diagnostic>,
    stage: Option<(String, Site)>,
}

/// Words that some error, warning or decision must hold.
pub struct Expectation {
    words: String,
    site: Site,
}

impl Expectation {
    /// A bug in tuck meets no expectation.
    pub fn is_met_by(&self, diagnostic: &Diagnostic) -> bool {
        let labels = diagnostic.labels.iter().map(|label| &label.text);
        let mut texts = labels.chain([&diagnostic.message]).chain(&diagnostic.help);
        diagnostic.code != "bug" && texts.any(|text| text.contains(&self.words))
    }

    /// The error for a test in which nothing meets it.
    pub fn refusal(&self) -> Diagnostic {
        Diagnostic::error("unmet", "no diagnostic says what this test expects")
            .at(self.site.clone(), "expected here")
            .help("if that is as it should be, change or remove the line")
    }
}

fn bad(site: &Site, message: impl Into<String>, help: impl Into<Help>) -> Diagnostic {
    Diagnostic::error("bad-test", message).at(site.clone(), "here").help(help)
}

/// The key and value of each leading comment that starts with a lower-case word, or a known key in
/// any case, and a colon.
fn directives(text: &str) -> impl Iterator<Item = (&str, &str)> {
    // As in the program below it, a lone carriage return ends a line too.
    let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']);
    let lines = lines.map(str::trim).filter(|line| !line.is_empty());
    let comments = lines.map_while(|line| line.strip_prefix('#'));
    comments
        .filter_map(|comment| {
            comment.split_once(':').map(|(key, value)| (key.trim_start(), value.trim()))
        })
        .filter(|(key, _)| {
            known(key).is_some()
                || !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_lowercase())
        })
}

fn known(key: &str) -> Option<&'static str> {
    Header::KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(key))
}

/// Where a slice of a file's text lies.
fn site_of(file: &Name, text: &str, part: &str) -> Site {
    let start = part.as_ptr().addr() - text.as_ptr().addr();
    Site::Text { file: file.clone(), span: start..start + part.len() }
}

/// Refuses a program whose `# version:` line is not one that this release reads.
pub(crate) fn check_version_of(file: &Name, text: &str) -> Checked<()> {
    let mut versions = directives(text).filter(|(key, _)| known(key) == Some("version"));
    versions.try_for_each(|(_, written)| check_version(written, site_of(file, text, written)))
}

impl Header {
    /// The settings that a header can make.
    pub const KEYS: [&str; 7] =
        ["pipeline", "stage", "set", "budget", "replicas", "expect", "version"];

    /// Reads the header of `text`, the model of `request`, and changes the request as it says.
    pub fn read(db: &Database, text: &str, request: Request) -> Self {
        let (file, mut seen) = (request.model.clone(), Vec::new());
        let site_of = |part: &str| site_of(&file, text, part);
        let (settings, expected, faults, doubts) = Default::default();
        let mut header =
            Self { request, pipeline: None, settings, expected, faults, doubts, stage: None };
        // Parsing refuses a version that it can't read, whose other lines may mean anything.
        if check_version_of(&file, text).is_err() {
            return header;
        }
        for (written, value) in directives(text) {
            let site = site_of(written);
            let outcome = match known(written) {
                None => Err(Diagnostic::error(
                    "unknown-setting",
                    format!("a header has no setting called `{written}`"),
                )
                .at(site, "here")
                .help(
                    did_you_mean(written, Self::KEYS)
                        .reworded(|near| near + " (start a plain comment with a capital)"),
                )),
                Some(key) if value.is_empty() => {
                    Err(bad(&site, format!("`{key}` has no value"), "write one after the colon"))
                }
                Some(key) if seen.contains(&key) && !["set", "expect"].contains(&key) => {
                    Err(bad(&site, format!("`{key}` is given twice"), "remove one"))
                }
                Some(key) => {
                    seen.push(key);
                    header.set(db, key, value, site_of(value))
                }
            };
            let Err(fault) = outcome else { continue };
            header.doubts.extend(match known(written) {
                Some("pipeline" | "set" | "budget" | "replicas") => Some(fault.clone()),
                None if fault.typo.is_none() => None,
                _ => Some(Diagnostic { severity: Severity::Warning, ..fault.clone() }),
            });
            header.faults.push(fault);
        }
        header
    }

    fn set(&mut self, db: &Database, key: &str, value: &str, site: Site) -> Checked<()> {
        let request = &mut self.request;
        match key {
            "pipeline" => {
                let file = Folder::Pipelines.resolve(&db.yaml(), value, Some(&request.model));
                let file = file.map_err(|error| error.at(site.clone(), "here"))?;
                request.pipeline =
                    String::from(if file.starts_with(BUILT_IN) { value } else { &*file });
                self.pipeline = Some(site);
            }
            "stage" => self.stage = Some((value.into(), site)),
            "set" => {
                let malformed =
                    || bad(&site, "this sets nothing", "write NAME=VALUE, as in `pack.align=16`");
                let (name, value) = value.split_once('=').ok_or_else(malformed)?;
                request.overrides.settings.insert(name.trim().into(), value.trim().into());
                self.settings.insert(name.trim().into(), site);
            }
            "budget" => {
                let size = value
                    .parse::<Size>()
                    .map_err(|why| bad(&site, why, "write it as in `512KiB`"))?;
                request.budget = Some(size.0);
            }
            "replicas" => {
                let count = value
                    .parse()
                    .map_err(|_| bad(&site, "this is not a count", "write it as in `4`"))?;
                let count =
                    Target::check_replicas(count).map_err(|error| error.at(site, "here"))?;
                request.overrides.replicas = Some(count);
            }
            "version" => {}
            _ => self.expected.push(Expectation { words: value.into(), site }),
        }
        Ok(())
    }

    /// The lines that choose a request's pipeline and settings, for the top of another text.
    pub fn lines_for(request: &Request) -> String {
        let set = |(name, value): (&String, &String)| {
            format!("# set: {name}={}\n", value.replace(['\r', '\n'], " "))
        };
        format!(
            "# pipeline: {}\n{}",
            request.pipeline,
            String::from_iter(request.overrides.settings.iter().map(set))
        )
    }

    /// How many passes run before the snapshot is taken: up to the last one that has the stage's
    /// name.
    pub fn passes_shown(&self, pipeline: &Pipeline) -> Checked<usize> {
        let Some((stage, site)) = &self.stage else { return Ok(pipeline.passes.len()) };
        let names = || pipeline.passes.iter().map(|(pass, _)| &*pass.name);
        let unknown = || {
            bad(
                site,
                format!("the pipeline has no pass called `{stage}`"),
                did_you_mean(stage, names()),
            )
        };
        names().rposition(|name| name == stage).map(|index| index + 1).ok_or_else(unknown)
    }
}
