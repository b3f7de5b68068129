//! Chains of layers with skips and branches, of odd sizes, and large enough to be worth splitting.

use tuck_ir::DType::F32;
use tuck_ops::Oracle;

use super::draft::{Draft, Recipe, Variable};

/// Layers over `[batch, channels, height, width]`.
const IMAGES: [Recipe; 12] = [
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
const SEQUENCES: [Recipe; 8] =
    [dense, perceptron, perceptron, attention, activation, token_norm, softmax, gate];

pub(super) fn graph(oracle: &dyn Oracle, seed: u64) -> String {
    let mut draft = Draft::new(oracle, seed, 60_000);
    let mut x = stem(&mut draft);
    let mut outputs = Vec::new();
    for _ in 0..draft.rng.usize(2..8) {
        let layer = choose_layer(&mut draft, &x);
        if let Some(next) = layer(&mut draft, &x)
            && next.ty.elements() > 0
        {
            x = next;
        }
        x = skip_connection(&mut draft, &x).unwrap_or(x);
        if draft.one_in(20) {
            outputs.push(x.clone());
        }
    }
    // A small result leaves the peak to the intermediates, which splitting can lower.
    outputs.push(head(&mut draft, &x).unwrap_or(x));
    draft.finish(&outputs)
}

/// What the first layer reads: a sequence, or an image after a conv that gives it more channels.
fn stem(draft: &mut Draft<'_>) -> Variable {
    let batch = 1 + usize::from(draft.one_in(5));
    if draft.one_in(3) {
        let tokens = draft.rng.usize(40..110);
        let features = draft.rng.usize(6..20);
        return draft.input(F32, &[batch, tokens, features]);
    }
    let colours = draft.rng.usize(1..5);
    let height = draft.rng.usize(23..50);
    let width = draft.rng.usize(17..36);
    let image = draft.input(F32, &[batch, colours, height, width]);
    let channels = draft.rng.usize(9..18);
    same_conv(draft, &image, channels).unwrap_or(image)
}

fn is_image(x: &Variable) -> bool {
    x.ty.rank() == 4
}

fn choose_layer(draft: &mut Draft<'_>, x: &Variable) -> Recipe {
    if !is_image(x) {
        draft.rng.choice(SEQUENCES).unwrap()
    } else if draft.one_in(16) {
        tokens
    } else {
        draft.rng.choice(IMAGES).unwrap()
    }
}

/// Now and then, adds an earlier value of the same type.
fn skip_connection(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let skipped = draft.find(|other| other.ty == x.ty && other.name != x.name)?;
    if !draft.one_in(3) {
        return None;
    }
    draft.line(format!("add({x}, {skipped})"))
}

fn head(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let by = draft.word("mean sum max l2");
    let axis = draft.rng.usize(1..x.ty.rank());
    match draft.rng.u8(..6) {
        0 => None,
        1 | 2 if is_image(x) => draft.line(format!("global_average_pool({x})")),
        _ => draft.line(format!("reduce_{by}({x}, axes=[{axis}])")),
    }
}

/// A number of groups into which an image's channels divide.
fn group_count(draft: &mut Draft<'_>, x: &Variable) -> usize {
    draft.divisor(x.ty.shape[1]).unwrap_or(1)
}

/// The attributes of a sliding window, but for its size.
fn window(draft: &mut Draft<'_>, kernel: &[usize]) -> String {
    let strides = if draft.rng.bool() { vec![1, 1] } else { draft.sizes(2, 1, 3) };
    let pads: Vec<_> = (0..4).map(|side| draft.rng.usize(..kernel[side % 2])).collect();
    format!("strides={strides:?}, dilations={:?}, pads={pads:?}", draft.sizes(2, 1, 2))
}

fn conv(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let kernel = draft.sizes(2, 1, 4);
    let group = if draft.rng.bool() { 1 } else { group_count(draft, x) };
    let channels = draft.rng.usize(3..24).next_multiple_of(group);
    let w = draft.weight(F32, &[channels, x.ty.shape[1] / group, kernel[0], kernel[1]]);
    let bias = if draft.rng.bool() {
        format!(", {}", draft.weight(F32, &[channels]))
    } else {
        String::new()
    };
    let window = window(draft, &kernel);
    draft.line(format!("conv({x}, {w}{bias}, group={group}, {window})"))
}

/// A conv that keeps the height and the width.
fn same_conv(draft: &mut Draft<'_>, x: &Variable, channels: usize) -> Option<Variable> {
    let reach = draft.rng.usize(..2);
    let dilation = draft.rng.usize(1..3);
    let group = if channels == x.ty.shape[1] && draft.rng.bool() { channels } else { 1 };
    let w = draft.weight(F32, &[channels, x.ty.shape[1] / group, 2 * reach + 1, 2 * reach + 1]);
    let dilations = [dilation; 2];
    let pads = [reach * dilation; 4];
    draft.line(format!("conv({x}, {w}, group={group}, dilations={dilations:?}, pads={pads:?})"))
}

fn conv_transpose(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let kernel = draft.sizes(2, 1, 4);
    let group = if draft.one_in(3) { group_count(draft, x) } else { 1 };
    let channels = draft.rng.usize(1..=6usize.div_ceil(group));
    let w = draft.weight(F32, &[x.ty.shape[1], channels, kernel[0], kernel[1]]);
    let window = window(draft, &kernel);
    draft.line(format!("conv_transpose({x}, {w}, group={group}, {window})"))
}

fn pool(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let kernel = draft.sizes(2, 1, 3);
    let window = window(draft, &kernel);
    let ceil_mode = draft.rng.bool();
    let operands = format!("{x}, kernel_shape={kernel:?}, {window}, ceil_mode={ceil_mode}");
    let expression = if draft.rng.bool() {
        format!("max_pool({operands})")
    } else {
        format!("average_pool({operands}, count_include_pad={})", draft.rng.bool())
    };
    // In so small an image, a dilated window could hold nothing but padding.
    if x.ty.shape[2].min(x.ty.shape[3]) <= 4 {
        return None;
    }
    draft.line(expression)
}

fn resize(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let mut sizes = x.ty.shape.to_vec();
    for extent in &mut sizes[2..] {
        let quarters = draft.rng.usize(2..=8);
        *extent = (*extent * quarters).div_ceil(4);
    }
    let mode = draft.word("nearest linear cubic");
    let grid = draft.word("half_pixel align_corners asymmetric");
    draft.line(format!(
        "resize({x}, sizes={sizes:?}, mode='{mode}', coordinate_transformation_mode='{grid}')"
    ))
}

fn pad(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let pads = [vec![0, 0], draft.sizes(2, 0, 3), vec![0, 0], draft.sizes(2, 0, 3)].concat();
    let mode = draft.word("constant constant edge reflect");
    let padded = draft.line(format!("pad({x}, pads={pads:?}, mode='{mode}')"))?;
    let reader = draft.rng.choice([conv, pool])?;
    reader(draft, &padded)
}

fn activation(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let op = draft.word("relu relu gelu tanh sigmoid swish hard_swish leaky_relu");
    draft.line(format!("{op}({x})"))
}

fn image_norm(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let [scale, bias, mean] = [(); 3].map(|()| draft.weight(F32, &x.ty.shape[1..2]));
    let expression = match draft.rng.u8(..4) {
        0 => format!("instance_normalization({x}, {scale}, {bias}, epsilon=0.01)"),
        1 => {
            let groups = group_count(draft, x);
            format!("group_normalization({x}, {scale}, {bias}, num_groups={groups}, epsilon=0.01)")
        }
        2 => format!("batch_normalization({x}, {scale}, {bias}, {mean}, add(abs({mean}), 1))"),
        _ => return softmax(draft, x),
    };
    draft.line(expression)
}

/// The operand, scaled by a reduction of itself, as in squeeze and excitation.
fn gate(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let axes = if is_image(x) && draft.rng.bool() {
        vec![2, 3]
    } else {
        vec![draft.rng.usize(1..x.ty.rank())]
    };
    let by = draft.word("mean max");
    draft.line(format!("mul({x}, sigmoid(reduce_{by}({x}, axes={axes:?}, keepdims=true)))"))
}

fn residual(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let channels = draft.rng.usize(4..32);
    let wide = same_conv(draft, x, channels)?;
    let active = activation(draft, &wide)?;
    let mixed = if draft.rng.bool() { same_conv(draft, &active, channels)? } else { active };
    let narrow = same_conv(draft, &mixed, x.ty.shape[1])?;
    draft.line(format!("add({narrow}, {x})"))
}

fn branches(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let channels = draft.sizes(2, 2, 12);
    let left = same_conv(draft, x, channels[0])?;
    let right = if draft.rng.bool() { same_conv(draft, x, channels[1])? } else { x.clone() };
    let axis = if left.ty == right.ty { draft.rng.usize(1..4) } else { 1 };
    draft.line(format!("concat({left}, {right}, axis={axis})"))
}

/// Turns an image into a sequence, with a token for each pixel.
fn tokens(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let flat = format!("reshape({x}, shape=[{}, {}, -1])", x.ty.shape[0], x.ty.shape[1]);
    draft.line(format!("transpose({flat}, perm=[0, 2, 1])"))
}

fn project(draft: &mut Draft<'_>, x: &Variable, features: usize) -> Option<Variable> {
    let w = draft.weight(F32, &[x.ty.shape[2], features]);
    let bias = draft.weight(F32, &[features]);
    let expression = if draft.rng.bool() {
        format!("matmul({x}, {w})")
    } else {
        format!("add(matmul({x}, {w}), {bias})")
    };
    draft.line(expression)
}

fn dense(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let features = draft.rng.usize(5..70);
    project(draft, x, features)
}

fn perceptron(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let features = draft.rng.usize(60..160);
    let wide = project(draft, x, features)?;
    let active = activation(draft, &wide)?;
    project(draft, &active, x.ty.shape[2])
}

fn token_norm(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let op = draft.word("layer_normalization rms_normalization");
    let scale = draft.weight(F32, &x.ty.shape[2..]);
    draft.line(format!("{op}({x}, {scale}, epsilon=0.01)"))
}

fn softmax(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let axis = draft.rng.usize(1..x.ty.rank());
    draft.line(format!("softmax({x}, axis={axis})"))
}

fn attention(draft: &mut Draft<'_>, x: &Variable) -> Option<Variable> {
    let batch = x.ty.shape[0];
    let tokens = x.ty.shape[1];
    // The scores grow with the square of the length.
    if tokens >= 150 {
        return None;
    }
    let heads = draft.rng.usize(1..4);
    let width = draft.rng.usize(3..9);
    let packed = project(draft, x, 3 * heads * width)?;
    let parts = draft.results(3, &format!("split({packed}, axis=2, num_outputs=3)"))?;
    let shape = [batch, tokens, heads, width];
    let [q, k, v] = [&parts[0], &parts[1], &parts[2]]
        .map(|part| format!("transpose(reshape({part}, shape={shape:?}), perm=[0, 2, 1, 3])"));
    let expression = if draft.rng.bool() {
        format!("attention({q}, {k}, {v}, is_causal={})", draft.rng.bool())
    } else {
        let scores = format!("mul(matmul({q}, transpose({k}, perm=[0, 1, 3, 2])), 0.3)");
        format!("matmul(softmax({scores}, axis=3), {v})")
    };
    let mixed = draft.line(expression)?;
    let by_token = format!("transpose({mixed}, perm=[0, 2, 1, 3])");
    let merged = draft.line(format!("reshape({by_token}, shape=[{batch}, {tokens}, -1])"))?;
    project(draft, &merged, x.ty.shape[2])
}
