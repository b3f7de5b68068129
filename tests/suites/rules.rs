//! `tuck check`, and the soundness of the built-in rules.

use std::process::Command;

/// Runs `tuck check` in a folder of these files, and gives whether it passed and all that it
/// printed.
fn check(files: &[(&str, &str)], arguments: &[&str]) -> (bool, String) {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).unwrap());
    let mut command = Command::new(env!("CARGO_BIN_EXE_tuck"));
    let output = command.arg("check").args(arguments).current_dir(&folder).output().unwrap();
    let said = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert!(
        matches!(output.status.code(), Some(0 | 1)) && !said.contains("a bug in tuck"),
        "{said}"
    );
    (output.status.success(), said)
}

fn pass(pattern: &str, to: &str, more: &str) -> String {
    format!(
        "engine: rewrite\nrules:\n  - name: mine\n    match: {pattern}\n    to: {to}\n    {more}\n"
    )
}

fn check_rule(pattern: &str, to: &str, more: &str) -> (bool, String) {
    check(&[("rule.yaml", &pass(pattern, to, more))], &["rule.yaml"])
}

#[track_caller]
fn assert_says((passed, said): (bool, String), should_pass: bool, words: &[&str]) {
    assert!(
        passed == should_pass && words.iter().all(|word| said.contains(word)),
        "wanted {words:?} in:\n{said}"
    );
}

#[test]
fn every_built_in_rule_is_tested_and_sound() {
    let files = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/passes/rules")).unwrap();
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert!(!paths.is_empty());
    for path in paths {
        let count = std::fs::read_to_string(&path).unwrap().matches("- name:").count();
        let name = format!("rules/{}", path.file_stem().unwrap().display());
        assert_says(
            check(&[], &[&name]),
            true,
            &[&format!("{} held", tuck_ir::counted(count, "rule"))],
        );
    }
}

#[test]
fn integers_may_move_by_as_many_steps_as_a_rule_allows() {
    let halves = |to: &str, more: &str| {
        check_rule("shift_right(x, 1)", to, &format!("when: dtype(x) == i8\n    {more}"))
    };
    assert_says(halves("div(x, 2)", "rounding: true"), false, &["is unsound"]);
    assert_says(halves("div(x, 2)", "steps: 1"), true, &["1 rule held"]);
    assert_says(halves("div(x, 3)", "steps: 1"), false, &["is unsound"]);
}

#[test]
fn a_rule_is_tested_only_where_its_assumptions_hold() {
    let is_positive = "assuming: is_constant(w) and min(values(w)) > 0";
    assert_says(check_rule("abs(w)", "w", is_positive), true, &["1 rule held"]);
    assert_says(check_rule("abs(w)", "neg(w)", is_positive), false, &["is unsound"]);
}

#[test]
fn a_counterexample_is_small_and_placed() {
    let lines = [
        "`mine` is unsound",
        "rule.yaml:5:9",
        "a = 0.0",
        "b = 1.0",
        "gives      1.0",
        "gives  -1.0",
    ];
    assert_says(check_rule("sub(a, neg(b))", "sub(a, b)", ""), false, &lines);
    assert_says(check_rule("sub(a, neg(b))", "add(a, b)", ""), true, &["1 rule held"]);
}

#[test]
fn wrong_rules_are_caught_even_if_they_may_round() {
    for (pattern, to, when) in [
        ("abs(x)", "x", "true"),
        ("less(a, b)", "not(greater(a, b))", "true"),
        ("matmul(a, b)", "matmul(b, a)", "true"),
        ("gelu(x)", "gelu(x, approximate='tanh')", "true"),
        ("mul(div(a, b), b)", "a", "is_integer(a)"),
        ("neg(x)", "x", "shape(x) == [7, 64]"),
        ("mul(x, c)", "x", "is_constant(c) and value(c) == 17"),
        (
            "reduce_sum(add(a, b), axes=[0])",
            "add(reduce_sum(a, axes=[0]), reduce_sum(b, axes=[0]))",
            "true",
        ),
        (
            "transpose(transpose(x, perm=p), perm=q)",
            "transpose(x, perm=[q[axis] for axis in p])",
            "true",
        ),
        ("reshape(transpose(x, perm=p), shape=s)", "reshape(x, shape=s)", "true"),
        ("concat(a, rest..., axis=k)", "concat(rest..., a, axis=k)", "true"),
        ("slice(x, starts=s, ends=e, axes=a, steps=t)", "x", "true"),
        ("conv(x, w, bias..., strides=s)", "conv(x, w, strides=s)", "true"),
        ("conv(x, w, group=g)", "neg(conv(x, w, group=g))", "g > 1"),
        (
            "max_pool(pad(x, pads=q), kernel_shape=k)",
            "max_pool(x, kernel_shape=k, pads=[q[2], q[5]])",
            "true",
        ),
        ("clip(x, -10, 10)", "x", "is_float(x)"),
        ("min(x, 20)", "x", "is_float(x)"),
        ("min(x, 1000)", "x", "is_float(x)"),
        ("conv(x, w, dilations=d, strides=s)", "conv(x, w, strides=s)", "true"),
        ("[neg(neg(x)), relu(relu(x))]", "x", "true"),
    ] {
        let more = format!("when: \"{when}\"\n    rounding: true");
        assert_says(
            check_rule(pattern, to, &more),
            false,
            &["`mine` is unsound: its two sides differ\n"],
        );
    }
}

