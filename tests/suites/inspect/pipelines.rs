//! Composing pipelines, and listing and showing what they hold.

use serde_json::{Value, json};

use crate::{Folder, says};

const GATE: &str = "op: gate\ndoc: A gated operand.\ninputs: [a, b]\nbody: mul(a, sigmoid(b))\n";
const GATING: &str = "\
doc: Finds gates.
engine: rewrite
rules:
  - name: find-gate
    match: mul(a, sigmoid(b))
    when: [rank(a) > 0, is_float(a)]
    to: gate(a, b)
";
const MINE: &str = "\
doc: All of it at once.
extends: default
parameters: { align: 16, kept: false }
target: ./parts/small.yaml
ops: [./parts/gate.yaml]
keep: $kept
edits:
  - after: simplify
    insert: [{ repeat: { limit: 3, passes: [./parts/gating.yaml, fold] } }]
  - { override: pack, with: { align: $align } }
  - { override: inplace, with: { priorities: { relu: 0 } } }
  - remove: narrow
";
const GATED: &str =
    "graph main(x: f32[5], z: f32[5]) {\n  y = mul(x, sigmoid(z))\n  g = gate(y, x)\n  return g\n}";

fn project() -> Folder {
    Folder::with(&[
        ("p/mine.yaml", MINE),
        ("p/parts/gate.yaml", GATE),
        ("p/parts/gating.yaml", GATING),
        ("p/parts/small.yaml", "doc: A small machine.\nalignment: 4\nmemory: 1MiB\n"),
        ("g.tuck", GATED),
    ])
}

fn expanded(folder: &Folder, arguments: &str) -> Value {
    serde_yaml::from_str(&folder.output(&format!("show pipeline {arguments}"))).unwrap()
}

fn names(passes: &Value) -> Vec<&str> {
    passes
        .as_array()
        .unwrap()
        .iter()
        .flat_map(|entry| entry.as_object().unwrap().keys())
        .map(|key| &**key)
        .collect()
}

#[test]
fn edits_apply_in_order_and_paths_are_relative_to_their_file() {
    let pipeline = expanded(&project(), "p/mine.yaml");
    let passes = &pipeline["passes"];
    assert_eq!(
        names(passes),
        ["inline", "fold", "simplify", "repeat", "fuse", "inplace", "schedule", "lower", "pack"]
    );
    assert_eq!(names(&passes[3]["repeat"]["passes"]), ["gating", "fold"]);
    assert_eq!(passes[8]["pack"]["align"], 16);
    assert_eq!(pipeline["target"]["memory"], 1 << 20);
    let priorities = &passes[5]["inplace"]["priorities"];
    assert!(
        priorities["relu"] == 0 && priorities["transpose"].is_number(),
        "an override adds to {priorities}"
    );
}

#[test]
fn the_command_line_sets_parameters_options_and_the_target() {
    let folder = project();
    let pipeline = expanded(
        &folder,
        "p/mine.yaml --set align=32 --set kept=[x] --set fuse.max_ops=2 --target cpu",
    );
    assert_eq!(pipeline["passes"][8]["pack"]["align"], 32);
    assert_eq!(pipeline["passes"][4]["fuse"]["max_ops"], 2);
    assert_eq!((&pipeline["keep"], &pipeline["target"]["alignment"]), (&json!(["x"]), &json!(64)));
    says(&folder.refusal("show pipeline p/mine.yaml --set algn=1"), &["did you mean `align`?"]);
}

#[test]
fn the_command_line_sets_nested_keys_and_the_pipelines_own() {
    let settings = "--set inplace.priorities.exp=3 --set rounding=false --set keep=true";
    let pipeline = expanded(&project(), &format!("p/mine.yaml {settings}"));
    let priorities = &pipeline["passes"][5]["inplace"]["priorities"];
    assert!(priorities["exp"] == 3 && priorities["relu"] == 0, "{priorities}");
    assert_eq!((&pipeline["keep"], &pipeline["rounding"]), (&json!(true), &json!(false)));
}

#[test]
fn an_opaque_op_with_no_variant_on_offer_says_so() {
    let folder = project();
    let results = "results: [{ dtype: dtype(a), shape: shape(a) }]\nvariants: [{ over: a, when: is_integer(a) }]";
    folder.write("p/parts/gate.yaml", &format!("op: gate\ninputs: [a, b]\n{results}\n"));
    says(
        &folder.output("explain g.tuck g --pipeline p/mine.yaml"),
        &["gate is opaque, and declares no in-place variant that applies here"],
    );
}

#[test]
fn an_include_splices_in_passes_and_ops() {
    let folder = project();
    folder.write(
        "outer.yaml",
        "ops: [p/parts/gate.yaml]\nrounding: false\npasses: [fold, include: p/mine.yaml]",
    );
    let pipeline = expanded(&folder, "outer.yaml");
    assert_eq!(names(&pipeline["passes"])[..5], ["fold", "inline", "fold", "simplify", "repeat"]);
    assert_eq!(
        (pipeline["ops"].as_array().unwrap().len(), &pipeline["rounding"]),
        (1, &json!(false))
    );
}

