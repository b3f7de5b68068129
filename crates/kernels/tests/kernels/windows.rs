//! Convolutions and pools.

use fastrand::Rng;
use tuck_ir::DType;

use crate::geometry::{RandomConvolution, RandomWindow};
use crate::harness::{FLOATS, case, check_for, numbers};

#[test]
fn random_convolutions() {
    let rng = &mut Rng::with_seed(1);
    for round in 0..60 {
        let RandomConvolution { op, image, weights, results, attributes } =
            RandomConvolution::draw(rng, round);
        let batches = rng.usize(1..3);
        let parameters =
            format!("x: f32[{batches}, {image}], w: f32[{weights}], b: f32[{results}]");
        case(&parameters, &format!("fused {{ relu({op}(x, w, b, {attributes})) }}")).check();
    }
}

#[test]
fn convolutions_of_several_panels_onto_a_residual() {
    for (x, w, r, call) in [
        ("1, 40, 17, 19", "10, 40, 3, 3", "1, 10, 17, 19", "conv(x, w, pads=[1, 1, 1, 1])"),
        ("1, 240, 3, 7", "9, 240, 3, 3", "1, 9, 1, 7", "conv(x, w, pads=[0, 1, 0, 1])"),
        ("2, 70, 5, 9", "41, 70, 1, 1", "2, 41, 5, 9", "conv(x, w)"),
        ("1, 70, 9, 9", "5, 70, 1, 1", "1, 5, 9, 9", "conv(x, w)"),
        ("1, 2, 40, 60", "3, 2, 20, 20", "1, 3, 2, 3", "conv(x, w, strides=[20, 20])"),
        (
            "1, 17, 30, 31",
            "17, 1, 3, 3",
            "1, 17, 30, 31",
            "conv(x, w, group=17, pads=[1, 1, 1, 1])",
        ),
        ("1, 8, 1100", "8, 1, 2", "1, 8, 550", "conv(x, w, group=8, strides=[2])"),
        ("1, 12, 5, 21", "12, 9, 2, 2", "1, 9, 10, 42", "conv_transpose(x, w, strides=[2, 2])"),
        (
            "2, 6, 5, 7",
            "6, 5, 3, 2",
            "2, 10, 15, 14",
            "conv_transpose(x, w, strides=[3, 2], group=2)",
        ),
        ("1, 0, 4, 4", "3, 0, 3, 3", "1, 3, 2, 2", "conv(x, w)"),
        ("1, 2, 0, 4", "3, 2, 1, 3", "1, 3, 2, 2", "conv(x, w, pads=[2, 0, 0, 0])"),
    ] {
        check_for(
            [DType::F32],
            &format!("x: T[{x}], w: T[{w}], r: T[{r}]"),
            &format!("fused {{ add({call}, r) }}"),
        );
    }
}

#[test]
fn convolutions_with_few_filters_in_a_group() {
    let rng = &mut Rng::with_seed(7);
    for round in 0..48 {
        let filters = 1 + round % 8;
        // Some have more channels than one sum takes, and some more filters than one tile.
        let groups = *rng.choice(&[1, 2, 3, 37]).unwrap();
        let channels = if groups < 3 { rng.usize(1..=70) } else { rng.usize(1..=5) };
        let side = rng.usize(2..=5);
        let image = format!("{}, {}, {}", groups * channels, rng.usize(5..12), rng.usize(5..24));
        let results = groups * filters;
        let parameters = format!(
            "x: f32[{}, {image}], w: f32[{results}, {channels}, {side}, {side}], b: f32[{results}]",
            1 + round % 2
        );
        let pads: [usize; 4] = std::array::from_fn(|_| rng.usize(..3));
        let strides = [rng.usize(1..=3), rng.usize(1..=2)];
        let call = format!("conv(x, w, b, group={groups}, pads={pads:?}, strides={strides:?})");
        case(&parameters, &format!("fused {{ relu({call}) }}")).check();
    }
}

#[test]
fn convolutions_whose_last_outputs_are_dot_products() {
    for (x, w, attributes) in [
        ("1, 150, 7, 7", "13, 150, 1, 1", "group=1"),
        ("2, 17, 7, 7", "15, 17, 3, 3", "pads=[1, 1, 1, 1]"),
        ("1, 30, 11, 12", "14, 30, 3, 3", "strides=[2, 2], pads=[1, 1, 1, 1]"),
        ("1, 40, 17, 17", "29, 40, 1, 7", "pads=[0, 3, 0, 3]"),
    ] {
        let parameters = format!("x: f32[{x}], w: f32[{w}]");
        case(&parameters, &format!("fused {{ relu(conv(x, w, {attributes})) }}")).check();
    }
}

/// Those that take several rows at a time, at sizes that cut their blocks and their vectors short.
#[test]
fn common_stencils() {
    let rng = &mut Rng::with_seed(3);
    for round in 0..48 {
        let stride = 1 + round % 2;
        let lines = [3, 5, 7, 2, 3, 5][round / 2 % 6];
        let taps = if rng.bool() { lines } else { rng.usize(1..8) };
        let height = lines + rng.usize(4..32);
        let width = taps + if round % 7 == 0 { 530 } else { rng.usize(..40) };
        let pads = [lines, taps, lines, taps].map(|side| rng.usize(..side));
        let image = format!("x: f32[2, 3, {height}, {width}]");
        let window = format!("strides=[{stride}, {stride}], pads={pads:?}");

        if round % 12 < 6 {
            let parameters = format!("{image}, w: f32[3, 1, {lines}, {taps}], b: f32[3]");
            case(&parameters, &format!("conv(x, w, b, group=3, {window})")).check();
            continue;
        }
        let window = format!("x, kernel_shape=[{lines}, {taps}], {window}");
        let counts_padding = rng.bool();
        for call in [
            format!("max_pool({window}, ceil_mode=true)"),
            format!("average_pool({window}, count_include_pad={counts_padding})"),
        ] {
            case(&image, &call).with_nan_at(5, 97).check();
        }
    }
}

#[test]
fn convolutions_of_every_type() {
    check_for(
        numbers(),
        "x: T[1, 4, 5, 6], w: T[4, 1, 3, 2], b: T[4]",
        "conv(x, w, b, group=4, pads=[1, 0, 0, 1])",
    );
    check_for(
        numbers(),
        "x: T[1, 4, 6], w: T[4, 3, 3], b: T[3]",
        "conv_transpose(x, w, b, strides=[2])",
    );
}

#[test]
fn random_pools() {
    let rng = &mut Rng::with_seed(2);
    for round in 0..40 {
        let RandomWindow { image, taps, attributes } = RandomWindow::draw(rng, 0);
        let window = format!("x, kernel_shape=[{taps}], {attributes}, ceil_mode={}", rng.bool());
        let call = match round % 2 {
            0 => format!("max_pool({window})"),
            _ => format!("average_pool({window}, count_include_pad={})", rng.bool()),
        };
        case(&format!("x: f32[2, 9, {image}]"), &call).with_nan_at(5, 97).check();
    }
}

#[test]
fn pools_of_every_type_and_of_large_windows() {
    let window = "x, kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 2]";
    check_for(numbers(), "x: T[1, 2, 7, 9]", &format!("max_pool({window})"));
    check_for(FLOATS, "x: T[1, 2, 7, 9]", &format!("average_pool({window})"));
    check_for([DType::F32], "x: T[1, 2, 40, 41]", "average_pool(x, kernel_shape=[40, 40])");
}
