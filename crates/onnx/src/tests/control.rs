//! Loops, sequences and optionals.

use super::{Case, case, node};

/// It adds `w` times the step to a total, stacks the old totals, and goes on while the step is
/// under 2.
fn summing(count: &str, condition: &str) -> Case {
    case(&format!("input x: f32[2]; y, all = Loop({count}, {condition}, x); output y; output all"))
        .holding(
            "Loop",
            "body",
            "input i; input go; input total; w = f32[2] {1, 10}; more = Less(i, i64[] {2})
             n = Cast(i, to=1)
             scaled = Mul(w, n); next = Add(total, scaled); output more; output next; output total",
        )
        .feed("x", "f32[2] {0, 5}")
}

#[test]
fn a_loop_ends_at_its_count_or_its_condition() {
    let three = ["f32[2] {3, 35}", "f32[3, 2] {0, 5, 0, 5, 1, 15}"];
    summing("_", "bool[] {true}").gives(&three);
    summing("i64[] {9}", "bool[] {true}").gives(&three);
    summing("i64[] {2}", "bool[] {true}").gives(&["f32[2] {1, 15}", "f32[2, 2] {0, 5, 0, 5}"]);
    summing("i64[] {4}", "_").gives(&["f32[2] {6, 65}", "f32[4, 2] {0, 5, 0, 5, 1, 15, 3, 35}"]);
    summing("i64[] {9}", "bool[] {false}").gives(&["f32[2] {0, 5}", "f32[0, 2] {}"]);
}

#[test]
fn the_steps_of_a_loop_share_its_weights() {
    assert_eq!(summing("i64[] {3}", "_").imported().weights.len(), 1);
}

#[test]
fn a_loop_must_be_static_and_finite() {
    let idling = |text: &str| {
        case(text).holding("Loop", "body", "input i; input go; input x; output go; output x")
    };
    idling("input n: i64[]; y = Loop(n, _, n); output y")
        .is_refused(&["the Loop node", "depends on the input `n`"]);
    idling("y = Loop(_, _, f32[] {1}); output y").is_refused(&["past the limit of 16,384 steps"]);
}

#[test]
fn a_fault_in_a_body_is_told_once() {
    node("Loop(i64[] {5}, _, f32[2] {1, 2})")
        .holding(
            "Loop",
            "body",
            "input i; input go; input x; z = Add(x, f32[3] {1, 2, 3}); output go; output z",
        )
        .is_refused(&["the Add node", "broadcast"]);
}

#[test]
fn a_scan_goes_along_any_axis_either_way() {
    let scanning = |inputs: &str| {
        case(&format!("y, all = Scan({inputs}, num_scan_inputs=1); output y; output all")).holding(
            "Scan",
            "body",
            "input total; input x; next = Add(total, x); output next; output next",
        )
    };
    let inputs = "f32[2] {0, 0}, f32[2, 2] {1, 2, 3, 4}";
    scanning(inputs).gives(&["f32[2] {4, 6}", "f32[2, 2] {1, 2, 4, 6}"]);
    scanning(&format!(
        "{inputs}, scan_input_axes=[-1], scan_input_directions=[1], scan_output_axes=[1]"
    ))
    .gives(&["f32[2] {3, 7}", "f32[2, 2] {2, 3, 4, 7}"]);
    scanning(&format!("_, {inputs}")).opset(8).gives(&["f32[2] {3, 7}", "f32[2, 2] {1, 3, 3, 7}"]);
    scanning("f32[1] {7}, f32[0, 1] {}").gives(&["f32[1] {7}", "f32[0, 1] {}"]);
}

#[test]
fn sequences_leave_only_their_tensors() {
    case(
        "parts = SplitToSequence(i32[5] {1, 2, 3, 4, 5}, i64[] {2})
         last = SequenceAt(parts, i64[] {-1})
         fewer = SequenceErase(parts); same = Identity(fewer); flipped = SequenceMap(same)
         all = SequenceInsert(flipped, last, i64[] {0}); y = ConcatFromSequence(all, axis=0)
         n = SequenceLength(all)
         output y; output n",
    )
    .holding("SequenceMap", "body", "input x; y = Neg(x); output y")
    .gives(&["i32[5] {5, -1, -2, -3, -4}", "i64[] {3}"]);
    case(
        "s = SplitToSequence(i32[2, 2] {1, 2, 3, 4}, keepdims=0)
         y = ConcatFromSequence(s, axis=1, new_axis=1); output y",
    )
    .gives(&["i32[2, 2] {1, 3, 2, 4}"]);
}

#[test]
fn a_sequence_is_no_tensor() {
    node("SequenceEmpty()").is_refused(&["the output `y` is not a tensor"]);
    case("s = SequenceEmpty(); y = Neg(s); output y").is_refused(&["a sequence is read"]);
    case("s = SequenceEmpty(); y = SequenceAt(s, i64[] {0}); output y")
        .is_refused(&["has no position 0"]);
}

#[test]
fn an_optional_is_what_it_holds() {
    case(
        "o = Optional(i32[] {3}); y = OptionalGetElement(o); has = OptionalHasElement(o)
         output y; output has",
    )
    .gives(&["i32[] {3}", "bool[] {true}"]);
    case("o = Optional(); y = OptionalHasElement(o); output y").gives(&["bool[] {false}"]);
    case("o = Optional(); y = OptionalGetElement(o); output y")
        .is_refused(&["its optional is empty"]);
}
