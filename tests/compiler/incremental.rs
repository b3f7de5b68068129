//! What an edit makes the database run again, and above all what it doesn't.

use std::sync::{Arc, Mutex};

use tuck::cli::Disk;
use tuck_driver::{Database, Request};

use crate::onnx;

const MODEL: &str = "graph main(x: f32[8, 64], w: weight f32[64, 64]) {
  h = matmul(x, w)
  t = transpose(h)
  a = softplus(t)
  y = neg(a)
  return y
}
";
const PIPELINE: &str = "ops: [./gate.yaml]
passes:
  - fold: { limit: 1024 }
  - ./negations.yaml
  - inplace: { priorities: { neg: 10 } }
  - schedule
  - lower
  - pack: { align: 64 }
";
const PASS: &str =
    "doc: Two negations cancel.\nengine: rewrite\nrules:\n  - { name: twice, match: neg(neg(a)), to: a }\n";
const OP: &str = "op: gate\ndoc: A gate.\ninputs: [a, b]\nbody: mul(a, sigmoid(b))\n";
const FILES: [(&str, &str); 4] =
    [("model.tuck", MODEL), ("mine.yaml", PIPELINE), ("negations.yaml", PASS), ("gate.yaml", OP)];
const PASSES: usize = 6;

/// How often each kind of query ran in one compilation.
#[derive(Debug, Default, PartialEq)]
struct Runs {
    parses: usize,
    signatures: usize,
    passes: usize,
    checks: usize,
}

/// A database that has compiled its model once.
struct Project {
    db: Database,
    request: Request,
    runs: Arc<Mutex<Runs>>,
    first: Runs,
}

impl Project {
    fn new(model: &str, content: impl Into<Vec<u8>>) -> Self {
        let runs = Arc::new(Mutex::new(Runs::default()));
        let counted = runs.clone();
        let mut db = Database::observed(Arc::new(Disk::default()), move |query| {
            let mut runs = counted.lock().unwrap();
            match query {
                "parse" | "document" => runs.parses += 1,
                "shape" | "aliases" | "proposals" => runs.signatures += 1,
                "stage" => runs.passes += 1,
                "checked" => runs.checks += 1,
                _ => {}
            }
        });
        FILES.into_iter().for_each(|(path, text)| db.set_file(path, text));
        let mut project = Self { db, request: Request::new(model, "mine.yaml"), runs, first: Runs::default() };
        project.first = project.after_writing(model, content);
        assert_eq!((project.first.passes, project.first.checks), (PASSES, 1));
        project
    }

    fn of_text() -> Self {
        Self::new("model.tuck", MODEL)
    }

    fn compile(&self) -> Runs {
        self.db.compile(&self.request).unwrap().program().unwrap();
        std::mem::take(&mut self.runs.lock().unwrap())
    }

    fn after_writing(&mut self, path: &str, content: impl Into<Vec<u8>>) -> Runs {
        self.db.set_file(path, content.into());
        self.compile()
    }
}

#[test]
fn with_no_edit_nothing_runs() {
    assert_eq!(Project::of_text().compile(), Runs::default());
}

#[test]
fn a_comment_or_white_space_in_any_file_is_only_parsed() {
    let mut project = Project::of_text();
    for (path, text) in FILES {
        let edited = format!("# A comment.\n\n{}", text.replace(", ", ",   "));
        assert_eq!(project.after_writing(path, edited), Runs { parses: 1, ..Runs::default() }, "{path}");
    }
}

#[test]
fn an_option_that_changes_nothing_runs_only_its_own_pass() {
    let runs = Project::of_text().after_writing("mine.yaml", PIPELINE.replace("1024", "2048"));
    assert_eq!(runs, Runs { parses: 1, passes: 1, ..Runs::default() });
}

#[test]
fn an_option_runs_its_pass_and_those_whose_input_changed() {
    for (from, to, passes) in [("align: 64", "align: 4096", 1), ("neg: 10", "neg: 0", 4)] {
        let runs = Project::of_text().after_writing("mine.yaml", PIPELINE.replace(from, to));
        assert_eq!((runs.parses, runs.passes), (1, passes), "{to}");
    }
}

#[test]
fn one_op_is_asked_about_only_if_its_signature_is_new() {
    let mut project = Project::of_text();
    let runs = project.after_writing("model.tuck", MODEL.replace("neg", "floor"));
    // Its shape and its proposals.
    assert_eq!(runs, Runs { parses: 1, signatures: 2, passes: PASSES, checks: 1 });
    assert!(project.first.signatures > 10);
    assert_eq!(project.after_writing("model.tuck", MODEL), Runs { signatures: 0, ..runs });
}

#[test]
fn an_edit_to_one_model_runs_nothing_for_another() {
    let mut project = Project::new("other.tuck", MODEL);
    assert_eq!(project.after_writing("model.tuck", MODEL.replace("neg", "floor")), Runs::default());
}

#[test]
fn the_values_of_a_weight_run_no_pass() {
    let mut project = Project::new("model.onnx", onnx::scaling("1", [1.0, 2.0]));
    assert_eq!(project.after_writing("model.onnx", onnx::scaling("1", [3.0, 4.0])), Runs::default());
}

#[test]
fn a_budget_asks_about_no_signature_again() {
    let mut project = Project::of_text();
    project.request.budget = Some(1 << 20);
    let runs = project.compile();
    assert_eq!((runs.parses, runs.signatures), (0, 0));
}
