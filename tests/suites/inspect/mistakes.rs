//! Every mistake in YAML gets its place, the includes that led there, and the nearest name.

use crate::{Folder, says};

const WITH_PASS: &str = "passes:\n  - ./bad.yaml\n  - lower\n";
const WITH_OPS: &str = "extends: default\nops: [./bad.yaml]\n";
const CALLER: &str = "graph main(x: f32[2, 3]) {\n  y = mine(x)\n  return y\n}";

/// `outer.yaml` includes `inner.yaml`, which names `bad.yaml` on its second line.
fn nested(inner: &str, bad: &str) -> Folder {
    let outer = "passes:\n  - include: ./inner.yaml\n";
    Folder::with(&[
        ("outer.yaml", outer),
        ("inner.yaml", inner),
        ("bad.yaml", bad),
        ("caller.tuck", CALLER),
    ])
}

/// The refusal is the same for the file as Windows saves it.
#[track_caller]
fn refuses(inner: &str, bad: &str, expected: &[&str]) {
    let model = if inner == WITH_OPS { "caller" } else { "m" };
    for text in [bad.to_string(), format!("\u{feff}{}", bad.replace('\n', "\r\n"))] {
        let refusal =
            nested(inner, &text).refusal(&format!("compile {model}.tuck --pipeline outer.yaml"));
        expected.iter().for_each(|part| says(&refusal, &[part]));
        says(&refusal, &["inner.yaml:2:", "outer.yaml:2:14"]);
    }
}

fn rule(pattern: &str, replacement: &str) -> String {
    format!(
        "engine: rewrite\nrules:\n  - name: mine\n    match: {pattern}\n    to: {replacement}\n"
    )
}

#[test]
fn keys_and_values() {
    refuses(WITH_PASS, "engine: fuse\nmax_opps: 3\n", &["bad.yaml:2:1", "did you mean `max_ops`?"]);
    refuses(WITH_PASS, "engine: fuse\nmax_ops: 3\nmax_ops: 4\n", &["bad.yaml:3:1", "given twice"]);
    refuses(WITH_PASS, "engine: fuze\n", &["bad.yaml:1:9", "did you mean `fuse`?"]);
    refuses(WITH_PASS, "engine: fuse\nmax_ops: many\n", &["bad.yaml:2:10", "a whole number"]);
    refuses(WITH_PASS, "engine: fold\nlimit: 2MiBs\n", &["bad.yaml:2:8", "`MiBs` is not a unit"]);
    refuses(
        WITH_PASS,
        "engine: fuse\nmax_ops: $most\n",
        &["bad.yaml:2:10", "no parameter called `most`"],
    );
    refuses(
        WITH_PASS,
        "engine: inplace\npriorities: { rellu: 0 }\n",
        &["bad.yaml:2:15", "did you mean `relu`?"],
    );
    refuses(WITH_PASS, "engine: fuse\n  max_ops: 3\n", &["bad.yaml:2:"]);
}

#[test]
fn rules() {
    refuses(
        WITH_PASS,
        &rule("sub(a, negg(b))", "add(a, b)"),
        &["bad.yaml:4:19", "did you mean `neg`?"],
    );
    refuses(WITH_PASS, &rule("\"sub(a, , b)\"", "add(a, b)"), &["bad.yaml:4:20"]);
    refuses(WITH_PASS, &rule("sub(a, neg(b))", "add(a, other)"), &["bad.yaml:5:16", "`other`"]);
    refuses(
        WITH_PASS,
        &rule("neg(b)", "|\n      c = abs(b)\n      rellu(c)"),
        &["bad.yaml:7:7", "`relu`"],
    );
}

#[test]
fn ops() {
    let op = |body: &str| format!("op: mine\ninputs: [x]\nbody: {body}\n");
    refuses(WITH_OPS, &op("sigmod(x)"), &["bad.yaml:3:7", "did you mean `sigmoid`?"]);
    refuses(WITH_OPS, &op("relu(mine(x))"), &["bad.yaml:3:12", "in terms of itself"]);
    refuses(WITH_OPS, &op("relu(matmul(x, x))"), &["bad.yaml:3:12", "caller.tuck:2:"]);
}

#[test]
fn pipelines() {
    let including = "passes:\n  - include: ./bad.yaml\n";
    refuses(
        including,
        "passes:\n  - include: ./inner.yaml\n",
        &["bad.yaml:2:14", "inner.yaml → bad.yaml → inner"],
    );
    refuses(including, "passes: [fold, simplfy]\n", &["bad.yaml:1:16", "did you mean `simplify`?"]);
    refuses(including, "passes: [./absent.yaml]\n", &["bad.yaml:1:10", "can't read `absent.yaml`"]);
    refuses(
        including,
        "passes: [repeat: { limit: 0, passes: [fold] }]\n",
        &["bad.yaml:1:27", "a limit of 0"],
    );
    refuses(including, "passes: [lower, fuse]\n", &["bad.yaml:1:17", "before `lower`"]);
    refuses(
        including,
        "extends: default\nedits: [remove: fues]\n",
        &["bad.yaml:2:17", "did you mean `fuse`?"],
    );
}

#[test]
fn rules_that_never_saturate_stop_and_are_named() {
    let folder = nested(WITH_PASS, &rule("sigmoid(a)", "sigmoid(neg(neg(a)))"));
    let (_, warning) = folder.run(0, "compile m.tuck --pipeline outer.yaml");
    says(&warning, &["`mine` kept growing", "inner.yaml:2:5", "outer.yaml:2:14", "bad.yaml:3:11"]);
}

#[test]
fn commands_say_whether_they_take_a_file_or_a_folder() {
    says(&Folder::with(&[]).refusal("check ."), &["is a folder", "takes files"]);
    says(&Folder::with(&[]).refusal("test m.tuck"), &["is a file", "a project's folder"]);
}

#[test]
fn a_tests_setting_is_read_in_any_case() {
    let folder =
        Folder::with(&[("tests/t.tuck", &format!("# Pipeline: defalt\n{}", crate::MODEL))]);
    says(&folder.run(1, "test").0, &["did you mean `default`?"]);
}