#[test]
fn a_rule_that_rounds_or_loses_a_nan_must_say_so() {
    for (pattern, to) in [
        ("add(add(a, b), c)", "add(a, add(b, c))"),
        ("div(x, 3)", "mul(x, 1 / 3)"),
        ("sub(x, x)", "expand(tensor(0, dtype(x)), shape=shape(x))"),
        ("not(less(a, b))", "greater_or_equal(a, b)"),
    ] {
        assert_says(check_rule(pattern, to, ""), false, &["only by rounding", "`rounding: true`"]);
        assert_says(check_rule(pattern, to, "rounding: true"), true, &["1 rule held"]);
    }
}

#[test]
fn a_rule_that_cannot_be_tried_does_not_pass() {
    assert_says(
        check_rule("neg(x)", "x", "when: rank(x) < 0"),
        false,
        &["`mine` is untested", "rule.yaml:4:12"],
    );
    assert_says(
        check_rule("neg(x)", "x", "when: dtype(x) == 'f32'"),
        false,
        &["untested", "only one is a string"],
    );
    assert_says(
        check_rule("relu(x)", "less(x, 0)", ""),
        false,
        &["fits no instance", "in place of"],
    );
    assert_says(
        check_rule("relu(x)", "relu(y)", ""),
        false,
        &["`y` is not bound", "rule.yaml:5:14"],
    );
}

#[test]
fn a_pipeline_supplies_ops_and_has_its_own_rules_tested() {
    let rule = pass("mul(a, sigmoid(b))", "gate(a, b)", "");
    let pipeline = "ops: [./ops.yaml]\npasses: [./rule.yaml, simplify, lower, pack]\n";
    let with = |definition: &str, arguments: &[&str]| {
        let op = format!("op: gate\ninputs: [a, b]\n{definition}\n");
        check(&[("ops.yaml", &op), ("rule.yaml", &rule), ("mine.yaml", pipeline)], arguments)
    };
    let right = "body: mul(a, sigmoid(b))";
    assert_says(with(right, &["mine.yaml"]), true, &["1 op checked; 1 rule held"]);
    assert_says(with(right, &["rule.yaml"]), false, &["no op called `gate`"]);
    assert_says(with(right, &["rule.yaml", "ops.yaml"]), true, &["1 rule held", "1 op"]);
    assert_says(with(right, &["rule.yaml", "--pipeline", "ops.yaml"]), false, &["a file of ops"]);
    assert_says(
        with(right, &["rule.yaml", "ops.yaml", "--pipeline", "mine.yaml"]),
        true,
        &["1 rule held", "1 op"],
    );
    assert_says(
        with("body: mul(b, sigmoid(a))", &["mine.yaml"]),
        false,
        &["unsound", "mine.yaml:2:10"],
    );
    let opaque = "results: [{ dtype: dtype(a), shape: shape(a) }]";
    assert_says(with(opaque, &["mine.yaml"]), false, &["untested", "opaque"]);
    assert_says(
        with(opaque, &["mine.yaml", "--allow-untested"]),
        true,
        &["opaque", "1 rule untested"],
    );
    let both = pass("['gate(a, a)', 'abs(a)']", "a", "");
    let files =
        [("ops.yaml", &*format!("op: gate\ninputs: [a, b]\n{opaque}\n")), ("rule.yaml", &both)];
    assert_says(check(&files, &["ops.yaml", "rule.yaml", "--allow-untested"]), false, &["unsound"]);
}

#[test]
fn an_f32_constant_has_the_value_that_was_written() {
    for value in ["0.8944", "0.000244140625", "1073741824"] {
        let when = format!("when: dtype(c) == f32 and value(c) == {value}");
        assert_says(check_rule("mul(x, c)", "mul(c, x)", &when), true, &["1 rule held"]);
    }
}

