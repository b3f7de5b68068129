//! A user's own rules, in `tuck test` and while compiling.

use super::{Folder, NEGATION};

fn pass(pattern: &str, to: &str) -> String {
    format!("engine: rewrite\nrules:\n  - {{ name: mine, match: '{pattern}', to: '{to}' }}\n")
}

#[test]
fn a_project_fails_for_an_unsound_rule_whether_or_not_a_test_uses_it() {
    let folder = Folder::with("");
    folder.write("tests/a.tuck", format!("# pipeline: ../used.yaml\n{NEGATION}"));
    folder.write("used.yaml", pass("abs(abs(x))", "abs(x)")).succeeds("test --accept");
    folder.write("used.yaml", pass("abs(x)", "x"));
    let [output, errors] = folder.tuck("test --accept", 1);
    assert!(output.contains("failed   the rule `mine`") && output.contains("unsound"), "{output}");
    assert!(errors.contains("1 test: 1 ok; 1 rule failed"), "{errors}");
    let [output, _] = folder.write("passes/unused.yaml", pass("relu(x)", "x")).tuck("test", 1);
    assert!(output.contains("passes/unused.yaml:3"), "{output}");
}

#[test]
fn a_project_is_told_of_a_rule_that_cannot_be_tested() {
    let folder = Folder::with("");
    folder.write("tests/a.tuck", NEGATION).write("passes/p.yaml", pass("abs(x)", "magnitude(x)"));
    assert!(folder.succeeds("test --accept").contains("untested the rules of passes/p.yaml"));
    let op = "{ op: magnitude, inputs: [x], results: [{ dtype: dtype(x), shape: shape(x) }] }";
    folder.write("pipelines/main.yaml", format!("ops: [{op}]\npasses: [../passes/p.yaml]\n"));
    assert!(folder.succeeds("test").contains("untested the rule `mine`"));
}

fn with_kernel(flops: &str, to: &str) -> Folder {
    let folder = Folder::with(NEGATION);
    let results = "results: [{ dtype: dtype(x), shape: shape(x) }]";
    let op = format!("{{ op: quick_neg, inputs: [x], {results}, flops: '{flops}' }}");
    folder.write("p.yaml", format!("ops: [{op}]\npasses: [./r.yaml, lower, pack]\n"));
    folder.write("r.yaml", pass("neg(x)", to));
    folder
}

#[test]
fn a_cost_need_not_be_whole() {
    let folder = with_kernel("size(x) / 4", "quick_neg(x)");
    let program = folder.succeeds("compile a.tuck --pipeline p.yaml --emit program");
    assert!(program.contains("= quick_neg(x)"), "{program}");
}

#[test]
fn a_rule_that_fits_no_match_is_warned_of() {
    for (flops, to, why) in [("1", "less(x, 0)", "in place of"), ("-1", "quick_neg(x)", "-1")] {
        let [_, errors] = with_kernel(flops, to).tuck("compile a.tuck --pipeline p.yaml", 0);
        assert!(errors.contains("`mine` was skipped") && errors.contains(why), "{errors}");
    }
}
