//! The comments at the top of a program, which say how to compile it, and what a test expects.
//!
//! ```text
//! # pipeline: smallest
//! # budget: 4KiB
//! # expect: keeping halos
//! ```

use std::collections::BTreeMap;

use tuck_config::{BUILT_IN, Folder, Pipeline, Target};
use tuck_ir::{Cause, Diagnostic, Severity, Site, Size, did_you_mean};
use tuck_ops::Checked;

use crate::database::Database;
use crate::directives::{Directive, HeaderKey, check_versions, directives, fault, has_program};
use crate::format::ModelFormat;
use crate::named_model::NamedModel;
use crate::request::Request;
use crate::requirement::Requirement;

/// What a program's `# key: value` lines say.
pub struct Header {
    /// How to compile it.
    pub request: Request,
    /// The ONNX model that the file stands for, if it has no program. It is not applied to the
    /// request.
    pub model: Option<NamedModel>,
    /// Where it names its pipeline, if it does.
    pub pipeline: Option<Site>,
    /// Where it makes each of the request's settings.
    pub settings: BTreeMap<String, Site>,
    /// What the compile must say.
    pub expected: Vec<Expectation>,
    /// What the result must have, or must not.
    pub required: Vec<Requirement>,
    /// What is wrong with these lines, if they are a test's. A line with a fault sets nothing.
    pub faults: Vec<Diagnostic>,
    /// What to report of those faults outside a test, where `# note: …` is a comment like any
    /// other.
    pub doubts: Vec<Diagnostic>,
    stage: Option<SnapshotStage>,
    has_program: bool,
}

/// The pass after which a test takes its snapshot.
struct SnapshotStage {
    name: String,
    site: Site,
}

/// Words that some error, warning or decision must hold.
pub struct Expectation {
    words: String,
    site: Site,
}

impl Expectation {
    /// Whether a diagnostic has these words. A bug in tuck meets no expectation.
    pub fn is_met_by(&self, diagnostic: &Diagnostic) -> bool {
        let labels = diagnostic.labels.iter().map(|label| &label.text);
        let mut texts = labels.chain([&diagnostic.message]).chain(&diagnostic.help);
        diagnostic.cause != Cause::Bug && texts.any(|text| text.contains(&self.words))
    }

    /// The error for a test in which nothing meets it.
    pub fn refusal(&self) -> Diagnostic {
        Diagnostic::error("unmet", "no diagnostic says what this test expects")
            .at(self.site.clone(), "expected here")
            .help("if that is as it should be, change or remove the line")
    }
}

impl Header {
    /// The settings that a header can make.
    pub const KEYS: [&str; 15] = HeaderKey::NAMES;

    /// A header that sets nothing.
    fn empty(request: Request) -> Self {
        Self {
            request,
            model: None,
            pipeline: None,
            settings: BTreeMap::new(),
            expected: Vec::new(),
            required: Vec::new(),
            faults: Vec::new(),
            doubts: Vec::new(),
            stage: None,
            has_program: false,
        }
    }

    /// Reads the header of a request's model. One that is no text, or can't be read, has none.
    pub fn of_model(db: &Database, request: Request) -> Self {
        let is_text = ModelFormat::of(&request.model) == Ok(ModelFormat::Text);
        let text = if is_text { db.text(&request.model).unwrap_or_default() } else { "" };
        Self::read(db, text, request)
    }

    /// Reads the header of `text`, which is the model of `request`, and changes the request as it
    /// says.
    pub fn read(db: &Database, text: &str, request: Request) -> Self {
        let mut directives = directives(&request.model, text);
        let mut header = Self { has_program: has_program(text), ..Self::empty(request) };
        // Parsing refuses a version that it can't read, whose other lines may mean anything.
        if check_versions(&directives).is_err() {
            return header;
        }

        // A saved program's lines about its model count only when it is run with that model.
        if directives.iter().any(Directive::is_fingerprint) {
            directives.retain(|it| !it.is_fingerprint() && !it.is_model_option());
        }

        // The model's line comes first, wherever it is written, since others add to it.
        directives.sort_by_key(|directive| directive.key != Some(HeaderKey::Model));
        let mut seen = Vec::new();
        for directive in &directives {
            let outcome = header
                .checked_key(directive, &mut seen)
                .and_then(|key| header.set(db, key, directive));
            if let Err(fault) = outcome {
                header.doubts.extend(header.outside_test(directive, &fault));
                header.faults.push(fault);
            }
        }
        header
    }

