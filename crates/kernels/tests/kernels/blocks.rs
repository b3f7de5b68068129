//! Products with codes in blocks.

use fastrand::Rng;
use tuck_ir::Scalar;

use crate::harness::case;

/// Checks an op on codes that take every value.
fn check(parameters: &str, expression: &str) {
    let element = |operand: usize, position: usize, random: Scalar| match random {
        Scalar::Int(_) => Scalar::Int(Rng::with_seed((4 * position + operand) as u64).i128(0..256)),
        // Small scales keep the sums within f16.
        _ if operand == 2 => Scalar::Float(random.as_f64() / 64.0),
        _ => random,
    };
    case(parameters, expression).with(element).check();
}

#[test]
fn every_encoding_at_odd_sizes() {
    // The rows, the terms, the columns and the size of a block.
    let sizes: [(usize, usize, usize, usize); 11] = [
        (1, 96, 71, 32),
        (3, 77, 7, 16),
        (13, 33, 6, 33),
        (3, 1, 1, 32),
        (2, 150, 5, 48),
        // Each of these has several panels. The second panel of the first starts at an odd block.
        (1, 2211, 3, 80),
        (1, 4301, 2, 2064),
        // Many rows decode slices first.
        (12, 301, 103, 32),
        (19, 290, 9, 144),
        (5, 2211, 3, 80),
        // This takes the most workspace.
        (4, 2047, 48, 16),
    ];
    let encodings = [("u8", 4), ("i8", 4), ("u8", 8), ("i8", 8)];
    for (size, (m, k, n, block_size)) in sizes.into_iter().enumerate() {
        for (encoding, (codes, bits)) in encodings.into_iter().enumerate() {
            let blocks = k.div_ceil(block_size);
            let bytes = |count: usize| count.div_ceil(8 / bits);
            let float = ["f32", "bf16", "f32", "f16"][(size + encoding) % 4];
            let (zero_points, argument) = match (size + encoding) % 3 {
                0 => (String::new(), "zero_point=3"),
                1 => (format!(", z: {float}[{n}, {blocks}]"), "z"),
                _ => (format!(", z: {codes}[{n}, {}]", bytes(blocks)), "z"),
            };
            let weights = format!("w: {codes}[{n}, {}], s: {float}[{n}, {blocks}]", bytes(k));
            check(
                &format!("x: {float}[{m}, {k}], {weights}{zero_points}"),
                &format!("block_matmul(x, w, s, {argument}, bits={bits}, block_size={block_size})"),
            );
        }
    }
}

#[test]
fn any_rank_padded_codes_and_an_epilogue() {
    let weights = "w: u8[9, 32], s: f32[9, 2]";
    let product = "block_matmul(x, w, s, bits=4, block_size=32, zero_point=8)";
    check(&format!("x: f32[40], {weights}"), product);
    check(&format!("x: f32[2, 131, 40], {weights}"), product);
    check(
        &format!("x: f32[2, 3, 40], {weights}, b: f32[2, 3, 9]"),
        &format!("fused {{ relu(add({product}, b)) }}"),
    );
}
