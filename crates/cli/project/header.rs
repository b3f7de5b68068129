//! The comments at the top of a test, which say how to lower it and what to expect.

use std::fs;
use std::path::Path;

use tuck_config::{Folder, Pipeline};
use tuck_driver::{Database, Request};
use tuck_ir::{Diagnostic, Help, Name, Site, Size, did_you_mean};
use tuck_ops::Checked;

use crate::disk::unreadable;

const KEYS: [&str; 5] = ["pipeline", "stage", "set", "budget", "expect"];

/// What a test's `# key: value` lines say.
pub(super) struct Header {
    pub(super) request: Request,
    pub(super) expected: Vec<Expectation>,
    stage: Option<(String, Site)>,
}

/// Words that some error, warning or decision must hold.
pub(super) struct Expectation {
    words: String,
    site: Site,
}

impl Expectation {
    /// A bug in tuck meets no expectation.
    pub(super) fn is_met_by(&self, diagnostic: &Diagnostic) -> bool {
        let labels = diagnostic.labels.iter().map(|label| &label.text);
        let mut texts = labels.chain([&diagnostic.message]).chain(&diagnostic.help);
        diagnostic.code != "bug" && texts.any(|text| text.contains(&self.words))
    }

    pub(super) fn refusal(&self) -> Diagnostic {
        Diagnostic::error("unmet", "no diagnostic says what this test expects")
            .at(self.site.clone(), "expected here")
            .help("if that is as it should be, change or remove the line")
    }
}

fn bad(site: &Site, message: impl Into<String>, help: impl Into<Help>) -> Diagnostic {
    Diagnostic::error("bad-test", message).at(site.clone(), "here").help(help)
}

/// The key and value of each leading comment that starts with a lower-case word, or a known key in any
/// case, and a colon.
fn directives(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).filter(|line| !line.is_empty());
    let comments = lines.map_while(|line| line.strip_prefix('#'));
    comments
        .filter_map(|comment| comment.split_once(':').map(|(key, value)| (key.trim_start(), value.trim())))
        .filter(|(key, _)| known(key).is_some() || !key.is_empty() && key.bytes().all(|byte| byte.is_ascii_lowercase()))
}

fn known(key: &str) -> Option<&'static str> {
    KEYS.into_iter().find(|known| known.eq_ignore_ascii_case(key))
}

impl Header {
    /// Reads the header of the file `test`, which lies at `path`.
    pub(super) fn read(db: &Database, test: &Name, path: &Path) -> Checked<Self> {
        let text = fs::read_to_string(path).map_err(|error| unreadable(path, error))?;
        let site_of = |part: &str| {
            let start = part.as_ptr().addr() - text.as_ptr().addr();
            Site::Text { file: test.clone(), span: start..start + part.len() }
        };
        let request = Request { verify_each: true, ..Request::new(test, "default") };
        let (mut header, mut seen) = (Self { request, expected: Vec::new(), stage: None }, Vec::new());
        for (key, value) in directives(&text) {
            let (key_site, site) = (site_of(key), site_of(value));
            let key = known(key).unwrap_or(key);
            if value.is_empty() && KEYS.contains(&key) {
                return Err(bad(&key_site, format!("`{key}` has no value"), "write one after the colon"));
            }
            if seen.contains(&key) && !["set", "expect"].contains(&key) {
                return Err(bad(&key_site, format!("`{key}` is given twice"), "remove one"));
            }
            seen.push(key);
            let request = &mut header.request;
            match key {
                "pipeline" => {
                    let file = Folder::Pipelines.resolve(&db.yaml(), value, Some(test));
                    request.pipeline = file.map_err(|error| error.at(site, "here"))?.to_string();
                }
                "stage" => header.stage = Some((value.into(), site)),
                "set" => {
                    let malformed = || bad(&site, "this sets nothing", "write NAME=VALUE, as in `pack.align=16`");
                    let (name, value) = value.split_once('=').ok_or_else(malformed)?;
                    request.overrides.settings.insert(name.trim().into(), value.trim().into());
                }
                "budget" => {
                    let size = value.parse::<Size>().map_err(|why| bad(&site, why, "write it as in `512KiB`"))?;
                    request.budget = Some(size.0);
                }
                "expect" => header.expected.push(Expectation { words: value.into(), site }),
                _ => {
                    let help =
                        did_you_mean(key, KEYS).reworded(|near| near + " (start a plain comment with a capital)");
                    return Err(bad(&key_site, format!("a test has no setting called `{key}`"), help));
                }
            }
        }
        Ok(header)
    }

    /// How many passes run before the snapshot is taken: up to the last one that has the stage's name.
    pub(super) fn passes_shown(&self, pipeline: &Pipeline) -> Checked<usize> {
        let Some((stage, site)) = &self.stage else { return Ok(pipeline.passes.len()) };
        let names = || pipeline.passes.iter().map(|(pass, _)| &*pass.name);
        let unknown = || bad(site, format!("the pipeline has no pass called `{stage}`"), did_you_mean(stage, names()));
        names().rposition(|name| name == stage).map(|index| index + 1).ok_or_else(unknown)
    }
}
