//! Random graphs in which a chain would lower the peak, written as exporters write them.

use fastrand::Rng;
use tuck_ops::Oracle;

/// The kinds take turns, so that a few seeds try them all.
pub(super) fn graph(_: &dyn Oracle, seed: u64) -> String {
    let rng = &mut Rng::with_seed(seed);
    let (parameters, lines) = match seed % 7 {
        0 => attention(rng),
        1 => grouped_attention(rng),
        2 => attention_op(rng),
        3 | 4 => stencil(rng),
        5 => prologue(rng),
        _ => two_matmuls(rng),
    };
    format!("graph main({parameters}) {{\n{}\nreturn y\n}}\n", lines.join("\n"))
}

fn pick(rng: &mut Rng, choices: &[&str]) -> String {
    rng.choice(choices).unwrap().to_string()
}

fn attention(rng: &mut Rng) -> (String, Vec<String>) {
    let queries = rng.usize(17..24);
    let keys = rng.usize(33..45);
    let parameters = format!(
        "q: f32[2, 3, {queries}, 4], k: f32[2, 3, {keys}, 4], v: f32[2, 3, {keys}, 4], \
         bias: f32[3, {queries}, {keys}], padding: f32[2, 1, 1, {keys}], seen: bool[{queries}, 1]"
    );
    let merged = |name: &str, rows: usize| format!("reshape({name}, shape=[6, {rows}, -1])");
    let is_merged = rng.bool();

    let mut lines = vec![if is_merged {
        let columns = format!("transpose({}, perm=[0, 2, 1])", merged("k", keys));
        format!(
            "s0 = reshape(matmul({}, {columns}), shape=[2, 3, -1, {keys}])",
            merged("q", queries)
        )
    } else {
        "s0 = matmul(mul(q, 0.5), transpose(k, perm=[0, 1, 3, 2]))".into()
    }];
    lines.push(pick(rng, &["s1 = div(s0, 2)", "s1 = add(bias, s0)", "s1 = mul(tanh(s0), 3)"]));
    lines.push(pick(rng, &["s2 = add(s1, padding)", "s2 = max(add(s1, padding), -3e38)"]));
    lines.push(pick(
        rng,
        &[
            "p = softmax(s2)",
            "p = masked_softmax(where(seen, s2, -inf))",
            "n = softmax(where(seen, s2, -inf))\np = where(is_nan(n), f32[1] {0}, n)",
        ],
    ));
    lines.push(if is_merged {
        format!("y = matmul({}, {})", merged("p", queries), merged("v", keys))
    } else {
        "y = matmul(p, v)".into()
    });
    (parameters, lines)
}

fn grouped_attention(rng: &mut Rng) -> (String, Vec<String>) {
    let keys = rng.usize(33..45);
    let parameters =
        format!("q: f32[1, 6, 19, 4], k: f32[1, 2, 1, {keys}, 4], v: f32[1, 2, 1, {keys}, 4]");
    let repeated = |name: &str| {
        format!("reshape(expand({name}, shape=[1, 2, 3, 1, 1]), shape=[1, 6, {keys}, 4])")
    };
    let lines = vec![
        format!("s = matmul(q, transpose({}, perm=[0, 1, 3, 2]))", repeated("k")),
        format!("y = matmul(softmax(mul(s, 0.5)), {})", repeated("v")),
    ];
    (parameters, lines)
}

fn attention_op(rng: &mut Rng) -> (String, Vec<String>) {
    let dtype = pick(rng, &["f32", "f16"]);
    let heads = rng.usize(1..=2);
    let parameters = format!(
        "q: {dtype}[1, 4, 35, 4], k: {dtype}[1, {heads}, 35, 4], v: {dtype}[1, {heads}, 35, 4], \
         mask: bool[35, 35]"
    );
    let options = pick(rng, &["mask", "is_causal=true", "mask, softcap=2.0"]);
    (parameters, vec![format!("y = attention(q, k, v, {options})")])
}

fn stencil(rng: &mut Rng) -> (String, Vec<String>) {
    let channels = rng.usize(9..14);
    let parameters = format!(
        "x: f32[{}, 2, {}, {}], w: weight f32[{channels}, 2, 3, 2], b: weight f32[{channels}], \
         d: weight f32[{channels}, 1, 3, 3]",
        rng.usize(1..=2),
        rng.usize(17..23),
        rng.usize(9..13),
    );
    let window = format!("strides=[2, {}], pads=[1, 0, {}, 1]", rng.usize(2..=3), rng.usize(..3));
    let pool = format!("kernel_shape=[3, 2], ceil_mode={}, {window}", rng.bool());
    let consumer = match rng.u8(..3) {
        0 => format!("y = max_pool(a, {pool})"),
        1 => format!("y = average_pool(a, count_include_pad={}, {pool})", rng.bool()),
        _ => format!("y = relu(conv(a, d, b, group={channels}, {window}))"),
    };
    let lines = vec![
        format!("c = conv(x, w, b, strides=[{}, 1], pads=[1, 0, 0, 1])", rng.usize(1..=2)),
        pick(rng, &["a = relu(c)", "a = swish(c)", "a = clip(c, 0, 6)"]),
        consumer,
    ];
    (parameters, lines)
}

/// The input is read again at the end, so the prologue can't be written over it.
fn prologue(rng: &mut Rng) -> (String, Vec<String>) {
    let (parameters, first) = match rng.u8(..3) {
        0 => (
            "x: f32[2, 37, 5, 7], s: weight f32[37, 1, 1], w: weight f32[5, 37, 1, 1]",
            "c = conv(relu(add(x, s)), w)",
        ),
        1 => (
            "x: f32[2, 9, 5, 7], s: weight f32[9, 1, 1], w: weight f32[9, 1, 3, 3]",
            "c = conv(sigmoid(mul(x, s)), w, group=9, pads=[1, 1, 1, 1])",
        ),
        _ => (
            "x: f32[2, 1, 35, 37], s: weight f32[37], w: weight f32[37, 5]",
            "c = matmul(layer_normalization(x, s, s), w)",
        ),
    };
    let last = "y = mul(x, reduce(c, by=\"max\", axes=[1, 3]))";
    (parameters.into(), vec![first.into(), last.into()])
}

fn two_matmuls(rng: &mut Rng) -> (String, Vec<String>) {
    let hidden = rng.usize(40..80);
    let parameters = format!(
        "x: f32[2, {}, 5], a: weight f32[5, {hidden}], b: weight f32[{hidden}, 5]",
        rng.usize(10..40)
    );
    (parameters, vec!["y = add(matmul(gelu(matmul(x, a)), b), x)".into()])
}
