//! Graphs that a plain split along one axis can't get through. `random` checks their values.

use std::fmt::Write;

use tuck_ir::{OpKind, Region};
use tuck_program::Program;

use crate::support::with_program_under;

/// Writes a graph of `rows` rows and about `width` channels. Both are at least 8.
pub(crate) type Obstacle = fn(rows: usize, width: usize) -> String;

pub(crate) const OBSTACLES: [Obstacle; 7] =
    [branches, shifted_windows, excitation, shared_bias, group_norm, long_softmax, attention];

/// Branches of different depths, one of which starts with a pool that reads only padding at its end.
fn branches(rows: usize, width: usize) -> String {
    let side = 2 * rows + 1;
    format!(
        "graph main(x: f32[1, 1, {side}, {side}], a: weight f32[{width}, 1, 3, 3], \
         b: weight f32[{width}, 1, 5, 5], c: weight f32[{width}, 1, 3, 3], \
         d: weight f32[1, {}, 1, 1]) {{
          h = relu(conv(x, a, pads=[1, 1, 1, 1]))
          wide = relu(conv(h, b, pads=[2, 2, 2, 2], strides=[2, 2], group={width}))
          deep = conv(wide, c, pads=[1, 1, 1, 1], group={width})
          pooled = max_pool(h, kernel_shape=[3, 3], pads=[1, 1, 1, 1], strides=[2, 2])
          moved = slice(h, starts=[1, 1], ends=[{side}, {side}], axes=[2, 3])
          sampled = average_pool(moved, kernel_shape=[1, 1], strides=[2, 2], pads=[0, 0, 1, 1], \
                                 count_include_pad=true)
          y = conv(concat(deep, pooled, sampled, axis=1), d)
          return y
        }}",
        3 * width
    )
}

/// Attention within windows of 4 by 4, on an image that is rolled by 2 and back.
fn shifted_windows(rows: usize, width: usize) -> String {
    let side = 4 * rows;
    let roll = |x: &str, by: usize, axis: usize| {
        let end = format!("slice({x}, starts=[{by}], ends=[{side}], axes=[{axis}])");
        format!("concat({end}, slice({x}, starts=[0], ends=[{by}], axes=[{axis}]), axis={axis})")
    };
    let [down, across] = [("n", 0), ("down", 1)].map(|(x, axis)| roll(x, 2, axis));
    let [up, back] = [("merged", 0), ("up", 1)].map(|(x, axis)| roll(x, side - 2, axis));
    format!(
        "graph main(x: f32[{side}, {side}, {width}], w: weight f32[{width}, {width}]) {{
          n = standardize(x, axes=[2])
          down = {down}
          across = {across}
          tiles = transpose(reshape(across, shape=[{rows}, 4, {rows}, 4, {width}]), perm=[0, 2, 1, 3, 4])
          windows = reshape(tiles, shape=[-1, 16, {width}])
          scores = matmul(matmul(windows, w), transpose(windows, perm=[0, 2, 1]))
          mixed = reshape(matmul(softmax(scores), windows), shape=[{rows}, {rows}, 4, 4, {width}])
          merged = reshape(transpose(mixed, perm=[0, 2, 1, 3, 4]), shape=[{side}, {side}, {width}])
          up = {up}
          y = add(x, {back})
          return y
        }}"
    )
}

/// Squeeze and excite: a global pool lies between the two readers of `h`.
fn excitation(rows: usize, width: usize) -> String {
    let side = 2 * rows;
    format!(
        "graph main(x: f32[1, 1, {side}, {side}], a: weight f32[{width}, 1, 1, 1], \
         g: weight f32[{width}, {width}, 1, 1], b: weight f32[2, {width}, 5, 5]) {{
          h = relu(conv(x, a))
          gate = sigmoid(conv(reduce_mean(h, axes=[2, 3]), g))
          y = conv(mul(h, gate), b, pads=[2, 2, 2, 2])
          return y
        }}"
    )
}

/// Three layers of attention that add the same bias to their scores.
fn shared_bias(rows: usize, width: usize) -> String {
    let tokens = 2 * rows;
    let mut text = format!(
        "graph main(h0: f32[8, {tokens}, {width}], mask: f32[{tokens}], \
         table: weight f32[8, {tokens}, {tokens}], w: weight f32[{width}, {width}]) {{
          bias = add(table, mask)\n"
    );
    for layer in 0..3 {
        let h = format!("h{layer}");
        let scores = format!("add(matmul(matmul({h}, w), transpose({h}, perm=[0, 2, 1])), bias)");
        let mixed = format!("matmul(softmax({scores}), {h})");
        writeln!(text, "h{} = matmul(tanh(matmul({mixed}, w)), w)", layer + 1).unwrap();
    }
    text + "return h3\n}"
}