#[test]
fn a_kept_input_is_not_overwritten() {
    let folder = project();
    folder.write("r.tuck", "graph main(x: f32[4]) {\n  y = exp(x)\n  return y\n}");
    says(&folder.output("explain r.tuck y --pipeline p/mine.yaml"), &["in place, over `x`"]);
    says(
        &folder.output("explain r.tuck y --pipeline p/mine.yaml --set kept=true"),
        &["must outlast the run"],
    );
}

#[test]
fn an_expanded_pipeline_reads_back_to_the_same_program() {
    let folder = project();
    let listed = folder.output("list pipelines");
    let built_in = listed
        .lines()
        .filter(|line| line.starts_with(char::is_alphabetic))
        .map(|name| (name, "m.tuck"));
    for (name, model) in built_in.chain([("p/mine.yaml", "g.tuck")]) {
        let text = folder.output(&format!("show pipeline {name}"));
        folder.write("elsewhere/whole.yaml", &text);
        assert_eq!(folder.output("show pipeline elsewhere/whole.yaml"), text);
        let program = |name: &str| {
            folder.output(&format!("compile {model} --emit program --pipeline {name}"))
        };
        assert_eq!(program("elsewhere/whole.yaml"), program(name));
    }
}

#[test]
fn a_bom_crlf_comments_and_anchors_change_nothing() {
    let folder = project();
    let plain = folder.output("show pipeline p/mine.yaml");
    let windows = |text: &str| format!("\u{feff}# A comment.\n{text}").replace('\n', "\r\n");
    let anchored = ".base: &base { override: pack }\n.bytes: &bytes $align\n".to_string()
        + &MINE
            .replace("{ override: pack,", "{ <<: *base,")
            .replace("align: $align", "align: *bytes");
    folder.write("p/mine.yaml", &windows(&anchored));
    folder.write("p/parts/gate.yaml", &windows(GATE));
    folder.write("p/parts/gating.yaml", &windows(GATING));
    assert_eq!(folder.output("show pipeline p/mine.yaml"), plain);
}

#[test]
fn lists_hold_options_docs_and_the_users_own() {
    let folder = project();
    let list = |subject: &str| folder.output(&format!("list {subject} --pipeline p/mine.yaml"));
    says(
        &list("passes"),
        &["fuse (engine fuse)", "max_ops", "The most ops", "gating", "Finds gates.", "1 rule"],
    );
    says(
        &list("ops"),
        &["conv(x, w, bias?, scales?)", "strides: sizes", "gate(a, b)\n  A gated operand."],
    );
    says(
        &list("pipelines"),
        &["default\n", "reference\n", "p/mine.yaml\n  All of it at once.", "$align"],
    );
    says(&list("targets"), &["cpu\n", "A small machine.", "1.00 MiB"]);
    let all = list("passes") + &list("ops") + &list("pipelines");
    assert_eq!(all.lines().find(|line| line.chars().count() > 110 || line.contains("\\n")), None);
}

#[test]
fn passes_ops_and_targets_show_as_yaml() {
    let folder = project();
    says(
        &folder.output("show pass gating --pipeline p/mine.yaml"),
        &["Finds gates.", "rounds: 16", "find-gate"],
    );
    says(&folder.output("show pass rules/views"), &["engine: rewrite", "match:"]);
    says(
        &folder.output("show op gate --pipeline p/mine.yaml"),
        &["p/parts/gate.yaml", "body: mul(a, sigmoid(b))"],
    );
    says(&folder.output("show op conv"), &["A primitive", "strides:"]);
    says(&folder.output("show target cpu"), &["alignment: 64"]);
    says(&folder.refusal("show op cnov"), &["did you mean `conv`?"]);
    says(&folder.refusal("show pass p/mine.yaml"), &["is not a pass"]);
}

#[test]
fn a_header_says_how_to_compile_unless_flags_do() {
    let program = "graph main(x: f32[64]) {\n  y = neg(x)\n  return y\n}\n";
    let header = "# note: a comment\n# pipeline: ../mine.yaml\n# set: keep=true\n# budget: 256\n";
    let folder = Folder::with(&[
        ("mine.yaml", "extends: default"),
        ("in/m.tuck", &format!("{header}{program}")),
    ]);
    for command in ["compile", "verify"] {
        says(&folder.refusal(&format!("{command} in/m.tuck")), &["budget of 256 B"]);
    }
    says(
        &folder.output("compile in/m.tuck --budget 512"),
        &["through the pipeline mine.yaml", "512 B"],
    );
    says(&folder.output("explain in/m.tuck y --set keep=false"), &["over `x`"]);
    says(
        &folder.output("compile in/m.tuck --pipeline default"),
        &["through the pipeline default", "256 B"],
    );

    folder.write("m.tuck", &format!("# budget: lots\n{program}"));
    says(&folder.refusal("compile m.tuck"), &["m.tuck:1", "512KiB"]);
    folder.write("m.tuck", &format!("# pipline: smallest\n{program}"));
    says(&folder.run(0, "compile m.tuck").1, &["did you mean `pipeline`"]);
}
