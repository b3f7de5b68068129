//! Marking the rules of a file that fail their test.
//!
//! A test can take a second, so it is one of the slow questions, and its verdict is remembered
//! until the rule or an op changes.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tuck_config::{Overrides, Rule};
use tuck_eval::RuleFault;
use tuck_ir::{Diagnostic, Op, Type};
use tuck_ops::{Checked, Library, Meaning, Oracle, infer};

use super::file::YamlFile;
use super::ops::ops;
use super::problems::{placed, read_alone};
use crate::answers::Problem;

/// How many verdicts are remembered.
const CAPACITY: usize = 512;

/// All that a test depends on, and what it found.
struct Verdict {
    rule: Rule,
    library: Arc<Library>,
    fault: Option<Diagnostic>,
}

/// The newest is last.
static VERDICTS: Mutex<VecDeque<Verdict>> = Mutex::new(VecDeque::new());

fn verdicts() -> MutexGuard<'static, VecDeque<Verdict>> {
    VERDICTS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// An oracle for the file's ops, which unwinds when an edit cancels the database's work.
struct Cancellable<'a> {
    library: &'a Arc<Library>,
    database: &'a dyn Oracle,
}

impl Oracle for Cancellable<'_> {
    fn library(&self) -> &Library {
        self.library
    }

    fn shape(&self, op: &Op, operands: &[Type]) -> Checked<Arc<Meaning>> {
        infer(self, op, operands).map(Arc::new)
    }

    fn poll(&self) {
        self.database.poll();
    }
}

/// A problem for each wrong rule that is written in this file. An untested one has none.
pub(super) fn wrong_rules(yaml: &YamlFile<'_>) -> Option<Vec<Problem>> {
    let pipeline = read_alone(yaml).ok()?;
    let mut rules = pipeline.rules();
    rules.retain(|rule| !rule.is_built_in() && rule.site.file() == Some(&yaml.path));
    if rules.is_empty() {
        return None;
    }
    let ops = ops(yaml).filter(|ops| ops.is_complete && ops.faults.is_empty())?;
    let library = Arc::new(ops.library.with_replicas(pipeline.target.replicas));
    let (_, database) = yaml.context().db.pipeline("reference", &Overrides::default()).ok()?;
    let oracle = Cancellable { library: &library, database: &database };
    let faults: Vec<_> = rules.into_iter().filter_map(|rule| fault(&oracle, rule)).collect();
    Some(placed(yaml, faults.iter()))
}

fn fault(oracle: &Cancellable<'_>, rule: &Rule) -> Option<Diagnostic> {
    let rule = Rule { doc: String::new(), ..rule.clone() };
    // Rules compare without their spacing, but a fault may point into the replacement's text.
    let is_same = |known: &&Verdict| {
        known.rule == rule
            && known.rule.replacement.text == rule.replacement.text
            && known.library == *oracle.library
    };
    if let Some(known) = verdicts().iter().find(is_same) {
        return known.fault.clone();
    }
    tuck_rewrite::check_rule(oracle.library, &rule).ok()?;
    let fault = match tuck_eval::test_rule(oracle, &rule) {
        Err(RuleFault::Wrong(error)) => Some(error),
        Ok(_) | Err(RuleFault::Untested(_)) => None,
    };
    let mut verdicts = verdicts();
    if verdicts.len() == CAPACITY {
        verdicts.pop_front();
    }
    verdicts.push_back(Verdict { rule, library: oracle.library.clone(), fault: fault.clone() });
    fault
}