/// A group norm between a cheap conv and one that makes the image small.
fn group_norm(rows: usize, width: usize) -> String {
    let side = 24 + rows;
    let width = 2 * width;
    format!(
        "graph main(x: f32[1, 1, {side}, {side}], a: weight f32[{width}, 1, 1, 1], \
         scale: weight f32[{width}], bias: weight f32[{width}], \
         b: weight f32[{width}, {width}, 3, 3], c: weight f32[1, {width}, 1, 1]) {{
          n = group_normalization(conv(x, a), scale, bias, num_groups=2)
          y = conv(relu(conv(relu(n), b, pads=[1, 1, 1, 1])), c)
          return y
        }}"
    )
}

/// A softmax over one long row, whose logits are cheap.
fn long_softmax(rows: usize, width: usize) -> String {
    let length = 512 * rows;
    format!(
        "graph main(x: f32[1, 1], k: weight f32[1, {length}], v: weight f32[{length}, {}]) {{
          y = matmul(tanh(softmax(mul(x, k))), v)
          return y
        }}",
        4 * width
    )
}

/// Four heads, with a residual.
fn attention(rows: usize, width: usize) -> String {
    let tokens = 8 * rows;
    let model = 4 * width;
    let heads = |w: &str, perm: &str| {
        format!("transpose(reshape(matmul(n, {w}), shape=[{tokens}, 4, {width}]), perm={perm})")
    };
    let [q, k, v] = [("a", "[1, 0, 2]"), ("b", "[1, 2, 0]"), ("c", "[1, 0, 2]")]
        .map(|(w, perm)| heads(w, perm));
    let weight = format!("weight f32[{model}, {model}]");
    format!(
        "graph main(x: f32[{tokens}, {model}], a: {weight}, b: {weight}, c: {weight}, d: {weight}) {{
          n = standardize(x, axes=[1])
          scores = matmul({q}, {k})
          mixed = transpose(matmul(softmax(scores), {v}), perm=[1, 0, 2])
          y = add(matmul(reshape(mixed, shape=[{tokens}, {model}]), d), x)
          z = reshape(y, shape=[-1])
          return z
        }}"
    )
}

fn smallest(text: &str) -> Program {
    with_program_under(text, "extends: smallest", |_, program| program)
}

/// Asserts that the arena is below `most` times the bytes of a tensor of so many f32 `elements`.
#[track_caller]
fn assert_below(program: &Program, most: f64, elements: usize) {
    let ratio = program.arena_bytes() as f64 / (4 * elements) as f64;
    assert!(ratio < most, "the arena is {ratio:.2} times the tensor");
}

#[test]
fn parallel_branches_run_in_the_same_turns() {
    assert_below(&smallest(&branches(48, 32)), 0.4, 32 * 97 * 97);
}

#[test]
fn shifted_windows_need_no_second_image() {
    let program = smallest(&shifted_windows(16, 32));
    let image_bytes = 4 * 64 * 64 * 32;
    let peak = program.peak().unwrap().bytes;
    assert!(peak < image_bytes * 7 / 4, "{peak}");
}

#[test]
fn a_value_is_computed_again_after_its_global_pool() {
    assert_below(&smallest(&excitation(48, 32)), 0.4, 32 * 96 * 96);
}

#[test]
fn a_bias_that_every_layer_shares_never_exists_whole() {
    assert_below(&smallest(&shared_bias(128, 16)), 0.25, 8 * 256 * 256);
}

#[test]
fn a_group_norm_is_cut_within_its_groups() {
    assert_below(&smallest(&group_norm(72, 16)), 0.7, 32 * 96 * 96);
}

#[test]
fn a_long_softmax_is_cut_within_its_row() {
    assert_below(&smallest(&long_softmax(128, 8)), 0.5, 512 * 128);
}

#[test]
fn heads_are_cut_again_by_queries_and_summed_into_their_residual() {
    // With no effort, `inplace` doesn't make one step of the attention.
    let planning = "{ inplace: { effort: 0 } }, schedule, lower, pack";
    let pipeline =
        format!("passes: [inline, fuse, {{ fit: {{ measure: [{planning}] }} }}, {planning}]");
    let program = with_program_under(&attention(128, 64), &pipeline, |_, program| program);
    // The residual and the norm take two of these, and one head's keys and values a half.
    assert_below(&program, 3.6, 1024 * 256);

    let is_cut_twice = |op: &OpKind| match op {
        OpKind::Piece(piece) if &*piece.whole.name == "scores" => {
            let Region(ranges) = &piece.region;
            ranges[0].len() < 4 && ranges[1].len() < 1024
        }
        _ => false,
    };
    assert!(program.plan.graph.nodes.iter().any(|node| is_cut_twice(node.op.kind())));
}
