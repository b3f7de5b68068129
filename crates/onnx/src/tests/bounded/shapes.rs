//! Arithmetic on bounded shapes, as exporters write it.

use super::{agrees, bounded};

/// `n` is the length of `x`, as a vector of one element.
const LENGTH: &str = "input x: f32[n, 2]; n = Shape(x, end=1)";

#[test]
fn heads_are_split_and_merged() {
    agrees(
        "b=1..2 n=1..3",
        "input x: f32[b, n, 4]; outer = Shape(x, end=2)
         split = Concat(outer, i64[2] {-1, 2}, axis=0); heads = Reshape(x, split)
         moved = Transpose(heads, perm=[0, 2, 1, 3]); rows = Reshape(moved, i64[2] {-1, 2})
         same = Reshape(x, i64[3] {0, 0, -1}); output rows; output same",
    );
}

#[test]
fn arithmetic_leaves_nothing_behind() {
    let text = "input x: f32[n, 6]; s = Shape(x); n = Gather(s, i64[1] {0}); all = Size(x)
         width = Div(all, n); half = Div(width, i64[1] {2}); twice = Add(n, n)
         shape = Concat(twice, half, axis=0); y = Reshape(x, shape); output y";
    assert_eq!(bounded("n=1..9", text).nodes(), ["x = input", "y = reshape"]);
    assert_eq!(bounded("n=1..9", text).output_type(), "f32[2 * n, 3]");
}

#[test]
fn a_static_axis_of_a_bounded_shape_is_a_constant() {
    agrees(
        "n=0..3",
        "input x: f32[n, 2]; s = Shape(x); two = Gather(s, i64[1] {1}); axis = Sub(two, i64[1] {1})
         y = ReduceSum(x, axis); output y",
    );
}

#[test]
fn a_size_can_be_data() {
    agrees(
        "b=0..2 n=0..3",
        "input x: f32[b, 2, n]; s = Shape(x); all = Size(x); real = Cast(all, to=1)
         root = Sqrt(real); y = Mul(x, root); output y; output s; output all",
    );
}

#[test]
fn pytorchs_expand_keeps_the_axes_that_are_minus_one() {
    agrees(
        "n=0..3",
        "input x: f32[n, 1]; n = Shape(x, end=1); asked = Concat(n, i64[1] {-1}, n, axis=0)
         rank = Shape(asked); ones = ConstantOfShape(rank, value=i64[1] {1})
         minus = Neg(ones); is_kept = Equal(asked, minus); shape = Where(is_kept, ones, asked)
         y = Expand(x, shape); output y",
    );
}

#[test]
fn a_causal_mask_covers_the_past_and_the_new_tokens() {
    agrees(
        "past=0..3 n=1..3",
        "input old: f32[past]; input new: f32[n]; input mask: i64[1, past + n]
         keys = Concat(old, new, axis=0); first = Size(old); total = Size(keys)
         queries = Range(first, total, i64[] {1}); column = Unsqueeze(queries, i64[1] {1})
         row = Range(i64[] {0}, total, i64[] {1}); is_seen = LessOrEqual(row, column)
         flags = Cast(mask, to=9); flat = Flatten(flags, axis=2); picked = Gather(flat, row)
         is_token = Reshape(picked, i64[1] {-1}); both = And(is_seen, is_token)
         y = Where(both, keys, f32[] {-9}); output y",
    );
}

#[test]
fn a_triangle_starts_after_the_past() {
    agrees(
        "past=0..2 n=1..3",
        "input old: f32[past]; input new: f32[n]; past = Shape(old); n = Shape(new)
         total = Add(past, n); shape = Concat(n, total, axis=0)
         full = ConstantOfShape(shape, value=f32[1] {-9}); k = Add(past, i64[1] {1})
         y = Trilu(full, k); output y",
    );
}

#[test]
fn a_range_may_step_backwards_or_be_empty() {
    agrees(
        "n=0..7",
        "input x: f32[n]; n = Size(x); up = Range(i64[] {2}, n, i64[] {3})
         down = Range(n, i64[] {0}, i64[] {-2}); real = Cast(n, to=1)
         floats = Range(f32[] {1}, real, f32[] {1}); output up; output down; output floats",
    );
}

#[test]
fn a_table_is_sliced_from_the_past() {
    agrees(
        "past=0..3 n=1..2",
        "input old: f32[past]; input new: f32[n]; past = Shape(old); n = Shape(new)
         total = Add(past, n); rows = Slice(f32[5] {1, 2, 3, 4, 5}, past, total)
         y = Add(new, rows); output y",
    );
}

