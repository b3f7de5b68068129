//! Testing the rules that a project has written.

use std::collections::HashSet;

use tuck_config::{Files, Kind, Overrides, Pipeline, Rule};
use tuck_eval::RuleFault;
use tuck_ir::{Diagnostic, Severity, Site};
use tuck_ops::{Checked, Oracle};

use super::Project;
use crate::cli::catalogue::PLAIN_PIPELINE;
use crate::support::render::Renderer;

/// The folders whose rules are tested even if no test uses them. Pipelines come first, since they
/// supply the ops that their passes call.
const FOLDERS: [&str; 2] = ["pipelines", "passes"];

/// A rule that didn't pass, or a file whose rules can't be reached.
pub(crate) struct RuleFinding {
    /// Whether a rule is shown to be wrong, and not just untested.
    pub(crate) is_wrong: bool,
    /// The rule or the file, and then the diagnostic.
    pub(crate) text: String,
}

struct RuleTester<'a> {
    project: &'a Project,
    /// Several pipelines may include one rule, which is tested once.
    tested: HashSet<Site>,
    findings: Vec<RuleFinding>,
}

impl Project {
    /// Tests the project's own rules: those that these tests use, and those in its folders of
    /// pipelines and passes.
    pub(crate) fn test_rules(&self, tests: &[String]) -> Checked<Vec<RuleFinding>> {
        let mut tester = RuleTester { project: self, tested: HashSet::new(), findings: Vec::new() };
        // If a test's header or pipeline can't be read, the test itself says so.
        for header in tests.iter().filter_map(|test| self.header(test).ok()) {
            _ = tester.test_pipeline(&header.request.pipeline, &header.request.overrides);
        }
        for folder in FOLDERS {
            let mut files = self.files(folder, ".yaml")?;
            files.extend(self.files(folder, ".yml")?);
            for file in files {
                // A file without rules need not be readable alone.
                let may_hold_rules = self.db.text(&file.as_str().into()).is_none_or(has_rules);
                if let Err(error) = tester.test_file(&file)
                    && may_hold_rules
                {
                    tester.report(&format!("the rules of {file}"), RuleFault::Untested(error));
                }
            }
        }
        Ok(tester.findings)
    }
}

/// Every rule has the key `match`.
fn has_rules(text: &str) -> bool {
    text.contains("match")
}

impl RuleTester<'_> {
    fn test_file(&mut self, file: &str) -> Checked<()> {
        let document = self.project.db.yaml().document(&file.into())?;
        // A pass that some pipeline has tested may call that pipeline's ops, and not stand alone.
        let is_covered = self.tested.iter().any(|site| site.file().is_some_and(|it| **it == *file));
        match Kind::of_file(&self.project.db.yaml(), &document) {
            Kind::Pass if is_covered => Ok(()),
            Kind::Pass | Kind::Pipeline => self.test_pipeline(file, &Overrides::default()),
            Kind::Target => {
                let overrides = Overrides { target: Some(file.into()), ..Overrides::default() };
                self.test_pipeline(PLAIN_PIPELINE, &overrides)
            }
            Kind::Ops => Ok(()),
        }
    }

    fn test_pipeline(&mut self, name: &str, overrides: &Overrides) -> Checked<()> {
        let project = self.project;
        let (pipeline, oracle) = project.db.pipeline(name, overrides)?;
        for rule in pipeline.rules() {
            if !rule.is_built_in() && self.tested.insert(rule.site.clone()) {
                self.test_rule(pipeline, &oracle, rule);
            }
        }
        Ok(())
    }

    fn test_rule(&mut self, pipeline: &Pipeline, oracle: &dyn Oracle, rule: &Rule) {
        let fault = match tuck_eval::test_rule(oracle, rule) {
            Ok(_) => return,
            Err(RuleFault::Wrong(error)) => RuleFault::Wrong(pipeline.with_includes(error)),
            // `tuck test` has no `--allow-untested` for the help to point to.
            Err(RuleFault::Untested(error)) => {
                RuleFault::Untested(Diagnostic { help: None, ..error })
            }
        };
        self.report(&format!("the rule `{}`", rule.name), fault);
    }

    fn report(&mut self, subject: &str, fault: RuleFault) {
        let is_wrong = matches!(fault, RuleFault::Wrong(_));
        let severity = if is_wrong { Severity::Error } else { Severity::Warning };
        let diagnostic = Diagnostic { severity, ..fault.into() };
        let renderer = Renderer::plain(&self.project.db, None);
        let text = format!("{subject}\n{}", renderer.one(&diagnostic));
        self.findings.push(RuleFinding { is_wrong, text });
    }
}
