//! What the comparison with a tolerance would let through.

use tuck_ir::{Scalar, Variant};
use tuck_kernels::{Machine, Simd};

use crate::harness::{Case, Layout, case};

/// Checks that no element is more than `most` steps of f32 from the correctly rounded one.
fn assert_within_ulps(case: &Case, most: u32, what: &str) {
    let expected = case.expected();
    for simd in Simd::available() {
        let actual = case.run(&mut Machine::new(simd, 1).unwrap(), Layout::Dense, &Variant::Fresh, 0).unwrap();
        for (position, (expected, actual)) in expected.iter().zip(actual.iter()).enumerate() {
            let [a, b] = [expected, actual].map(|x| (x.as_f64() as f32).to_bits());
            assert!(a.abs_diff(b) <= most, "{what} on {simd:?} at {position}: {actual}, not {expected}");
        }
    }
}

#[test]
fn vector_functions_are_within_three_ulps() {
    let every_magnitude = |position: usize| f64::from(f32::from_bits(position as u32 * 53_476));
    let sample = |_, position: usize, _| {
        let (range, step) = (position / 2 / 40_000, position / 2 % 40_000);
        let size = [every_magnitude(step), step as f64 / 8000.0, step as f64 / 360.0][range];
        Scalar::Float(if position.is_multiple_of(2) { size } else { -size })
    };
    for op in ["exp", "sigmoid", "tanh", "erf"] {
        assert_within_ulps(&case("x: f32[240000]", &format!("{op}(x)")).with(sample), 3, op);
    }
}

#[test]
fn long_sums_do_not_drift() {
    let tenths = |_, _, _| Scalar::Float(0.1);
    assert_within_ulps(&case("x: f32[2000000]", "reduce(x, by='sum')").with(tenths), 32, "a sum");
    assert_within_ulps(&case("a: f32[1, 200000], b: f32[200000, 1]", "matmul(a, b)").with(tenths), 128, "a dot");
}
