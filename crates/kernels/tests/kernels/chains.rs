//! Chains, at sizes that take several blocks of their links.

use tuck_ir::{DType, Scalar};

use crate::harness::{case, check_for};

// These tests have only the primitives, so each softmax is written out.
const ATTENTION: &str = "fused {
    s = add(mul(matmul(q, k), 0.125), m);
    e = exp(sub(s, reduce(s, by='max', axes=[-1])));
    matmul(div(e, reduce(e, by='sum', axes=[-1])), v) }";
const GUARDED: &str = "fused {
    s = add(matmul(q, k), m);
    e = exp(sub(s, reduce(s, by='max', axes=[-1])));
    p = div(e, reduce(e, by='sum', axes=[-1]));
    matmul(where(is_nan(p), 0, p), v) }";
const HIDING: &str = "fused {
    s = add(matmul(q, k), m);
    greatest = reduce(s, by='max', axes=[-1]);
    is_hidden = equal(greatest, -inf);
    e = exp(sub(s, where(is_hidden, 0, greatest)));
    matmul(div(e, where(is_hidden, 1, reduce(e, by='sum', axes=[-1]))), v) }";

#[test]
fn attention_runs_through_blocks_of_keys() {
    for (queries, keys, features) in [(1, 900, 16), (37, 450, 5), (270, 3, 2), (9, 1, 70)] {
        let parameters = format!(
            "q: T[2, {queries}, {features}], k: T[2, {features}, {keys}], \
             m: T[{queries}, {keys}], v: T[2, {keys}, {features}]"
        );
        check_for([DType::F32, DType::F16], &parameters, ATTENTION);
    }
}

#[test]
fn heads_may_share_their_keys_or_their_values() {
    for (key_heads, value_heads) in [(1, 1), (3, 1), (1, 3)] {
        let parameters = format!(
            "q: T[2, 3, 5, 4], k: T[2, {key_heads}, 4, 7], m: T[3, 1, 7], \
             v: T[2, {value_heads}, 7, 9]"
        );
        check_for([DType::F32], &parameters, ATTENTION);
    }
}

#[test]
fn rows_without_a_softmax_give_what_their_guard_says() {
    const MASK: usize = 2;
    const KEYS: usize = 500;
    let mask = |operand: usize, position: usize, drawn: Scalar| {
        let key = position % KEYS;
        match position / KEYS {
            _ if operand != MASK => drawn,
            0 => Scalar::Float(f64::NEG_INFINITY),
            // These are hidden for all of the first block, and for all of the last.
            1 if key < 480 => Scalar::Float(f64::NEG_INFINITY),
            2 if key > 3 => Scalar::Float(f64::NEG_INFINITY),
            3 if key == 7 => Scalar::Float(f64::NAN),
            4 if key == 490 => Scalar::Float(f64::INFINITY),
            _ => drawn,
        }
    };
    let parameters = "q: f32[6, 3], k: f32[3, 500], m: f32[6, 500], v: f32[500, 3]";
    for expression in [ATTENTION, GUARDED, HIDING] {
        case(parameters, expression).with(mask).check();
    }
}

#[test]
fn a_matmul_reads_a_map_or_a_matmul() {
    for (rows, depth, cols) in [(1, 300, 70), (21, 70, 530), (3, 2100, 5), (300, 2, 3)] {
        let parameters =
            format!("x: T[2, {rows}, {depth}], s: T[{depth}], w: T[{depth}, {cols}], b: T[{cols}]");
        check_for([DType::F32], &parameters, "fused { add(matmul(relu(mul(x, s)), w), b) }");
    }
    check_for(
        [DType::F32],
        "x: T[3, 11, 70], s: T[70], w: T[70, 60]",
        "fused { t = sub(x, reduce(x, by='mean', axes=[2])); \
         matmul(mul(div(t, sqrt(reduce(mul(t, t), by='mean', axes=[2]))), s), w) }",
    );
    check_for(
        [DType::F32],
        "x: T[19, 6], a: T[6, 500], w: T[500, 51], r: T[19, 51]",
        "fused { add(matmul(relu(matmul(x, a)), w), r) }",
    );
}

#[test]
fn a_pointwise_conv_reads_a_map() {
    for (channels, results, side) in [(150, 9, 7), (70, 3, 2), (2, 300, 21)] {
        let parameters = format!(
            "x: T[2, {channels}, {side}, {side}], s: T[{channels}, 1, 1], \
             w: T[{results}, {channels}, 1, 1], b: T[{results}]"
        );
        check_for([DType::F32], &parameters, "fused { relu(conv(relu(add(x, s)), w, b)) }");
    }
}

#[test]
fn a_stencil_reads_a_conv_or_a_map() {
    let windows = [
        "strides=[2, 2], pads=[1, 1, 1, 1]",
        "pads=[2, 0, 0, 1], dilations=[2, 1]",
        "strides=[5, 1]",
    ];
    let parameters = "x: T[1, 2, 23, 101], w: T[9, 2, 2, 1], d: T[9, 1, 3, 2], e: T[2, 1, 3, 2]";
    for window in windows {
        let pool = format!("kernel_shape=[3, 2], ceil_mode=true, {window}");
        let max = format!("fused {{ max_pool(relu(conv(x, w)), {pool}) }}");
        check_for([DType::F32, DType::F16, DType::BF16], parameters, &max);

        // The padding must be zeros, and not the exponential of zeros.
        let others = [
            format!("fused {{ average_pool(exp(x), count_include_pad=true, {pool}) }}"),
            format!("fused {{ neg(conv(exp(x), e, group=2, {window})) }}"),
            format!("fused {{ conv(relu(conv(x, w)), d, group=9, {window}) }}"),
        ];
        for expression in others {
            check_for([DType::F32], parameters, &expression);
        }
    }
}

#[test]
fn a_max_pool_reads_a_quantized_conv() {
    let sums = "conv(x, w, pads=[1, 1], zero_points=[3, 1])";
    check_for(
        [DType::U8, DType::I8],
        "x: T[2, 3, 1100], w: T[5, 3, 3]",
        &format!("fused {{ max_pool(cast({sums}, to=i8), kernel_shape=[3], strides=[2]) }}"),
    );
}
