//! Which axes of the inputs are bounded.

use tuck_ir::{DimSize, Scalar};
use tuck_ops::FixedValue;

use super::{bounded, input_types};

const PAIR: &str = "input a: f32[n]; input b: f32[m]; y = Add(a, b); output y";

#[test]
fn a_formula_over_a_bounded_dimension_is_bounded() {
    let model = bounded("n=1..8", "input a: f32[n]; input b: f32[n + 1, 2*n]; output b");
    assert_eq!(input_types(&model.imported().graph), ["f32[n]", "f32[n + 1, 2 * n]"]);
}

#[test]
fn a_given_tensor_does_not_pin_a_bounded_axis() {
    let model = bounded("n=1..8", "input a: f32[k, n]; input b: f32[n + 1]; output a");
    let fed = model.feed("a", "f32[2, 1] {1, 2}").feed("b", "f32[2] {1, 2}");
    assert_eq!(input_types(&fed.imported().graph), ["f32[2, n]", "f32[n + 1]"]);
}

#[test]
fn two_names_are_one_dimension_only_if_the_user_says_so() {
    bounded("n=1..4 m=1..4", PAIR).is_refused(&["Add", "f32[n]", "f32[m]", "--dim n=m"]);
    bounded("n=1..4 m=n", PAIR).agrees_at_every_size();
    let unnamed = "input a: f32[?]; input b: f32[?]; y = Add(a, b); output y";
    bounded("a.0=1..4 b.0=a.0", unnamed).agrees_at_every_size();
}

#[test]
fn a_dimension_may_be_made_up_for_a_formula() {
    let pairs = "input x: f32[n]; y = Reshape(x, i64[2] {-1, 2}); output y";
    bounded("n=2..8", pairs).is_refused(&["Reshape", "`n`"]);
    bounded("k=1..4 n=2*k", pairs).agrees_at_every_size();
}

#[test]
fn a_formula_needs_sizes_to_work_from() {
    bounded("m=n", PAIR).is_refused(&["--dim n=N"]);
    bounded("n=1..4 m=k", PAIR).is_refused(&["no input", "`k`"]);
    bounded("n=1..4 m=m+1", PAIR).is_refused(&["`m+1`", "gives no size"]);
    bounded("n=1..4 m=n-9", PAIR).is_refused(&["`n-9`", "gives no size"]);
}

#[test]
fn an_empty_range_is_refused() {
    let mut model = bounded("m=n", PAIR);
    model.bindings.dims.insert("n".into(), DimSize::between(4, 1));
    model.is_refused(&["`n`", "4..1", "empty"]);
}

#[test]
fn a_mask_that_was_traced_on_one_token_covers_all_the_new_ones() {
    let decoder = "input ids: i64[1, n]; input mask: i64[1, past + 1]
        input keys: f32[1, 2, past, 4]; output mask";
    assert_eq!(bounded("n=1..4 past=0..8", decoder).output_type(), "i64[1, n + past]");
    assert_eq!(bounded("n=1 past=0..8", decoder).output_type(), "i64[1, past + 1]");
    let cacheless = "input ids: i64[1, n]; input ends: i64[1, k + 1]; input x: f32[k]; output ends";
    assert_eq!(bounded("n=1..4 k=0..8", cacheless).output_type(), "i64[1, k + 1]");
}

#[test]
fn a_bounded_input_can_be_fixed_to_a_number() {
    let model = bounded("n=0..4 m=n", PAIR).fix("b", FixedValue::Every(Scalar::Int(1)));
    model.agrees_at_every_size();
}
