//! Chains of layers with skips and branches, of odd sizes, and large enough to be worth splitting.

use tuck_ir::DType::F32;
use tuck_ops::Oracle;

use super::draft::{Draft, Known};

type Layer = fn(&mut Draft<'_>, &Known) -> Option<Known>;

/// Layers over `[batch, channels, height, width]`.
const IMAGES: [Layer; 12] = [
    conv,
    conv,
    conv,
    conv_transpose,
    pool,
    resize,
    pad,
    activation,
    image_norm,
    gate,
    residual,
    branches,
];
/// Layers over `[batch, tokens, features]`.
const SEQUENCES: [Layer; 8] =
    [dense, perceptron, perceptron, attention, activation, token_norm, softmax, gate];

pub(super) fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut d = Draft::new(oracle, seed, 60_000);
    let batch = 1 + usize::from(d.one_in(5));
    let mut x = if d.one_in(3) {
        let shape = [batch, d.rng.usize(40..110), d.rng.usize(6..20)];
        d.input(F32, &shape)
    } else {
        let shape = [batch, d.rng.usize(1..5), d.rng.usize(23..50), d.rng.usize(17..36)];
        let image = d.input(F32, &shape);
        let channels = d.rng.usize(9..18);
        same_conv(&mut d, &image, channels).unwrap_or(image)
    };
    let mut outputs = Vec::new();
    for _ in 0..d.rng.usize(2..8) {
        let layers: &[Layer] = if x.ty.rank() == 4 { &IMAGES } else { &SEQUENCES };
        let layer =
            if x.ty.rank() == 4 && d.one_in(16) { tokens } else { *d.rng.choice(layers).unwrap() };
        x = layer(&mut d, &x).filter(|next| next.ty.elements() > 0).unwrap_or(x);
        let skipped =
            d.find(|other| other.ty == x.ty && other.name != x.name).filter(|_| d.one_in(3));
        x = skipped.and_then(|skipped| d.line(format!("add({x}, {skipped})"))).unwrap_or(x);
        outputs.extend(d.one_in(20).then(|| x.clone()));
    }
    // A small result leaves the peak to the intermediates, which splitting can lower.
    outputs.push(head(&mut d, &x).unwrap_or(x));
    d.finish(&outputs)
}

fn head(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (by, axis) = (d.word("mean sum max l2"), d.rng.usize(1..x.ty.rank()));
    match d.rng.u8(..6) {
        0 => None,
        1 | 2 if x.ty.rank() == 4 => d.line(format!("global_average_pool({x})")),
        _ => d.line(format!("reduce_{by}({x}, axes=[{axis}])")),
    }
}

fn divisor(d: &mut Draft<'_>, number: usize) -> usize {
    d.rng
        .choice((1..=number).filter(|&divisor| number.is_multiple_of(divisor)).collect::<Vec<_>>())
        .unwrap_or(1)
}

fn window(d: &mut Draft<'_>, kernel: &[usize]) -> String {
    let strides = if d.rng.bool() { vec![1, 1] } else { d.sizes(2, 1, 3) };
    let pads: Vec<_> = (0..4).map(|side| d.rng.usize(..kernel[side % 2])).collect();
    format!("strides={strides:?}, dilations={:?}, pads={pads:?}", d.sizes(2, 1, 2))
}

fn conv(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (kernel, group) =
        (d.sizes(2, 1, 4), if d.rng.bool() { 1 } else { divisor(d, x.ty.shape[1]) });
    let channels = d.rng.usize(3..24).next_multiple_of(group);
    let w = d.weight(F32, &[channels, x.ty.shape[1] / group, kernel[0], kernel[1]]);
    let bias =
        if d.rng.bool() { format!(", {}", d.weight(F32, &[channels])) } else { String::new() };
    let window = window(d, &kernel);
    d.line(format!("conv({x}, {w}{bias}, group={group}, {window})"))
}

/// A conv that keeps the height and the width.
fn same_conv(d: &mut Draft<'_>, x: &Known, channels: usize) -> Option<Known> {
    let (reach, dilation) = (d.rng.usize(..2), d.rng.usize(1..3));
    let group = if channels == x.ty.shape[1] && d.rng.bool() { channels } else { 1 };
    let w = d.weight(F32, &[channels, x.ty.shape[1] / group, 2 * reach + 1, 2 * reach + 1]);
    d.line(format!(
        "conv({x}, {w}, group={group}, dilations={:?}, pads={:?})",
        [dilation; 2],
        [reach * dilation; 4]
    ))
}

fn conv_transpose(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (kernel, group) =
        (d.sizes(2, 1, 4), if d.one_in(3) { divisor(d, x.ty.shape[1]) } else { 1 });
    let channels = d.rng.usize(1..=6usize.div_ceil(group));
    let (w, window) =
        (d.weight(F32, &[x.ty.shape[1], channels, kernel[0], kernel[1]]), window(d, &kernel));
    d.line(format!("conv_transpose({x}, {w}, group={group}, {window})"))
}

fn pool(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let kernel = d.sizes(2, 1, 3);
    let operands =
        format!("{x}, kernel_shape={kernel:?}, {}, ceil_mode={}", window(d, &kernel), d.rng.bool());
    let expression = match d.rng.bool() {
        true => format!("max_pool({operands})"),
        false => format!("average_pool({operands}, count_include_pad={})", d.rng.bool()),
    };
    // In a smaller image, a dilated window could hold nothing but padding.
    (x.ty.shape[2].min(x.ty.shape[3]) > 4).then(|| d.line(expression))?
}

