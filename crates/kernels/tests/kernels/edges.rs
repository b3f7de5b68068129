//! Every remainder of the loops' vectors and blocks, at the smallest sizes that have it.
//!
//! An instruction set with no masks has code of its own for each, and may be tempted to read too
//! far. So the tensors lie between fences. These tests are quick enough for an emulator.

use fastrand::Rng;
use tuck_ir::Scalar;

use crate::fenced::check_between_fences;
use crate::harness::case;

/// Checks an op whose bytes take every value.
fn check(parameters: &str, expression: &str) {
    let rng = std::cell::RefCell::new(Rng::with_seed(0));
    let element = |_, _, random: Scalar| match random {
        Scalar::Int(_) => Scalar::Int(rng.borrow_mut().i128(-128..128)),
        _ => random,
    };
    check_between_fences(&case(parameters, expression).with(element));
}

#[test]
#[cfg(target_arch = "aarch64")]
fn arm_uses_the_dot_product_extension_where_it_has_one() {
    let has_dotprod = std::arch::is_aarch64_feature_detected!("dotprod");
    let expected = match has_dotprod {
        true => "[PORTABLE, NEON, NEON_DOTPROD]",
        false => "[PORTABLE, NEON]",
    };
    assert_eq!(format!("{:?}", tuck_kernels::Simd::available()), expected);
}

#[test]
fn products_of_every_width() {
    for n in 1..=33 {
        let m = [1, 5, 15][n % 3];
        let k = [3, 4, 9, 18][n % 4];
        let parameters = format!("a: f32[{m}, {k}], b: f32[{k}, {n}], c: f32[{n}]");
        check(&parameters, "fused { relu(add(matmul(a, b), c)) }");

        let parameters = format!("x: f32[1, {k}, 1, {n}], w: f32[{m}, {k}, 1, 1], b: f32[{m}]");
        check(&parameters, "fused { relu(conv(x, w, b)) }");
    }
    // Many rows share a copy of the right factor.
    for n in [3, 14, 21, 29] {
        check(&format!("a: f32[67, 5], b: f32[5, {n}]"), "matmul(a, b)");
    }
}

#[test]
fn dot_products_of_every_length() {
    for k in 64..72 {
        check(&format!("a: f32[5, {k}], b: f32[{k}, 1]"), "matmul(a, b)");
        check(&format!("a: u8[5, {k}], b: i8[{k}, 5]"), "matmul(a, b, zero_points=[3, -7])");
    }
}

#[test]
fn products_of_bytes_of_every_width() {
    for n in (1..=17).chain([23, 24, 25, 47, 49]) {
        let m = [1, 5][n % 2];
        let k = [3, 16, 37][n % 3];
        let parameters = format!("a: u8[{m}, {k}], b: i8[{k}, {n}]");
        check(&parameters, "matmul(a, b, zero_points=[200, -3])");
    }
}

#[test]
fn the_largest_products_of_bytes_do_not_overflow() {
    for (k, n) in [(20, 25), (80, 2)] {
        let parameters = format!("a: i8[5, {k}], b: i8[{k}, {n}]");
        let case = case(&parameters, "matmul(a, b, zero_points=[0, 0])");
        check_between_fences(&case.with(|_, _, _| Scalar::Int(-128)));
    }
}

#[test]
fn windows_over_every_width() {
    for width in 1..=19 {
        for stride in 1..=2 {
            let height = [2, 3, 9][width % 3];
            let side = [3, 3, 5, 2][(width + stride) % 4];
            let pads = side / 2;
            let window =
                format!("strides=[{stride}, {stride}], pads=[{pads}, {pads}, {pads}, {pads}]");
            let image = format!("[1, 2, {height}, {width}]");
            let filters = format!("[2, 1, {side}, {side}]");

            let depthwise = format!("conv(x, w, group=2, {window}");
            check(&format!("x: f32{image}, w: f32{filters}"), &format!("{depthwise})"));
            let quantized = format!("{depthwise}, zero_points=[9, -3])");
            check(&format!("x: u8{image}, w: i8{filters}"), &quantized);

            let dense = format!("x: f32[1, 2, 3, {width}], w: f32[1, 2, {side}, {side}]");
            check(&dense, &format!("conv(x, w, {window})"));
            let pool = ["max_pool", "average_pool"][width % 2];
            let call = format!("{pool}(x, kernel_shape=[{side}, {side}], {window})");
            check(&format!("x: f32{image}"), &call);
        }
    }
}

#[test]
fn squares_of_winograds_method() {
    let parameters = "x: f32[1, 17, 12, 15], w: f32[18, 17, 3, 3]";
    check_between_fences(&case(parameters, "conv(x, w, pads=[1, 1, 1, 1])").with_rounding());
}

#[test]
fn rows_of_every_length() {
    for n in 1..=17 {
        let floats = format!("x: f32[2, {n}], z: f32[2, 1]");
        check(&floats, "fused { exp(max(x, z)) }");
        check(&floats, "reduce(x, by='max', axes=[1])");
        check(&floats, "cast(x, to=f16)");
        check(&format!("x: f16[2, {n}]"), "cast(x, to=f32)");
        check(
            &format!("x: {}[2, {n}]", ["i8", "u8"][n % 2]),
            "fused { cast(add(round(div(mul(cast(x, to=f32), 0.7), 0.9)), 3.0), to=i8) }",
        );
    }
}

#[test]
fn codes_in_chunks_and_out_of_them() {
    // The rows, the terms, the columns and the size of a block.
    let sizes = [(1, 32, 1, 32), (1, 192, 7, 64), (6, 64, 5, 32), (2, 48, 3, 16), (13, 42, 3, 32)];
    for (m, k, n, block_size) in sizes {
        for (codes, bits) in [("u8", 4), ("i8", 4), ("u8", 8), ("i8", 8)] {
            let per_block = format!("f32[{n}, {}]", usize::div_ceil(k, block_size));
            let weights = format!("{codes}[{n}, {}]", k * bits / 8);
            check(
                &format!("x: f32[{m}, {k}], w: {weights}, s: {per_block}, z: {per_block}"),
                &format!("block_matmul(x, w, s, z, bits={bits}, block_size={block_size})"),
            );
        }
    }
}
