//! Rules that match and make variants.

use tuck_driver::Request;
use tuck_ir::Variant;

use crate::database;
use crate::support::{value, with_compilation, with_program_under};

const OPS: &str = "extends: default
ops:
  - { op: whiten, inputs: [x], results: &like_x [{ dtype: dtype(x), shape: shape(x) }] }
  - { op: whiten_inplace, inputs: [x], results: *like_x, variants: [{ over: x }] }
  - { op: blend, inputs: [x, y], results: *like_x }
  - { op: blend_inplace, inputs: [x, y], results: *like_x, variants: [{ over: x }, { over: y }] }
";
const WHITEN: &str = "{ name: twin, match: whiten(x), to: whiten_inplace(x) over x }";

/// The pipeline in which `inplace` has these rules, and any more options.
fn pipeline(rules: &str, options: &str) -> String {
    format!("{OPS}edits: [{{ override: inplace, with: {{ rules: [{rules}], {options} }} }}]")
}

fn graph(lines: &str, returned: &str) -> String {
    format!("graph main(x: f32[64], z: f32[64]) {{\nh = exp(x)\n{lines}\nreturn {returned}\n}}")
}

/// The op and the variant of the value `y`.
fn step_y(text: &str, pipeline: &str) -> (String, Variant) {
    with_program_under(text, pipeline, |_, program| {
        let y = value(&program, "y");
        (program.plan.graph[y].op.label().to_string(), program.plan[y].variant.clone())
    })
}

#[test]
fn a_twin_is_taken_only_with_its_variant() {
    let twins = pipeline(WHITEN, "");
    let taken = step_y(&graph("y = whiten(h)", "y"), &twins);
    assert_eq!(taken, ("whiten_inplace".into(), Variant::Over(0)));

    let text = graph("y = whiten(h)", "y, h");
    assert_eq!(step_y(&text, &twins), ("whiten".into(), Variant::Fresh));
    with_compilation(&text, &twins, |compilation| {
        let passes = compilation.pipeline().passes.len();
        let reasons: Vec<_> = compilation.notes(passes).map(|note| &*note.message).collect();
        let reason =
            "`y` is not written over `h`: it would overwrite `h`, which must outlast the run";
        assert!(reasons.contains(&reason), "{reasons:?}");
    });
}

#[test]
fn a_priority_of_0_for_either_op_turns_a_twin_off() {
    for options in ["priorities: { whiten: 0 }", "priorities: { whiten_inplace: 0 }"] {
        let (op, _) = step_y(&graph("y = whiten(h)", "y"), &pipeline(WHITEN, options));
        assert_eq!(op, "whiten");
    }
}

#[test]
fn a_twin_that_is_refused_gives_way_to_the_next() {
    let rules = "{ name: left, match: 'blend(a, b)', to: 'blend_inplace(a, b) over a' },
      { name: right, match: 'blend(a, b)', to: 'blend_inplace(a, b) over b' }";
    let taken = step_y(&graph("y = blend(h, z)", "h, y"), &pipeline(rules, ""));
    assert_eq!(taken, ("blend_inplace".into(), Variant::Over(1)));
}

#[test]
fn twins_are_taken_far_from_the_peak() {
    let chain: String = (0..200).map(|it| format!("v{} = whiten(v{it})\n", it + 1)).collect();
    let text = format!(
        "graph main(v0: f32[1, 64], w: weight f32[64, 4096]) {{\n{chain}y = matmul(v200, w)\nreturn y\n}}"
    );
    with_program_under(&text, &pipeline(WHITEN, ""), |_, program| {
        let twins = program.plan.graph.nodes.iter().filter(|it| it.op.label() == "whiten_inplace");
        assert_eq!(twins.count(), 200);
    });
}

#[test]
fn a_pattern_matches_only_an_op_that_offers_its_variant() {
    let rule = "{ name: twin, match: 'sub(a, b) over b', to: whiten_inplace(a) over a }";
    let twins = pipeline(rule, "").replace("edits: [", "edits: [{ remove: fuse }, ");
    let (op, _) = step_y(&graph("y = sub(z, h)", "y"), &twins);
    assert_eq!(op, "whiten_inplace");
    // A result can't be written over an operand that is broadcast.
    let (op, _) = step_y(&graph("y = sub(z, reduce_sum(h))", "y"), &twins);
    assert_eq!(op, "sub");
}

#[test]
fn a_pattern_matches_the_twin_that_another_rule_made() {
    let second = "{ name: second, match: whiten_inplace(x) over x, to: neg(x) over x }";
    let rules = format!("{WHITEN}, {second}");
    let twins = pipeline(&rules, "priorities: { whiten_inplace: 0 }");
    assert_eq!(step_y(&graph("y = whiten(h)", "y"), &twins), ("neg".into(), Variant::Over(0)));
}

#[test]
fn a_rule_can_make_a_view_and_a_holder() {
    let view = "{ name: twin, match: whiten(x), to: 'reshape(x, shape=shape(x)) view' }";
    assert_eq!(step_y(&graph("y = whiten(h)", "y"), &pipeline(view, "")).1, Variant::View);

    let holder = r#"{ name: twin, match: 'blend(a, b)', to: "
        t = whiten(slice(a, starts=[0], ends=[32])); u = whiten(slice(b, starts=[0], ends=[32]));
        concat(t, u, axis=0) holds t, u" }"#;
    let taken = step_y(&graph("y = blend(h, z)", "y"), &pipeline(holder, ""));
    assert_eq!(taken, ("concat".into(), Variant::Holds(vec![0, 1])));
}

#[test]
fn a_bad_variant_is_refused_with_a_place_and_a_remedy() {
    let refusal = |pipeline: String| {
        let mut db = database();
        db.set_file("model.tuck", graph("y = whiten(h)", "y"));
        db.set_file("pipeline.yaml", pipeline);
        let errors = match db.compile(&Request::new("model.tuck", "pipeline.yaml")) {
            Ok(compilation) => compilation.program().err().unwrap(),
            Err(error) => vec![error],
        };
        assert!(!errors[0].labels.is_empty() && errors[0].help.is_some(), "{errors:?}");
        errors[0].message.clone()
    };
    let of_rule = |sides: &str| refusal(pipeline(&format!("{{ name: twin, {sides} }}"), ""));

    let cases = [
        ("match: whiten_inplace(x), to: whiten(x) over x", "doesn't offer the variant `over x`"),
        ("match: whiten(x) view, to: neg(x)", "doesn't offer the variant `view`"),
        ("match: whiten(x), to: neg(whiten_inplace(x) over x)", "only the outermost op"),
        ("match: whiten(x), to: 't = whiten_inplace(x) over x; neg(t)'", "only the outermost op"),
        ("match: whiten(x), to: whiten_inplace(neg(x)) over x", "`x` is not an operand"),
        ("match: whiten(x), to: whiten_inplace(x) over x, always: true", "can't always win"),
    ];
    for (sides, expected) in cases {
        let message = of_rule(sides);
        assert!(message.contains(expected), "{sides}: {message}");
    }
    let in_simplify = pipeline(WHITEN, "").replace("override: inplace", "override: simplify");
    assert!(refusal(in_simplify).contains("is a rule of a `rewrite` pass"));
}