fn resize(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let mut sizes = x.ty.shape.to_vec();
    sizes[2..].iter_mut().for_each(|extent| *extent = (*extent * d.rng.usize(2..=8)).div_ceil(4));
    let (mode, grid) =
        (d.word("nearest linear cubic"), d.word("half_pixel align_corners asymmetric"));
    d.line(format!(
        "resize({x}, sizes={sizes:?}, mode='{mode}', coordinate_transformation_mode='{grid}')"
    ))
}

fn pad(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let pads = [vec![0, 0], d.sizes(2, 0, 3), vec![0, 0], d.sizes(2, 0, 3)].concat();
    let mode = d.word("constant constant edge reflect");
    let padded = d.line(format!("pad({x}, pads={pads:?}, mode='{mode}')"))?;
    d.rng.choice([conv, pool])?(d, &padded)
}

fn activation(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let op = d.word("relu relu gelu tanh sigmoid swish hard_swish leaky_relu");
    d.line(format!("{op}({x})"))
}

fn image_norm(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let [scale, bias, mean] = [(); 3].map(|()| d.weight(F32, &x.ty.shape[1..2]));
    let expression = match d.rng.u8(..4) {
        0 => format!("instance_normalization({x}, {scale}, {bias}, epsilon=0.01)"),
        1 => {
            format!(
                "group_normalization({x}, {scale}, {bias}, num_groups={}, epsilon=0.01)",
                divisor(d, x.ty.shape[1])
            )
        }
        2 => format!("batch_normalization({x}, {scale}, {bias}, {mean}, add(abs({mean}), 1))"),
        _ => return softmax(d, x),
    };
    d.line(expression)
}

/// The operand, scaled by a reduction of itself, as in squeeze and excitation.
fn gate(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let axes = if x.ty.rank() == 4 && d.rng.bool() {
        vec![2, 3]
    } else {
        vec![d.rng.usize(1..x.ty.rank())]
    };
    let by = d.word("mean max");
    d.line(format!("mul({x}, sigmoid(reduce_{by}({x}, axes={axes:?}, keepdims=true)))"))
}

fn residual(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let channels = d.rng.usize(4..32);
    let wide = same_conv(d, x, channels)?;
    let active = activation(d, &wide)?;
    let mixed = if d.rng.bool() { same_conv(d, &active, channels)? } else { active };
    let narrow = same_conv(d, &mixed, x.ty.shape[1])?;
    d.line(format!("add({narrow}, {x})"))
}

fn branches(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let channels = d.sizes(2, 2, 12);
    let left = same_conv(d, x, channels[0])?;
    let right = if d.rng.bool() { same_conv(d, x, channels[1])? } else { x.clone() };
    let axis = if left.ty == right.ty { d.rng.usize(1..4) } else { 1 };
    d.line(format!("concat({left}, {right}, axis={axis})"))
}

fn tokens(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    d.line(format!(
        "transpose(reshape({x}, shape=[{}, {}, -1]), perm=[0, 2, 1])",
        x.ty.shape[0], x.ty.shape[1]
    ))
}

fn project(d: &mut Draft<'_>, x: &Known, features: usize) -> Option<Known> {
    let (w, bias) = (d.weight(F32, &[x.ty.shape[2], features]), d.weight(F32, &[features]));
    let expression = if d.rng.bool() {
        format!("matmul({x}, {w})")
    } else {
        format!("add(matmul({x}, {w}), {bias})")
    };
    d.line(expression)
}

fn dense(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let features = d.rng.usize(5..70);
    project(d, x, features)
}

fn perceptron(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let features = d.rng.usize(60..160);
    let wide = project(d, x, features)?;
    let active = activation(d, &wide)?;
    project(d, &active, x.ty.shape[2])
}

fn token_norm(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (op, scale) =
        (d.word("layer_normalization rms_normalization"), d.weight(F32, &x.ty.shape[2..]));
    d.line(format!("{op}({x}, {scale}, epsilon=0.01)"))
}

fn softmax(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let axis = d.rng.usize(1..x.ty.rank());
    d.line(format!("softmax({x}, axis={axis})"))
}

fn attention(d: &mut Draft<'_>, x: &Known) -> Option<Known> {
    let (batch, count) = (x.ty.shape[0], Some(x.ty.shape[1]).filter(|&count| count < 150)?);
    let (heads, width) = (d.rng.usize(1..4), d.rng.usize(3..9));
    let packed = project(d, x, 3 * heads * width)?;
    let parts = d.results(3, &format!("split({packed}, axis=2, num_outputs=3)"))?;
    let [q, k, v] = [0, 1, 2].map(|part| {
        format!(
            "transpose(reshape({}, shape={:?}), perm=[0, 2, 1, 3])",
            parts[part],
            [batch, count, heads, width]
        )
    });
    let expression = match d.rng.bool() {
        true => format!("attention({q}, {k}, {v}, is_causal={})", d.rng.bool()),
        false => format!(
            "matmul(softmax(mul(matmul({q}, transpose({k}, perm=[0, 1, 3, 2])), 0.3), axis=3), {v})"
        ),
    };
    let mixed = d.line(expression)?;
    let merged = d.line(format!(
        "reshape(transpose({mixed}, perm=[0, 2, 1, 3]), shape=[{batch}, {count}, -1])"
    ))?;
    project(d, &merged, x.ty.shape[2])
}
