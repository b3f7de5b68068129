//! Products of 8-bit operands with zero points, which must be exact.

use fastrand::Rng;
use tuck_ir::{Scalar, listed};

use crate::geometry::RandomConvolution;
use crate::harness::case;

/// The types of the first operand and of the second.
const TYPES: [[&str; 2]; 4] = [["u8", "i8"], ["i8", "i8"], ["u8", "u8"], ["i8", "u8"]];

/// Zero points anywhere in each type's range: one for the first operand, and `count` for the
/// second.
fn zero_points(rng: &mut Rng, [first, second]: [&str; 2], count: usize) -> String {
    let types = std::iter::once(first).chain(std::iter::repeat_n(second, count));
    listed(types.map(|dtype| rng.i64(0..256) - if dtype == "i8" { 128 } else { 0 }))
}

fn check_on_all_bytes(parameters: &str, expression: &str) {
    let byte = |operand: usize, position: usize, _| {
        Scalar::Int(Rng::with_seed((4 * position + operand) as u64).i128(-128..128))
    };
    case(parameters, expression).with(byte).check();
}

#[test]
fn matmuls_of_few_and_many() {
    let rng = &mut Rng::with_seed(0);
    let sizes = [
        (1, 301, 530),
        (3, 70, 17),
        (13, 5, 49),
        (29, 131, 7),
        (9, 2101, 5),
        (70, 33, 15),
        (1, 1, 1),
        (4, 0, 5),
        // Several panels, with a last vector of a few columns.
        (11, 1301, 50),
        (17, 403, 307),
        // Several strips.
        (150, 6, 9),
    ];
    for (round, (m, k, n)) in sizes.into_iter().enumerate() {
        let [a, b] = TYPES[round % 4];
        let zeros = zero_points(rng, [a, b], if round % 3 == 2 { 1 } else { n });
        check_on_all_bytes(
            &format!("a: {a}[2, {m}, {k}], b: {b}[{k}, {n}]"),
            &format!("matmul(a, b, zero_points=[{zeros}])"),
        );
    }
}

#[test]
fn random_convolutions() {
    let rng = &mut Rng::with_seed(2);
    for round in 0..60 {
        let [x, w] = TYPES[rng.usize(..4)];
        let RandomConvolution { op, image, weights, results, attributes } =
            RandomConvolution::draw(rng, round);
        let zeros = zero_points(rng, [x, w], if round % 5 == 0 { 1 } else { results });
        check_on_all_bytes(
            &format!("x: {x}[2, {image}], w: {w}[{weights}], b: i32[{results}]"),
            &format!("{op}(x, w, b, zero_points=[{zeros}], {attributes})"),
        );
    }
}

#[test]
fn random_convolutions_of_floats_by_codes() {
    let rng = &mut Rng::with_seed(3);
    for round in 0..60 {
        let w = ["u8", "i8"][round % 2];
        let x = ["f32", "f32", "f16"][round % 3];
        let RandomConvolution { op, image, weights, results, attributes } =
            RandomConvolution::draw(rng, round);
        let count = if round % 5 == 0 { 1 } else { results };
        let least = if w == "i8" { -128 } else { 0 };
        let zeros = listed((0..count).map(|_| least + rng.i64(0..256)));
        check_on_all_bytes(
            &format!("x: {x}[2, {image}], w: {w}[{weights}], b: f32[{results}], s: {x}[{results}]"),
            &format!("{op}(x, w, b, s, zero_points=[0, {zeros}], {attributes})"),
        );
    }
    for group in [1, 40] {
        check_on_all_bytes(
            &format!(
                "x: f32[2, 40, 9, 20], w: u8[40, {}, 3, 3], b: f32[40], s: f32[40]",
                40 / group
            ),
            &format!("conv(x, w, b, s, group={group}, zero_points=[0, 131])"),
        );
    }
}