#[test]
fn an_op_with_effects_needs_no_results() {
    assert_says(
        check(&[("op.yaml", "{ op: log_it, inputs: [x], effects: true }")], &["op.yaml"]),
        true,
        &["1 op"],
    );
}

#[test]
fn every_file_has_its_errors_reported() {
    let files = [
        ("op.yaml", "op: odd\ninputs: [x]\nbody: relu(add(sqrt(x), less(x, 0)))\n"),
        ("mine.yaml", "passes:\n  - fold\n  - inplce\n"),
        ("chip.yaml", "alignment: 3\n"),
        ("bad.tuck", "graph main(x: f32[2]) {\n  y = rellu(x)\n  return y\n}\n"),
        ("good.tuck", "graph main(x: f32[2]) {\n  y = relu(x)\n  return y\n}\n"),
    ];
    let arguments = [&files.map(|file| file.0)[..], &["cpu", "defalt"]].concat();
    let places = ["op.yaml:3:12", "mine.yaml:3:5", "chip.yaml:1:12", "bad.tuck:2:7"];
    let others =
        ["good.tuck: a well-typed graph", "cpu: a valid target", "`default`?", "5 of 7 files"];
    assert_says(check(&files, &arguments), false, &[places, others].concat());
}

#[test]
fn a_rule_that_is_wrong_only_on_a_long_axis_is_caught() {
    for (pattern, to) in [
        ("reduce_mean(x, axes=[a])", "div(reduce_sum(x, axes=[a]), min(shape(x)[a], 8))"),
        ("reduce_sum(x, axes=[0])", "reduce_sum(slice(x, starts=[0], ends=[3000]), axes=[0])"),
        ("neg(x)", "if size(x) > 8 * 8 * 8 then x else sub(0, x)"),
        ("neg(x)", "if shape(x)[-1] == 24 then x else sub(0, x)"),
    ] {
        let checked = check_rule(pattern, to, "when: is_float(x)\n    rounding: true");
        assert_says(checked, false, &["`mine` is unsound: its two sides differ\n"]);
    }
}

#[test]
fn a_rule_that_is_wrong_only_on_a_large_index_is_caught() {
    let is_caught = |pattern: &str, to: &str| {
        assert_says(check_rule(pattern, to, ""), false, &["`mine` is unsound"]);
    };
    for (search, narrow) in [("arg_max", "u8"), ("arg_min", "i8"), ("arg_max", "i16")] {
        let found = format!("{search}(x, axis=a)");
        is_caught(&found, &format!("cast(cast({found}, to={narrow}), to=i64)"));
    }
    for narrow in ["i8", "i16"] {
        let to = format!("gather(x, cast(cast(i, to={narrow}), to=i64), axis=0)");
        is_caught("gather(x, i, axis=0)", &to);
    }
}

#[test]
fn a_rule_that_is_wrong_only_on_several_replicas_is_caught() {
    for (pattern, to) in [
        ("all_reduce(x)", "x"),
        ("all_reduce(x)", "mul(x, replicas())"),
        ("all_reduce(relu(x))", "relu(all_reduce(x))"),
        ("all_reduce(x, op='mean')", "div(all_reduce(x), min(replicas(), 4))"),
    ] {
        assert_says(check_rule(pattern, to, "rounding: true"), false, &["unsound", "on replica 1"]);
    }
    let several = "when: replicas() > 1 and dtype(x) == f32";
    assert_says(check_rule("all_reduce(neg(x))", "neg(all_reduce(x))", several), true, &["held"]);
    assert_says(check_rule("all_reduce(x)", "x", "when: replicas() == 1"), true, &["held"]);
}

#[test]
fn a_rule_that_is_wrong_only_on_large_values_is_caught() {
    for (pattern, to, when) in [
        ("cast(cast(x, to=i8), to=i32)", "x", "dtype(x) == i32"),
        ("cast(cast(x, to=i32), to=i64)", "x", "dtype(x) == i64"),
        ("div(mul(x, 2), 2)", "x", "dtype(x) == i32"),
        ("cast(cast(floor(x), to=i32), to=f32)", "floor(x)", "dtype(x) == f32"),
    ] {
        let checked = check_rule(pattern, to, &format!("when: {when}\n    rounding: true"));
        assert_says(checked, false, &["`mine` is unsound: its two sides differ\n"]);
    }
}

