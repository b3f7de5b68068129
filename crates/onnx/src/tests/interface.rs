//! Optional inputs, fixed inputs and returned values.

use tuck_ir::Scalar;
use tuck_ops::FixedValue;

use super::{Case, case, tensor};

fn number(value: i128) -> FixedValue {
    FixedValue::Every(Scalar::Int(value))
}

#[test]
fn an_optional_input_takes_the_value_that_it_is_given() {
    let scaling = || {
        case("input x: f32[2]; input w: f32[n]; w = f32[2] {1, 2}; y = Mul(x, w); output y")
            .feed("x", "f32[2] {3, 4}")
    };
    scaling().gives(&["f32[2] {3, 8}"]);
    assert_eq!(scaling().nodes(), ["x = input", "w = weight", "y = mul"]);
    scaling().feed("w", "f32[1] {10}").gives(&["f32[2] {30, 40}"]);
    scaling().fix("w", FixedValue::Tensor(tensor("f32[2] {0, 1}"))).gives(&["f32[2] {0, 4}"]);
    scaling().feed("w", "i32[2] {1, 2}").is_refused(&["`w` is i32[2]", "takes f32[n]"]);

    let mut trained = scaling();
    trained.bindings.initializers.insert("w".into(), tensor("f32[2] {2, 2}"));
    trained.gives(&["f32[2] {6, 8}"]);
    assert_eq!(trained.nodes(), scaling().nodes());
}

#[test]
fn a_fixed_input_decides_shapes_and_is_no_input() {
    let reshaping = || case("input x: f32[6]; input s: i64[n]; y = Reshape(x, s); output y");
    reshaping().dim("n", 2).is_refused(&["depends on data", "--fix s=FILE.npy"]);
    let fixed = reshaping().fix("s", FixedValue::Tensor(tensor("i64[2] {3, 2}")));
    assert_eq!(fixed.nodes(), ["x = input", "y = reshape"]);
    assert_eq!(fixed.output_type(), "f32[3, 2]");
}

#[test]
fn a_fixed_number_fills_the_input_if_its_type_holds_it() {
    let copying = |ty: &str| case(&format!("input mask: {ty}; y = Identity(mask); output y"));
    copying("i64[1, n]").dim("n", 3).fix("mask", number(1)).gives(&["i64[1, 3] {1, 1, 1}"]);
    copying("bool[1]").fix("mask", number(0)).gives(&["bool[1] {false}"]);
    copying("u8[]").fix("mask", number(256)).is_refused(&["is u8[]", "from 0 to 255"]);
    copying("f16[]").fix("mask", number(70_000)).is_refused(&["the range of f16"]);
    copying("i32[]").fix("mask", FixedValue::Every(Scalar::Float(0.5))).is_refused(&["whole"]);
    copying("f32[]").fix("mask", FixedValue::Every(Scalar::Bool(true))).is_refused(&["true"]);
    copying("f32[]").fix("maks", number(1)).is_refused(&["did you mean `mask`"]);
    copying("f32[]").fix("y", number(1)).is_refused(&["`y` is not an input"]);
}

#[test]
fn a_fixed_condition_leaves_out_what_only_the_other_branch_reads() {
    let merged = |is_cached: bool| {
        case("input cached: bool[1]; input x: f32[2]; input past: f32[n]; y = If(cached); output y")
            .holding("If", "then_branch", "z = Concat(past, x, axis=0); output z")
            .holding("If", "else_branch", "z = Neg(x); output z")
            .fix("cached", FixedValue::Every(Scalar::Bool(is_cached)))
            .returning("y")
    };
    assert_eq!(merged(false).imported().graph.inputs().count(), 1);
    merged(true).is_refused(&["--dim n=N"]);
    assert_eq!(merged(true).dim("n", 3).output_type(), "f32[5]");
}

fn detector() -> Case {
    case(
        "input x: f32[1, 1, 4]; input limit: i64[n]; w = f32[2] {1, 2}; boxes = Neg(x)
         scores = Abs(x); kept = NonMaxSuppression(boxes, scores, limit, w); output kept",
    )
}

#[test]
fn only_what_the_returned_values_need_is_imported() {
    let cut = detector().returning("scores").returning("boxes");
    assert_eq!(cut.nodes(), ["x = input", "boxes = neg", "scores = abs"]);
    let cut = cut.dim("n", 1).feed("x", "f32[1, 1, 4] {-1, 2, 3, 4}");
    cut.gives(&["f32[1, 1, 4] {1, 2, 3, 4}", "f32[1, 1, 4] {1, -2, -3, -4}"]);
    detector().returning("w").gives(&["f32[2] {1, 2}"]);
    detector().returning("box").is_refused(&["no value called `box`"]);
}

#[test]
fn a_refusal_names_the_values_to_return() {
    let advice = "`--return boxes --return scores`";
    detector().dim("n", 1).is_refused(&["a length that depends on data", advice]);
}

#[test]
fn a_length_that_depends_on_data_is_named_once() {
    let sparse = || {
        case(
            "input x: f32[2]; wide = Expand(x, i64[3] {16384, 16384, 2}); a = NonZero(wide)
             b = NonZero(wide); output a; output b",
        )
    };
    let words = ["the input `x`", "depends on data", "--return wide"];
    sparse().is_refused(&words);
    sparse().feed("x", "f32[2] {0, 1}").is_refused(&words);
}

#[test]
fn side_effects_stay_only_if_one_is_needed() {
    let emitting = case("input x: f32[2]; test.Emit(x); y = Neg(x); output x");
    assert_eq!(emitting.returning("y").nodes(), ["x = input", "y = neg"]);
}

#[test]
fn a_branch_is_cut_too_and_its_values_can_be_returned() {
    let merged = |go: FixedValue| {
        case("input go: bool[]; input x: f32[2]; y, odd = If(go); output y; output odd")
            .holding("If", "then_branch", "h = Neg(x); a = Abs(h); b = Odd(h); output a; output b")
            .holding("If", "else_branch", "output x; output x")
            .feed("x", "f32[2] {1, 2}")
            .fix("go", go)
    };
    merged(number(1)).returning("y").gives(&["f32[2] {1, 2}"]);
    merged(number(1)).returning("h").gives(&["f32[2] {-1, -2}"]);
    merged(number(1)).returning("y/then/h").gives(&["f32[2] {-1, -2}"]);
    merged(number(0)).returning("h").is_refused(&["its branch is not taken"]);
    let mut open = merged(number(1)).returning("h");
    open.interface.fixed.clear();
    open.is_refused(&["only some runs take its branch"]);
}

#[test]
fn a_value_of_a_loop_is_returned_by_its_step() {
    let doubling = || {
        case("y = Loop(i64[] {3}, _, f32[] {1}); output y").holding(
            "Loop",
            "body",
            "input i; input go; input x; h = Add(x, x); output go; output h",
        )
    };
    doubling().returning("y/1/h").gives(&["f32[] {4}"]);
    doubling().returning("h").is_refused(&["several values", "y/0/h, y/1/h"]);
}
