//! What an edit makes the database run again, and above all what it doesn't.

mod ops;

use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use tuck::cli::{Disk, PassRun, ReportingDisk};
use tuck_driver::{Database, Request};
use tuck_import::WeightData;

use crate::{FILES, MODEL, OP, PASS, PASSES, PIPELINE, TARGET, onnx, request};

/// How often salsa ran each kind of query.
#[derive(Clone, Debug, Default, PartialEq)]
struct Runs {
    parses: usize,
    /// How often a model was typed or imported.
    models: usize,
    /// How often an op was asked about its shape, its aliases or its proposals.
    signatures: usize,
    passes: Vec<String>,
    checks: usize,
}

impl Runs {
    /// Whether an op was asked about again, and the program was made and proved again. Earlier
    /// passes run only if they asked something whose answer has changed.
    fn is_lowered_again(&self) -> bool {
        self.signatures > 0 && self.passes.iter().any(|pass| pass == "lower") && self.checks == 1
    }

    /// A file was parsed, and these passes ran.
    fn of(passes: &[&str]) -> Self {
        Self {
            parses: 1,
            passes: passes.iter().map(|&pass| pass.into()).collect(),
            ..Self::default()
        }
    }
}

/// A database that has compiled a request once.
struct Project {
    db: Database,
    request: Request,
    queries: Arc<Mutex<Vec<String>>>,
    passes: Receiver<PassRun>,
}

impl Project {
    /// `files` are added to the usual ones.
    fn new(request: Request, files: &[(&str, &[u8])]) -> Self {
        let queries = Arc::new(Mutex::new(Vec::new()));
        let (sender, passes) = channel();
        let disk = ReportingDisk::new(Disk::edited()).sending_passes(sender);
        let log = queries.clone();
        let mut db = Database::observed(Arc::new(disk), move |query| {
            log.lock().unwrap().push(query.to_string())
        });
        for (path, text) in FILES {
            db.set_file(path, text);
        }
        for (path, content) in files {
            db.set_file(path, content.to_vec());
        }
        let project = Self { db, request, queries, passes };
        let first = project.compile();
        assert_eq!(first.passes, PASSES);
        assert!(
            first.signatures > 0 && first.parses > 0 && (first.models, first.checks) == (1, 1),
            "{first:?}"
        );
        project
    }

    fn of(graph: &str) -> Self {
        Self::new(request(graph), &[])
    }

    fn compile(&self) -> Runs {
        self.compile_as(&self.request)
    }

    /// All that has run since the last call, once this request is answered.
    fn compile_as(&self, request: &Request) -> Runs {
        self.db.compile(request).unwrap().program().unwrap();
        let queries = std::mem::take(&mut *self.queries.lock().unwrap());
        let count =
            |names: &[&str]| queries.iter().filter(|query| names.contains(&query.as_str())).count();
        let passes: Vec<_> = self.passes.try_iter().map(|pass| pass.name.to_string()).collect();
        assert_eq!(passes.len(), count(&["stage"]), "the host hears of each pass that salsa runs");
        Runs {
            parses: count(&["parse", "document"]),
            models: count(&["model"]),
            signatures: count(&["shape", "aliases", "proposals"]),
            passes,
            checks: count(&["checked"]),
        }
    }

    fn after_writing(&mut self, path: &str, content: impl Into<Vec<u8>>) -> Runs {
        self.db.set_file(path, content.into());
        self.compile()
    }
}

#[test]
fn with_no_edit_nothing_runs() {
    let mut project = Project::of("main");
    assert_eq!(project.compile(), Runs::default());
    assert_eq!(project.after_writing("model.tuck", MODEL), Runs::default());
}

#[test]
fn a_comment_or_white_space_in_any_file_is_only_parsed() {
    for mut project in ["main", "side"].map(Project::of) {
        for (path, text) in FILES {
            // The second reaches inside patterns and bodies too.
            for edited in [
                format!("# A comment.\n\n{text}"),
                text.replace(", ", ",   "),
                text.replace('\n', "\r\n"),
            ] {
                project.after_writing(path, format!("{text}\n"));
                assert_eq!(project.after_writing(path, &*edited), Runs::of(&[]), "{edited}");
            }
        }
    }
}

#[test]
fn an_option_that_changes_nothing_runs_only_its_own_pass() {
    for (from, to, pass) in [
        ("limit: 1024", "limit: 2048", "fold"),
        ("./negations.yaml", "./negations.yaml: { rounds: 9 }", "negations"),
        ("relu: 20", "relu: 21", "inplace"),
        ("{ effort: 1000", "{ effort: 1001", "schedule"),
        ("64, effort: 1000", "64, effort: 1001", "pack"),
    ] {
        assert_eq!(
            Project::of("main").after_writing("mine.yaml", PIPELINE.replace(from, to)),
            Runs::of(&[pass])
        );
    }
}

#[test]
fn an_option_runs_its_pass_and_those_whose_input_changed() {
    for (graph, path, edited, first) in [
        ("main", "mine.yaml", PIPELINE.replace("align: 64", "align: 4096"), 5),
        ("side", "mine.yaml", PIPELINE.replace("relu: 20", "relu: 0"), 2),
        ("side", "negations.yaml", PASS.replace("> 0", "> 5"), 1),
    ] {
        let runs = Project::of(graph).after_writing(path, &*edited);
        assert_eq!(
            runs,
            Runs { checks: 1, signatures: runs.signatures, ..Runs::of(&PASSES[first..]) },
            "{edited}"
        );
    }
}