#[test]
fn a_rule_that_may_round_may_not_overflow_or_underflow() {
    for (pattern, to, when) in [
        ("softmax(x, axis=a)", "div(exp(x), reduce_sum(exp(x), axes=[a]))", "dtype(x) == f32"),
        ("softplus(x)", "log1p(exp(x))", "dtype(x) == f64"),
        ("mul(mul(x, a), b)", "mul(x, mul(a, b))", "is_constant(a) and is_constant(b)"),
        ("mul(mul(x, a), b)", "mul(x, mul(a, b))", "abs(value(b)) < 2"),
        ("mul(mul(x, a), b)", "mul(x, mul(a, b))", "abs(value(a)) < 1 and abs(value(b)) < 1"),
        ("mul(matmul(x, w), s)", "matmul(x, mul(w, s))", "dtype(x) == f16 and rank(s) == 0"),
        ("abs(x)", "sqrt(mul(x, x))", "dtype(x) == f32"),
        ("div(x, y)", "mul(x, reciprocal(y))", "dtype(x) == f16"),
        ("div(x, y)", "mul(x, reciprocal(y))", "dtype(x) == f32 and is_constant(y)"),
        ("expm1(x)", "sub(exp(x), 1)", "is_float(x)"),
        ("log1p(x)", "log(add(x, 1))", "dtype(x) == f32"),
        ("add(x, c)", "x", "is_float(x) and size(c) == 1 and abs(value(c)) < 1e-6"),
        ("add(x, 1e-8)", "x", "is_float(x)"),
    ] {
        let checked = check_rule(pattern, to, &format!("when: {when}\n    rounding: true"));
        assert_says(checked, false, &["unsound: its replacement overflows or underflows"]);
    }
    let widening = check_rule("log(exp(x))", "x", "rounding: true");
    assert_says(widening, true, &["1 rule held"]);
}

#[test]
fn an_exact_rule_may_not_store_what_is_too_large_for_f16() {
    let checked = check_rule("gemm(x, w, alpha=0.125)", "mul(matmul(x, w), 0.125)", "");
    assert_says(checked, false, &["overflows or underflows", "f16"]);
}

#[test]
fn a_line_of_a_rule_may_name_several_results() {
    let halves = "|\n      a, b = split(x, num_outputs=2)\n      ";
    let (right, swapped) = ("concat(neg(a), neg(b), axis=0)", "concat(neg(b), neg(a), axis=0)");
    assert_says(check_rule("neg(x)", &format!("{halves}{right}"), ""), true, &["1 rule held"]);
    assert_says(check_rule("neg(x)", &format!("{halves}{swapped}"), ""), false, &["unsound"]);
    let thirds = format!("{}{right}", halves.replace('2', "3"));
    assert_says(check_rule("neg(x)", &thirds, ""), false, &["has 3 results, not 2"]);
    assert_says(check_rule(&format!("{halves}{right}"), "neg(x)", ""), true, &["1 rule held"]);
    assert_says(check_rule(&format!("{halves}{swapped}"), "neg(x)", ""), false, &["unsound"]);
}

#[test]
fn a_rule_is_tested_with_its_variant_applied() {
    let check_twin = |body: &str, variant: &str, sides: &str| {
        let pipeline = format!(
            "ops: [{{ op: twin, inputs: [x], body: '{body}', variants: [{variant}] }}]
passes: [{{ mine: {{ engine: inplace, rules: [{{ name: mine, {sides} }}] }} }}]"
        );
        check(&[("mine.yaml", &pipeline)], &["mine.yaml"])
    };
    let over = "match: neg(x), to: twin(x) over x";
    assert_says(check_twin("neg(x)", "{ over: x }", over), true, &["1 rule held"]);
    // The bodies agree, but an op that runs nothing leaves `x` as it was.
    assert_says(check_twin("neg(x)", "{ over: x, idle: true }", over), false, &["unsound"]);
    let view = "match: neg(x), to: twin(x) view";
    assert_says(check_twin("neg(x)", "{ view: x }", view), false, &["unsound"]);

    let unused = |sides: &str| check_twin("neg(x)", "{ over: x }", sides);
    let softmax = "match: 'softmax(x, axis=a)', to: 'softmax(x, axis=a) over x'";
    assert_says(unused(softmax), true, &["1 rule held"]);
    let concat = "match: 'concat(a, b, axis=k)', to: 'concat(a, b, axis=k) holds a, b'";
    assert_says(unused(concat), true, &["1 rule held"]);
    assert_says(unused("match: neg(x), to: neg(x) view"), false, &["fits no instance", "`view`"]);
    assert_says(unused("match: neg(x) view, to: twin(x)"), false, &["matches no instance"]);
}
