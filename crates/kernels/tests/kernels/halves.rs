//! The floats of 16 bits, which are widened and rounded in vectors.

use tuck_ir::{DType, Scalar};
use tuck_kernels::Simd;

use crate::harness::{KernelCase, case, check_for};

const HALVES: [DType; 2] = [DType::F16, DType::BF16];

/// Compares the elements themselves, with no tolerance.
fn check_exactly(case: &KernelCase) {
    let expected: Vec<Scalar> = case.expected().iter().collect();
    for simd in Simd::available() {
        let actual = case.run_plainly(simd).unwrap();
        let first_wrong = actual.iter().zip(&expected).position(|(got, &wanted)| got != wanted);
        assert_eq!(first_wrong, None, "{simd:?}");
    }
}

#[test]
fn floats_round_to_the_nearest_half_and_widen_exactly() {
    // The top half of the bits runs through every sign and exponent, NaN included. The low half is
    // at a tie of either type, or beside one.
    const LOW_BITS: [u32; 7] = [0, 0x0fff, 0x1000, 0x3000, 0x7fff, 0x8000, 0x8001];
    let float = |_, position: usize, _| {
        let top = (position / 7 * 13 % (1 << 16)) as u32;
        Scalar::Float(f32::from_bits(top << 16 | LOW_BITS[position % 7]).into())
    };
    for half in HALVES {
        check_exactly(&case("x: f32[35301]", &format!("cast(x, to={half})")).with(float));
        check_exactly(&case(&format!("x: {half}[35301]"), "cast(x, to=f32)").with(float));
    }
}

#[test]
fn products_read_halves_at_any_strides() {
    for (m, k, n) in [(1, 131, 53), (9, 50, 101), (70, 17, 3)] {
        check_for(HALVES, &format!("a: T[{m}, {k}], b: T[{k}, {n}]"), "matmul(a, b)");
        for half in HALVES {
            // The sums are small, so that their order doesn't show.
            let parameters = format!("a: f32[{m}, {k}], b: {half}[{k}, {n}]");
            let quarters =
                |_, _, value: Scalar| Scalar::Float((value.as_f64() * 4.0).round() / 4.0);
            case(&parameters, "matmul(a, b, wide=true)").with(quarters).check();
        }
    }
}