#[test]
fn the_target_runs_only_the_passes_that_read_it() {
    let runs = Project::of("main").after_writing("board.yaml", TARGET.replace("16", "32"));
    assert_eq!(runs, Runs::of(&["lower", "pack"]));
}

#[test]
fn the_words_that_describe_a_pipeline_or_a_pass_run_no_pass() {
    let mut project = Project::of("side");
    assert_eq!(
        project.after_writing("mine.yaml", format!("doc: Mine.\n{PIPELINE}")),
        Runs::of(&[])
    );
    assert_eq!(
        project.after_writing("negations.yaml", PASS.replace("cancel", "vanish")),
        Runs::of(&[])
    );
}

#[test]
fn one_op_is_asked_about_only_if_its_signature_is_new() {
    let mut project = Project::of("main");
    // Its shape and its proposals.
    let expected = Runs { models: 1, signatures: 2, checks: 1, ..Runs::of(&PASSES) };
    assert_eq!(project.after_writing("model.tuck", MODEL.replace("neg(a)", "floor(a)")), expected);
    assert_eq!(project.after_writing("model.tuck", MODEL), Runs { signatures: 0, ..expected });
}

#[test]
fn the_body_of_an_op_runs_the_passes_that_ask_about_it() {
    let runs = Project::of("side").after_writing("gate.yaml", OP.replace("sigmoid", "tanh"));
    assert!(runs.is_lowered_again(), "{runs:?}");
}

#[test]
fn an_edit_to_one_graph_runs_no_pass_of_another() {
    let mut project = Project::of("main");
    assert_eq!(project.compile_as(&request("side")).passes, PASSES);
    for op in ["floor", "ceil", "exp", "tanh", "abs"] {
        let runs = project.after_writing("model.tuck", MODEL.replace("relu", op));
        assert_eq!((runs.passes.len(), runs.checks), (0, 0));
        assert_eq!(project.compile_as(&request("side")).passes, PASSES);
    }
    assert_eq!(
        project
            .after_writing("model.tuck", MODEL.replace("relu", "abs").replace("(t)", "(h)"))
            .passes,
        PASSES
    );
    assert_eq!(project.compile_as(&request("side")).passes, [""; 0]);
}

#[test]
fn a_mistake_that_is_undone_runs_no_pass() {
    for (path, text) in FILES {
        let mut project = Project::of("side");
        project.db.set_file(path, format!("{text}]"));
        assert!(
            project
                .db
                .compile(&project.request)
                .map_or(true, |compilation| compilation.program().is_err())
        );
        assert_eq!(project.after_writing(path, text).passes, [""; 0], "{path}");
    }
}

#[test]
fn an_edit_to_one_model_runs_nothing_for_another() {
    let mut project =
        Project::new(Request::new("other.tuck", "mine.yaml"), &[("other.tuck", MODEL.as_bytes())]);
    assert_eq!(project.after_writing("model.tuck", MODEL.replace("neg", "floor")), Runs::default());
}

#[test]
fn the_values_of_an_inline_weight_are_only_imported() {
    let mut project = Project::new(
        Request::new("a.onnx", "mine.yaml"),
        &[("a.onnx", &onnx::scaling("1", [1.0, 2.0]))],
    );
    assert_eq!(
        project.after_writing("a.onnx", onnx::scaling("1", [3.0, 4.0])),
        Runs { models: 1, ..Runs::default() }
    );
}

#[test]
fn the_values_of_an_external_weight_are_never_read() {
    let mut project = Project::new(
        Request::new(onnx::SQUEEZENET, "mine.yaml"),
        &[("board.yaml", b"alignment: 16")],
    );
    let weights =
        project.db.compile(&project.request).unwrap().model().unwrap().weights.clone().unwrap();
    let location = weights.into_values().find_map(|data| match data {
        WeightData::External { location, .. } => Some(location),
        _ => None,
    });
    let path = onnx::SQUEEZENET.replace("squeezenet1_1.onnx", &location.unwrap());
    assert!(!project.db.paths().contains(&path.as_str().into()));
    assert_eq!(project.after_writing(&path, [1; 64]), Runs::default());
}

#[test]
fn a_budget_asks_about_no_signature_again() {
    let runs =
        Project::of("main").compile_as(&Request { budget: Some(1 << 20), ..request("main") });
    assert_eq!((runs.parses, runs.signatures), (0, 0));
}

#[test]
fn a_reload_runs_something_only_for_new_bytes() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.onnx").into_os_string().into_string().unwrap();
    std::fs::write(&path, onnx::scaling("1", [1.0, 2.0])).unwrap();
    let mut project = Project::new(Request::new(&path, "mine.yaml"), &[]);
    assert!(!project.db.reload(&path) && !project.db.reload("unread.yaml"));
    assert_eq!(project.compile(), Runs::default());

    // It is rewritten in place at the same length, which a mapping would show on both sides of the
    // comparison.
    std::fs::write(&path, onnx::scaling("3", [1.0, 2.0])).unwrap();
    assert!(project.db.reload(&path));
    assert_eq!(project.compile().passes, PASSES);

    std::fs::remove_file(&path).unwrap();
    assert!(project.db.reload(&path) && !project.db.reload(&path));
    assert_eq!(
        project.db.compile(&project.request).unwrap().program().unwrap_err()[0].code,
        "unreadable"
    );
}
