//! Selecting kernels by cost, `legalize`, and `explain --rule`.

use std::fmt::Write;

use serde_json::Value;

use super::Folder;

const CONV_RULE: &str = "
            - name: conv
              match: conv(x, w, pads=p)
              when: rank(x) == 4
              to: >-
                transpose(npu_conv(transpose(x, perm=[0, 2, 3, 1]), transpose(w, perm=[0, 2, 3, 1]), pads=p),
                perm=[0, 3, 1, 2])";
const FUSED_RULE: &str = "
            - name: conv-relu
              match: |
                c = conv(x, w, pads=p)
                relu(c)
              to: npu_conv_relu(x, w, pads=p)";
const LEGALIZE: &str = "  - { before: fuse, insert: [legalize: { allow: [npu_*, transpose] }] }\n";
const COMPILE: &str = "compile a.tuck --pipeline npu.yaml";

/// A back end with these rules, whose convs have this cost.
fn back_end(rules: &str, cost: &str) -> String {
    format!(
        "extends: default
ops:
  - op: npu_conv
    inputs: [x, w]
    attributes: {{ pads: {{ type: sizes }} }}
    require: [{{ that: rank(x) == 4 and rank(w) == 4, otherwise: it takes images }}]
    body: >-
      transpose(conv(transpose(x, perm=[0, 3, 1, 2]), transpose(w, perm=[0, 3, 1, 2]), pads=pads),
      perm=[0, 2, 3, 1])
    kernel: {{ dense: true, cost: '{cost}' }}
  - op: npu_conv_relu
    inputs: [x, w]
    attributes: {{ pads: {{ type: sizes }} }}
    body: relu(conv(x, w, pads=pads))
    kernel: {{ cost: 1 }}
edits:
  - before: simplify
    insert:
      - choose:
          engine: rewrite
          rules:{rules}
"
    )
}

/// A graph of `x[1, 4, 6, 6]` and the weights `w` and `v`, which returns `y`.
fn model(lines: &str) -> String {
    let weights = "w: weight f32[4, 4, 1, 1], v: weight f32[4, 4, 1, 1]";
    format!("graph main(x: f32[1, 4, 6, 6], {weights}) {{\n{lines}\n  return y\n}}\n")
}

fn project(lines: &str, pipeline: &str) -> Folder {
    let folder = Folder::with(&model(lines));
    folder.write("npu.yaml", pipeline);
    folder
}

/// How often the graph after `choose` calls an op on something other than a weight.
fn count(folder: &Folder, op: &str) -> usize {
    let graph = folder.succeeds(&format!("{COMPILE} --emit ir --after choose"));
    let calls = |operand: &str| graph.matches(&format!("= {op}({operand}")).count();
    calls("") - calls("w,") - calls("v,")
}

fn counts(folder: &Folder, rule: &str) -> [u64; 2] {
    let plan: Value =
        serde_json::from_str(&folder.succeeds(&format!("{COMPILE} --emit json"))).unwrap();
    ["matched", "chosen"].map(|key| plan["rules"][rule][key].as_u64().unwrap())
}

/// Residual blocks of two convs each, with a scale for each channel.
fn residual_blocks(blocks: usize) -> String {
    let mut lines = String::from("  h0 = identity(x)\n");
    for block in 0..blocks {
        let next = block + 1;
        _ = writeln!(lines, "  a{block} = relu(conv(h{block}, w))");
        _ = writeln!(
            lines,
            "  b{block} = mul(conv(a{block}, v), f32[4, 1, 1] {{0.1, 0.2, 0.3, 0.4}})"
        );
        _ = writeln!(lines, "  h{next} = tanh(add(b{block}, h{block}))");
    }
    lines + &format!("  y = softmax(conv(h{blocks}, w))")
}

// A conv of the model takes 1,152 operations, and a conversion 144. So a kernel that costs 1,120
// saves less than the conversion of the input, and it takes five to pay for that.
const BARELY_CHEAPER: &str = "1120";

#[test]
fn a_chain_of_kernels_is_chosen_only_where_it_pays_as_a_whole() {
    let pipeline = back_end(CONV_RULE, BARELY_CHEAPER);
    let short = project(&residual_blocks(1), &pipeline);
    assert_eq!(count(&short, "npu_conv"), 0);
    assert_eq!(counts(&short, "conv"), [3, 0]);

    let long = project(&residual_blocks(3), &pipeline);
    assert_eq!(counts(&long, "conv"), [7, 7]);
    assert_eq!(count(&long, "conv"), 0);
    long.succeeds("verify a.tuck --pipeline npu.yaml");
}