#[test]
fn slices_clamp_at_small_sizes() {
    agrees(
        "n=0..6",
        "input x: f32[n]; head = Slice(x, i64[1] {0}, i64[1] {3})
         rest = Slice(x, i64[1] {2}, i64[1] {9223372036854775807})
         most = Slice(x, i64[1] {0}, i64[1] {-1}); tail = Slice(x, i64[1] {-2}, i64[1] {99})
         odd = Slice(x, i64[1] {1}, i64[1] {99}, i64[1] {0}, i64[1] {2})
         n = Shape(x); table = Slice(f32[4] {1, 2, 3, 4}, i64[1] {0}, n)
         output head; output rest; output most; output tail; output odd; output table",
    );
}

#[test]
fn the_last_element_is_that_of_the_run() {
    agrees(
        "n=1..4",
        "input x: f32[n]; last = Gather(x, i64[] {-1})
         back = Slice(x, i64[1] {-1}, i64[1] {-99}, i64[1] {0}, i64[1] {-1})
         output last; output back",
    );
}

#[test]
fn a_quotient_may_be_rounded_in_floats() {
    agrees(
        "n=0..7",
        "input x: f32[n]; n = Shape(x); real = Cast(n, to=1); third = Div(real, f32[] {3})
         up = Ceil(third); a = Cast(up, to=7); half = Mul(real, f32[] {0.5})
         more = Add(half, f32[] {1}); b = Cast(more, to=7); shape = Concat(a, b, axis=0)
         y = ConstantOfShape(shape); output y",
    );
}

#[test]
fn a_length_is_padded_to_a_multiple() {
    agrees(
        "n=1..7",
        "input x: f32[n]; n = Shape(x); minus = Neg(n); lack = Mod(minus, i64[1] {3})
         pads = Concat(i64[1] {0}, lack, axis=0); padded = Pad(x, pads)
         y = Reshape(padded, i64[2] {-1, 3}); output y",
    );
}

#[test]
fn padding_to_a_multiple_may_take_two_remainders() {
    agrees(
        "n=1..7",
        "input x: f32[n]; n = Shape(x); two = i64[1] {2}; over = Mod(n, two, fmod=1)
         rest = Sub(two, over); lack = Mod(rest, two, fmod=1)
         pads = Concat(i64[1] {0}, lack, axis=0); y = Pad(x, pads); output y",
    );
}

#[test]
fn a_branch_that_the_bounds_decide_is_the_only_one() {
    let squeezing = |dims: &str| {
        bounded(
            dims,
            &format!("{LENGTH}; is_one = Equal(n, i64[1] {{1}}); y = If(is_one); output y"),
        )
        .holding("If", "then_branch", "z = Squeeze(x, i64[1] {0}); output z")
        .holding("If", "else_branch", "z = Neg(x); output z")
    };
    squeezing("n=2..4").agrees_at_every_size();
    squeezing("n=1..4").is_refused(&["If", "dimension `n`", "always takes one branch"]);
}

#[test]
fn a_branch_that_the_size_decides_is_chosen_by_each_run() {
    bounded(
        "n=0..4",
        &format!("{LENGTH}; is_long = Less(i64[1] {{2}}, n); y = If(is_long); output y"),
    )
    .holding("If", "then_branch", "z = Abs(x); output z")
    .holding("If", "else_branch", "z = Neg(x); output z")
    .agrees_at_every_size();
}

#[test]
fn what_means_something_else_at_one_size_is_refused() {
    let squeeze = "input x: f32[n, 1]; y = Squeeze(x); output y";
    bounded("n=1..4", squeeze).is_refused(&["Squeeze", "`n`", "starts at 2"]);
    agrees("n=2..4", squeeze);

    let broadcast = "input x: f32[n]; y = Add(x, f32[4] {1, 2, 3, 4}); output y";
    bounded("n=1..4", broadcast).is_refused(&["Add", "f32[n]"]);

    let zero = "input x: f32[2, n]; n = Shape(x, start=1); shape = Concat(n, i64[1] {-1}, axis=0)
        y = Reshape(x, shape); output y";
    bounded("n=0..4", zero).is_refused(&["Reshape", "`n`", "starts at 1"]);
    agrees("n=1..4", zero);
}

#[test]
fn what_can_not_be_followed_is_refused_with_its_dimension() {
    for arithmetic in [
        "size = Pow(i64[1] {2}, n)",
        "size = Div(i64[1] {12}, n)",
        "is_one = Equal(n, i64[1] {1}); size = Where(is_one, i64[1] {5}, n)",
        // This wraps round at 256.
        "byte = Cast(n, to=2); size = Cast(byte, to=7)",
    ] {
        let text = format!("{LENGTH}; {arithmetic}; y = ConstantOfShape(size); output y");
        bounded("n=1..300", &text).is_refused(&["ConstantOfShape", "`shape`", "--dim n=300"]);
    }
    let axes = format!("{LENGTH}; y = ReduceSum(x, n); output y");
    bounded("n=0..1", &axes).is_refused(&["ReduceSum", "`axes`", "dimension `n`"]);
}
