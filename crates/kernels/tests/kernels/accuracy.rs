//! What the comparison with a tolerance would let through.

use tuck_ir::{DType, Scalar};
use tuck_kernels::Simd;

use crate::harness::{KernelCase, case, pair_member};

/// How many steps of f32 lie between two numbers. Every NaN is the same.
fn ulps_apart(a: Scalar, b: Scalar) -> u32 {
    let bits = |x: f64| if x.is_nan() { u32::MAX } else { (x as f32).to_bits() };
    bits(a.as_f64()).abs_diff(bits(b.as_f64()))
}

/// Checks that no element is more than `most` steps of f32 from the correctly rounded one.
fn assert_within_ulps(case: &KernelCase, most: u32, what: &str) {
    let expected = case.expected();
    for simd in Simd::available() {
        let actual = case.run_plainly(simd).unwrap();
        for (position, (expected, actual)) in expected.iter().zip(actual.iter()).enumerate() {
            let is_close = ulps_apart(expected, actual) <= most;
            assert!(is_close, "{what} on {simd:?} at {position}: {actual}, not {expected}");
        }
    }
}

#[test]
fn vector_functions_are_within_their_ulps() {
    // Each size comes with both signs. They are of every magnitude, then up to 5, then up to 111.
    let sample = |_, position: usize, _| {
        let step = position / 2 % 40_000;
        let size = match position / 2 / 40_000 {
            0 => f64::from(f32::from_bits(step as u32 * 53_476)),
            1 => step as f64 / 8000.0,
            _ => step as f64 / 360.0,
        };
        Scalar::Float(if position.is_multiple_of(2) { size } else { -size })
    };
    for (ops, most) in [
        ("exp sigmoid tanh erf", 3),
        ("log log1p expm1 sin cos tan", 1),
        ("round floor ceil sign", 0),
    ] {
        for op in ops.split(' ') {
            assert_within_ulps(&case("x: f32[240000]", &format!("{op}(x)")).with(sample), most, op);
        }
    }
}

#[test]
fn angles_near_a_zero_keep_their_accuracy() {
    let multiple =
        |_, position: usize, _| Scalar::Float((position * 7) as f64 * std::f64::consts::FRAC_PI_2);
    for op in ["sin", "cos", "tan"] {
        assert_within_ulps(&case("x: f32[100000]", &format!("{op}(x)")).with(multiple), 1, op);
    }
}

#[test]
fn powers_are_within_one_ulp() {
    let special = [0.0, 1.0, 2.0, 3.0, 0.5, 1e-45, 3e38, 16_777_215.0, f64::INFINITY, f64::NAN];
    let pairs = |operand: usize, position: usize, _| {
        let own = pair_member(operand, position, 2 * special.len());
        Scalar::Float(special[own / 2] * [1.0, -1.0][own % 2])
    };
    assert_within_ulps(
        &case("a: f32[400], b: f32[400]", "pow(a, b)").with(pairs),
        1,
        "a special power",
    );
    // The results span the whole range of f32, from bases of every size and from those near 1.
    let spread = |operand: usize, position: usize, drawn: Scalar| {
        let near_one = 0.5 + position as f32 / 80_000.0;
        let base = f64::from(if position.is_multiple_of(2) {
            f32::from_bits(position as u32 * 26_738)
        } else {
            near_one
        });
        Scalar::Float(if operand == 0 { base } else { drawn.as_f64() * 52.0 / base.ln() })
    };
    assert_within_ulps(
        &case("a: f32[80000], b: f32[80000]", "pow(a, b)").with(spread),
        1,
        "a power",
    );
}

/// Checks that every bit of the result is the evaluator's.
fn assert_exact(case: &KernelCase, what: &str) {
    let expected = case.expected();
    for simd in Simd::available() {
        let actual = case.run_plainly(simd).unwrap();
        for (position, (expected, actual)) in expected.iter().zip(actual.iter()).enumerate() {
            assert_eq!(actual, expected, "{what} on {simd:?} at {position}");
        }
    }
}

/// How many different numbers [`limit`] gives.
const LIMITS: usize = 90;

/// Numbers of either sign round the limits of each integer type: a power of 2, and its neighbours.
fn limit(position: usize, dtype: DType) -> Scalar {
    let bits = [0, 1, 3, 5, 6, 7, 8, 15, 16, 24, 31, 32, 53, 63, 64][position / 6 % 15];
    let power = 1i128 << bits;
    let sign = [1, -1][position % 2];
    let step = position as i128 / 2 % 3 - 1;
    if dtype.is_float() {
        // A smaller step would be lost in f32.
        let step_size = (power as f64 / 16_777_216.0).max(0.5);
        Scalar::Float((sign * power) as f64 + step as f64 * step_size)
    } else {
        Scalar::Int(sign * power + step)
    }
}

#[test]
fn casts_are_exact_at_the_limits() {
    for (from, to) in DType::ALL.into_iter().flat_map(|from| DType::ALL.map(|to| (from, to))) {
        let values = |_, position: usize, _| match position {
            0..3 => Scalar::Float([f64::NAN, f64::INFINITY, f64::NEG_INFINITY][position]),
            _ => limit(position, from),
        };
        let case = case(&format!("x: {from}[101]"), &format!("cast(x, to={to})")).with(values);
        assert_exact(&case, &format!("a cast from {from} to {to}"));
    }
}

#[test]
fn integer_ops_are_exact_at_the_limits() {
    let ops =
        "add sub mul div max min equal less greater_or_equal bitwise_xor shift_left shift_right";
    for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_integer()) {
        for op in ops.split(' ') {
            let case = case(&format!("a: {dtype}[8100], b: {dtype}[8100]"), &format!("{op}(a, b)"));
            assert_exact(
                &case.with(|operand, at, _| limit(pair_member(operand, at, LIMITS), dtype)),
                &format!("{op} of {dtype}"),
            );
        }
    }
}

#[test]
fn requantising_is_exact() {
    let body = "fused { cast(add(round(mul(cast(add(x, bias), to=f32), scale)), 3.0), to=T) }";
    for to in ["i8", "u8"] {
        let case =
            case("x: i32[9, 101], bias: i32[9, 1], scale: f32[9, 1]", &body.replace('T', to));
        // Halves are common, and both ends saturate.
        let values = |operand, at: usize, _| match operand {
            2 => Scalar::Float(0.5),
            _ => Scalar::Int(at as i128 * 3 - 600),
        };
        assert_exact(&case.with(values), to);
    }
}

#[test]
fn long_sums_do_not_drift() {
    let tenths = |_, _, _| Scalar::Float(0.1);
    assert_within_ulps(&case("x: f32[2000000]", "reduce(x, by='sum')").with(tenths), 32, "a sum");
    assert_within_ulps(
        &case("a: f32[1, 200000], b: f32[200000, 1]", "matmul(a, b)").with(tenths),
        128,
        "a dot",
    );
}