    /// Gives a request the options that a saved program's `directives` record of its model. Where
    /// both set something, the request wins.
    pub(crate) fn apply_model_options(
        db: &Database,
        directives: &[Directive<'_>],
        request: &mut Request,
    ) -> Checked<()> {
        let Some(first) = directives.first() else { return Ok(()) };
        let model = NamedModel::at(request.model.clone(), first.key_site.clone());
        let mut header = Self { model: Some(model), ..Self::empty(request.clone()) };
        for directive in directives.iter().filter(|it| it.is_model_option()) {
            let key = header.checked_key(directive, &mut Vec::new())?;
            header.set(db, key, directive)?;
        }
        if let Some(model) = header.model {
            model.apply_to(request);
        }
        Ok(())
    }

    /// Carries out one directive.
    fn set(&mut self, db: &Database, key: HeaderKey, directive: &Directive<'_>) -> Checked<()> {
        let value = directive.value;
        let site = &directive.value_site;
        let request = &mut self.request;
        let located = |error: Diagnostic| error.at(site.clone(), "here");
        match key {
            HeaderKey::Pipeline => {
                // A path is relative to the model, and a built-in pipeline goes by its name.
                let file = Folder::Pipelines
                    .resolve(&db.yaml(), value, Some(&request.model))
                    .map_err(located)?;
                let is_built_in = file.starts_with(BUILT_IN);
                request.pipeline = String::from(if is_built_in { value } else { &*file });
                self.pipeline = Some(site.clone());
            }
            HeaderKey::Stage => {
                self.stage = Some(SnapshotStage { name: value.into(), site: site.clone() })
            }
            HeaderKey::Set => {
                let (name, value) = directive.assignment("NAME=VALUE, as in `pack.align=16`")?;
                request.overrides.settings.insert(name.into(), value.into());
                self.settings.insert(name.into(), site.clone());
            }
            HeaderKey::Budget => {
                let Size(bytes) = value
                    .parse::<Size>()
                    .map_err(|why| fault(site, why).help("write it as in `512KiB`"))?;
                request.budget = Some(bytes);
            }
            HeaderKey::Replicas => {
                let Ok(count) = value.parse() else {
                    return Err(fault(site, "this is not a count").help("write it as in `4`"));
                };
                request.overrides.replicas = Some(Target::check_replicas(count).map_err(located)?);
            }
            HeaderKey::Expect => {
                self.expected.push(Expectation { words: value.into(), site: site.clone() })
            }
            HeaderKey::Version => {}
            HeaderKey::Present => self.required.push(Requirement::present(directive)?),
            HeaderKey::Absent => self.required.push(Requirement::absent(directive)?),
            HeaderKey::Count => self.required.push(Requirement::count(directive)?),
            HeaderKey::Model if self.has_program => {
                return Err(fault(site, "this test has both a model and a program")
                    .help("remove one (start a plain comment with a capital)"));
            }
            HeaderKey::Model => self.model = Some(NamedModel::new(directive)?),
            HeaderKey::Dim => self.model_for(directive)?.add_dim(directive)?,
            HeaderKey::Fix => self.model_for(directive)?.add_fixed(directive)?,
            HeaderKey::Return => self.model_for(directive)?.add_returned(directive),
            HeaderKey::State => self.model_for(directive)?.add_tie(directive)?,
        }
        Ok(())
    }

    /// The model that a directive adds to.
    fn model_for(&mut self, directive: &Directive<'_>) -> Checked<&mut NamedModel> {
        self.model.as_mut().ok_or_else(|| {
            let message = format!("`{}` is for a test that names a model", directive.written_key);
            fault(&directive.key_site, message)
                .help("write `# model: FILE.onnx` in place of a program, or remove this line")
        })
    }

    /// The header without its settings, for a caller that has its own `request`. A file that names
    /// a model still stands for it, so the faults of such a file are kept too.
    pub fn with_model_alone(self, request: Request) -> Self {
        let doubts = if self.has_program { Vec::new() } else { self.doubts };
        Self { model: self.model, doubts, ..Self::empty(request) }
    }

    /// The lines that choose a request's pipeline and settings, for the top of another text.
    pub fn lines_for(request: &Request) -> String {
        let mut lines = format!("# pipeline: {}\n", request.pipeline);
        for (name, value) in &request.overrides.settings {
            lines += &format!("# set: {name}={}\n", value.replace(['\r', '\n'], " "));
        }
        lines
    }

    /// How many passes run before the snapshot is taken: up to the last one that has the stage's
    /// name, or else all.
    pub fn passes_shown(&self, pipeline: &Pipeline) -> Checked<usize> {
        let Some(stage) = &self.stage else { return Ok(pipeline.passes.len()) };
        let names = pipeline.passes.iter().map(|listed| &*listed.pass.name);
        if let Some(position) = names.clone().rposition(|name| name == stage.name) {
            return Ok(position + 1);
        }
        let message = format!("the pipeline has no pass called `{}`", stage.name);
        Err(fault(&stage.site, message).help(did_you_mean(&stage.name, names)))
    }

    /// A directive's key, if it is known, has a value, and may come after the keys `seen` so far.
    fn checked_key(
        &self,
        directive: &Directive<'_>,
        seen: &mut Vec<HeaderKey>,
    ) -> Checked<HeaderKey> {
        let Directive { written_key, key_site, .. } = directive;
        let Some(key) = directive.key else {
            let message = format!("a header has no setting called `{written_key}`");
            let known = if self.has_program {
                HeaderKey::names_for_program().collect()
            } else {
                Self::KEYS.to_vec()
            };
            let help = did_you_mean(written_key, known)
                .reworded(|help| help + " (start a plain comment with a capital)");
            return Err(Diagnostic::error("unknown-setting", message)
                .at(key_site.clone(), "here")
                .help(help));
        };
        let name = key.name();
        if directive.value.is_empty() {
            return Err(
                fault(key_site, format!("`{name}` has no value")).help("write one after the colon")
            );
        }
        if seen.contains(&key) && !key.may_repeat() {
            return Err(fault(key_site, format!("`{name}` is given twice")).help("remove one"));
        }
        seen.push(key);
        Ok(key)
    }

    /// What to report of a directive's fault when the program is not being run as a test.
    fn outside_test(&self, directive: &Directive<'_>, fault: &Diagnostic) -> Option<Diagnostic> {
        match directive.key {
            // Above a program, `# model: a small MLP` can only be a comment.
            Some(key) if key.is_about_named_model() && self.has_program => None,
            Some(key) if key.affects_program() => Some(fault.clone()),
            // It is like no key, so it was meant as a comment.
            None if fault.typo.is_none() => None,
            _ => Some(Diagnostic { severity: Severity::Warning, ..fault.clone() }),
        }
    }
}
