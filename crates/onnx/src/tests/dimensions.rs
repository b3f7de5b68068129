//! Binding the dimensions that a model leaves open.

use tuck_import::{Dim, ModelReader, PortInfo};

use super::case;
use crate::Model;

const BATCHED: &str =
    "input a: f32[batch, length]; input b: f32[batch, 1]; y = Add(a, b); output y";
const CACHED: &str = "input past: f32[n]; input mask: f32[n + 1, n//2]; output mask";

#[test]
fn unbound_dimensions_are_asked_for_together() {
    case(BATCHED).is_refused(&["--dim batch=N --dim length=N"]);
    assert_eq!(case(BATCHED).dim("batch", 2).dim("length", 5).output_type(), "f32[2, 5]");
}

#[test]
fn a_misspelt_dimension_gets_the_nearest_name() {
    case(BATCHED)
        .dim("batch", 2)
        .dim("length", 5)
        .dim("lenght", 5)
        .is_refused(&["did you mean `length`"]);
}

#[test]
fn an_unnamed_dimension_is_bound_by_its_input_and_axis() {
    let open = || case("input x: f32[3, ?, -1]; output x");
    open().is_refused(&["--dim x.1=N --dim x.2=N"]);
    assert_eq!(open().dim("x.1", 4).dim("x.2", 5).output_type(), "f32[3, 4, 5]");
}

#[test]
fn a_formula_is_worked_out_from_other_dimensions() {
    case(CACHED).is_refused(&["add `--dim n=N`"]);
    assert_eq!(case(CACHED).dim("n", 7).output_type(), "f32[8, 3]");
    case(CACHED).dim("n", 7).dim("n + 1", 9).is_refused(&["the other dimensions make it 8"]);
}

#[test]
fn a_formula_over_no_other_axis_can_be_bound_whole() {
    let alone = || case("input x: f32[batch-size]; output x");
    alone().is_refused(&["--dim 'batch-size=N'"]);
    assert_eq!(alone().dim("batch-size", 3).output_type(), "f32[3]");
}

#[test]
fn actual_inputs_bind_dimensions_and_must_agree_with_the_options() {
    let fed = || case(BATCHED).feed("a", "f32[1, 2] {1, 2}");
    assert_eq!(fed().output_type(), "f32[1, 2]");
    fed().dim("length", 3).is_refused(&["`a` makes `length` 2", "`--dim` makes it 3"]);
    fed().feed("b", "f64[1, 1] {1}").is_refused(&["`b` is f64[1, 1]", "takes f32[batch, 1]"]);
}

#[test]
fn one_name_may_stand_for_unequal_axes() {
    let image = || case("input x: f32[any, any]; y = Neg(x); output y: f32[any, any]");
    image().feed("x", "f32[1, 2] {1, 2}").gives(&["f32[1, 2] {-1, -2}"]);
    assert_eq!(image().dim("any", 3).dim("x.1", 5).output_type(), "f32[3, 5]");
    assert_eq!(image().dim("x.0", 2).dim("x.1", 5).output_type(), "f32[2, 5]");
    image().is_refused(&["--dim any=N", "--dim x.1=N"]);
    let pair = case(BATCHED).feed("a", "f32[1, 2] {1, 2}").feed("b", "f32[2, 1] {10, 20}");
    pair.gives(&["f32[2, 2] {11, 12, 21, 22}"]);
    let stale = case(CACHED).feed("past", "f32[1] {0}").feed("mask", "f32[1, 1] {7}");
    stale.gives(&["f32[1, 1] {7}"]);
}

#[test]
fn the_computed_shape_of_an_output_wins() {
    let negation = |ty: &str| case(&format!("input x: f32[2]; y = Neg(x); output y: {ty}"));
    for stale in ["f32[3]", "f32[any]", "f32[1, 2]", "f32[]"] {
        assert_eq!(negation(stale).output_type(), "f32[2]");
    }
    negation("i32[2]").is_refused(&["`y` is f32[2]", "declares i32"]);
}

#[test]
fn an_input_is_fixed_only_if_it_decides_a_shape() {
    let reshaping =
        || case("input x: f32[2]; input shape: i64[2]; y = Reshape(x, shape); output y");
    reshaping().is_refused(&["Reshape", "depends on the input `shape`"]);
    let fed = reshaping().feed("x", "f32[2] {1, 2}").feed("shape", "i64[2] {-1, 1}");
    assert_eq!(fed.imported().fixed, ["shape".into()]);
    assert_eq!(fed.nodes(), ["x = input", "shape = input", "y = reshape"]);
}

#[test]
fn shape_arithmetic_leaves_nothing_behind() {
    let flattening = case(
        "input x: f32[n, 3, 4]; t = Relu(x); shape = Shape(t); first = Gather(shape, i64[1] {0})
         flat = Concat(first, i64[1] {-1}, axis=0); y = Reshape(t, flat); output y",
    );
    let flattening = flattening.dim("n", 2);
    assert_eq!(flattening.nodes(), ["x = input", "t = relu", "y = reshape"]);
    assert_eq!(flattening.output_type(), "f32[2, 12]");
}

#[test]
fn an_input_with_an_initializer_is_optional() {
    let bytes = case("input x: f32[n, 2, ?]; input w: f32[1]; w = f32[1] {1}; output x").bytes();
    let dims = Some(vec![Dim::Named("n".into()), Dim::Fixed(2), Dim::Unknown]);
    let inputs = Model::decode(&"m".into(), bytes.into()).unwrap().inputs();
    let dtype = Some(tuck_ir::DType::F32);
    assert_eq!(inputs[0], PortInfo { name: "x".into(), dtype, dims, is_optional: false });
    assert!(inputs[1].is_optional);
}