/// The transposes after `choose` whose results are as large as `x`.
fn conversions(folder: &Folder) -> usize {
    let graph = folder.succeeds(&format!("{COMPILE} --emit ir --after choose"));
    let is_image = |line: &str| line.contains("6, 6") || line.contains("5, 5");
    graph.lines().filter(|line| line.contains("= transpose(") && is_image(line)).count()
}

#[test]
fn conversions_cancel_across_segments() {
    let folder = project(&residual_blocks(40), &back_end(CONV_RULE, BARELY_CHEAPER));
    assert_eq!(count(&folder, "npu_conv"), 81);
    assert_eq!(conversions(&folder), 2);
}

#[test]
fn conversions_cancel_through_pools_and_concats() {
    let lines = "  a = conv(x, w)\n  p = max_pool(a, kernel_shape=[2, 2])\n  b = conv(p, v)\n  \
                 c = concat(b, p, axis=0)\n  y = conv(c, w)";
    let rules = format!("{CONV_RULE}\n            - rules/layouts");
    let folder = project(lines, &back_end(&rules, "1"));
    assert_eq!(conversions(&folder), 2);
    folder.succeeds("verify a.tuck --pipeline npu.yaml");
}

#[test]
fn a_shared_conv_is_computed_twice_only_by_a_rule_that_counts_its_readers() {
    let lines = "  c = conv(x, w)\n  y = add(relu(c), c)";
    let folder = project(lines, &back_end(FUSED_RULE, "1"));
    assert_eq!(count(&folder, "npu_conv_relu"), 0);
    let said = folder.succeeds("explain a.tuck --pipeline npu.yaml --rule conv-relu");
    assert!(said.contains("computed twice"), "{said}");

    for (most, kernels) in [(1, 0), (2, 1)] {
        let rule = format!("{FUSED_RULE}\n              when: readers(c) <= {most}");
        folder.write("npu.yaml", back_end(&rule, "1"));
        assert_eq!(count(&folder, "npu_conv_relu"), kernels);
    }
}

const SIBLINGS: &str = "
            - name: siblings
              match: { q: 'matmul(x, a)', k: 'matmul(x, b)' }
              when: [rank(x) == 2, rank(a) == 2, rank(b) == 2]
              always: true
              to: |
                both = matmul(x, concat(a, b, axis=1))
                q = slice(both, starts=[0], ends=shape(a)[1:], axes=[1])
                k = slice(both, starts=shape(a)[1:], ends=shape(both)[1:], axes=[1])";

fn products(lines: &str) -> Folder {
    let inputs = "x: f32[4, 4], z: f32[4, 4], a: weight f32[4, 4], b: weight f32[4, 4]";
    let folder = Folder::with(&format!("graph main({inputs}) {{\n{lines}\n  return y\n}}\n"));
    folder.write("npu.yaml", back_end(SIBLINGS, "1"));
    folder
}

#[test]
fn roots_are_matched_however_far_apart_they_are() {
    let mut lines = String::from("  h0 = matmul(x, a)\n");
    for step in 0..200 {
        _ = writeln!(lines, "  h{} = sin(h{step})", step + 1);
    }
    // The third product's operand is computed after the first two.
    let folder = products(&(lines + "  y = add(add(h200, matmul(x, b)), matmul(x, cos(z)))"));
    assert_eq!(count(&folder, "matmul"), 1);
    folder.succeeds("verify a.tuck --pipeline npu.yaml");
}

#[test]
fn hundreds_of_siblings_are_merged_into_one() {
    let mut lines = String::from("  w0 = sin(a)\n  s0 = matmul(x, w0)\n");
    for step in 0..600 {
        let next = step + 1;
        _ = writeln!(
            lines,
            "  w{next} = sin(w{step})\n  s{next} = add(s{step}, matmul(x, w{next}))"
        );
    }
    assert_eq!(count(&products(&(lines + "  y = neg(s600)")), "matmul"), 1);
}

#[test]
fn roots_of_which_one_needs_the_other_are_left() {
    let folder = products("  q = matmul(x, a)\n  y = matmul(x, sin(q))");
    assert_eq!([count(&folder, "matmul"), count(&folder, "slice")], [2, 0]);
    let said = folder.succeeds("explain a.tuck --pipeline npu.yaml --rule siblings");
    assert!(said.contains("computed from one of its roots"), "{said}");
}

#[test]
fn each_root_is_tested_and_must_be_defined_and_linked() {
    let pass = |second: &str, to: &str| {
        format!(
            "engine: rewrite\nrules:\n  - name: r\n    match: {{ p: neg(x), q: {second} }}\n    to: {to}\n"
        )
    };
    let folder = Folder::with("");
    folder.write("r.yaml", pass("neg(neg(x))", "p = neg(x); q = neg(p)")).succeeds("check r.yaml");
    for (second, to, wanted) in [
        ("abs(x)", "p = neg(x); q = relu(p)", "unsound at `q`"),
        ("abs(x)", "p = neg(x)", "doesn't define the root `q`"),
        ("abs(y)", "p = neg(x); q = abs(y)", "shares no operand"),
        ("abs(q)", "p = neg(x); q = p", "both a root and a variable"),
    ] {
        folder.write("r.yaml", pass(second, to)).refuses("check r.yaml", &[wanted]);
    }
}

