//! An edit to an op reaches only the queries that looked it up.

use tuck_driver::Request;

use super::{Project, Runs};
use crate::{MODEL, OP, PASS, PIPELINE, listed_ops, onnx, request};

const SPARE: &str = "op: spare\ninputs: [a]\nbody: exp(a)\n";

#[test]
fn an_op_that_a_model_does_not_use_is_added_changed_and_removed_for_nothing() {
    let imported = Project::new(
        Request::new("a.onnx", "mine.yaml"),
        &[("a.onnx", &onnx::scaling("1", [1.0, 2.0]))],
    );
    let with_effects = "op: spare\ninputs: [a]\nresults: []\neffects: true\n";
    let from_onnx = format!("{SPARE}onnx: {{ domain: mine, name: Spare }}\n");
    for mut project in [Project::of("side"), imported] {
        for ops in [
            &[OP, SPARE][..],
            &[OP, &SPARE.replace("exp(a)", "gate(a, a)")],
            // This moves the op that is used to another place in the file.
            &[SPARE, OP],
            &[with_effects, OP],
            &[&from_onnx, OP],
            &[OP],
        ] {
            let text = listed_ops(ops);
            assert_eq!(project.after_writing("gate.yaml", &*text), Runs::of(&[]), "{text}");
        }
    }
}

#[test]
fn a_file_of_unused_ops_is_only_parsed() {
    let mut project = Project::new(request("side"), &[("spare.yaml", SPARE.as_bytes())]);
    let pipeline = PIPELINE.replace("[./gate", "[./spare.yaml, ./gate");
    assert_eq!(project.after_writing("mine.yaml", pipeline), Runs { parses: 2, ..Runs::of(&[]) });
}

#[test]
fn the_body_of_an_op_runs_no_pass_of_another_graph_in_the_file() {
    let runs = Project::of("main").after_writing("gate.yaml", OP.replace("sigmoid", "tanh"));
    assert_eq!((runs.passes.len(), runs.checks), (0, 0));
}

#[test]
fn the_docs_of_an_op_run_nothing_and_are_still_up_to_date() {
    let mut project = Project::of("side");
    let edited = OP.replace("A gate.", "A door.").replace("2.0 }", "2.0, doc: How far. }");
    assert_eq!(project.after_writing("gate.yaml", edited), Runs::of(&[]));

    let compilation = project.db.compile(&project.request).unwrap();
    let header = compilation.oracle().library().header("gate").unwrap();
    assert_eq!((&*header.doc, &*header.attributes[0].doc), ("A door.", "How far."));
}

#[test]
fn the_body_of_an_op_that_only_a_rule_or_a_priority_names_runs_nothing() {
    let rules = format!("{PASS}  - {{ name: spared, match: spare(spare(a)), to: spare(a) }}\n");
    let mut project = Project::new(
        request("side"),
        &[
            ("gate.yaml", listed_ops(&[OP, SPARE]).as_bytes()),
            ("negations.yaml", rules.as_bytes()),
            ("mine.yaml", PIPELINE.replace("neg: 10", "spare: 10").as_bytes()),
        ],
    );
    let edited = listed_ops(&[OP, &SPARE.replace("exp", "abs")]);
    assert_eq!(project.after_writing("gate.yaml", edited), Runs::of(&[]));
}

#[test]
fn an_op_is_used_by_way_of_a_body_that_calls_it() {
    let gate = OP.replace("sigmoid", "spare");
    let ops = listed_ops(&[&gate, SPARE]);
    let mut project = Project::new(request("side"), &[("gate.yaml", ops.as_bytes())]);
    let runs = project.after_writing("gate.yaml", ops.replace("exp", "abs"));
    assert!(runs.is_lowered_again(), "{runs:?}");
}

#[test]
fn an_edit_to_an_op_asks_again_about_no_signature_of_another() {
    let signatures_after_edit = |model: String| {
        let mut project = Project::new(request("side"), &[("model.tuck", model.as_bytes())]);
        project.after_writing("gate.yaml", OP.replace("2.0", "3.0")).signatures
    };
    let longer = MODEL.replace("r = relu(g)", "r = relu(softplus(floor(g)))");
    let few = signatures_after_edit(MODEL.into());
    assert!(few > 0);
    assert_eq!(signatures_after_edit(longer), few);
}
