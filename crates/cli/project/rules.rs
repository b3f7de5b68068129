//! Testing the rules that a project has written.

use std::collections::HashSet;

use tuck_config::{Files, Kind, Overrides, Pipeline, Rule};
use tuck_eval::RuleFault;
use tuck_ir::{Diagnostic, Severity, Site};
use tuck_ops::{Checked, Oracle};

use super::Project;
use crate::render::Renderer;

/// The folders whose rules are tested even if no test uses them. Pipelines come first, since they
/// supply the ops that their passes call.
const FOLDERS: [&str; 2] = ["pipelines", "passes"];

/// A rule that didn't pass, or a file whose rules can't be reached.
pub(crate) struct Finding {
    /// Whether a rule is shown to be wrong, and not just untested.
    pub(crate) is_wrong: bool,
    /// The rule or the file, and then the diagnostic.
    pub(crate) text: String,
}

struct Tester<'a> {
    project: &'a Project,
    tested: HashSet<Site>,
    findings: Vec<Finding>,
}

impl Project {
    /// Tests each rule of the pipelines of these tests, and of the project's other pipelines and
    /// passes, but for the built-in ones.
    pub(crate) fn test_rules(&self, tests: &[String]) -> Checked<Vec<Finding>> {
        let mut tester = Tester { project: self, tested: HashSet::new(), findings: Vec::new() };
        // A test reports for itself a header or a pipeline that can't be read.
        for header in tests.iter().filter_map(|test| self.header(test).ok()) {
            _ = tester.pipeline(&header.request.pipeline, &header.request.overrides);
        }
        for folder in FOLDERS {
            for file in [self.files(folder, ".yaml")?, self.files(folder, ".yml")?].concat() {
                // A file without rules need not be readable alone.
                let may_hold_rules = self.db.text(&file.as_str().into()).is_none_or(has_rules);
                if let Err(error) = tester.file(&file)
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

impl Tester<'_> {
    fn file(&mut self, file: &str) -> Checked<()> {
        let document = self.project.db.yaml().document(&file.into())?;
        let is_covered = self.tested.iter().any(|site| site.file().is_some_and(|it| **it == *file));
        match Kind::of(&document) {
            Kind::Pass if is_covered => Ok(()),
            Kind::Pass | Kind::Pipeline => self.pipeline(file, &Overrides::default()),
            Kind::Ops | Kind::Target => Ok(()),
        }
    }

    fn pipeline(&mut self, name: &str, overrides: &Overrides) -> Checked<()> {
        let project = self.project;
        let (pipeline, oracle) = project.db.pipeline(name, overrides)?;
        for rule in pipeline.rules() {
            if !rule.is_built_in() && self.tested.insert(rule.site.clone()) {
                self.rule(pipeline, &oracle, rule);
            }
        }
        Ok(())
    }

    fn rule(&mut self, pipeline: &Pipeline, oracle: &dyn Oracle, rule: &Rule) {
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
        let renderer =
            Renderer { db: &self.project.db, model: None, graph: tuck_ops::MAIN, colour: false };
        let text = format!("{subject}\n{}", renderer.one(&diagnostic));
        self.findings.push(Finding { is_wrong, text });
    }
}