#[test]
fn a_rule_places_its_results() {
    let rule = |place: &str| {
        format!("\n            - {{ name: near, match: sin(x), to: sin(x), place: {place} }}")
    };
    let target = "target: { memories: { slow: { size: 1MiB }, fast: { size: 1MiB } } }\n";
    let folder = project("  s = sin(x)\n  y = add(s, x)", &(back_end(&rule("fast"), "1") + target));
    let graph = folder.succeeds(&format!("{COMPILE} --emit ir --after choose"));
    assert!(graph.contains("= move(s.1, to=\"fast\")"), "{graph}");

    folder.write("npu.yaml", back_end(&rule("fats"), "1") + target);
    folder.refuses(COMPILE, &["no memory called `fats`", "npu.yaml:"]);

    folder.write("npu.yaml", back_end(&rule("device 1 io"), "1"));
    let graph = folder.succeeds(&format!("{COMPILE} --emit ir --after choose"));
    assert!(graph.contains("= sin(x) on device 1 io"), "{graph}");
}

#[test]
fn legalize_lists_each_op_with_its_place_and_the_rules_that_missed_it() {
    let lines = "  a = conv(x, w, strides=[2, 2])\n  b = conv(a, v)\n  y = sin(b)";
    let pipeline = back_end(&format!("{CONV_RULE}{FUSED_RULE}"), "1") + LEGALIZE;
    let wanted = [
        "`conv` is not allowed",
        "a.tuck:2",
        "`conv` didn't take it: `conv` has `strides=[2, 2]`",
        "`conv-relu` didn't take it: it takes `conv` only as a part of",
        "`sin` is not allowed",
        "a.tuck:4",
    ];
    project(lines, &pipeline).refuses(COMPILE, &wanted);
    project("  y = conv(x, w)", &pipeline).succeeds(COMPILE);

    let too_dear = back_end(CONV_RULE, "1e6") + LEGALIZE;
    project("  y = conv(x, w)", &too_dear).refuses(COMPILE, &["another form was cheaper"]);
}

#[test]
fn explain_says_why_a_rule_missed() {
    for (keys, wanted) in [
        (
            "when: rank(x) > 0 and rank(x) == 2, to: x",
            "`rank(x) == 2` is false, since `rank(x)` is 4",
        ),
        ("when: value(x) > 0, to: x", "`value(x) > 0` has no value"),
        ("to: 'less(x, 0)'", "in place of f32[1, 4, 6, 6]"),
    ] {
        let rule = format!("\n            - {{ name: mine, match: sin(x), {keys} }}");
        let folder = project("  y = sin(x)", &back_end(&rule, "1"));
        let said = folder.succeeds("explain a.tuck --pipeline npu.yaml --rule mine");
        assert!(said.contains(wanted) && said.contains("a.tuck:2"), "{said}");
        assert_eq!(counts(&folder, "mine"), [0, 0]);
    }
    let folder = project("  y = sin(x)", &back_end(CONV_RULE, "1"));
    folder.refuses("explain a.tuck --pipeline npu.yaml --rule conw", &["`conv`"]);
}

#[test]
fn a_weight_that_is_repacked_for_a_kernel_is_lazy_even_if_it_grows() {
    let folder = Folder::with(
        "graph main(x: f32[2, 200], w: weight f32[200, 200]) {\n  y = matmul(x, w)\n  return y\n}\n",
    );
    let pipeline = "extends: default
ops:
  - op: npu_matmul
    inputs: [x, w]
    body: matmul(x, slice(w, starts=[0], ends=[-8], axes=[1]))
    kernel: { cost: 1 }
edits:
  - before: simplify
    insert:
      - choose:
          engine: rewrite
          rules: [{ name: wide, match: 'matmul(x, w)', to: 'npu_matmul(x, pad(w, pads=[0, 0, 0, 8]))' }]
";
    folder.write("npu.yaml", format!("{pipeline}{LEGALIZE}"));
    let plan = folder.succeeds(&format!("{COMPILE} --emit json"));
    let plan: Value = serde_json::from_str(&plan).unwrap();
    let steps = plan["steps"].as_array().unwrap();
    assert_eq!(Vec::from_iter(steps.iter().map(|step| &step["op"])), ["npu_matmul"]);
    folder.succeeds("verify a.tuck --pipeline npu.yaml");
}