#[test]
fn the_largest_products_neither_saturate_nor_round() {
    // Each pair of these products is past an i16, and the depthwise sums are past an f32's digits.
    for (x, w, groups) in [
        ("1, 999, 3, 7", "5, 999, 1, 1", 1),
        ("1, 2, 20, 20", "2, 1, 16, 16", 2),
        ("1, 2, 20, 20", "2, 1, 17, 17", 2),
    ] {
        let call = format!("conv(x, w, group={groups}, zero_points=[0, -128])");
        case(&format!("x: u8[{x}], w: i8[{w}]"), &call)
            .with(|operand, _, _| Scalar::Int([255, 127][operand]))
            .check();
    }
}

#[test]
fn images_of_several_tiles_are_requantized() {
    for (x, w, window) in [
        ("1, 9, 45, 47", "9, 1, 3, 3", "group=9, pads=[1, 1, 1, 1]"),
        ("1, 2, 5, 1100", "2, 1, 3, 3", "group=2, strides=[2, 2], pads=[1, 1, 1, 1]"),
        ("1, 40, 23, 25", "10, 40, 3, 3", "pads=[1, 1, 1, 1]"),
    ] {
        let sums = format!("conv(x, w, zero_points=[9, -3], {window})");
        let call = format!("fused {{ cast(round(div(cast({sums}, to=f32), 999)), to=i8) }}");
        check_on_all_bytes(&format!("x: u8[{x}], w: i8[{w}]"), &call);
    }
    check_on_all_bytes(
        "x: i8[2, 9, 45, 47]",
        "max_pool(x, kernel_shape=[3, 3], pads=[1, 1, 1, 1])",
    );
}

#[test]
fn windows_of_every_form() {
    let rng = &mut Rng::with_seed(3);
    let cases = [
        // The taps of several panels, and planes that leave one lane of their last vector.
        ("1, 150, 7, 7", [9, 150], "3, 3", "pads=[1, 1, 1, 1]"),
        ("2, 3, 23, 37", [5, 3], "7, 7", "strides=[2, 2], pads=[3, 3, 3, 3]"),
        ("1, 6, 700", [4, 3], "5", "group=2, strides=[2], dilations=[3], pads=[4, 0]"),
        // Too many taps for padded planes, and too many axes.
        ("1, 2, 20, 21", [3, 2], "18, 19", "pads=[1, 0, 0, 1]"),
        ("1, 5, 4, 5, 6", [3, 5], "2, 3, 2", "pads=[1, 1, 1, 0, 1, 1]"),
        // Depthwise, with quads of one to four taps.
        ("2, 70, 7, 7", [70, 1], "3, 3", "group=70, pads=[1, 1, 1, 1]"),
        ("1, 3, 19, 41", [3, 1], "5, 5", "group=3, pads=[2, 2, 2, 2]"),
        ("1, 3, 19, 75", [3, 1], "3, 3", "group=3, strides=[2, 2], pads=[0, 0, 1, 1]"),
        ("1, 3, 19, 41", [3, 1], "3, 3", "group=3, dilations=[2, 3], pads=[2, 3, 2, 3]"),
        ("1, 3, 9, 1", [3, 1], "5, 1", "group=3, pads=[2, 0, 2, 0]"),
    ];
    for (round, (image, [results, channels], taps, window)) in cases.into_iter().enumerate() {
        for count in [1, results] {
            let [x, w] = TYPES[(round + count) % 4];
            let zeros = zero_points(rng, [x, w], count);
            check_on_all_bytes(
                &format!("x: {x}[{image}], w: {w}[{results}, {channels}, {taps}]"),
                &format!("conv(x, w, zero_points=[{zeros}], {window})"),
            );
        }
    }
}

#[test]
fn a_max_pool_reads_the_bytes_of_a_conv() {
    for (dtype, image, channels) in [("u8", "2, 3, 45, 47", 3), ("i8", "1, 150, 9, 8", 150)] {
        let sums = "cast(conv(x, w, pads=[1, 1, 1, 1], zero_points=[9, 0]), to=f32)";
        let bytes = format!("cast(round(div({sums}, 999)), to={dtype})");
        let window = "kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1]";
        check_on_all_bytes(
            &format!("x: {dtype}[{image}], w: i8[5, {channels}, 3, 3]"),
            &format!("fused {{ max_pool({bytes}, {window}) }}"),
        );
    }
}

