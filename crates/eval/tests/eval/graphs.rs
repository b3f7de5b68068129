//! Bodies, parameters and refusals.

use tuck_eval::evaluate;
use tuck_ir::Site;

use crate::{graph, oracle, run, value};

#[test]
fn each_primitive_rounds_its_result() {
    assert_eq!(value("fused { sub(add(16777216.0, 1.0), 16777216.0) }"), value("0.0"));
    assert_eq!(value("fused { div(mul(i8[] {100}, 2), 2) }"), value("i8[] {-28}"));
}

#[test]
fn half_floats_stay_wide_only_within_an_op() {
    assert_eq!(value("spread(f16[2] {-1000, 1000})"), value("f16[1] {1000}"));
    assert_eq!(value("sqrt(variance(f16[2] {-1000, 1000}))"), value("f16[1] {inf}"));
    assert_eq!(value("fused { cast(cast(2049.0, to=f16), to=f32) }"), value("2048.0"));
}

#[test]
fn a_parameter_is_asked_for_once_when_first_needed() {
    let graph =
        graph("a: f32[], unused: f32[], b: weight f32[]", "c = mul(b, b)\ny = add(add(c, a), b)");
    let mut asked = Vec::new();
    let outputs = evaluate(&oracle(), &graph, &mut |node| {
        asked.push(node.name.to_string());
        Ok(value("3.0"))
    });
    assert_eq!(outputs.unwrap(), [value("15.0")]);
    assert_eq!(asked, ["b", "a"]);
}

#[test]
fn a_parameter_may_be_returned_but_must_have_its_type() {
    let given = |literal| evaluate(&oracle(), &graph("y: f32[]", ""), &mut |_| Ok(value(literal)));
    assert_eq!(given("2.0").unwrap(), [value("2.0")]);
    assert_eq!(given("i8[1] {2}").unwrap_err().message, "`y` is f32[], but was given i8[1]");
}

#[test]
fn what_cannot_be_computed_is_refused_at_its_value() {
    for (expression, message) in [
        ("secret(1.0)", "`secret` is opaque"),
        (
            "gather(f32[2] {1, 2}, i64[1] {2})",
            "the index 2 is out of range for an axis of extent 2",
        ),
        ("scatter_nd(f32[2] {1, 2}, i64[1, 1] {-3}, f32[1] {0})", "the index -3 is out of range"),
        ("expand(1.0, shape=[1048576, 1048576])", "not enough memory"),
    ] {
        let error = run(&graph("", &format!("y = {expression}")), 0).unwrap_err();
        assert!(error.message.contains(message), "{error:?}");
        assert_eq!(error.labels[0].site, Site::Value("y".into()));
    }
}
