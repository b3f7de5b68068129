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
fn the_largest_products_neither_saturate_nor_round() {
    // The depthwise windows are the largest whose sums f32 holds, and one beyond.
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