#[test]
fn a_max_pool_reads_the_bytes_of_a_float_conv() {
    let bytes = "cast(conv(x, w, pads=[1, 1, 1, 1]), to=u8)";
    let call = format!("fused {{ max_pool({bytes}, kernel_shape=[2, 2], strides=[2, 2]) }}");
    // Whole numbers give the same sums in any order.
    let whole = |_, _, value: Scalar| Scalar::Float((value.as_f64() * 2.0).round());
    case("x: f32[1, 3, 34, 38], w: f32[13, 3, 3, 3]", &call).with(whole).check();
}

#[test]
fn quantizing_rounds_as_a_division_does() {
    const EDGES: [f32; 6] = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MAX, -0.0, 1e-42];
    // The last three steps are not ordinary, and take the slow way.
    for step in [0.5f32, 0.021_037_705, 1.999_999_9, 3e-19, 1e-30, -0.3, 0.0] {
        // Each tie between two steps, with the floats on either side of it.
        let near_tie = |position: usize| {
            let tie = ((position / 3) as f32 - 299.5) * step;
            [tie.next_down(), tie, tie.next_up()][position % 3]
        };
        for (dtype, zero_point) in [("u8", 0), ("u8", 131), ("i8", -7), ("i8", 126)] {
            let parameters = format!("x: f32[1807], step: f32[], zero: {dtype}[]");
            let operand = |operand: usize, position: usize, _| match operand {
                0 => {
                    let edge = position.checked_sub(1801).map(|edge| EDGES[edge]);
                    Scalar::Float(edge.unwrap_or_else(|| near_tie(position)).into())
                }
                1 => Scalar::Float(step.into()),
                _ => Scalar::Int(zero_point),
            };
            let steps = "add(round(div(x, step)), cast(zero, to=f32))";
            let call = format!("fused {{ cast({steps}, to={dtype}) }}");
            case(&parameters, &call).with(operand).check();
        }
    }
}

#[test]
fn dequantized_bytes_are_added_and_quantized() {
    for [a, b] in TYPES {
        let first = "mul(sub(cast(a, to=f32), 3), 0.037)";
        let second = "mul(sub(cast(b, to=f32), 101), 0.021)";
        let call =
            format!("fused {{ cast(add(round(div(add({first}, {second}), 0.025)), 5), to={b}) }}");
        for shape in ["5, 37", "5, 1", "37"] {
            check_on_all_bytes(&format!("a: {a}[5, 37], b: {b}[{shape}]"), &call);
        }
    }
}

#[test]
fn sums_are_quantized_and_added_to_a_residual() {
    // Rows of whole vectors and of parts, in groups of four and alone.
    let sizes = [(7, "5, 37"), (4, "3, 7"), (9, "19, 16"), (1, "2, 3")];
    for (round, ([own, other], (filters, plane))) in TYPES.into_iter().zip(sizes).enumerate() {
        let parameters = format!(
            "x: u8[2, 3, {plane}], w: i8[{filters}, 3, 1, 1], scale: f32[{filters}, 1, 1], \
             shift: f32[{filters}, 1, 1], r: {other}[2, {filters}, {plane}]"
        );
        let sums = "cast(conv(x, w, zero_points=[128, 0]), to=f32)";
        let steps = format!("round(div(add(mul({sums}, scale), shift), 90))");
        let bytes = format!("cast(add({steps}, {}), to={own})", 60 + round);

        let first = format!("mul(sub(cast({bytes}, to=f32), 61), 0.037)");
        let second = "mul(sub(cast(r, to=f32), 101), 0.021)";
        let quantized = |sum: String| format!("cast(add(round(div({sum}, 0.04)), 5), to={other})");
        for result in [
            quantized(format!("add({first}, {second})")),
            quantized(format!("add({second}, {first})")),
            format!("add({first}, {second})"),
        ] {
            let any_byte = |operand: usize, position: usize, value: Scalar| match value {
                Scalar::Int(_) => {
                    Scalar::Int(Rng::with_seed((8 * position + operand) as u64).i128(-128..128))
                }
                _ => value,
            };
            case(&parameters, &format!("fused {{ {result} }}")).with(any_byte).check();
        }
    }
}
