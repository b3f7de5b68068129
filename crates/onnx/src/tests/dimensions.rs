use super::case;
use crate::{Dim, InputInfo, Model};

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
fn actual_inputs_bind_dimensions_and_must_agree() {
    let fed = || case(BATCHED).feed("a", "f32[1, 2] {1, 2}");
    assert_eq!(fed().output_type(), "f32[1, 2]");
    fed().feed("b", "f32[2, 1] {1, 2}").is_refused(&["`b` makes `batch` 2", "`a` makes it 1"]);
    fed().dim("length", 3).is_refused(&["`a` makes `length` 2", "`--dim` makes it 3"]);
    fed().feed("b", "f64[1, 1] {1}").is_refused(&["`b` is f64[1, 1]", "takes f32[batch, 1]"]);
}

#[test]
fn a_declared_output_must_fit_the_inferred_type() {
    case("input x: f32[2]; y = Neg(x); output y: f32[3]")
        .is_refused(&["`y` is f32[2]", "declares f32[3]"]);
    assert_eq!(case("input x: f32[2]; y = Neg(x); output y: f32[any]").output_type(), "f32[2]");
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
fn initializers_are_not_listed_as_inputs() {
    let bytes = case("input x: f32[n, 2, ?]; input w: f32[1]; w = f32[1] {1}; output x").bytes();
    let dims = Some(vec![Dim::Named("n".into()), Dim::Fixed(2), Dim::Unknown]);
    assert_eq!(
        Model::decode(&"m".into(), bytes.into()).unwrap().inputs(),
        [InputInfo { name: "x".into(), dtype: Some(tuck_ir::DType::F32), dims }]
    );
}
